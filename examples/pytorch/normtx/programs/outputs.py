"""Whether a run may write a path. Its locks are the C programs' own, so each keeps the other out.

The lock of folder/name is the empty file folder/.name.normtx-lock, under flock. The system frees it
when its holder dies, so a killed run blocks nobody.
"""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..checkpoint import read_metadata
from .command import WrongCall

HEADING = "step,lr,train_loss,grad_norm,val_loss"


@dataclass
class Kind:
    name: str  # for messages
    is_one: Callable[[str], bool]  # whether a file is of this kind


def is_history(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(100).removeprefix(b"\xef\xbb\xbf").startswith(HEADING.encode())


CHECKPOINT = Kind("a checkpoint", lambda path: bool(read_metadata(path)))
HISTORY = Kind("train's CSV", is_history)

# ---- Files and their names ----


def same_file(a: str | None, b: str | None) -> bool:
    try:
        return bool(a and b and os.path.samefile(a, b))
    except OSError:
        return False


def is_device(path: str) -> bool:
    """Such as /dev/null or a pipe"""
    is_special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return is_special or path in ("/dev/stdout", "/dev/stderr") or path.startswith("/dev/fd/")


def has_content(path: str) -> bool:
    return os.path.exists(path) and os.path.getsize(path) > 0


def target_of(path: str) -> str:
    return os.path.realpath(path) if os.path.islink(path) else path


def move_file(old: str, new: str) -> None:
    os.replace(target_of(old), target_of(new))


def stem_and_ending(path: str) -> tuple[str, str]:
    for ending in (".best.safetensors", ".safetensors", ".best", ".csv"):
        if path.endswith(ending):
            return path.removesuffix(ending), ending
    return path, ""


def run_name(path: str) -> str:
    """The run that a file belongs to: "m" for m.unfinished.best.safetensors"""
    return stem_and_ending(path)[0].removesuffix(".unfinished")


def unfinished_name(path: str) -> str:
    return ".unfinished".join(stem_and_ending(target_of(path)))


def lock_name(path: str) -> str:
    folder, name = os.path.split(target_of(path))
    return os.path.join(folder, f".{name}.normtx-lock")


# ---- Claims ----


class Claims(contextlib.ExitStack):
    """The files that a run reads and writes. The locks end with the `with` block."""

    def __init__(self) -> None:
        super().__init__()
        self.held: dict[str, str] = {}  # paths of inputs, outputs and locks, and what they are

    def protect_input(self, path: str | None) -> None:
        if path:
            self.held["/dev/stdin" if path == "-" else path] = "the input text"

    def lock(self, path: str, kind: Kind) -> bool:
        """False if another process has it"""
        import fcntl  # only here, since Windows has none and the export uses this file too

        name = lock_name(path)
        while True:
            try:
                file = self.enter_context(open(name, "ab+"))
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            except OSError as error:
                raise OSError(f"cannot write {path}: {error.strerror}") from None

            # Its last holder may have removed it between our two calls.
            if os.path.exists(name) and os.path.samestat(os.fstat(file.fileno()), os.stat(name)):
                self.callback(Path(name).unlink, missing_ok=True)
                self.held[path] = self.held[name] = kind.name
                return True

    def claim(self, path: str, kind: Kind) -> None:
        """No output replaces an input, another output, or a file of another kind."""
        if not path:
            raise WrongCall("an output's name is empty")
        if is_device(path):
            return
        if os.path.isdir(path):
            raise OSError(f"cannot write {path}: it is a folder, not a regular file")
        for other, what in self.held.items():
            if same_file(other, path) or same_file(other, lock_name(path)):
                raise WrongCall(f"writing {path} would replace {what}")
        if has_content(path) and not kind.is_one(path):
            raise WrongCall(
                f"writing {path} would replace a file that is not {kind.name}; choose another "
                "name, or remove the file"
            )
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise OSError(f"cannot write {path}: Permission denied")
        if not self.lock(path, kind):
            busy = f"another run is writing {path}"
            raise OSError(f"{busy}; wait until it ends, or choose another name")

    def claim_if_free(self, path: str, kind: Kind) -> bool:
        """The last holder may have saved it just now, so it looks twice."""
        return not os.path.exists(path) and self.lock(path, kind) and not os.path.exists(path)
