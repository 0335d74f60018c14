"""MAUVE (Pillutla et al. 2021) on features. It knows nothing of text or of the model that the features came from."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.special import rel_entr
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from ladida.evaluation.coherence import unit_length
from ladida.evaluation.scores import Undefined

FEWEST = 20  # samples a side: two clusters of ten
CLUSTERINGS = 10  # one clustering moves MAUVE by a few hundredths, so values are averaged over several


def mauve(ours: np.ndarray, theirs: np.ndarray, *, c: float = 5, seed: int = 0) -> float:
    """From 0 to 1, for two [sample, feature] arrays. `c` is 5 in most work and 2 in LADIDA."""
    return Position(ours, theirs).mauve(c, np.random.default_rng(seed))


def chunked_mauve(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray], *, c: float = 5, seed: int = 0) -> float:
    """The mean over chunk positions, for documents that are each a [chunk, feature] array."""
    rng = np.random.default_rng(seed)
    return float(np.mean([position.mauve(c, rng) for position in positions(ours, theirs)]))


def positions(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> list["Position"]:
    """The chunk positions that enough documents of both sets reach, each with equally many of both."""
    found: list[Position] = []
    while True:
        place = len(found)
        a, b = ([i for i, chunks in enumerate(side) if len(chunks) > place] for side in (ours, theirs))
        if (n := min(len(a), len(b))) < FEWEST:
            break
        features = np.array([ours[i][place] for i in a[:n]]), np.array([theirs[i][place] for i in b[:n]])
        found.append(Position(*features, owners=np.array(a[:n] + [len(ours) + i for i in b[:n]])))
    if not found:
        raise Undefined(f"needs {FEWEST} documents with text")
    return found


def area(p: np.ndarray, q: np.ndarray, c: float) -> float:
    """The area under the divergence curve of two histograms."""
    weights = np.linspace(1e-6, 1 - 1e-6, 25)[:, None]
    mixtures = weights * p + (1 - weights) * q
    x = np.r_[0, np.exp(-c * rel_entr(p, mixtures).sum(axis=1)), 1]
    y = np.r_[1, np.exp(-c * rel_entr(q, mixtures).sum(axis=1)), 0]
    return float(np.clip(np.diff(x) @ (y[1:] + y[:-1]) / 2, 0, 1))


class Position:
    """Two sets' features in their joint principal components. `owners` numbers the document of each sample."""

    def __init__(self, ours: np.ndarray, theirs: np.ndarray, owners: np.ndarray | None = None) -> None:
        if min(len(ours), len(theirs)) < FEWEST:
            raise Undefined(f"needs {FEWEST} documents with text")
        points = unit_length(np.concatenate([ours, theirs], dtype=float))
        points -= points.mean(axis=0)
        _, spread, axes = np.linalg.svd(points, full_matrices=False)
        variance = np.cumsum(spread**2)
        self.points = (points @ axes[: np.searchsorted(variance, 0.9 * variance[-1]) + 1].T).astype(np.float32)
        self.ours = np.arange(len(points)) < len(ours)
        self.owners = np.arange(len(points)) if owners is None else owners

    def mauve(self, c: float, rng: np.random.Generator) -> float:
        return float(np.mean([area(*self.histograms(rng, restarts=5), c) for _ in range(CLUSTERINGS)]))

    def histograms(
        self, rng: np.random.Generator, documents: np.ndarray | None = None, restarts: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The shares of each set in each cluster, for all samples or for those of some documents."""
        kept = slice(None) if documents is None else np.isin(self.owners, documents)
        ours = self.ours[kept]
        if not (n := min(ours.sum(), (~ours).sum())):
            raise Undefined("no documents")
        k = max(2, round(n / 10))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # identical documents leave clusters empty
            clusters = KMeans(k, init="random", n_init=restarts, random_state=int(rng.integers(2**31)))
            labels = clusters.fit_predict(self.points[kept])
        p, q = (np.bincount(labels[side], minlength=k) / side.sum() for side in (ours, ~ours))
        return p, q
