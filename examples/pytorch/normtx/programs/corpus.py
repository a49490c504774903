"""A run's data: its texts, read and split, and then as tokens."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ..text import code_points, tokens_of
from .command import notice
from .outputs import same_file
from .reading import name_of, read_texts
from .split import DataOptions, Split, hold_out, split_at


@dataclass
class Part:
    """What is trained on, or what is validated on"""

    tokens: Tensor  # [length]
    starts: Tensor | None  # of a list: where each newline is, so one more than there are lines

    @property
    def lines(self) -> int:
        return 0 if self.starts is None else len(self.starts) - 1


def part_of(tokens: Tensor, characters: list[int], lines: bool) -> Part:
    return Part(tokens, (tokens == characters.index(10)).nonzero()[:, 0] if lines else None)


@dataclass
class Corpus:
    name: str  # for messages
    options: DataOptions
    split: Split
    characters: list[int]  # those that it has, in ascending order
    entropy: float  # the loss of a model that knows only their frequencies

    def parts(self, characters: list[int], context: int) -> tuple[Part, Part | None]:
        """Those for training and for validation, in a model's tokens"""
        lines = self.options.lines
        start = self.split.val_start
        try:
            tokens = tokens_of(characters, self.split.text)
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}; --init adds new characters") from None
        if lines:  # the two share the newline between them
            training, validation = tokens[: start + 1], tokens[start:]
        elif self.options.val or min(start, len(tokens) - start) > context:
            training, validation = tokens[:start], tokens[start:]
        else:
            training, validation = tokens, tokens[:0]

        if lines and len(training) < 2:
            raise ValueError(f"{self.name} has no lines but blanks")
        if not lines and len(training) <= context:
            needs = f"context {context} needs at least {context + 1}"
            raise ValueError(f"{self.name} has {len(training)} characters; {needs}")
        held = part_of(validation, characters, lines) if len(validation) > 1 else None
        return part_of(training, characters, lines), held


def without_val(paths: Sequence[str], val: str | None) -> list[str]:
    """A pattern such as *.txt may have taken in the file of --val as well."""
    others = [path for path in paths if not same_file(path, val)]
    if not others:
        notice(f"{val} is both trained on and validated on")
    elif len(others) < len(paths):
        notice(f"{val} is for validation, so it is not trained on")
    return others or [paths[-1]]


def load_corpus(paths: Sequence[str], options: DataOptions, known: Collection[int] = ()) -> Corpus:
    name = name_of(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    lines = options.lines
    text = read_texts(without_val(paths, options.val), lines, known, options.force_text)
    if not text:
        raise ValueError(f"{name} is empty")
    if options.val:
        val = read_texts([options.val], lines, known, options.force_text)
        if len(val) < 2:
            too_few = "no lines" if lines else "fewer than 2 characters"
            raise ValueError(f"{options.val} has {too_few} to validate on")
        split = split_at(text + val[lines:], len(text) - lines, options)
    else:
        split = hold_out(text, options)

    characters, counts = np.unique(code_points(split.text), return_counts=True)
    shares = counts / counts.sum()
    return Corpus(name, options, split, characters.tolist(), -(shares * np.log(shares)).sum())
