"""The Fréchet distance between Gaussians fitted to two sets of document embeddings."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ladida.documents.units import Document
from ladida.evaluation.coherence import PASSAGE, Embed, unit_length
from ladida.evaluation.scores import Undefined
from ladida.evaluation.words import body, word_pattern


def frechet(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The squared distance, as FID reports it. It falls as the sets grow: compare equal sizes."""
    if min(len(ours), len(theirs)) < 2:
        raise Undefined("needs 2 documents with text")
    a, b = _covariance_root(ours), _covariance_root(theirs)
    # tr sqrt(A'A B'B) is the sum of the singular values of AB', which is stable with fewer documents than dimensions.
    spread = (a**2).sum() + (b**2).sum() - 2 * np.linalg.svd(a @ b.T, compute_uv=False).sum()
    return max(0.0, float(((ours.mean(axis=0) - theirs.mean(axis=0)) ** 2).sum() + spread))


def _covariance_root(vectors: np.ndarray) -> np.ndarray:
    root = (vectors - vectors.mean(axis=0, dtype=float)) / np.sqrt(len(vectors) - 1)
    return np.asarray(np.linalg.qr(root, mode="r")) if len(root) > root.shape[1] else root


def document_vectors(documents: Sequence[Document], embed: Embed) -> np.ndarray:
    """Each document's mean passage embedding, at unit length. An encoder alone would read only the opening."""
    passages = [_passages(body(document)) for document in documents]
    flat = [passage for text in passages for passage in text]
    weighted = unit_length(embed(flat)) * np.array([[len(passage)] for passage in flat])
    return unit_length(np.add.reduceat(weighted, np.cumsum([0, *map(len, passages)])[:-1]))


def _passages(text: str) -> list[str]:
    cuts = [match.start() for match in word_pattern().finditer(text)][PASSAGE::PASSAGE]
    return [text[start:end].strip() for start, end in pairwise([0, *cuts, len(text)])]
