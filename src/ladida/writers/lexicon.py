"""What the corpus says of each token: how common it is, its share of a sentence's vector, and its labels."""

import zlib
from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

SHARE_RIDGE = 4.0
TELLING, CHANCE = 4, 0.001  # so many times commoner under one label than under the rest, and so unlikely by luck
FEWEST = 3  # documents of that label


class Lexicon(nn.Module):
    """Stays on the CPU. Only the corpus's tokens have a share of their own; the others' is estimated."""

    counts: Tensor  # [V]
    fitted: Tensor  # the tokens that have a row in `shares`
    shares: Tensor
    estimator: Tensor  # [D, W], from a token's output embedding to its share
    telling: Tensor  # [N, 2]: a label's key, and a token that tells labels apart and that this label uses

    def __init__(self, size: int, embedding_width: int, latent_width: int) -> None:
        super().__init__()
        self.register_buffer("counts", torch.zeros(size, dtype=torch.int32))
        self.register_buffer("fitted", torch.zeros(0, dtype=torch.int32))
        self.register_buffer("shares", torch.zeros(0, latent_width, dtype=torch.float16))
        self.register_buffer("estimator", torch.zeros(embedding_width, latent_width))
        self.register_buffer("telling", torch.zeros(0, 2, dtype=torch.int64))

    def count(self, units: Sequence[Sequence[int]]) -> None:
        """Adds to the vocabulary, and never takes from it."""
        tokens = np.fromiter(chain.from_iterable(units), np.int64)
        self.counts = self.counts + torch.from_numpy(np.bincount(tokens, minlength=len(self.counts))).int()

    def fit_shares(self, units: Sequence[Sequence[int]], vectors: np.ndarray, embeddings: Tensor) -> None:
        """Ridge regression of each unit's vector on its token counts: a vector is about the sum of its shares."""
        from scipy.sparse import csr_matrix
        from sklearn.linear_model import ridge_regression

        fitted, columns = np.unique(np.fromiter(chain.from_iterable(units), np.int64), return_inverse=True)
        ends = np.cumsum([0, *map(len, units)])
        counts = csr_matrix((np.ones(len(columns), np.float32), columns, ends), (len(units), len(fitted)))
        counts.sum_duplicates()
        shares = ridge_regression(counts, vectors, SHARE_RIDGE, solver="sparse_cg", tol=1e-3).T
        self.fitted, self.shares = torch.from_numpy(fitted).int(), torch.from_numpy(shares).half().contiguous()
        known = embeddings.cpu()[self.fitted]
        gram = (known.T @ known).double()
        gram += torch.eye(len(gram)) * gram.diagonal().mean() * 0.01
        self.estimator = torch.linalg.solve(gram, (known.T @ self.shares.float()).double()).float().contiguous()

    def fit_labels(self, documents: Sequence[Sequence[Sequence[int]]], labels: Sequence[str | None]) -> None:
        """Finds the tokens that are far commoner under some labels, by how many `documents` have them."""
        from scipy.stats import binom

        names = np.unique([_key(label) for label in labels if label is not None])
        if len(names) < 2:
            return
        found = np.zeros((len(names), len(self.counts)), np.int32)
        for units, label in zip(documents, labels, strict=True):
            if label is not None:
                found[names.searchsorted(_key(label)), list(set(chain(*units)))] += 1
        total, sizes = found.sum(0), found.sum(1).clip(1)  # longer documents have more of every token
        row, token = np.nonzero(found >= FEWEST)
        own, size = found[row, token], sizes[row]
        commoner = own / size >= TELLING * (total[token] - own) / (sizes.sum() - size)
        tokens = np.unique(token[commoner & (binom.sf(own - 1, total[token], size / sizes.sum()) < CHANCE)])
        rates = found[:, tokens] / sizes[:, None]
        row, at = np.nonzero(rates * TELLING > rates.max(0))
        marks = np.stack([names, np.full(len(names), -1)], 1)  # so that a label with no token of its own is known
        self.telling = torch.from_numpy(np.concatenate([marks, np.stack([names[row], tokens[at]], 1)]))

    def foreign(self, label: str | None) -> Tensor:
        """The tokens that tell of other labels than this one."""
        keys, tokens = self.telling.T
        own = tokens[:0] if label is None else tokens[keys == _key(label)]
        return tokens[~torch.isin(tokens, own) & bool(len(own))].unique()

    def all_shares(self, embeddings: Tensor) -> Tensor:
        """[V, W]"""
        shares = embeddings.cpu() @ self.estimator
        shares[self.fitted] = self.shares.float()
        return shares


def _key(label: str) -> int:
    return zlib.crc32(label.encode(errors="surrogatepass"))
