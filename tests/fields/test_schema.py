import json
import random
from collections import Counter
from dataclasses import replace
from datetime import date, datetime, timedelta

import claims
import pytest

from ladida import LadidaError
from ladida.documents.markdown import parse
from ladida.documents.readers import ReadOptions, read
from ladida.evaluation import fidelity
from ladida.evaluation.scores import Undefined
from ladida.fields.columns import Column
from ladida.fields.schema import Schema
from ladida.fields.wording import Wording

SOURCE = claims.documents(300)
REAL = [document.fields for document in SOURCE]


def stored(documents):
    return Schema.from_json(json.loads(json.dumps(Schema.fit(documents, "all").to_json(), allow_nan=False)))


@pytest.fixture(scope="module")
def schema():
    return stored(SOURCE)


def drawn(schema, count, seed=0, **fixed):
    return [schema.draw(seed, index, fixed)[0] for index in range(count)]


def moment(cell):
    return datetime.strptime(cell, claims.FORMAT)


def assert_like_the_source(row):
    assert list(row) == list(REAL[0])
    assert row["town"] in claims.TOWNS[row["region"]]
    assert bool(row["knots"]) == (row["kind"] == "wind")
    assert not row["knots"] or (40 <= float(row["knots"]) <= 90 and row["knots"].endswith(".00"))
    assert row["begin"].isupper() and datetime(2019, 1, 1) <= moment(row["begin"]) <= moment(row["end"])
    assert row["cost"] in {real["cost"] for real in REAL}


@pytest.mark.parametrize("seed", range(3))
def test_rows_keep_dependencies_ranges_gaps_orders_and_formats(schema, seed):
    rows = drawn(schema, 300, seed)
    for row in rows:
        assert_like_the_source(row)
    assert max(moment(row["end"]) for row in rows) <= max(moment(row["end"]) for row in REAL)
    assert len({row["ref"] for row in rows} - {row["ref"] for row in REAL}) == 300
    assert abs(Counter(row["kind"] for row in rows)["flood"] - 6) <= 2  # which is rare
    assert sum(row["begin"] in {real["begin"] for real in REAL} for row in rows) < 30


@pytest.mark.parametrize("name", ["town", "region", "knots", "begin", "end", "cost", "ref"])
def test_any_cell_can_be_fixed_and_the_others_go_with_it(schema, name):
    for real in random.Random(name).sample(REAL, 3):
        for row in drawn(
            schema, 3, **schema.fixed({name.upper(): real[name].lower() if name == "town" else real[name]}, {})
        ):
            assert row[name] == real[name]
            assert_like_the_source(row)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"twon": "CYTON"}, "Did you mean 'town'"),
        ({"town": "CYTOWN"}, "Did you mean 'CYTON'"),
        ({"town": "CYTON", "region": "NORTH"}, "no record is like"),
        ({"kind": "fire", "knots": 50}, "no record is like"),
        ({"begin": "02-FEB-19 10:00", "end": "01-FEB-19 10:00"}, "no record is like"),
        ({"begin": "2019-02-02"}, "Write it like 09-SEP-01 01:46"),
        ({"town": ""}, "empty in no record"),
    ],
)
def test_what_no_row_could_have_is_refused(schema, where, message):
    with pytest.raises(LadidaError, match=message):
        schema.fixed(where, {})


def test_it_learns_what_texts_state_in_which_forms_and_how_often(schema):
    learnt = {w.name: (w.forms[0], w.rate) for w in schema.wordings}
    assert learnt == {"town": ("title", 1), "begin day": ("%B {d}", 0.5), "knots": ("converted", 1)} | {
        "end day": learnt["end day"]  # it is mostly the same day
    }
    assert {"cost", "ref"}.isdisjoint(schema.shown)
    plans = [schema.draw(0, index, {}) for index in range(200)]
    assert 80 < sum("begin day" in {w.name for w, _ in stated} for _, stated in plans) < 120
    assert all(row["town"].title() in {phrase for _, phrase in stated} for row, stated in plans)


ROW = {"kind": "wind", "town": "CYTON", "begin": "03-FEB-19 10:00", "end": "03-FEB-19 10:30", "knots": "52.00"}


@pytest.mark.parametrize(
    ("text", "changes", "faults"),
    [
        ("At Cyton 12 fell on February 3rd. Gusts reached 60mph.", {}, []),
        ("At Dovton it fell. Gusts reached 60 mph.", {}, ["it never states its town, CYTON"]),
        ("At Cytonia it fell. Gusts reached 160 mph.", {}, ["it never states its town", "it never states its knots"]),
        ("At Cyton, gusts reached 60 mph. It began on February 30.", {}, ["it says February 30"] * 2),
        ("At Cyton it fell. Gusts reached 52 mph.", {}, ["it never states its knots"]),
        ("At Cyton it fell. Gusts reached 60 mph.", {"knots": ""}, ["it says 60, but its knots is empty"]),
    ],
)
def test_a_text_is_checked_against_its_row(schema, text, changes, faults):
    found = schema.faults(replace(parse(text), fields=ROW | changes))
    assert len(found) == len(faults) and all(map(str.startswith, found, faults))


def test_a_value_is_suspect_only_where_people_mostly_have_their_own():
    def story(at, row):
        town = row["town"].title() if at % 8 else "Elsewhere"
        return f"It fell in {town} Parish, {at % 9 + 2} miles from Faraway." if at % 3 else "It fell."

    source = [{"town": row["town"], "text": story(at, row)} for at, row in enumerate(claims.rows(200))]
    source += [{"town": f"TOWN{n}", "text": "It fell."} for n in range(100) for _ in range(2)]
    schema, row = stored(read(source).documents), {"town": "NORTH CYTON"}
    wrong = "It fell in Adaton Parish."
    assert schema.suspects(wrong, row) == (["it says Adaton, but its town is NORTH CYTON"], None)
    assert not schema.faults(replace(parse(wrong), fields=row)) and not schema.suspects(wrong, row, len(wrong))[0]
    assert not schema.suspects("It fell in Cyton Parish, far from Adaton.", row)[0]


@pytest.mark.parametrize("count", [6, 15, 100])
def test_what_people_write_beside_an_empty_cell_is_no_fault_however_few_such_rows_there_are(count):
    rng = random.Random(count)
    source = [{"beds": str(n := rng.randint(20, 900)), "text": f"The inn has {n} beds."} for _ in range(300)]
    source += [{"beds": "", "text": f"The inn closed after {rng.randint(20, 90)} years."} for _ in range(count)]
    schema, empty = stored(documents := read(source).documents), {"beds": ""}
    assert not any(map(schema.faults, documents))
    assert schema.faults(replace(parse("The inn has 40 beds."), fields=empty)) == ["it says 40, but its beds is empty"]


def test_a_blurred_date_stays_in_its_season():
    days = [date(year, 1, 1) + timedelta(7 * week) for year in (2017, 2019, 2025) for week in range(10)]
    schema = stored(read([{"day": str(day), "text": "It snowed."} for day in days]).documents)
    made = {row["day"] for row in drawn(schema, 300)}
    assert len(made) > len(days) and {day[5:7] for day in made} <= {"12", "01", "02", "03"}


def test_people_pass_the_check_and_statements_are_spans_of_their_texts(schema):
    for document in claims.documents(40, seed=1):
        spans = {s.wording.name: str(document)[s.start : s.end] for s in schema.statements(document)}
        assert not schema.faults(document)
        assert spans["town"] == document.fields["town"].title()
        assert ("begin day" in spans) == ("began" in str(document))


def test_a_wide_table_of_awkward_columns_gives_rows_of_its_shape():
    rng = random.Random(0)
    kinds = [
        lambda n: "",
        lambda n: "same",
        lambda n: rng.choice(["1", "two", "2019-01-01", ""]),
        lambda n: rng.random(),
        lambda n: f"K{n}x{rng.randrange(999)}",
        lambda n: "once" if n == 3 else None,
        lambda n: 7 if n == 3 else None,
        lambda n: n % 3 == 0,
        lambda n: f"{n % 24:02}:{n:02}",
        lambda n: f"a remark of its own about number {n}",
    ]
    source = [{f"c{at}_": kinds[at % 10](n) for at in range(200)} | {"text": f"Item {n} broke."} for n in range(30)]
    schema = stored(read(source).documents)
    for row in drawn(schema, 5):
        assert list(row) == list(source[0])[:-1]
        assert (row["c0_"], row["c1_"], row["c9_"]) == ("", "same", "")
        assert 0 < float(row["c3_"]) < 1 and row["c7_"] in ("true", "false") and row["c8_"] <= "23:59"
    assert (schema.numbers["c3_"], schema.numbers["c7_"]) == (float, bool)
    assert "remark of its own" not in json.dumps(schema.to_json())
    assert "c9_" in next(note for note in schema.notes() if "no free text" in note)


def test_free_text_keeps_only_its_stock_phrases_and_where_they_occur():
    def remark(at, row):
        shared = f"Crew {at % 25} told us at length what they had seen at the place on that day."
        return "No action needed." if row["kind"] == "fire" else shared

    source = [row | {"remark": remark(at, row)} for at, row in enumerate(claims.rows(400))]
    schema = stored(read(source, ReadOptions(**claims.READING)).documents)
    assert schema.columns["remark"].type == "text" and "Crew" not in json.dumps(schema.to_json())
    assert {(row["kind"] == "fire", row["remark"]) for row in drawn(schema, 60)} == {
        (True, "No action needed."),
        (False, ""),
    }


def test_free_text_that_is_given_counts_as_a_filled_cell():
    remark = "Crew {} told us at length what they had seen at the place on that day."
    source = [row | {"remark": remark.format(at) * (row["kind"] == "fire")} for at, row in enumerate(claims.rows(400))]
    schema = stored(read(source, ReadOptions(**claims.READING)).documents)
    rows = [schema.draw(0, at, {"remark": "Our own words."})[0] for at in range(20)]
    assert {(row["kind"], row["remark"]) for row in rows} == {("fire", "Our own words.")}


def test_fidelity_passes_real_rows_and_finds_a_shifted_column_a_broken_pair_and_copies():
    more, held_out = ([d.fields for d in claims.documents(200, seed)] for seed in (1, 2))
    columns = fidelity.common_columns(more, REAL)

    def far(measure, rows):
        return [distance.columns for distance in measure(rows, REAL, held_out, columns) if not distance.close]

    assert far(fidelity.single_columns, more) == []
    assert far(fidelity.single_columns, [row | {"cost": "5.00K"} for row in more]) == [("cost",)]
    mixed = [row | {"region": other["region"]} for row, other in zip(more, reversed(more), strict=True)]
    assert far(fidelity.single_columns, mixed) == []
    assert ("town", "region") in set(far(fidelity.column_pairs, mixed)) - set(far(fidelity.column_pairs, more))
    fair, copied = (fidelity.closest_records(rows, REAL, held_out, columns) for rows in (more, REAL[:50] + more[50:]))
    assert fair.synthetic.identical == 0 and fair.synthetic.near.low <= 0.05
    assert copied.synthetic.identical == 0.25 < copied.synthetic.near.value and copied.held_out.least > 0
    with pytest.raises(Undefined, match="too few"):
        fidelity.single_columns(more[:1], REAL, held_out, columns)


def test_agreement_falls_when_texts_and_rows_are_mismatched():
    held_out = claims.documents(60, seed=1)
    mixed = [replace(d, fields=other.fields) for d, other in zip(held_out, reversed(held_out), strict=True)]
    found = fidelity.agreement(mixed, SOURCE, held_out, fidelity.common_columns(REAL, REAL))
    assert found.held_out.value == 1 and found.synthetic.high < 0.3
    town = next(stated for stated in found.stated if stated.field == "town")
    assert town.synthetic < 0.5 < town.held_out


@pytest.mark.parametrize(("stated", "form"), [("McCracken", "title"), ("MCCRACKEN", "typed"), ("mccracken", "lower")])
def test_a_name_in_a_case_of_its_own_counts_as_the_nearest_form(stated, form):
    wording = Wording(Column("county", "category"), "value", "")
    assert wording.places(f"In {stated} County.", {"county": "MCCRACKEN"}) == {(3, 12): form}
