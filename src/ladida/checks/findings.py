"""What checking a document finds."""

from __future__ import annotations

from dataclasses import dataclass

MEASURES = ("consistency", "sense", "redundancy")
FAINTEST = 0.03  # a fault that is less probable is left out


@dataclass(frozen=True)
class Fault:
    """A sentence that a reader may point at.

    `unit` and `other` are indices into `Document.units`. `other` is the earlier sentence that this
    one contradicts or repeats, if there is one.
    """

    measure: str
    unit: int
    probability: float
    other: int | None
    reason: str


@dataclass(frozen=True)
class Checked:
    """The faults and scores of one document.

    Scores lie between 0 and 1. Higher is better for `consistency` and `sense`, and lower for
    `redundancy`. `reasons` says why a score is None. `statements` counts the sentences that say
    something checkable.
    """

    faults: tuple[Fault, ...]
    scores: dict[str, float | None]
    reasons: dict[str, str]
    words: int
    sentences: int
    statements: int

    @property
    def faults_per_1000_words(self) -> float:
        """The expected number of faults of all the measures together, per 1,000 words."""
        if not self.words:
            return 0.0
        return 1000 * sum(fault.probability for fault in self.faults) / self.words
