"""The tuned writer's weights and its loss, on windows of known text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ladida.papers.tuned.network import TunedModel
from ladida.papers.tuned.text import Text
from ladida.training.batching import batches, in_epochs, to_check
from ladida.training.loop import Stage, dropping

VALID_BATCHES = 2
SCORING_TOKENS = 1024  # in one batch


@dataclass(frozen=True)
class Window:
    """It reads a text's tokens from `first`, and is scored on those from `start` to `stop`."""

    text: Text
    first: int
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.first


def even_windows(text: Text, context: int) -> list[Window]:
    """For training: each token once, in windows of one size, so that no end token is left without its context.

    Only the first is scored at its first place. Otherwise a writer may learn to begin in the middle of a text.
    """
    later = len(text.tokens) - 1
    edges = np.linspace(0, later, max(1, math.ceil(later / (context - 1))) + 1).round().astype(int)
    return [Window(text, first, first and first + 1, last + 1) for first, last in pairwise(edges.tolist())]


def sliding_windows(text: Text, context: int) -> list[Window]:
    """For scoring: as in decoding, each window after the first reads the last half of the one before."""
    size, kept = len(text.tokens), context // 2
    later = range(context, size, context - kept)
    return [Window(text, 0, 0, min(context, size))] + [
        Window(text, start - kept, start, min(start - kept + context, size)) for start in later
    ]


class Writer(nn.Module):
    """Its state dict holds each weight that learns once, tied or not, and no frozen one."""

    centre: Tensor
    spread: Tensor

    def __init__(self, network: TunedModel, latent_width: int = 0) -> None:
        super().__init__()
        self.network = network
        weights = network.model.named_parameters()
        self.learned = nn.ParameterDict({name.replace(".", ":"): w for name, w in weights if w.requires_grad})
        if latent_width:
            # At zero, training starts from the pretrained model as it is.
            self.projection = nn.Parameter(torch.zeros(network.embedding.weight.shape[1], latent_width))
            self.register_buffer("centre", torch.zeros(latent_width))
            self.register_buffer("spread", torch.ones(()))
        self.to(network.device)

    def calibrate(self, vectors: np.ndarray) -> None:
        """One scale for all axes of `vectors` [N, W]: a drawn plan is as noisy in those that the data hardly uses."""
        self.centre.copy_(torch.from_numpy(vectors.mean(0)))
        self.spread.fill_(max(math.sqrt(vectors.var(0).mean()), 1e-3))

    def embed(self, tokens: Tensor, vectors: Tensor | None) -> Tensor:
        """To each of `tokens` [B, T] it adds the vector [B, T, W] of the unit that the NEXT token belongs to."""
        embeddings = self.network.embedding(tokens.to(self.network.device))
        if vectors is None:
            return embeddings
        return embeddings + F.linear((vectors.to(self.network.device) - self.centre) / self.spread, self.projection)

    def negative_log_likelihood(self, windows: Sequence[Window]) -> Tensor:
        """The negative log-likelihood [B, T] of each scored token, and 0 elsewhere. This is the loss.

        Padding is known by its place and not by its token, so every text keeps its one end token.
        """
        inputs = torch.zeros(len(windows), max(map(len, windows)), dtype=torch.int64)
        targets, cues = torch.full_like(inputs, -1), []
        for row, window in enumerate(windows):
            text, first = window.text, window.first
            tokens = torch.from_numpy(text.tokens[first : window.stop])
            inputs[row, 0] = int(text.tokens[first - 1]) if first else self.network.start
            inputs[row, 1 : len(window)] = tokens[:-1]
            targets[row, window.start - first : len(window)] = tokens[window.start - first :]
            if text.vectors is not None:
                cues.append(torch.from_numpy(text.vectors[text.owners[first : window.stop]]))
        logits = self.network.outputs(self.embed(inputs, pad_sequence(cues, batch_first=True) if cues else None))
        losses = F.cross_entropy(
            logits.flatten(0, 1), targets.flatten().to(logits.device), ignore_index=-1, reduction="none"
        )
        return losses.view_as(targets)

    @torch.no_grad()
    def _scores(self, windows: Sequence[Window]) -> list[np.ndarray]:
        scores = [np.zeros(0)] * len(windows)
        for batch in batches([len(window) for window in windows], SCORING_TOKENS):
            losses = self.negative_log_likelihood([windows[at] for at in batch]).cpu().numpy()
            for at, row in zip(batch, losses, strict=True):
                scores[at] = row[windows[at].start - windows[at].first : len(windows[at])]
        return scores

    def score(self, texts: Sequence[Text]) -> list[list[np.ndarray]]:
        """The negative log-likelihood of each token of each unit of each text."""
        parts = [sliding_windows(text, self.network.context) for text in texts]
        scores = iter(self._scores([window for windows in parts for window in windows]))
        return [
            np.split(np.concatenate([next(scores) for _ in windows]), text.owners.searchsorted(range(1, text.units)))
            for text, windows in zip(texts, parts, strict=True)
        ]

    def stage(
        self, train: Sequence[Text], valid: Sequence[Text], rate: float, batch_tokens: int, dropout: bool, seed: int
    ) -> Stage:
        """Training sees each token once an epoch."""
        seen, unseen = (
            [window for text in side for window in even_windows(text, self.network.context)] for side in (train, valid)
        )
        groups = batches([len(window) for window in seen], batch_tokens)
        typical = sum(len(text.tokens) for text in train) / len(groups)
        checked, group = to_check(unseen, len, VALID_BATCHES * batch_tokens), in_epochs(groups, seed)

        def loss(batch: int) -> Tensor:
            windows = [seen[at] for at in group(batch)]
            with dropping(self.network.model, dropout):
                return self.negative_log_likelihood(windows).sum() / typical

        def validate() -> float:
            return float(np.concatenate(self._scores(checked)).mean())

        return Stage("writer", self, loss, validate, rate, check_every=max(len(groups), 25), weight_decay=0)
