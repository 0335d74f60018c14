"""Flags that several commands share, and the one way in which a command reads documents."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ladida.cli import console
from ladida.core.errors import LadidaError
from ladida.core.progress import Report, silent
from ladida.documents.readers import Corpus, ReadOptions, Source, read
from ladida.documents.sets import read_judged
from ladida.documents.units import Document
from ladida.engine.remote import RemoteWriter

TextField = Annotated[
    str | None,
    typer.Option("--text-field", metavar="NAME", help="The field that holds the text, such as notes or fields.body."),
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
        metavar="file|line|blank|title",
        help="One document for each text file, line, stretch between blank lines, or top-level heading.",
    ),
]
Language = Annotated[
    str | None,
    typer.Option("--language", metavar="CODE", help="The language whose rules find sentences. The default is en."),
]
Markers = Annotated[
    str | None,
    typer.Option("--markers", metavar="brackets|equals", help="Sections are marked [ HISTORY ] or == History ==."),
]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="List bad files and lines, and go on without them.")]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="Of text files with no byte-order mark. The default is utf-8."),
]
NoHeader = Annotated[bool, typer.Option("--no-header", help="Tables have no header. Their columns are 1, 2 and so on.")]
Device = Annotated[str, typer.Option("--device", metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")]

_READER_FLAGS = {
    "text_field": TextField,
    "label_field": LabelField,
    "prompt_field": PromptField,
    "split": Split,
    "language": Language,
    "markers": Markers,
    "skip_bad": SkipBad,
    "encoding": Encoding,
    "no_header": NoHeader,
}

_WRITER_FLAGS = {  # by the field of `RemoteWriter` that each sets: its type, name, placeholder and help
    "url": (str, "--writer", "URL", "A server with OpenAI's interface that writes, such as http://127.0.0.1:8080/v1."),
    "model": (str, "--writer-model", "NAME", "Which of its models. [default: its only one]"),
    "api": (str, "--writer-api", "chat|completions", "[default: chat for a planner, completions for a tuned writer]"),
    "parallel": (int, "--writer-parallel", "N", "The most requests at once. [default: 4]"),
    "timeout": (float, "--writer-timeout", "SECONDS", "How long to wait for one answer. [default: 600]"),
    "about": (str, "--writer-about", "TEXT", "Tell it what kind of document this is."),
    "examples": (Path, "--writer-examples", "PATH", "Send it some of these documents, as examples."),
    "allow_remote": (bool, "--allow-remote-writer", None, "Agree to send plans and text to another machine."),
}


class Commands(TyperGroup):
    """Refuses a flag that is given twice, unless it takes a list. Typer would let the last one win."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        _, command, rest = resolved = super().resolve_command(ctx, args)
        while isinstance(command, TyperGroup) and rest:
            command, rest = command.get_command(ctx, rest[0]), rest[1:]
        if command is not None and rest:
            *_, given = command.make_parser(typer.Context(command)).parse_args(list(rest))
            for flag, times in Counter(given).items():
                if times > 1 and not flag.multiple:
                    raise LadidaError(f"{flag.opts[0]}: it is given {times} times, and takes no list. Give it once.")
        return resolved


def reader_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command every reader flag. It receives them as one parameter: `*, reading: ReadOptions`."""
    signature = inspect.signature(command)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "reading"] + [
        inspect.Parameter(f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=_READER_FLAGS[f.name])
        for f in fields(ReadOptions)
    ]

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        reading = ReadOptions(**{name: given.pop(name) for name in _READER_FLAGS})
        return command(**given, reading=reading)

    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return with_flags


def writer_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the flags of a remote writer. It receives one parameter: `*, writer: RemoteWriter | None`."""
    signature = inspect.signature(command)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "writer"]
    for name, (kind, flag, placeholder, text) in _WRITER_FLAGS.items():
        typed = Annotated[kind | None, typer.Option(flag, metavar=placeholder, help=text)]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(f"writer_{name}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=typed)
        )

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        asked = {name: value for name in _WRITER_FLAGS if (value := given.pop(f"writer_{name}")) is not None}
        if asked and "url" not in asked:
            raise LadidaError(f"{_WRITER_FLAGS[next(iter(asked))][1]} goes with --writer. Add that, or leave it out.")
        if "examples" in asked:
            asked["examples"] = read_documents(asked["examples"], given.get("reading", ReadOptions()))
        return command(**given, writer=RemoteWriter(**asked) if asked else None)

    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return with_flags


def read_documents(source: Source, reading: ReadOptions, tell: Report = silent) -> list[Document]:
    """The documents. Warnings and what was skipped go to standard error, and `tell` hears which fields were read."""
    return _told(read(source, reading), tell)


def read_set(path: Path, reading: ReadOptions, tell: Report = silent) -> list[Document]:
    """`read_documents`, for a set that is to be judged."""
    return _told(read_judged(path, reading), tell)


def _told(corpus: Corpus, tell: Report) -> list[Document]:
    for place, reason in corpus.skipped:
        console.say(f"skipped {place}: {reason}")
    for remark in corpus.remarks:
        (tell if remark.kind == "note" else console.Progress())(remark)
    return corpus.documents


def assignments(changes: list[str] | None, flag: str = "--set") -> dict[str, object]:
    """The values of a KEY=VALUE flag, by key."""
    for change in changes or []:
        if "=" not in change:
            raise LadidaError(f"{flag} {change}: it has no value. Write KEY=VALUE.")
    return {key: value for key, _, value in (change.partition("=") for change in changes or [])}
