"""train's command line: the flags of build/train, and those that only PyTorch needs."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from ..catalog import CHOICES, all_declared
from ..config import FIELDS, Setting, as_text
from .command import WrongCall, add_extra_flag, as_wrong_call, run_extras

USAGE = """Trains as build/train does: on the same batches, from the same first weights, and with
the same checkpoints. It reads the texts as if joined; - is standard input. It prints a sample, and
then: steps=N train_loss=X val_loss=X ms_per_step=X"""

PATHS = {
    "out": "the checkpoint, or 'none'; by default a new model[-N].safetensors",
    "resume": "go on from this checkpoint, and by default save to it",
    "init": "start from this checkpoint's weights, on any text",
    "csv": "write each step's rate, losses and gradient norm here",
    "val": "validate on all of this text, and train on all of the others",
    "device": "PyTorch's name for one, such as cpu; by default a GPU if there is one",
}
NUMBERS = {
    "eval_every": Setting(500, "steps between validations; 0 is never", 0, 2e9),
    "save_every": Setting(500, "steps between checkpoints; 0 is only at the end", 0, 2e9),
    "stop_after": Setting(2_000_000_000, "save and end after this step of the schedule", 1, 2e9),
    "weights_only": Setting(0, "1 saves without the optimizer's state, so without --resume", 0, 1),
    "val_fraction": Setting(0.1, "the share of the text to validate on; 0 is none", 0, 0.999),
    "shuffle": Setting(0, "1 takes it from all over the text, as for lines; 0 from its end", 0, 1),
    "lines": Setting(0, "1 makes each line one example, as in a list of names", 0, 1),
    "force_text": Setting(0, "1 reads even a file that does not look like text", 0, 1),
    "threads": Setting(0, "on a CPU; 0 leaves it to PyTorch", 0, 1024),
    "autocast": Setting(0, "1 computes matrix products in bfloat16, and the rest in float32", 0, 1),
    "compile": Setting(0, "1 runs the model through torch.compile", 0, 1),
}


@dataclass
class Command:
    files: list[str]  # the texts
    extras: list[Path]  # of --extra
    given: dict[str, Any]  # the program's flags that were given
    settings: dict[str, str]  # and those of the model and its training

    def path(self, name: str) -> str | None:
        return self.given.get(name)

    def number(self, name: str) -> Any:
        return self.given.get(name, NUMBERS[name].initial)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WrongCall(message)

    def add_flag(self, name: str, help: str) -> None:
        spellings = dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"])
        self.add_argument(*spellings, metavar="X", default=argparse.SUPPRESS, help=help)


def settings_with_flags() -> dict[str, Setting]:
    """train keeps `note` for itself, and `shards` is about the C library's threads."""
    settings = FIELDS | all_declared()
    return {name: setting for name, setting in settings.items() if name not in ("note", "shards")}


def make_parser() -> Parser:
    parser = Parser(usage="%(prog)s TEXT... [flags]", description=USAGE, allow_abbrev=False)
    parser.add_argument("files", nargs="*", metavar="TEXT")
    add_extra_flag(parser)
    for name, help in PATHS.items():
        parser.add_flag(name, help)
    for name, setting in (NUMBERS | settings_with_flags()).items():
        choices = f": {', '.join(CHOICES[name])}" if name in CHOICES else ""
        goes_by_more = name in ("stop_after", "vocab", "ff", "lr")
        usual = "" if goes_by_more else f" [{as_text(setting.initial)}]"
        parser.add_flag(name, f"{setting.help}{choices}{usual}".replace("%", "%%"))
    return parser


def read_command(arguments: list[str]) -> Command:
    first = Parser(add_help=False, allow_abbrev=False)  # an extra file may declare more settings
    add_extra_flag(first)
    run_extras(first.parse_known_args(arguments)[0].extra)

    parsed, unknown = make_parser().parse_known_intermixed_args(arguments)
    if unknown:
        flag = unknown[0].partition("=")[0]
        raise WrongCall(f"the PyTorch trainer has no flag {flag}; --help lists those that it has")
    if not parsed.files:
        raise WrongCall(f"a file is missing\nusage: {Path(sys.argv[0]).name} TEXT... [flags]")

    values = vars(parsed)
    given = {name: values[name] for name in PATHS if name in values}
    with as_wrong_call():
        for name in NUMBERS.keys() & values.keys():
            given[name] = NUMBERS[name].read(f"--{name}", values[name])
    settings = {name: values[name] for name in settings_with_flags() if name in values}
    if "resume" in given and "init" in given:
        raise WrongCall("--resume and --init exclude each other")
    if "val" in given and ("val_fraction" in given or given.get("shuffle")):
        raise WrongCall(
            "--val is all of the validation, so --val_fraction and --shuffle have nothing to split"
        )
    if given.get("val") == "-" and "-" in parsed.files:
        raise WrongCall("standard input, '-', can be read only once")
    return Command(parsed.files, parsed.extra, given, settings)
