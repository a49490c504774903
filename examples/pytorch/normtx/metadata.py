"""A Config as the strings in a checkpoint's metadata. manual/checkpoints.md has the format."""

from collections.abc import Mapping
from typing import Any

from .catalog import CHOICES, OF_THE_MODEL, changed, check, declared, suggested
from .config import BASIC, EXTRA, EXTRA_RECIPE, FIELDS, GROUPS, RECIPE, Config, as_text


def key_of(name: str) -> str:
    return f"train.{name}" if GROUPS[name] in (RECIPE, EXTRA_RECIPE) else name


def own_keys(c: Config) -> dict[str, str]:
    """Each declared setting's name, and its key"""
    of_model = declared(c, OF_THE_MODEL)
    return {name: f"own.{name}" if name in of_model else f"train.own.{name}" for name in c.own}


def model_settings(c: Config) -> dict[str, Any]:
    """Those that are fixed once a model is created"""
    settings = {name: getattr(c, name) for name in FIELDS if GROUPS[name] in (BASIC, EXTRA)}
    return settings | {name: c.own[name] for name in declared(c, OF_THE_MODEL)}


def to_metadata(c: Config) -> dict[str, str]:
    metadata = {"normtx": "1"}
    for name, setting in FIELDS.items():
        if GROUPS[name] in (BASIC, RECIPE) or getattr(c, name) != setting.initial:
            metadata[key_of(name)] = as_text(getattr(c, name))
    return metadata | {key: as_text(c.own[name]) for name, key in own_keys(c).items()}


def from_metadata(metadata: Mapping[str, str], for_training: bool = False) -> Config:
    """It refuses a setting that it does not know, since that could change what the model means.

    Weights are of use without the optimizer or the schedule of someone's own that trained them.
    So unless they are for_training, the default stands in for those.
    """
    if metadata.get("normtx") != "1":
        raise ValueError("it is not a normtx checkpoint of format 1")
    given = {name: metadata[key_of(name)] for name in FIELDS if key_of(name) in metadata}
    for name in FIELDS:
        if GROUPS[name] == BASIC and name not in given:
            raise ValueError(f"{name} is missing")
    for name in ("optimizer", "schedule"):
        if not for_training and given.get(name) not in CHOICES[name]:
            given.pop(name, None)

    usual = suggested("placement", given["placement"])  # for a missing recipe
    usual = {name: text for name, text in usual.items() if GROUPS.get(name) != EXTRA}
    c = changed(Config(), usual | given)
    own = own_keys(c)
    c = changed(c, {name: metadata[key] for name, key in own.items() if key in metadata})
    check(c)

    known = {"normtx", "format", *given, *own.values()}
    for key in metadata.keys() - known:
        if not key.startswith(("train.", "text.", "test.")):
            raise ValueError(f"unknown setting '{key}'")
    return c
