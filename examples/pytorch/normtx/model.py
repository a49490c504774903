"""The Transformer, from tokens to logits: the header's [transformer] section in PyTorch.

Where the norms go is left to a placement, and the Transformer knows none by name. It calls the
placement's `residual` for each sublayer, and lets it change a tensor at each b.site. The state_dict
has a checkpoint's names, such as blocks.0.attn.q.weight.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .block import EMBEDDING, FINAL, NO_NORMS, ON_SPHERE, Block, Linear, Matrix, Param
from .config import Config, Setting
from .draws import normal
from .forward import Pass
from .functions import GATED, PLAIN, by_distance, by_head, precise, rope, sinusoids, soft_cap
from .hook import follow_optimizers
from .norms import NORMS
from .placements import PLACEMENTS


class Sublayer(nn.Module):
    """A branch F, with the norms and scales that the placement puts around it"""

    def forward(self, b: Block, x: Tensor) -> Tensor:
        return b.watch("", b.placement.residual(b, x))

    def branch(self, b: Block, x: Tensor) -> Tensor:
        raise NotImplementedError


# ---- The attention branch ----


def attend(
    b: Block, q: Tensor | None, k: Tensor | None, v: Tensor, scale: float, bias: Tensor | None
) -> Tensor:
    """softmax(scale q k^T + bias) v for each head. With a bias, q and k may be left out.

    q, k and v are [batch, heads, time, size]. The result has its heads side by side.
    """
    c = b.config
    causal = not b.bidirectional and b.memory is None
    p = c.dropout if b.module.training else 0.0
    own_masks = p > 0 and b.state.masks is not None
    if q is not None and k is not None and bias is None and not c.attention_cap and not own_masks:
        y = F.scaled_dot_product_attention(q, k, v, dropout_p=p, is_causal=causal, scale=scale)
        return y.transpose(1, 2).flatten(2)

    scores: Any = 0 if bias is None else precise(bias)
    if q is not None and k is not None:
        scores = scores + soft_cap(scale * precise(q @ k.mT), c.attention_cap)
    if causal:
        future = torch.ones(scores.shape[-2:], dtype=torch.bool, device=v.device).triu(1)
        scores = scores.masked_fill(future, -math.inf)
    weights = scores.softmax(-1).expand(*v.shape[:2], -1, -1)
    return (b.dropout(weights).to(v.dtype) @ v).transpose(1, 2).flatten(2)


def qk_norm(b: Block, name: str, x: Tensor) -> Tensor:
    """A norm on q or k: over each head (Gemma 3), or over all heads together (OLMo 2)"""
    if b.config.qk_norm == "head":
        return b.norm(name, by_head(x, b.config.per_head)).flatten(2)
    return b.norm(name, x) if b.config.qk_norm == "full" else x


def split_heads(c: Config, x: Tensor) -> Tensor:
    """[batch, heads, time, size]. A head of keys or values is repeated for its group of queries."""
    x = by_head(x, c.per_head).transpose(1, 2)
    return x if x.shape[1] == c.heads else x.repeat_interleave(c.heads // c.groups, 1)


class Attention(Sublayer):
    def __init__(self, c: Config) -> None:
        super().__init__()
        self.q = Linear(c, c.width, c.heads * c.per_head)
        self.k = Linear(c, c.width, c.groups * c.per_head)
        self.v = Linear(c, c.width, c.groups * c.per_head)
        self.o = Linear(c, c.heads * c.per_head, c.width)

    def project(self, b: Block, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        c = b.config
        source = x if b.memory is None else b.memory
        q = b.site("q", qk_norm(b, "q_norm", self.q(x)))
        k = b.site("k", qk_norm(b, "k_norm", self.k(source)))
        v = b.site("v", self.v(source))
        if c.pos == "rope" and b.memory is None:
            q, k = rope(q, c.per_head), rope(k, c.per_head)
        q, k = b.site("rotated_q", q), b.site("rotated_k", k)
        return split_heads(c, q), split_heads(c, k), split_heads(c, v)

    def position_bias(self, b: Block, x: Tensor) -> Tensor | None:
        """T5's, from one table for all layers of a stack"""
        if b.config.pos != "t5" or b.memory is not None:
            return None
        table = b.matrix("/encoder.t5" if b.bidirectional else "/t5", 32, b.config.heads)
        return by_distance(table, x.shape[1], b.bidirectional)

    def branch(self, b: Block, x: Tensor) -> Tensor:
        q, k, v = self.project(b, x)
        heads = attend(b, q, k, v, b.config.per_head**-0.5, self.position_bias(b, x))
        y: Tensor = self.o(b.site("heads", heads))
        return y


# ---- The MLP branch ----


class MLP(Sublayer):
    """down(f(up x)),  or with a gated activation  down(f(gate x) * up x)"""

    def __init__(self, c: Config) -> None:
        super().__init__()
        self.up = Linear(c, c.width, c.ff)
        if c.act in GATED:
            self.gate = Linear(c, c.width, c.ff)
        self.down = Linear(c, c.ff, c.width)

    def branch(self, b: Block, x: Tensor) -> Tensor:
        act = b.config.act
        if act in GATED:
            hidden = b.site("up", self.up(x)) * GATED[act](b.site("gate", self.gate(x)))
        else:
            hidden = PLAIN[act](b.site("gate", self.up(x)))
        y: Tensor = self.down(b.site("hidden", hidden))
        return y


# ---- The whole model ----


def by_position(table: Tensor, x: Tensor) -> Tensor:
    """The table's row for each position of x"""
    if x.shape[1] > len(table):
        raise ValueError(f"{x.shape[1]} tokens do not fit in the context of {len(table)}")
    return table[: x.shape[1]]


class Embedding(Matrix):
    """[vocab, width]; with embed_rank, the product of two thin matrices (Lan et al. 2019)"""

    def __init__(self, c: Config) -> None:
        super().__init__(c.vocab, c.embed_rank or c.width)
        self.project = Matrix(c.width, c.embed_rank) if c.embed_rank else None

    def table(self) -> Tensor:
        if self.project is None:
            return self.weight
        return F.linear(self.weight, self.project.weight).to(self.weight.dtype)


class Transformer(nn.Module):
    """model(tokens) gives logits, and model(tokens, targets) the loss to train on."""

    defaults: ClassVar[str] = ""  # settings that suit an architecture
    settings: ClassVar[dict[str, Setting]] = {}  # its own

    def __init__(self, config: Config, draw: bool = True) -> None:
        """Without `draw` the matrices are left at 0, for a caller who has weights to load."""
        super().__init__()
        self.config = c = config
        self.placement = PLACEMENTS[c.placement]
        self.characters: list[int] = []  # each token's code point, if the model reads text
        self.metadata: dict[str, str] = {}  # strings that are saved with it, such as "lines"
        self.updates = 0  # by an optimizer, so far

        self.embed = Embedding(c)
        self.blocks = nn.ModuleList(self.new_layer(i) for i in range(1 if c.share else c.layers))
        if not c.tie:
            self.head = Matrix(c.vocab, c.width)

        token = torch.zeros(1, 1, dtype=torch.long)
        with torch.no_grad():
            self.eval()(token, source=token)  # makes the parts that the placement asks for
        self.train()
        if draw and not token.is_meta:
            self.draw_weights()
        follow_optimizers(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        follow_optimizers(self)  # a copy stays on the sphere too

    def new_layer(self, layer: int) -> nn.Module:
        return nn.ModuleDict({"attn": Attention(self.config), "mlp": MLP(self.config)})

    @staticmethod
    def refuse(c: Config) -> str | None:
        """Why an architecture cannot have these settings"""
        return None

    # ---- From tokens to logits ----

    def forward(
        self,
        tokens: Tensor,
        targets: Tensor | None = None,
        lengths: Tensor | None = None,
        source: Tensor | None = None,
    ) -> Tensor:
        """The logits, [batch, time, vocab], of tokens, [batch, time]; or with targets, the loss.

        A target below 0 is not counted. `lengths`, [batch], says how many of each sequence's
        tokens are not padding. `source` is the input of an encoder.
        """
        state = self.begin(tokens, lengths, source)
        logits = self.logits(state)
        if targets is None:
            return logits
        loss, extra = self.losses(state, logits, targets)
        return loss + extra

    def begin(
        self, tokens: Tensor, lengths: Tensor | None = None, source: Tensor | None = None
    ) -> Pass:
        real = torch.ones_like(tokens, dtype=torch.bool)
        if lengths is not None:
            real = torch.arange(tokens.shape[1], device=tokens.device) < lengths[:, None]
        c = self.config
        warms_up = c.norm == "power" and self.updates < c.warmup
        return Pass(tokens, real, source, self.updates + 1 if warms_up else 0, c.warmup)

    def logits(self, state: Pass) -> Tensor:
        b = Block(self.config, self.placement, state, self, self)
        return b.watch("logits", self.network(b))

    def network(self, b: Block) -> Tensor:
        x = self.embedding(b)
        for layer in range(self.config.layers):
            x = self.layer(b, layer, x)
        return self.output(b, self.last_state(b, x))

    def embedding(self, b: Block) -> Tensor:
        c = self.config
        norm_at = self.placement.norm_at
        x = F.embedding(b.state.tokens, self.embed.table())
        if c.pos == "learned":
            x = x + by_position(b.matrix("pos", c.context, c.width), x)

        # The embedding starts small. It is scaled up where the norm only squashes and does not
        # rescale (DyT, Derf), and where waves of size 1 would drown it.
        if NORMS[c.norm].squashes and not norm_at & NO_NORMS:
            x = x * b.vector("embed.scale", 1, math.sqrt(c.width))
        elif c.pos == "sinusoidal":
            x = x * math.sqrt(c.width)
        if c.pos == "sinusoidal":
            x = x + sinusoids(x)

        if not norm_at & ON_SPHERE:
            x = b.dropout(x)
        if norm_at & EMBEDDING:
            x = b.norm("embed.norm", x)
        b.carry = b.site("embedding", x)
        return b.watch("embed", b.carry)

    def layer(self, b: Block, layer: int, x: Tensor) -> Tensor:
        for name in ("attn", "mlp"):
            inner = b.inside(name, layer)
            x = inner.module(inner, x)
        return x

    def last_state(self, b: Block, x: Tensor) -> Tensor:
        x = b.site("final", x)
        return b.watch("final", b.norm("final", x) if self.placement.norm_at & FINAL else x)

    def output(self, b: Block, x: Tensor) -> Tensor:
        W = self.embed.table() if self.config.tie else self.head.weight
        return soft_cap(b.site("logits", F.linear(x, W)), self.config.logit_cap)

    def losses(self, state: Pass, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The mean cross-entropy in nats, and what label smoothing and the architecture add to it.

        Where processes share a batch, these are one process's parts of the two means.
        """
        z = precise(logits).flatten(0, 1)
        targets = targets.flatten().clamp(min=-1)
        count = state.total((targets >= 0).sum()).clamp(min=1)
        loss = F.cross_entropy(z, targets, ignore_index=-1, reduction="sum") / count
        extra = sum(state.extra, torch.zeros_like(loss))
        if smoothing := self.config.label_smoothing:
            spread = -(z.log_softmax(-1).mean(-1) * (targets >= 0)).sum() / count
            extra = extra + smoothing * (spread - loss)
        return loss, extra

    # ---- The weights ----

    def init_std(self, p: Param) -> float:
        c = self.config
        std = self.placement.init_std(c, p) if self.placement.init_std else None
        if std is not None:
            return std
        if c.embed_rank and p.has_role("embed project"):  # so that their product has init_std
            return math.sqrt(c.init_std / math.sqrt(c.embed_rank))
        return c.init_std

    @torch.no_grad()
    def draw_weights(self) -> None:
        """The header's first values, which depend on the seed and the matrix's name alone"""
        c = self.config
        for name, W in self.named_parameters():
            if W.dim() == 2:
                draws = normal(c.seed, name, W.numel()).view(W.shape)
                W.copy_(c.init_mean + self.init_std(Param(name, W)) * draws)
        for module in self.modules():
            if isinstance(module, Linear) and module.length is not None:
                module.length.copy_(module.weight.norm(dim=1))
        if self.placement.initialize:
            for name, p in self.named_parameters():
                self.placement.initialize(c, Param(name, p))
        self.constrain()

    @torch.no_grad()
    def constrain(self, only: Callable[[Tensor], bool] = lambda p: True) -> None:
        """For nGPT, puts the weights back on the sphere. An optimizer's step does this itself."""
        if self.placement.constrain is None:
            return
        for name, p in self.named_parameters():
            if only(p):
                self.placement.constrain(Param(name, p))
