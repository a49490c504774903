"""What one forward pass carries along beside the stream."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from .draws import Masks
from .functions import precise


def alone(x: Tensor) -> Tensor:
    return x


@dataclass
class Pass:
    tokens: Tensor  # [batch, time]
    real: Tensor  # [batch, time]: True but for padding, which follows a sequence's tokens
    source: Tensor | None  # [batch, source time], for a model with an encoder
    warming_up: int  # for PowerNorm: this update's number, from 1, in the warm-up; after it 0
    warmup: int  # updates in the warm-up

    masks: Masks | None = None  # if set, dropout drops what the header's would
    total: Callable[[Tensor], Tensor] = alone  # adds up over the processes that share a batch
    watched: dict[str, Tensor] | None = None  # if set, it receives the activations by name

    carry: Tensor = field(init=False)  # a placement's, from sublayer to sublayer
    streams: list[Tensor] = field(default_factory=list)  # any number more
    extra: list[Tensor] = field(default_factory=list)  # losses to add to the cross-entropy
    used: list[nn.Module] = field(default_factory=list)  # the norms with statistics, so far

    def count_use(self, norm: nn.Module) -> int:
        """How often this pass has used the norm, this time included"""
        self.used.append(norm)
        return len([each for each in self.used if each is norm])

    # Means over a batch, for x of [batch, time, ..., channels]. They leave out the padding.

    def real_like(self, x: Tensor) -> Tensor:
        real = self.real.view(*self.real.shape, *[1] * (x.dim() - 2))
        return real.expand(*x.shape[:-1], 1)

    def rows(self, x: Tensor) -> Tensor:
        return self.total(self.real_like(x).sum())

    def share_of_mean(self, x: Tensor) -> Tensor:
        """[channels]: what this process's sequences add to the mean"""
        return torch.where(self.real_like(x), precise(x), 0).flatten(0, -2).sum(0) / self.rows(x)

    def mean(self, x: Tensor) -> Tensor:
        """[channels]"""
        return self.total(self.share_of_mean(x))
