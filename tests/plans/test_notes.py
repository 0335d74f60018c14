import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from ladida.documents.markdown import parse
from ladida.plans import notes
from ladida.plans.plan import layout_of

WORDS = {"pump": ["valve", "leaked", "water", "seal"], "power": ["breaker", "tripped", "cable", "fuse"]}
FIXES = {"pump": ["plumber", "tightened", "flange"], "power": ["electrician", "rewired", "panel"]}
HEADINGS = ("Cause", "Fix")


def report(kind, rng, extra=""):
    cause, fix = (" ".join(rng.sample(words[kind], 3)) for words in (WORDS, FIXES))
    return parse(f"## Cause\n\nThe {cause}{extra}.\n\n## Fix\n\nThe {fix}.")


def learnt(documents, traits):
    sources = [(d, layout_of(d, HEADINGS), [trait]) for d, trait in zip(documents, traits, strict=True)]
    return notes.learn(sources, 16)


@pytest.fixture(scope="module")
def clusters():
    rng, kinds = random.Random(0), ["pump"] * 45 + ["power"] * 15
    return notes.Clusters(learnt([report(kind, rng) for kind in kinds], kinds))


def draws(clusters, traits, count=300):
    layout, rng = layout_of(report("pump", random.Random(0)), HEADINGS), np.random.default_rng(0)
    drawn = (clusters.drawn(layout, None, traits, rng) for _ in range(count))
    return [(kinds_of(own[1].hint, WORDS), kinds_of(own[3].hint, FIXES)) for own in drawn]


def kinds_of(hint, words):
    return "+".join(kind for kind in words if set(hint.split(", ")) & set(words[kind]))


def test_a_plans_words_belong_together_at_the_corpus_rates(clusters):
    found = Counter(draws(clusters, []))
    assert not any("+" in kinds for pair in found for kinds in pair)
    assert found["pump", "pump"] == pytest.approx(225, abs=30)
    assert found["power", "power"] == pytest.approx(75, abs=30)
    assert found["pump", "power"] + found["power", "pump"] < 30  # by chance there would be 112


def test_a_trait_chooses_the_cluster_and_an_unknown_one_says_nothing(clusters):
    assert sum(cause == "power" for cause, _ in draws(clusters, ["power"])) > 220
    assert draws(clusters, ["flood"]) == draws(clusters, [])


def test_a_document_is_noted_with_its_own_words(clusters):
    document = parse("## Cause\n\nThe cable of Valve Ltd tripped twice.\n\n## Fix\n\nNobody came.")
    layout = clusters.of(document, layout_of(document, HEADINGS))
    assert [set(slot.hint.split(", ")) for slot in layout[1::2]] == [{"cable", "tripped"}, {""}]


@pytest.mark.parametrize("own", [{"hint": "the roof"}, {"start": "At noon"}, {"text": "It fell."}])
def test_a_section_with_the_users_words_gets_none(clusters, own):
    heading, cause, *rest = layout_of(report("pump", random.Random(0)), HEADINGS)
    drawn = clusters.drawn((heading, cause := replace(cause, **own), *rest), None, [], np.random.default_rng(0))
    assert drawn[1] == cause
    assert drawn[3].hint


@pytest.mark.parametrize("seed", range(8))
def test_no_cluster_tells_of_a_few_sources(seed):
    rng = random.Random(seed)
    kinds = rng.choices(list(WORDS), k=rng.randint(5, 90))
    documents = [report(kind, rng, " helicopter crash" * (at < 4)) for at, kind in enumerate(kinds)]
    found = learnt(documents, kinds)
    assert sum(cluster.size for cluster in found) == 2 * len(documents)
    assert min(cluster.size for cluster in found) >= 5
    assert not {"helicopter", "crash"} & {word for cluster in found for word in cluster.words}


def test_the_many_passages_of_one_source_make_no_cluster():
    long = parse("\n\n".join(f"## Part {at}\n\nThe helicopter lost water." for at in range(24)))
    others = [parse(f"The valve leaked water{' near a helicopter' * (at < 4)}.") for at in range(24)]
    found = learnt([long, *others], ["a"] * 25)
    assert found
    assert all("valve" in cluster.words for cluster in found)


@pytest.mark.parametrize("text", ["1 2 3", "停止。", "The same words again."])
def test_passages_that_are_all_alike_or_have_no_words_are_one_cluster(text):
    (cluster,) = learnt([parse(text)] * 30, ["a"] * 30)
    assert list(cluster.words) == ["words"] * ("words" in text)
