"""The writer's loss: the next token of a plan and its document."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ladida.engine.lora import LoraModel
from ladida.systems.facts.script import Example
from ladida.systems.facts.settings import FactsSettings
from ladida.training.batching import batches, in_epochs, to_check
from ladida.training.loop import Stage

CHECKED_TOKENS, CHECKED_WINDOW = 512, 256  # in a validation on a CPU, where reading is slow
OPENING_TOKENS, OPENINGS = 96, 2
SHORTEST_WINDOW = 256  # tokens, however small a batch is
SCORED_TOKENS, ROWS = 1024, 16  # at once; and of logits at once
LEAST = -50.0  # log-probability, since a CPU is very slow on subnormal numbers


def negative_log_likelihood(model: LoraModel, examples: Sequence[Example]) -> Tensor:
    """[B, T - 1] for each token after the first, and 0 for those that are not learnt."""
    tokens = pad_sequence([torch.from_numpy(example.tokens) for example in examples], batch_first=True)
    learnt = pad_sequence([torch.from_numpy(example.learnt) for example in examples], batch_first=True)
    targets = tokens.masked_fill(~learnt, -1)[:, 1:].to(model.device)
    logits = model.outputs(model.embed(tokens[:, :-1]))
    return _CrossEntropy.apply(logits.flatten(0, 1), targets.flatten()).view_as(targets)


class _CrossEntropy(torch.autograd.Function):
    """It turns the logits into their own gradient in place. torch's own makes three copies of them."""

    @staticmethod
    def forward(context: Any, logits: Tensor, targets: Tensor) -> Tensor:
        context.gradient, columns, losses = logits.detach(), targets.clamp(min=0)[:, None], []
        for rows, own in zip(context.gradient.split(ROWS), columns.split(ROWS), strict=True):
            scores = rows.log_softmax(1)
            losses.append(-scores.gather(1, own)[:, 0])
            torch.exp(scores.clamp_(min=LEAST), out=rows).scatter_add_(
                1, own, torch.full_like(own, -1, dtype=rows.dtype)
            )
        context.learnt = targets >= 0
        return torch.cat(losses) * context.learnt

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return vars(context).pop("gradient").mul_((gradients[0] * context.learnt)[:, None]), None


@torch.no_grad()
def score(model: LoraModel, examples: Sequence[Example]) -> list[np.ndarray]:
    """The negative log-likelihood of each example's learnt tokens."""
    scores = [np.zeros(0)] * len(examples)
    for batch in batches([len(example.tokens) for example in examples], SCORED_TOKENS):
        losses = negative_log_likelihood(model, [examples[at] for at in batch]).cpu().numpy()
        for at, row in zip(batch, losses, strict=True):
            scores[at] = row[: len(examples[at].tokens) - 1][examples[at].learnt[1:]]
    return scores


def lessons(example: Example, context: int) -> list[Example]:
    """What is trained on of one document. A last window that has little to learn is not worth its step.

    A long document's facts and opening come several times more. They decide what all the rest is about, and a short
    run would otherwise see too few of them to learn what kind of document it writes.
    """
    first, *later = example.windows(context)
    openings = example.windows(min(OPENING_TOKENS, context))[:1] if len(example.tokens) > 4 * OPENING_TOKENS else []
    return [first, *(window for window in later if 3 * window.learnt.sum() > len(window.tokens)), *openings * OPENINGS]


def stage(
    model: LoraModel, train: Sequence[Example], valid: Sequence[Example], settings: FactsSettings, seed: int
) -> Stage:
    longest = min(model.context, max(settings.batch_tokens, SHORTEST_WINDOW))
    seen = [window for example in train for window in lessons(example, longest)]
    groups = batches([len(window.tokens) for window in seen], settings.batch_tokens)
    typical, group = sum(int(window.learnt.sum()) for window in seen) / len(groups), in_epochs(groups, seed)
    model.fit_memory(max(settings.batch_tokens, *(len(window.tokens) for window in seen)))
    window, most = (CHECKED_WINDOW, CHECKED_TOKENS) if model.device.type == "cpu" else (model.context, 1 << 15)
    unseen = [example.windows(min(window, model.context))[0] for example in valid]
    checked = to_check(unseen, lambda example: len(example.tokens), most)

    def loss(step: int) -> Tensor:
        return negative_log_likelihood(model, [seen[at] for at in group(step)]).sum() / typical

    def validate() -> float:
        return float(np.concatenate(score(model, checked)).mean())

    rate, every = settings.writer_learning_rate, max(len(groups), 25)
    return Stage("writer", model.lora, loss, validate, rate, check_every=every, weight_decay=0)
