"""`ladida inspect`: shows what the readers make of some paths. Loads no model."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ladida.cli import console
from ladida.cli.options import LabelField, Language, PromptField, Split, TextField
from ladida.documents.readers import ReadOptions, read


def inspect(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help=".md, .txt or .jsonl files, or folders.")],
    text_field: TextField = None,
    label_field: LabelField = None,
    prompt_field: PromptField = None,
    split: Split = None,
    language: Language = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print each document and its units as a line.")] = False,
) -> None:
    """Show what would be read and skipped, with lengths, labels and duplicates."""
    corpus = read(paths, ReadOptions(text_field, label_field, prompt_field, split, language))
    if not jsonl:
        from ladida.documents.summary import describe  # brings in numpy

        for line in describe(corpus):
            typer.echo(console.printable(line))
        return
    for place, reason in corpus.skipped:
        console.say(f"skipped {place}: {reason}")
    for document in corpus.documents:
        units = [{"kind": unit.kind, "text": unit.text} for unit in document.units]
        record = {"id": document.id, "label": document.label, "prompt": document.prompt}
        typer.echo(json.dumps(record | {"text": str(document), "units": units}))
