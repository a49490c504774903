"""Our model in the form that Hugging Face Transformers expects.

Where Transformers has no architecture like a checkpoint's, the exported folder carries this file
and all that it imports. from_pretrained(folder, trust_remote_code=True) runs them.
"""

from typing import Any

import torch
from torch import Tensor
from transformers import GenerationMixin, PretrainedConfig, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutput

from .checkpoint import model_for
from .text import forgotten


class NormtxConfig(PretrainedConfig):
    """Its entry `normtx` has a checkpoint's "metadata", with the settings, and "characters"."""

    model_type = "normtx"

    def __init__(self, normtx: dict[str, Any] | None = None, **more: Any) -> None:
        self.normtx = normtx or {"metadata": {}, "characters": []}
        super().__init__(**more)

    def number(self, setting: str) -> int:
        return int(self.normtx["metadata"].get(setting, 0))

    # Transformers' names for some of the settings

    @property
    def vocab_size(self) -> int:
        return self.number("vocab")

    @property
    def hidden_size(self) -> int:
        return self.number("width")

    @property
    def num_hidden_layers(self) -> int:
        return self.number("layers")

    @property
    def max_position_embeddings(self) -> int:
        return self.number("context")


class NormtxForCausalLM(PreTrainedModel, GenerationMixin):
    """`model` is the normtx model. It has no cache of keys and values, so generation is slow."""

    config_class = NormtxConfig
    base_model_prefix = "model"

    def __init__(self, config: NormtxConfig) -> None:
        super().__init__(config)
        self.model = model_for(config.normtx["metadata"], draw=True)
        self.model.characters = config.normtx["characters"]
        self.post_init()

    def _init_weights(self, module: Any) -> None:
        """The model has drawn its own."""

    def get_input_embeddings(self) -> Any:
        return self.model.embed

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        source: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **unused: Any,
    ) -> Any:
        """As in any causal model, the labels are the input_ids, with -100 where they do not count.

        `source` is the input of t5's encoder. Trainer gives num_items_in_batch, the number of
        labels in all the batches that it accumulates.
        """
        # Our padding always follows the tokens, and the padding token needs no embedding.
        real = input_ids != self.config.vocab_size
        if attention_mask is not None:
            real = real & attention_mask.bool()
        order = (~real).byte().argsort(dim=1, stable=True)
        tokens = (input_ids * real).gather(1, order)

        state = self.model.begin(tokens, real.sum(1).clamp(min=1), source)
        logits = self.model.logits(state)
        loss = None
        if labels is not None:
            targets = labels.masked_fill(~real, -1).gather(1, order).roll(-1, 1)
            targets[:, -1] = -1
            loss = sum(self.model.losses(state, logits, targets))
            if num_items_in_batch is not None:
                loss = loss * (targets >= 0).sum() / num_items_in_batch

        back = order.argsort(dim=1)[..., None]
        return CausalLMOutput(loss=loss, logits=logits.gather(1, back.expand_as(logits)))

    def prepare_inputs_for_generation(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        source: Tensor | None = None,
        **unused: Any,
    ) -> dict[str, Any]:
        """Each step reads the text again. Past the context it keeps what the header keeps."""
        context = self.model.config.context
        real = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        dropped = [forgotten(self.model, length) for length in real.sum(1).tolist()]
        real = real * (real.cumsum(1) > real.new_tensor(dropped)[:, None])
        return {
            "input_ids": input_ids[:, -context:],
            "attention_mask": real[:, -context:],
            "source": source,
        }
