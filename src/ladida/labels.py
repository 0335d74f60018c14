"""Labels: their codes, which networks read, and their weights, which keep rare ones from starving."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import numpy as np

from ladida.errors import LadidaError
from ladida.randomness import generator

CODE_WIDTH = 24
MOST_LABELS = 1000


@lru_cache(maxsize=MOST_LABELS)
def code(label: str | None) -> np.ndarray:
    """[CODE_WIDTH] signs drawn from the name alone, so a new label needs no new weights. No label is zeros."""
    if label is None:
        return np.zeros(CODE_WIDTH, np.float32)
    return generator(0, "label", *label.encode(errors="surrogatepass")).choice(np.float32([-0.5, 0.5]), CODE_WIDTH)


def count(labels: Sequence[str | None], earlier: Mapping[str, int]) -> dict[str, int]:
    """Documents by label, the commonest first. An earlier model's labels stay known."""
    counts = dict.fromkeys(earlier, 0) | dict(Counter(label for label in labels if label is not None).most_common())
    if len(counts) > MOST_LABELS:
        raise LadidaError(
            f"The documents have {len(counts):,} labels, and the limit is {MOST_LABELS:,}. Choose another --label-field."
        )
    return counts


def weights(labels: Sequence[str | None]) -> np.ndarray:
    """For each item, at least 1, such that a label's total goes with the square root of its number."""
    counts = Counter(labels)
    return np.sqrt(max(counts.values(), default=1) / np.array([counts[label] for label in labels]))


def known_label(label: str, known: Collection[str]) -> str:
    """The label as the model spells it."""
    if not known:
        raise LadidaError(f"Label {label!r}: the model has no labels. Train with --label-field, or leave it out.")
    alike = [name for name in known if name.strip().casefold() == label.strip().casefold()]
    if label not in known and len(alike) != 1:
        shown = ", ".join(map(repr, list(known)[:20])) + " and more" * (len(known) > 20)
        raise LadidaError(f"Label {label!r}: the model does not know it. Choose from {shown}.")
    return label if label in known else alike[0]
