"""A run's two checkpoints, the last step's and the best, by the rules of manual/checkpoints.md.

While --out holds a finished run, a new run saves under names with ".unfinished" in them. It moves
to --out only when it has finished too.
"""

import itertools
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path

from ..checkpoint import image_of, metadata_of, read_metadata, write_whole
from ..metadata import from_metadata, model_settings
from ..trainer import Trainer
from .command import WrongCall, notice, say
from .earlier import Earlier
from .note import UNFINISHED_MARK, Note, is_a_best, saved_run
from .outputs import (
    CHECKPOINT,
    Claims,
    has_content,
    is_device,
    move_file,
    run_name,
    same_file,
    stem_and_ending,
    target_of,
    unfinished_name,
)

SUFFIX = ".safetensors"

# ---- Names ----


@dataclass(frozen=True)
class Names:
    last: str = ""  # the main checkpoint; empty if nothing is saved
    best: str = ""  # NAME.best.safetensors, or NAME.best

    def unfinished(self) -> "Names":
        return Names(unfinished_name(self.last), unfinished_name(self.best))

    def include(self, path: str | None) -> bool:
        return same_file(path, self.last) or same_file(path, self.best)

    def hold_finished_run(self) -> bool:
        """A best model with no main checkpoint beside it is what someone chose to keep of a run."""
        if has_content(self.last):
            return not saved_run(self.last).is_unfinished
        return has_content(self.best)


def suffix_of(path: str) -> str:
    return SUFFIX if path.endswith(SUFFIX) else ""


def names_for(out: str) -> Names:
    return Names(out, f"{out.removesuffix(SUFFIX)}.best{suffix_of(out)}")


def free_names(claims: Claims, stem: str, suffix: str) -> Names:
    """Claims the first of STEM, STEM-2 and so on that no run has used."""
    for n in itertools.count(1):
        names = names_for(f"{stem}-{n}{suffix}" if n > 1 else stem + suffix)
        is_used = os.path.exists(names.best) or os.path.exists(names.unfinished().last)
        if not is_used and claims.claim_if_free(names.last, CHECKPOINT):
            break
    return names


def claim_names(claims: Claims, out: str | None, resumed: str | None) -> Names:
    if out is not None:
        if is_a_best(out):
            replaces = f"writing {out} would replace the best model of a run"
            raise WrongCall(f"{replaces}; choose another --out")
    elif not resumed:
        names = free_names(claims, "model", SUFFIX)
        say(f"saving to {names.last}")
        return names
    elif is_a_best(resumed):
        names = free_names(claims, run_name(resumed), suffix_of(resumed))
        stays = f"{resumed} is the best model of its run and stays so"
        notice(f"{stays}; this run saves to {names.last}")
        return names
    else:
        out = run_name(resumed) + stem_and_ending(resumed)[1]
    claims.claim(out, CHECKPOINT)
    return names_for(out)


def checkpoint_to_resume(path: str, steps: int) -> str:
    """The name of --out stands for the latest run to use it, unless --steps extends the other."""
    aside = unfinished_name(path)
    named = saved_run(path)
    takes_it = CHECKPOINT.is_one(aside) and not named.is_unfinished and not is_a_best(path)
    if takes_it and has_content(path) and steps > named.step:
        takes_it = steps == saved_run(aside).steps
    if takes_it:
        notice(f"a later run with --out {path} did not finish; resuming {aside}")
    return aside if takes_it else path


def remove_other_best(path: str) -> None:
    if os.path.exists(path):
        os.remove(target_of(path))
        notice(f"removed {path}, which was another run's")


# ---- Saving ----


class Saving:
    def __init__(self, trainer: Trainer, claims: Claims, with_state: bool) -> None:
        """It saves nothing until `plan` has chosen its names."""
        self.trainer = trainer
        self.model = trainer.model
        self.claims = claims
        self.earlier = Earlier(claims)
        self.with_state = with_state  # the optimizer's, without which a run cannot be resumed
        self.out = Names()  # where the finished run goes
        self.now = Names()  # where it saves: those, or the unfinished names
        self.is_aside = False  # the latter
        self.continues_in_place = False  # now.last is the checkpoint that was resumed
        self.best_from = ""  # the best checkpoint that this run saved before
        self.best_loss = math.inf  # what a validation has to beat
        self.saved_step = -1  # by this process

    @property
    def has_finished(self) -> bool:
        return self.model.updates >= self.model.config.steps

    def plan(self, out: str | None, resumed: str | None, note: Note) -> None:
        if out == "none":
            return
        self.out = claim_names(self.claims, out, resumed)
        if is_device(self.out.last):
            return
        aside = self.out.unfinished()
        for path in (self.out.best, aside.last, aside.best):
            self.claims.claim(path, CHECKPOINT)

        was_aside = aside.include(resumed)
        self.is_aside = was_aside or self.out.hold_finished_run()
        self.now = aside if self.is_aside else self.out
        self.continues_in_place = same_file(resumed, self.now.last)
        if resumed:
            self.find_own_best(aside if was_aside else self.out, resumed, note)
        if self.is_aside and not was_aside and not self.has_finished:
            stays = f"the finished run at {self.out.last} stays until this one finishes"
            notice(f"{stays}; until then this one saves to {aside.last}")

    def find_own_best(self, names: Names, resumed: str, note: Note) -> None:
        """If it saves elsewhere, the best there must have its seed and rate, and be no later."""
        try:
            then = from_metadata(read_metadata(names.best))
        except ValueError:
            return
        now = self.model.config
        best = saved_run(names.best)
        is_past = best.step <= self.model.updates
        same_run = names.include(resumed) or (
            is_past and (now.seed, now.lr) == (then.seed, then.lr)
        )
        same_model = best.note.text == note.text and model_settings(now) == model_settings(then)
        if same_run and same_model and math.isfinite(best.note.val_loss):
            self.best_loss = best.note.val_loss
            self.best_from = names.best

    def image(self, note: Note) -> bytes:
        metadata = metadata_of(self.model) | {"train.note": str(note)}
        if self.with_state:
            metadata["train.step"] = str(self.model.updates)
        elif not self.has_finished:
            metadata["train.note"] += UNFINISHED_MARK
        return image_of(self.model, metadata, self.trainer.saved_state() if self.with_state else {})

    def keep_run(self, names: Names) -> None:
        run = saved_run(names.last)
        step = run.step if run.is_unfinished and run.step >= 0 else None
        self.earlier.keep(names.last, CHECKPOINT, step)
        if names.best != self.best_from:
            self.earlier.keep(names.best, CHECKPOINT, step)

    def save_first(self, image: bytes) -> None:
        """A process's first save replaces another run, unless that one has come further."""
        if saved_run(self.now.last).step > self.model.updates and not self.continues_in_place:
            self.keep_run(self.now)
        if not self.is_aside and has_content(self.out.unfinished().last):
            self.keep_run(self.out.unfinished())
        write_whole(self.now.last, image)

        if self.best_loss == math.inf:
            remove_other_best(self.now.best)
        elif self.best_from != self.now.best:
            write_whole(self.now.best, Path(self.best_from).read_bytes())

    def save_last(self, note: Note) -> None:
        if self.now.last:
            image = self.image(replace(note, val_loss=math.nan))
            if self.saved_step < 0:
                self.save_first(image)
            else:
                write_whole(self.now.last, image)
            self.saved_step = self.model.updates
        self.earlier.drop(self.model.updates, self.has_finished)

    def save_if_best(self, note: Note) -> None:
        """The main checkpoint is saved first, so that the two names never hold two runs."""
        if not self.now.last or not note.val_loss < self.best_loss:
            return
        if self.saved_step < 0:
            self.save_last(note)
        write_whole(self.now.best, self.image(note))
        self.best_loss = note.val_loss

    def end(self, note: Note) -> None:
        """After the last save of a run that is sound. A device gets its one checkpoint now."""
        if not self.out.last:
            return
        if not self.now.last:
            Path(self.out.last).write_bytes(self.image(replace(note, val_loss=math.nan)))
        if self.is_aside and self.has_finished:
            move_file(self.now.last, self.out.last)
            if os.path.exists(self.now.best):
                move_file(self.now.best, self.out.best)
            else:
                remove_other_best(self.out.best)
            self.now = self.out
            self.is_aside = False
        say(f"saved step {self.model.updates} to {self.now.last or self.out.last}")
