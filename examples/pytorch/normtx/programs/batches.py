"""From a part of the data to batches: the C programs' own, for training and for scoring."""

import math
from collections.abc import Callable, Iterable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import processes
from ..config import Config
from ..draws import FOR_BATCHES, hashed, uniform
from ..functions import precise
from ..trainer import Batch
from ..zoo import SENTINELS
from .corpus import Part

SPAN = 3  # tokens that T5 cuts out at a time

Window = tuple[int, int]  # where its first token is, and how many it has; each predicts the next


def batch_of(part: Part, windows: list[Window]) -> Batch:
    """It is padded to its longest window."""
    starts, lengths = torch.tensor(windows).T
    time = torch.arange(int(lengths.max()))
    real = time < lengths[:, None]
    at = torch.where(real, starts[:, None] + time, 0)
    tokens = torch.where(real, part.tokens[at], 0).long()
    return Batch(tokens, torch.where(real, part.tokens[at + 1], -1).long(), lengths)


# ---- T5's span corruption, as in zoo/spans.h ----


def corrupted(c: Config, text: list[int], seed: int) -> list[list[int]]:
    """Tokens, targets and source, from context + 1 tokens with a span cut from each part"""
    end = c.vocab - 1
    spans = 1 if c.context < 30 else (c.context + 10) // 20
    size = c.context // spans
    source: list[int] = []
    cut: list[int] = []
    read = 0
    for span in range(spans):
        start = span * size + int(uniform(seed, span) * (size - SPAN))
        sentinel = c.vocab - SENTINELS + span % (SENTINELS - 1)
        source += [*text[read:start], sentinel]
        cut += [sentinel, *text[start : start + SPAN]]
        read = start + SPAN
    rows = [([end, *cut], end), ([*cut, end], -1), (source + text[read:], end)]
    return [(row + [padding] * c.context)[: c.context] for row, padding in rows]


def examples_of(c: Config, part: Part, windows: list[Window], seeds: Iterable[int]) -> Batch:
    if c.arch != "t5":
        return batch_of(part, windows)
    texts = [part.tokens[start : start + c.context + 1].tolist() for start, _ in windows]
    examples = [corrupted(c, text, seed) for text, seed in zip(texts, seeds, strict=True)]
    tokens, targets, source = torch.tensor(examples).unbind(1)
    return Batch(tokens, targets, None, source)


# ---- Training ----


def windows_between(start: int, end: int, context: int) -> list[Window]:
    """Those that predict the tokens from start + 1 to end"""
    return [(at, min(context, end - at)) for at in range(start, end, context)]


def windows_of_lines(part: Part, lines: Iterable[int], context: int) -> list[Window]:
    starts = [] if part.starts is None else part.starts.tolist()
    return [each for i in lines for each in windows_between(starts[i], starts[i + 1], context)]


class Draws:
    """The batches of each step, which depend on the seed and the step alone"""

    def __init__(self, config: Config, part: Part) -> None:
        self.config = config
        self.part = part
        self.windows = windows_of_lines(part, range(part.lines), config.context)

    def batch(self, step: int, round: int) -> Batch:
        c = self.config
        numbers = range(round * c.batch, (round + 1) * c.batch)
        if self.part.lines:
            stream = int(uniform(c.seed, step) * 2**53)
            places = [int(uniform(stream, i) * len(self.windows)) for i in numbers]
            return batch_of(self.part, [self.windows[place] for place in places])

        stream = hashed(hashed(c.seed, FOR_BATCHES), step)
        draws = [hashed(stream, i) % 2**64 for i in numbers]
        room = len(self.part.tokens) - c.context
        return examples_of(c, self.part, [(draw % room, c.context) for draw in draws], draws)

    def of_step(self, step: int) -> list[Batch]:
        return [self.batch(step, round) for round in range(self.config.accumulate)]


# ---- Scoring ----


def size_of(part: Part, context: int) -> int:
    """Its lines, or the whole windows of a running text"""
    return part.lines or (len(part.tokens) - 1) // context


def spread(count: int, most: int) -> list[int]:
    """All of so many, or if `most` is not 0 at most that many, evenly spread"""
    chosen = min(count, most or count)
    return [i * count // chosen for i in range(chosen)]


def mean_loss(logits: Callable[[Batch], Tensor], batches: Iterator[Batch]) -> float:
    """NaN if it is not finite. Under torchrun, each process scores its own batches."""
    sums = [0.0, 0.0]
    for batch in batches:
        with torch.no_grad():
            z = precise(logits(batch)).flatten(0, 1)
        targets = batch.targets.flatten().to(z.device)
        sums[0] += F.cross_entropy(z, targets, ignore_index=-1, reduction="sum").item()
        sums[1] += batch.counted
    total, count = processes.totals(sums)
    return total / count if math.isfinite(total) else math.nan


def in_batches(c: Config, part: Part, windows: list[Window]) -> Iterator[Batch]:
    firsts = range(0, len(windows), c.batch)
    for first in firsts[processes.rank() :: processes.count()]:
        some = windows[first : first + c.batch]
        yield examples_of(c, part, some, [start // c.context for start, _ in some])


def loss_on(logits: Callable[[Batch], Tensor], c: Config, part: Part, most: int = 0) -> float:
    """Over whole lines or whole windows: all of them, or at most so many"""
    chosen = spread(size_of(part, c.context), most)
    if part.lines:
        windows = windows_of_lines(part, chosen, c.context)
    else:
        windows = [(i * c.context, c.context) for i in chosen] or [(0, len(part.tokens) - 1)]
    return mean_loss(logits, in_batches(c, part, windows))


def loss_on_all(logits: Callable[[Batch], Tensor], c: Config, part: Part) -> float:
    """Over every token, as the eval program counts it"""
    count = len(part.tokens) - 1
    if part.lines:
        return loss_on(logits, c, part)
    if c.arch != "t5":
        return mean_loss(logits, in_batches(c, part, windows_between(0, count, c.context)))

    # T5 takes no short window, so its last one overlaps the one before.
    loss = loss_on(logits, c, part)
    last = loss_on(logits, c, Part(part.tokens[-c.context - 1 :], None))
    return loss + (last - loss) * (count % c.context) / count
