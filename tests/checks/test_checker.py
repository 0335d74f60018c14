"""The checker, on a tiny random judge."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers

from ladida.checks import screening
from ladida.checks.checker import Checker
from ladida.checks.evidence import PAIR_PROBES, PROBES, Case
from ladida.checks.findings import MEASURES, Checked, Fault
from ladida.checks.judge import VERDICTS, Judge, Passage
from ladida.checks.proofreader import Proofreader
from ladida.checks.reading import read, read_last
from ladida.checks.sentences import sentences
from ladida.checks.weights import FITTED, Weights
from ladida.core.errors import LadidaError
from ladida.documents.markdown import parse
from ladida.engine.compiled import deberta, products
from ladida.engine.pretrained import fetch

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
AGREEMENT = runpy.run_path(str(BENCHMARKS / "agreement.py"))
WIDTH = 32
TEXT = "## Cause\n\nThe pump in Hall Nine leaked 4 litres. We oiled the crane. The pump in Hall Nine leaked 4 litres.\n"


@pytest.fixture(scope="module")
def parts(tmp_path_factory, tiny_encoder):
    folder, words = tmp_path_factory.mktemp("judge"), tiny.tokenizer()
    labels = dict(enumerate(["NEUTRAL", "ENTAILMENT", "CONTRADICTION"]))
    sizes = {"hidden_size": WIDTH, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    torch.manual_seed(0)
    model = transformers.BertForSequenceClassification(
        transformers.BertConfig(vocab_size=len(words), id2label=labels, **sizes)
    )
    model.classifier.bias.data = torch.tensor([0.0, 4.0, -4.0])
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    probes = np.random.default_rng(0).normal(0, 0.1, (WIDTH, len(PROBES)))
    pairs = np.vstack([np.zeros((WIDTH, len(PAIR_PROBES))), [-4, -1]])
    weights = replace(Weights.load(FITTED), probes=probes, biases=np.zeros(len(PROBES)), pair_probes=pairs)
    weights.save(folder / "weights.json")
    return {"device": "cpu", "judge": str(folder), "encoder": tiny_encoder, "weights": folder / "weights.json"}


@pytest.fixture(scope="module")
def checker(parts):
    return Checker(**parts)


def test_a_repeat_is_found_and_progress_is_reported(checker):
    events = []
    (checked,) = checker.check([parse(TEXT)], report=events.append)
    repeats = [fault for fault in checked.faults if fault.measure == "redundancy" and fault.probability > 0.5]
    assert [(fault.unit, fault.other) for fault in repeats] == [(3, 1)]
    assert all(0 <= checked.scores[measure] <= 1 for measure in MEASURES)
    assert (checked.words, checked.sentences, checked.statements, checked.reasons) == (20, 3, 2, {})
    assert events[-1].done == 1


def test_the_proofreader_judges_only_the_newest_sentence_and_keeps_nothing_on_disk(parts, tmp_path, monkeypatch):
    monkeypatch.setenv("LADIDA_CACHE", str(tmp_path))
    reader, memory = Proofreader(**parts | {"device": torch.device("cpu")}), {}
    found = sentences(parse(TEXT))
    first, last = (reader.faults(found[:count], memory) for count in (1, 3))
    assert {fault.unit for fault in first} == {1}
    assert {fault.unit for fault in last} == {3}
    assert [fault.other for fault in last if fault.measure == "redundancy" and fault.probability > 0.5] == [1]
    assert not list(tmp_path.iterdir())


def test_the_last_sentence_of_a_short_draft_is_read_as_in_the_finished_document(parts):
    judge, probes = Judge(fetch(parts["judge"]), torch.device("cpu")), Weights.load(parts["weights"]).probes
    found = sentences(parse("It leaked. We oiled the crane. It froze. Then Ada Moss came from Leeds."))
    last, finished = read_last(judge, found, probes), read(judge, [found], probes)[0][-1]
    assert last.whole == pytest.approx(finished.whole)
    assert last.names == pytest.approx(finished.names) and len(last.names) == 2


@pytest.fixture(scope="module")
def deberta_judge(tmp_path_factory):
    folder, words = tmp_path_factory.mktemp("deberta"), tiny.tokenizer()
    sizes = {"hidden_size": 128, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 192}
    relative = {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"]}
    buckets = {"position_buckets": 32, "norm_rel_ebd": "layer_norm", "position_biased_input": False}
    labels = {"id2label": dict(enumerate(VERDICTS)), "pooler_hidden_size": 128}
    torch.manual_seed(0)
    config = transformers.DebertaV2Config(vocab_size=len(words), **sizes, **relative, **buckets, **labels)
    model = transformers.DebertaV2ForSequenceClassification(config)
    for name, weight in model.named_parameters():  # so that positions, biases and gains all matter
        weight.data += torch.randn_like(weight) * (0.1 if "_proj" in name or weight.dim() == 1 else 0.04)
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    return fetch(str(folder))


@pytest.mark.skipif(not products.NAME, reason="this processor has no eight-bit kernels")
def test_the_compiled_judge_reads_as_the_stock_one_whatever_the_threads_and_the_batch(deberta_judge, monkeypatch):
    texts = ["It", "The pump leaked.", *(" ".join(tiny.reports(count)) for count in (1, 3, 30))]
    passages = [[text, [(0, 2), (0, len(text)), (len(text) // 9, len(text) // 9 + 9)]] for text in texts]

    def results(threads, batches):
        monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
        judge, rows = Judge(deberta_judge, torch.device("cpu")), []
        for batch in batches:
            states = judge._read([passages[at] for at in batch])
            verdicts, firsts = judge._compare([(texts[at], "It froze.") for at in batch])
            rows += [np.hstack([a.ravel(), b, c]) for a, b, c in zip(states, verdicts, firsts, strict=True)]
        return type(judge._loaded[0]).__name__, np.array(rows)

    kind, compiled = results(3, [range(5)])
    assert kind == "_Compiled"
    assert results(1, [[at] for at in range(5)])[1] == pytest.approx(compiled, abs=1e-4)
    monkeypatch.setattr(deberta, "suits", lambda _: False)
    kind, stock = results(1, [range(5)])
    assert kind == "_Stock"
    assert (np.linalg.norm(compiled - stock, axis=1) < 0.05 * np.linalg.norm(stock - stock.mean(0), axis=1)).all()


def test_the_judge_reads_only_the_pairs_that_could_be_at_fault():
    class Asked(list):
        def compare(self, pairs, probes):
            self.extend(pairs)
            return [np.array([-1, -1, -1, 3, 3.0])] * len(pairs)

    found = sentences(parse("The mill is red. The weir is old. The mill is blue. The weir is grey. The mill is red."))
    logits = [dict.fromkeys(PROBES, -6.0) for _ in found]
    logits[2]["conflict"], logits[4]["repeat"] = 1, 1
    vectors, judge = np.eye(2)[[0, 1, 0, 1, 0]], Asked()
    (relations,) = screening.relate(judge, [Case(found, logits, {})], [vectors], Weights.load(FITTED))
    assert {later for _, later in judge} == {"The mill is blue.", "The mill is red."}
    assert [each.state.tolist() for each in relations[2]] == [[3, 3]]
    assert [(each.earlier, each.state.max() < -9) for each in relations[3]] == [(1, True)]


def test_verdicts_come_in_one_order_whatever_the_models_labels(parts):
    (verdict,) = Judge(fetch(parts["judge"]), torch.device("cpu")).compare([("It leaked.", "It froze.")])
    assert verdict[1] > verdict[2] > verdict[0]


def test_a_span_is_read_as_the_mean_of_its_tokens(parts):
    passage = Passage("The pump leaked", ((0, 3), (4, 8), (0, 8)))
    (states,) = Judge(fetch(parts["judge"]), torch.device("cpu")).read([passage])
    assert tiny.tokenizer().tokenize("The pump") == ["The", "Ġpump"]
    assert not np.allclose(states[0], states[1], atol=0.01)
    assert states[2] == pytest.approx((states[0] + states[1]) / 2, abs=1e-5)


def test_a_result_does_not_depend_on_the_other_documents(checker, tmp_path, monkeypatch):
    documents = [parse(text) for text in tiny.reports(20)]
    together = checker.check(documents)
    monkeypatch.setenv("LADIDA_CACHE", str(tmp_path))
    for at in (0, 17):
        assert checker.check([documents[at]])[0].scores == pytest.approx(together[at].scores, abs=0.01)


def test_a_second_run_loads_no_judge(checker, parts):
    first, again = checker.check([parse(TEXT)]), Checker(**parts)
    assert again.check([parse(TEXT)]) == first
    assert "_loaded" not in vars(again._judge)


@pytest.mark.parametrize(
    ("text", "scored", "reason"),
    [
        ("", [], "no sentences"),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n", [], "no sentences"),
        ("```python\nprint('The pump leaked.')\n```\n", [], "no sentences"),
        ("川が夜のうちに増水した。誰も家を出られなかった。", [], "not in English"),
        ("The pump leaked 4 litres.", ["sense"], "one sentence"),
        ("The pump " + "leaked " * 5000, ["sense"], "one sentence"),
        ("The \ud800 pump leaked. It lost 4 litres.", list(MEASURES), ""),
    ],
    ids=["empty", "table", "code", "Japanese", "one sentence", "endless sentence", "surrogate"],
)
def test_odd_input_gets_a_score_or_a_reason(checker, text, scored, reason):
    (checked,) = checker.check([parse(text)])
    assert [measure for measure in MEASURES if checked.scores[measure] is not None] == scored
    assert set(checked.reasons) == set(MEASURES) - set(scored)
    assert all(reason in why for why in checked.reasons.values())
    assert checked.faults_per_1000_words >= 0


def test_only_the_measures_asked_for_are_taken(parts):
    checker = Checker(**parts | {"encoder": "nobody/nothing"})
    (checked,) = checker.check([parse(TEXT)], ["sense"])
    assert (list(checked.scores), checked.reasons) == (["sense"], {})
    with pytest.raises(LadidaError, match="beauty: no such measure"):
        checker.check([], ["beauty"])


@pytest.mark.parametrize(("missing", "standing"), [("encoder", ["sense"]), ("judge", [])])
def test_a_model_that_cannot_be_had_takes_only_its_own_measures(parts, missing, standing):
    events = []
    found = Checker(**parts | {missing: "nobody/nothing"}).check([parse(TEXT)] * 20, report=events.append)
    for checked in found:
        assert [measure for measure in MEASURES if checked.scores[measure] is not None] == standing
        assert all("nobody/nothing" in why for why in checked.reasons.values())
        assert {fault.measure for fault in checked.faults} <= set(standing)
    assert 1 <= sum(event.kind == "warning" for event in events) <= 2


def test_weights_of_another_judge_give_a_reason(parts):
    (checked,) = Checker(**parts | {"weights": FITTED}).check([parse(TEXT)])
    assert all("another judge" in checked.reasons[measure] for measure in MEASURES)


def test_weights_of_another_format_are_refused(tmp_path):
    (tmp_path / "weights.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(LadidaError, match="its format is 99"):
        Checker("cpu", weights=tmp_path / "weights.json")


def test_the_judge_reads_ten_times_as_much_of_a_document_ten_times_as_long(checker, monkeypatch):
    sizes = []

    def counted(name, keys, compute):
        sizes[-1] += sum(map(len, keys))
        pair = 3 + len(PAIR_PROBES)
        return [np.zeros(pair if name.startswith("pairs") else len(json.loads(key)[1]) * len(PROBES)) for key in keys]

    monkeypatch.setattr(checker._judging(), "_cached", counted)
    for count in (80, 800):
        sizes.append(0)
        checker.check([parse("\n".join(tiny.reports(count)))])
    assert 8 < sizes[1] / sizes[0] < 12


def test_agreement_ranks_systems_and_sees_a_favoured_family():
    counts = [(system, count) for count in range(1, 9) for system in ("ours", "theirs")]
    rows = [{"system": s, "contradictions": [0], "nonsense": [n - 1, n + 1], "repeats": [0]} for s, n in counts]
    fault = Fault("sense", 0, 0.5, None, "")
    checked = [Checked((fault,) * (2 * n + (s == "theirs")), {}, {}, 100, 9, 9) for s, n in counts]
    text = "\n".join(AGREEMENT["summary"](rows, checked, ["ours"]))
    assert "| All | 16 | 0.99 " in text
    assert text.index("| ours") < text.index("| theirs  | 8 | 50.0 (45.0)")
    assert text.endswith("-5.00 (-5.00 to -5.00)")


def test_agreement_counts_a_text_once_with_all_its_readers():
    rows = [{"text": t, "contradictions": [n], "nonsense": [0], "repeats": [1]} for n, t in enumerate("aba")]
    found = AGREEMENT["distinct"](rows)
    assert [(row["text"], row["contradictions"]) for row in found] == [("a", [0, 2]), ("b", [1])]


def test_fitting_finds_the_faults_that_were_labelled(parts, tmp_path, monkeypatch):
    rows = []
    for at, report in enumerate(tiny.reports(24)):
        text = (
            f"The log of Ward {'ABC'[at % 3]}x lists 1{at} pumps.\n\n{report}\nWard {'ABC'[at % 3]}x has 1{at} pumps."
        )
        text += " One crate held 3 bolts. One crate held 5 bolts."  # a clash that is no fault
        rows.append({"system": "people", "corpus": "reports", "text": text})
        last = len(parse(text).units)
        faulty = {"contradictions": [last, last + 1], "nonsense": [last + 2]}
        counts = {"contradictions": [2], "nonsense": [1], "faulty": faulty}
        rows.append({"system": "noise", "text": f"{text} It has 7 pumps. It has none. Zyx qq zyx.", **counts})
    (tmp_path / "examples.jsonl").write_text("\n".join(map(json.dumps, rows)))
    models = ["--judge", parts["judge"], "--encoder", parts["encoder"]]
    monkeypatch.setattr("sys.argv", ["fit", str(tmp_path / "examples.jsonl"), str(tmp_path / "weights.json"), *models])
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setattr("agreement.RESAMPLES", 5)
    runpy.run_path(str(BENCHMARKS / "fit_checks.py"), run_name="__main__")

    document = parse(f"{tiny.reports(1, seed=5)[0]}\nZyx qq zyx.")
    (checked,) = Checker(**parts | {"weights": tmp_path / "weights.json"}).check([document], ["sense"])
    assert [fault.unit for fault in checked.faults if fault.probability > 0.5] == [len(document.units) - 1]
