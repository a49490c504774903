"""Llama and its relatives, to Transformers and back. They differ in where their norms are."""

from dataclasses import dataclass
from typing import Any

from ..checkpoint import Tensors
from ..config import Config

GATES = {"swiglu": "silu", "geglu": "gelu_pytorch_tanh", "reglu": "relu"}

# Our names within a block, and theirs
MATRICES = {
    "attn.q": "self_attn.q_proj",
    "attn.k": "self_attn.k_proj",
    "attn.v": "self_attn.v_proj",
    "attn.o": "self_attn.o_proj",
    "mlp.gate": "mlp.gate_proj",
    "mlp.up": "mlp.up_proj",
    "mlp.down": "mlp.down_proj",
}
PRE_NORMS = {"attn.in": "input_layernorm", "mlp.in": "post_attention_layernorm"}
INPUT_NORMS = {"attn.in": "input_layernorm", "mlp.in": "pre_feedforward_layernorm"}
OUTPUT_NORMS = {"attn.out": "post_attention_layernorm", "mlp.out": "post_feedforward_layernorm"}
QK_NORMS = {"attn.q_norm": "self_attn.q_norm", "attn.k_norm": "self_attn.k_norm"}


@dataclass
class LikeLlama:
    model_type: str  # Transformers' name
    placements: tuple[str, ...]  # ours; after the first, those that only start from other values
    qk_norm: str  # ours
    norms: dict[str, str]  # our names for a block's norms, and theirs
    caps: tuple[str, ...] = ()  # the soft caps that Transformers applies in it

    @property
    def is_gemma(self) -> bool:
        """Gemma stores gain - 1, and multiplies its embedding by sqrt(width)."""
        return self.model_type.startswith("gemma")

    @property
    def activation_key(self) -> str:
        return "hidden_activation" if self.is_gemma else "hidden_act"

    def needs(self) -> dict[str, tuple[Any, ...]]:
        """The values that our settings may have, if it is to be the same function."""
        needs: dict[str, tuple[Any, ...]] = {
            "placement": self.placements,
            "qk_norm": (self.qk_norm,),
            "norm": ("rms",),
            "pos": ("rope",),
            "act": tuple(GATES),
            "bias": (0,),
        }
        return needs | {cap: (0,) for cap in ("attention_cap", "logit_cap") if cap not in self.caps}

    def their_settings(self, c: Config) -> dict[str, Any]:
        settings: dict[str, Any] = {
            "hidden_size": c.width,
            "intermediate_size": c.ff,
            "num_hidden_layers": c.layers,
            "num_attention_heads": c.heads,
            "num_key_value_heads": c.groups,
            "head_dim": c.per_head,
            "max_position_embeddings": c.context,
            "rms_norm_eps": c.eps,
            "attention_dropout": c.dropout,
            self.activation_key: GATES[c.act],
        }
        if self.is_gemma:
            # Its sliding layers have our RoPE base, and so long a window hides nothing.
            settings["layer_types"] = ["sliding_attention"] * c.layers
            settings["sliding_window"] = c.context + 1
            settings["query_pre_attn_scalar"] = c.per_head
            settings["attn_logit_softcapping"] = c.attention_cap or None
            settings["final_logit_softcapping"] = c.logit_cap or None
        return settings

    def our_settings(self, theirs: Any, state: Tensors) -> dict[str, Any]:
        activation = getattr(theirs, self.activation_key)
        acts = [ours for ours, name in GATES.items() if name == activation]
        if not acts:
            known = ", ".join(GATES.values())
            raise ValueError(f"{self.activation_key} is {activation}, and normtx has only {known}")
        heads = theirs.num_attention_heads
        is_usual = theirs.head_dim * heads == theirs.hidden_size
        settings = {
            "width": theirs.hidden_size,
            "ff": theirs.intermediate_size,
            "layers": theirs.num_hidden_layers,
            "heads": heads,
            "head_size": 0 if is_usual else theirs.head_dim,
            "kv_heads": 0 if theirs.num_key_value_heads == heads else theirs.num_key_value_heads,
            "context": theirs.max_position_embeddings,
            "eps": theirs.rms_norm_eps,
            "dropout": theirs.attention_dropout,
            "act": acts[0],
        }
        if "attention_cap" in self.caps:
            settings["attention_cap"] = theirs.attn_logit_softcapping or 0.0
        if "logit_cap" in self.caps:
            settings["logit_cap"] = theirs.final_logit_softcapping or 0.0
        return settings

    def names(self, c: Config) -> dict[str, str]:
        """Our name for each parameter, and theirs."""
        names = {"embed.weight": "model.embed_tokens.weight", "final.gain": "model.norm.weight"}
        if not c.tie:
            names["head.weight"] = "lm_head.weight"
        for i in range(c.layers):
            for ours, theirs in MATRICES.items():
                names[f"blocks.{i}.{ours}.weight"] = f"model.layers.{i}.{theirs}.weight"
            for ours, theirs in self.norms.items():
                names[f"blocks.{i}.{ours}.gain"] = f"model.layers.{i}.{theirs}.weight"
        return names

    def scale_and_shift(self, c: Config, name: str) -> tuple[float, float]:
        """Their parameter is ours times the first number, plus the second.

        Gemma's table is ours over sqrt(width). A head that is tied to it is too small by as much,
        and the final gain makes up for that.
        """
        root = c.width**0.5 if self.is_gemma else 1.0
        if name == "embed.weight":
            return 1 / root, 0.0
        if not name.endswith(".gain"):
            return 1.0, 0.0
        scale = root if name == "final.gain" and c.tie else 1.0
        return scale, scale * c.zero_centred - int(self.is_gemma)

    def their_weights(self, c: Config, weights: Tensors) -> Tensors:
        state = {}
        for ours, theirs in self.names(c).items():
            scale, shift = self.scale_and_shift(c, ours)
            state[theirs] = weights[ours] * scale + shift
        if c.tie:
            state["lm_head.weight"] = state["model.embed_tokens.weight"]
        return state

    def our_weights(self, c: Config, state: Tensors) -> Tensors:
        weights = {}
        for ours, theirs in self.names(c).items():
            scale, shift = self.scale_and_shift(c, ours)
            weights[ours] = (state[theirs] - shift) / scale
        return weights


SANDWICHES = ("sandwich", "depth-sandwich")
SANDWICH_NORMS = INPUT_NORMS | OUTPUT_NORMS
LIKE_LLAMA = [
    LikeLlama("llama", ("pre",), "none", PRE_NORMS),
    LikeLlama("qwen3", ("pre",), "head", PRE_NORMS | QK_NORMS),
    LikeLlama("gemma2", SANDWICHES, "none", SANDWICH_NORMS, ("attention_cap", "logit_cap")),
    LikeLlama("gemma3_text", SANDWICHES, "head", SANDWICH_NORMS | QK_NORMS, ("logit_cap",)),
    LikeLlama("olmo2", ("olmo2", "respost"), "full", OUTPUT_NORMS | QK_NORMS),
]
