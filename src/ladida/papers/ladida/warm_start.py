"""A first projection for the writer, by least squares: from a sentence's vector to a blend of its tokens' embeddings.

A pretrained decoder already knows what to do with such a blend. Gradient descent alone is slow to find it, because a
step sees a few sentences and this sees them all.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

RIDGE = 0.05  # beside vectors of unit variance
COMMON, LIGHTEST = 3.0, 0.2  # a token weighs its unigram surprise in nats beyond the first, and at least the second
CHUNK = 4096  # sentences


def blending(vectors: Sequence[np.ndarray], sentences: Sequence[Sequence[int]], embeddings: Tensor) -> Tensor:
    """[D, W], from standardised `vectors` [W] to blends of `embeddings` [V, D], scaled to unit variance."""
    counts = np.bincount(np.fromiter(chain(*sentences), np.int64), minlength=len(embeddings))
    weights = torch.from_numpy(np.log(counts.sum() / counts.clip(1)) - COMMON).clamp(min=LIGHTEST).float()
    embeddings, width = embeddings.cpu().float(), len(vectors[0])
    embeddings = embeddings - embeddings[torch.from_numpy(counts > 0)].mean(0)
    gram, cross = (torch.zeros(width, size, dtype=torch.float64) for size in (width, embeddings.shape[1]))
    for at in range(0, len(vectors), CHUNK):
        x, some = torch.from_numpy(np.array(vectors[at : at + CHUNK], np.float32)), sentences[at : at + CHUNK]
        tokens, starts = torch.tensor(list(chain(*some))), torch.tensor([0, *map(len, some[:-1])]).cumsum(0)
        sums = F.embedding_bag(tokens, embeddings, starts, mode="sum", per_sample_weights=weights[tokens])
        norms = F.embedding_bag(tokens, weights[:, None].square(), starts, mode="sum").sqrt()
        gram += x.T @ x / len(vectors)
        cross += x.T @ (sums / norms) / len(vectors)
    solution = torch.linalg.solve(gram + RIDGE * torch.eye(width), cross)
    variance = ((gram @ solution) * solution).sum(0).mean()
    return (solution.T / variance.sqrt().clamp(min=1e-9)).float()
