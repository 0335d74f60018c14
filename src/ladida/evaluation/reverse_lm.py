"""The reverse LM score: train a small model on generated text, and take its perplexity on real text.

The model is a word trigram model with interpolated Kneser-Ney smoothing. Its vocabulary is the real text's words and
one symbol for all others, so that the scores of different sets are comparable, and nonsense words earn nothing.
"""

from collections.abc import Sequence

import numpy as np

from ladida.documents.units import Document
from ladida.evaluation.scores import Undefined
from ladida.evaluation.variety import number_grams
from ladida.evaluation.words import words

ORDER, DISCOUNT = 3, 0.75
OTHER = 0  # the number of every word that the real text lacks


def reverse_lm(documents: Sequence[Document], reference: Sequence[Document]) -> float:
    """Low if `documents` are both fluent and varied. It falls as a set grows: compare equal sizes."""
    return Trigrams([words(d) for d in documents], [words(d) for d in reference]).perplexity()


class Trigrams:
    """The n-grams of both sets, numbered once so that training on any part of the first is a few counts."""

    def __init__(self, texts: Sequence[Sequence[str]], real: Sequence[Sequence[str]]) -> None:
        if not any(texts) or not any(real):
            raise Undefined("too little text")
        vocabulary = {word: i for i, word in enumerate(dict.fromkeys(w for text in real for w in text), OTHER + 1)}
        self.choices = start = len(vocabulary) + 1
        numbered = ([start] * (ORDER - 1) + [vocabulary.get(w, OTHER) for w in text] for text in [*texts, *real])
        tokens = np.concatenate(list(numbered), dtype=np.int64)
        self.sizes = np.array([len(text) for text in texts], dtype=np.int64)
        self.train, self.test = np.split(np.flatnonzero(tokens != start), [self.sizes.sum()])
        self.grams = number_grams(tokens, ORDER)
        # For each n-gram, the numbers of its first n - 1 words and of its last n - 1 words.
        self.prefixes, self.suffixes = ([np.zeros(g.max() + 1, dtype=np.int64) for g in self.grams] for _ in range(2))
        for n in range(1, ORDER):
            self.prefixes[n][self.grams[n]] = np.roll(self.grams[n - 1], 1)
            self.suffixes[n][self.grams[n]] = self.grams[n - 1]

    def perplexity(self, positions: np.ndarray | slice = slice(None)) -> float:
        """On the real text, after training on these positions of the other."""
        counts = [np.bincount(self.grams[-1][self.train[positions]], minlength=len(self.prefixes[-1]))]
        for n in range(ORDER - 1, 0, -1):  # a shorter n-gram counts the distinct words that precede it
            counts.insert(0, np.bincount(self.suffixes[n][counts[0] > 0], minlength=len(self.prefixes[n - 1])))
        probability = np.full(len(self.test), 1 / self.choices)
        for grams, prefixes, count in zip(self.grams, self.prefixes, counts, strict=True):
            gram = grams[self.test]
            total = np.bincount(prefixes, count)[prefixes[gram]]
            kinds = np.bincount(prefixes, count > 0)[prefixes[gram]]
            mass = np.maximum(count[gram] - DISCOUNT, 0) + DISCOUNT * kinds * probability
            probability = np.where(total > 0, mass / np.maximum(total, 1), probability)
        return float(np.exp(-np.log(probability).mean()))
