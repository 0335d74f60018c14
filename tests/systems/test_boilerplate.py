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
    assert chances(learnt, model, text)[next_token(model, text, " the")] > 0.99


def test_the_writer_still_chooses_among_the_usual_ways(learnt, model):
    text, logits = "the gauge read 9 mm at the", torch.zeros(len(model.tokenizer))
    north, south = (next_token(model, text, rest) for rest in (" north", " south"))
    logits[north] = 2
    found = chances(learnt, model, text, logits)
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


def test_its_guess_stops_at_a_number(learnt, model):
    assert model.decode(learnt.likely_next(model.tokenize([" the gauge"])[0], 20)).rstrip() == " read"
