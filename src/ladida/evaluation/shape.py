"""Length and structure: LMM, the distance between length distributions, SMM and Ord."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ladida.documents.units import HEADING, Document
from ladida.evaluation.scores import Undefined, pooled
from ladida.evaluation.words import tokenize, words


def lmm(documents: Sequence[Document], reference: Sequence[Document]) -> float:
    """The gap between mean lengths in words, as a share of the reference's."""
    return float(np.abs(mean_gaps(lengths(documents), lengths(reference))).sum())


def length_distance(documents: Sequence[Document], reference: Sequence[Document]) -> float:
    """The Wasserstein distance between lengths, as a share of the reference's mean. It is never below LMM."""
    ours, theirs = lengths(documents), lengths(reference)
    return float(np.abs(distribution_gaps(ours, theirs, np.union1d(ours, theirs))).sum())


def smm(documents: Sequence[Document], reference: Sequence[Document]) -> float:
    """LMM of each expected section, averaged. An absent section has length 0."""
    return float(np.abs(mean_gaps(*section_tables(documents, reference, expected_headings(reference)))).sum())


def order(documents: Sequence[Document], reference: Sequence[Document]) -> float:
    """Ord: the share of documents that hold the expected headings in order, whatever else they hold."""
    expected = expected_headings(reference)
    return pooled([(in_order(document, expected), 1) for document in documents])


def strict_order(documents: Sequence[Document], reference: Sequence[Document]) -> float:
    """Strict Ord: the share of documents with the expected headings in order, once each, and no others."""
    expected = expected_headings(reference)
    return pooled([(headings(document) == expected, 1) for document in documents])


def headings(document: Document) -> list[str]:
    return [heading.casefold() for heading in document.headings]


def expected_headings(reference: Sequence[Document]) -> list[str]:
    """The headings of more than half of the reference's documents, case-folded, in their usual order."""
    places = defaultdict(list)
    for document in reference:
        distinct = dict.fromkeys(headings(document))
        for place, heading in enumerate(distinct):
            places[heading].append((place + 0.5) / len(distinct))
    usual = [heading for heading, found in places.items() if 2 * len(found) > len(reference)]
    if not usual:
        raise Undefined("no heading is in most of the reference's documents" if places else "no reference headings")
    return sorted(usual, key=lambda heading: float(np.mean(places[heading])))


def in_order(document: Document, expected: Sequence[str]) -> bool:
    remaining = iter(headings(document))
    return all(heading in remaining for heading in expected)


def lengths(documents: Sequence[Document]) -> np.ndarray:
    return np.array([len(words(document)) for document in documents])


def section_lengths(document: Document, expected: Sequence[str]) -> list[int]:
    """Words under each expected heading, those of its other subheadings included."""
    counts = dict.fromkeys(expected, 0)
    current, depth = None, 0
    for unit in document.units:
        if unit.kind != HEADING:
            if current is not None:
                counts[current] += len(tokenize(unit.content))
        elif (heading := unit.content.casefold()) in counts:
            current, depth = heading, unit.depth
        elif unit.depth <= depth:
            current = None
    return list(counts.values())


def section_tables(
    documents: Sequence[Document], reference: Sequence[Document], expected: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Section lengths as [document, section] for both sets, without the sections that the reference leaves empty."""
    ours, theirs = (
        np.array([section_lengths(document, expected) for document in group]).reshape(-1, len(expected))
        for group in (documents, reference)
    )
    filled = theirs.any(axis=0)
    return ours[:, filled], theirs[:, filled]


def mean_gaps(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Relative differences of each column's mean, weighted so that their absolute sum is the average mismatch."""
    _require(ours, theirs)
    target = np.atleast_1d(theirs.mean(axis=0))
    return (ours.mean(axis=0) - target) / _positive(target, len(theirs)) / len(target)


def distribution_gaps(ours: np.ndarray, theirs: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The signed areas between two cumulative distributions, over a sorted grid that holds all their values."""
    _require(ours, theirs)
    below = [np.searchsorted(np.sort(values), grid[:-1], side="right") / len(values) for values in (ours, theirs)]
    return (below[1] - below[0]) * np.diff(grid) / _positive(theirs.mean(), len(theirs))


def _positive(mean: np.ndarray, count: int) -> np.ndarray:
    """A resampled reference can miss every document that has words in a section."""
    return np.maximum(mean, 1 / count)


def _require(ours: np.ndarray, theirs: np.ndarray) -> None:
    if not len(ours):
        raise Undefined("no documents")
    if not theirs.size:
        raise Undefined("the reference has no text to compare with")
