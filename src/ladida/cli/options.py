"""The reader flags, shared by every command that reads documents. Each defaults to `None`."""

from typing import Annotated

import typer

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
