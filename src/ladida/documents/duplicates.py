"""Groups documents that are the same, or nearly: MinHash proposes pairs, and their words decide."""

import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from collections.abc import Set as AbstractSet
from itertools import pairwise

import numpy as np

from ladida.documents.units import UNSPACED, Document

# Jaccard similarities. A changed name is one distinct word however often it occurs, whereas documents
# that only share a template differ in many. Word pairs then confirm that the order is much the same.
SHARED_WORDS = 0.8
SHARED_PAIRS = 0.55

BANDS, ROWS = 18, 5  # proposes 99.9% of the pairs at SHARED_WORDS

_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"  # vowel signs, at which \w alone would cut a word
_WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]+|[{_MARKS}])+")


def groups(documents: Sequence[Document]) -> list[int]:
    """For each document, the index of the first one in its group. A chain of near duplicates is one group."""
    texts = [unicodedata.normalize("NFKC", str(document)).casefold() for document in documents]
    seen: dict[str, int] = {}
    parent = [seen.setdefault("".join(text.split()), index) for index, text in enumerate(texts)]

    def first(index: int) -> int:
        while parent[index] != index:
            parent[index] = parent[parent[index]]
            index = parent[index]
        return index

    distinct = [index for index in seen.values() if _WORD.search(texts[index])]
    for left, right in _candidates([texts[index] for index in distinct]):
        one, other = distinct[left], distinct[right]
        low, high = sorted((first(one), first(other)))
        if low != high and _near(texts[one], texts[other]):
            parent[high] = low
    return [first(index) for index in range(len(texts))]


def _near(one: str, other: str) -> bool:
    left, right = _WORD.findall(one), _WORD.findall(other)
    return (
        _jaccard(set(left), set(right)) >= SHARED_WORDS
        and _jaccard(set(pairwise(["", *left])), set(pairwise(["", *right]))) >= SHARED_PAIRS
    )


def _jaccard(one: AbstractSet[object], other: AbstractSet[object]) -> float:
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared)


def _candidates(texts: list[str]) -> Iterator[tuple[int, int]]:
    """Pairs that may be near duplicates: at most BANDS for each text, however alike the texts are."""
    if len(texts) < 2:
        return
    signatures = _signatures(texts)
    keys = np.zeros((BANDS, len(texts)), np.uint64)
    for row in range(ROWS):
        keys = keys * np.uint64(0x9E3779B97F4A7C15) + signatures[row::ROWS]
    pairs: set[tuple[int, int]] = set()
    for band in range(BANDS):
        # Only neighbours in a bucket are compared, so two more bands sort its most alike members together.
        order = np.lexsort((keys[band - 2], keys[band - 1], keys[band]))
        together = keys[band, order[:-1]] == keys[band, order[1:]]
        left, right = order[:-1][together], order[1:][together]
        likely = (signatures[:, left] == signatures[:, right]).mean(axis=0) >= SHARED_WORDS - 0.15
        pairs.update(zip(left[likely].tolist(), right[likely].tolist(), strict=True))
    yield from sorted(pairs)


def _signatures(texts: list[str]) -> np.ndarray:
    """The MinHash of each text's distinct words, as (hashes, texts). CRC-32, since `hash` differs by process."""
    words = [np.array([zlib.crc32(word.encode()) for word in set(_WORD.findall(text))], np.uint32) for text in texts]
    starts = np.cumsum([0, *map(len, words[:-1])])
    vocabulary, indices = np.unique(np.concatenate(words), return_inverse=True)
    random = np.random.default_rng(0)
    ranks = (random.permutation(len(vocabulary)).astype(np.uint32) for _ in range(BANDS * ROWS))
    return np.stack([np.minimum.reduceat(rank[indices], starts) for rank in ranks])
