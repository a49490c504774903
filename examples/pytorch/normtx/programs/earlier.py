"""The files of an interrupted run, when a new run takes their names.

They wait under names such as m.step-1500.safetensors until the new run has come as far, so that a
command that is repeated by mistake costs nothing.
"""

import itertools
import os
from pathlib import Path

from .command import notice
from .outputs import Claims, Kind, move_file, run_name, stem_and_ending, target_of


class Earlier:
    def __init__(self, claims: Claims) -> None:
        self.claims = claims
        self.waiting: dict[str, int] = {}  # each file, and the step that overtakes it

    def keep(self, path: str, kind: Kind, step: int | None) -> None:
        """Moves the file away, if there is one. With no step it stays for good, as in m-1.csv."""
        target = target_of(path)
        if not os.path.exists(target):
            return
        stem = run_name(target) + ("" if step is None else f".step-{step}")
        for n in itertools.count(1):
            number = f"-{n}" if n > 1 or step is None else ""
            name = stem + number + stem_and_ending(target)[1]
            if self.claims.claim_if_free(name, kind):
                break

        move_file(target, name)
        if step is not None:
            self.waiting[name] = step
        until = "" if step is None else " until this run has come as far"
        notice(f"{path} was an earlier run's, and is now {name}{until}")

    def drop(self, step: int, finished: bool) -> None:
        """Removes those that a run has overtaken, now that it is saved at this step."""
        for name in [name for name, its in self.waiting.items() if finished or step >= its]:
            Path(name).unlink(missing_ok=True)
            del self.waiting[name]
