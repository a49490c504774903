"""N(x), over the last dimension: the header's norms, each under its equation.

g is a learned gain. Whatever the precision of x, a norm is computed in float32 at least.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .config import Config, Setting
from .forward import Pass
from .functions import by_head, precise, unit


def filled(size: int, value: float) -> nn.Parameter:
    return nn.Parameter(torch.full((size,), float(value)))


class Norm(nn.Module):
    """g * normalize(x), and then a bias if the settings ask for one"""

    squashes: ClassVar[bool] = False  # it does not rescale, so the embedding learns a scale
    settings: ClassVar[dict[str, Setting]] = {}  # its own

    def __init__(self, config: Config, size: int, first_gain: float = 1.0) -> None:
        super().__init__()
        self.config = config
        self.size = size
        self.centre = config.zero_centred  # as in Gemma: the gain is stored less this
        self.gain = filled(size, first_gain - self.centre)
        self.bias = filled(size, 0) if config.bias else None

    def normalize(self, x: Tensor, state: Pass) -> Tensor:
        raise NotImplementedError

    def with_gain(self, x: Tensor, gain: Tensor, state: Pass) -> Tensor:
        """PyTorch's own norms do the two at once."""
        return gain * self.normalize(x, state)

    def forward(self, x: Tensor, state: Pass) -> Tensor:
        gain = 1 + precise(self.gain) if self.centre else precise(self.gain)
        y = self.with_gain(precise(x), gain, state)
        return (y if self.bias is None else y + self.bias).to(self.gain.dtype)

    def extra_repr(self) -> str:
        return str(self.size)


class RMSNorm(Norm):
    """Zhang and Sennrich 2019, eq. 4:  g * x / sqrt(mean(x^2) + eps)"""

    def with_gain(self, x: Tensor, gain: Tensor, state: Pass) -> Tensor:
        return F.rms_norm(x, [self.size], gain, self.config.eps)


class LayerNorm(Norm):
    """Ba et al. 2016:  g * (x - mean(x)) / sqrt(var(x) + eps)"""

    def with_gain(self, x: Tensor, gain: Tensor, state: Pass) -> Tensor:
        return F.layer_norm(x, [self.size], gain, eps=self.config.eps)


class PartialRMSNorm(Norm):
    """pRMSNorm: the mean square is that of the first ceil(n p) entries."""

    def normalize(self, x: Tensor, state: Pass) -> Tensor:
        k = max(1, math.ceil(self.size * self.config.partial - 1e-4))  # the margin absorbs rounding
        return x * torch.rsqrt(x[..., :k].square().mean(-1, keepdim=True) + self.config.eps)


class L2Norm(Norm):
    """g * x / |x|"""

    def normalize(self, x: Tensor, state: Pass) -> Tensor:
        return unit(x)


class ScaleNorm(L2Norm):
    """Nguyen and Salazar 2019:  g x / |x|,  with one g for all channels, from sqrt(n)"""

    def __init__(self, config: Config, size: int, first_gain: float = 1.0) -> None:
        super().__init__(config, size)
        self.centre = 0
        self.gain = filled(1, first_gain * math.sqrt(size))


class DyT(Norm):
    """Zhu et al. 2025:  g * tanh(a x)"""

    squashes = True
    settings = {"slope": Setting(1.0, "dyt, derf: where the slope a starts")}

    def __init__(self, config: Config, size: int, first_gain: float = 1.0) -> None:
        super().__init__(config, size, first_gain)
        self.slope = filled(1, config.own["slope"])

    def normalize(self, x: Tensor, state: Pass) -> Tensor:
        return torch.tanh(self.slope * x)


class Derf(DyT):
    """Chen et al. 2025:  g * erf(a x + s)"""

    def __init__(self, config: Config, size: int, first_gain: float = 1.0) -> None:
        super().__init__(config, size, first_gain)
        self.shift = filled(1, 0)

    def normalize(self, x: Tensor, state: Pass) -> Tensor:
        return torch.erf(self.slope * x + self.shift)


# ---- Norms by channel. In training their statistics are over batch and time. ----


class RunningNorm(Norm):
    def running(self, name: str, init: float, use: int) -> Tensor:
        """A statistic that is saved but not trained. Each use of a shared norm has its own."""
        name = name if use == 1 else f"{name}_{use}"
        if not hasattr(self, name):
            self.register_buffer(name, torch.full((self.size,), float(init)))
        statistic: Tensor = getattr(self, name)
        return statistic


def track(running: Tensor, x: Tensor, rate: float) -> None:
    """running <- (1 - rate) running + rate x, where that is finite"""
    moved = (1 - rate) * running + rate * x.detach()
    running.copy_(torch.where(moved.isfinite(), moved, running))


class BatchNorm(RunningNorm):
    """Ioffe and Szegedy 2015:  LayerNorm's equation, by channel"""

    def normalize(self, x: Tensor, state: Pass) -> Tensor:
        use = state.count_use(self)
        running_mean = self.running("mean", 0, use)
        running_var = self.running("var", 1, use)
        if not self.training:
            return (x - running_mean) * torch.rsqrt(running_var + self.config.eps)

        mean = state.mean(x)
        var = state.mean((x - mean).square())
        rows = state.rows(x)
        track(running_mean, mean, 0.1)
        track(running_var, var * rows / (rows - 1).clamp(min=1), 0.1)
        return (x - mean) * torch.rsqrt(var + self.config.eps)


class PowerStep(torch.autograd.Function):
    """z = x / sqrt(psi + eps), with PowerNorm's approximate gradient.

    nu, a running estimate, stands for the part of the gradient that comes through psi, and q is
    the batch's mean square:

        g = dz - 0.1 nu z          nu <- nu + mean(g z)          dx = g / sqrt(q + eps)
    """

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, psi: Tensor, q: Tensor, nu: Tensor, eps: float, state: Pass
    ) -> Tensor:
        z = x * torch.rsqrt(psi + eps)
        ctx.save_for_backward(z, torch.rsqrt(q + eps))
        ctx.nu = nu
        ctx.mean = state.mean
        ctx.real = state.real_like(x)
        return z

    @staticmethod
    def backward(ctx: Any, dz: Tensor) -> Any:
        z, inverse_root = ctx.saved_tensors
        g = (dz - 0.1 * ctx.nu * z) * ctx.real
        track(ctx.nu, ctx.nu + ctx.mean(g * z), 1)
        return g * inverse_root, None, None, None, None, None


class PowerNorm(RunningNorm):
    """Shen et al. 2020: RMSNorm on each head, and then  g * x / sqrt(psi + eps)

    psi is each channel's running mean square. During the warm-up the batch's own stands for it.
    """

    def normalize(self, x: Tensor, state: Pass) -> Tensor:
        c = self.config
        use = state.count_use(self)
        psi = self.running("psi", 1, use)
        nu = self.running("nu", 0, use)
        size = c.width // c.heads if self.size == c.width else self.size
        x = F.rms_norm(by_head(x, size), [size], eps=c.eps).flatten(-2)
        if not self.training:
            return x * torch.rsqrt(psi + c.eps)

        q = state.mean(x.detach().square())
        step: Callable[..., Tensor] = PowerStep.apply
        z = step(x, q if state.warming_up else psi, q, nu, c.eps, state)
        if 0 < state.warming_up < state.warmup:  # which makes psi the mean of the q so far
            track(psi, q, 1 / state.warming_up)
        track(psi, q, 0.1)
        return z


NORMS: dict[str, type[Norm]] = {
    "rms": RMSNorm,
    "layer": LayerNorm,
    "prms": PartialRMSNorm,
    "l2": L2Norm,
    "scale": ScaleNorm,
    "dyt": DyT,
    "derf": Derf,
    "batch": BatchNorm,
    "power": PowerNorm,
}
