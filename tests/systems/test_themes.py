from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch

from ladida import Ladida
from ladida.systems.adapters import decoding
from ladida.systems.default import themes
from ladida.systems.default import writer as planned

#         word: nll, uses, share
WORDS = {
    "the": (3, 900, [9, 0]),
    "comet": (8, 20, [4, 0]),
    "orbit": (12, 9, [1, 1]),
    "Halley": (9, 20, [8, 0]),
    "quasar": (12, 2, [8, 0]),
    "cell": (7, 50, [-1, 3]),
    "##oid": (9, 20, [8, 0]),
}


@pytest.fixture
def network():
    names, (nll, counts, shares) = list(WORDS), zip(*WORDS.values(), strict=True)
    backbone = SimpleNamespace(
        decode=lambda tokens: names[tokens[0]].removeprefix("##"),
        tokenize_units=lambda words: [[names.index(word)] if word in names else [0, 6] for word in words],
    )
    lexicon = SimpleNamespace(counts=torch.tensor(counts))
    return SimpleNamespace(
        unigram_nll=np.array(nll), shares=torch.tensor(shares).float(), lexicon=lexicon, backbone=backbone
    )


def test_a_plans_theme_has_no_name_fragment_or_word_that_is_common_or_barely_seen(network):
    assert themes.of_plan(network, np.array([1.0, 0]), 4) == {1: 4, 2: 2}
    assert themes.of_plan(network, np.zeros(2), 4) == {}


def test_an_openings_rarer_words_gain_more(network):
    assert themes.of_opening(network, "Halley, the comet's orbit.", 5) == pytest.approx({1: 3, 2: 5})
    assert themes.of_opening(network, "停止。", 5) == {}


@pytest.mark.parametrize("reports", [1, 4])
def test_each_span_of_several_is_offered_each_word_of_the_theme_once(model_folder, monkeypatch, reports):
    model, offers, push = (
        Ladida.load(model_folder, settings={"theme_bonus": 10, "subject_bonus": 0}),
        {},
        planned.SpanRow.push,
    )
    words = [tokens[0] for tokens in model.preset.backbone.tokenize_units(["pump", "yard"])]
    monkeypatch.setattr(themes, "of_plan", lambda *_: dict.fromkeys(words, 30.0))
    monkeypatch.setattr(themes, "of_opening", lambda *_: {})

    def spy(row, token):
        offers.setdefault(row, []).append(token if token in row.bonuses else None)
        push(row, token)

    monkeypatch.setattr(planned.SpanRow, "push", spy)
    model.write(model.encode("The lift froze. We oiled it. " * reports**2), seed=0)
    assert (len(offers) > 1) == (reports > 1)
    for taken in offers.values():
        assert sorted(filter(None, taken)) == sorted(words) * (reports > 1)
        assert not any(a and b for a, b in pairwise(taken))


def test_with_no_plan_there_is_no_theme_from_it(model_folder, monkeypatch):
    model = Ladida.load(model_folder, settings={"theme_bonus": 3.5})
    asked, plan = [], model.encode("\n".join(tiny.reports(3)))
    monkeypatch.setattr(themes, "of_plan", lambda *given: asked.append(given) or {})
    model.write(plan, mode="c")
    assert not asked
    model.write(plan)
    assert len(asked) == 1


def test_later_spans_read_as_much_of_the_opening_as_the_pointer_reaches(model, monkeypatch):
    rows = []
    monkeypatch.setattr(planned, "decode", lambda *given: (rows.extend(given[1]), decoding.decode(*given)))
    model.write(plan := model.encode("The pump leaked. " * 30), seed=0)
    script = rows[-1].script
    assert script.contexts[-1] == list(range(script.opening))
    assert plan.lengths[: script.opening].sum() < script.excerpt <= plan.lengths[: script.opening + 1].sum()
    assert script.opening > 1
