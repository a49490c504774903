"""What the programs share: their messages, their exit status, and the flag --extra."""

import argparse
import contextlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn


class WrongCall(ValueError):
    """A mistake on the command line. As in the C programs, the exit status is then 2."""


def say(text: str, end: str = "\n") -> None:
    """Only the first of torchrun's processes speaks, and a run goes on without its output."""
    if os.environ.get("RANK", "0") == "0":
        with contextlib.suppress(OSError):
            print(text, end=end, file=sys.stderr, flush=True)


def notice(text: str) -> None:
    say(f"notice: {text}")


@contextlib.contextmanager
def as_wrong_call() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise WrongCall(error) from None


def fail(cause: object, status: int) -> NoReturn:
    print(f"error: {cause}", file=sys.stderr)
    sys.exit(status)


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Ends the program with one line in place of a traceback."""
    try:
        yield
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else error, 1)
    except ValueError as error:
        fail(error, 2 if isinstance(error, WrongCall) else 1)
    except RuntimeError as error:  # PyTorch has no class for a CPU that is out of memory
        if not re.search("out of memory|allocate memory", str(error)):
            raise
        fail(f"out of memory; try a smaller model or batch. PyTorch says: {error}", 1)


def add_extra_flag(parser: argparse.ArgumentParser) -> None:
    help = "a Python file that adds a placement or norm of your own; may be given again"
    parser.add_argument("--extra", action="append", default=[], type=Path, help=help)


def run_extras(paths: list[Path]) -> None:
    for number, path in enumerate(paths, 1):
        spec = importlib.util.spec_from_file_location(f"normtx_extra_{number}", path)
        if not spec or not spec.loader:
            raise WrongCall(f"--extra takes a Python file, not {path}")
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
