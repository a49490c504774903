"""Compares a model in Python with the same model in C, as a check on your own placement's twin.

Both read the start of the text, and then take one training step on it. This prints how far apart
their activations, losses and gradients are, and names the first activation that differs.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from torch import Tensor

from ..catalog import changed
from ..checkpoint import Tensors, load, read_tensors
from ..model import Transformer
from ..text import reads_lines
from ..trainer import Trainer
from .batches import Draws
from .command import add_extra_flag, plain_errors, run_extras
from .corpus import load_corpus
from .note import saved_run
from .split import DataOptions

TOLERANCE = 1e-3  # as a share of a tensor's largest entry

# After one step of this recipe, AdamW's m is the gradient itself.
ONE_STEP = {"optimizer": "adamw", "steps": 1, "beta1": 0, "clip": 0, "lr": 0, "freeze": "none"}


def run(program: Path, *arguments: object) -> None:
    if not program.is_file():
        raise ValueError(f"{program} does not exist; run make, or name its folder with --build")
    command = [str(program.resolve()), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ValueError(f"{program}: {done.stderr.strip().rpartition('error: ')[2]}")


def gap(ours: Tensor, theirs: Tensor) -> float:
    """The largest difference, as a share of the largest entry. A tensor near 0 is all rounding."""
    if ours.numel() != theirs.numel():
        return torch.inf
    largest = max(theirs.abs().max().item(), 1e-3)
    return (ours.flatten() - theirs.flatten()).abs().nan_to_num(torch.inf).max().item() / largest


def compare(what: str, ours: Tensors, theirs: Tensors) -> bool:
    """Prints one line, and returns whether they agree. `ours` is in the order of computation."""
    gaps = {name: gap(tensor, theirs[name]) for name, tensor in ours.items() if name in theirs}
    wrong = [name for name in gaps if gaps[name] > TOLERANCE]
    if wrong:
        first = f"first at {wrong[0]}, by {gaps[wrong[0]]:.1e}"
        print(f"{what}: {len(wrong)} of {len(gaps)} differ, {first}")
    else:
        print(f"{what}: all {len(gaps)} agree, within {max(gaps.values()):.1e}")
    return not wrong


@torch.no_grad()
def activations(model: Transformer, dump: Tensors) -> Tensors:
    source = dump["batch.source"][None].long() if "batch.source" in dump else None
    state = model.eval().begin(dump["batch.tokens"][None].long(), source=source)
    state.watched = {}
    model.logits(state)
    return state.watched


def check(args: argparse.Namespace, folder: Path) -> bool:
    model = load(args.checkpoint)
    checkpoint = args.checkpoint.resolve()
    lines = reads_lines(model)
    corpus = load_corpus([str(args.text)], DataOptions(lines, val_fraction=0), model.characters)
    training, _ = corpus.parts(model.characters, model.config.context)

    text = corpus.split.text.split("\n", 2)[1] if lines else corpus.split.text
    prompt = text[: model.config.context - lines]
    dump = folder / "dump.safetensors"
    run(args.build / "inspect", checkpoint, f"--prompt={prompt}", "--dump", dump)
    agree = compare("activations", activations(model, read_tensors(dump)), read_tensors(dump))

    stepped = folder / "stepped.safetensors"
    flags = [f"--{key}={value}" for key, value in ONE_STEP.items()]
    flags += ["--val_fraction=0", "--shuffle=0", f"--init={checkpoint}", f"--out={stepped}"]
    run(args.build / "train", args.text.resolve(), *flags)
    model.config = changed(model.config, ONE_STEP)
    loss = Trainer(model).step(Draws(model.config, training).of_step(0), lr=0).loss
    loss_in_c = saved_run(str(stepped)).note.train_loss
    print(f"loss: {loss_in_c:.6f} in C, {loss:.6f} in Python")

    in_c = {name[len("train.m.") :]: m for name, m in read_tensors(stepped, "train.m.").items()}
    gradients = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    return compare("gradients", gradients, in_c) and agree and abs(loss - loss_in_c) < 1e-4


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("text", type=Path)
    help = "the folder of the C programs, made with your EXTRA file"
    parser.add_argument("--build", type=Path, default=Path("build"), help=help)
    add_extra_flag(parser)
    args = parser.parse_args(arguments)
    with plain_errors(), tempfile.TemporaryDirectory() as folder:
        run_extras(args.extra)
        if not check(args, Path(folder)):
            sys.exit(1)
