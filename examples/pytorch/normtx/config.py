"""The settings of a model and of its training: the header's ntx_config, under the same names."""

import math
import re
from dataclasses import dataclass, field, fields
from typing import Any

# Where a checkpoint has a setting
BASIC = "basic"  # the model's: always
EXTRA = "extra"  # the model's: only if it is off its default
RECIPE = "recipe"  # training's, under "train.": always
EXTRA_RECIPE = "extra recipe"  # training's: only if it is off its default

WIDEST = 1048576
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def as_text(value: float | str) -> str:
    """A value as ntx_get writes it"""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return str(value)


@dataclass(frozen=True)
class Setting:
    """A setting is text, a whole number or any number, according to the type of its default."""

    initial: int | float | str  # the default
    help: str  # one line
    least: float = 0  # a number's lowest value
    most: float = 1e6  # and its highest

    def read(self, name: str, value: object) -> Any:
        """The value in this setting's type. It may be given as text."""
        text = str(int(value) if isinstance(value, bool) else value)
        if isinstance(self.initial, str):
            if len(text) > 255 or not (text.isascii() and text.isprintable()):
                raise ValueError(f"{name} takes 255 printable ASCII bytes")
            return text

        number = float(text) if NUMBER.fullmatch(text) else math.nan
        if isinstance(self.initial, float) and self.least <= number <= self.most:
            return number
        if isinstance(self.initial, int) and number.is_integer():
            whole = int(text) if text.isdigit() else int(number)  # a float would round a seed
            if self.least <= whole <= self.most:
                return whole
        if self.least == self.most:
            raise ValueError(f"{name} {text} has no PyTorch version")
        kind = "whole number" if isinstance(self.initial, int) else "number"
        limits = f"from {as_text(self.least)} to {as_text(self.most)}"
        raise ValueError(f"{name} must be a {kind} {limits}, not '{text}'")


def setting(group: str, initial: Any, help: str, least: float = 0, most: float = 1e6) -> Any:
    described = {"group": group, "setting": Setting(initial, help, least, most)}
    return field(default=initial, metadata=described)


@dataclass(frozen=True)
class Config:
    """Make one with normtx.configure, which adds the placement's own defaults and checks all."""

    placement: str = setting(BASIC, "peri", "where the norms go")
    norm: str = setting(BASIC, "rms", "which norm")
    act: str = setting(BASIC, "swiglu", "the MLP's activation")
    pos: str = setting(BASIC, "rope", "how positions are encoded")
    qk_norm: str = setting(BASIC, "none", "a norm on queries and keys")
    vocab: int = setting(BASIC, 65, "kinds of token", 1, 0x110000)
    context: int = setting(BASIC, 64, "tokens in a sequence", 1, WIDEST)
    layers: int = setting(BASIC, 4, "blocks of attention and MLP", 1, 4096)
    heads: int = setting(BASIC, 4, "attention heads", 1, WIDEST)
    width: int = setting(BASIC, 128, "channels of the stream", 1, WIDEST)
    ff: int = setting(BASIC, 0, "the MLP's; 4 x width, or 8/3 x if gated", 1, 4 * WIDEST)
    eps: float = setting(BASIC, 1e-5, "added inside a norm's root")
    partial: float = setting(BASIC, 0.0625, "the share that prms reads", 1e-9, 1)
    bias: int = setting(BASIC, 0, "biases on the blocks' layers and norms", 0, 1)
    tie: int = setting(BASIC, 0, "the head reuses the embedding", 0, 1)
    share: int = setting(BASIC, 0, "all layers use one block's parameters", 0, 1)
    embed_rank: int = setting(BASIC, 0, "rank of a factorized embedding; 0 is none", 0, WIDEST)
    weight_norm: int = setting(BASIC, 0, "WeightNorm on the blocks' layers", 0, 1)
    init_std: float = setting(BASIC, 0.02, "spread of new matrices, or the placement's")

    arch: str = setting(EXTRA, "transformer", "the architecture")
    init_mean: float = setting(EXTRA, 0.0, "centre of new matrices", -1e6)
    dropout: float = setting(EXTRA, 0.0, "share dropped in training", 0, 0.999)
    kv_heads: int = setting(EXTRA, 0, "heads of keys and values; 0 is as many as heads", 0, WIDEST)
    head_size: int = setting(EXTRA, 0, "channels of each head; 0 is width / heads", 0, WIDEST)
    attention_cap: float = setting(EXTRA, 0.0, "a soft cap on the scores; 0 is none", 0, 1e30)
    logit_cap: float = setting(EXTRA, 0.0, "a soft cap on the logits; 0 is none", 0, 1e30)
    zero_centred: int = setting(EXTRA, 0, "store each norm's gain as its difference from 1", 0, 1)
    label_smoothing: float = setting(EXTRA, 0.0, "share of a target spread over all tokens", 0, 1)

    # nGPT's learned scales (section 2.5), and its ablations
    alpha_form: str = setting(EXTRA, "vector", "nGPT: the form of alpha")
    alpha_init: float = setting(EXTRA, 0.05, "nGPT: its first value")
    alpha_scale: float = setting(EXTRA, 0.0, "nGPT: as stored; 0 is 1/sqrt(width)")
    s_qk_form: str = setting(EXTRA, "vector", "nGPT: the form of s_qk")
    s_qk_init: float = setting(EXTRA, 1.0, "nGPT: its first value")
    s_qk_scale: float = setting(EXTRA, 0.0, "nGPT: as stored; 0 is 1/sqrt(width)")
    s_uv_form: str = setting(EXTRA, "vector", "nGPT: the form of s_uv")
    s_uv_init: float = setting(EXTRA, 1.0, "nGPT: its first value")
    s_uv_scale: float = setting(EXTRA, 0.0, "nGPT: as stored; 0 is 1")
    s_z_form: str = setting(EXTRA, "vector", "nGPT: the form of s_z")
    s_z_init: float = setting(EXTRA, 1.0, "nGPT: its first value")
    s_z_scale: float = setting(EXTRA, 0.0, "nGPT: as stored; 0 is 1/sqrt(width)")
    raw_qk: int = setting(EXTRA, 0, "nGPT: do not normalize q and k", 0, 1)
    slerp: int = setting(EXTRA, 0, "nGPT: SLERP in place of LERP", 0, 1)

    optimizer: str = setting(RECIPE, "adamw", "the optimizer")
    steps: int = setting(RECIPE, 2000, "updates in the schedule", 1, 2e9)
    batch: int = setting(RECIPE, 12, "sequences in a batch", 1, WIDEST)
    accumulate: int = setting(RECIPE, 1, "batches in an update", 1, WIDEST)
    lr: float = setting(RECIPE, 0.002, "the highest learning rate", 0, 1.797e308)
    final_lr: float = setting(RECIPE, 0.0, "where the schedule ends", 0, 1.797e308)
    warmup: int = setting(RECIPE, 100, "steps in which the rate rises", 0, 2e9)
    weight_decay: float = setting(RECIPE, 0.1, "on matrices only")
    beta1: float = setting(RECIPE, 0.9, "AdamW's memory of g", 0, 0.999999)
    beta2: float = setting(RECIPE, 0.95, "AdamW's memory of g^2", 0, 0.999999)
    adam_eps: float = setting(RECIPE, 1e-8, "added to AdamW's root", 1e-16)
    clip: float = setting(RECIPE, 1.0, "the longest gradient; 0 is any", 0, 1e30)
    bf16: int = setting(RECIPE, 0, "round weights to bfloat16 after updates", 0, 1)
    freeze: str = setting(RECIPE, "none", "names not to train: *.out.gain+embed.*")
    note: str = setting(RECIPE, "", "a remark to save with the model")
    seed: int = setting(RECIPE, 1, "of the weights, batches and dropout", 0, 2**64 - 1)
    shards: int = setting(RECIPE, 0, "how the C library splits a batch; only kept", 0, 1024)
    schedule: str = setting(EXTRA_RECIPE, "cosine", "the rate by step")
    rates: str = setting(EXTRA_RECIPE, "none", "multiples of lr by name: embed.*:10+*.gain:0.5")
    decays: str = setting(EXTRA_RECIPE, "none", "weight decays by name: *.gain:0.1+embed.*:0")

    # The settings that the chosen placement, norm and so on declare, such as "streams"
    own: dict[str, Any] = field(default_factory=dict)

    @property
    def per_head(self) -> int:
        """Channels of each head"""
        return self.head_size or self.width // self.heads

    @property
    def groups(self) -> int:
        """Heads of keys and values"""
        return self.kv_heads or self.heads


FIELDS: dict[str, Setting] = {f.name: f.metadata["setting"] for f in fields(Config) if f.metadata}
GROUPS: dict[str, str] = {f.name: f.metadata["group"] for f in fields(Config) if f.metadata}
