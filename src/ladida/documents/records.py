"""Finds the text, label and prompt among the fields of records, such as the lines of a JSON Lines file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ladida.errors import LadidaError

Record = Mapping[str, Any]

TEXT_NAMES = {"body", "content", "document", "sentences"}
METADATA_NAMES = {"id", "label", "prompt", "title", "name", "author", "date", "category", "type", "tags", "source"}


@dataclass(frozen=True)
class Fields:
    """Which field holds what. `None` where the records have no such field."""

    text: str
    id: str | None
    label: str | None
    prompt: str | None


def choose(records: Sequence[Record], where: str, text: str | None, label: str | None, prompt: str | None) -> Fields:
    """The fields that were asked for, or else the obvious ones. One choice serves all of `records`."""
    names = list(dict.fromkeys(name for record in records for name in record if isinstance(name, str)))

    def find(role: str, asked: str | None) -> str | None:
        wanted = asked or role
        if wanted in names:
            return wanted
        found = next((name for name in names if name.strip().casefold() == wanted.casefold()), None)
        if asked and found is None:
            raise LadidaError(f"{where}: no field is named {asked!r}. Give --{role}-field one of: {_listed(names)}.")
        return found

    identifier, label, prompt = find("id", None), find("label", label), find("prompt", prompt)
    if text := find("text", text):
        return Fields(text, identifier, None if label == text else label, None if prompt == text else prompt)
    free = [name for name in names if name not in (identifier, label, prompt)]
    textual = [name for name in free if any(is_text(record.get(name)) for record in records)]
    likely = [name for name in textual if _likely(name, records)] or textual
    if not likely:
        raise LadidaError(f"{where}: no field holds text (fields: {_listed(names)}). Name one with --text-field.")
    if len(likely) > 1:
        raise LadidaError(f"{where}: the text could be in any of {_listed(likely)}. Choose one with --text-field.")
    return Fields(likely[0], identifier, label, prompt)


def is_text(value: object) -> bool:
    """Whether `value` is a string, or a list of sentences."""
    return isinstance(value, str) or (isinstance(value, list | tuple) and all(isinstance(s, str) for s in value))


def scalar(record: Record, name: str | None, place: str) -> str | None:
    """A label, prompt or id as a string. Zero and false are values; null, NaN and blank are not."""
    value = record.get(name) if name else None
    if value is None or (isinstance(value, float) and value != value):
        return None
    if isinstance(value, Mapping | list | tuple | set):
        raise LadidaError(f"{place}: the field {name!r} holds several values. Make it one string or number.")
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, float) and value.is_integer():  # data frames turn 1 into 1.0 in a column with gaps
        value = int(value)
    return str(value).strip() or None


def _likely(name: str, records: Sequence[Record]) -> bool:
    """Whether the field is named like a text, or mostly holds prose rather than a code or a date."""
    if name.casefold() in TEXT_NAMES | METADATA_NAMES:
        return name.casefold() in TEXT_NAMES
    values = [value for record in records[:200] if is_text(value := record.get(name)) and value]
    texts = [value if isinstance(value, str) else value[0] for value in values]
    return 2 * sum(len(text.split()) > 2 or text.endswith(tuple(".!?。！？")) for text in texts) > len(texts)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + ", ..." * (len(names) > 12) or "none"
