"""The three ways in which a run begins: anew, by --resume and by --init."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..catalog import build, changed, check, configure, suggested
from ..checkpoint import load, read_metadata, weights_of
from ..config import EXTRA_RECIPE, FIELDS, GROUPS, RECIPE, Config, as_text
from ..metadata import model_settings
from ..model import Transformer
from ..optimizers import learning_rate
from ..zoo import SENTINELS
from .command import WrongCall, as_wrong_call, notice
from .corpus import Corpus, load_corpus
from .flags import Command
from .note import saved_run
from .saving import checkpoint_to_resume
from .split import USUAL_FRACTION, DataOptions

FIRST_SENTINEL = 0x10FFF0  # T5's own tokens are private-use characters


@dataclass
class Start:
    model: Transformer
    corpus: Corpus
    resumed: str | None = None  # the checkpoint that has the optimizer's state


# ---- The data ----


def data_options(
    command: Command, remembered: dict[str, str], fingerprint: str = ""
) -> DataOptions:
    """As a checkpoint read its own data, unless flags say otherwise"""
    given = command.given
    lines = bool(given.get("lines", remembered.get("lines") == "1"))
    fraction = given.get("val_fraction", float(remembered.get("val_fraction", USUAL_FRACTION)))
    shuffle = bool(given.get("shuffle", remembered.get("shuffle", str(int(lines))) == "1"))
    force = bool(command.number("force_text"))
    return DataOptions(
        lines, given.get("val"), fraction, shuffle, force, int(fingerprint or "0", 16)
    )


def remember_data(model: Transformer, options: DataOptions) -> None:
    """Only what is not usual is saved, so that absence means the default."""
    fraction = options.val_fraction
    entries = {
        "lines": "1" if options.lines else "",
        "val": "1" if options.val else "",
        "val_fraction": f"{fraction:.17g}" if fraction != USUAL_FRACTION else "",
        "shuffle": str(int(options.shuffle)) if options.shuffle != options.lines else "",
    }
    kept = {key: text for key, text in model.metadata.items() if key not in entries}
    model.metadata = kept | {key: text for key, text in entries.items() if text}


def new_model(config: Config, characters: set[int]) -> Transformer:
    if config.arch == "t5":
        characters = characters | set(range(FIRST_SENTINEL, FIRST_SENTINEL + SENTINELS))
    model = build(replace(config, vocab=len(characters)))
    model.characters = sorted(characters)
    return model


def start_anew(command: Command) -> Start:
    with as_wrong_call():
        config = configure(**command.settings)
    corpus = load_corpus(command.files, data_options(command, {}))
    count = len(corpus.characters)
    if "vocab" in command.settings and config.vocab != count:
        raise WrongCall(
            f"vocab comes from the text, which has {count} characters, not {config.vocab}"
        )
    return Start(new_model(config, set(corpus.characters)), corpus)


# ---- From a checkpoint ----


def fresh_recipe(c: Config, optimizer: str) -> Config:
    """What a new run of this placement and architecture would have under this optimizer"""
    return configure(placement=c.placement, arch=c.arch, optimizer=optimizer)


def inherited_config(saved: Config, flags: dict[str, str], may_change: tuple[str, ...]) -> Config:
    """A checkpoint's settings under the flags. A new optimizer brings its own rates."""
    optimizer = flags.get("optimizer", saved.optimizer)
    with as_wrong_call():
        anew: dict[str, object] = {}
        if optimizer != saved.optimizer:
            suggestions = suggested("optimizer", saved.optimizer) | suggested(
                "optimizer", optimizer
            )
            fresh = fresh_recipe(saved, optimizer)
            anew = {key: getattr(fresh, key) for key in ("lr", "final_lr", *suggestions)}
        config = changed(saved, anew | flags)

        was = model_settings(saved) | {"optimizer": saved.optimizer}
        asked = model_settings(config) | {"optimizer": config.optimizer}
        for key, value in was.items():
            if key not in may_change and asked.get(key) != value:
                old, new = as_text(value), as_text(asked[key])
                raise ValueError(f"{key} is {old} in this model and cannot become {new}")
        check(config)
    return config


def open_model(path: str, for_training: bool) -> Transformer:
    model = load(path, for_training)
    for key in ("optimizer", "schedule"):
        now = getattr(model.config, key)
        if (then := read_metadata(path).get(f"train.{key}", now)) != now:
            notice(f"{path} was trained with the {key} '{then}', for which {now} stands in here")
    if not model.characters:
        raise ValueError(f"{path} has no text.vocab, so it cannot read or write text")
    return model


def read_data_for(command: Command, model: Transformer, path: str) -> Corpus:
    options = data_options(command, model.metadata, saved_run(path).note.text)
    return load_corpus(command.files, options, model.characters)


def resume(command: Command, asked: str) -> Start:
    with as_wrong_call():
        steps = FIELDS["steps"].read("steps", command.settings.get("steps", 1))
    path = checkpoint_to_resume(asked, steps if "steps" in command.settings else 0)
    model = open_model(path, for_training=True)
    if saved_run(path).step < 0:
        raise WrongCall(
            f"{path} has only weights, without the optimizer's state, so it cannot be resumed; to "
            "start a new run from its weights, use --init"
        )
    before = model.config
    model.config = inherited_config(before, command.settings, may_change=())
    model.updates = saved_run(path).step

    corpus = read_data_for(command, model, path)
    if corpus.options.trained_on not in (0, corpus.split.fingerprint):
        if "val" in model.metadata and not corpus.options.val:
            raise ValueError(f"{path} was validated on a text of its own; give that --val again")
        raise ValueError(
            f"{path} was trained on a different text than {corpus.name}, or with other --lines or "
            "validation flags; to start from its weights, use --init"
        )

    old, new = learning_rate(before, model.updates), learning_rate(model.config, model.updates)
    if model.updates and old != new:
        moves = f"the new schedule moves the rate at step {model.updates + 1}"
        notice(f"{moves} from {old:.3g} to {new:.3g}")
    return Start(model, corpus, path)


@torch.no_grad()
def inherit_weights(model: Transformer, old: Transformer) -> None:
    """A tensor may have grown by a row or an entry for each new character, and in no other way."""
    token_of = {character: token for token, character in enumerate(model.characters)}
    places = torch.tensor([token_of[character] for character in old.characters])
    targets: dict[str, Tensor] = weights_of(model)
    for name, source in weights_of(old).items():
        target = targets[name]
        if target.shape == source.shape:
            target.copy_(source)
        elif name in ("embed.weight", "head.weight", "head.s_z"):
            target[places] = source
        else:
            raise WrongCall(
                f"context is {old.config.context} in this model and cannot become "
                f"{model.config.context}: the shape of {name}, {list(source.shape)}, would be "
                f"{list(target.shape)}"
            )


def notice_inherited(config: Config, flags: dict[str, str]) -> None:
    """Names the training settings that no flag gave and that a new run would not have."""
    fresh = fresh_recipe(config, config.optimizer)
    keys = ["dropout", *(key for key in FIELDS if GROUPS[key] in (RECIPE, EXTRA_RECIPE))]
    unusual = [
        key for key in keys if key == "optimizer" or getattr(config, key) != getattr(fresh, key)
    ]
    named = [key for key in unusual if key not in flags and key not in ("note", "shards")]
    if named:
        inherited = " ".join(f"--{key} {as_text(getattr(config, key))}" for key in named)
        notice(f"these training settings are inherited from it: {inherited}")


def start_from(command: Command, path: str) -> Start:
    old = open_model(path, for_training=False)
    config = inherited_config(old.config, command.settings, ("dropout", "context", "optimizer"))
    corpus = read_data_for(command, old, path)
    model = new_model(config, {*old.characters, *corpus.characters})
    inherit_weights(model, old)
    notice(
        f"starting from the weights of {path}, with a new optimizer and schedule; "
        f"{model.config.vocab - old.config.vocab} new characters join its vocabulary of "
        f"{old.config.vocab}, with fresh embeddings"
    )
    notice_inherited(config, command.settings)
    return Start(model, corpus)


def start_training(command: Command) -> Start:
    resumed, init = command.path("resume"), command.path("init")
    if resumed is not None:
        start = resume(command, resumed)
    else:
        start = start_anew(command) if init is None else start_from(command, init)
    if start.model.config.arch == "t5" and start.corpus.options.lines:
        raise WrongCall("t5 makes its own examples from a running text, so it has no --lines")
    remember_data(start.model, start.corpus.options)
    return start
