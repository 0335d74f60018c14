"""Puts the verdict, the table, the figures and sample documents on one page, and saves it."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ladida.core.errors import LadidaError
from ladida.core.files import write_text
from ladida.evaluation.assessment import ANSWERS, Assessment, lead, quotes
from ladida.evaluation.metrics import METRICS, PEOPLE
from ladida.evaluation.report import figures
from ladida.evaluation.report.figures import key, note
from ladida.evaluation.report.frame import framed
from ladida.evaluation.report.markup import Markup, join, tag
from ladida.evaluation.report.samples import samples
from ladida.evaluation.scores import format_score
from ladida.evaluation.table import Table

if TYPE_CHECKING:
    from ladida.evaluation.controls import Controls

TITLE = "Ladida evaluation"
AIMS = {"low": "lower is better", "high": "higher is better", "people": "aim for people's"}
OF_CONTROLS = {
    "s_ppl": "The writer's perplexity on real sentences, given that row's vectors.",
    "bleu": "BLEU of each sentence written from a plan, against the real one.",
    "rouge1": "The words that each sentence written from a plan shares with the real one.",
}
FITNESS = {True: "b.wins", False: "b.differs", None: "b.absent"}


def check_path(path: Path, flag: str = "--report") -> None:
    """Refuses a path that cannot take a report, and leaves nothing behind. Call it before long work."""
    try:
        if path.is_dir():
            raise LadidaError(f"{flag} {path}: this is a folder. Name a file, such as {path / 'report.html'}.")
        if path.suffix.lower() != ".html":
            raise LadidaError(f"{flag} {path}: the report is a web page. Give a name that ends in .html.")
        tempfile.TemporaryFile(dir=next(folder for folder in path.absolute().parents if folder.exists())).close()
    except OSError as error:
        raise LadidaError(f"{flag} {path}: cannot write there ({error.strerror}). Choose another path.") from error


def write(path: str | Path, table: Table, controls: "Controls | None" = None) -> None:
    write_text(Path(path), render(table, controls))


def render(table: Table, controls: "Controls | None" = None) -> str:
    """The whole page. `controls` must already have been added to the table."""
    verdicts = [_assessment(table, row, found) for row, found in table.assessments().items()]
    if table.verdict:
        verdicts.append(tag("div.verdict", tag("h3", "Planner and writer"), *(tag("p", s) for s in table.verdict)))
    else:
        verdicts.append(note("Add --model for a verdict on the planner and the writer."))
    sections = {
        "Verdict": join(*verdicts),
        "Scores": scores(table),
        "Documents": samples(table),
        "Lengths": figures.lengths(table),
        "MAUVE by position": figures.mauve(table),
        "S-PPL by position": figures.perplexity(table, controls),
        "Plans": figures.plans(table, controls),
        "Definitions": definitions(table),
    }
    if table.files:
        sections["Files"] = _terms(table.files)
    if controls and not controls.plans:  # it holds several systems' losses, not one model's controls
        del sections["Plans"]
    return framed(TITLE, sections)


def _assessment(table: Table, row: str, found: Assessment) -> Markup:
    uses = [
        tag("li", f"Fit for {use.name}: ", tag(FITNESS[use.fit], f"{ANSWERS[use.fit]}. "), use.reason)
        for use in found.uses
    ]
    problems = []
    for problem in found.problems:
        parts = [tag("p", tag("b", f"{problem.title}. "), problem.evidence)]
        if example := problem.example:
            parts += [note(lead(example)), *(tag("blockquote", quote, dir="auto") for quote in quotes(example))]
        remedy = (tag("code", part) if at % 2 else part for at, part in enumerate(problem.remedy.split("`")))
        problems.append(tag("li", *parts, tag("p", "To try: ", *remedy)))
    title = tag("h3", key(table, row), tag("small", f" {table.files.get(row, '')}"))
    return tag("div.verdict", title, tag("ul", *uses), tag("p", found.summary), tag("ol", *problems))


def scores(table: Table) -> Markup:
    reasons = list(dict.fromkeys(s.reason for row in table.sets.values() for s in row.values() if s.reason))
    winners = {metric: table.winner(metric) for metric in table.metrics}

    def cell(row: str, metric: str) -> Markup:
        if (score := table.sets[row].get(metric)) is None:
            return tag("td")
        if score.value is None:
            number = f" ({reasons.index(score.reason) + 1})" if score.reason else ""
            return tag("td.absent", f"n/a{number}", title=score.reason or "")
        value, _, bounds = format_score(score).partition(" ")
        differs, wins = table.differs(row, PEOPLE, metric), winners[metric] == row
        marks = tag("b.differs", " !") if differs else "", tag("b.wins", " *") if wins else ""
        return tag("td.won" if wins else "td", value, *marks, tag("small", bounds), title=f"{score.n:,} documents")

    def line(name: str, *cells: str) -> Markup:
        aim = tag("small", AIMS[METRICS[name].aim]) if name in METRICS else ""
        meaning = METRICS[name].definition if name in METRICS else ""
        return tag("tr", tag("th", name, aim, scope="row", title=meaning), *cells)

    head = tag("tr", tag("th"), *(tag("th", key(table, row), scope="col") for row in table.sets))
    sizes = {"documents": {row: len(group) for row, group in table.documents.items()}, "empty": table.empty}
    lines = [line(name, *(tag("td", f"{n.get(row, 0):,}") for row in table.sets)) for name, n in sizes.items()]
    lines += [line(metric, *(cell(row, metric) for row in table.sets)) for metric in table.metrics]
    notes = [*table.notes(), *(f"({number}) {reason}" for number, reason in enumerate(reasons, 1))]
    return join(
        tag("div.scroll", tag("table", tag("thead", head), tag("tbody", *lines)), tabindex=0),
        tag("ul.notes", *(tag("li", text) for text in notes)),
    )


def definitions(table: Table) -> Markup:
    known = {name: metric.definition for name, metric in METRICS.items()} | OF_CONTROLS
    return _terms({name: known[name] for name in table.metrics if name in known})


def _terms(entries: Mapping[str, str]) -> Markup:
    return tag("dl", *(join(tag("dt", term), tag("dd", meaning)) for term, meaning in entries.items()))
