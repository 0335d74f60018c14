"""Variety and copying, by counting n-grams of words: Div, Uniq, Mem and repetition. No n-gram spans two documents."""

from collections.abc import Iterable, Sequence

import numpy as np

from ladida.documents.units import Document
from ladida.evaluation.scores import Undefined, pooled
from ladida.evaluation.words import ngrams, words

Gram = tuple[str, ...]


def div(documents: Sequence[Document]) -> float:
    """The product over n = 2, 3, 4 of distinct n-grams / n-grams. It falls as a set grows: compare equal sizes."""
    return Pool([words(document) for document in documents]).div()


def uniq(documents: Sequence[Document]) -> float:
    """The number of distinct words. It rises as a set grows: compare equal sizes."""
    return Pool([words(document) for document in documents]).uniq()


def mem(documents: Sequence[Document], train: Iterable[Document]) -> float:
    """The share of 4-grams that are in the training set."""
    texts = [words(document) for document in documents]
    known = known_grams(texts, train)
    return pooled([copied(text, known) for text in texts])


def repetition(documents: Sequence[Document]) -> float:
    """The share of 4-grams that occurred earlier in their own document."""
    return pooled([repeated(words(document)) for document in documents])


def known_grams(texts: Iterable[Sequence[str]], train: Iterable[Document]) -> set[Gram]:
    """The 4-grams of `texts` that `train` holds. Memory does not grow with the training set."""
    wanted = {gram for text in texts for gram in ngrams(text, 4)}
    return {gram for document in train for gram in wanted.intersection(ngrams(words(document), 4))}


def copied(text: Sequence[str], known: set[Gram]) -> tuple[int, int]:
    grams = ngrams(text, 4)
    return sum(gram in known for gram in grams), len(grams)


def repeated(text: Sequence[str]) -> tuple[int, int]:
    grams = ngrams(text, 4)
    return len(grams) - len(set(grams)), len(grams)


def number_grams(tokens: np.ndarray, longest: int) -> list[np.ndarray]:
    """For n from 1 to `longest`, a number for the n-gram that ends at each position. Equal n-grams get equal ones."""
    numbers = [tokens]
    for _ in range(longest - 1):
        pairs = np.roll(numbers[-1], 1) * (tokens.max(initial=0) + 1) + tokens
        numbers.append(np.unique(pairs, return_inverse=True)[1])
    return numbers


def half_of_words(sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Positions in texts laid end to end: those of random texts, up to exactly half of all."""
    chosen = rng.permutation(len(sizes))
    shifts = np.cumsum(sizes)[chosen] - np.cumsum(sizes[chosen])
    return (np.arange(sizes.sum()) + np.repeat(shifts, sizes[chosen]))[: sizes.sum() // 2]


class Pool:
    """The n-grams of a set, numbered once so that any part of it can be scored quickly."""

    def __init__(self, texts: Sequence[Sequence[str]]) -> None:
        vocabulary: dict[str, int] = {}
        tokens = [vocabulary.setdefault(word, len(vocabulary)) for text in texts for word in text]
        self.sizes = np.array([len(text) for text in texts], dtype=np.int64)
        self.places = np.arange(len(tokens)) - np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)
        self.grams = number_grams(np.array(tokens, dtype=np.int64), 4)

    def div(self, positions: np.ndarray | slice = slice(None)) -> float:
        return float(np.prod([np.divide(*self._count(n, positions)) for n in (2, 3, 4)]))

    def uniq(self, positions: np.ndarray | slice = slice(None)) -> float:
        return float(self._count(1, positions)[0])

    def _count(self, n: int, positions: np.ndarray | slice) -> tuple[int, int]:
        grams = self.grams[n - 1][positions][self.places[positions] >= n - 1]
        if not len(grams):
            raise Undefined("too little text")
        return int(np.count_nonzero(np.bincount(grams))), len(grams)
