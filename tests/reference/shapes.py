"""Writes golden files of random settings and odd shapes: python shapes.py FOLDER COUNT

BatchNorm cancels a bias before it, whose gradient is then mostly rounding. A case in which
PyTorch's own float32 misses the tolerance gets the suffix .double, and is for the double build.
"""

import random
import sys
from pathlib import Path

from cases import Settings
from golden import write
from safetensors.torch import load_file

import normtx
from normtx.functions import GATED, PLAIN
from normtx.norms import NORMS
from normtx.placements import PLACEMENTS


def any_settings(r: random.Random) -> Settings:
    heads = r.choice([1, 2, 3])
    settings = dict(
        placement=r.choice(list(PLACEMENTS)),
        norm=r.choice(list(NORMS)),
        act=r.choice([*PLAIN, *GATED]),
        pos=r.choice(["rope", "learned", "sinusoidal", "t5", "none"]),
        qk_norm=r.choice(["none", "none", "head", "full"]),
        vocab=r.choice([2, 17, 65]),
        context=r.choice([3, 9, 33, 70]),
        layers=r.choice([1, 2]),
        heads=heads,
        width=heads * r.choice([6, 10, 18, 34]),
        ff=r.choice([7, 17, 65]),
        partial=0.5,
        bias=r.choice([0, 1]),
        tie=r.choice([0, 1]),
        share=r.choice([0, 0, 1]),
        embed_rank=r.choice([0, 0, 5]),
        weight_norm=r.choice([0, 0, 1]),
        kv_heads=r.choice([0, 0, 1]),
        attention_cap=r.choice([0.0, 0.0, 2.0]),
        logit_cap=r.choice([0.0, 0.0, 2.0]),
        zero_centred=r.choice([0, 0, 1]),
    )
    if settings["placement"] in ("hyper", "mhc"):
        settings["streams"] = r.choice([1, 2, 3, 5])
    if settings["placement"] == "ngpt":  # it refuses what would leave the sphere
        settings |= dict(bias=0, embed_rank=0, qk_norm="none", pos=r.choice(["rope", "t5", "none"]))
    if settings["placement"] in ("ngpt", "fixup"):
        settings["weight_norm"] = 0
    return settings


def float32_suffices(path: Path) -> bool:
    saved = load_file(path)
    model = normtx.load(path).train()
    model(saved["test.tokens"].long(), saved["test.targets"].long()).backward()
    pairs = [(p.grad, saved[f"test.grad.{name}"]) for name, p in model.named_parameters()]
    return all((got - want).abs().max() <= 1e-4 * want.abs().max() + 1e-6 for got, want in pairs)


def write_shape(folder: Path, seed: int) -> Path:
    chooser = random.Random(seed)
    settings = any_settings(chooser)
    path = folder / f"shape-{seed}.safetensors"
    batch = chooser.choice([1, 2, 5])
    warmup = chooser.choice([0, 3, 100])
    write(path, dict(settings, warmup=warmup), batch, seed)
    if float32_suffices(path):
        return path
    return path.rename(path.with_suffix(".double"))


if __name__ == "__main__":
    for seed in range(int(sys.argv[2])):
        write_shape(Path(sys.argv[1]), seed)
