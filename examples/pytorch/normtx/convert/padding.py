"""A padding token for a model of lines that goes to one of Transformers' own architectures.

The usual collator counts no loss on the padding token. So that cannot be the newline, or the model
would unlearn to end a line. A new token needs a row in the embedding, and so in the head, where it
would take some probability from the characters. We choose the row that makes this least.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

STATES = 4096  # that the row is fitted to, of each kind


@torch.no_grad()
def last_states(model: Any, tokens: Tensor) -> Tensor:
    """[tokens, width]: what the head reads"""
    return torch.cat([model.base_model(some)[0].flatten(0, 1) for some in torch.split(tokens, 16)])


def unlikely_row(head: Tensor, states: Tensor) -> Tensor:
    """The shortest row whose probability is negligible in all of the states"""
    states = states.double()
    others = (states @ head.double().T).logsumexp(-1)
    row = head.double().mean(0).requires_grad_()
    optimizer: Any = torch.optim.LBFGS([row], max_iter=200, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        optimizer.zero_grad()
        added_loss = F.softplus(states @ row - others).mean()
        value = (added_loss + 1e-12 * (states @ row).square().mean()).log()
        torch.autograd.backward(value)
        return value

    optimizer.step(cost)
    return row.detach().float()


def add_padding_row(model: Any, text: Tensor, context: int) -> None:
    """It is fitted to the text's tokens and to random ones, so that it serves other texts too."""
    vocab = model.config.vocab_size
    generator = torch.Generator().manual_seed(0)
    time = min(context, 64, len(text))
    windows = text.unfold(0, time, 1)
    newline_first = windows[windows[:, 0] == text[0]]
    some = newline_first[torch.randint(len(newline_first), (STATES // time,), generator=generator)]
    noise = torch.randint(vocab, some.shape, generator=generator)
    noise[:, 0] = text[0]
    states = last_states(model, torch.cat([some.long(), noise]))
    row = unlikely_row(model.lm_head.weight.detach(), states)

    model.resize_token_embeddings(vocab + 1, mean_resizing=False)
    with torch.no_grad():
        model.get_input_embeddings().weight[vocab] = 0
        model.lm_head.weight[vocab] = row
