"""How one sublayer changes the stream: the header's placements, with the same names and hooks.

    x, h   the residual stream          F   a branch: attention or the MLP
    N      the configured norm          U   the unit norm, U(v) = v / |v|
    d      the stream's width           L   layers, each of two sublayers

The header says more about each one, and where it differs from its source. Those that keep several
streams are in streams.py. The table at the end ties each to its hooks.
"""

import math

import torch.nn.functional as F
from torch import Tensor

from .block import EMBEDDING, FINAL, NO_NORMS, ON_SPHERE, Block, Param, Placement
from .config import Config, Setting
from .functions import by_head, slerp, unit
from .streams import WITH_STREAMS

# ---- The four papers ----


def post(b: Block, x: Tensor) -> Tensor:
    """Post-LN (Vaswani et al. 2017):  x <- N(x + F(x))"""
    return b.norm("sum", x + b.branch(x))


def pre(b: Block, x: Tensor) -> Tensor:
    """Pre-LN (Xiong et al. 2020):  x <- x + F(N(x))"""
    return x + b.branch(b.norm("in", x))


def peri(b: Block, x: Tensor) -> Tensor:
    """Peri-LN (Kim et al. 2025):  x <- x + N(F(N(x)))"""
    return x + b.norm("out", b.branch(b.norm("in", x)))


def ngpt(b: Block, h: Tensor) -> Tensor:
    """nGPT (Loshchilov et al. 2024), eq. 10-11:  h <- U(h + |alpha| * (U(F(h)) - h))"""
    alpha = ngpt_scale(b, "alpha", h, "alpha", b.width**-0.5).abs()
    target = unit(b.branch(h))
    return unit(slerp(h, target, alpha) if b.config.slerp else h + alpha * (target - h))


def ngpt_scale(b: Block, name: str, like: Tensor, kind: str, start: float) -> Tensor:
    """One of nGPT's learned scales (section 2.5), under the settings KIND_form, _init and _scale"""
    form = getattr(b.config, f"{kind}_form")
    init = getattr(b.config, f"{kind}_init")
    if form == "fixed":
        return like.new_full((1,), init)
    size = 1 if form == "scalar" else like.shape[-1]
    return b.gain(name, size, init, getattr(b.config, f"{kind}_scale") or start)


def ngpt_qk(b: Block, x: Tensor, is_query: bool) -> Tensor:
    """Eq. 15-16:  q <- U(q) * s_qk  in each head, and likewise k

    nGPT multiplies the scores by sqrt(size) where attention divides, so q gets a factor of `size`.
    Keys with fewer heads than the queries have a scale of their own.
    """
    c = b.config
    name = "s_qk" if is_query or c.groups == c.heads else "s_k"
    s_qk = ngpt_scale(b, name, x, "s_qk", c.width**-0.5)
    if not c.raw_qk:
        x = unit(by_head(x, c.per_head)).flatten(2)
    return x * (s_qk * c.per_head if is_query else s_qk)


def ngpt_site(b: Block, site: str, x: Tensor) -> Tensor:
    if site in ("rotated_q", "rotated_k"):
        return ngpt_qk(b, x, site == "rotated_q")
    if site == "up":  # eq. 20:  up * s_u
        return x * ngpt_scale(b, "s_u", x, "s_uv", 1)
    if site == "gate":  # eq. 21:  gate * s_v sqrt(d)
        return x * (ngpt_scale(b, "s_v", x, "s_uv", 1) * math.sqrt(b.width))
    if site == "logits":  # eq. 3:  z * s_z
        return x * ngpt_scale(b, "head.s_z", x, "s_z", b.width**-0.5)
    return x


def ngpt_constrain(p: Param) -> None:
    """Section 2.6: every weight vector in the stream's space has length 1.

    Those are the columns of a matrix that writes to the stream, and the rows of the others.
    """
    if p.role and p.role != "t5":
        p.value.copy_(unit(p.value, dim=0 if p.has_role("o down") else 1))


def ngpt_init(c: Config, p: Param) -> float:
    return 1 / math.sqrt(c.width)


def ngpt_refuse(c: Config) -> str | None:
    if c.bias:
        return "bias would move vectors off the unit sphere"
    if c.pos in ("learned", "sinusoidal"):
        return "a learned or sinusoidal pos would move the embedding off the unit sphere"
    if c.qk_norm != "none":
        return "it normalizes q and k itself, so it takes no qk_norm"
    if c.embed_rank:
        return "embed_rank would move the embedding off the unit sphere"
    if c.weight_norm:
        return "it normalizes the weights itself, so it takes no weight_norm"
    return None


# ---- What Narang et al. try in place of norms ----


def none(b: Block, x: Tensor) -> Tensor:
    """The bare residual:  x <- x + F(x)"""
    return x + b.branch(x)


def rezero(b: Block, x: Tensor) -> Tensor:
    """ReZero (Bachlechner et al. 2020):  x <- x + alpha F(x),  a scalar alpha from 0"""
    return x + b.vector("alpha", 1, 0) * b.branch(x)


def rezero_norm(b: Block, x: Tensor) -> Tensor:
    """ReZero with a norm:  x <- x + alpha F(N(x))"""
    return x + b.vector("alpha", 1, 0) * b.branch(b.norm("in", x))


def fixup(b: Block, x: Tensor) -> Tensor:
    """Fixup (Zhang et al. 2019):  x <- x + alpha F(x + shift),  where F starts at zero"""
    return x + b.vector("alpha", 1, 1) * b.branch(x + b.vector("shift", 1, 0))


def fixup_site(b: Block, site: str, x: Tensor) -> Tensor:
    return x + b.vector("inner_shift", 1, 0) if site in ("heads", "hidden") else x


def fixup_init(c: Config, p: Param) -> float | None:
    he = math.sqrt(2 / p.value.shape[1])
    if p.has_role("q k v"):
        return he * math.pow(2 * c.layers, -1 / 6)
    if p.has_role("up gate"):
        return he / math.sqrt(2 * c.layers)
    return 0 if p.has_role("o down head") else None


def fixup_refuse(c: Config) -> str | None:
    return "its zero matrices have no direction for weight_norm to keep" if c.weight_norm else None


# ---- Relatives of Post-LN ----


def xavier(p: Param) -> float:
    """Glorot and Bengio's spread"""
    return math.sqrt(2 / sum(p.value.shape))


def xavier_with_gain(p: Param, gain: float) -> float | None:
    """Q and K only choose where to look, so they carry no gain."""
    if p.has_role("q k"):
        return xavier(p)
    return xavier(p) * gain if p.has_role("v o up gate down") else None


def deepnorm(b: Block, x: Tensor) -> Tensor:
    """DeepNorm (Wang et al. 2022):  x <- N((2L)^1/4 x + F(x))"""
    return b.norm("sum", math.pow(2 * b.config.layers, 0.25) * x + b.branch(x))


def deepnorm_init(c: Config, p: Param) -> float | None:
    return xavier_with_gain(p, math.pow(8 * c.layers, -0.25))


def admin(b: Block, x: Tensor) -> Tensor:
    """Admin (Liu et al. 2020):  x <- N(w x + F(x)),  w^2 = (2L + 1) / ln(2L + 1) - 1"""
    n = 2 * b.config.layers + 1
    return b.norm("sum", math.sqrt(n / math.log(n) - 1) * x + b.branch(x))


def b2t(b: Block, x: Tensor) -> Tensor:
    """B2T (Takase et al. 2022):  u = N(x + Attn(x)),  x <- N(x + u + MLP(u))"""
    if b.is_mlp:
        return b.norm("sum", x + b.branch(x) + b.carry)
    b.carry = x
    return post(b, x)


def b2t_init(c: Config, p: Param) -> float | None:
    if p.has_role("q k v"):
        return xavier(p) / math.sqrt(2 * c.layers)
    if p.has_role("o"):
        return xavier(p) / math.sqrt(c.layers)
    return 1 / math.sqrt(3 * p.value.shape[1] * c.layers) if p.has_role("up gate down") else None


def keel(b: Block, x: Tensor) -> Tensor:
    """Keel (arXiv 2601.19895):  x <- N(2L x + F(N(x)))

    The first block has no factor, and its attention no outer norm.
    """
    x = (2 * b.config.layers if b.layer else 1) * x + b.branch(b.norm("in", x))
    return b.norm("sum", x) if b.layer or b.is_mlp else x


# ---- Relatives of Pre-LN and Peri-LN ----


def olmo2(b: Block, x: Tensor) -> Tensor:
    """OLMo 2 (Team OLMo 2024):  x <- x + N(F(x))"""
    return x + b.norm("out", b.branch(x))


def respost(b: Block, x: Tensor) -> Tensor:
    """Res-post-norm (Liu et al. 2021): the same, with gains from 0"""
    return x + b.norm("out", b.branch(x), first_gain=0)


def depth_sandwich(b: Block, x: Tensor) -> Tensor:
    """The depth-scaled sandwich (arXiv 2504.07866): Peri-LN, with outer gains from c / sqrt(L)"""
    first_gain = (0.432 if b.is_mlp else 0.283) / math.sqrt(b.config.layers)
    return x + b.norm("out", b.branch(b.norm("in", x)), first_gain)


def depth_sandwich_init(c: Config, p: Param) -> float | None:
    return 1 / math.sqrt(2 * c.width * c.layers) if p.has_role("q k v o up gate down") else None


def depth_scaled(b: Block, x: Tensor) -> Tensor:
    """The depth-scaled residual (MiniCPM):  x <- x + 1.4 F(N(x)) / sqrt(L)"""
    return x + 1.4 / math.sqrt(b.config.layers) * b.branch(b.norm("in", x))


def parallel(b: Block, x: Tensor) -> Tensor:
    """Parallel (GPT-J, PaLM):  x <- x + Attn(N(x)) + MLP(N(x)),  with one norm for both"""
    if not b.is_mlp:
        b.carry = b.norm("in", x)
    return x + b.branch(b.carry)


def subln_site(b: Block, site: str, x: Tensor) -> Tensor:
    """Sub-LN (Wang et al. 2022): Pre-LN, with one more norm before each branch's last projection"""
    return b.norm("inner", x) if site in ("heads", "hidden") else x


def subln_init(c: Config, p: Param) -> float | None:
    return xavier_with_gain(p, math.sqrt(math.log(2 * c.layers)))


def normformer(b: Block, x: Tensor) -> Tensor:
    """NormFormer (Shleifer et al. 2021):  x <- x + N(Attn(N(x))),  x <- skip * x + MLP(N(x))"""
    if not b.is_mlp:
        return peri(b, x)
    return b.vector("skip", b.width, 1) * x + b.branch(b.norm("in", x))


def normformer_site(b: Block, site: str, x: Tensor) -> Tensor:
    """It has a scale on each head, and a norm on the MLP's hidden layer."""
    if site == "heads":
        scale = b.vector("head_scale", b.config.heads, 1)
        return x * scale.repeat_interleave(x.shape[-1] // b.config.heads)
    return b.norm("inner", x) if site == "hidden" else x


def mixln(b: Block, x: Tensor) -> Tensor:
    """Mix-LN (Li et al. 2024): Post-LN in the first quarter of the layers, then Pre-LN"""
    return post(b, x) if b.layer < b.config.layers // 4 else pre(b, x)


def lns(b: Block, x: Tensor) -> Tensor:
    """LayerNorm Scaling (Sun et al. 2025):  x <- x + F(N(x) / sqrt(l)),  in layer l = 1, 2, ..."""
    return x + b.branch(b.norm("in", x) / math.sqrt(b.layer + 1))


def hybrid(b: Block, x: Tensor) -> Tensor:
    """HybridNorm (Zhuo et al. 2025):  x <- x + Attn(x),  x <- N(x) + MLP(N(x))"""
    if b.layer == 0 and b.config.own["starred"]:
        return pre(b, x)
    return none(b, b.norm("in", x) if b.is_mlp else x)


def hybrid_site(b: Block, site: str, x: Tensor) -> Tensor:
    """It has a norm on each head's q and k (the qk_norm setting) and v."""
    return b.norm("v_norm", by_head(x, b.config.per_head)).flatten(2) if site == "v" else x


def hybrid_init(c: Config, p: Param) -> float | None:
    if p.has_role("q k v up gate") or (p.has_role("embed") and not c.embed_rank):
        return 1 / math.sqrt(2.5 * c.width)
    if p.has_role("o down"):
        return 1 / math.sqrt(2.5 * c.width * 2 * c.layers)
    return 1 / math.sqrt(c.width) if p.has_role("head") else None


def layerscale(b: Block, x: Tensor) -> Tensor:
    """LayerScale (Touvron et al. 2021):  x <- x + alpha * F(N(x)),  with a small vector alpha"""
    alpha = b.vector("alpha", b.width, b.config.own["layerscale_init"])
    return x + alpha * b.branch(b.norm("in", x))


def gpas(b: Block, x: Tensor) -> Tensor:
    """GPAS (Chen et al. 2025): Pre-LN, and then  x <- x - swish(gate) x

    A block has one gate, from 0. The x that is subtracted passes no gradient.
    """
    if not b.is_mlp:
        b.carry = F.silu(b.vector("gpas", 1, 0))
    x = pre(b, x)
    return x - b.carry * x.detach()


def tfixup_init(c: Config, p: Param) -> float | None:
    """T-Fixup (Huang et al. 2020): the bare residual, from smaller first weights"""
    t = math.pow(9 * c.layers, -0.25)
    if p.has_role("q k"):
        return xavier(p) / math.sqrt(2)
    if p.has_role("v o up gate down"):
        return xavier(p) * t
    if p.has_role("embed") and not c.embed_rank:
        return t / math.sqrt(c.width)
    return 1 / math.sqrt(c.width) if p.has_role("head") else None


def tfixup_site(b: Block, site: str, x: Tensor) -> Tensor:
    """Its embedding is read times sqrt(d), which sinusoidal positions have done already."""
    return x * math.sqrt(b.width) if site == "embedding" and b.config.pos != "sinusoidal" else x


STARRED = {"starred": Setting(0, "hybrid: the first block is Pre-LN, as in HybridNorm*", 0, 1)}
LAYERSCALE = {"layerscale_init": Setting(0.1, "layerscale: where its scales start")}

BUILT_IN = [
    Placement("post", post, 0, "lr=0.004"),
    Placement("pre", pre, FINAL, "lr=0.002"),
    Placement("peri", peri, EMBEDDING | FINAL, "lr=0.001"),
    Placement(
        "ngpt",
        ngpt,
        NO_NORMS | ON_SPHERE,
        "lr=0.006 warmup=0 weight_decay=0",
        ngpt_site,
        ngpt_init,
        ngpt_constrain,
        ngpt_refuse,
    ),
    Placement("none", none, NO_NORMS, "lr=0.004"),
    Placement("rezero", rezero, NO_NORMS, "lr=0.016"),
    Placement("rezero-norm", rezero_norm, FINAL, "lr=0.002"),
    Placement("fixup", fixup, NO_NORMS, "lr=0.008", fixup_site, fixup_init, refuse=fixup_refuse),
    Placement("deepnorm", deepnorm, 0, "lr=0.004", init_std=deepnorm_init),
    Placement("admin", admin, 0, "lr=0.004"),
    Placement("b2t", b2t, 0, "lr=0.004", init_std=b2t_init),
    Placement("keel", keel, 0, "lr=0.004"),
    Placement("sandwich", peri, FINAL, "lr=0.002"),
    Placement("olmo2", olmo2, FINAL, "lr=0.001 qk_norm=full"),
    Placement("respost", respost, FINAL, "lr=0.016"),
    Placement("depth-sandwich", depth_sandwich, FINAL, "lr=0.002", init_std=depth_sandwich_init),
    Placement("depth-scaled", depth_scaled, FINAL, "lr=0.002"),
    Placement("parallel", parallel, FINAL, "lr=0.002"),
    Placement("subln", pre, FINAL, "lr=0.002", subln_site, subln_init),
    Placement("normformer", normformer, FINAL, "lr=0.002", normformer_site),
    Placement("mixln", mixln, FINAL, "lr=0.004"),
    Placement("lns", lns, FINAL, "lr=0.002"),
    Placement(
        "hybrid", hybrid, FINAL, "lr=0.004 qk_norm=head", hybrid_site, hybrid_init, settings=STARRED
    ),
    Placement("layerscale", layerscale, FINAL, "lr=0.002", settings=LAYERSCALE),
    Placement("gpas", gpas, FINAL, "lr=0.002"),
    Placement(
        "tfixup", none, NO_NORMS, "lr=0.002 warmup=0 weight_decay=0.0001", tfixup_site, tfixup_init
    ),
    *WITH_STREAMS,
]
PLACEMENTS = {placement.name: placement for placement in BUILT_IN}
