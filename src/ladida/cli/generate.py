"""`ladida generate`."""

import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ladida.cli import console
from ladida.cli.options import Device, Set, assignments
from ladida.documents import output
from ladida.documents.units import Document
from ladida.errors import LadidaError, cause
from ladida.progress import Event


def generate(
    model: Annotated[str | None, typer.Argument(help="A model's folder or hub id. [default: the starter]")] = None,
    n: Annotated[int, typer.Option("-n", min=1, help="How many documents.")] = 1,
    seed: Annotated[int | None, typer.Option(min=0, max=2**63, help="[default: a new one, which is shown]")] = None,
    out: Annotated[str | None, typer.Option(metavar="FILE.jsonl|FOLDER/", help="[default: standard output]")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file at --out.")] = False,
    temperature: Annotated[float | None, typer.Option(help="Lower is more fluent and less varied.")] = None,
    top_p: Annotated[float | None, typer.Option(help="Sample among the likeliest tokens of this mass.")] = None,
    mode: Annotated[str | None, typer.Option(metavar="cv|v|c", help="Write from context, vectors or both.")] = None,
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help="What every document begins from.")] = None,
    outline: Annotated[Path | None, typer.Option(metavar="FILE", help="Headings and points to follow.")] = None,
    label: Annotated[str | None, typer.Option(metavar="L", help="The label of every document.")] = None,
    sentences: Annotated[int | None, typer.Option(metavar="N", help="The length of every document.")] = None,
    changes: Set = None,
    device: Device = "auto",
) -> None:
    """Plan and write new documents."""
    flags = {name: value for name, value in (("temperature", temperature), ("top_p", top_p)) if value is not None}
    settings = {**assignments(changes), **flags}
    path = None if out is None else output.check_destination(out, overwrite)
    try:
        points = None if outline is None else outline.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise LadidaError(f"--outline {outline}: cannot be read ({cause(error)}). Give a UTF-8 text file.") from error

    from ladida.model import Ladida

    loaded = Ladida.load(model, device=device, settings=settings)
    if seed is None:
        seed = secrets.randbelow(10**6)
        console.say(f"Seed {seed}. Generated documents are invented, not facts.")
    stream = loaded.stream(n, seed=seed, mode=mode, prompt=prompt, outline=points, label=label, sentences=sentences)
    with console.Progress() as progress:

        def documents() -> Iterator[Document]:
            began = time.monotonic()
            for done, document in enumerate(stream, 1):
                yield document
                left = (time.monotonic() - began) * (n / done - 1) if done >= 16 else None
                if 16 <= done < n:
                    progress(Event("progress", f"{done:,} of {n:,} documents", "writing", done / n, left))

        if path is not None:
            output.write(documents(), path)
            return
        for at, document in enumerate(documents()):
            progress.clear()
            console.show("\n---\n\n" * bool(at) + str(document))
