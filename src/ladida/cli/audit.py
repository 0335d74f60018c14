"""`ladida audit`: finds what a set of documents, from any system, copies from its sources. Loads no model."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ladida.cli import console
from ladida.cli.options import read_documents, read_set, reader_flags
from ladida.core.errors import LadidaError
from ladida.core.files import write_text
from ladida.core.progress import Event, Report
from ladida.documents.readers import ReadOptions
from ladida.documents.sources import bytes_of, decoded

if TYPE_CHECKING:
    from ladida.privacy import Sources

MaxCopyWords = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="The longest run that a source may share. [default: 12]")
]
BoilerplateSources = Annotated[
    int | None,
    typer.Option(metavar="K", min=0, help="Exempt text that K sources share; 0 for none. [default: 1%, at least 5]"),
]
Reference = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Real records that the model never saw. [default: some of the sources]"),
]
Canaries = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Secrets that you planted in the sources, one a line.")
]


@reader_flags
def audit(
    documents: Annotated[Path, typer.Argument(metavar="SET", help="The file or folder to check.")],
    sources: Annotated[list[Path], typer.Option(metavar="PATH", help="What it must not copy. Repeatable.")],
    reference: Reference = None,
    canaries: Canaries = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also exit 1 for a name, a canary, or a test that fires.")
    ] = False,
    max_copy_words: MaxCopyWords = None,
    boilerplate_sources: BoilerplateSources = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every document's finding as JSON.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also save the findings as a page.")] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Find copied wording, identifiers and rare names, beside real records' counts. Exit 1 if a document copies."""
    from ladida.evaluation.report import check_path
    from ladida.privacy import summary
    from ladida.privacy.evidence import gather

    if report is not None:
        check_path(report)
    findings, notes, secrets = [], list[Event](), [] if canaries is None else read_canaries(canaries)
    with console.Progress() as progress:
        checked = read_set(documents, replace(reading, prompt_field=None), notes.append)
        real = None if reference is None else read_set(reference, reading, notes.append)
        indexed = read_sources(sources, reading, max_copy_words, boilerplate_sources, progress)
        if indexed.size > 1000:
            progress(Event("progress", "with held-out records", "comparing"))
        evidence = gather(indexed, checked, real, secrets)
        for note in notes:  # held back until now, so that a refusal stands alone
            progress(note)
        for done, finding in enumerate(indexed.audit(checked)):
            findings.append(finding)
            if len(checked) > 1000:
                progress(Event("progress", f"{done:,} of {len(checked):,}", "auditing", done / len(checked)))
    if report is not None:
        write_text(report, summary.page(indexed, findings, evidence))
        console.say(f"The report is in {report}.")
    if as_json:
        typer.echo(json.dumps(summary.to_json(indexed, findings, evidence), indent=1))
    else:
        typer.echo("\n".join(map(console.printable, summary.lines(indexed, findings, evidence))))
    if any(finding.copied for finding in findings):
        raise typer.Exit(1)
    if evidence.alarming or any(finding.names for finding in findings):
        if strict:
            raise typer.Exit(1)
        console.say("warning: no document copies, so the exit status is 0. With --strict, this audit would fail.")


def read_canaries(path: Path) -> list[str]:
    try:
        text = decoded(bytes_of(path), f"--canaries {path}", None)
    except OSError as error:
        raise LadidaError(f"--canaries {path}: cannot be read ({error.strerror}). Give a text file.") from error
    if not (lines := [line.strip() for line in text.splitlines() if line.strip()]):
        raise LadidaError(f"--canaries {path}: it is empty. Give each planted secret on a line of its own.")
    return lines


def read_sources(
    paths: list[Path],
    reading: ReadOptions,
    max_copy_words: int | None,
    boilerplate: int | None,
    progress: Report,
    allow_names: bool = False,
) -> "Sources":
    from ladida.privacy import Sources

    documents = read_documents(paths, reading, progress)
    if len(documents) > 1000:
        progress(Event("progress", f"{len(documents):,} sources", "indexing"))
    return Sources(documents, max_copy_words, boilerplate, allow_names=allow_names)
