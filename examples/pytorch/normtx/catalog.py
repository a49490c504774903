"""Everything that has a name, and the way from settings to a checked Config and a new model."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from .block import Placement
from .config import FIELDS, Config, Setting
from .functions import GATED, PLAIN
from .model import Transformer
from .norms import NORMS, Norm
from .optimizers import OPTIMIZERS, SCHEDULES
from .placements import PLACEMENTS
from .zoo import ARCHS

# The choices that can declare settings of their own. The first three belong to the model.
DECLARERS: dict[str, Mapping[str, Any]] = {
    "placement": PLACEMENTS,
    "norm": NORMS,
    "arch": ARCHS,
    "optimizer": OPTIMIZERS,
    "schedule": SCHEDULES,
}
OF_THE_MODEL = ("placement", "norm", "arch")
FORMS = ("vector", "scalar", "fixed")
CHOICES: dict[str, Collection[str]] = {
    **DECLARERS,
    "act": [*PLAIN, *GATED],
    "pos": ("rope", "learned", "sinusoidal", "t5", "none"),
    "qk_norm": ("none", "head", "full"),
    **{f"{scale}_form": FORMS for scale in ("alpha", "s_qk", "s_uv", "s_z")},
}


def add_placement(placement: Placement) -> None:
    """Makes a placement of your own a choice. It hides a built-in one of the same name."""
    PLACEMENTS[placement.name] = placement


def add_norm(name: str, norm: type[Norm]) -> None:
    """The same for a norm"""
    NORMS[name] = norm


def declared(c: Config, keys: Collection[str] = DECLARERS) -> dict[str, Setting]:
    """The settings that the config's choices declare"""
    chosen = [DECLARERS[key][getattr(c, key)] for key in keys]
    return {name: setting for entry in chosen for name, setting in entry.settings.items()}


def all_declared() -> dict[str, Setting]:
    entries = [entry for table in DECLARERS.values() for entry in table.values()]
    return {name: setting for entry in entries for name, setting in entry.settings.items()}


def chosen(key: str, name: str) -> str:
    if name not in CHOICES[key]:
        twin = "; give yours a Python twin" if key in ("placement", "norm") else ""
        known = ", ".join(CHOICES[key])
        raise ValueError(f"{key} '{name}' has no PyTorch version{twin}. The choices are {known}")
    return name


def changed(c: Config, settings: Mapping[str, object]) -> Config:
    """c with other values, which may be text. One that no choice of c declares has no effect."""
    values = {key: FIELDS[key].read(key, v) for key, v in settings.items() if key in FIELDS}
    for key in values.keys() & CHOICES.keys():
        chosen(key, values[key])
    for key in settings.keys() - FIELDS.keys() - all_declared().keys():
        raise ValueError(f"unknown setting '{key}'")

    c = replace(c, **values)
    given = {**c.own, **settings}
    own = {key: s.read(key, given.get(key, s.initial)) for key, s in declared(c).items()}
    return replace(c, own=own)


def suggested(key: str, name: str) -> dict[str, str]:
    """The settings that suit a placement, an architecture or an optimizer"""
    words = DECLARERS[key][chosen(key, name)].defaults.split()
    return dict(word.split("=", 1) for word in words)


def usual_ff(c: Config) -> int:
    """4 width; or for a gated MLP, which has a third matrix, 8/3 width, in eights from 64 up"""
    if c.act not in GATED:
        return 4 * c.width
    return (8 * c.width + 1) // 3 if c.width < 64 else (c.width + 1) // 3 * 8


def check(c: Config) -> None:
    """Raises ValueError unless the settings fit together."""
    if why := ARCHS[c.arch].refuse(c):
        raise ValueError(f"arch {c.arch}: {why}")
    refuse = PLACEMENTS[c.placement].refuse
    if refuse and (why := refuse(c)):
        raise ValueError(f"placement {c.placement}: {why}")
    if not c.head_size and c.width % c.heads:
        raise ValueError(f"width {c.width} does not divide into {c.heads} heads")
    if c.heads % c.groups:
        raise ValueError(f"{c.heads} heads do not divide into kv_heads {c.kv_heads}")
    if c.pos == "rope" and c.per_head % 2:
        raise ValueError(f"pos rope needs an even head size, not {c.per_head}")
    if c.pos == "sinusoidal" and c.width % 2:
        raise ValueError(f"pos sinusoidal needs an even width, not {c.width}")


def configure(**settings: object) -> Config:
    """The settings of a new run. They have the names and the defaults of train's flags."""
    defaults: dict[str, object] = {}
    for key in ("placement", "arch", "optimizer"):
        defaults |= suggested(key, str(settings.get(key, FIELDS[key].initial)))
    c = changed(Config(), defaults | settings)
    c = replace(c, ff=c.ff or usual_ff(c))
    check(c)
    return c


def build(config: Config, draw: bool = True) -> Transformer:
    return ARCHS[config.arch](config, draw)


def create(**settings: object) -> Transformer:
    """A new model, with the first weights that the header gives it for the same seed"""
    return build(configure(**settings))
