import numpy as np
import pytest
import tiny
import torch

from ladida.documents.markdown import parse
from ladida.engine import decoding
from ladida.engine.pretrained import fetch, load_causal
from ladida.engine.sampling import Sampling
from ladida.papers.time_control.encoder import Features
from ladida.papers.tuned.decoding import TextRow, decode
from ladida.papers.tuned.network import Head, Lora, TunedModel
from ladida.papers.tuned.text import Text, read, written
from ladida.papers.tuned.writer import Writer, even_windows, sliding_windows

CPU, GREEDY = torch.device("cpu"), Sampling(0, 1)


def build(folder, lora=None, dtype=torch.float32):
    """A writer with vectors, none of whose weights is left at zero."""
    writer, rng = Writer(TunedModel(fetch(folder), CPU, dtype, 16, lora), 4), torch.Generator().manual_seed(0)
    for weight in writer.parameters():
        if not weight.any():
            weight.data.normal_(0, 0.05, generator=rng)
    return writer


@pytest.fixture(scope="module")
def writer(tiny_backbone):
    return build(tiny_backbone)


def rows(writer, sizes):
    return [
        TextRow(
            writer.network,
            np.random.default_rng(size),
            size,
            size,
            np.random.default_rng(size).standard_normal((50, 4), np.float32),
        )
        for size in sizes
    ]


@pytest.mark.parametrize(("architecture", "lora"), [("gpt2", None), ("opt", Lora(2, 4)), ("llama", Lora(2, 4))])
def test_cached_decoding_equals_full_passes_as_the_window_slides(tmp_path, monkeypatch, architecture, lora):
    writer = build(tiny.backbone(tmp_path, architecture), lora)
    network, found, (row,) = writer.network, [], rows(writer, [45])
    spell, ban = network.decode, decoding.ban
    monkeypatch.setattr(network, "decode", lambda tokens, **_: spell(tokens) + ("" if tokens[0] % 3 else "\n"))

    def noting(*given):
        return lambda batch, logits: found.append(logits[0].log_softmax(0)) or ban(*given)(batch, logits)

    monkeypatch.setattr(decoding, "ban", noting)
    decode(writer, [row], Sampling(1, 1), 100)
    assert len(row.tokens) == 45
    assert row.slots[-1] > 3
    text = Text(np.array(row.tokens), np.array(row.slots[:-1]), row.slots[-2] + 1, row.vectors)
    expected = [-logits[token].item() for logits, token in zip(found, row.tokens, strict=True)]
    assert np.concatenate(writer.score([text])[0]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("sampling", [GREEDY, Sampling(1, 0.9)])
def test_a_document_is_the_same_alone_and_in_any_batch(writer, sampling):
    sizes = [3, 40, 9, 17, 16]
    together, alone = rows(writer, sizes), rows(writer, sizes)
    decode(writer, together, sampling, 100)
    decode(writer, alone, sampling, 0)
    assert [row.tokens for row in together] == [row.tokens for row in alone]
    assert [len(row.tokens) for row in together] == sizes


def test_each_row_learns_its_one_end_token_though_padding_is_that_token(writer):
    network = writer.network
    assert network.tokenizer.pad_token_id == network.end
    texts = [read(network, parse(text)) for text in ("Go.", "We left early.")]
    both = writer.negative_log_likelihood([even_windows(text, 16)[0] for text in texts])
    for text, row in zip(texts, both, strict=True):
        assert np.flatnonzero(text.tokens == network.end).tolist() == [len(text.tokens) - 1]
        assert (row > 0).sum() == len(text.tokens)
        inputs = torch.tensor([[network.start, *text.tokens[:-1]]])
        end = -network.model(inputs).logits[0, -1].log_softmax(0)[network.end]
        assert row[len(text.tokens) - 1].item() == pytest.approx(end.item(), abs=1e-4)
    assert network.end not in read(network, parse("A <|endoftext|> B.")).tokens[:-1]


@pytest.mark.parametrize("windows", [even_windows, sliding_windows])
def test_windows_score_every_token_once(windows):
    for size, context in np.random.default_rng(0).integers([1, 2], [200, 40], (200, 2)).tolist():
        found = windows(Text(np.zeros(size), np.zeros(size), 1), context)
        assert [at for window in found for at in range(window.start, window.stop)] == list(range(size))
        assert all(0 <= window.first <= window.start < window.stop <= window.first + context for window in found)
        assert all(window.first < window.start for window in found[1:])


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize(
    "source", ["## Cause\n\nIt broke. Café shut.\n\nWe left.", "- one\n  - two\n\n```sh\nif a\n  b\n\nfi\n```\n\nDone."]
)
def test_reading_loses_no_markdown(writer, source, marked):
    document = parse(source)
    text = read(writer.network, document, np.zeros((len(document.units), 4)) if marked else None)
    assert str(written(writer.network.decode(text.tokens[:-1].tolist()), marked)) == source
    assert sorted(set(text.owners)) == list(range(len(document.units)))


def test_writing_changes_vector_where_training_did(writer):
    for report in tiny.reports(10):
        document = parse(report)
        text = read(writer.network, document, np.zeros((len(document.units), 4)))
        row = TextRow(writer.network, None, 1000, 1000, text.vectors)
        for token in text.tokens[:-1].tolist():
            assert not row.done
            row.push(token)
        assert row.slots == text.owners.tolist()
        assert row.may_end


def test_a_heading_gets_its_own_line_from_a_writer_that_forgot():
    assert str(written("One.\n## Fix\nTwo.\nThree.\n", marked=True)) == "One.\n\n## Fix\n\nTwo. Three."


def test_the_bfloat16_head_keeps_small_differences_between_large_logits():
    linear, rng = torch.nn.Linear(64, 50, bias=False), torch.Generator().manual_seed(0)
    linear.weight.data.normal_(-1.5, 0.05, generator=rng)
    states = 1 + 0.1 * torch.randn(8, 64, generator=rng)
    assert (Head(linear)(states) - linear(states)).abs().max() < 0.02
    with torch.autocast("cpu", torch.bfloat16):
        rounded = linear(states)
    assert (rounded - linear(states)).abs().max() > 0.2


@pytest.mark.parametrize("lora", [None, Lora(2, 4)])
def test_bfloat16_trains_float32_weights_and_writes(tiny_backbone, lora):
    writer = build(tiny_backbone, lora, torch.bfloat16)
    text = read(writer.network, parse("It broke."), np.ones((1, 4), np.float32))
    writer.negative_log_likelihood(even_windows(text, 16)).sum().backward()
    assert all(weight.dtype == torch.float32 and weight.grad.any() for weight in writer.parameters())
    decode(writer, written_rows := rows(writer, [20, 5]), GREEDY, 100)
    assert [len(row.tokens) for row in written_rows] == [20, 5]


def test_features_are_mean_states_whatever_the_batch_and_come_from_the_cache_next_time(tiny_backbone, monkeypatch):
    source, texts = fetch(tiny_backbone), ["Go.", "The pump in the cellar leaked at dawn. " * 3]
    model, tokenizer = load_causal(source)
    found = Features(source, CPU, torch.float32, 8).embed(texts)
    for text, row in zip(texts, found, strict=True):
        pieces = torch.tensor(tokenizer(text)["input_ids"]).split(8)
        states = torch.cat([model.base_model(piece[None])[0][0] for piece in pieces])
        assert row == pytest.approx(states.mean(0).numpy(), abs=1e-4)
    monkeypatch.delattr("ladida.papers.time_control.encoder.LanguageModel")
    assert (Features(source, CPU, torch.float32, 8).embed(texts) == found).all()
