"""Architectures of examples/zoo in PyTorch, each written from its equations.

They favour plainness and fixed shapes over speed. For example, every expert sees every token.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .block import NO_NORMS, Block, Linear, Matrix
from .config import Config, Setting
from .functions import by_head, precise
from .model import MLP, Attention, Sublayer, Transformer, attend, by_position, split_heads

EXPERTS = 4  # in each MLP
TAPS = 9  # of a convolution
RANK = 16  # of the factorized Synthesizer
SOFTMAXES = 4  # in the mixture
SUBKEYS = 32  # for each half of a product key
NEAREST = 8  # slots that a head of the memory reads
HALF_QUERY = 16  # channels in each half of its query
SENTINELS = 16  # tokens that T5 adds to a vocabulary

# ---- In place of the MLP ----


@dataclass
class Routed:
    """Stands in for an MLP's layers, and gives each token those of its own expert."""

    experts: nn.ModuleList
    route: Tensor  # [batch, time, 1]: that expert; -1 if it is full

    def linear(self, name: str, x: Tensor) -> Tensor:
        each = [(self.route == e) * getattr(self.experts[e], name)(x) for e in range(EXPERTS)]
        return torch.stack(each).sum(0)

    def up(self, x: Tensor) -> Tensor:
        return self.linear("up", x)

    def gate(self, x: Tensor) -> Tensor:
        return self.linear("gate", x)

    def down(self, x: Tensor) -> Tensor:
        return self.linear("down", x)


class Experts(Sublayer):
    """P = softmax(router x), and e1 and e2 are its largest entries.

    Switch (Fedus et al. 2021):   y = P_e1 MLP_e1(x)
    MoE (Shazeer et al. 2017):    y = (P_e1 MLP_e1(x) + P_e2 MLP_e2(x)) / (P_e1 + P_e2)
    """

    def __init__(self, c: Config) -> None:
        super().__init__()
        self.router = Matrix(EXPERTS, c.width)
        self.experts = nn.ModuleList(MLP(replace(c, bias=0)) for _ in range(EXPERTS))

    def branch(self, b: Block, x: Tensor) -> Tensor:
        choices = 1 if b.config.arch == "switch" else 2
        P = precise(F.linear(x, self.router.weight)).softmax(-1)
        weights, chosen = P.topk(choices)
        if choices == 2:
            weights = weights / weights.sum(-1, keepdim=True)
        asks = chosen[..., None] == torch.arange(EXPERTS, device=x.device)

        # The balance loss is 0.01 E sum_e f_e mean(P_e), where f is the share of first choices.
        real = b.state.real[..., None]
        f = (asks[:, :, 0] * real).to(P.dtype).sum(1, keepdim=True) / real.sum(1, keepdim=True)
        b.state.extra.append(0.01 * EXPERTS * b.state.share_of_mean(f * P).sum())

        # An expert's places are given out within each sequence, in the order of its tokens.
        capacity = math.ceil((1.25 if self.training else 2) * choices * b.config.context / EXPERTS)
        place = (asks.flatten(1, 2).cumsum(1).view(asks.shape) * asks).sum(-1)
        routes = torch.where(place <= capacity, chosen, -1).chunk(choices, -1)
        each = [MLP.branch(cast(MLP, Routed(self.experts, route)), b, x) for route in routes]
        return (torch.stack(each, -1) * weights[:, :, None]).sum(-1)


class MixtureOfExperts(Transformer):
    def new_layer(self, layer: int) -> nn.Module:
        return nn.ModuleDict({"attn": Attention(self.config), "mlp": Experts(self.config)})


class Memory(Sublayer):
    """Product keys (Lample et al. 2019): slot (i, j) scores a_i + b_j, and y sums the best slots.

    This searches all slots, so it also shows that the header's shortcut misses none.
    """

    def half_scores(self, b: Block, half: str, x: Tensor) -> Tensor:
        query = by_head(b.linear(f"{half}.query", x, b.config.heads * HALF_QUERY), HALF_QUERY)
        keys = b.matrix(f"{half}.keys", SUBKEYS, HALF_QUERY)
        return precise(F.linear(b.norm(f"{half}.norm", query), keys))

    def branch(self, b: Block, x: Tensor) -> Tensor:
        first = self.half_scores(b, "first", x)
        second = self.half_scores(b, "second", x)
        scores, slots = (first[..., None] + second[..., None, :]).flatten(-2).topk(NEAREST)
        values = b.matrix("values", SUBKEYS * SUBKEYS, b.width)[slots]
        return (scores.softmax(-1)[..., None] * values).sum((-2, -3))


class MemoryOrMLP(MLP, Memory):
    """Under `share`, one block is the memory in the last layer but one, and an MLP elsewhere."""

    def branch(self, b: Block, x: Tensor) -> Tensor:
        return (Memory if b.layer == b.config.layers - 2 else MLP).branch(self, b, x)


class ProductKeys(Transformer):
    def new_layer(self, layer: int) -> nn.Module:
        c = self.config
        if c.share and c.layers > 1:
            return nn.ModuleDict({"attn": Attention(c), "mlp": MemoryOrMLP(c)})
        mlp = Memory() if layer == max(0, c.layers - 2) else MLP(c)
        return nn.ModuleDict({"attn": Attention(c), "mlp": mlp})


# ---- In place of attention ----


def dense_scores(b: Block, x: Tensor) -> Tensor:
    """relu(s x) W^T, with a row of W for each position"""
    c = b.config
    hidden = split_heads(c, b.linear("s", x, c.heads * c.per_head).relu())
    return F.linear(hidden, by_position(b.matrix("dense", c.context, c.per_head), x))


class Synthetic(Sublayer):
    """The Synthesizer (Tay et al. 2020): attention whose scores need no keys"""

    def branch(self, b: Block, x: Tensor) -> Tensor:
        c = b.config
        v = split_heads(c, b.linear("v", x, c.heads * c.per_head))
        if c.arch == "synth-dense":
            heads = attend(b, None, None, v, 1, dense_scores(b, x))
        elif c.arch == "synth-random":  # a learned matrix
            table = by_position(b.matrix("random", c.context, c.heads * c.context), x)
            scores = by_head(table, c.context)[..., : x.shape[1]].transpose(0, 1)
            heads = attend(b, None, None, v, 1, scores)
        else:  # R1 R2^T
            r1 = by_head(by_position(b.matrix("r1", c.context, c.heads * RANK), x), RANK)
            r2 = by_head(by_position(b.matrix("r2", c.context, c.heads * RANK), x), RANK)
            q, k = (r.transpose(0, 1).expand(len(x), -1, -1, -1) for r in (r1, r2))
            heads = attend(b, q, k, v, 1, None)
        return b.linear("o", b.site("heads", heads), c.width)


class SyntheticPlus(Attention):
    """q k^T + S for the dense scores S,  or  (1 - sigmoid(a)) q k^T + sigmoid(a) S"""

    def branch(self, b: Block, x: Tensor) -> Tensor:
        q, k, v = self.project(b, x)
        scores = dense_scores(b, x)
        if b.config.arch == "synth-plus-alpha":
            share = b.vector("mix", 1, 0).sigmoid()
            q, scores = (1 - share) * q, share * scores
        bias = self.position_bias(b, x)
        heads = attend(b, q, k, v, b.config.per_head**-0.5, scores + (0 if bias is None else bias))
        return b.linear("o", b.site("heads", heads), b.width)


class Synthesizer(Transformer):
    def new_layer(self, layer: int) -> nn.Module:
        c = self.config
        attn = SyntheticPlus(c) if c.arch.startswith("synth-plus") else Synthetic()
        return nn.ModuleDict({"attn": attn, "mlp": MLP(c)})


class Taps(Sublayer):
    """Wu et al. 2019:  u = up x * sigmoid(gate x),   y_t = sum_j softmax(K)_j u_{t - j}

    Each head has a K, which lightconv learns and dynconv computes from u_t.
    """

    def branch(self, b: Block, x: Tensor) -> Tensor:
        c = b.config
        u = b.linear("up", x, c.width) * b.linear("gate", x, c.width).sigmoid()
        if c.arch == "dynconv":
            K = by_head(b.linear("taps", u, c.heads * TAPS), TAPS)
        else:
            K = b.matrix("taps", c.heads, TAPS)
        past = torch.stack([F.pad(u, (0, 0, j, 0))[:, : u.shape[1]] for j in range(TAPS)], -1)
        channels = torch.arange(c.width, device=x.device)
        head = (channels // max(1, c.width // c.heads)).clamp(max=c.heads - 1)  # of each channel
        y = (past * K.softmax(-1)[..., head, :]).sum(-1)
        return b.linear("o", b.site("heads", y), c.width)


class Convolution(Transformer):
    def new_layer(self, layer: int) -> nn.Module:
        return nn.ModuleDict({"attn": Taps(), "mlp": MLP(self.config)})


# ---- Other networks ----


class Universal(Transformer):
    """Dehghani et al. 2018:  x_n = Block(x_{n-1} + position + step_n),   y = sum_n w_n x_n

    w_n is p_n = sigmoid(halt . x_n + b) until a token's sum of them would pass 0.5 or the steps run
    out. That step takes what is left of 1, and later ones nothing.
    """

    defaults = "share=1"

    def network(self, b: Block) -> Tensor:
        c = self.config
        x = self.embedding(b)
        position = by_position(b.matrix("position", c.context, c.width), x)
        y = torch.zeros_like(x)
        so_far = torch.zeros_like(x[..., :1])
        for n in range(c.layers):
            x = self.layer(b, n, x + position + b.vector(f"step.{n}", c.width, 0))
            halt = b.matrix("halt", 1, c.width)
            p = ((x * halt).sum(-1, keepdim=True) + b.vector("halt.bias", 1, -2)).sigmoid()
            halts = (so_far + p > 0.5) | (n == c.layers - 1)
            w = (so_far <= 0.5) * torch.where(halts, 1 - so_far, p)
            y = y + w * x
            so_far = so_far + w
        return self.output(b, self.last_state(b, y))

    @staticmethod
    def refuse(c: Config) -> str | None:
        return None if c.share else "it repeats one block, so it needs share 1"


class MixtureOfSoftmaxes(Transformer):
    """Yang et al. 2017:  logits = ln sum_k softmax(M h)_k softmax(head tanh(context_k h))"""

    def output(self, b: Block, x: Tensor) -> Tensor:
        d = b.width
        prior = precise(F.linear(x, b.matrix("prior", SOFTMAXES, d))).softmax(-1)
        contexts = by_head(F.linear(x, b.matrix("context", SOFTMAXES * d, d)).tanh(), d)
        each = precise(super().output(b, contexts)).softmax(-1)
        return ((prior[..., None] * each).sum(-2) + math.exp(-44)).log()


class T5(Transformer):
    """Raffel et al. 2020: an encoder reads the source, and the decoder also attends to its result.

    The zoo's t5 has other forms too, such as `study`. They have no twin here.
    """

    defaults = "pos=t5"
    settings = {
        name: Setting(0, "t5: only the C programs have this form", 0, 0)
        for name in "study source_table share_encoder share_decoder bias_per_layer shaw".split()
    } | {"old_form": Setting(0, "t5: it has no effect without study", 0, 1)}

    def new_layer(self, layer: int) -> nn.Module:
        c = self.config
        return nn.ModuleDict({"attn": Attention(c), "cross": Attention(c), "mlp": MLP(c)})

    def new_encoder(self) -> nn.Module:
        encoder = nn.Module()
        layers = [Transformer.new_layer(self, i) for i in range(len(self.blocks))]
        encoder.add_module("blocks", nn.ModuleList(layers))
        return encoder

    def encode(self, b: Block) -> Tensor:
        source = b.state.source
        if source is None:
            raise ValueError("t5 needs a `source` for its encoder")
        real = torch.ones_like(source, dtype=torch.bool)
        state = replace(b.state, tokens=source, real=real, streams=[])
        encoder = b.part("encoder", self.new_encoder)
        b = replace(b, state=state, module=encoder, scope="encoder.", place="encoder.")
        b.bidirectional = True

        x = self.embedding(b)
        for layer in range(self.config.layers):
            x = self.layer(b, layer, x)
        return self.last_state(b, x)

    def network(self, b: Block) -> Tensor:
        memory = self.encode(b)
        x = self.embedding(b)
        for layer in range(self.config.layers):
            for name in ("attn", "cross", "mlp"):
                inner = b.inside(name, layer)
                inner.memory = memory if name == "cross" else None
                x = inner.module(inner, x)
        return self.output(b, self.last_state(b, x))

    @staticmethod
    def refuse(c: Config) -> str | None:
        if c.context < 6:
            return "a span and its sentinels need a context of at least 6"
        return None if c.vocab > SENTINELS else f"its vocab must include {SENTINELS} sentinels"


class GRULayer(nn.Module):
    """Cho et al. 2014, with norms:  a = N(input x_t) + bias,  s = N(state h),  each in three parts

    r = sigmoid(a_r + s_r),   z = sigmoid(a_z + s_z),   h <- (1 - z) * tanh(a_n + r * s_n) + z * h
    """

    def __init__(self, c: Config) -> None:
        super().__init__()
        self.input = Linear(replace(c, bias=0), c.width, 3 * c.width)
        self.state = Linear(replace(c, bias=0), c.width, 3 * c.width)

    def forward(self, b: Block, x: Tensor) -> Tensor:
        has_norms = not b.placement.norm_at & NO_NORMS
        recurrence = replace(b, config=replace(b.config, bias=0, zero_centred=0))
        inputs = b.norm("input_norm", self.input(x)) if has_norms else self.input(x)
        inputs = inputs + b.vector("bias", 3 * b.width, 0)

        states = [torch.zeros_like(x[:, 0])]
        for a in inputs.unbind(1):
            h = states[-1]
            s = recurrence.norm("state_norm", self.state(h)) if has_norms else self.state(h)
            a_r, a_z, a_n = a.chunk(3, -1)
            s_r, s_z, s_n = s.chunk(3, -1)
            r = (a_r + s_r).sigmoid()
            z = (a_z + s_z).sigmoid()
            states.append((1 - z) * (a_n + r * s_n).tanh() + z * h)
        return torch.stack(states[1:], 1)


class GRU(Transformer):
    defaults = "pos=none lr=0.008"

    def new_layer(self, layer: int) -> nn.Module:
        return GRULayer(self.config)

    def network(self, b: Block) -> Tensor:
        x = self.embedding(b)
        for layer in range(self.config.layers):
            module: Any = self.blocks[0 if self.config.share else layer]
            x = module(replace(b, module=module), x)
        return self.output(b, x)

    @staticmethod
    def refuse(c: Config) -> str | None:
        if c.placement == "ngpt":
            return "it has no residual stream to keep on ngpt's sphere"
        known = c.norm in ("rms", "prms", "l2", "layer")
        return None if known else "its norm must be rms, prms, l2 or layer"


ARCHS: dict[str, type[Transformer]] = {
    "transformer": Transformer,
    "switch": MixtureOfExperts,
    "moe": MixtureOfExperts,
    "synth-dense": Synthesizer,
    "synth-random": Synthesizer,
    "synth-factorized": Synthesizer,
    "synth-plus": Synthesizer,
    "synth-plus-alpha": Synthesizer,
    "lightconv": Convolution,
    "dynconv": Convolution,
    "universal": Universal,
    "mos": MixtureOfSoftmaxes,
    "pkm": ProductKeys,
    "t5": T5,
    "gru": GRU,
}
