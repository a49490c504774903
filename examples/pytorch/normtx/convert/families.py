"""Chooses the Transformers model that has a checkpoint's mathematics, and builds it."""

from dataclasses import replace
from typing import Any

from transformers import AutoConfig, AutoModelForCausalLM

from ..checkpoint import Tensors
from ..config import Config
from ..model import Transformer
from ..norms import NORMS, RMSNorm
from ..placements import BUILT_IN
from .gpt2 import Gpt2
from .llama import LIKE_LLAMA, LikeLlama

Family = LikeLlama | Gpt2
FAMILIES: list[Family] = [*LIKE_LLAMA, Gpt2()]
ALL_NEED = {"arch": ("transformer",), "share": (0,), "embed_rank": (0,), "weight_norm": (0,)}

# Only eager attention applies Gemma's cap on the scores, and save_pretrained forgets which kind was
# asked for. It does keep these two entries, which give that setting a name that is saved.
ALWAYS_EAGER = {"attribute_map": {"_attn_implementation": "attention"}, "attention": "eager"}


def fits(family: Family, c: Config) -> bool:
    if c.kv_heads == c.heads:
        c = replace(c, kv_heads=0)
    if c.head_size * c.heads == c.width:
        c = replace(c, head_size=0)
    return all(getattr(c, key) in values for key, values in (family.needs() | ALL_NEED).items())


def family_of(model: Transformer) -> Family | None:
    """A user's placement or norm may have the name of a built-in one, but not its mathematics."""
    c = model.config
    if model.placement not in BUILT_IN or NORMS[c.norm].__module__ != RMSNorm.__module__:
        return None
    return next((family for family in FAMILIES if fits(family, c)), None)


def their_config(family: Family, c: Config) -> Any:
    return AutoConfig.for_model(
        family.model_type,
        vocab_size=c.vocab,
        tie_word_embeddings=bool(c.tie),
        bos_token_id=None,
        eos_token_id=None,
        pad_token_id=None,
        **family.their_settings(c),
        **(ALWAYS_EAGER if c.attention_cap else {}),
    )


def their_model(family: Family, c: Config, weights: Tensors) -> Any:
    model = AutoModelForCausalLM.from_config(their_config(family, c))
    model.load_state_dict(family.their_weights(c, weights))
    return model.eval()
