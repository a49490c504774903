"""What a checkpoint says of the run that saved it."""

import math
import re
from dataclasses import dataclass

from ..checkpoint import read_metadata
from .outputs import stem_and_ending, target_of

UNFINISHED_MARK = " unfinished=1"  # where there is no train.step to tell
MEAN_STEPS = 20  # train_loss is a running mean of about so many


@dataclass
class Note:
    """The setting `note`, as train fills it in"""

    text: str = ""  # the fingerprint of the data, in 16 hexadecimal digits
    train_loss: float = math.nan  # a running mean
    step_loss: float = math.nan  # the latest step's alone, by which a run knows its own CSV
    val_loss: float = math.nan  # only a best checkpoint has one

    def after(self, step: int, loss: float) -> "Note":
        """The note once another step has had this loss"""
        mean = self.train_loss
        mean = mean + (loss - mean) / min(step, MEAN_STEPS) if math.isfinite(mean) else loss
        return Note(self.text, mean, loss)

    def __str__(self) -> str:
        written = f"text={self.text} train_loss={self.train_loss:.17g}"
        if math.isfinite(self.step_loss):
            written += f" step_loss={self.step_loss:.6f}"
        if math.isfinite(self.val_loss):
            written += f" val_loss={self.val_loss:.17g}"
        return written


@dataclass
class SavedRun:
    note: Note
    step: int  # -1 for a file that has only weights, or is no checkpoint
    steps: int  # that it planned
    is_unfinished: bool


def saved_run(path: str | None) -> SavedRun:
    metadata = read_metadata(path or "")
    saved = metadata.get("train.note", "")
    text = re.match(r"text=([0-9a-f]{16})", saved)
    losses = re.findall(r" (train_loss|step_loss|val_loss)=(-?\d[\d.]*(?:e[-+]\d+)?)", saved)
    note = Note(text[1] if text else "", **{key: float(value) for key, value in losses})

    numbers = [metadata.get(key, "") for key in ("train.step", "train.steps")]
    step, steps = (int(number) if number.isdecimal() else -1 for number in numbers)
    return SavedRun(note, step, steps, step < steps if step >= 0 else UNFINISHED_MARK in saved)


def is_a_best(path: str) -> bool:
    """Whether a run keeps its best model here. A copy under another name is just a model."""
    has_the_name = any(".best" in stem_and_ending(name)[1] for name in (path, target_of(path)))
    return has_the_name and math.isfinite(saved_run(path).note.val_loss)
