import json
import random

import pytest
import torch

from ladida.engine.language_model import LanguageModel
from ladida.engine.pretrained import fetch
from ladida.systems.facts.boilerplate import Boilerplate


@pytest.fixture(scope="module")
def model(tiny_backbone):
    return LanguageModel(fetch(tiny_backbone), torch.device("cpu"), torch.float32)


@pytest.fixture(scope="module")
def learnt(model):
    rng = random.Random(0)

    def report(at):
        figure, place = rng.choice(["7", "412", "1,305", "28.5"]), rng.choice(["north", "south"])
        noise = "".join(rng.choices("abcdefghijklmnop", k=12))
        return f"{noise} the gauge read {figure} mm at the {place} weir." + " Quizzy Vex was told." * (at < 5)

    table = Boilerplate(model).learn(model.tokenize([report(at) for at in range(200)]))
    return Boilerplate(model, json.loads(json.dumps(table)))


def chances(learnt, model, text, logits=None):
    logits = torch.zeros(len(model.tokenizer)) if logits is None else logits
    learnt.steer(model.tokenize([text])[0], logits)
    return logits.softmax(0)


def next_token(model, text, rest):
    before, after = model.tokenize([text, text + rest])
    assert after[: len(before)] == before
    return after[len(before)]


@pytest.mark.parametrize("figure", ["3", "90,210.25"])
def test_a_set_phrase_goes_on_after_any_number(learnt, model, figure):
    text = f"so the gauge read {figure} mm at"
    assert (
        among_words(learnt, chances(learnt, model, text, doubtful(model, text, " the")))[
            next_token(model, text, " the")
        ]
        > 0.99
    )


def among_words(learnt, found):
    return found / (1 - found[list(learnt.digits)].sum())


def doubtful(model, text, *rests):
    """Logits that give each of `rests` a fair chance."""
    logits = torch.zeros(len(model.tokenizer))
    logits[[next_token(model, text, rest) for rest in rests]] = 6
    return logits


def test_the_writer_keeps_a_veto_and_decides_about_numbers(learnt, model):
    text, logits = "the gauge read 9 mm at", torch.zeros(len(model.tokenizer))
    logits[the := next_token(model, text, " the")] = -8
    found, digits = chances(learnt, model, text, logits.clone()), list(learnt.digits)
    assert logits.softmax(0)[the] < found[the] < 0.001
    torch.testing.assert_close(found[digits], logits.softmax(0)[digits])
    assert chances(learnt, model, "the gauge read 9").std() == 0


def test_the_writer_still_chooses_among_the_usual_ways(learnt, model):
    text, logits = "the gauge read 9 mm at the", torch.zeros(len(model.tokenizer))
    north, south = (next_token(model, text, rest) for rest in (" north", " south"))
    logits[[north, south]] = torch.tensor([7.0, 5.0])
    found = among_words(learnt, chances(learnt, model, text, logits))
    assert north != south
    assert found[north] + found[south] > 0.99
    assert (found[north] / found[south]).log() == pytest.approx(2, abs=1e-4)


@pytest.mark.parametrize("text", ["", "nothing like it at all", "the gauge read 9 mm at the north weir. Quizzy"])
def test_it_knows_nothing_that_few_documents_say(learnt, model, text):
    assert chances(learnt, model, text).std() == 0


def test_it_never_lowers_a_chance_nor_lifts_a_ban(learnt, model):
    text = "the gauge read 9 mm at"
    for value in (40, -torch.inf):
        logits = torch.zeros(len(model.tokenizer))
        logits[next_token(model, text, " the")] = value
        assert torch.equal(chances(learnt, model, text, logits.clone()), logits.softmax(0))


def test_it_guesses_the_rest_of_a_phrase(learnt, model):
    assert model.decode(learnt.likely_next(model.tokenize(["gauge read 4 mm"])[0], 20)).startswith(" at the ")
