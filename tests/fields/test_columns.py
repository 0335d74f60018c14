import json
import random
import re
import uuid
from dataclasses import asdict
from datetime import datetime, timedelta

import claims
import numpy as np
import pytest

from ladida import LadidaError
from ladida.cli import run
from ladida.documents.readers import ReadOptions, read
from ladida.fields import columns
from ladida.fields.formats import PATTERNS
from ladida.fields.identifiers import Identifiers
from ladida.fields.names import Names

NAMES = [
    f"{a}{b} {c}{d}" for a in ("Mar", "Jo", "El") for b in ("a", "en") for c in ("Har", "Bel") for d in ("ton", "ris")
]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", [""] * 20, "category"),
        ("x", ["same"] * 20, "category"),
        ("x", ["1", "two", "3 May", "true"] * 5, "category"),
        ("x", ["02134", "02139"] * 10, "category"),
        ("x", [*map(str, range(3, 4000, 97)), "N/A", ""], "number"),
        ("x", ["2019", "2020"] * 10, "number"),
        ("x", ["20190131", "20201204"] * 10, "date"),
        ("x", list(map(str, range(1, 40))), "identifier"),
        ("case_id", [str(7000 + 31 * (n // 2)) for n in range(60)], "identifier"),
        ("policyReference2", [str(7000 + 31 * (n // 2)) for n in range(60)], "identifier"),
        ("paid", [str(7000 + 31 * (n // 2)) for n in range(60)], "number"),
        ("x", [f"(555) 010-{n:04}" for n in range(20)], "identifier"),
        ("x", [f"555 010 {n % 18 * 37:03}" for n in range(20)], "identifier"),
        ("x", NAMES, "name"),
        ("x", [f"We saw that pump {n} had stopped again" for n in range(20)], "text"),
    ],
)
def test_types(name, cells, kind):
    assert columns.infer(name, cells).type == kind


@pytest.mark.parametrize(
    "cells",
    [
        ["0.00K", "120.00K", "1.25M", "0.50K", "2.00B"],
        ["$1,200.50", "-$3.00", "$12,000,000.00"],
        ["1.234,5", "0,5", "12,0"],
        ["12.5%", "3%", "0.25%"],
        ["1e-05", "0.1", "-7"],
        ["5 kg", "12 kg"],
        ["1 234,50", "-12 000 000,25", "7,00"],
        ["1'234.50", "7.25"],
        ["1/5/2019 3:07 PM", "12/25/2020 11:00 AM"],
        ["05/01/2019", "25/12/2020"],
        ["2019-01-05T10:00:00.000Z", "2020-12-25T23:59:01.000Z"],
        ["18-JAN-17 19:00:00", "03-MAR-19 00:05:00"],
        ["March 3, 2019", "May 21, 1999"],
    ],
)
def test_a_format_writes_its_cells_back(cells):
    column = columns.infer("x", cells)
    assert [column.format.format(column.value(cell)) for cell in cells] == cells


@pytest.mark.parametrize("negative", ["($5.50)", "$5.50-", "\u2212$5.50", "$-5.50"])
def test_a_negative_number_keeps_its_value_and_its_form(negative):
    column = columns.Column.from_json(json.loads(json.dumps(asdict(columns.infer("x", ["$1.25", negative])))))
    assert (column.value(negative), column.format.format(-5.5), column.format.format(2)) == (-5.5, negative, "$2.00")


@pytest.mark.parametrize("pattern", random.Random(0).sample(PATTERNS, 8))
def test_any_known_pattern_of_dates_is_found(pattern):
    rng = random.Random(pattern)
    cells = [f"{datetime(1990, 1, 1) + timedelta(seconds=rng.randrange(10**9)):{pattern}}" for _ in range(20)]
    assert columns.infer("x", cells).format.pattern == pattern


@pytest.mark.parametrize(
    ("cells", "pattern"),
    [
        ([f"INC-2024-{n:05}" for n in range(1, 300)], r"INC-2024-\d{5}"),
        ([str(n) for n in range(1, 120)], r"[1-9]\d\d"),
        ([str(uuid.UUID(int=random.Random(n).getrandbits(128))) for n in range(50)], r"[0-9a-f]{8}(-[0-9a-f]+){4}"),
        ([f"{a}{n}" for a in "ABC" for n in range(10, 99, 7)], r"[A-Z]\d\d"),
        (list("0123456789"), r"\d\d+"),
        (["only"], r"[a-z]{4}"),
    ],
)
def test_identifiers_are_new_unique_and_of_the_pattern(cells, pattern):
    identifiers = Identifiers.fit(cells)
    drawn = [identifiers.draw(3, index) for index in range(1200)]  # more than the smaller patterns hold
    assert len(set(drawn) - set(cells)) == len(drawn)
    assert all(re.fullmatch(pattern, identifier) for identifier in drawn[:400])
    assert drawn[:9] != [identifiers.draw(4, index) for index in range(9)]


@pytest.mark.parametrize("real", [NAMES, NAMES[::5] + NAMES[1::3]], ids=["every combination", "some"])
def test_names_are_invented_and_the_real_ones_are_not_kept(real):
    names, rng = Names.fit(real), np.random.default_rng(0)
    drawn = {names.draw(rng) for _ in range(40)}
    assert len(drawn) > 5 and drawn.isdisjoint([*real, ""])
    assert sum(bool(re.fullmatch(r"[A-Z][a-z]+( [A-Z][a-z]+)*", name)) for name in drawn) > 0.7 * len(drawn)
    assert not any(name in repr(names) for name in real)


def chosen(fields, documents):
    shape = columns.shape_of(documents)
    return {c.name: c.type for c in columns.choose(fields, shape, columns.rows_of(documents, shape))}


def test_fields_are_chosen_in_the_sources_order_with_the_label_and_corrections():
    documents = claims.documents(30)
    assert list(chosen("Cost, TOWN", documents)) == ["kind", "town", "cost"]
    assert chosen("knots:category,all", documents) == chosen("all", documents) | {"knots": "category"}
    odd = read([{"text": "Hi.", "a,b": "1", "c:d": "x"}], ReadOptions()).documents
    assert list(chosen(columns.joined(["c:d", "a,b"]), odd)) == ["a,b", "c:d"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [("twon", "Did you mean 'town'"), ("town:colour", "not a type"), ("town:date", "no cell reads as a date")],
)
def test_a_wrong_choice_is_refused(fields, message):
    with pytest.raises(LadidaError, match=message):
        chosen(fields, claims.documents(30))


def test_inspect_shows_each_type_and_takes_corrections(tmp_path, capsys):
    path = claims.save(tmp_path / "claims.csv", claims.rows(40))
    assert run(["inspect", path, "--text-field", "story", "--fields", "all,knots:category"]) == 0
    table = capsys.readouterr().out.partition("\nFields")[2]
    types = dict(line.split()[:2] for line in table.splitlines()[1:-1])
    assert [types[name] for name in ("ref", "town", "begin", "knots")] == ["identifier", "category", "date", "category"]
    assert "0.00K to 1.25M, and unknown" in table
