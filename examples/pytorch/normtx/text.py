"""Characters to tokens and back, and samples that are drawn as the header draws them."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from .draws import FOR_SAMPLES, hashed, uniform
from .model import Transformer


def code_points(text: str) -> np.ndarray:
    """A byte b that is not UTF-8 is 0xDC00 + b, both in normtx and in Python's surrogateescape."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4")


def tokens_of(characters: list[int], text: str) -> Tensor:
    """[length] in int32, which is half the memory of PyTorch's usual int64"""
    token_of = np.full(0x110000, -1, np.int32)
    token_of[characters] = np.arange(len(characters))
    tokens = token_of[code_points(text)]
    if (tokens < 0).any():
        at = int((tokens < 0).argmax())
        what = f"character {at + 1}, {text[at]!r} (U+{ord(text[at]):04X})"
        raise ValueError(f"{what}, is not in the model's vocabulary")
    return torch.from_numpy(tokens)


def encode(model: Transformer, text: str) -> Tensor:
    """The text's tokens, [length], on the CPU"""
    return tokens_of(model.characters, text.replace("\r\n", "\n")).long()


def decode(model: Transformer, tokens: Iterable[int]) -> str:
    return "".join(chr(model.characters[token]) for token in tokens)


def reads_lines(model: Transformer) -> bool:
    """Whether each line is an example, with a newline as its start and its end token"""
    return model.metadata.get("lines") == "1"


def forgotten(model: Transformer, length: int) -> int:
    """How many of so many tokens lie before those that the model reads to predict the next.

    When the context is full, a running text starts again from its last half. A long line starts
    afresh, as it does in training.
    """
    context = model.config.context
    stride = context if reads_lines(model) else context - context // 2
    return max(0, (length - context - 1) // stride + 1) * stride


class Sampler:
    def __init__(self, temperature: float, seed: int) -> None:
        self.temperature = temperature  # 0 always takes the likeliest token
        self.seed = seed  # advanced by each draw

    def draw(self, logits: Tensor) -> int:
        if not self.temperature:
            return int(logits.argmax())
        sums = (logits.cpu().double() / self.temperature).softmax(0).cumsum(0)
        place = uniform(self.seed, FOR_SAMPLES)
        self.seed = hashed(self.seed, 0)
        return int((sums[:-1] <= place).sum())


@torch.no_grad()
def continuation(model: Transformer, prompt: str, length: int, sampler: Sampler) -> str:
    lines = reads_lines(model)
    newline = model.characters.index(10) if 10 in model.characters else 0
    tokens = [newline] * (lines or not prompt) + encode(model, prompt).tolist()
    first = len(tokens)
    for _ in range(length):
        window = tokens[forgotten(model, len(tokens)) :]
        logits = model(torch.tensor([window], device=model.embed.weight.device))[0, -1]
        if lines and len(tokens) == 1:
            logits[newline] = -torch.inf  # a line is not blank
        token = sampler.draw(logits)
        if lines and token == newline:
            break
        tokens.append(token)
    return decode(model, tokens[first:])


def generate(
    model: Transformer, prompt: str = "", length: int = 200, temperature: float = 0.8, seed: int = 1
) -> str:
    """So many characters that continue the prompt. A model of lines ends with the line."""
    was_training = model.training
    try:
        return continuation(model.eval(), prompt, length, Sampler(temperature, seed))
    finally:
        model.train(was_training)
