"""Takes a checkpoint to Hugging Face Transformers, and shows that its loss on a text is eval's.

It becomes one of Transformers' own models where one has the same mathematics. Otherwise the folder
carries our model's code. import.py is the way back.
"""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

from torch import Tensor
from transformers.utils import logging

from ..checkpoint import load, portable_metadata, weights_of
from ..model import Transformer
from ..programs.batches import loss_on_all
from ..programs.command import add_extra_flag, notice, plain_errors, run_extras
from ..programs.corpus import Part, part_of
from ..programs.reading import read_texts
from ..text import reads_lines, tokens_of
from ..trainer import Batch
from .carried import checksum, code_for, wrapped
from .families import family_of, their_model
from .padding import add_padding_row
from .tokenizer import make_tokenizer, save_tokenizer

TOLERANCE = 1e-4  # between the two losses, in nats


def loss_by_eval(program: Path, checkpoint: Path, text: Path) -> float:
    if not program.is_file():
        raise ValueError(f"{program} does not exist; run make, or name the program with --eval")
    command = [program.resolve(), checkpoint.resolve(), text.resolve()]
    scored = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if scored.returncode:
        raise ValueError(scored.stderr.strip().removeprefix("error: "))
    return float(scored.stdout.split()[0].removeprefix("loss="))


def text_for(model: Transformer, path: Path) -> Part:
    text = read_texts([str(path)], reads_lines(model), model.characters, force=False)
    return part_of(tokens_of(model.characters, text), model.characters, reads_lines(model))


def loss_in_transformers(theirs: Any, model: Transformer, text: Part) -> float:
    """Padding follows the tokens, so a causal model needs no mask."""

    def logits(batch: Batch) -> Tensor:
        more = {} if batch.source is None else {"source": batch.source}
        z: Tensor = theirs(batch.tokens, **more).logits
        return z[..., : model.config.vocab]

    return loss_on_all(logits, model.config, text)


def save_folder(theirs: Any, model: Transformer, code: dict[str, bytes], out: Path) -> None:
    c = model.config
    # Transformers keeps an entry of the config that it does not know, however often it is saved.
    theirs.config.normtx = {"metadata": portable_metadata(model), "characters": model.characters}
    if code:
        theirs.config.normtx["code"] = {name: checksum(content) for name, content in code.items()}

    has_padding_row = theirs.config.vocab_size > c.vocab
    tokenizer = make_tokenizer(model, pads=bool(code) or has_padding_row)
    theirs.generation_config.max_length = c.context
    if has_padding_row:
        theirs.config.pad_token_id = c.vocab
        theirs.generation_config.suppress_tokens = [c.vocab]
    for settings in (theirs.config, theirs.generation_config):
        settings.bos_token_id = tokenizer.bos_token_id
        settings.eos_token_id = tokenizer.eos_token_id
    theirs.generation_config.pad_token_id = tokenizer.pad_token_id

    theirs.save_pretrained(out)
    save_tokenizer(tokenizer, out)
    (out / "characters.json").write_text(json.dumps([chr(each) for each in model.characters]))
    for name, content in code.items():
        (out / name).write_bytes(content)
    if c.dropout and theirs.config.model_type not in ("gpt2", "normtx"):
        notice(
            f"{type(theirs).__name__} has dropout only on the attention weights; normtx also has "
            "it on the embedding and on each branch"
        )


def export(args: argparse.Namespace) -> None:
    if args.out and args.out.exists() and any(args.out.iterdir()):
        raise ValueError(f"{args.out} is not empty")
    run_extras(args.extra)
    model = load(args.checkpoint)
    ours = loss_by_eval(args.eval, args.checkpoint, args.text)
    text = text_for(model, args.text)

    family = family_of(model)
    theirs = their_model(family, model.config, weights_of(model)) if family else wrapped(model)
    loss = loss_in_transformers(theirs, model, text)
    print(f"{type(theirs).__name__}: loss={loss:.6f}, and eval gives {ours:.6f}")
    if not abs(loss - ours) < TOLERANCE:
        raise ValueError("the losses differ")

    if args.out and family and reads_lines(model):
        add_padding_row(theirs, text.tokens, model.config.context)
    if args.out:
        save_folder(theirs, model, {} if family else code_for(args.extra), args.out)


def main(arguments: list[str], usual_eval: Path = Path("build/eval")) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("text", type=Path)
    parser.add_argument("--out", type=Path, help="a new folder for the model and its tokenizer")
    parser.add_argument("--eval", type=Path, default=usual_eval, help="the eval program")
    add_extra_flag(parser)
    logging.disable_progress_bar()
    with plain_errors():
        export(parser.parse_args(arguments))
