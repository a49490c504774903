"""The functions that have no parameters: activations, positions, and moves on the unit sphere."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def precise(x: Tensor) -> Tensor:
    """x in float32, unless it is in float64 already. Norms and losses are computed so."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def by_head(x: Tensor, size: int) -> Tensor:
    """[..., heads * size] as [..., heads, size]"""
    return x.reshape(*x.shape[:-1], -1, size)


# ---- Activations ----


def gelu(x: Tensor) -> Tensor:
    return F.gelu(x, approximate="tanh")


PLAIN: dict[str, Callable[[Tensor], Tensor]] = {  # f(up x)
    "relu": F.relu,
    "gelu": gelu,
    "swish": F.silu,
    "elu": F.elu,
    "selu": F.selu,
    "sigmoid": torch.sigmoid,
    "softplus": F.softplus,
}
GATED: dict[str, Callable[[Tensor], Tensor]] = {  # f(gate x) * up x
    "glu": torch.sigmoid,
    "reglu": F.relu,
    "geglu": gelu,
    "swiglu": F.silu,
    "liglu": lambda x: x,
}


def soft_cap(x: Tensor, cap: float) -> Tensor:
    """Gemma 2's c tanh(x / c). A cap of 0 is none."""
    return cap * torch.tanh(x / cap) if cap else x


# ---- The unit sphere ----


def unit(x: Tensor, dim: int = -1) -> Tensor:
    """U(x) = x / |x|. A zero stays zero."""
    v = precise(x)
    return (v * torch.rsqrt((v * v).sum(dim, keepdim=True) + 1e-12)).to(x.dtype)


def slerp(a: Tensor, b: Tensor, t: Tensor) -> Tensor:
    """nGPT eq. 6: the share t of the way along the arc from a to b"""
    angle = precise(a * b).sum(-1, keepdim=True).clamp(-1 + 1e-6, 1 - 1e-6).acos()
    return ((((1 - t) * angle).sin() * a + (t * angle).sin() * b) / angle.sin()).to(a.dtype)


# ---- Positions ----


def angles(x: Tensor, size: int) -> Tensor:
    """[time, size / 2]: each position of x, [batch, time, ...], times each frequency"""
    dtype = torch.promote_types(x.dtype, torch.float32)
    frequency: Tensor = 10000.0 ** (-torch.arange(0, size, 2, dtype=dtype, device=x.device) / size)
    return torch.arange(x.shape[1], dtype=dtype, device=x.device)[:, None] * frequency


def sinusoids(x: Tensor) -> Tensor:
    """Vaswani et al.'s waves, to be added to x: sines in the even channels, cosines in the odd"""
    angle = angles(x, x.shape[-1])
    return torch.stack([angle.sin(), angle.cos()], -1).flatten(1).to(x.dtype)


def rope(x: Tensor, size: int) -> Tensor:
    """RoPE turns channel i of each head with channel i + size / 2. x is [batch, time, channels]."""
    angle = angles(x, size)[:, None]
    cos, sin = angle.cos(), angle.sin()
    a, b = by_head(x, size).chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1).flatten(2).to(x.dtype)


def t5_bucket(ahead: int, both_ways: bool) -> int:
    """T5's 32 buckets of key-minus-query distance: exact when near, then logarithmic up to 128"""
    if ahead > 0 and not both_ways:
        return 0
    first = 16 if ahead > 0 else 0
    exact = 8 if both_ways else 16
    if abs(ahead) < exact:
        return first + abs(ahead)
    share = math.log(abs(ahead) / exact) / math.log(128 / exact)
    return first + exact + int(min(exact - 1, exact * share + 1e-9))


BUCKETS = {both: [t5_bucket(ahead, both) for ahead in range(-128, 129)] for both in (False, True)}


def by_distance(table: Tensor, time: int, both_ways: bool) -> Tensor:
    """Spreads a table over those buckets, [32, heads], to [heads, queries, keys]."""
    position = torch.arange(time, device=table.device)
    ahead = (position - position[:, None]).clamp(-128, 128)
    buckets = torch.tensor(BUCKETS[both_ways], device=table.device)[ahead + 128]
    return table[buckets].permute(2, 0, 1)
