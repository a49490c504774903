"""One training step, as the header takes it: accumulate, clip, update, constrain."""

import contextlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from . import processes
from .config import NUMBER
from .draws import Masks
from .model import Transformer
from .optimizers import Groups, Muon


@dataclass
class Batch:
    tokens: Tensor  # [sequences, time]
    targets: Tensor  # the same; -1 is not counted
    lengths: Tensor | None = None  # [sequences]: tokens before the padding
    source: Tensor | None = None  # [sequences, source time], for an encoder

    @property
    def counted(self) -> int:
        return int((self.targets >= 0).sum())

    def part(self, rows: slice, device: torch.device) -> "Batch":
        lengths = None if self.lengths is None else self.lengths[rows].to(device)
        source = None if self.source is None else self.source[rows].to(device)
        return Batch(self.tokens[rows].to(device), self.targets[rows].to(device), lengths, source)


@dataclass
class Stats:
    loss: float  # mean cross-entropy in nats
    extra: float  # what label smoothing and the architecture add to it
    grad_norm: float  # before clipping
    diverged: bool  # the loss, the gradient or the update was not finite


# ---- Which parameters move, and how ----


def matching(key: str, pattern: str, names: Iterable[str]) -> list[str]:
    """A * stands for any run of characters. A pattern that names nothing is probably a typo."""
    expression = re.compile(".*".join(map(re.escape, pattern.split("*"))))
    found = [name for name in names if expression.fullmatch(name)]
    if not found:
        raise ValueError(f"{key}: no parameter's name matches '{pattern}'")
    return found


def frozen_by(patterns: str, names: list[str]) -> set[str]:
    each = [] if patterns == "none" else re.findall(r"[^,+]+", patterns)
    return {name for pattern in each for name in matching("freeze", pattern, names)}


def numbers_by(key: str, rules: str, names: list[str]) -> dict[str, float]:
    """Reads "embed.*:10+*.gain:0.5". Where several patterns match a name, the last one counts."""
    numbers: dict[str, float] = {}
    while rules not in ("none", ""):
        rule = re.match(rf"([^,+:]*):(?!-)({NUMBER.pattern})([,+]|$)", rules)
        if not rule:
            raise ValueError(f"{key}: '{rules}' is not a pattern, a colon and a number from 0")
        numbers |= dict.fromkeys(matching(key, rule[1], names), float(rule[2]))
        rules = rules[rule.end() :]
    return numbers


def groups_for(model: Transformer, params: Mapping[str, Tensor]) -> Groups:
    """PyTorch's parameter groups, each with "rate", its multiple of the learning rate"""
    c = model.config
    rates = numbers_by("rates", c.rates, list(model.state_dict()))
    decays = numbers_by("decays", c.decays, list(model.state_dict()))
    members: dict[tuple[float, float], list[Tensor]] = {}
    for name, p in params.items():
        decay = decays.get(name, c.weight_decay if p.dim() == 2 else 0.0)
        members.setdefault((rates.get(name, 1.0), decay), []).append(p)
    return [{"params": ps, "rate": r, "weight_decay": d} for (r, d), ps in members.items()]


class Objective(nn.Module):
    """The model with its loss, as one module for DistributedDataParallel and torch.compile"""

    def __init__(self, model: Transformer) -> None:
        super().__init__()
        self.model = model
        self.is_shared = processes.count() > 1

    def forward(self, batch: Batch, masks: Masks | None) -> Tensor:
        state = self.model.begin(batch.tokens, batch.lengths, batch.source)
        state.masks = masks
        if self.is_shared:
            state.total = processes.total
        return torch.stack(self.model.losses(state, self.model.logits(state), batch.targets))


class Trainer:
    """Trains a model by its config's recipe. Under torchrun, each process takes part of a batch."""

    def __init__(self, model: Transformer, autocast: bool = False, compiled: bool = False) -> None:
        self.model = model
        self.device = model.embed.weight.device
        self.autocast = autocast  # matrix products in bfloat16
        self.is_whole = True  # False from the start of an update to its end

        frozen = frozen_by(model.config.freeze, list(model.state_dict()))
        for name, p in model.named_parameters():
            p.requires_grad_(name not in frozen)
        self.trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
        if not self.trained:
            raise ValueError("freeze leaves no parameter to train")
        self.state = {name: self.first_state(name, p) for name, p in model.named_parameters()}
        self.optimizers = self.make_optimizers()

        self.shared: Any = Objective(model)
        if processes.count() > 1:
            self.shared = DistributedDataParallel(self.shared, broadcast_buffers=False)
        self.objective = torch.compile(self.shared) if compiled else self.shared

    # ---- The optimizers ----

    def kind(self, name: str, p: Tensor) -> str:
        """Muon is for the blocks' matrices, and leaves all else to AdamW."""
        optimizer = self.model.config.optimizer
        is_block_matrix = p.dim() == 2 and "blocks." in name
        return "adamw" if optimizer == "muon" and not is_block_matrix else optimizer

    def first_state(self, name: str, p: Tensor) -> dict[str, Tensor]:
        """Under PyTorch's names, in the order of the header's two arrays"""
        steps = torch.tensor(float(self.model.updates))
        if self.kind(name, p) == "muon":
            return {"exp_avg": torch.zeros_like(p)}
        if self.kind(name, p) == "adamw":
            m, v = torch.zeros_like(p), torch.zeros_like(p)
            return {"exp_avg": m, "exp_avg_sq": v, "step": steps.to(p.device)}
        if p.dim() == 1:  # the header takes a vector for one row, whose mean PyTorch leaves out
            return {"row_var": p.new_zeros(1), "variance": torch.zeros_like(p), "step": steps}
        rows, cols = p.shape
        return {"row_var": p.new_zeros(rows, 1), "col_var": p.new_zeros(1, cols), "step": steps}

    def make_optimizers(self) -> dict[str, torch.optim.Optimizer]:
        c = self.model.config
        optimizers: dict[str, torch.optim.Optimizer] = {}
        for kind in sorted({self.kind(name, p) for name, p in self.trained.items()}):
            params = {name: p for name, p in self.trained.items() if self.kind(name, p) == kind}
            groups = groups_for(self.model, params)
            if kind == "muon":
                optimizers[kind] = Muon(groups, c.own["momentum"])
            elif kind == "adafactor":
                optimizers[kind] = torch.optim.Adafactor(groups, eps=(1e-15, 1e-3))
            else:
                betas = (c.beta1, c.beta2)
                optimizers[kind] = torch.optim.AdamW(groups, 0, betas, c.adam_eps, fused=True)
            optimizers[kind].state.update({p: self.state[name] for name, p in params.items()})
        return optimizers

    def saved_state(self) -> dict[str, Tensor]:
        """The optimizers' own tensors, flat and under a checkpoint's names"""
        tensors = {}
        for name, state in self.state.items():
            if "variance" in state:
                state["row_var"].copy_(state["variance"].mean())
            for prefix, tensor in zip(("train.m.", "train.v."), state.values(), strict=False):
                tensors[prefix + name] = tensor.view(-1)
        return tensors

    def restore_state(self, saved: Mapping[str, Tensor]) -> None:
        for name, tensor in self.saved_state().items():
            if name not in saved or saved[name].shape != tensor.shape:
                raise ValueError(f"tensor {name} is missing or misshapen")
            tensor.copy_(saved[name])

    # ---- A step ----

    def precision(self) -> contextlib.AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.autocast)

    def go_back(self, batch: Batch, round: int, weight: float) -> Tensor:
        """Adds to the gradients. Returns this process's part of the loss and of the extra loss."""
        sequences = len(batch.tokens)
        first = sequences * processes.rank() // processes.count()
        end = sequences * (processes.rank() + 1) // processes.count()
        masks = None
        if self.model.config.dropout:
            step, this_round = torch.tensor([self.model.updates, round], device=self.device)
            masks = Masks(self.model.config.seed, step, this_round, first)

        with self.precision():
            losses: Tensor = self.objective(batch.part(slice(first, end), self.device), masks)
        torch.autograd.backward(weight * losses.sum())
        return losses.detach()

    def step(self, batches: Sequence[Batch], lr: float) -> Stats:
        """One update from these batches, each of which counts by its targets.

        If the loss or the gradient is not finite there is no update. If the update itself is not,
        the weights are lost.
        """
        self.model.train().zero_grad()

        # As in the header, the gradients add up in units of the first batch.
        weights = [max(1, batch.counted) / max(1, batches[0].counted) for batch in batches]
        losses = []
        for round, (batch, weight) in enumerate(zip(batches, weights, strict=True)):
            waits = processes.count() > 1 and round < len(batches) - 1
            with self.shared.no_sync() if waits else contextlib.nullcontext():
                losses.append(weight * self.go_back(batch, round, weight))
        loss, extra = (processes.total(torch.stack(losses).sum(0)) / sum(weights)).tolist()

        # DistributedDataParallel took the mean over the processes, where their sum is wanted.
        gradients = [p.grad for p in self.trained.values() if p.grad is not None]
        to_mean = processes.count() / sum(weights)
        length = to_mean * torch.nn.utils.get_total_norm(gradients).item()
        if not math.isfinite(loss + extra + length):
            return Stats(loss, extra, length, diverged=True)

        clip = self.model.config.clip
        torch._foreach_mul_(gradients, to_mean * (min(1, clip / (length + 1e-6)) if clip else 1))
        return Stats(loss, extra, length, diverged=not self.update(lr))

    @torch.no_grad()
    def update(self, lr: float) -> bool:
        """Returns whether the new weights are finite. hook.py constrains them, and counts."""
        c = self.model.config
        updates = self.model.updates
        self.is_whole = False
        for kind, optimizer in self.optimizers.items():
            rate = lr
            if kind != c.optimizer:  # beside Muon, AdamW has its own rate on the same schedule
                rate = lr / c.lr * c.own["adam_lr"] if c.lr else 0
            for group in optimizer.param_groups:
                group["lr"] = rate * group["rate"]
            optimizer.step()
        if c.bf16:
            for p in self.trained.values():
                p.copy_(p.bfloat16())

        sums = torch._foreach_norm(list(self.trained.values()), 1)
        self.is_whole = bool(torch.stack(sums).isfinite().all())
        self.model.updates = updates + self.is_whole
        return self.is_whole
