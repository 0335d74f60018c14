"""The one report on a synthetic set."""

import json
import random

import claims
import pandas
import pytest

from ladida import LadidaError
from ladida.cli import run
from ladida.reporting import measure

FLAGS = ["--text-field", "story", "--label-field", "kind", "--metrics", "utility"]
OPTIONS = {"metrics": "utility", **claims.READING}
REAL, HELD_OUT, FAIR = (claims.rows(120, seed) for seed in range(3))


def test_a_fair_set_passes_and_a_broken_pair_wrong_texts_and_copies_are_each_found():
    fair = measure(pandas.DataFrame(FAIR), pandas.DataFrame(REAL), iter(HELD_OUT), **OPTIONS).to_json()
    assert fair["fidelity"]["agreement"]["synthetic"]["value"] == 1 and not fair["privacy"]["membership"]["fired"]
    assert fair["utility"]["sets"]["this set"]["utility"]["value"] > 0.9
    assert "rows are no nearer" in " ".join(fair["verdict"]["Privacy"])

    towns = random.Random(0).sample([row["town"] for row in FAIR], len(FAIR))
    mixed = measure([row | {"town": town} for row, town in zip(FAIR, towns, strict=True)], REAL, HELD_OUT, **OPTIONS)
    assert "The furthest: town with region" in str(mixed)
    assert mixed.to_json()["fidelity"]["agreement"]["synthetic"]["value"] < 0.4

    copied = measure(REAL[:60] + FAIR[60:], REAL, HELD_OUT, **OPTIONS)
    assert "rows are nearer" in str(copied) and "50.0% are identical to a source" in str(copied)
    assert "The membership test fired" in str(copied)


def test_nothing_quotes_a_record_and_a_columns_name_stays_text(tmp_path, capsys):
    secret, header = "Zorbek Quillfeather", "<b>cost"
    real = [
        row | {"story": f"{row['story']} We told {secret}." if at < 2 else row["story"]} for at, row in enumerate(REAL)
    ]
    real, held_out = ([row | {header: row["cost"]} for row in some] for some in (real, HELD_OUT))
    sets = [claims.save(tmp_path / f"{at}.csv", some) for at, some in enumerate((real[:40], real, held_out))]
    (tmp_path / "canaries.txt").write_text(secret)
    command = [
        "report",
        sets[0],
        "--sources",
        sets[1],
        "--reference",
        sets[2],
        *FLAGS[:-1],
        "utility,mem,detectability",
    ]
    assert (
        run([*command, "--canaries", str(tmp_path / "canaries.txt"), "--json", "--out", str(tmp_path / "a.html")]) == 0
    )
    printed, page = capsys.readouterr().out, (tmp_path / "a.html").read_text(encoding="utf-8")
    assert json.loads(printed)["privacy"]["canaries"] == [{"sources": 2, "documents": 2, "held_out": 0}]
    for said in ("1 of 1 planted canaries came out", "no formal privacy guarantee", "It copies its training set"):
        assert said in page
    assert "&lt;b&gt;cost" in page and header not in page
    for private in ("Quillfeather", "Cyton", "CYTON", "CL-10", "Gusts"):
        assert private not in page + printed


def test_texts_alone_and_no_reference_say_what_was_left_out(tmp_path):
    found = measure([row["story"] for row in FAIR], REAL, **OPTIONS)
    for said in ("Fields were not compared", "stand in for held-out records", "There was no membership test"):
        assert said in str(found)
    found.save(tmp_path / "a.html")
    assert "Fields were not compared" in (tmp_path / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("reference", "options", "message"),
    [
        (REAL, {}, "it holds all of the --sources"),
        ([{"story": row["story"], "kind": row["kind"]} for row in HELD_OUT], {}, "lacks the set's column 'ref'"),
        (HELD_OUT, {"fields": "twon"}, "Did you mean 'town'"),
        (HELD_OUT, {"metrics": "utilty"}, "Did you mean utility"),
    ],
)
def test_wrong_input_is_refused_before_any_measure(reference, options, message):
    events = []
    with pytest.raises(LadidaError, match=message):
        measure(FAIR, REAL, reference, progress=events.append, **OPTIONS | options)
    assert events == []


def test_a_wrong_path_for_the_page_is_refused_before_anything_is_read(capsys):
    assert run(["report", "none.csv", "--sources", "none.csv", "--out", "report.pdf"]) == 2
    assert "--out report.pdf: the report is a web page" in capsys.readouterr().err
