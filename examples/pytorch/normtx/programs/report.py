"""What train says before a run and after it."""

import math
import shlex
import sys

from .. import processes
from ..config import FIELDS
from ..model import Transformer
from ..optimizers import learning_rate
from ..text import Sampler, continuation, reads_lines
from ..trainer import Trainer
from .command import notice, say
from .corpus import Corpus, Part
from .flags import Command
from .saving import Saving

SHOWN_LENGTH = 240  # characters of a sample
SHOWN_LINES = 10  # or lines


def longest_line(*parts: Part | None) -> int:
    """With its end token; 0 in a running text"""
    lists = [part.starts for part in parts if part and part.starts is not None]
    return max((int(starts.diff().max()) for starts in lists), default=0)


def announce_data(corpus: Corpus, training: Part, validation: Part | None, context: int) -> None:
    unit = "lines" if training.lines else "characters"
    sizes = [part.lines or len(part.tokens) if part else 0 for part in (training, validation)]
    say(f"{corpus.name}: {sizes[0]} {unit} to train on and {sizes[1]} to validate on")
    if (longest := longest_line(training, validation)) > context:
        notice(
            f"some lines, with their end token, are longer than the context of {context}, so the "
            f"model reads them in pieces; --context {longest} holds them all"
        )
    if not validation and corpus.options.val_fraction:
        notice("the data is too short or too repetitive to split, so all of it is trained on")
    if validation and validation.lines:
        lines = corpus.split.text.split("\n")[1:-1]
        trained = set(lines[: training.lines])
        if shared := sum(line in trained for line in lines[training.lines :]):
            notice(
                f"{shared} of the {validation.lines} lines for validation are also trained on, so "
                "the validation loss is too low"
            )


def announce_model(trainer: Trainer, command: Command, last_step: int) -> None:
    model = trainer.model
    c = model.config
    parameters = sum(p.numel() for p in model.parameters())
    say(
        f"{c.arch}, {c.placement}, {c.norm}: {c.layers} layers, {c.heads} heads, width {c.width}, "
        f"ff {c.ff}, context {c.context}, vocabulary {c.vocab}; {parameters} parameters"
    )
    shared = f", {processes.count()} processes" if processes.count() > 1 else ""
    where = f"PyTorch on {trainer.device}{shared}"
    say(f"{c.steps} steps of batch {c.batch}, {c.optimizer} at lr {c.lr:g}; {where}")

    if model.updates >= last_step:
        notice(f"the run is at step {model.updates} already; a larger --steps extends it")
    elif c.steps < c.warmup:
        reached = learning_rate(c, c.steps - 1)
        notice(
            f"the run ends inside its warm-up of {c.warmup} steps, so the learning rate reaches "
            f"only {reached:.3g}; give a smaller --warmup"
        )
    for key in command.settings.keys() - FIELDS.keys() - c.own.keys():
        notice(f"--{key} has no effect: none of this run's choices has such a setting")


def print_resume_command(command: Command, saving: Saving) -> None:
    """With all that the checkpoint does not remember"""
    is_module = sys.argv[0].endswith("__main__.py")
    words = ["python", "-m", "normtx", "train"] if is_module else ["python", sys.argv[0]]
    words += [f"./{path}" if path[:1] == "-" and path != "-" else path for path in command.files]
    flags = {"resume" if saving.with_state else "init": saving.now.last}
    if saving.is_aside:
        flags["out"] = saving.out.last
    kept = ["val", "eval_every", "save_every", "threads", "device", "autocast", "compile"]
    kept += ["csv"] * saving.with_state
    flags |= {name: str(command.given[name]) for name in kept if name in command.given}

    for name, value in [*flags.items(), *(("extra", str(path)) for path in command.extras)]:
        words += [f"--{name}={value}"] if value.startswith("-") else [f"--{name}", value]
    purpose = "to resume" if saving.with_state else "to go on, with a new optimizer and schedule"
    say(f"{purpose}: {shlex.join(words)}")


def notice_outcome(entropy: float, train_loss: float, val_loss: float) -> None:
    """By the margins of outcome.c"""
    val_loss = val_loss if math.isfinite(val_loss) else train_loss
    train_gain, val_gain = entropy - train_loss, entropy - val_loss
    has_gap = val_loss - train_loss > 0.1 * entropy
    if train_gain > 0.02 * entropy and has_gap and val_gain < train_gain / 2:
        notice(
            f"the run is overfitting: its loss is {train_loss:.4f} on what it was trained on, but "
            f"{val_loss:.4f} on the rest. Try more data, fewer --steps, a smaller model or "
            "--dropout 0.1"
        )
    elif val_loss >= 0.98 * entropy:
        notice(
            "the run has collapsed: it is not 2% better than the characters' frequencies, which "
            f"give {entropy:.4f}. A short run may only need more --steps; otherwise try "
            "another --lr"
        )


def sample_of(model: Transformer, longest: int) -> str:
    sampler = Sampler(0.8, model.config.seed)
    if not reads_lines(model):
        return continuation(model.eval(), "", SHOWN_LENGTH, sampler)
    length = min(max(model.config.context, longest), SHOWN_LENGTH)
    lines: list[str] = []
    while len(lines) < SHOWN_LINES and sum(len(line) + 1 for line in lines) < 2 * SHOWN_LENGTH:
        lines.append(continuation(model.eval(), "", length, sampler))
    return "\n".join(lines)
