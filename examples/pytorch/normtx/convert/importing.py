"""Turns a folder that export.py wrote back into a checkpoint, after training elsewhere.

The weights may be in any precision and in any number of files. It refuses a model whose logits in
Transformers are not those of the checkpoint. It runs none of the folder's code.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, PretrainedConfig
from transformers.utils import logging

from ..catalog import build, changed, check, configure
from ..checkpoint import model_for, save, set_weights
from ..metadata import to_metadata
from ..model import Transformer
from ..modeling import NormtxForCausalLM
from ..programs.command import add_extra_flag, plain_errors, run_extras
from .carried import check_code
from .families import FAMILIES, Family, their_config
from .tokenizer import check_tokenizer

TOLERANCE = 1e-3  # between the two models' logits, as a share of the largest


def read_origin(folder: Path) -> tuple[Family | None, dict[str, Any]]:
    """The model's family, if it is one of Transformers' own, and what the export said of it"""
    path = folder / "config.json"
    try:
        config = dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a config: {error}") from error
    families = {"normtx": None, **{family.model_type: family for family in FAMILIES}}
    model_type = config.get("model_type", "")
    if model_type not in families:
        raise ValueError(f"model_type is {model_type}, and normtx has only {', '.join(families)}")
    family = families[model_type]
    if "normtx" in config:
        return family, config["normtx"]

    # Release 1.0.0 exported the characters alone.
    if not family or not (folder / "characters.json").exists():
        raise ValueError(
            f"{folder} did not come from export.py: it has no normtx in its config.json, and no "
            "characters.json"
        )
    characters = [ord(each) for each in json.loads((folder / "characters.json").read_bytes())]
    settings = {key: values[0] for key, values in family.needs().items()}
    return family, {"metadata": to_metadata(configure(**settings)), "characters": characters}


def load_folder(folder: Path, family: Family | None) -> Any:
    """Transformers would draw at random a weight that is missing or misshapen."""
    loader = AutoModelForCausalLM if family else NormtxForCausalLM
    try:
        theirs, report = loader.from_pretrained(
            folder,
            dtype=torch.float32,
            local_files_only=True,
            trust_remote_code=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            attn_implementation="eager",  # the only one that applies Gemma's cap
        )
    except Exception as error:  # it has no one class for a config or file that is wrong
        raise ValueError(f"Transformers cannot load {folder}: {error}") from error
    if report["missing_keys"]:
        raise ValueError(f"the weight {min(report['missing_keys'])} is missing")
    if report["unexpected_keys"]:
        raise ValueError(f"the weight {min(report['unexpected_keys'])} has no place in the model")
    if report["mismatched_keys"]:
        name = min(report["mismatched_keys"])[0]
        raise ValueError(f"the weight {name} does not have the shape that config.json gives")
    for name, weight in theirs.state_dict().items():
        if not weight.isfinite().all():
            raise ValueError(f"the weight {name} is not finite")
    return theirs.eval()


def our_model(family: Family, theirs: Any, origin: dict[str, Any]) -> Transformer:
    """It follows the settings that normtx has, and leaves out the row of a padding token."""
    with torch.device("meta"):
        exported = model_for(origin["metadata"])
    vocab = len(origin["characters"])
    table = theirs.get_input_embeddings().weight
    state = theirs.state_dict()
    settings = family.our_settings(theirs.config, state)
    settings |= {"vocab": vocab, "tie": torch.equal(theirs.lm_head.weight, table)}
    config = changed(exported.config, settings)
    check(config)

    model = build(config, draw=False)
    model.metadata = exported.metadata
    model.characters = origin["characters"]
    weights = family.our_weights(config, state)
    for name in weights.keys() & {"embed.weight", "head.weight"}:
        weights[name] = weights[name][:vocab]
    set_weights(model, weights)
    return model.eval()


def likely_causes(found: Any, wanted: Any) -> list[str]:
    """The entries in which a config differs from the export's, but for clerical ones"""
    clerical = {"normtx", "use_cache", "vocab_size", *PretrainedConfig().to_dict()}
    usual = wanted.to_dict()
    return [
        f"{key} is {value}"
        for key, value in found.to_dict().items()
        if value != usual.get(key) and key not in clerical and not key.endswith("_token_id")
    ]


@torch.no_grad()
def check_logits(family: Family, theirs: Any, model: Transformer) -> None:
    """The last token is read as in generation, since some settings act only there."""
    c = model.config
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randint(c.vocab, (max(1, 256 // c.context), c.context), generator=generator)
    if c.context == 1:
        logits = theirs(tokens).logits
    else:
        first = theirs(tokens[:, :-1], use_cache=True)
        last = theirs(tokens[:, -1:], past_key_values=first.past_key_values, use_cache=True)
        logits = torch.cat([first.logits, last.logits], 1)

    ours = model(tokens)
    gap = (logits[..., : c.vocab] - ours).abs().max().item()
    if not gap <= TOLERANCE * ours.abs().max().item():
        causes = ", ".join(likely_causes(theirs.config, their_config(family, c)))
        raise ValueError(
            f"normtx cannot compute this model: its logits would be off by {gap:.2g}"
            + (f". In config.json, {causes}" if causes else "")
        )


def bring_back(folder: Path, out: Path) -> None:
    if out.exists():
        raise ValueError(f"{out} exists; remove it or choose another name")
    family, origin = read_origin(folder)
    check_code(folder, origin.get("code", {}))
    theirs = load_folder(folder, family)

    vocab = len(origin["characters"])
    rows = theirs.config.vocab_size
    pads = check_tokenizer(folder, origin["characters"], rows if family else rows + 1)
    if rows != vocab and not (rows == vocab + 1 and (pads or theirs.config.pad_token_id == vocab)):
        raise ValueError(f"vocab_size is {rows}, and the export had {vocab} characters")

    model = our_model(family, theirs, origin) if family else theirs.model
    if family:
        check_logits(family, theirs, model)
    save(model, out)
    count = sum(p.numel() for p in model.parameters())
    print(f"{type(theirs).__name__}: {count} parameters, saved to {out}")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="the checkpoint, a new file")
    add_extra_flag(parser)
    args = parser.parse_args(arguments)
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    with plain_errors():
        run_extras(args.extra)
        bring_back(args.folder, args.out)
