"""What the models make of a document: each sentence in its context, and each beside the earlier ones most like it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ladida.checks.judge import VERDICTS, Judge, Passage
from ladida.checks.sentences import Sentence, stems
from ladida.engine.encoder import Encoder

PASSAGE, CONTEXT, PAIRED = 1000, 200, 400  # characters: of new text, of a sentence of context, of one of a pair
RECENT = 300  # characters before an unfinished document's last sentence that are read with it
RELATED, OVERLAPPING = 0.55, 0.25  # the least cosine, or else overlap, at which two sentences are compared
LOOK_BACK, REMEMBERED = 2000, 20  # sentences, in all and for each word, which keeps the time linear


@dataclass(frozen=True)
class Reading:
    """The judge's states, or their probes, for one sentence and for each name that it introduces."""

    whole: np.ndarray
    names: np.ndarray


@dataclass(frozen=True)
class Relation:
    earlier: int
    verdict: np.ndarray  # the log probabilities of contradiction, entailment and neither
    state: np.ndarray  # the judge's, of the two sentences together, or its probes


def passages(sentences: Sequence[Sentence], at: int = 0) -> Iterator[Passage]:
    """Each opens with the document's first sentence, which names its subject, and with the sentence just before."""
    while at < len(sentences):
        context = sorted({0, at - 1}) if at else []
        text = "".join(sentences[before].text[:CONTEXT] + " " for before in context)
        limit, spans = len(text) + PASSAGE, list[tuple[int, int]]()
        while at < len(sentences) and (not spans or len(text) + len(sentences[at].text) <= limit):
            sentence = sentences[at]
            text += f"{sentence.heading}: " if sentence.heading else ""
            spans += [(len(text) + a, len(text) + b) for a, b in [(0, len(sentence.text)), *sentence.introduced]]
            text += sentence.text + " "
            at += 1
        yield Passage(text.rstrip(), tuple(spans))


def read(judge: Judge, documents: Sequence[Sequence[Sentence]], probes: np.ndarray | None) -> list[list[Reading]]:
    found = judge.read([passage for sentences in documents for passage in passages(sentences)], probes)
    rows = (row for passage in found for row in passage)
    return [
        [Reading(next(rows), np.array(list(islice(rows, len(sentence.introduced))))) for sentence in sentences]
        for sentences in documents
    ]


def read_last(judge: Judge, sentences: Sequence[Sentence], probes: np.ndarray) -> Reading:
    start, size = len(sentences) - 1, 0
    while start and (size := size + len(sentences[start - 1].text)) <= RECENT:
        start -= 1
    *_, passage = passages(sentences, start)
    whole, *names = judge.read([passage], probes)[0][-1 - len(sentences[-1].introduced) :]
    return Reading(whole, np.array(names))


def _overlaps(own: set[str], said: dict[str, list[int]], words: list[set[str]]) -> dict[int, float]:
    """With each recent sentence that shares a word. A word counts for less the more often it has come."""

    def weight(some: set[str]) -> float:
        return math.fsum(max(1, len(said.get(word, ()))) ** -0.5 for word in some)

    sharing, whole = {at for word in own for at in said.get(word, ())[-REMEMBERED:]}, weight(own) + 0.5
    return {at: weight(own & words[at]) / math.sqrt(whole * (weight(words[at]) + 0.5)) for at in sorted(sharing)}


def partners(sentences: Sequence[Sentence], vectors: np.ndarray, first: int = 1) -> Iterator[tuple[int, int]]:
    """For each sentence from `first` on, the earlier one nearest in meaning, and the one most alike in what it says.

    The second leaves names aside, so "Elmton was founded in 1850" finds "The town was founded in 1861".
    """
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    words = [set(sentence.stems).difference(stems(" ".join(sentence.names))) for sentence in sentences]
    said: dict[str, list[int]] = defaultdict(list)
    for at, own in enumerate(words):
        if at >= max(1, first):
            start, overlaps = max(0, at - LOOK_BACK), _overlaps(own, said, words)
            nearest = start + int((vectors[start:at] @ vectors[at]).argmax())
            cosines = {other: float(vectors[other] @ vectors[at]) for other in (nearest, *overlaps)}
            _, likest = max((overlaps.get(other, 0) + cosine / 2, other) for other, cosine in cosines.items())
            found = [nearest] * (cosines[nearest] >= RELATED) + [likest] * (overlaps.get(likest, 0) >= OVERLAPPING)
            yield from ((at, earlier) for earlier in dict.fromkeys(found))
        for word in own:
            said[word].append(at)


def relate(
    judge: Judge,
    documents: Sequence[Sequence[Sentence]],
    pairs: Sequence[Sequence[tuple[int, int]]],
    probes: np.ndarray | None,
) -> list[dict[int, list[Relation]]]:
    """`pairs` are some of each document's `partners`."""
    found = [(n, *pair) for n, own in enumerate(pairs) for pair in own]
    texts = [(documents[n][earlier].text[:PAIRED], documents[n][at].text[:PAIRED]) for n, at, earlier in found]
    relations: list[dict[int, list[Relation]]] = [{} for _ in documents]
    for (n, at, earlier), row in zip(found, judge.compare(texts, probes), strict=True):
        verdict, state = np.split(row, [len(VERDICTS)])
        relations[n].setdefault(at, []).append(Relation(earlier, verdict, state))
    return relations


def embed(encoder: Encoder, documents: Sequence[Sequence[Sentence]]) -> list[np.ndarray]:
    """The vectors of each document's sentences."""
    vectors = encoder.embed([sentence.text for found in documents for sentence in found])
    return np.split(vectors, np.cumsum([len(found) for found in documents])[:-1])
