import json
import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch
import transformers

from ladida import Draft, Event, Ladida, LadidaError, Plan, Request, Slot
from ladida.bulk import Job
from ladida.checks.findings import Fault
from ladida.cli import console, run
from ladida.documents.markdown import parse
from ladida.engine import decoding, matrices
from ladida.engine.cache import KeyValues
from ladida.engine.compiled import products
from ladida.engine.compiled.linear import Linear
from ladida.engine.lora import LoraModel
from ladida.engine.pretrained import fetch
from ladida.engine.sampling import Sampling
from ladida.plan_files import load_plans, save_plans
from ladida.plans.files import describe
from ladida.plans.plan import layout_of
from ladida.privacy import Sources
from ladida.systems.facts import planner, script, training, writer
from ladida.systems.facts.decoding import CausalDecoder, TokenRow, decode
from ladida.systems.facts.review import Review
from ladida.systems.facts.settings import FOR_LONG, FactsSettings, for_length

CPU, EXACT = torch.device("cpu"), {"precision": "float32"}


@pytest.fixture(scope="module")
def trained(facts_model):
    return facts_model


def test_a_folder_keeps_only_what_learnt(trained):
    assert trained.preset.settings.preset == "facts"
    assert {name.rpartition(".")[2] for name in trained.preset.state_dict() if name.startswith("lora")} == {
        "down",
        "up",
    }


def test_drawn_plans_have_the_corpus_shape_and_varied_subjects(trained):
    plans = [trained.plan(seed=0, index=index) for index in range(8)]
    assert len({plan.facts.get("subject") for plan in plans} - {None}) > 2
    for plan, document in zip(plans, trained.write(plans), strict=True):
        assert (document.headings, document.label) == (("Cause", "Fix"), plan.label)


def test_given_facts_are_kept_and_are_read_by_the_writer(trained):
    plan = trained.plan(seed=0, facts={"Subject": "Dovton", "age": 3})
    assert (plan.facts["subject"], plan.facts["age"]) == ("Dovton", "3")
    row = writer.DocumentRow(trained.preset.model, plan, Sampling(1, 1))
    assert "subject: Dovton\nage: 3\n" in trained.preset.model.decode(row.tokens)


def test_a_document_is_the_same_alone_and_in_any_batch(trained, facts_folder):
    together = trained.generate(6, seed=3)
    assert trained.write(trained.plan(seed=3, index=4)) == together[4]
    assert Ladida.load(facts_folder, settings=EXACT | {"memory_mb": 1}).generate(6, seed=3) == together


def dictated(model, plan, text, rules=None, reader=None):
    """A row that is offered `text`, whatever it would have written."""
    row = writer.DocumentRow(model, plan, Sampling(1, 1), Review(rules, reader, 0.3), 2)
    offered = iter([*model.tokenize([text])[0], model.end])
    while row.expected:
        row.push(0 if row.forced else next(offered, model.end))
    return row


def test_writing_reads_what_training_read(trained):
    model, document = (
        trained.preset.model,
        parse("## Cause\n\nAt Cyton it broke. It fell.\n\n## Fix\n\nAt Cyton we left.", label="a"),
    )
    row = dictated(model, plan := trained.encode(document), "At Cyton it broke. It fell.\n\n#At Cyton we left.")
    taught = script.example(model, document, plan.layout, plan.facts)
    assert plan.facts == {"subject": "Cyton"}
    assert row.tokens == taught.tokens[:-1].tolist()
    assert str(row.document()) == str(document)
    unlearnt = model.decode(taught.tokens[~taught.learnt][1:].tolist())
    assert unlearnt == "label: a\n[2 sentences]\n[1 sentences]\n"


def test_a_paragraph_after_a_kept_one_begins_as_it_did_in_training(trained):
    model, document = trained.preset.model, parse("It broke.\n\nWe left.")
    first, second = (plan := trained.encode(document)).layout
    row = dictated(model, replace(plan, layout=(replace(first, text="It broke."), second)), "We left.")
    assert row.tokens == script.example(model, document, plan.layout, plan.facts).tokens[:-1].tolist()


@pytest.mark.parametrize(
    ("offered", "kept"),
    [
        ("One ends. Two ends. Three ends. Four ends.", "One ends. Two ends."),
        ("See the U.S. Army. It left.", "See the U.S. Army. It left."),
        ("```sh\n# restart\nls", "```sh\n# restart\nls\n```"),
        ("Title\n===", "Title"),
    ],
)
def test_a_section_keeps_to_its_plan(trained, offered, kept):
    assert dictated(trained.preset.model, trained.encode("It broke. It fell."), offered).finished[0][1] == kept


LEAK, FIX = "The pump leaked at dawn.", "We oiled the valve."


@pytest.mark.parametrize(
    ("offered", "kept"),
    [
        (f"{LEAK} The pump leaked at noon. We {FIX}", f"{LEAK} {FIX}"),
        (f"{LEAK} {LEAK} We {LEAK} We {LEAK} We {FIX}", LEAK),
        ("The pump leaked 4 times. The pump leaked 4 times in 1990.",) * 2,
        (f"{LEAK} {FIX} {LEAK}", f"{LEAK} {FIX}"),
    ],
)
def test_a_repeat_is_redrawn_and_then_declined(trained, offered, kept):
    """The token that shows a repeat to be whole, here always "We", goes with it."""
    model = trained.preset.model
    row = dictated(model, trained.encode("A is. B is. C is."), offered)
    assert str(row.document()) == kept
    assert model.decode(row.tokens).endswith("sentences]\n" + kept)


def test_a_section_may_not_end_far_short_of_its_plan(trained):
    model, plan = trained.preset.model, trained.encode("A is. B is. C is.")
    row, allowed = writer.DocumentRow(model, plan, Sampling(1, 1)), []
    for sentence in ("It broke.", " We left."):
        for token in model.tokenize([sentence])[0]:
            row.push(token)
        row.adjust(logits := torch.zeros(len(model.tokenizer)))
        allowed.append(bool(logits[model.end] == 0))
    assert allowed == [False, True]


@pytest.mark.parametrize(("wish", "glued"), [(9.0, False), (-9.0, True)])
def test_a_writer_that_may_not_end_glues_nothing_to_its_last_sentence(trained, wish, glued):
    model = trained.preset.model
    row = writer.DocumentRow(model, trained.encode("A is. B is. C is."), Sampling(1, 1))
    for token in model.tokenize(["It broke."])[0]:
        row.push(token)
    logits = torch.zeros(len(model.tokenizer))
    logits[model.end] = wish
    row.adjust(logits)
    firsts = [tokens[0] for tokens in model.tokenize(["subject", " the", "\n"])]
    assert logits[firsts].isfinite().tolist() == [glued, True, True]


@pytest.mark.parametrize("seed", range(4))
def test_any_layout_gets_its_headings_from_any_writer(trained, seed):
    rng = random.Random(seed)
    kinds = [("heading", 2, "\n\n", f"Part {seed}"), ("heading", 3, "\n\n"), ("sentence", 0, " "), ("item", 1, "\n")]
    layout = tuple(Slot(*rng.choice(kinds)) for _ in range(9))
    written = trained.write(Plan("facts", layout, lengths=np.full(9, 6, np.float32)), seed=seed, temperature=3)
    planned = [slot for slot in layout if slot.kind == "heading"]
    found = [unit for unit in written.units if unit.kind == "heading"]
    assert [unit.depth for unit in found] == [slot.depth for slot in planned]
    assert all(slot.text in (None, unit.content) for slot, unit in zip(planned, found, strict=True))


def test_a_document_longer_than_the_context_is_scored_and_written_whole(trained):
    model, document = trained.preset.model, parse("\n".join(tiny.reports(8)))
    whole = script.example(model, document, layout_of(document, ()), {"subject": "Cyton"})
    windows = whole.windows(model.context)
    assert len(windows) > 3
    assert max(len(window.tokens) for window in windows) == model.context
    assert np.array_equal(np.concatenate([w.tokens[w.learnt] for w in windows]), whole.tokens[whole.learnt])
    (scores,) = trained.preset.score([document])
    assert len(scores) == len(document.units)
    assert all(map(len, scores))
    assert trained.write(trained.encode(document), seed=0).headings == document.headings


def test_a_long_document_gives_more_practice_at_its_opening():
    def sizes(length):
        at = np.arange(length)
        return [len(lesson.tokens) for lesson in training.lessons(script.Example(at, at > 0, at - 9), 400)]

    assert sizes(380) == [380]
    assert sizes(410) == [400, 96, 96]
    assert sizes(600) == [400, 259, 96, 96]


class Replay(TokenRow):
    """Takes known tokens. After every seventh it strays for two, and goes back."""

    def __init__(self, known, read):
        super().__init__(known[:read], np.random.default_rng(0))
        self.known, self.found, self.strayed, self.astray = known, {}, set(), 0

    expected = property(lambda self: len(self.known) - len(self.tokens) + self.astray)

    def push(self, token):
        if self.astray == 2:
            self.withdraw(2)
            self.astray = 0
        elif self.astray or (len(self.tokens) % 7 == 0 and len(self.tokens) not in self.strayed):
            self.strayed.add(len(self.tokens))
            self.tokens.append(5)
            self.astray += 1
        else:
            self.tokens.append(self.known[len(self.tokens)])


def lora(path, precision="float32", share=0.5):
    model = LoraModel(fetch(str(path)), CPU, precision, 128, 4, share)
    for name, weight in model.lora.named_parameters():
        weight.data.normal_(0, 0.05, generator=torch.Generator().manual_seed(len(name)))
    return model


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "gpt_neox", "opt", "mistral", "granite"])
def test_cached_batched_decoding_equals_a_full_pass(architecture, tmp_path, monkeypatch):
    model, rng = lora(tiny.backbone(tmp_path, architecture)), np.random.default_rng(0)
    rows = [Replay(rng.integers(1, 99, size).tolist(), read) for size, read in [(40, 30), (9, 1), (25, 5)]]

    def note(_, batch, logits):
        for row, line in zip(batch, logits.log_softmax(1), strict=True):
            if not row.astray:
                row.found[len(row.tokens)] = -float(line[row.known[len(row.tokens)]])

    monkeypatch.setattr("ladida.systems.facts.decoding.CausalDecoder._ban", note)
    monkeypatch.setattr(decoding, "PREFILL_TOKENS", 40)
    decode(model, rows, Sampling(1, 1), 100)
    for row in rows:
        at = np.arange(len(row.known))
        (full,) = training.score(model, [script.Example(np.array(row.known), at >= row.head, at)])
        assert list(row.found.values()) == pytest.approx(full.tolist(), abs=2e-3)


@pytest.mark.parametrize("path", ["int8", "widened", "plain", "bfloat16"])
def test_weights_stay_in_low_precision_and_give_nearly_the_same_gradients(path, tmp_path, monkeypatch):
    if path == "int8" and products.NAME is None:
        pytest.skip("the kernels do not know this processor")
    stored = transformers.AutoModelForCausalLM.from_pretrained(tiny.backbone(tmp_path / "wide", "llama"))
    stored.bfloat16().save_pretrained(tmp_path), tiny.tokenizer().save_pretrained(tmp_path)
    exact = lora(tmp_path)
    monkeypatch.setattr("ladida.core.hardware._processor_gains", lambda: False)
    if path != "int8":
        monkeypatch.setattr(products, "NAME", None)
    if path == "plain":
        monkeypatch.setattr(matrices, "packs", lambda: False)
    rough, at = lora(tmp_path, path if path in ("int8", "bfloat16") else "auto"), np.arange(60)
    parts = [module for module in rough.model.modules() if isinstance(module, matrices.Matrix | Linear)]
    assert {part.weight.dtype for part in parts} == {torch.bfloat16}
    assert any(isinstance(part, Linear) for part in parts) == (path == "int8")
    assert {name[0] for name in rough.lora} == {"1"}  # the upper of two layers
    gradients = []
    for model in (exact, rough):
        training.negative_log_likelihood(model, [script.Example(at + 7, at > 0, at)]).sum().backward()
        gradients.append(torch.cat([weight.grad.flatten() for weight in model.lora.parameters()]))
    assert torch.cosine_similarity(*gradients, 0) > (0.9999 if path in ("widened", "plain") else 0.97)


def test_short_of_memory_it_keeps_fewer_activations_and_finds_the_same_gradients(tiny_backbone, monkeypatch):
    at, found = np.arange(60), []
    for free in (1 << 40, 0):
        monkeypatch.setattr("ladida.core.hardware.memory", lambda device, free=free: free)
        (model := lora(tiny_backbone, share=1)).fit_memory(60)
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x, kept=kept: kept.append(x.numel()) or x, lambda x: x):
            loss = training.negative_log_likelihood(model, [script.Example(at + 7, at > 0, at)]).sum()
        loss.backward()
        found.append((sum(kept), torch.cat([weight.grad.flatten() for weight in model.lora.parameters()])))
    assert found[1][0] < found[0][0] / 2
    assert torch.equal(found[0][1], found[1][1])


def test_a_size_that_cannot_fit_is_refused_before_the_download(monkeypatch):
    monkeypatch.setattr("ladida.core.hardware.memory", lambda device: 4 << 30)
    monkeypatch.delattr("ladida.model.recipe.fetch")
    with pytest.raises(LadidaError, match=r"--size large: .* 4\.0 GB free\. Use --size medium"):
        Ladida.train(tiny.named_reports(20), size="large")


def test_a_download_and_too_few_minutes_are_announced_first(monkeypatch):
    def stop(name, revision):
        raise LadidaError(f"would fetch {name}")

    monkeypatch.setattr("ladida.core.hardware.memory", lambda device: 8 << 30)
    monkeypatch.setattr("ladida.systems.facts.settings.cached", lambda *name: None)
    monkeypatch.setattr("ladida.model.recipe.fetch", stop)
    with pytest.raises(LadidaError, match="would fetch HuggingFaceTB/SmolLM2-360M"):
        Ladida.train(tiny.named_reports(20), 1, size="Medium", device="cpu", progress=(events := []).append)
    assert [event.kind for event in events[-4:]] == ["warning", "note", "note", "note"]
    assert "5 minutes" in events[-4].message
    assert "0.4 GB, to check each sentence" in events[-3].message
    assert "0.3 GB, to contrast with" in events[-2].message
    assert "0.7 GB" in events[-1].message


def test_a_corpus_with_no_facts_trains(facts_settings):
    model = Ladida.train(tiny.reports(20), steps=2, preset="facts", settings=facts_settings)
    assert model.plan(seed=0).facts == {}
    assert model.generate(seed=0)[0].headings == ("Cause", "Fix")


def test_an_edited_plan_is_written_and_a_foreign_one_refused(trained, model, tmp_path):
    plan = replace(trained.plan(seed=1), facts={"subject": "Zürich 停止"})
    save_plans(plan, path := tmp_path / "plans.jsonl")
    (loaded,) = load_plans(path)
    assert (loaded.facts, trained.write(loaded)) == (plan.facts, trained.write(plan))
    fixed = replace(plan, layout=(*plan.layout[:-1], replace(plan.layout[-1], text="Kept.")))
    assert trained.write(fixed).units[-1].text == "Kept."
    for owner, wrong, message in (
        (trained, model.plan(seed=0), "not one of facts"),
        (trained, replace(plan, facts=dict.fromkeys("abc", "q z " * 60)), "context_tokens"),
        (model, plan, "no vectors"),
    ):
        with pytest.raises(LadidaError, match=message):
            owner.write(wrong)


def test_the_command_line(facts_folder, model_folder, tmp_path, capsys):
    asked = ["generate", str(facts_folder), "--seed", "0", "--fact", "subject=A=B"]
    assert run([*asked, "--plan-only"]) == 0
    assert "subject: A=B\n" in capsys.readouterr().out
    assert run([*asked, "--out", str(out := tmp_path / "new.jsonl")]) == 0
    assert json.loads(out.read_text())["facts"]["subject"] == "A=B"
    assert run([*asked[:-1], "subject=C", "--out", str(out), "--resume", "-n", "2"]) == 2
    assert run([*asked, "--fact", "subject=C"]) == 2
    assert run(["generate", str(model_folder), "--fact", "a=b"]) == 2
    assert "--fact: this default model takes none" in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(6))
def test_a_terminal_is_shown_a_lone_document_as_it_grows(facts_folder, seed, capsys, monkeypatch):
    asked = ["generate", str(facts_folder), "--seed", str(seed), *["--prompt", "At Cyton the"] * (seed % 2)]
    assert run(asked) == 0
    piped, pieces = capsys.readouterr().out, []
    monkeypatch.setattr("sys.stdout", SimpleNamespace(isatty=lambda: True, write=pieces.append, flush=lambda: None))
    assert run(asked) == 0
    assert "".join(pieces).split("\n") == list(map(console.printable, piped.split("\n")))
    assert len(list(filter(str.strip, pieces))) >= 3


def test_nothing_is_shown_early_that_could_be_withheld(trained):
    told = []
    for job in (Job(trained, seed=0, strict=True), Job(trained, 2, seed=0), Job(trained, sources=Sources(["A b."]))):
        list(job.results(told.append))
    assert not told


def test_a_note_waits_for_the_end_of_a_growing_document(capsys):
    growing = console.Growing(progress := console.Progress())
    growing("One.")
    progress(Event("note", "It is doubtful."))
    assert capsys.readouterr() == ("One.", "")
    growing.finish("One. Two.\n")
    assert capsys.readouterr() == (" Two.\n", "It is doubtful.\n")


def test_a_document_that_changed_after_it_was_shown_is_shown_again(capsys):
    growing = console.Growing(console.Progress())
    growing("One. Two.")
    growing.finish("One. Three.")
    shown = capsys.readouterr()
    assert (shown.out, "whole document" in shown.err) == ("One. Two.\n\nOne. Three.", True)


def test_a_resumed_run_reaches_the_same_weights(facts_settings, tmp_path):
    asked = {"steps": 6, "size": "small", "settings": facts_settings}

    def interrupt(event):
        if event.stage == "writer" and event.done >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Ladida.train(tiny.named_reports(30), checkpoint=tmp_path / "run", progress=interrupt, **asked)
    resumed = Ladida.train(tiny.named_reports(30), checkpoint=tmp_path / "run", resume=True, **asked)
    assert resumed.preset.digest() == Ladida.train(tiny.named_reports(30), **asked).preset.digest()


def test_it_can_be_evaluated_with_a_report(facts_folder, tmp_path):
    (real := tmp_path / "real.jsonl").write_text(
        "".join(json.dumps(report) + "\n" for report in tiny.named_reports(12))
    )
    flags = ["--reference", str(real), "--metrics", "lmm", "--report", str(page := tmp_path / "report.html")]
    assert run(["evaluate", "--model", str(facts_folder), *flags]) == 0
    assert "sampled plans" in page.read_text(encoding="utf-8")


def test_a_watcher_is_told_each_sentence_under_its_slot(trained):
    told, plan = [], trained.encode("## Cause\n\nA is. B is.")
    row = writer.DocumentRow(trained.preset.model, plan, Sampling(1, 1, watch=lambda *unit: told.append(unit)))
    for token in [*trained.preset.model.tokenize(["It broke. We left."])[0], trained.preset.model.end]:
        row.push(token)
    assert told == [(0, 1, "It broke."), (0, 2, "We left.")]


@pytest.mark.parametrize(
    "prompt", ["At Cyton the pump", "At Cyton the pump ", "## Cause\n\nAt Cyton it broke.", "It fell.\n\n"]
)
def test_a_document_begins_with_exactly_its_prompt(trained, prompt):
    (document,) = trained.generate(seed=0, prompt=prompt)
    assert str(document).startswith(prompt)
    assert document.headings[-1] == "Fix"
    assert len(str(document).partition("## Fix")[0].strip()) > len(prompt.strip())


def test_an_outline_and_a_length_are_followed(trained):
    (document,) = trained.generate(seed=0, outline="## Why\n\nIt was old.\n\n## Fix\n\n- the valve", sentences=7)
    assert document.headings == ("Why", "Fix")
    assert document.units[1].text == "It was old."
    assert len(document.units) == 2 + 7


def test_notes_are_drawn_and_shown_and_read(trained, monkeypatch):
    assert not any(slot.hint for slot in trained.plan(seed=0).layout)
    monkeypatch.setattr(trained.preset, "settings", trained.preset.settings.updated({"draw_notes": True}))
    plan = trained.plan(seed=0)
    assert (hint := plan.layout[1].hint)
    assert f"tokens: {hint}]\n" in describe(plan)
    row = writer.DocumentRow(trained.preset.model, plan, Sampling(1, 1))
    assert trained.preset.model.decode(row.tokens).endswith(f" sentences about {hint}]\n")


def test_a_fact_that_the_corpus_never_had_is_asked_for_and_missed(trained):
    plan = trained.plan(seed=0, facts={"mayor": "Quillon"})
    assert plan.layout[1].hint.startswith("mayor Quillon")
    document = trained.write(plan)
    assert "facts" in document.checked
    assert "it never states its mayor: Quillon" in document.doubts


def test_strict_withholds_doubtful_documents_and_reports_the_shortfall(facts_folder, model_folder, tmp_path, capsys):
    asked = ["generate", str(facts_folder), "-n", "2", "--seed", "0", "--fact", "mayor=Quillon", "--out"]
    assert run([*asked, str(marked := tmp_path / "marked.jsonl")]) == 0
    assert [len(json.loads(line)["doubts"]) > 0 for line in marked.read_text().splitlines()] == [True, True]
    assert run([*asked, str(strict := tmp_path / "strict.jsonl"), "--strict"]) == 1
    assert not strict.read_text()
    assert "Shortfall: 2 of 2" in capsys.readouterr().err
    assert run(["generate", str(model_folder), "--strict"]) == 2


class Doubter:
    """Doubts a sentence as much as the figure in it says, in percent."""

    def faults(self, found, memory):
        memory[found[-1].text] = None
        return [Fault("sense", found[-1].unit, int(number) / 100, None, "it is odd") for number in found[-1].numbers]


@pytest.mark.parametrize(
    ("offered", "kept", "doubts"),
    [
        ("It lost 90 l. We It lost 20 l.", "It lost 20 l.", ()),
        ("It lost 90 l. We It lost 50 l. We It lost 70 l. We", "It lost 50 l.", ("it is odd: It lost 50 l.",)),
    ],
)
def test_a_doubtful_sentence_is_redrawn_and_the_best_try_is_marked(trained, offered, kept, doubts):
    offered, kept = (text.replace(" l.", " litres.") for text in (offered, kept))
    document = dictated(trained.preset.model, trained.encode("A is."), offered, reader=Doubter()).document()
    assert (str(document), document.doubts) == (kept, tuple(doubt.replace(" l.", " litres.") for doubt in doubts))
    assert "sense" in document.checked


def test_a_figure_that_a_rule_settles_is_mended_before_the_writer_goes_on(trained):
    model, rules = trained.preset.model, {"pairs": {"of the # pumps": {"we had # pumps": "equal"}}, "sums": []}
    row = dictated(
        model, trained.encode("A is. B is. C is."), "We had 12 pumps. Of the 15 pumps one leaked. We We left.", rules
    )
    assert str(row.document()) == "We had 12 pumps. Of the 12 pumps one leaked. We left."
    assert model.decode(row.tokens).endswith(str(row.document()))


def test_an_invented_subject_shuns_whole_and_familiar_words(trained):
    model = trained.preset.model
    row, (familiar, other, *_) = (
        planner.FactsRow(model, Request(0, 0), ["subject"], True),
        planner._inside_a_word(model.tokenizer),
    )
    row.push(7)
    row.adjust(torch.zeros(len(model.tokenizer)).index_fill(0, torch.tensor([model.end]), 30))
    row.push(model.end)
    row.adjust(logits := torch.zeros(len(model.tokenizer)))
    assert (row.drawn, logits[7]) == ([], -torch.inf)
    row.push(8)
    row.adjust(logits := torch.zeros(len(model.tokenizer)).index_fill(0, torch.tensor([familiar]), 30))
    assert (logits[familiar], logits[other], logits[model.end]) == (-torch.inf, 0, -torch.inf)


@pytest.mark.parametrize("strength", [0, 1])
def test_a_redraw_changes_only_its_sentence(trained, strength):
    text = "## Cause\n\nAt Cyton it broke. Zebras ate it. It fell.\n\n## Fix\n\nWe left.\n"
    draft = Draft(parse(text), trained)
    draft.reroll([3], strength=strength, seed=0)
    before, after = text.split("Zebras ate it.")
    assert str(draft).startswith(before)
    assert str(draft).endswith(after)
    assert "Zebras" not in str(draft)


def test_closing_the_caches_gaps_changes_no_text(trained, monkeypatch):
    plans, closed, keep = [trained.plan(seed=0, index=at) for at in range(3)], [], KeyValues.keep

    def written(gaps):
        monkeypatch.setattr("ladida.systems.facts.decoding.GAPS", gaps)
        review = lambda: Review(None, EveryOther(), 0.3)  # noqa: E731
        rows = [writer.DocumentRow(trained.preset.model, plan, Sampling(1, 1), review(), 2) for plan in plans]
        decode(trained.preset.model, rows, Sampling(1, 1), 64)
        return [str(row.document()) for row in rows]

    monkeypatch.setattr(KeyValues, "keep", lambda cache, columns: closed.append(keep(cache, columns)))
    assert written(10_000) == written(1)
    assert len(closed) > 3


@torch.inference_mode()
def test_a_row_can_withdraw_all_that_the_cache_has(trained):
    decoder, row = CausalDecoder(trained.preset.model), Replay([7] * 90, 1)
    first = decoder.prefill([row], 100)
    row.tokens += range(8, 88)
    decoder.prefill([row], 100)
    row.withdraw(80)
    torch.testing.assert_close(decoder.step([row]), first)


class EveryOther:
    calls = 0

    def faults(self, found, memory):
        self.calls += 1
        return [Fault("sense", found[-1].unit, self.calls % 2, None, "it is odd")]


@pytest.mark.parametrize("offered", ["It fell.\n[4 sentences about it]\nIt rose.", "[4 sentencesIt fell."])
def test_a_cue_of_the_writers_own_never_reaches_the_text(trained, offered):
    assert str(dictated(trained.preset.model, trained.encode("A is. B is."), offered).document()) == "It fell."


@pytest.mark.parametrize(
    ("sentence", "reason"),
    [
        ("Snow fell at " + "the station on the hill by " * 6 + "noon.", "it goes round in circles"),
        ("It ended at 41:30 PM.", '"41:30 PM" cannot be right'),
        ("Nobody left Dovtown.", "it has Dovtown where earlier sentences had Dovton"),
        ("It ended at 11:30 PM in Dovton.", ""),
    ],
)
def test_a_slip_is_found_with_no_judge(sentence, reason):
    *before, unit = parse(f"A storm hit Dovton on February 31st. Roads near Dovton closed. {sentence}").units
    verdict = Review(None, None, 0.5)(before, unit)
    assert (verdict.reason, verdict.repeats) == (reason, "circles" in reason)  # a passage rather ends than keeps a loop
    assert not Review(None, None, 1)(before, unit).doubt


@pytest.mark.parametrize(("year", "fails"), [(2010, True), (2000, False)])
def test_one_year_has_one_figure(year, fails):
    first, second = parse(f"There were 12 pumps in 2010. There were 15 pumps in {year}.").units
    assert bool(Review(None, None, 1)([first], second).doubt) == fails


@pytest.mark.parametrize(
    ("key", "value", "kept"),
    [
        ("subject", "Cyton 4", True),
        ("county", "Dale County", True),
        ("county", "Ohio", False),
        ("pumps", "1,200", False),
    ],
)
def test_only_a_name_of_its_keys_kind_is_kept_of_what_is_drawn(key, value, kept):
    assert planner._usable(key, value) == kept


def of_sentences(*counts):
    return [parse("The pump broke again today. " * count) for count in counts]


def test_long_documents_are_learnt_whole_unless_the_user_says_otherwise():
    usual = FactsSettings()
    assert for_length(usual, (), of_sentences(12, 16, 180)) == usual
    assert for_length(usual, ["lora_rank"], of_sentences(12, 160, 180)) == usual.updated(FOR_LONG | {"lora_rank": 4})


@pytest.mark.parametrize(("others", "chosen", "least"), [(1, (), 1), (2, (), 0.66), (0, ["least_length"], 0.66)])
def test_documents_of_one_length_may_not_end_early(others, chosen, least):
    assert for_length(FactsSettings(), chosen, of_sentences(*[5] * 9, *[4] * others)).least_length == least


def test_a_corpus_set_phrases_are_learnt_by_heading_and_steer_the_writer(trained, facts_folder):
    assert set(trained.preset.symbols["phrases"]) == {"Cause", "Fix"}
    without = Ladida.load(facts_folder, settings=EXACT | {"boilerplate": False})
    assert without.generate(8, seed=0) != trained.generate(8, seed=0)


def test_one_document_many_times_over_makes_no_set_phrase(trained):
    copies = SimpleNamespace(train=[parse("Zebras ate all of the quartz in the yard.")] * 30, groups=[0] * 30)
    assert trained.preset._phrases(copies) == {}
    assert trained.preset._phrases(SimpleNamespace(train=copies.train, groups=range(30)))


def test_the_loss_and_its_gradient_are_torchs_own():
    torch.manual_seed(0)
    logits, targets, weights = (9 * torch.randn(40, 30)).requires_grad_(), torch.randint(-1, 30, (40,)), torch.rand(40)
    targets[3] = -1
    exact = torch.nn.functional.cross_entropy(logits, targets, ignore_index=-1, reduction="none")
    found = training._CrossEntropy.apply(logits * 1, targets)
    torch.testing.assert_close(found, exact)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits, weights) for each in (found, exact)))
