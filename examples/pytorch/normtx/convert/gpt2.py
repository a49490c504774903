"""GPT-2, to Transformers and back.

Its matrices are [in, out], q, k and v are one matrix, and it always has biases.
"""

from typing import Any

import torch

from ..checkpoint import Tensors
from ..config import Config

# Their layers within a block, and the ones of ours that each joins
BLOCK = {
    "ln_1": ["attn.in"],
    "attn.c_attn": ["attn.q", "attn.k", "attn.v"],
    "attn.c_proj": ["attn.o"],
    "ln_2": ["mlp.in"],
    "mlp.c_fc": ["mlp.up"],
    "mlp.c_proj": ["mlp.down"],
}


def layers(c: Config) -> dict[str, list[str]]:
    joined = {"transformer.ln_f": ["final"]}
    for i in range(c.layers):
        for theirs, ours in BLOCK.items():
            joined[f"transformer.h.{i}.{theirs}"] = [f"blocks.{i}.{name}" for name in ours]
    return joined


class Gpt2:
    model_type = "gpt2"

    def needs(self) -> dict[str, tuple[Any, ...]]:
        return {
            "placement": ("pre",),
            "qk_norm": ("none",),
            "norm": ("layer",),
            "pos": ("learned",),
            "act": ("gelu",),
            "kv_heads": (0,),
            "head_size": (0,),
            "attention_cap": (0,),
            "logit_cap": (0,),
        }

    def their_settings(self, c: Config) -> dict[str, Any]:
        return {
            "n_embd": c.width,
            "n_inner": c.ff,
            "n_layer": c.layers,
            "n_head": c.heads,
            "n_positions": c.context,
            "layer_norm_epsilon": c.eps,
            "activation_function": "gelu_new",
            "attn_pdrop": c.dropout,
            "embd_pdrop": c.dropout,
            "resid_pdrop": c.dropout,
        }

    def our_settings(self, theirs: Any, state: Tensors) -> dict[str, Any]:
        settings = {
            "width": theirs.n_embd,
            "ff": theirs.n_inner or 4 * theirs.n_embd,
            "layers": theirs.n_layer,
            "heads": theirs.n_head,
            "context": theirs.n_positions,
            "eps": theirs.layer_norm_epsilon,
            "dropout": theirs.resid_pdrop,
        }
        # A model without biases left with zeros in their place, and training moves those.
        if any(w.any() for name, w in state.items() if name.endswith(".bias")):
            settings["bias"] = 1
        return settings

    def their_weights(self, c: Config, weights: Tensors) -> Tensors:
        state = {
            "transformer.wte.weight": weights["embed.weight"],
            "transformer.wpe.weight": weights["pos.weight"],
            "lm_head.weight": weights["embed.weight" if c.tie else "head.weight"],
        }
        for theirs, ours in layers(c).items():
            if ".ln_" in theirs:
                weight = weights[f"{ours[0]}.gain"] + c.zero_centred
            else:
                weight = torch.cat([weights[f"{name}.weight"] for name in ours]).t()
            state[f"{theirs}.weight"] = weight
            if c.bias:
                state[f"{theirs}.bias"] = torch.cat([weights[f"{name}.bias"] for name in ours])
            else:
                state[f"{theirs}.bias"] = torch.zeros(weight.shape[-1])
        return state

    def our_weights(self, c: Config, state: Tensors) -> Tensors:
        weights = {
            "embed.weight": state["transformer.wte.weight"],
            "pos.weight": state["transformer.wpe.weight"],
        }
        if not c.tie:
            weights["head.weight"] = state["lm_head.weight"]
        for theirs, ours in layers(c).items():
            matrices = state[f"{theirs}.weight"].t().chunk(len(ours))
            biases = state[f"{theirs}.bias"].chunk(len(ours))
            for name, matrix, bias in zip(ours, matrices, biases, strict=True):
                if ".ln_" in theirs:
                    weights[f"{name}.gain"] = matrix - c.zero_centred
                else:
                    weights[f"{name}.weight"] = matrix
                if c.bias:
                    weights[f"{name}.bias"] = bias
        return weights
