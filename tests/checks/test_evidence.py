"""What needs no model: sentences, clashing figures, and the fitted regressions on made-up evidence."""

import random

import numpy as np
import pytest

from ladida.checks import slips
from ladida.checks.checker import conclude
from ladida.checks.evidence import PROBES, Case
from ladida.checks.figures import clashes
from ladida.checks.findings import MEASURES
from ladida.checks.reading import LOOK_BACK, PASSAGE, Relation, partners, passages
from ladida.checks.sentences import is_english, sentences
from ladida.checks.weights import FITTED, Weights
from ladida.documents.markdown import parse

SHIPPED = Weights.load(FITTED)
STORY = "Mara ran the mill. Mara hired two hands. The roof leaked. {0} mended it. Then {0} went home."


def judged(text, logits=None, relations=None):
    """The probes find nothing, but for `logits`."""
    document = parse(text)
    found = sentences(document)
    read = [dict.fromkeys(PROBES, -5.0) | (logits or {}).get(at, {}) for at in range(len(found))]
    return conclude(document, Case(found, read, relations or {}), SHIPPED, MEASURES, {})


def expected(checked, measure):
    return sum(fault.probability for fault in checked.faults if fault.measure == measure)


def relation(earlier, contradicts=-5.0, restates=-5.0):
    return Relation(earlier, np.log([1 / 3] * 3), np.array([contradicts, restates]))


def likeness(text):
    clash = clashes(sentences(parse(text)))[-1]
    return clash.likeness if clash else 0


@pytest.mark.parametrize(
    "text",
    [
        "The clinic has 87 beds and 12 nurses. It opens at dawn. There are 92 beds.",
        "The mean wage was $1,200. The mean wage was $1,900.",
        "The mill was sold in 1911. The mill was sold in 1923.",
    ],
)
def test_two_values_for_one_fact_clash(text):
    assert likeness(text) > 0.75


@pytest.mark.parametrize(
    "text",
    [
        "The clinic has 1,087 beds. There are 1087 beds.",
        "In 1990 the clinic had 87 beds. In 2005 the clinic had 92 beds.",
        "In 1990 it was small. It had 87 beds.\n\n# Later\n\nBy 2005 it had grown. It had 92 beds.",
        "A gauge at Elm Creek caught 3 inches. A gauge at Fox Hill caught 5 inches.",
        "Trees fell on Route 9. Trees fell on Route 12.",
        "At 4:10 pm trees fell. At 5:30 pm trees fell.",
        "There were 87 beds. There were 92 beds, up from 87.",
        "Rents rose by 5%. Rents rose by $40.",
    ],
)
def test_other_facts_do_not_clash(text):
    assert likeness(text) <= 0.5


def test_a_clash_points_at_both_units_and_names_both_values():
    checked = judged("# Ward\n\nThere are 87 beds.\n\n# Staff\n\nIt is busy. There are 92 beds.", {2: {"conflict": -2}})
    (fault,) = checked.faults
    assert (fault.measure, fault.unit, fault.other) == ("consistency", 4, 1)
    assert "92" in fault.reason and "87" in fault.reason
    assert checked.scores["consistency"] == pytest.approx(1 - fault.probability / 2)
    assert checked.faults_per_1000_words == pytest.approx(1000 * fault.probability / 11)


def test_sound_text_has_no_faults():
    checked = judged(STORY.format("Mara"))
    assert checked.faults == ()
    assert checked.scores == {"consistency": 1, "sense": 1, "redundancy": 0}
    assert (checked.sentences, checked.statements) == (5, 4)


def test_a_name_that_takes_over_is_worse_than_one_that_joins():
    odd = {3: {"name": 1.0}}
    taken, joined = judged(STORY.format("Ines"), odd), judged(STORY.format("Ines") + " Mara thanked her.", odd)
    assert expected(taken, "consistency") > expected(joined, "consistency") + 0.2


@pytest.mark.parametrize("probe", ["nonsense", "misplaced"])
def test_sense_falls_with_its_probes(probe):
    checked = judged(STORY.format("Mara"), {at: {probe: 3} for at in range(5)})
    assert {fault.unit for fault in checked.faults if fault.measure == "sense"} == set(range(5))
    assert checked.scores["sense"] < 0.7


def test_a_repeat_that_brings_a_new_figure_counts_for_less():
    first, same = "The old mill closed after the flood.", ({1: {"repeat": 3}}, {1: [relation(0, restates=3)]})
    again = judged(f"{first} After the flood, the old mill closed.", *same)
    more = judged(f"{first} After the flood, the old mill closed for 9.", *same)
    assert [(fault.measure, fault.unit, fault.other) for fault in again.faults] == [("redundancy", 1, 0)]
    assert expected(again, "redundancy") > expected(more, "redundancy") + 0.1


def test_a_contradiction_points_at_the_likeliest_of_the_related_sentences():
    related = {2: [relation(0, contradicts=-1), relation(1, contradicts=3)]}
    (fault,) = judged("The mill is old. It is red. The mill is blue.", {2: {"conflict": 1}}, related).faults
    assert (fault.measure, fault.unit, fault.other) == ("consistency", 2, 1)


@pytest.mark.parametrize(
    ("text", "rivals"),
    [
        ("In 2010 the ward had 87 beds. In 2000 the ward had 92 beds.", False),
        ("In 2010 it grew. Most were young.\n\nIn 2000 it shrank. Most were old.", False),
        ("The mill was opened in 1911. In 1923, it was formally opened with 9 looms.", True),
        ("The mill was opened in 1911. The mill was closed in 1923.", False),
    ],
)
def test_another_year_is_no_rival_unless_it_dates_the_same_event(text, rivals):
    found = sentences(parse(text))
    last = len(found) - 1
    assert bool(Case(found, [], {last: [relation(last // 2, contradicts=5)]}).rival(last)) == rivals


@pytest.mark.parametrize(
    ("text", "measure", "named"),
    [
        ("The pump failed at 41:30 PM.", "consistency", "41:30"),
        ("The pump failed on February 31st.", "consistency", "February 31"),
        ("The leaks ranged from 9 to 4 litres.", "consistency", "9 to 4"),
        ("Of the pumps, 106.5% were new.", "consistency", "106.5%"),
        ("Wexmoor is old. Ships call at Wexmoor. The pier of Wexmour fell.", "consistency", "Wexmour"),
        ("It has a gym, a long hall, a pool and a long hall.", "sense", "a long hall"),
        ("It stands at the corner of Elm Row and Elm Row.", "sense", "Elm Row"),
        ("It ran for a week ending in a week ending in a week ending in a week.", "sense", "circles"),
    ],
)
def test_a_slip_is_found_with_no_model_and_is_named(text, measure, named):
    (fault,) = judged(text).faults
    assert (fault.measure, fault.probability > 0.5, named in fault.reason) == (measure, True, True)


@pytest.mark.parametrize(
    "text",
    [
        "It ran between 11 and 2 pm, and again at 12:59 AM on February 29.",
        "It ran between 11 and 2 PM in March 1987.",
        "The chill was between 30 and 20 below zero.",
        "Rents fell from 9 to 4 dollars, and then rose by 150%.",
        "It stands at the corner of Elm Row and Elm Row East.",
        "Elm had 3 inches, Fox had 3 inches, and Ash had 3 inches.",
        "Wexmoor is old. Ships call at Wexmoor. Wexmoor was once spelt Wexmour.",
    ],
)
def test_sound_sentences_have_no_slips(text):
    assert judged(text).faults == ()
    assert not slips.impossible(text)


def test_vague_text_gets_no_score_for_consistency():
    checked = judged("Something happened somewhere. People were there. It went on for a while.")
    assert (checked.scores["consistency"], checked.statements) == (None, 0)
    assert "no name or figure" in checked.reasons["consistency"]


@pytest.mark.parametrize(
    ("text", "english"),
    [
        ("Snow totals: 5 inches near Elm, 7 inches near Fox Hill.", True),
        ("The café's owner said that she would open again once the river had gone down. " * 3, True),
        ("El río creció durante la noche y los vecinos no pudieron salir de sus casas hasta el lunes. " * 3, False),
        ("Der Fluss stieg in der Nacht an, und niemand konnte sein Haus vor dem Montag verlassen. " * 3, False),
        ("Река поднялась ночью.", False),
    ],
)
def test_english_is_told_from_other_languages(text, english):
    assert is_english(sentences(parse(text))) == english


@pytest.mark.parametrize("seed", range(20))
def test_passages_hold_each_sentence_and_new_name_once_and_stay_short(seed):
    rng = random.Random(seed)
    words = ["Ada", "New Fen", "the", "ran", "4,000", "é", "x" * 90, "end.", "end.\n\n## Part\n\n", "end.\n\n- ", "Bo."]
    found = sentences(parse(" ".join(rng.choices(words, k=400))))
    wanted = [text for each in found for text in (each.text, *(each.text[a:b] for a, b in each.introduced))]
    assert [passage.text[a:b] for passage in passages(found) for a, b in passage.spans] == wanted
    assert max(len(passage.text) for passage in passages(found)) < 2 * PASSAGE


def test_a_sentence_is_related_only_to_a_near_one_before_it():
    vectors = np.array([[1, 0], [0, 1], [3, 0.1], *[[-1, -1]] * LOOK_BACK, [0, 1]])
    found = dict(partners(sentences(parse("So it is."))[:1] * len(vectors), vectors))
    assert found[2] == 0
    assert not {0, 1, 3, len(vectors) - 1} & set(found)


def test_a_sentence_is_also_related_to_the_one_that_says_the_like_of_another_name():
    found = sentences(parse("The town was founded by miners. We love Elmton. Farmers founded Elmton."))
    vectors = np.array([[1, 0], [0, 1], [0.7, 1]])
    assert list(partners(found, vectors)) == list(partners(found, vectors, first=2)) == [(2, 1), (2, 0)]
