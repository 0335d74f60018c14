"""Whether a document hangs together: it keeps its subject, its sentences follow on, and it holds its topic."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from ladida.documents.units import Document
from ladida.evaluation.scores import Undefined, pooled
from ladida.evaluation.words import body, sections, tokenize, word_pattern

PASSAGE = 150  # words

Embed = Callable[[Sequence[str]], np.ndarray]


def keeps_subject(documents: Sequence[Document], reference: Sequence[Document]) -> float:
    """The share of all documents whose opening name recurs later. The reference shows which words are not names."""
    ordinary = ordinary_words(reference)
    return pooled([(names_again(document, ordinary), 1) for document in documents])


def flow(documents: Sequence[Document]) -> float:
    """How much more alike in words neighbouring sentences are than any two of their section. Shuffling gives 0."""
    return pooled(flow_parts(documents))


def topic_hold(documents: Sequence[Document], embed: Embed) -> float:
    """How much closer, by cosine, a document's end is to its own start than to other documents' starts."""
    return float(topic_margins(documents, embed).mean())


def ordinary_words(reference: Sequence[Document]) -> set[str]:
    """The words that are usually in lower case inside a sentence, so that a capital at its start means nothing."""
    votes: Counter[str] = Counter()
    for document in reference:
        for sentence in (sentence for section in sections(document) for sentence in section):
            for word in word_pattern().findall(sentence)[1:]:
                votes[_bare(word).casefold()] += 1 if word[0].islower() else -1
    ordinary = {word for word, vote in votes.items() if vote > 0}
    if sum(bool(opening_name(document, ordinary)) for document in reference) <= len(reference) / 10:
        raise Undefined("few reference documents open with a capitalised name")
    return ordinary


def opening_name(document: Document, ordinary: set[str]) -> str:
    """The first run of capitalised words in the first sentence, or "" if there is none."""
    sentence = next((section[0] for section in sections(document)), "")
    name: list[str] = []
    end = 0
    for place, match in enumerate(word_pattern().finditer(sentence)):
        word = _bare(match[0])
        named = len(word) > 1 and word[0].isupper() and (place > 0 or word.casefold() not in ordinary)
        if name and (not named or sentence[end : match.start()] != " "):
            break
        if named:
            name.append(word)
            end = match.start() + len(word)
    return " ".join(name)


def names_again(document: Document, ordinary: set[str]) -> bool:
    """Whether the opening name is in a later section or, where there is only one, in its second half."""
    if not (name := opening_name(document, ordinary)):
        return False
    first, *others = sections(document)
    later = [sentence for section in others for sentence in section] or first[(len(first) + 1) // 2 :]
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", " ".join(later)) is not None


def _bare(word: str) -> str:
    """Without a possessive or a contraction."""
    return re.sub(r"['’][a-z]{1,2}$", "", word)


def flow_parts(documents: Sequence[Document]) -> list[tuple[float, int]]:
    """For each document, the summed excess cosine of its neighbouring sentences, and the number of such pairs."""
    texts = [[[dict.fromkeys(tokenize(s)) for s in section] for section in sections(d)] for d in documents]
    sentences = [sentence for text in texts for section in text for sentence in section]
    frequency = Counter(word for sentence in sentences for word in sentence)
    rarity = {word: math.log(1 + len(sentences) / count) for word, count in frequency.items()}

    def direction(sentence: dict[str, None]) -> dict[str, float]:
        norm = math.hypot(*(rarity[word] for word in sentence))
        return {word: rarity[word] / norm for word in sentence}

    parts = []
    for text in texts:
        excess, pairs = 0.0, 0
        for section in text:
            vectors = [direction(sentence) for sentence in section if sentence]
            if (n := len(vectors)) < 3:  # two sentences are neighbours in either order
                continue
            total: Counter[str] = Counter()
            for vector in vectors:
                total.update(vector)
            all_pairs = sum(weight**2 for weight in total.values()) - n
            excess += sum(x * b.get(word, 0) for a, b in pairwise(vectors) for word, x in a.items()) - all_pairs / n
            pairs += n - 1
        parts.append((excess, pairs))
    return parts


def topic_margins(documents: Sequence[Document], embed: Embed) -> np.ndarray:
    """Topic hold for each document of two words or more."""
    openings, endings = [], []
    for document in documents:
        text = body(document)
        starts = [match.start() for match in word_pattern().finditer(text)]
        if (count := len(starts)) > 1:
            mark = int(0.8 * count)
            openings.append(text[: starts[min(PASSAGE, count // 2)]].strip())
            endings.append(text[starts[mark] : starts[mark + PASSAGE] if mark + PASSAGE < count else None].strip())
    if len(openings) < 2:
        raise Undefined("needs 2 documents with text")
    vectors = unit_length(embed(openings + endings))
    first, last = vectors[: len(openings)], vectors[len(openings) :]
    own = (first * last).sum(axis=1)
    return own - (last @ first.sum(axis=0) - own) / (len(own) - 1)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
