"""`ladida edit`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ladida.cli import console
from ladida.cli.options import Device, Language, writer_flags
from ladida.core.errors import LadidaError
from ladida.documents.units import CODE
from ladida.editing.draft import STRENGTH, Change, Draft
from ladida.engine.remote import RemoteWriter

Units = list[str] | None


@writer_flags
def edit(
    file: Annotated[Path, typer.Argument(help="A Markdown or text file, which is changed in place.")],
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="A folder, a hub id or starter-large. [default: starter]"),
    ] = None,
    show: Annotated[bool, typer.Option("--show", help="List the units by number. A * marks a pin.")] = False,
    facts: Annotated[bool, typer.Option("--facts", help="List the names and figures that it repeats.")] = False,
    fact: Annotated[str | None, typer.Option(metavar="OLD=NEW", help="Change one wherever it is not pinned.")] = None,
    pin: Annotated[Units, typer.Option(metavar="UNITS", help="Keep these: 2,5-7, a heading's name, or all.")] = None,
    unpin: Annotated[Units, typer.Option(metavar="UNITS", help="Let these change again.")] = None,
    reroll: Annotated[Units, typer.Option(metavar="UNITS", help="Redraw these. A heading means its section.")] = None,
    strength: Annotated[
        float | None, typer.Option(metavar="X", help=f"From 0, rewording, to 1, a new idea. [default: {STRENGTH}]")
    ] = None,
    choices: Annotated[int | None, typer.Option(metavar="N", help="Offer N rerolls to choose from.")] = None,
    choose: Annotated[int | None, typer.Option(metavar="K", help="Take one of the rerolls on offer.")] = None,
    expand: Annotated[str | None, typer.Option(metavar="HEADING", help="Add sentences under this heading.")] = None,
    sentences: Annotated[int | None, typer.Option(metavar="N", help="How many --expand adds. [default: 2]")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last change to the text.")] = False,
    redo: Annotated[bool, typer.Option("--redo", help="Make the last undone change again.")] = False,
    seed: Annotated[int | None, typer.Option(min=0, max=2**63, help="[default: a new one]")] = None,
    language: Language = None,
    device: Device = "auto",
    *,
    writer: RemoteWriter | None,
) -> None:
    """Keep what you like in a document, and redraw the rest."""
    picking = choose is not None and choices is None
    actions = {"--reroll": reroll, "--choose": picking, "--expand": expand is not None, "--undo": undo, "--redo": redo}
    actions["--fact"] = fact is not None
    if len(asked := [flag for flag, given in actions.items() if given]) > 1:
        raise LadidaError(f"{' and '.join(asked)} cannot go together. Give one at a time.")
    needs = (
        ("--strength", strength, "--reroll"),
        ("--choices", choices, "--reroll"),
        ("--sentences", sentences, "--expand"),
    )
    for flag, value, action in needs:
        if value is not None and action not in asked:
            raise LadidaError(f"{flag} goes with {action}. Add that, or leave {flag} out.")
    if fact is not None and "=" not in fact:
        raise LadidaError("--fact: write OLD=NEW, such as subject=Zorvath or 1821=1834. --facts lists the old values.")
    strength = STRENGTH if strength is None else strength

    progress, loaded = console.Progress(), None
    if writer and (reroll or expand is not None):
        from ladida.model.model import Ladida

        loaded = Ladida.load(model, device=device, writer=writer, progress=progress)
    draft = Draft(file, loaded or model, language=language or "en", device=device, progress=progress)
    for units in unpin or ():
        draft.unpin(units)
    for units in pin or ():
        draft.pin(units)
    if pin or unpin:
        console.say(f"Pinned: {_ranges(draft.pinned) or 'nothing'}.")
    if reroll and choices is not None:
        offers = draft.choices(",".join(reroll), choices, strength, seed=seed)
        choose = _ask(offers) if offers and choose is None else choose
    elif reroll:
        _difference(draft.reroll(",".join(reroll), strength, seed=seed))
    elif expand is not None:
        _difference(draft.expand(expand, 2 if sentences is None else sentences, seed=seed))
    elif fact is not None:
        _difference(draft.change_fact(*fact.split("=", 1)))
    elif undo or redo:
        _difference(draft.undo() if undo else draft.redo())
    if choose is not None:
        _difference(draft.choose(choose))
    if show or not (asked or pin or unpin or facts):
        _list(draft)
    if facts:
        _list_facts(draft)


def _list(draft: Draft) -> None:
    units, pinned = draft.document.units, set(draft.pinned)
    width, lines = len(str(len(units))), []
    for number, unit in enumerate(units, 1):
        text = f"[code] {unit.content[:60]}" if unit.kind == CODE else unit.text
        lines.append(f"{number:>{width}} {'*' if number in pinned else ' '} {_line(text)}\n")
    console.show("".join(lines))


def _list_facts(draft: Draft) -> None:
    numbers = {id: number for number, id in enumerate(draft.ids, 1)}
    rows = [(kind, _line(value), _ranges([numbers[id] for id in units])) for value, kind, units in draft.facts]
    width = max((len(value) for _, value, _ in rows), default=0)
    console.show("".join(f"{kind:<7}  {value:<{width}}  units {units}\n" for kind, value, units in rows))
    if not rows:
        console.say("No name or figure is stated more than once.")


def _difference(changes: Sequence[Change]) -> None:
    for number, old, new in changes:
        for sign, text, colour in (("-", old, "red"), ("+", new, "green")):
            if text:
                typer.secho(f"{sign} {number}  {_line(text)}", fg=colour)


def _ask(offers: Sequence[Sequence[Change]]) -> int | None:
    """Lists the offers. Only a person at a terminal is asked; a script runs again with --choose."""
    for number, old in sorted({(number, old) for changes in offers for number, old, _ in changes}):
        console.show(f"now  {number}  {_line(old)}\n")
    for choice, changes in enumerate(offers, 1):
        console.show("".join(f"{f'[{choice}]':<4} {number}  {_line(new)}\n" for number, _, new in changes))
    answers = [str(choice) for choice in range(1, len(offers) + 1)]
    while sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
        sys.stderr.write(f"Take which, 1 to {len(offers)}? Enter keeps the text as it is: ")
        sys.stderr.flush()
        if (answer := sys.stdin.readline().strip(" []\r\n")) in answers:
            return int(answer)
        if not answer:
            break
    console.say("Nothing was changed. To take one, run again with --choose and its number.")
    return None


def _line(text: str) -> str:
    return console.printable(" ".join(text.split()))


def _ranges(numbers: Sequence[int]) -> str:
    held = set(numbers)
    firsts, lasts = ([n for n in numbers if n + step not in held] for step in (-1, 1))
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))
