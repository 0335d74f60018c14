"""`ladida generate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ladida.cli import console
from ladida.cli.audit import BoilerplateSources, MaxCopyWords, read_sources
from ladida.cli.options import Device, Set, assignments, reader_flags, writer_flags
from ladida.core.errors import LadidaError, cause
from ladida.documents.front_matter import front_matter
from ladida.documents.readers import ReadOptions
from ladida.engine.remote import RemoteWriter

if TYPE_CHECKING:
    from ladida.bulk import Job

LONGEST_OUTLINE = 1_000_001  # characters read: one more than the model takes, so that it refuses the rest unread


@reader_flags
@writer_flags
def generate(
    model: Annotated[str | None, typer.Argument(help="A folder, a hub id or starter-large. [default: starter]")] = None,
    n: Annotated[int | None, typer.Option("-n", min=1, help="How many documents, in all shards. [default: 1]")] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**63, help="[default: a new one, which is shown]")] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE|FOLDER/", help="A .jsonl, .csv, .parquet or .xlsx file. [default: standard output]"),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file at --out.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run that began --out.")] = False,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Make only every Nth document, from the Ith.")] = "1/1",
    temperature: Annotated[float | None, typer.Option(help="Lower is more fluent and less varied.")] = None,
    top_p: Annotated[float | None, typer.Option(help="Sample among the likeliest tokens of this mass.")] = None,
    mode: Annotated[str | None, typer.Option(metavar="cv|v|c", help="Write from context, vectors or both.")] = None,
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help="What every document begins from.")] = None,
    outline: Annotated[Path | None, typer.Option(metavar="FILE", help="Headings and points to follow.")] = None,
    label: Annotated[str | None, typer.Option(metavar="L", help="The label of every document.")] = None,
    counts: Annotated[str | None, typer.Option(metavar="a=60,b=40", help="How many of each label, in all.")] = None,
    sentences: Annotated[int | None, typer.Option(metavar="N", help="The length of every document.")] = None,
    fact: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Fix a fact. Repeatable.")] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Fix a field. Repeatable.")] = None,
    rows: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a text for each of these rows.")] = None,
    spans: Annotated[bool, typer.Option("--spans", help="Save where each text states its fields.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Withhold documents that fail their checks.")] = False,
    plan_only: Annotated[bool, typer.Option("--plan-only", help="Show the plans, or save them at --out.")] = False,
    plans: Annotated[Path | None, typer.Option(metavar="FILE", help="Write these saved plans.")] = None,
    sources: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Never copy these; the reader flags apply. Repeatable.")
    ] = None,
    max_copy_words: MaxCopyWords = None,
    boilerplate_sources: BoilerplateSources = None,
    allow_names: Annotated[bool, typer.Option("--allow-names", help="Do not redraw the sources' rare names.")] = False,
    changes: Set = None,
    device: Device = "auto",
    *,
    reading: ReadOptions,
    writer: RemoteWriter | None,
) -> None:
    """Plan and write new documents."""
    from ladida.bulk import Job  # brings in numpy
    from ladida.bulk.quotas import parse_counts, parse_shard
    from ladida.documents.output import check_destination

    flags = {name: value for name, value in (("temperature", temperature), ("top_p", top_p)) if value is not None}
    settings = {**assignments(changes), **flags}
    quotas, part, points = None if counts is None else parse_counts(counts), parse_shard(shard), _read(outline)
    if len(facts := assignments(fact, "--fact")) < len(set(fact or ())):
        raise LadidaError("--fact: one key has two values. Give each key once.")
    if len(cells := assignments(where, "--where")) < len(set(where or ())):
        raise LadidaError("--where: one column has two values. Give each column once.")
    if out is None and spans:
        raise LadidaError("--spans: they are saved, and not shown. Give an --out.")
    if out is None and resume:
        raise LadidaError("--resume: there is no output to go on with. Give the run's --out.")
    unused = ReadOptions() if writer and writer.examples else reading
    if not sources and (allow_names or (max_copy_words, boilerplate_sources, unused) != (None, None, ReadOptions())):
        raise LadidaError("--sources: the copy guard's flags and the reader flags need it. Give it, or leave them out.")
    if out is not None:
        listed = check_destination(out, overwrite, resume).resolve()
        if any(source.resolve() in (listed, listed.parent, Path(out).resolve()) for source in sources or ()):
            raise LadidaError(f"--out {out}: it would be read as one of the --sources. Put it elsewhere.")
        if rows and rows.resolve() in (listed, Path(out).resolve()):
            raise LadidaError(f"--out {out}: that is the file of --rows. Choose another name.")

    with console.Progress() as progress:
        limits = max_copy_words, boilerplate_sources
        guarded = read_sources(sources, reading, *limits, progress, allow_names) if sources else None

        from ladida.model.model import Ladida

        job = Job(
            Ladida.load(model, device=device, settings=settings, writer=writer, progress=progress),
            n,
            seed=seed,
            counts=quotas,
            shard=part,
            plans=plans,
            rows=rows,
            spans=spans,
            plan_only=plan_only,
            sources=guarded,
            strict=strict,
            name=_name(model),
            progress=progress,
            mode=mode,
            prompt=prompt,
            outline=points,
            label=label,
            sentences=sentences,
            facts=facts or None,
            where=cells or None,
        )
        if out is None:
            _show(job, progress)
        else:
            _save(job, out, resume, overwrite)
    if job.shortfall:
        raised = ["--max-copy-words", "--temperature"] if sources else ["--temperature"] if writer else []
        raised += ["the setting redraws"] if strict and job.model.preset.checks else []
        raised += ["the setting rewrites"] if job.model.preset.schema else []
        remedy = f"Raise {' or '.join(raised)}, or make more with another --seed."
        console.say(
            f"Shortfall: {job.shortfall:,} of {job.wanted:,} documents are missing. "
            + (remedy if raised else f"They were removed from {out}, and --resume only adds to its end.")
        )
        raise typer.Exit(1)


def _read(outline: Path | None) -> str | None:
    if outline is None:
        return None
    try:
        with outline.open(encoding="utf-8-sig") as file:
            text = file.read(LONGEST_OUTLINE)
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else cause(error)
        raise LadidaError(
            f"--outline {outline}: cannot be read ({reason}). Give a text file saved as UTF-8."
        ) from error
    if "\0" in text:
        raise LadidaError(f"--outline {outline}: it holds NUL bytes, so it is binary or UTF-16. Save it as UTF-8 text.")
    return text


def _name(model: str | None) -> str:
    """A hub id, or a folder's last name: an output may be shared, so it tells nothing of this machine."""
    if model is None:
        return "starter"
    path = Path(model).expanduser()
    return path.resolve().name if path.exists() else model


def _show(job: "Job", progress: console.Progress) -> None:
    from ladida.plans import files as plan_files

    growing = console.Growing(progress)
    for at, made in enumerate(job.results(growing if sys.stdout.isatty() else None)):
        progress.clear()
        fields = front_matter(made.document.fields) if made.document else ""
        console.show(("" if not at else "\n" if fields else "\n---\n\n") + fields)
        if made.document and made.plan.kind == "text":
            for line in ("Outline:", *(f"  {point}" for point in plan_files.outline(made.plan).splitlines()), ""):
                console.say(line)
        growing.finish(str(made.document) if made.document else plan_files.describe(made.plan))


def _save(job: "Job", out: str, resume: bool, overwrite: bool) -> None:
    try:
        job.save(out, resume=resume, overwrite=overwrite)
    except KeyboardInterrupt:
        if job.made:
            console.say(f"Interrupted. The work so far is in {out}: pass --resume to go on.")
        raise
    except LadidaError as error:
        if job.made and str(error).startswith("--writer"):
            raise LadidaError(f"{error} The work so far is in {out}: pass --resume to go on.") from error
        raise
    console.say(f"{out} has {job.made:,} {'plan' if job.plan_only else 'document'}{'s' if job.made != 1 else ''}.")
