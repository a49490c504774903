"""Keeps nGPT on the sphere under any optimizer, with no call for the training loop to remember.

PyTorch runs one hook of ours after the step of every optimizer. It looks for models whose
parameters that optimizer has just moved, constrains those parameters, and counts the update.
"""

import functools
import weakref
from typing import Any

from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook

MODELS: weakref.WeakSet[Any] = weakref.WeakSet()


def after_step(optimizer: Optimizer, args: Any, kwargs: Any) -> None:
    groups = optimizer.param_groups
    moved = {id(p) for group in groups for p in group["params"] if p.grad is not None}
    for model in list(MODELS):
        model.constrain(only=lambda p: id(p) in moved)

        # Several optimizers may share a model. The one that has its first parameter counts.
        first = next((p for p in model.parameters() if p.requires_grad), None)
        if id(first) in moved:
            model.updates += 1


@functools.cache
def install() -> None:
    register_optimizer_step_post_hook(after_step)


def follow_optimizers(model: Any) -> None:
    install()
    MODELS.add(model)
