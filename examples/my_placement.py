"""The twin in PyTorch of my_placement.c. manual/pytorch.md shows how to compare the two."""

from torch import Tensor

import normtx


def mine(b: normtx.Block, x: Tensor) -> Tensor:
    """x <- x + length * U(F(N(x))),   U(v) = v / |v|"""
    direction = normtx.unit(b.branch(b.norm("in", x)))
    return x + direction * b.gain("length", b.width, init=1, scale=1)


normtx.add_placement(normtx.Placement("mine", mine, normtx.FINAL))
