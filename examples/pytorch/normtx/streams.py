"""The placements that keep more than one stream. placements.py has the notation.

Their sums are written as products and additions, not as matrix products, so that autocast leaves
the streams in float32.
"""

import math
import re

import torch
import torch.nn.functional as F
from torch import Tensor

from .block import FINAL, Block, Param, Placement
from .config import Config, Setting
from .functions import by_head, precise, unit

# ---- Two streams ----


def dual(b: Block, x: Tensor) -> Tensor:
    """ResiDual (Xie et al. 2023):  x <- N(x + F(x)),  r <- r + F(x);  the head reads x + N(r)"""
    update = b.branch(x)
    b.carry = b.carry + update
    return b.norm("sum", x + update)


def dual_site(b: Block, site: str, x: Tensor) -> Tensor:
    return x + b.norm("final", b.carry) if site == "final" else x


def siamese(b: Block, x: Tensor) -> Tensor:
    """SiameseNorm (arXiv 2602.08064), whose head reads N(N(x) + N(y)). In layer l = 1, 2, ...:

    x <- N(x),   f = F(N(x + N(y))),   x <- x + f / sqrt(2l),   y <- y + f
    """
    x = b.norm("x", x)
    f = b.branch(b.norm("in", x + b.norm("y", b.carry)))
    b.carry = b.carry + f
    return x + f / math.sqrt(2 * (b.layer + 1))


def siamese_site(b: Block, site: str, x: Tensor) -> Tensor:
    return b.norm("final_x", x) + b.norm("final_y", b.carry) if site == "final" else x


# ---- Every earlier layer ----


def to_unit_rms(x: Tensor) -> Tensor:
    """RMSNorm with no gain"""
    return unit(x) * math.sqrt(x.shape[-1])


def dense(b: Block, x: Tensor) -> Tensor:
    """DenseFormer (Pagliardini et al. 2024): the next block reads  X_l + sum_{j <= l} w_j X_j

    X_0 is the embedding, X_l the result of Pre-LN's block l, and the w are numbers from 0.
    """
    if not b.streams:
        b.streams.append(x)
    x = x + b.branch(b.norm("in", x))
    if b.is_mlp:
        b.streams.append(x)
        for j, earlier in enumerate(b.streams):
            x = x + b.vector(f"from.{j}", 1, 0) * earlier
    return x


def attnres(b: Block, x: Tensor) -> Tensor:
    """Attention residuals (arXiv 2603.15031):  x <- sum_i softmax_i(query . RMSNorm(v_i)) v_i

    v_0 is the embedding, and v_k = F(N(x)) in sublayer k.
    """
    if not b.streams:
        b.streams.append(x)
    b.streams.append(b.branch(b.norm("in", x)))
    v = torch.stack(b.streams)
    scores = (to_unit_rms(v) * b.vector("query", b.width, 0)).sum(-1, keepdim=True)
    return (scores.softmax(0) * v).sum(0)


def history_refuse(c: Config) -> str | None:
    return "each layer reads all earlier ones, so it takes at most 128" if c.layers > 128 else None


# ---- Hyper-connections ----


def hyper_streams(b: Block, x: Tensor) -> Tensor:
    """h, [batch, time, n, width]: n streams, which start as copies of the embedding"""
    if not b.streams:
        b.streams.append(x[:, :, None].expand(-1, -1, b.config.own["streams"], -1))
    return b.streams[0]


def connect(b: Block, h: Tensor, read: Tensor, mix: Tensor, write: Tensor) -> Tensor:
    """f = F(N(sum_i read_i h_i)),   h_j <- sum_i mix_ij h_i + write_j f

    For each token, read and write have n numbers and mix has n by n. It returns the streams' sum.
    """
    f = b.branch(b.norm("in", (read[..., None] * h).sum(2)))
    h = (mix[..., None] * h[:, :, :, None]).sum(2) + write[..., None] * f[:, :, None]
    b.streams[0] = h
    return h.sum(2)


def hyper_weights(b: Block, name: str, u: Tensor, per_stream: int, s: Tensor) -> Tensor:
    """static + s tanh(u W^T), as [batch, time, n, per_stream]. The static part and W start at 0."""
    static = b.vector(f"{name}.static", u.shape[2] * per_stream, 0)
    W = b.matrix(f"{name}.dynamic", per_stream, b.width)
    return by_head(static, per_stream) + s * F.linear(u, W).tanh()


def hyper(b: Block, x: Tensor) -> Tensor:
    """Hyper-connections (Zhu et al. 2024), eq. 10-14.

    At first, sublayer k reads stream k mod n, mixes nothing, and writes to all.
    """
    n = b.config.own["streams"]
    k = 2 * b.layer + int(b.is_mlp)
    h = hyper_streams(b, x)
    identity = torch.eye(n, dtype=h.dtype, device=h.device)

    u = b.norm("stream_norm", h)
    s_alpha = b.vector("s_alpha", 1, 0.01)
    s_beta = b.vector("s_beta", 1, 0.01)
    read = identity[k % n] + hyper_weights(b, "read", u, 1, s_alpha)[..., 0]
    mix = identity + hyper_weights(b, "mix", u, n, s_alpha)
    write = 1 + hyper_weights(b, "write", u, 1, s_beta)[..., 0]
    return connect(b, h, read, mix, write)


def hyper_init(c: Config, p: Param) -> float | None:
    """Each update is summed n times, so the matrices that write one start sqrt(n) times smaller."""
    if p.has_role("o down"):
        return c.init_std / math.sqrt(c.own["streams"])
    return 0 if p.has_role("dynamic") else None


def sinkhorn(scores: Tensor) -> Tensor:
    """Makes e^scores doubly stochastic: twenty times, it divides by the rows' and columns' sums."""
    mix = precise(scores).softmax(-1)
    for _ in range(20):
        mix = mix / mix.sum(-1, keepdim=True)
        mix = mix / (mix.sum(-2, keepdim=True) + 1e-30)
    return mix.to(scores.dtype)


def mhc_scores(b: Block, name: str, z: Tensor, count: int) -> Tensor:
    """scale z W^T + static"""
    dynamic = F.linear(z, b.matrix(f"{name}.dynamic", count, z.shape[-1]))
    return b.vector(f"{name}.scale", 1, 0.01) * dynamic + b.vector(f"{name}.static", count, 0)


def mhc(b: Block, x: Tensor) -> Tensor:
    """mHC (arXiv 2512.24880), eq. 7-9: hyper-connections with a doubly stochastic mix.

    4 I is added to the mix's scores, without which every sublayer would average the streams.
    """
    n = b.config.own["streams"]
    h = hyper_streams(b, x)
    identity = torch.eye(n, dtype=h.dtype, device=h.device)

    z = to_unit_rms(h.flatten(2))
    read = mhc_scores(b, "read", z, n).sigmoid()
    mix = sinkhorn(by_head(mhc_scores(b, "mix", z, n * n), n) + 4 * identity)
    write = 2 * mhc_scores(b, "write", z, n).sigmoid()
    return connect(b, h, read, mix, write)


def mhc_initialize(c: Config, p: Param) -> None:
    """Sublayer k starts by reading mostly stream k mod n, so that the streams come to differ."""
    if found := re.search(r"blocks\.(\d+)\.(\w+)\.read\.static", p.name):
        k = 2 * int(found[1]) + (found[2] == "mlp")
        p.value.fill_(-3)
        p.value[k % len(p.value)] = 3


STREAMS = {"streams": Setting(4, "hyper, mhc: how many residual streams", 1, 16)}

WITH_STREAMS = [
    Placement("dual", dual, 0, "lr=0.004", dual_site),
    Placement("siamese", siamese, FINAL, "lr=0.002", siamese_site),
    Placement("dense", dense, FINAL, "lr=0.002", refuse=history_refuse),
    Placement("attnres", attnres, FINAL, "lr=0.002", refuse=history_refuse),
    Placement("hyper", hyper, FINAL, "lr=0.002", init_std=hyper_init, settings=STREAMS),
    Placement("mhc", mhc, FINAL, "lr=0.002", settings=STREAMS, initialize=mhc_initialize),
]
