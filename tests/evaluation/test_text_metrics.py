"""Each metric alone, against a value worked by hand or known in closed form."""

import math

import numpy as np
import pytest
from scipy.linalg import sqrtm
from scipy.stats import wasserstein_distance

from ladida.documents.markdown import parse
from ladida.evaluation import coherence, likelihood, mauve, reconstruction, shape, variety
from ladida.evaluation.frechet import document_vectors, frechet
from ladida.evaluation.reverse_lm import reverse_lm
from ladida.evaluation.scores import Undefined, ratio_score, share_score
from ladida.evaluation.words import tokenize


def docs(*texts):
    return [parse(text) for text in texts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It’s 2,575.5 km, well-lit.", ["it's", "2,575.5", "km", "well-lit"]),
        ("泵停了。GPU好", ["泵", "停", "了", "gpu", "好"]),
        ("Насос ОСТАНОВИЛСЯ", ["насос", "остановился"]),
        ("पंप रुक गया।", ["पंप", "रुक", "गया"]),
        ("น้ำ", ["น้", "ำ"]),
        ("cafe\u0301 ... _", ["café"]),
    ],
)
def test_tokenize(text, expected):
    assert tokenize(text) == expected


def test_equal_means_can_hide_unequal_spreads():
    reference, spread = docs("a b c d", "a b c d"), docs("a", "a b c d e f g")
    assert shape.lmm(spread, reference) == 0
    assert shape.length_distance(spread, reference) == pytest.approx(3 / 4)
    assert shape.lmm(docs("", "# Title\n\na b"), reference) == pytest.approx(3 / 4)


def test_length_distance_is_wasserstein():
    ours, theirs = [1, 5, 9, 30], [2, 2, 14]
    found = shape.length_distance(*(docs(*("w " * n for n in sizes)) for sizes in (ours, theirs)))
    assert found == pytest.approx(wasserstein_distance(ours, theirs) / 6)


def test_sections_and_their_order():
    reference = docs("## A\nx x\n## B\nx x x x", "## a\nx x\n## B\nx x\n### Rare\nx x")
    assert shape.expected_headings(reference) == ["a", "b"]
    assert shape.smm(docs("## A\nx x x\n## Other\nx x"), reference) == pytest.approx((1 / 2 + 1) / 2)
    ours = docs("## A\n## B", "## B\n## A", "## B\n## A\n## C\n## B", "")
    assert shape.order(ours, reference) == 2 / 4
    assert shape.strict_order(ours, reference) == 1 / 4
    with pytest.raises(Undefined, match="headings"):
        shape.order(ours, docs("Plain."))


def test_counts_of_ngrams():
    loop = docs("a b a b a b")
    assert variety.div(loop) == pytest.approx(2 / 5 * 2 / 4 * 2 / 3)
    assert variety.div(docs("a b c d", "a b c d")) == 1 / 8  # no n-gram spans the two
    assert variety.uniq(docs("A b, a.", "c")) == 3
    assert variety.repetition(loop) == pytest.approx(1 / 3)
    assert variety.repetition(docs("a b c d", "a b c d")) == 0
    assert variety.mem(docs("a b c d e"), docs("z A b c d", "e")) == 1 / 2
    assert variety.mem(docs("水泵停止了。"), docs("昨天水泵停止运转。")) == 1 / 2


def test_half_of_words_draws_whole_texts_once():
    positions = variety.half_of_words(np.array([4, 4, 4, 4]), np.random.default_rng(0))
    assert len(set(positions)) == 8 and len(set(positions // 4)) == 2


def test_reverse_lm_is_kneser_ney():
    unigram = (0.25 + 0.75 * 2 / 3) / 2  # a, b and the symbol for other words
    trigram = 0.25 + 0.75 * (0.25 + 0.75 * unigram)
    assert reverse_lm(docs("a b"), docs("a b")) == pytest.approx(1 / trigram)
    assert reverse_lm(docs("x y z w"), docs("a b")) > 3


def test_keeps_subject():
    reference = docs("Elm Ford is by the river. It was wet yesterday.")
    kept = docs(
        "## A\nElm Ford is small.\n## B\nElm Ford's mill shut.",
        "Yesterday Mira ran. She fell. Mira wept.",
        "Ольга ушла. Шёл дождь. Ольга вернулась.",
    )
    lost = docs("## A\nElm Ford is small. Elm Ford is old.\n## B\nOak Ford is big.", "The end. The end.", "")
    assert coherence.keeps_subject(kept, reference) == 1
    assert coherence.keeps_subject(lost, reference) == 0
    with pytest.raises(Undefined, match="name"):
        coherence.keeps_subject(kept, docs("泵停了。"))


def test_flow():
    # Two of the three pairs share nothing, and one is identical.
    assert coherence.flow(docs("Ab cd. Ab cd. Ef gh.")) == pytest.approx(1 / 2 - 1 / 3)
    assert coherence.flow(docs("Ab cd. Ef gh. Ab cd.")) == pytest.approx(0 - 1 / 3)


def embed(texts):
    return np.array([[text.count("cat"), text.count("dog")] for text in texts], dtype=float)


def test_topic_hold():
    assert coherence.topic_hold(docs("cat " * 900, "dog " * 10), embed) == pytest.approx(1)
    assert coherence.topic_hold(docs("cat " * 5 + "dog " * 5, "dog " * 5 + "cat " * 5), embed) == pytest.approx(-1)


def test_document_vectors_read_to_the_end():
    found = document_vectors(docs("cat " * 150 + "dog " * 150, "dog"), embed)
    assert found == pytest.approx(np.array([[0.5**0.5, 0.5**0.5], [0, 1]]))


def test_frechet():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(50, 4)), rng.normal(1, 2, size=(60, 4))
    x, y = np.cov(a.T), np.cov(b.T)
    assert frechet(a, b) == pytest.approx(((a.mean(0) - b.mean(0)) ** 2).sum() + np.trace(x + y - 2 * sqrtm(x @ y)))
    wide = rng.normal(size=(5, 40))
    assert frechet(wide, wide + 0.5) == pytest.approx(40 * 0.25)


@pytest.mark.parametrize("c", [2, 5])
def test_mauve_of_disjoint_sets_is_a_beta_integral(c):
    exact = c * math.gamma(c) * math.gamma(c + 1) / math.gamma(2 * c + 1)  # the curve is (w^c, (1 - w)^c)
    assert mauve.area(np.array([1.0, 0]), np.array([0, 1.0]), c) == pytest.approx(exact, abs=1e-3)
    a, b = np.random.default_rng(0).normal(size=(2, 60, 8))
    assert mauve.mauve(a + 9, b - 9, c=c) == pytest.approx(exact, abs=1e-3)
    assert mauve.mauve(a, a, c=c) == pytest.approx(1)
    assert mauve.mauve(a, b, c=c) > 0.8


def test_mauve_averages_the_positions_that_enough_documents_reach():
    first = np.random.default_rng(0).normal(size=(30, 1, 8))
    ours, theirs = (list(np.concatenate([first, first + shift], axis=1)) for shift in (9, -9))
    ours[0] = theirs[0] = np.ones((5, 8))
    assert len(mauve.positions(ours, theirs)) == 2
    assert mauve.chunked_mauve(ours, theirs) == pytest.approx(0.5, abs=0.02)
    assert mauve.mauve(np.ones((20, 3)), np.ones((20, 3))) == pytest.approx(1)
    with pytest.raises(Undefined, match="20 documents"):
        mauve.chunked_mauve(ours[:19], theirs)


def test_perplexity_pools_tokens():
    losses = [(math.log(2), 1), (3 * math.log(32), 3)]
    assert likelihood.perplexity(losses) == pytest.approx(16)
    assert likelihood.perplexity_score(losses).value == pytest.approx(16)
    assert likelihood.word_perplexity([2 * math.log(7)], ["Two words."]) == pytest.approx(7)


def test_prompt_relevance():
    documents = [parse(f"About {i}", prompt=f"About {i}") for i in range(12)]
    assert likelihood.prompt_relevance(documents, lambda pairs: [a != b for a, b in pairs]) == 1
    assert likelihood.prompt_relevance(documents, lambda pairs: [0.0] * len(pairs)) == pytest.approx(0.1)
    with pytest.raises(Undefined, match="prompts"):
        likelihood.prompt_relevance(documents[:9], len)


def test_reconstruction():
    pytest.importorskip("sacrebleu")
    expected = (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25
    assert reconstruction.bleu(["a b c d x"], ["a b c d e"]) == pytest.approx(expected)
    assert reconstruction.bleu(["水泵停止啦"], ["水泵停止了"]) == pytest.approx(expected)
    assert reconstruction.rouge1(["a a b", ""], ["a b c d", "e"]) == pytest.approx((4 / 7 + 0) / 2)
    assert reconstruction.rouge1(["Насос встал."], ["насос встал"]) == 1


def test_intervals_match_theory():
    rng = np.random.default_rng(0)
    values = rng.normal(size=400)
    mean = ratio_score([(value, 1) for value in values], rng)
    assert mean.high - mean.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    perfect = share_score([True] * 20, rng)
    assert perfect.value == perfect.high == 1 and perfect.low == pytest.approx(0.883, abs=0.03)
