import json
from dataclasses import replace

import claims
import pandas
import pytest
import torch

from ladida import Ladida, LadidaError, RemoteWriter
from ladida.bulk import Job
from ladida.cli import run
from ladida.documents.readers import read, read_rows
from ladida.plan_files import load_plans, save_plans
from ladida.privacy import Sources
from ladida.systems.facts import script
from ladida.systems.records import preset
from ladida.systems.records.row import RecordRow

ROWS = claims.rows(120)
NAMES = list(ROWS[0])


@pytest.fixture(scope="module")
def folder(tmp_path_factory, facts_settings):
    folder = tmp_path_factory.mktemp("records")
    Ladida.train(pandas.DataFrame(ROWS), steps=3, fields="all", settings=facts_settings, **claims.READING).save(folder)
    return folder


@pytest.fixture(scope="module")
def records(folder):
    return Ladida.load(folder, settings={"precision": "float32", "redraws": 0})


def feed(row, text):
    for token in [*row.model.tokenize([text])[0], row.model.end]:
        while row.forced:
            row.push(0)
        row.push(token)


@pytest.fixture
def obedient(monkeypatch):
    """In place of the network, a writer that states its facts, unless the test has `lies` for that index."""
    lies, seen = {}, []

    def decode(model, rows, sampling, memory_mb):
        for row in rows:
            while row.expected:
                seen.append(plan := row.plan)
                told = "; ".join(value for key, value in plan.facts.items() if key != "about")
                feed(row, (lies.get(plan.index) or [f"It was {told}."]).pop(0))

    monkeypatch.setattr(preset, "decode", decode)
    return lies, seen


def test_fields_choose_the_preset_and_the_card_says_what_is_held(records, folder):
    assert (records.preset.settings.preset, records.preset.settings.size) == ("records", "medium")
    assert "verbatim every value of the categories kind, town, region." in (folder / "README.md").read_text()
    assert not any(row["ref"] in (folder / "config.json").read_text() for row in ROWS)


def test_the_writer_reads_what_it_was_trained_on_and_only_what_texts_use(records, obedient):
    document = next(d for d in claims.documents(20, seed=1) if d.label == "wind" and "began" in str(d))
    records.write(records.encode(document))
    header, taught = script.header("wind", obedient[1][0].facts), records.preset._example(document)
    assert records.preset.model.decode(taught.tokens[~taught.learnt][1:].tolist()).startswith(header)
    assert f"town: {document.fields['town'].title()}\n" in header
    assert f"knots: {round(float(document.fields['knots']) * 1.15078)}\n" in header
    assert document.fields["ref"] not in header and document.fields["cost"] not in header


def test_a_record_is_the_same_alone_in_a_batch_and_from_a_saved_plan(folder, tmp_path):
    records = Ladida.load(folder, settings={"precision": "float32", "rewrites": 1})
    together = records.write([records.plan(seed=3, index=index, sentences=1) for index in range(3)])
    save_plans(records.plan(seed=3, index=2, sentences=1), tmp_path / "plans.jsonl")
    (alone,) = records.write(load_plans(tmp_path / "plans.jsonl"))
    assert (alone, alone.fields) == (together[2], together[2].fields)
    assert alone.label == alone.fields["kind"] and "fields" in alone.checked
    assert "it never states its " in " ".join(alone.doubts)  # it has hardly been trained, so which field is luck


def test_the_notes_go_with_the_row(records):
    def notes(**where):
        return {
            word for at in range(20) for word in records.plan(seed=0, index=at, where=where).layout[0].hint.split(", ")
        }

    assert "reached" in notes(kind="wind") - notes(kind="fire")
    row = {"town": "CYTON", "knots": "52.00", "begin": ""}
    assert {"town: CYTON", "knots: filled", "begin: "} <= set(records.preset.schema.traits(row))


def test_a_changed_field_changes_what_is_stated(records, obedient):
    plan = records.plan(seed=0, where={"town": "adaton"})
    assert (plan.fields["region"], plan.facts["town"]) == ("NORTH", "Adaton")
    assert "Bexton" in str(records.write(replace(plan, fields=plan.fields | {"town": "BEXTON"})))


def test_a_wrong_text_is_rewritten_and_one_that_stays_wrong_is_a_shortfall(folder, obedient, tmp_path, capsys):
    lies, seen = obedient
    lies |= {1: ["It was Nowhere."] * 2, 2: ["It was Nowhere."] * 5}
    out = tmp_path / "a.csv"
    assert run(["generate", str(folder), "-n", "4", "--seed", "0", "--set", "redraws=0", "--out", str(out)]) == 1
    assert [len({plan.seed for plan in seen if plan.index == at}) for at in range(4)] == [1, 3, 5, 1]
    assert [row["town"].title() in row["story"] for row in claims.load(out)] == [True] * 3
    assert "0-000002 is withheld: it never states its town" in (said := capsys.readouterr().err)
    assert "Shortfall: 1 of 4" in said


def test_a_rewrite_in_a_running_batch_is_the_text_that_its_seed_gives_afresh(facts_settings, monkeypatch):
    settings, rows = facts_settings | {"rewrites": 1}, []
    model = Ladida.train(ROWS[:30], steps=1, fields="town", settings=settings, text_field="story")
    monkeypatch.setattr(preset, "RecordRow", lambda *given: rows.append(RecordRow(*given)) or rows[-1])
    plans = [model.plan(seed=2, index=index, sentences=1) for index in range(3)]
    plans = [replace(plan, lengths=plan.lengths / 10) for plan in plans]  # so that none outgrows the context
    model.write(plans)
    again = [replace(plan, seed=row.plan.seed) for plan, row in zip(plans, rows, strict=True)]
    model.write(again)
    assert [row.drafts[1][1] for row in rows[:3]] == [row.drafts[0][1] for row in rows[3:]]
    assert all(row.drafts[0][1] != row.drafts[1][1] for row in rows)


def test_only_the_sentence_with_another_value_is_redrawn(folder):
    model = Ladida.load(folder, settings={"precision": "float32"})
    plan = model.plan(seed=0, sentences=2, where={"town": "CYTON", "kind": "wind", "knots": 52})
    row = RecordRow(model.preset.model, replace(plan, facts={}), model.preset.sampling(), model.preset.aids)
    feed(row, "At Cyton it fell. Gusts reached 99 mph.")
    assert (row.text, row.drafts) == ("At Cyton it fell.", [])
    feed(row, " Gusts reached 60 mph.")
    assert (str(row.document()), row.document().doubts) == ("At Cyton it fell. Gusts reached 60 mph.", ())


def test_a_sentence_that_fills_an_empty_cell_must_take_another_turn_and_is_at_last_left_out(folder):
    model = Ladida.load(folder, settings={"precision": "float32"})
    plan = model.plan(seed=0, where={"town": "CYTON", "kind": "fire"})
    plan = replace(plan, facts={}, layout=plan.layout[:1] * 4, lengths=plan.lengths[:1].repeat(4), vectors=None)
    row = RecordRow(model.preset.model, plan, model.preset.sampling(), model.preset.aids)

    def banned():
        while row.forced:
            row.push(0)
        row.adjust(logits := torch.zeros(row.model.config.vocab_size))
        return {
            row.model.decode([token]) for token in logits.isinf().nonzero()[:, 0].tolist() if token != row.model.end
        }

    feed(row, "It fell. At Cyton the gusts reached 60 mph.")
    assert (row.text, banned()) == ("It fell. At Cyton", {" the"})
    feed(row, ", gusts reached 70 mph.")
    assert (row.text, banned()) == ("It fell. At Cyton", {" the", ","})
    feed(row, " gusts reached 80 mph.")
    assert str(row.drafts[0][1]) == "It fell."


def test_python_leaves_a_wrong_record_out_and_warns_of_the_shortfall(records, obedient):
    obedient[0][1] = ["It was Nowhere."] * 5
    with pytest.warns(UserWarning, match="Shortfall: 1 of 3 records .*0-000001: it never states its town"):
        assert [document.id for document in records.generate(3, seed=0)] == ["0-000000", "0-000002"]


def test_three_commands_lead_from_a_table_to_its_report(facts_settings, obedient, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small.json").write_text(json.dumps(facts_settings, default=str))
    source, reading = claims.save(tmp_path / "all.csv", ROWS), ["--text-field", "story", "--label-field", "kind"]
    train = ["train", source, *reading, "--fields", "town,knots", "--config", "small.json", "--steps", "1"]
    assert run([*train, "--test-out", "real.jsonl", "--out", "model"]) == 0
    assert run(["generate", "model", "-n", "30", "--out", "new.csv"]) == 0
    held_out, known = read("real.jsonl").documents, {row["story"]: row for row in ROWS}
    assert [d.fields for d in held_out] == [{k: known[str(d)][k] for k in ("kind", "town", "knots")} for d in held_out]
    capsys.readouterr()
    report = ["report", "new.csv", "--sources", source, "--reference", "real.jsonl", *reading, "--metrics", "utility"]
    assert run([*report, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["fidelity"]["types"] == {"kind": "category", "town": "category", "knots": "number"}
    assert found["privacy"]["held_out"]["overlap"] == len(held_out) == 24


def test_a_second_model_fills_a_column_of_free_text(facts_settings, obedient, tmp_path):
    rows = [
        row | {"remedy": f"Someone went to {row['town'].title()} on the {at}th day."} for at, row in enumerate(ROWS)
    ]
    options = {"steps": 1, "fields": "all", "settings": facts_settings, "label_field": "kind"}
    Job(Ladida.train(rows[:40], text_field="story", **options), 3, seed=0).save(first := tmp_path / "a.csv")
    Job(Ladida.train(rows[:40], text_field="remedy", **options), rows=first, seed=0).save(second := tmp_path / "b.csv")
    assert [row | {"remedy": ""} for row in claims.load(second)] == claims.load(first)
    assert all(row["town"].title() in row["remedy"] for row in claims.load(second))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
def test_a_table_has_the_sources_shape_and_resumes_and_shards(records, obedient, tmp_path, name):
    def made(name, **options):
        Job(records, 7, seed=1, shard=options.pop("shard", (1, 1))).save(tmp_path / name, **options)
        return read_rows(tmp_path / name)

    whole, manifest = made(name), tmp_path / f"{name}.manifest.jsonl"
    assert list(whole[0]) == NAMES
    assert [row["begin"] for row in whole] == [d.fields["begin"] for d in records.generate(7, seed=1)]
    manifest.write_bytes(manifest.read_bytes()[: manifest.stat().st_size // 2])  # as a kill leaves it
    (tmp_path / name).unlink()
    assert made(name, resume=True) == whole
    assert [made(f"{n}{name}", shard=(n, 2)) for n in (1, 2)] == [whole[::2], whole[1::2]]


def test_an_interrupted_table_holds_the_work_so_far(records, obedient, tmp_path):
    def stop(event):
        if event.message == "16 of 20":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Job(records, 20, seed=1, progress=stop).save(path := tmp_path / "a.csv")
    assert len(claims.load(path)) == 16
    with pytest.raises(LadidaError, match="begun with where"):
        Job(records, 20, where={"kind": "fire"}).save(path, resume=True)


@pytest.mark.parametrize("name", ["a.jsonl", "a/"])
def test_lines_and_markdown_give_their_fields_back_and_spans_point_at_them(records, obedient, tmp_path, name):
    Job(records, 3, seed=1, spans=True).save(path := tmp_path / name)
    made = records.generate(3, seed=1)
    assert [(str(d), d.fields) for d in read(path).documents] == [(str(d), d.fields) for d in made]
    lines = (path / "manifest.jsonl" if path.is_dir() else path).read_text().splitlines()
    for record, document in zip(map(json.loads, lines), made, strict=True):
        spans = {span["field"]: str(document)[span["start"] : span["end"]] for span in record["spans"]}
        assert spans["town"] == document.fields["town"].title()


def test_rows_are_kept_as_given_and_what_they_lack_is_drawn(records, obedient, tmp_path):
    given = [{"TOWN": "CYTON", "kind": "wind", "own": "=1"}, {"TOWN": "NEWTON", "kind": "hail", "own": "2"}]
    notes = []
    Job(records, seed=1, rows=claims.save(tmp_path / "rows.csv", given), progress=notes.append).save(tmp_path / "a.csv")
    first, second = claims.load(tmp_path / "a.csv")
    assert list(first) == [*NAMES, "own"] and "lacks 'ref', 'region'" in notes[0].message
    assert (first["region"], first["own"], bool(first["knots"])) == ("SOUTH", "'=1", True)
    assert (second["town"], second["kind"], "Newton" in second["story"]) == ("NEWTON", "hail", True)
    again = records.generate(rows=pandas.DataFrame(ROWS[:3]))
    assert [{**d.fields, "story": row["story"]} for d, row in zip(again, ROWS, strict=False)] == ROWS[:3]


def test_counts_and_where_go_together(records, obedient):
    made = list(Job(records, seed=1, counts={"flood": 2, "wind": 1}, where={"region": "north"}))
    assert sorted((d.label, d.fields["kind"], d.fields["region"]) for d in made) == [
        (kind, kind, "NORTH") for kind in ("flood", "flood", "wind")
    ]


def test_a_new_draft_for_the_guard_keeps_its_identifier(records, obedient):
    plain = records.generate(2, seed=1, where={"town": "CYTON", "kind": "fire"})
    copy = f"{str(plain[0]).strip()} And so the one pump in the old hall leaked all night long."
    obedient[0][0] = [copy]
    job = Job(records, 2, seed=1, where={"town": "CYTON", "kind": "fire"}, sources=Sources([copy], max_copy_words=12))
    job._guard.refusal = "It is to write again whole."
    guarded = list(job)
    assert [d.fields["ref"] for d in guarded] == [d.fields["ref"] for d in plain]
    assert guarded[0].fields != plain[0].fields


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": {"colour": "red"}}, "no column is named 'colour'"),
        ({"where": {"knots": 50}, "label": "fire"}, "no record is like"),
        ({"where": {"knots": 50}, "counts": {"fire": 1}}, "no record is like"),
        ({"rows": [{"colour": "red"}]}, "none of the model's columns"),
        ({"rows": [{"begin": "yesterday"}]}, "'yesterday' is not a date as begin has them"),
        ({"rows": ROWS[:2], "n": 3}, "has only 2"),
        ({"rows": ROWS[:2], "label": "fire"}, "they settle the labels"),
        ({"facts": {"town": "Cyton"}}, "Fix a field with --where"),
    ],
)
def test_a_wrong_request_is_refused_before_any_writing(records, options, message):
    with pytest.raises(LadidaError, match=message):
        Job(records, **options)


def test_an_unknown_column_is_refused_before_any_download(tmp_path, capsys):
    source = claims.save(tmp_path / "claims.csv", ROWS[:20])
    assert run(["train", source, "--text-field", "story", "--fields", "twon", "--out", str(tmp_path / "model")]) == 2
    assert "Did you mean 'town'" in capsys.readouterr().err


def test_a_server_is_refused_since_its_text_would_go_unchecked(folder):
    with pytest.raises(LadidaError, match="no server can follow the plans of a records model"):
        Ladida.load(folder, writer=RemoteWriter("http://127.0.0.1:1/v1"))
