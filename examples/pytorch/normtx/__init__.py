"""normtx.h's Transformers as PyTorch modules. examples/manual/pytorch.md is the manual.

    model = normtx.load("my.safetensors").to("cuda")    # an nn.Module; model(tokens) gives logits
    normtx.save(model, "back.safetensors")

To read the model, start with model.py and placements.py.
"""

from .block import EMBEDDING, FINAL, NO_NORMS, ON_SPHERE, Block, Param, Placement
from .catalog import add_norm, add_placement, configure, create
from .checkpoint import load, save
from .config import Config, Setting
from .forward import Pass
from .functions import unit
from .model import Transformer
from .norms import Norm
from .text import decode, encode, generate

__all__ = [
    "EMBEDDING",
    "FINAL",
    "NO_NORMS",
    "ON_SPHERE",
    "Block",
    "Config",
    "Norm",
    "Param",
    "Pass",
    "Placement",
    "Setting",
    "Transformer",
    "add_norm",
    "add_placement",
    "configure",
    "create",
    "decode",
    "encode",
    "generate",
    "load",
    "save",
    "unit",
]
