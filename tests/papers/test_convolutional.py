"""The convolutional network, its words and its decoding, on random weights."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from ladida.core.randomness import generator, initialising
from ladida.documents.markdown import parse
from ladida.engine.sampling import Sampling
from ladida.papers.convolutional import decoding, training
from ladida.papers.convolutional.attention import FORMS, Encoded, visible
from ladida.papers.convolutional.decoding import WordRow, decode
from ladida.papers.convolutional.network import Network
from ladida.papers.convolutional.pairs import Pair, pairs, sources
from ladida.papers.convolutional.settings import ConvSettings
from ladida.papers.convolutional.spelling import Spelling
from ladida.papers.convolutional.words import (
    COPY,
    END,
    NEWLINE,
    NUMBER,
    PAD,
    RESUME,
    START,
    UNKNOWN,
    Census,
    Vocabulary,
    split,
)

TINY = ConvSettings(embedding=16, encoder_width=8, width=12, depth=2, decoder_window=16)
WORDS = Vocabulary(["ants", "bees", "cats", "dig", "hum", "nap", "sting", ". "], {"12": 1})
SOURCE = torch.tensor([[14, 15, NEWLINE, 16, 17, 18, NEWLINE], [19, NEWLINE, PAD, PAD, PAD, PAD, PAD]])
TARGET = torch.from_numpy(generator(0, "test").integers(14, len(WORDS), (2, 13)))
each_form = pytest.mark.parametrize("form", FORMS)


def network(form="words", dtype=torch.float32):
    with initialising(0):
        return Network(TINY, len(WORDS), form, dtype).eval()


@torch.no_grad()
def read(model, source, target):
    return model(target, torch.arange(target.shape[1]), model.start(source, target.shape[1]))


def test_the_full_size_has_the_published_dimensions():
    settings = ConvSettings()
    full = Network(settings, 20, "words")
    shapes = [
        [(c.filters.out_features // 2, c.kernel) for c in side]
        for side in (full.encoder, [block.convolution for block in full.decoder])
    ]
    assert shapes == [[(128, 3)] * 2 + [(512, 3)], [(512, 4)] * 4 + [(768, 4)] * 2 + [(1024, 4)]]
    assert [table.embedding_dim for table in full.tables] == [256] * 3
    assert (settings.top_k, settings.temperature, settings.top_p) == (10, 0.8, 1)


@pytest.mark.parametrize("layer_norm", [True, False])
def test_layer_norm_bounds_the_keys_and_what_self_attention_reads(layer_norm):
    with initialising(0):
        model = Network(replace(TINY, layer_norm=layer_norm), len(WORDS), "words").eval()
    block, inputs = model.decoder[0], []
    for layer in (model.out_of_encoder, block.to_source.out):
        layer.weight.data *= 1000
    block.to_self.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
    read(model, SOURCE, TARGET)
    assert [bool(x.abs().max() < 5) for x in (model.encode(SOURCE).keys, *inputs)] == [layer_norm] * 2


def test_each_head_sees_the_null_slot_and_its_stride_of_the_past():
    seen = visible(0, 10, torch.device("cpu"))[0]
    at_nine = [(head[9].nonzero()[:, 0] - 1).tolist() for head in seen]
    assert at_nine == [[-1, *range(9)], [-1, 0, 2, 4, 6, 8], [-1, 0, 3, 6], [-1, 0, 4, 8]]
    assert seen[:, 0].sum(1).tolist() == [1] * 4


@each_form
def test_no_position_sees_the_future(form):
    model = network(form)
    before = read(model, SOURCE, TARGET)[0]
    for at in range(TARGET.shape[1]):
        changed = TARGET.clone()
        changed[:, at] = UNKNOWN
        moved = (read(model, SOURCE, changed)[0] - before).abs().amax((0, 2))
        assert not moved[:at].any() and moved[at:].all()


@each_form
@torch.no_grad()
def test_incremental_decoding_equals_the_full_pass(form):
    model = network(form)
    state = model.start(SOURCE, 16)
    steps = [model(TARGET[:, at : at + 1], torch.tensor([at]), state) for at in range(TARGET.shape[1])]
    for parts, whole in zip(zip(*steps, strict=True), read(model, SOURCE, TARGET), strict=True):
        torch.testing.assert_close(torch.cat(parts, 1), whole, atol=1e-5, rtol=1e-4)


@each_form
def test_attention_ignores_padding(form):
    model = network(form)
    (states, shares), (alone, _) = read(model, SOURCE, TARGET), read(model, SOURCE[1:, :2], TARGET[1:, :7])
    torch.testing.assert_close(states[1:, :7], alone, atol=1e-5, rtol=1e-4)
    assert not shares[1, :, 1].any()
    torch.testing.assert_close(shares.sum(2), torch.ones(2, 13))


@pytest.mark.parametrize(("form", "same"), [("sentences", True), ("product", False), ("words", False)])
@torch.no_grad()
def test_only_the_papers_form_sees_no_more_than_a_sentences_sum(form, same):
    with initialising(0):
        attention, x, words = FORMS[form](8, 8), torch.randn(1, 3, 8), torch.randn(1, 4, 8)
    members = torch.eye(2)[[0, 0, 1, 1]][None]
    shifted = words + torch.tensor([1.0, -1, 0, 0])[:, None]
    a, b = (attention(x, x, attention.read(Encoded(w, w, members)))[0] for w in (words, shifted))
    assert torch.allclose(a, b, atol=1e-5) == same


@torch.no_grad()
def test_the_authors_form_multiplies_two_softmaxes():
    with initialising(0):
        attention, x, words = FORMS["product"](8, 8), torch.randn(1, 3, 8), 30 * torch.randn(1, 5, 8)
    memory = attention.read(Encoded(words, words, torch.eye(2)[[0, 0, 1, 1, 1]][None]))
    result, shares = attention(x, x, memory)
    scores = (attention.query(x) + x) @ memory[0].mT / math.sqrt(8)
    weights = torch.cat([shares[..., :1] * scores[..., :2].softmax(2), shares[..., 1:] * scores[..., 2:].softmax(2)], 2)
    torch.testing.assert_close(result, attention.out(weights @ memory[1]), atol=1e-4, rtol=1e-4)


def rows(count=5, copy=False):
    lines = [["Ants dig.", "Zebras nap."][: 1 + n % 2] for n in range(count)]
    return [
        WordRow(WORDS, sources(WORDS, lines[n], 99)[0], generator(n, "row"), 9 * n + 1, 40, copy) for n in range(count)
    ]


@each_form
def test_decoding_past_the_window_has_the_likelihoods_that_scoring_gives(form, monkeypatch):
    model, row, seen, bar = network(form), rows()[4], [], decoding._bar_symbols
    monkeypatch.setattr(decoding, "_bar_symbols", lambda batch, z: seen.append(z.log_softmax(1)[0]) or bar(batch, z))
    decode(model, [row], Sampling(1, 1))
    target = np.array(row.tokens[1:])
    pair = Pair(np.array(row.source.tokens), START, [], target, target < 0, target)
    parts = training.windows(model, [pair])
    assert len(parts) > 2
    expected = [-float(chances[token]) for chances, token in zip(seen, target, strict=True)]
    assert np.concatenate(training.score(model, parts)[0]) == pytest.approx(expected, abs=1e-4)


def test_a_row_is_the_same_alone_and_keeps_to_its_limits():
    model, together, alone = network(), rows(), rows()
    decode(model, together, Sampling(1, 1))
    for row in alone:
        decode(model, [row], Sampling(1, 1))
    assert [row.tokens for row in alone] == [row.tokens for row in together]
    for row in together:
        assert len(" ".join(row.lines()).split()) >= row.least
        assert not {PAD, START, RESUME, UNKNOWN, COPY} & set(row.tokens[1:])


@each_form
def test_bfloat16_learns_and_writes(form):
    exact, rough = network(form), network(form, torch.bfloat16)
    batch = training.windows(exact, pairs(WORDS, parse("Ants dig. Bees hum."), sources(WORDS, ["Ants.", "Bees."], 99)))
    loss = training.negative_log_likelihood(rough, batch)[0].sum()
    loss.backward()
    assert loss.item() == pytest.approx(training.negative_log_likelihood(exact, batch)[0].sum().item(), rel=0.02)
    assert all(weight.grad.isfinite().all() for weight in rough.parameters())
    decode(rough, written := rows(), Sampling(1, 1))
    assert all(row.words >= row.least for row in written)


def test_a_copied_point_is_written_whole_and_once_with_its_unknown_words():
    model, row = network(), rows(copy=True)[1]
    model.bias.data[COPY] = 50
    decode(model, [row], Sampling(1, 1))
    assert row.tokens[1:9] == [COPY, *WORDS.encode(split("Ants dig.")), COPY, UNKNOWN, 19, 21]
    assert row.lines()[0].startswith("Ants dig. Zebras nap.") and row.tokens.count(COPY) == 2


def test_a_long_outline_is_dealt_into_parts_with_their_own_passages():
    document, points = (
        parse("Ants dig. Bees hum.\n\nCats nap.\n\nBees sting."),
        ["Bees hum.", "Cats nap.", "Bees sting."],
    )
    first, second = pairs(WORDS, document, sources(WORDS, points, 8), copy=True)
    assert first.source.tolist() == [15, 18, 21, NEWLINE, 16, 19, 21, NEWLINE]
    assert first.target.tolist() == [14, 17, 21, COPY, 15, 18, 21, NEWLINE, COPY, 16, 19, 21, END]
    assert first.copied.nonzero()[0].tolist() == [4, 5, 6, 9, 10, 11] and first.places == [3, 8]
    assert (first.start, second.start, second.target.tolist()) == (START, RESUME, [COPY, 15, 20, 21, END])
    assert second.owners.tolist() == [11, 11, 12, 13, 14]


@pytest.mark.parametrize(
    "line",
    [
        "Then I said, \"Don't go!\" and Ann's well-known dog (in Oslo) left... It cost $12 - *really*.",
        "## The road to Oslo",
        "停止了。恢复了。",
    ],
)
def test_spacing_and_capitals_are_restored(line):
    census = Census()
    census.add([line.replace("Ann", "x Ann").replace('"Don', '"don'), line])
    words = Vocabulary(*census.choose(100))
    assert words.restore(words.encode(split(line.lower())), generator(0, "test")) == [line]


def test_the_vocabulary_keeps_the_commonest_words_and_none_that_came_once():
    census = Census()
    census.add(["Oslo ants dig 1,200", "Ants in Oslo dig 1,200", "ants 7"])
    assert census.choose(2) == (["ants", "Oslo"], {"1,200": 2})
    assert census.choose(99)[0] == ["ants", "Oslo", "dig"]
    assert WORDS.encode(split("ANTS zebras 3.5kg.")) == [14, UNKNOWN, NUMBER, 21]


def test_unknown_words_and_numbers_pay_for_their_letters():
    spelling = Spelling()
    assert spelling.costs([14, UNKNOWN, NUMBER], ["ants", "Abc", "12"]) / math.log(257) == pytest.approx([0, 4, 3])
    spelling.fit([UNKNOWN] * 100, ["abc"] * 100)
    assert spelling.costs([UNKNOWN], ["ABC"]) == pytest.approx([-4 * math.log(100.02 / (100 + 257 * 0.02))], rel=1e-4)


def test_the_coverage_loss_draws_attention_to_a_neglected_point():
    given = pairs(WORDS, parse("Ants dig. Bees hum. Cats nap."), sources(WORDS, ["Ants dig.", "Bees hum."], 99))
    peaks = {}
    for weight in (0, 5):
        model = network("sentences")
        model.settings = replace(TINY, batch_tokens=16)
        stage = training.stage("writer", model, given, given, 0, rate=0, share=1, coverage=weight)
        peaks[weight] = stage.loss(0).item(), training.score(model, training.windows(model, given))[1]
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        for step in range(15):
            optimizer.zero_grad()
            stage.loss(step).backward()
            optimizer.step()
        peaks[weight] += (training.score(model, training.windows(model, given))[1].min(),)
    assert peaks[5][0] - peaks[0][0] == pytest.approx(-5 * np.log(peaks[0][1]).mean(), rel=1e-4)
    assert peaks[5][2] > max(0.9, peaks[0][2])
