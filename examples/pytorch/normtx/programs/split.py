"""Which part of the data is validated on. It moves to the text's end, exactly as in split.c."""

import math
from collections import Counter
from dataclasses import dataclass

from ..draws import uniform
from .reading import as_list

SPLIT_SEED = 20191016
USUAL_FRACTION = 0.1
CODE_POINTS = 0x110000


@dataclass
class DataOptions:
    lines: bool = False  # each line is one example
    val: str | None = None  # a file that is all of the validation
    val_fraction: float = USUAL_FRACTION  # or else the share to validate on
    shuffle: bool = False  # it is taken from all over the text, and not from its end
    force_text: bool = False  # read even a file that does not look like text
    trained_on: int = 0  # the fingerprint that a checkpoint recorded, or 0


@dataclass
class Split:
    text: str  # what is trained on, and then what is validated on
    val_start: int  # where the second part begins
    fingerprint: int  # by which a run knows its data again


def fingerprint_with(so_far: int, code: int) -> int:
    return ((so_far ^ code) * 0x100000001B3) & 0xFFFFFFFFFFFFFFFF


def split_at(text: str, val_start: int, options: DataOptions) -> Split:
    fingerprint = 0xCBF29CE484222325
    for character in text:
        fingerprint = fingerprint_with(fingerprint, ord(character))
    if options.lines:
        fingerprint = fingerprint_with(fingerprint, CODE_POINTS)
    if options.val:
        fingerprint = fingerprint_with(fingerprint, CODE_POINTS + 1)
    if options.val or options.shuffle or options.val_fraction != USUAL_FRACTION:
        fingerprint = fingerprint_with(fingerprint, val_start)
    return Split(text, val_start, fingerprint)


def share_of(count: int, options: DataOptions) -> int:
    """How many of so many pieces the options ask for: at least one, unless they ask for none"""
    return max(1, math.floor(options.val_fraction * count + 0.5)) if options.val_fraction else 0


def choose(count: int, most: int, options: DataOptions) -> set[int]:
    """Its share of so many candidates. To shuffle, it picks one from each of equal stretches."""
    chosen = max(0, min(share_of(count, options), most))
    if not options.shuffle:
        return set(range(count - chosen, count))
    edges = [i * count // max(1, chosen) for i in range(chosen + 1)]
    return {
        edges[i] + int(uniform(SPLIT_SEED, i) * (edges[i + 1] - edges[i])) for i in range(chosen)
    }


def sides(pieces: list[str], held: set[int]) -> tuple[list[str], list[str]]:
    kept = [piece for i, piece in enumerate(pieces) if i not in held]
    return kept, [pieces[i] for i in sorted(held)]


def hold_out_blocks(text: str, options: DataOptions) -> Split:
    """A hundred or more blocks, of at most 4,096 characters"""
    size = 16
    while size < 4096 and 200 * size <= len(text):
        size *= 2
    blocks = [text[start : start + size] for start in range(0, len(text), size)]
    kept, held = sides(blocks, choose(len(blocks), len(blocks) - 1, options))
    return split_at("".join(kept + held), sum(map(len, kept)), options)


def split_lines(lines: list[str], held: set[int], options: DataOptions) -> Split:
    trained, validated = sides(lines, held)
    return split_at(as_list(trained + validated), len(as_list(trained)) - 1, options)


def hold_out_lines(text: str, options: DataOptions) -> Split:
    """Equal lines fall on one side. One with more copies than the whole share is trained on."""
    lines = text.split("\n")[1:-1]
    if (
        options.trained_on
    ):  # release 1.1 took no notice of equal lines, and its runs keep that split
        split = split_lines(lines, choose(len(lines), len(lines) - 1, options), options)
        if split.fingerprint == options.trained_on:
            return split

    copies = Counter(lines)
    share = share_of(len(lines), options)
    candidates = [line for line, count in copies.items() if count <= share]
    chosen = {candidates[i] for i in choose(len(candidates), len(copies) - 1, options)}
    split = split_lines(lines, {i for i, line in enumerate(lines) if line in chosen}, options)
    if len(copies) < len(lines) and not options.shuffle and options.val_fraction == USUAL_FRACTION:
        split.fingerprint = fingerprint_with(split.fingerprint, split.val_start)
    return split


def hold_out(text: str, options: DataOptions) -> Split:
    if options.lines:
        return hold_out_lines(text, options)
    if options.shuffle:
        return hold_out_blocks(text, options)
    held = math.ceil(options.val_fraction * len(text) - 1e-6)  # a tenth of 30 is not to be 4
    return split_at(text, len(text) - max(0, held), options)
