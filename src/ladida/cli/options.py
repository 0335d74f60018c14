"""Flags that several commands share. The reader flags default to `None`."""

from typing import Annotated

import typer

from ladida.errors import LadidaError

TextField = Annotated[
    str | None, typer.Option("--text-field", metavar="NAME", help="The field that holds the text, if not obvious.")
]
LabelField = Annotated[
    str | None,
    typer.Option("--label-field", metavar="NAME", help="The field that holds the label, or 'folder' for folder names."),
]
PromptField = Annotated[
    str | None, typer.Option("--prompt-field", metavar="NAME", help="The field that holds the prompt.")
]
Split = Annotated[
    str | None,
    typer.Option(
        "--split",
        metavar="file|line|blank",
        help="One document for each text file, each line, or each stretch between blank lines.",
    ),
]
Language = Annotated[
    str | None,
    typer.Option("--language", metavar="CODE", help="The language whose rules find sentences. The default is en."),
]
Device = Annotated[str, typer.Option("--device", metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")]


def assignments(changes: list[str] | None) -> dict[str, object]:
    """The values of `--set`, by key."""
    for change in changes or []:
        if "=" not in change:
            raise LadidaError(f"--set {change}: it has no value. Write KEY=VALUE.")
    return {key: value for key, _, value in (change.partition("=") for change in changes or [])}
