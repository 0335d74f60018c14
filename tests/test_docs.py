"""The manual names only what exists, and its tutorial runs."""

import ast
import csv
import re
from functools import cache, partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

import claims
import pytest
import tiny
from markdown_it import MarkdownIt

from ladida import Ladida, reporting

ROOT = Path(__file__).parents[1].resolve()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MODULES = [path for folder in ("src", "tests", "benchmarks") for path in (ROOT / folder).rglob("*.py")]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    """The file and the anchor of each relative link or image."""
    for child in (child for token in tokens(page) for child in token.children or ()):
        if (target := child.attrs.get("href") or child.attrs.get("src")) and not (url := urlsplit(target)).scheme:
            yield (page.parent / unquote(url.path)).resolve() if url.path else page, unquote(url.fragment)


def anchors(page):
    """GitHub's names for the headings."""
    headings = [tokens(page)[at + 1] for at, token in enumerate(tokens(page)) if token.type == "heading_open"]
    titles = ["".join(child.content for child in heading.children) for heading in headings]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def modules(name):
    """A page may leave out the first folders of a path."""
    return [path for path in MODULES if path.as_posix().endswith(f"/{name}")]


def definitions(body):
    """The names of the functions and classes, and of the methods as `Class.method`."""
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        if isinstance(node, ast.ClassDef):
            yield from (f"{node.name}.{name}" for name in definitions(node.body))


@each_page
def test_links_lead_to_files_and_headings(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


@each_page
def test_python_files_exist_and_define_what_is_listed_after_them(page):
    text = page.read_text(encoding="utf-8")
    assert [name for name in re.findall(r"[\w/]+\.py\b", text) if not modules(name)] == []
    for name, listed in re.findall(r"`([\w/]+\.py)`: ((?:`[\w.]+`(?:, )?)+)", text):
        defined = {found for path in modules(name) for found in definitions(ast.parse(path.read_bytes()).body)}
        assert set(re.findall(r"[\w.]+", listed)) <= defined, name


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(PAGES) - {path for path, _ in links(index)} == {index}


def test_the_guide_to_records_leads_from_pandas_to_a_report(facts_settings, tmp_path, monkeypatch):
    names = {"story": "EVENT_NARRATIVE", "kind": "EVENT_TYPE"}
    rows = [{names.get(name, name): row[name] for name in ("kind", "story", "cost")} for row in claims.rows(40)]
    claims.save(tmp_path / "storms.csv", rows)
    train, stream, measure = Ladida.train, Ladida.stream, reporting.measure
    monkeypatch.setattr(Ladida, "train", partial(train, steps=1, settings=facts_settings))
    monkeypatch.setattr(Ladida, "stream", lambda model, n: stream(model, 4, seed=0, sentences=1))
    monkeypatch.setattr(reporting, "measure", partial(measure, metrics="utility"))
    monkeypatch.chdir(tmp_path)

    exec(next(token.content for token in tokens(ROOT / "docs/guides/records.md") if token.info == "python"), {})

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "4 synthetic records, beside 32 sources and 8 held-out" in page and "of 2 columns are as close" in page


def test_the_tutorial_runs(small, tmp_path, monkeypatch, capsys):
    for name, reports in (("reports.csv", tiny.reports(30)), ("held-out.csv", tiny.reports(10, seed=1))):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            rows = [(text, "outage" if at % 2 else "other") for at, text in enumerate(reports)]
            csv.writer(file).writerows([("description", "type"), *rows])
    train = Ladida.train
    monkeypatch.setattr(
        Ladida, "train", lambda source, minutes, **rest: train(source, steps=20, settings=small, **rest)
    )
    monkeypatch.chdir(tmp_path)

    blocks = [token.content for token in tokens(ROOT / "docs/guides/python.md") if token.info == "python"]
    exec("\n".join(blocks), {})

    assert len(list(tmp_path.glob("new/*.md"))) == 20
    assert (tmp_path / "report.md").read_text(encoding="utf-8").startswith("## Cause")
    assert "'no such label': the model does not know it" in capsys.readouterr().out
