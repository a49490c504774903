"""What a placement works with: the header's ntx_block and ntx_placement.

The Transformer builds its own layers in __init__. What a placement adds, such as the norm "in", it
asks for by name where it is used, as in the header. A new model runs once on one token, which
makes these parts. From then on they are ordinary submodules and parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .config import Config, Setting
from .draws import hashed, hashed_name, shifted
from .forward import Pass
from .functions import unit
from .norms import NORMS, filled

# A placement's `norm_at` flags
EMBEDDING = 1  # a norm on the embedding
FINAL = 2  # a norm before the head
NO_NORMS = 4  # none in the sublayers either, so the `norm` setting has no effect
ON_SPHERE = 8  # the embedding has unit length, so dropout spares it


class Matrix(nn.Module):
    """A weight of [outputs, inputs]. The model gives it its first values."""

    def __init__(self, rows: int, cols: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(rows, cols))

    def extra_repr(self) -> str:
        return f"{self.weight.shape[0]}, {self.weight.shape[1]}"


class Linear(Matrix):
    """x W^T, and a bias if the settings ask for one.

    Under WeightNorm (Salimans and Kingma 2016), each row of W is a learned length times U of a
    learned direction.
    """

    def __init__(self, config: Config, inputs: int, outputs: int) -> None:
        super().__init__(outputs, inputs)
        self.length = filled(outputs, 1) if config.weight_norm else None
        self.bias = filled(outputs, 0) if config.bias else None

    def forward(self, x: Tensor) -> Tensor:
        W = self.weight if self.length is None else self.length[:, None] * unit(self.weight)
        return F.linear(x, W, self.bias)


@dataclass(frozen=True)
class Param:
    """A parameter, as a placement's init_std and constrain see it"""

    name: str  # "blocks.0.attn.q.weight"
    value: Tensor  # a matrix is [rows, cols]: its outputs by its inputs

    @property
    def role(self) -> str:
        """Of a matrix: "q", "down", "embed" and so on. A vector's is empty."""
        return self.name.split(".")[-2] if self.value.dim() == 2 else ""

    def has_role(self, roles: str) -> bool:
        """Whether its role is one of these, as in "q k v"."""
        return self.role in roles.split()


@dataclass(frozen=True)
class Placement:
    """Only the name and the residual are required."""

    name: str  # for the `placement` setting
    residual: Callable[["Block", Tensor], Tensor]  # one sublayer: the stream in, the stream out
    norm_at: int = 0  # the flags above
    defaults: str = ""  # "lr=0.003 warmup=0"

    # Returns x, or what takes its place at one of these sites: "embedding", "q", "k", "v",
    # "rotated_q", "rotated_k", "heads", "gate", "up", "hidden", "final" and "logits".
    site: Callable[["Block", str, Tensor], Tensor] | None = None
    # The spread of a new matrix; None for the usual one.
    init_std: Callable[[Config, Param], float | None] | None = None
    # Changes a parameter in place, at creation and after each update.
    constrain: Callable[[Param], None] | None = None
    # Why these settings cannot work, or None.
    refuse: Callable[[Config], str | None] | None = None
    settings: dict[str, Setting] = field(default_factory=dict)  # its own, for config.own
    # May rewrite each parameter's first values in place, before `constrain` sees them.
    initialize: Callable[[Config, Param], None] | None = None


@dataclass
class Block:
    """Where in the model we are. Its tensors are [batch, time, channels]."""

    config: Config  # the model's
    placement: Placement  # likewise
    state: Pass  # of this forward pass
    model: nn.Module  # holds the parts whose names begin with "/"
    module: Any  # holds the others: a sublayer, or outside those the model or its encoder
    scope: str = ""  # that module's name and a dot: "blocks.0.attn."
    place: str = ""  # the same for activations, which have their own names under `share`
    layer: int = 0  # from 0
    is_mlp: bool = False  # or else this is attention
    memory: Tensor | None = None  # if set, attention takes its keys and values from this
    bidirectional: bool = False  # if set, attention also sees later positions
    dropouts: int = 0  # how often it has applied dropout

    @property
    def width(self) -> int:
        return self.config.width

    # ---- F(x) and N(x) ----

    def branch(self, x: Tensor) -> Tensor:
        """F(x), in the stream's precision, which autocast does not lower"""
        return self.watch("branch", self.dropout(self.module.branch(self, x).to(x.dtype)))

    def norm(self, name: str, x: Tensor, first_gain: float = 1.0) -> Tensor:
        """N(x), whose gain starts at first_gain times its usual value"""
        c = self.config
        norm = self.part(name, lambda: NORMS[c.norm](c, x.shape[-1], first_gain))
        y: Tensor = norm(x, self.state)
        return y

    # ---- Parameters. The same name gives the same one. ----

    def part(self, name: str, make: Callable[[], nn.Module | nn.Parameter]) -> Any:
        """The submodule or parameter of that name, which `make` makes if there is none yet"""
        owner: Any = self.model if name.startswith("/") else self.module
        *path, last = name.lstrip("/").split(".")
        for step in path:
            if step not in owner._modules:
                owner.add_module(step, nn.Module())
            owner = owner._modules[step]

        # The module's tables come first, since torch.compile fails on an attribute named `in`.
        if last in owner._modules:
            return owner._modules[last]
        if last in owner._parameters:
            return owner._parameters[last]
        if not hasattr(owner, last):  # DataParallel's copies have their parameters as attributes
            setattr(owner, last, make())
            owner.train(self.model.training)  # a new module would start out training
        return getattr(owner, last)

    def vector(self, name: str, size: int, init: float) -> Tensor:
        vector: Tensor = self.part(name, lambda: filled(size, init))
        return vector

    def gain(self, name: str, size: int, init: float, scale: float) -> Tensor:
        """A vector that acts as `init` and is stored as `scale` (nGPT section 2.5).

        So Adam moves it init / scale times as fast.
        """
        return self.vector(name, size, scale) * (init / scale)

    def matrix(self, name: str, rows: int, cols: int) -> Tensor:
        weight: Tensor = self.part(name, lambda: Matrix(rows, cols)).weight
        return weight

    def linear(self, name: str, x: Tensor, size: int) -> Tensor:
        y: Tensor = self.part(name, lambda: Linear(self.config, x.shape[-1], size))(x)
        return y

    # ---- What passes from sublayer to sublayer beside the stream ----

    @property
    def carry(self) -> Tensor:
        """A placement's own tensor, which is the embedding until the placement sets it"""
        return self.state.carry

    @carry.setter
    def carry(self, x: Tensor) -> None:
        self.state.carry = x

    @property
    def streams(self) -> list[Tensor]:
        """Any number more. The list starts empty."""
        return self.state.streams

    # ---- The rest ----

    def site(self, site: str, x: Tensor) -> Tensor:
        return self.placement.site(self, site, x) if self.placement.site else x

    def watch(self, name: str, x: Tensor) -> Tensor:
        """Names x as ntx_watch does, so that the two can be compared. Returns x."""
        if self.state.watched is not None:
            self.state.watched[f"{self.place}{name}".rstrip(".")] = x
        return x

    def dropout(self, x: Tensor) -> Tensor:
        """On [batch, time, channels], or on attention's weights, [batch, heads, time, keys]"""
        p = self.config.dropout
        if not p or not self.module.training:
            return x
        if self.state.masks is None:
            return F.dropout(x, p)

        if x.dim() == 3:
            self.dropouts += 1
        use = self.dropouts if x.dim() == 3 else 0
        site = shifted(hashed_name(hashed(self.layer, use), self.scope.rstrip(".")), 12)
        kept = self.state.masks.kept(site, (x[:, None] if x.dim() == 3 else x).shape, p)
        return x * kept.view(x.shape) / (1 - p)

    def inside(self, name: str, layer: int) -> "Block":
        """The block of a layer's sublayer. Under `share`, all layers have the first one's parts."""
        owner = 0 if self.config.share else layer
        return replace(
            self,
            module=getattr(self.module.blocks[owner], name),
            scope=f"{self.scope}blocks.{owner}.{name}.",
            place=f"{self.place}blocks.{layer}.{name}.",
            layer=layer,
            is_mlp=name == "mlp",
            dropouts=0,
        )
