"""Takes all the measures of one set, and gives them as text, as JSON and as a page. None of those quotes a record."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from ladida.core.errors import LadidaError
from ladida.core.files import write_text
from ladida.core.progress import Event, Report, silent
from ladida.core.settings import number
from ladida.documents.readers import Corpus, ReadOptions, Source, read
from ladida.documents.sets import read_judged
from ladida.documents.units import Document
from ladida.evaluation.assessment import ANSWERS, Assessment
from ladida.evaluation.metrics import Settings, resolve
from ladida.evaluation.report import page
from ladida.evaluation.report.figures import note
from ladida.evaluation.report.frame import framed
from ladida.evaluation.report.markup import Markup, join, tag
from ladida.evaluation.table import Table, evaluate
from ladida.fields import columns
from ladida.privacy import Finding, Sources, summary
from ladida.privacy.closeness import FEWEST
from ladida.privacy.evidence import Evidence, gather
from ladida.reporting.fidelity import Fidelity
from ladida.training.holdout import hold_out

FORMAT = 1
TITLE, ROW = "Report on a synthetic set", "this set"
CAVEAT = (
    "This report is evidence, and no formal privacy guarantee. It finds copied wording, names and near rows, not "
    "reworded facts, and a stronger attack may succeed where its tests do not."
)
MEMBERSHIP_NEEDS = f"it needs a --reference, and {FEWEST} records in each set"
STAND_INS = (
    "No --reference was given, so some of the sources stand in for held-out records. If the model learnt from them "
    "too, the comparisons flatter it."
)


@dataclass(frozen=True)
class SetReport:
    """`str(report)` is its verdict. Get one from `measure`."""

    fidelity: Fidelity
    table: Table
    sources: Sources
    findings: Sequence[Finding]
    evidence: Evidence
    basis: str  # what was compared with what

    def __str__(self) -> str:
        parts = ["\n  ".join([title, *sentences]) for title, sentences in self._verdict().items()]
        return "\n\n".join([self.basis, *parts, CAVEAT])

    def to_json(self) -> dict[str, Any]:
        audit, scores = summary.to_json(self.sources, self.findings, self.evidence), self.table.to_json()
        audit["canaries"] = [{key: n for key, n in canary.items() if key != "text"} for canary in audit["canaries"]]
        return {
            "format": FORMAT,
            "verdict": self._verdict(),
            "fidelity": self.fidelity.to_json(),
            "utility": {"sets": scores["sets"], "verdict": asdict(self._assessment())},
            "privacy": {key: value for key, value in audit.items() if key not in ("format", "documents")},
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the page, in place of any file of that name."""
        page.check_path(Path(path), "--out")
        verdicts = (
            tag("div.verdict", tag("h3", title), tag("ul", *(tag("li", sentence) for sentence in sentences)))
            for title, sentences in self._verdict().items()
        )
        privacy = self.fidelity.privacy_figures() | summary.figures(self.sources, self.findings, self.evidence)
        sections = {
            "Verdict": join(*verdicts),
            "Fidelity": _parts(self.fidelity.figures()) or note(next(self.fidelity.verdict())),
            "Utility and faults": _parts({"Scores": page.scores(self.table), "Terms": page.definitions(self.table)}),
            "Privacy": _parts(privacy),
        }
        lead = tag("p", self.basis), tag("p", tag("b", CAVEAT)), note("It names the columns, and quotes no record.")
        write_text(Path(path), framed(TITLE, sections, *lead))

    def _assessment(self) -> Assessment:
        """Without its examples, since a synthetic record may itself be a copy."""
        found = self.table.assessments()[ROW]
        return replace(found, problems=[replace(problem, example=None) for problem in found.problems])

    def _verdict(self) -> dict[str, list[str]]:
        found = self._assessment()
        uses = [f"Fit for {use.name}: {ANSWERS[use.fit]}. {use.reason}" for use in found.uses]
        faults = [f"{problem.title}. {problem.evidence}" for problem in found.problems] or [found.summary]
        privacy = [*summary.verdict(self.sources, self.findings, self.evidence), *self.fidelity.privacy()]
        privacy += [] if self.evidence.membership else [f"There was no membership test: {MEMBERSHIP_NEEDS}."]
        privacy += [] if self.evidence.canaries else ["No canaries were given."]
        return {"Fidelity": list(self.fidelity.verdict()), "Utility and faults": uses + faults, "Privacy": privacy}


def measure(
    records: Source,
    sources: Source,
    reference: Source | None = None,
    *,
    fields: str | Sequence[str] = "all",
    canaries: Sequence[str] = (),
    metrics: str | Iterable[str] = "checks,quick",
    max_documents: int | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: Report = silent,
    **reading: Any,
) -> SetReport:
    """Compares `records` with the `sources` that they were learnt from, beside a `reference` that was held out.

    Each is a path, a data frame, or some strings, dicts or documents. `reading` takes the reader flags.
    """
    options, names, seed = ReadOptions(**reading), resolve(metrics), number("--seed", seed, int, 0, 2**63)
    settings = Settings(max_documents=max_documents, device=device)
    made, real = _told(read_judged(records, options), progress), _told(read(sources, options), progress)
    if reference is None:
        train, held_out = hold_out(real)
    else:
        held_out = _told(read_judged(reference, options), progress)
        theirs = {str(document).strip() for document in held_out}
        if not (train := [document for document in real if str(document).strip() not in theirs]):
            raise LadidaError("--reference: it holds all of the --sources. Give real records that were not trained on.")
    shared = _columns(columns.joined(fields), made, train, held_out)
    label = columns.shape_of(train).label
    fidelity = Fidelity.measure([_labelled(some, label) for some in (made, train, held_out)], shared, seed, progress)

    progress(Event("progress", f"{len(train):,} sources", "auditing"))
    # A real record's other columns would add names to its count that no synthetic record could have.
    own = {name for document in made for name in document.fields}
    alike = [replace(d, fields={name: cell for name, cell in d.fields.items() if name in own}) for d in held_out]
    indexed = Sources(real)
    evidence, findings = gather(indexed, made, None if reference is None else alike, canaries), []
    for finding in indexed.audit(made):
        findings.append(finding)
        progress(Event("progress", f"{len(findings):,} of {len(made):,}", "auditing", len(findings) / len(made)))

    table = evaluate({ROW: made}, held_out, train=train, metrics=names, settings=settings, seed=seed, report=progress)
    basis = f"{len(made):,} synthetic records, beside {len(train):,} sources and {len(held_out):,} held-out real ones."
    return SetReport(fidelity, table, indexed, findings, evidence, f"{basis} {STAND_INS * (reference is None)}".strip())


def _told(corpus: Corpus, report: Report) -> list[Document]:
    for place, reason in corpus.skipped:
        report(Event("warning", f"skipped {place}: {reason}"))
    for remark in corpus.remarks:
        if remark.kind == "warning":
            report(remark)
    return corpus.documents


def _columns(
    fields: str, made: Sequence[Document], train: Sequence[Document], held_out: Sequence[Document]
) -> list[columns.Column]:
    """Those that the set has, with their types in the sources."""
    shape = columns.shape_of(train)
    own, theirs = ({name for d in _labelled(some, shape.label) for name in d.fields} for some in (made, held_out))
    if fields == "all" and own.isdisjoint(shape.names):
        return []
    shared = [c for c in columns.choose(fields, shape, columns.rows_of(train, shape)) if c.name in own]
    if lacking := [column.name for column in shared if column.name not in theirs]:
        raise LadidaError(
            f"--reference: it lacks the set's column {lacking[0]!r}. Give real records with the same columns, as "
            "`train --fields --test-out` saves them, or choose others with --fields."
        )
    return shared


def _labelled(documents: Sequence[Document], column: str | None) -> list[Document]:
    """With each label in that column, in the one spelling that the reader gave it."""
    return [replace(d, fields={**d.fields, column: d.label}) if column and d.label else d for d in documents]


def _parts(figures: Mapping[str, Markup]) -> Markup:
    return join(*(join(tag("h3", title), part) for title, part in figures.items()))
