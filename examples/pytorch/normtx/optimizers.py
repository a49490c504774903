"""The header's optimizers and schedules. AdamW and Adafactor are PyTorch's own."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from .config import Config, Setting

Groups = list[dict[str, Any]]  # PyTorch's parameter groups


def orthogonalized(u: Tensor) -> Tensor:
    """Newton and Schulz's iteration keeps u's singular vectors, and brings its values near 1."""
    if u.shape[0] > u.shape[1]:  # the same result, for less work
        return orthogonalized(u.T).T
    x: Tensor = u / (torch.linalg.norm(u) + 1e-7)
    for _ in range(5):
        a = x @ x.T
        x = 3.4445 * x + (-4.775 * a + 2.0315 * a @ a) @ x
    return x


class Muon(torch.optim.Optimizer):
    """Jordan et al. 2024, in the precision of its parameters. PyTorch's iterates in bfloat16."""

    def __init__(self, groups: Groups, momentum: float = 0.95) -> None:
        super().__init__(groups, {"momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            beta = group["momentum"]
            for w in group["params"]:
                m = self.state[w].setdefault("exp_avg", torch.zeros_like(w))
                m.copy_(beta * m + (1 - beta) * w.grad)
                x = orthogonalized(beta * m + (1 - beta) * w.grad)
                rows, cols = w.shape
                w.mul_(1 - group["lr"] * group["weight_decay"])
                w.sub_(group["lr"] * math.sqrt(max(1, rows / cols)) * x)


@dataclass(frozen=True)
class Optimizer:
    defaults: str = ""  # settings that suit it
    settings: dict[str, Setting] = field(default_factory=dict)  # its own


MUON = {
    "momentum": Setting(0.95, "muon: its memory of g", 0, 0.999999),
    "adam_lr": Setting(0.003, "muon: the highest rate of embeddings, head and vectors"),
}
OPTIMIZERS = {
    "adamw": Optimizer(),
    "adafactor": Optimizer("lr=0.03"),
    "muon": Optimizer("lr=0.02 weight_decay=0", MUON),
}

# ---- The learning rate after the warm-up and so many updates in all ----


def cosine(c: Config, step: int) -> float:
    progress = min(1, (step - c.warmup) / max(1, c.steps - c.warmup))
    return c.final_lr + (c.lr - c.final_lr) * ((1 + math.cos(math.pi * progress)) / 2)


def start_of_fall(c: Config) -> float:
    return c.warmup + float(c.own["hold"]) * (c.steps - c.warmup)


def linear(c: Config, step: int) -> float:
    start = start_of_fall(c)
    progress = min(1, (step - start) / max(1, c.steps - start))
    return c.lr if step < start else c.final_lr + (c.lr - c.final_lr) * (1 - progress)


def inverse_root(c: Config, step: int) -> float:
    start = start_of_fall(c)
    return c.lr if step < start else c.lr * math.sqrt(max(1, start) / (step + 1))


@dataclass(frozen=True)
class Schedule:
    rate: Callable[[Config, int], float]
    settings: dict[str, Setting] = field(default_factory=dict)  # its own


HOLD = {"hold": Setting(0.0, "linear, inverse-root: the share of the steps at full rate", 0, 1)}
SCHEDULES = {
    "cosine": Schedule(cosine),
    "linear": Schedule(linear, HOLD),
    "constant": Schedule(lambda c, step: c.lr),
    "inverse-root": Schedule(inverse_root, HOLD),
}


def learning_rate(c: Config, step: int) -> float:
    """The rate after so many updates. Every schedule begins with a straight rise to lr."""
    if step < c.warmup:
        return c.lr * ((step + 1) / c.warmup)
    return SCHEDULES[c.schedule].rate(c, step)
