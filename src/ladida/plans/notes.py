"""Notes: a few words for each passage. They are drawn from a cluster of like passages, so they belong together.

A cluster keeps only what several of its passages share: their telling words, and counts of their documents' traits,
which are any strings that a planner knows before it writes, such as a row's categories. A passage's length and the
cluster of the passage before it are traits too.
"""

import math
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from ladida.documents.stop_words import STOP_WORDS
from ladida.documents.units import HEADING, Document
from ladida.plans.plan import Layout, sections

FEWEST = 5  # documents that a cluster must come from, and that must have a word
USUAL_SIZE = 12  # passages of a cluster
FEWEST_SHARING = 3  # documents of a cluster that must have a word
MOST_PASSAGES, MOST_TERMS = 2000, 20_000  # of one place, since the work of k-means grows with their square
SMOOTHING = 1.0  # passages that are added to a cluster, with the traits of all those in its place

Place = tuple[str | None, str]  # a passage's label, and the fixed heading that it stands under, if any


@dataclass(frozen=True)
class Cluster:
    label: str | None
    heading: str
    size: int
    words: dict[str, float]  # with the share of its passages that have each, in their usual order
    traits: dict[str, int]


@dataclass
class Passage:
    source: int
    place: Place
    text: str
    traits: list[str]
    earlier: "Passage | None"
    cluster: int | None = None


def words_of(text: str) -> list[str]:
    """Those that a note may have. Names are left out, since they are facts."""
    return [word for word in re.findall(r"\b[^\W\d_]{4,}\b", text) if word == word.lower() and word not in STOP_WORDS]


def learn(sources: Sequence[tuple[Document, Layout, Collection[str]]], most_words: int) -> list[Cluster]:
    """From documents of which no two are duplicates, each with its layout and its traits."""
    by_place, spread = defaultdict(list), Counter[str]()
    for source, (document, layout, traits) in enumerate(sources):
        spread.update(set(words_of(str(document))))
        passage = None
        for body, heading in _bodies(layout):
            place = document.label, heading
            passage = Passage(source, place, _text(document, body), [*traits, _length(body)], passage)
            by_place[passage.place].append(passage)
    weights = {w: math.log1p(len(sources) / count) for w, count in spread.items() if count >= FEWEST}
    groups = [group for own in by_place.values() for group in _grouped(own[:MOST_PASSAGES])]
    groups = [group for group in groups if len({passage.source for passage in group}) >= FEWEST]
    for number, group in enumerate(groups):
        for passage in group:
            passage.cluster = number
    return [_cluster(group, weights, most_words) for group in groups]


def _grouped(passages: Sequence[Passage]) -> list[Sequence[Passage]]:
    """By k-means on TF-IDF. The passages of clusters that are too small to hide a source join the next nearest."""
    from sklearn.cluster import KMeans  # scikit-learn takes a second to import
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.feature_extraction.text import TfidfVectorizer

    if (count := len(passages) // USUAL_SIZE) < 2:
        return [passages]
    texts = [f"{passage.text} ." for passage in passages]  # so that some term is left
    counter = TfidfVectorizer(sublinear_tf=True, min_df=2, max_features=MOST_TERMS, token_pattern=r"\w+|\.")
    vectors = counter.fit_transform(texts)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # that some passages are the same
        distances = KMeans(count, n_init=1, random_state=0).fit_transform(vectors)
    distances[:, np.bincount(distances.argmin(1), minlength=count) < FEWEST] = np.inf
    nearest = distances.argmin(1)
    return [[passages[at] for at in np.flatnonzero(nearest == number).tolist()] for number in range(count)]


def _cluster(passages: Sequence[Passage], weights: dict[str, float], most_words: int) -> Cluster:
    places, having, traits = defaultdict(list), defaultdict(set), Counter[str]()
    for passage in passages:
        own = dict.fromkeys(words_of(passage.text))
        for at, word in enumerate(own):
            places[word].append(at / len(own))
            having[word].add(passage.source)
        traits.update([*passage.traits, _after(passage.earlier.cluster if passage.earlier else None)])
    shared = [word for word, found in having.items() if len(found) >= FEWEST_SHARING and word in weights]
    telling = sorted(shared, key=lambda word: -len(places[word]) * weights[word])[:most_words]
    words = {w: round(len(places[w]) / len(passages), 2) for w in sorted(telling, key=lambda w: fmean(places[w]))}
    return Cluster(*passages[0].place, len(passages), words, dict(sorted(traits.items())))


class Clusters:
    """A layout's sections get their notes as the hint of their first open slot."""

    def __init__(self, clusters: Sequence[Cluster]) -> None:
        self.by_place: defaultdict[Place, dict[int, Cluster]] = defaultdict(dict)
        for number, cluster in enumerate(clusters):
            self.by_place[cluster.label, cluster.heading][number] = cluster

    def of(self, document: Document, layout: Layout) -> Layout:
        """With the words that each passage shares with the cluster that is most like it."""
        for body, heading in _bodies(layout):
            own = dict.fromkeys(words_of(_text(document, body)))
            among = [cluster.words for cluster in self.by_place.get((document.label, heading), {}).values()]
            best = max(among, key=lambda words: sum(words.get(word, 0) for word in own), default={})
            layout = _hinted(layout, body.start, [word for word in best if word in own])
        return layout

    def drawn(self, layout: Layout, label: str | None, traits: Collection[str], rng: np.random.Generator) -> Layout:
        """With new words, each at its share in one cluster. A section that has the user's own words gets none."""
        number = None
        for body, heading in _bodies(layout):
            taken = any(layout[at].text is not None or layout[at].start or layout[at].hint for at in body)
            if taken or not (among := self.by_place.get((label, heading))):
                number = None
                continue
            chances = _chances(list(among.values()), [*traits, _length(body), _after(number)])
            words = among[number := int(rng.choice(list(among), p=chances))].words
            layout = _hinted(layout, body.start, [word for word, share in words.items() if rng.random() < share])
        return layout


def _chances(clusters: Sequence[Cluster], traits: Sequence[str]) -> np.ndarray:
    """By naive Bayes. A trait that none of them has says nothing."""
    sizes = np.array([[cluster.size] for cluster in clusters])
    counts = np.array([[cluster.traits.get(trait, 0) for trait in traits] for cluster in clusters])
    counts = counts[:, counts.any(0)]
    shares = (counts + SMOOTHING * counts.sum(0) / sizes.sum()) / (sizes + SMOOTHING)
    scores = np.log(sizes[:, 0]) + np.log(shares).sum(1)
    chances = np.exp(scores - scores.max())
    return chances / chances.sum()


def _bodies(layout: Layout) -> Iterator[tuple[range, str]]:
    for section in sections(layout):
        headings = [layout[at].text or "" for at in section if layout[at].kind == HEADING]
        if body := section[len(headings) :]:
            yield body, headings[-1] if headings else ""


def _text(document: Document, body: range) -> str:
    return " ".join(document.units[at].content for at in body)


def _length(body: range) -> str:
    return f"under {2 ** len(body).bit_length()} units"


def _after(cluster: int | None) -> str:
    return f"after {'no cluster' if cluster is None else cluster}"


def _hinted(layout: Layout, at: int, words: Sequence[str]) -> Layout:
    return (*layout[:at], replace(layout[at], hint=", ".join(words)), *layout[at + 1 :])
