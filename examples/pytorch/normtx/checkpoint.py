"""Reads and writes the header's checkpoints. manual/checkpoints.md has the format."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from .catalog import build
from .metadata import from_metadata, to_metadata
from .model import Transformer

Tensors = dict[str, Tensor]
Name = str | os.PathLike[str]

OF_THE_SPLIT = ("text.val", "text.val_fraction", "text.shuffle")  # true of one run alone


def read_metadata(path: Name) -> dict[str, str]:
    """A checkpoint's metadata. For any other file, or none, it is empty."""
    try:
        with safe_open(path, "pt") as file:
            metadata: dict[str, str] = file.metadata() or {}
    except (OSError, SafetensorError):
        return {}
    return metadata if "normtx" in metadata else {}


def read_tensors(path: Name, prefix: str = "") -> Tensors:
    """Those whose names begin so. Under the empty prefix that is all but the optimizer's state."""
    with safe_open(path, "pt") as file:
        names = [name for name in file.keys() if name.startswith(prefix)]
        wanted = [name for name in names if prefix or not name.startswith(("train.", "test."))]
        return {name: file.get_tensor(name) for name in wanted}


def write_whole(path: Name, content: bytes) -> None:
    """It writes beside the file and renames, so the old one stays whole if anything goes wrong."""
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


# ---- A model's tensors ----


def weights_of(model: Transformer) -> Tensors:
    """The state_dict, but that a shared norm's buffer mean_2 is mean.2 in a checkpoint"""
    buffers = dict(model.named_buffers())
    return {
        re.sub(r"_(\d+)$", r".\1", name) if name in buffers else name: tensor
        for name, tensor in model.state_dict().items()
    }


@torch.no_grad()
def set_weights(model: Transformer, tensors: Mapping[str, Tensor]) -> None:
    """A running statistic may be absent. A later use of a shared norm then takes the first's."""
    weights = weights_of(model)
    parameters = dict(model.named_parameters())
    for name in sorted(tensors.keys() - weights.keys()):
        if not name.startswith(("train.", "text.", "test.")):
            raise ValueError(f"unknown tensor '{name}'")

    for name, weight in weights.items():
        if name in parameters and name not in tensors:
            raise ValueError(f"tensor {name} is missing")
        saved = tensors.get(name, tensors.get(name.rpartition(".")[0], weight))
        if saved.shape != weight.shape:
            shape = list(weight.shape)
            raise ValueError(
                f"tensor {name} does not have the shape {shape} that the settings give"
            )
        if not saved.isfinite().all():
            raise ValueError(f"tensor {name} is not finite")
        weight.copy_(saved)


def metadata_of(model: Transformer) -> dict[str, str]:
    own = {f"text.{key}": text for key, text in model.metadata.items()}
    return to_metadata(model.config) | own


def model_for(
    metadata: Mapping[str, str], for_training: bool = False, draw: bool = False
) -> Transformer:
    """The model that a checkpoint's metadata describes, still without its weights"""
    model = build(from_metadata(metadata, for_training), draw)
    model.metadata = {key[5:]: text for key, text in metadata.items() if key.startswith("text.")}
    return model


def image_of(model: Transformer, metadata: Mapping[str, str], more: Tensors | None = None) -> bytes:
    """A checkpoint's bytes"""
    tensors = {}
    for name, tensor in (weights_of(model) | (more or {})).items():
        tensors[name] = tensor.detach().to("cpu", torch.float32).contiguous()
        if not tensors[name].isfinite().all():
            raise ValueError(f"{name} is not finite")
    if model.characters:
        check_characters(model)
        tensors["text.vocab"] = torch.tensor(model.characters, dtype=torch.int32)
    image: bytes = safetensors.torch.save(tensors, dict(metadata))
    return image


def check_characters(model: Transformer) -> None:
    characters = model.characters
    if len(characters) != model.config.vocab or characters != sorted(set(characters)):
        raise ValueError(f"the vocabulary is not {model.config.vocab} ascending code points")


def portable_metadata(model: Transformer) -> dict[str, str]:
    """Without what train noted of its run, which is no longer true after training elsewhere"""
    metadata = metadata_of(model)
    if model.config.note.startswith("text="):
        metadata |= to_metadata(replace(model.config, note=""))
    return {key: text for key, text in metadata.items() if key not in OF_THE_SPLIT}


# ---- Files ----


def load(path: Name, for_training: bool = False) -> Transformer:
    """A checkpoint's model, on the CPU and in evaluation mode.

    With for_training, it refuses an optimizer or a schedule that has no PyTorch version.
    """
    Path(path).open("rb").close()  # for the system's own words, if that fails
    try:
        model = model_for(read_metadata(path), for_training)
        tensors = read_tensors(path)
        set_weights(model, tensors)
        if "text.vocab" in tensors:
            model.characters = tensors["text.vocab"].tolist()
            check_characters(model)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return model.eval()


def save(model: nn.Module, path: Name) -> None:
    """Writes the weights as a checkpoint for the header, in float32.

    The model may be on any device, or inside DistributedDataParallel or torch.compile. It replaces
    an earlier checkpoint at that path, but no other kind of file.
    """
    inner = next((each for each in model.modules() if isinstance(each, Transformer)), None)
    if inner is None:
        raise ValueError(f"a {type(model).__name__} is not a normtx model")
    if Path(path).exists() and not Path(path).is_file():
        raise ValueError(f"cannot write {path}: it is not a regular file")
    if Path(path).exists() and Path(path).stat().st_size and not read_metadata(path):
        raise ValueError(f"writing {path} would replace a file that is not a checkpoint")
    write_whole(path, image_of(inner, portable_metadata(inner)))
