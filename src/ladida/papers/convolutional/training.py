"""The loss of known pairs, in windows and batches, for training and for scoring."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ladida.core.randomness import generator
from ladida.papers.convolutional.network import Network
from ladida.papers.convolutional.pairs import Pair
from ladida.papers.convolutional.words import NEWLINE, PAD
from ladida.training.batching import batches, in_epochs, padded_table, to_check
from ladida.training.loop import Stage

VALID_TOKENS = 8000
ROUND = 16  # lengths are padded to a multiple, because a CPU compiles a kernel for each new shape


@dataclass(frozen=True)
class Window:
    """The targets from `start` to `stop`, of which those before `scored` are only read."""

    pair: Pair
    start: int
    scored: int
    stop: int

    @property
    def size(self) -> int:
        return max(self.stop - self.start, len(self.pair.source))


def windows(network: Network, pairs: Sequence[Pair]) -> list[Window]:
    """They score every target once, and are those in which decoding would write it."""
    size, overlap = network.settings.decoder_window, network.settings.overlap
    return [
        Window(pair, start, start + (overlap if start else 0), min(start + size, len(pair.target)))
        for pair in pairs
        for start in range(0, max(len(pair.target) - overlap, 1), size - overlap)
    ]


def padded(rows: Sequence[np.ndarray | Sequence[int]], device: torch.device) -> Tensor:
    return torch.from_numpy(padded_table(rows, PAD, ROUND)).to(device)


def negative_log_likelihood(network: Network, batch: Sequence[Window]) -> tuple[Tensor, Tensor]:
    """Each target's negative log-likelihood [B, T], 0 where it is not scored; and the peaks of attention.

    There is a peak for each source sentence that stands in these windows: the most attention that it ever gets there.
    """
    device = network.device
    inputs = padded([np.append(w.pair.start, w.pair.target)[w.start : w.stop] for w in batch], device)
    targets = padded([np.where(w.pair.copied, PAD, w.pair.target)[w.start : w.stop] for w in batch], device)
    starts, scored = torch.tensor([(w.start, w.scored) for w in batch], device=device).T[..., None]
    positions = starts + torch.arange(inputs.shape[1], device=device)
    targets = targets.masked_fill(positions < scored, PAD)
    with network.precision():
        state = network.start(padded([w.pair.source for w in batch], device), inputs.shape[1])
        states, shares = network(inputs, positions, state)
        logits = network.logits(states).flatten(0, 1)
        losses = F.cross_entropy(logits, targets.flatten(), ignore_index=PAD, reduction="none")
    due = [(row, n) for row, w in enumerate(batch) for n, at in enumerate(w.pair.places) if w.scored <= at < w.stop]
    rows, sentences = torch.tensor(due, dtype=torch.long, device=device).reshape(-1, 2).T
    return losses.view_as(targets), (shares * (inputs != PAD)[..., None]).amax(1)[rows, sentences]


@torch.no_grad()
def score(network: Network, parts: Sequence[Window]) -> tuple[list[np.ndarray], np.ndarray]:
    """The negative log-likelihoods of each window's scored targets, and all the peaks of attention."""
    scores, peaks = [np.zeros(0)] * len(parts), [np.zeros(0)]
    for batch in batches([part.size for part in parts], network.settings.batch_tokens):
        losses, peak = negative_log_likelihood(network, [parts[at] for at in batch])
        peaks.append(peak.cpu().numpy())
        for at, row in zip(batch, losses.cpu().numpy(), strict=True):
            scores[at] = row[parts[at].scored - parts[at].start : parts[at].stop - parts[at].start]
    return scores, np.concatenate(peaks)


def stage(
    name: str,
    network: Network,
    train: Sequence[Pair],
    valid: Sequence[Pair],
    seed: int,
    *,
    rate: float,
    share: float,
    unprompted: float = 0.0,
    coverage: float = 0.0,
) -> Stage:
    """`unprompted` is how often a window is shown an empty source, and `coverage` the weight of the attention loss."""
    seen, held_out = windows(network, train), windows(network, valid)
    # The jitter parts a document's windows, which would otherwise share a batch.
    sizes = np.array([part.size for part in seen]) + generator(seed, "jitter").random(len(seen))
    groups = batches(sizes.tolist(), network.settings.batch_tokens)
    typical = sum(len(pair.target) for pair in train) / len(groups)
    checked, group = to_check(held_out, lambda part: part.size, VALID_TOKENS), in_epochs(groups, seed, f"{name} epoch")

    def loss(step: int) -> Tensor:
        rng = generator(seed, name, step)
        batch = [_unprompted(seen[at]) if rng.random() < unprompted else seen[at] for at in group(step)]
        losses, peaks = negative_log_likelihood(network, batch)
        neglect = -peaks.clamp(min=1e-6).log().sum() / max(len(peaks), 1)
        return losses.sum() / typical + coverage * neglect if coverage else losses.sum() / typical

    def validate() -> float:
        return float(np.concatenate(score(network, checked)[0]).mean())

    return Stage(name, network, loss, validate, rate, share, check_every=max(len(groups), 25))


def _unprompted(window: Window) -> Window:
    return replace(window, pair=replace(window.pair, source=np.array([NEWLINE]), places=[]))
