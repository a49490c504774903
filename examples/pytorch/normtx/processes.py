"""The processes that share a run under torchrun. Without it there is one, and nothing to share."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


class Total(torch.autograd.Function):
    """y is the sum of all processes' x, so dx is the sum of all their dy."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        y = x.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(y)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Tensor:
        return Total.forward(ctx, dy)


def total(x: Tensor) -> Tensor:
    add_up: Any = Total.apply
    y: Tensor = add_up(x) if count() > 1 else x
    return y


def totals(numbers: list[float]) -> list[float]:
    """Each number's sum over the processes"""
    return [sum(column) for column in zip(*gathered(numbers), strict=True)]


def gathered(value: Any) -> list[Any]:
    values = [value] * count()
    if count() > 1:
        dist.all_gather_object(values, value)
    return values


def all_have(value: object) -> bool:
    """Whether every process has the same value"""
    return all(each == value for each in gathered(value))
