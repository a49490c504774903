"""The header's random numbers, so that a seed gives the same weights, batches and dropout here.

Each is a hash of a seed and a counter, with SplitMix64's constants. PyTorch has no unsigned
arithmetic, so the 64 bits are held as a signed integer, either Python's or a tensor of them.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

FOR_WEIGHTS, FOR_BATCHES, FOR_DROPOUT, FOR_SAMPLES = 1, 2, 3, 4

Bits = Any  # an int, or a tensor of int64


def wrapped(x: Bits) -> Bits:
    """The low 64 bits, which is all that a tensor keeps anyway"""
    return x if isinstance(x, Tensor) else (x + 2**63) % 2**64 - 2**63


def shifted(x: Bits, places: int) -> Bits:
    """x >> places, with zeros coming in"""
    return (x >> places) & ((1 << (64 - places)) - 1)


def hashed(seed: Bits, index: Bits) -> Bits:
    """ntx__hash"""
    x = wrapped(wrapped(seed) * wrapped(0xD1342543DE82EF95))
    x = wrapped(x + wrapped((index + 1) * wrapped(0x9E3779B97F4A7C15)))
    x = wrapped((x ^ shifted(x, 30)) * wrapped(0xBF58476D1CE4E5B9))
    x = wrapped((x ^ shifted(x, 27)) * wrapped(0x94D049BB133111EB))
    return x ^ shifted(x, 31)


def hashed_name(seed: int, name: str) -> int:
    for character in name:
        seed = hashed(seed, ord(character))
    return seed


def uniform(seed: Bits, index: Bits) -> Any:
    """ntx_random: number `index` of the stream `seed`, in [0, 1)"""
    bits = shifted(hashed(seed, index), 11)
    return (bits.double() if isinstance(bits, Tensor) else bits) / 2**53


def normal(seed: int, name: str, count: int) -> Tensor:
    """A matrix's first values before they are scaled, by Box and Muller's method"""
    stream = hashed_name(hashed(seed, FOR_WEIGHTS), name)
    i = torch.arange(count, device="cpu")
    u: Tensor = uniform(stream, 2 * i)
    v: Tensor = uniform(~stream, i)
    return torch.sqrt(-2 * torch.log(1 - u)) * torch.cos(2 * math.pi * v)


@dataclass
class Masks:
    """Where a batch stands in a run. That decides what the header's dropout would drop from it."""

    seed: int  # the run's
    step: Tensor  # updates so far; a tensor, so that torch.compile serves every step at once
    round: Tensor  # batches so far in this step
    first: int  # the place of its first sequence, when processes share a batch

    def kept(self, site: int, shape: torch.Size, p: float) -> Tensor:
        """Whether each entry of a [batch, heads, time, columns] tensor is kept"""
        batch, heads, time, columns = shape
        device = self.step.device
        key = hashed(hashed(hashed(hashed(self.seed, site), FOR_DROPOUT), self.step), self.round)
        rows = self.first * time + torch.arange(batch * time, device=device)
        key = hashed(key, rows.view(batch, 1, time, 1))
        key = hashed(key, torch.arange(heads, device=device).view(heads, 1, 1))
        bits: Tensor = shifted(hashed(key, torch.arange(columns, device=device)), 32)
        return bits >= int(p * 2**32)
