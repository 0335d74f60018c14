"""`ladida report`: one page on a synthetic set's fidelity, utility and privacy."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ladida.cli import console
from ladida.cli.audit import Canaries, Reference, read_canaries
from ladida.cli.options import Device, reader_flags
from ladida.documents.readers import ReadOptions


@reader_flags
def report(
    records: Annotated[Path, typer.Argument(metavar="SET", help="The synthetic records, from any system.")],
    sources: Annotated[list[Path], typer.Option(metavar="PATH", help="What they were learnt from. Repeatable.")],
    reference: Reference = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Save the whole report as a page.")] = None,
    fields: Annotated[
        str, typer.Option(metavar="A,B|all", help="The columns to compare. Write A:TYPE to correct a type.")
    ] = "all",
    canaries: Canaries = None,
    metrics: Annotated[
        str, typer.Option(metavar="A,B", help="As for evaluate. The checks take minutes; quick needs no model.")
    ] = "checks,quick",
    max_documents: Annotated[
        int | None, typer.Option(metavar="N", help="The most documents of each set that models read.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Chooses the halves, samples and resamples.")] = 0,
    device: Device = "auto",
    *,
    reading: ReadOptions,
) -> None:
    """Join a set's fidelity, utility, faults and privacy in one report, which quotes no record."""
    from ladida.evaluation.report import check_path
    from ladida.reporting import measure

    if out is not None:
        check_path(out, "--out")
    secrets = [] if canaries is None else read_canaries(canaries)
    with console.Progress() as progress:
        found = measure(
            records,
            sources,
            reference,
            fields=fields,
            canaries=secrets,
            metrics=metrics,
            max_documents=max_documents,
            seed=seed,
            device=device,
            progress=progress,
            **asdict(reading),
        )
    shown = json.dumps(found.to_json(), indent=1) if as_json else str(found)
    typer.echo("\n".join(map(console.printable, shown.split("\n"))))
    if out is not None:
        found.save(out)
        console.say(f"The report is in {out}.")
