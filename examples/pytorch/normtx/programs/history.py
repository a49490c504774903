"""The file of --csv. The rows of another run, or of a finished one, are never cut."""

import math
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from ..checkpoint import write_whole
from ..trainer import Stats
from .command import WrongCall, notice
from .note import Note, SavedRun, saved_run
from .outputs import HEADING, HISTORY, is_device, move_file, unfinished_name
from .saving import Saving

# ---- The rows that are there ----


@dataclass
class Row:
    text: str  # the line, with its newline
    step: int  # its first column
    loss: float  # its third


def read_rows(path: str) -> list[Row]:
    """Skips lines that are no row. A row that a kill cut off in its last column loses that."""
    if not os.path.exists(path):
        return []
    with open(path, encoding="latin-1") as file:
        lines = [line if line.endswith("\n") else line.rpartition(",")[0] + ",\n" for line in file]
    rows = [re.fullmatch(r"(\d+),[^,]*,(-?[\d.]+),[^,]*,[^,]*", line) for line in lines]
    return [Row(row[0], int(row[1]), float(row[2])) for row in rows if row]


@dataclass
class Match:
    """How the rows of a file stand to a saved run"""

    last_step: int  # that of the last row, or 0 if there is none
    is_its: bool  # the rows up to the run's step are that run's
    is_finished: bool  # they go on to the last step that it planned


def same_losses(saved: Note, rows: Note) -> bool:
    """The file has six decimals. Release 1.1.0 noted no step_loss, so there the mean has to do."""
    if math.isfinite(saved.step_loss):
        return abs(saved.step_loss - rows.step_loss) < 1e-6
    return abs(saved.train_loss - rows.train_loss) < 1e-6


def match(path: str, run: SavedRun) -> Match:
    found = Match(0, False, False)
    note = Note()
    for row in read_rows(path):
        note = note.after(row.step, row.loss)
        if row.step == run.step:
            found.is_its = same_losses(run.note, note)
        found.last_step = row.step
    return replace(found, is_finished=found.last_step >= run.steps)


def last_step_in(path: str) -> int:
    return match(path, saved_run(None)).last_step


# ---- Choosing the file ----


def find_own_rows(path: str, aside: str, resumed: SavedRun, saving: Saving) -> str | None:
    """The file that has the rows of the resumed run so far, or None if they start here.

    It may have more. If those belong to a run that lives on under another name, as when NAME.best
    is resumed, they must stay.
    """
    own = aside if match(aside, resumed).is_its else path
    rows = match(own, resumed)
    if resumed.step <= 0 or not rows.last_step:
        return None
    if not rows.is_its:
        lacks = f"{own} does not have the rows of this run up to step {resumed.step}"
        raise WrongCall(f"{lacks}; choose another --csv")

    lives_on = rows.is_finished or math.isfinite(resumed.note.val_loss)
    is_replaced = saving.continues_in_place or match(own, saved_run(saving.out.last)).is_its
    if rows.last_step > resumed.step and lives_on and not is_replaced:
        raise WrongCall(
            f"{own} goes on to step {rows.last_step}, and resuming from step {resumed.step} would "
            "cut it; choose another --csv"
        )
    return own


def may_write_in_place(path: str, own: str | None, resumed: SavedRun, saving: Saving) -> bool:
    """The rows there must be unfinished, and this run's or those of the run that it replaces."""
    rows = match(path, resumed if own else saved_run(saving.now.last))
    if not rows.last_step:
        return True
    if not rows.is_its or rows.is_finished:
        return False
    is_at_its_end = rows.last_step == resumed.step or saving.continues_in_place
    return not own or (own == path and is_at_its_end)


def holds_other_run(path: str, resumed: SavedRun, saving: Saving) -> bool:
    """Runs that save no checkpoint have only the CSV's name, so there each replaces the last."""
    replaced = saved_run(saving.out.last)
    if replaced.step < 0:  # it has only weights
        replaced.step = replaced.steps
    is_known = match(path, resumed).is_its or match(path, replaced).is_its
    return bool(saving.now.last) and not is_known


# ---- Writing ----


class History:
    def __init__(self, saving: Saving) -> None:
        """It writes nothing until it is opened."""
        self.saving = saving
        self.path = ""  # where a finished run's rows go
        self.now = ""  # where it writes: that, or the unfinished name
        self.file: TextIO | None = None
        self.holds_other_run = False  # the rows at `path` are not this run's to replace
        self.failed = False  # a row could not be written, which does not stop the run

    def keep_other_rows(self, path: str) -> None:
        if last_step := last_step_in(path):
            self.saving.earlier.keep(path, HISTORY, last_step)

    def prepare_file(self, resumed: SavedRun) -> None:
        """Chooses the file, and gives it the heading and the run's rows so far."""
        path, aside = self.path, unfinished_name(self.path)
        self.saving.claims.claim(aside, HISTORY)
        own = find_own_rows(path, aside, resumed, self.saving)
        in_place = may_write_in_place(path, own, resumed, self.saving)
        kept = [row.text for row in read_rows(own or "") if row.step <= resumed.step]

        if own != aside:
            self.keep_other_rows(aside)
        if in_place and own != path:
            self.keep_other_rows(path)
        self.now = path if in_place else aside
        write_whole(self.now, "".join([HEADING, "\n", *kept]).encode("latin-1"))
        if in_place:
            Path(aside).unlink(missing_ok=True)
        else:
            self.holds_other_run = holds_other_run(path, resumed, self.saving)
            notice(f"the rows in {path} stay until this run finishes; until then it writes {aside}")

    def open(self, path: str, resumed: str | None) -> None:
        self.saving.claims.claim(path, HISTORY)
        self.path = self.now = path
        if not is_device(path):
            self.prepare_file(saved_run(resumed))
        self.file = open(self.now, "a", encoding="ascii")
        self.saving.claims.callback(self.close, finished=False)
        if is_device(path):
            self.write(f"{HEADING}\n")

    def write(self, text: str) -> None:
        """At once, so that the file is never behind a checkpoint"""
        try:
            if self.file:
                self.file.write(text)
                self.file.flush()
        except OSError:
            self.failed = True

    def begin_row(self, step: int, lr: float, stats: Stats) -> None:
        self.write(f"{step},{lr:.6g},{stats.loss:.6f},{stats.grad_norm:.6g},")

    def end_row(self, val_loss: float | None) -> None:
        self.write("\n" if val_loss is None else f"{val_loss:.6f}\n")

    def close(self, finished: bool) -> None:
        try:
            if self.file:
                self.file.close()
        except OSError:
            self.failed = True
        if finished and not self.failed and self.now != self.path:
            if self.holds_other_run:
                self.saving.earlier.keep(self.path, HISTORY, None)
            move_file(self.now, self.path)
