"""Finds the text, label and prompt among the fields of records, such as the lines of a JSON Lines file."""

import difflib
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from ladida.core.errors import LadidaError
from ladida.documents import syntax
from ladida.documents.markdown import parse
from ladida.documents.sources import Skipped
from ladida.documents.units import HEADING, SENTENCE, UNSPACED, Columns, Document, Unit

Record = Mapping[str, Any]
Entry = tuple[str, int, Record | str | Skipped | LadidaError]  # what its number counts, the number from 1, and itself

TEXT_NAMES = {"text", "body", "content", "document", "sentence", "sentences", "messages", "conversations"}
METADATA_NAMES = {"id", "label", "prompt", "title", "name", "author", "date", "category", "type", "tags", "source"}
TURNS = {"role": "content", "from": "value", "speaker": "text"}  # who speaks in a chat, and where the words then are
# The keys of a line of `generate` and of `--test-out`. Such a line is about a record, whose cells are its `fields`.
OWN_LINES = {"format", "model", "settings", "index"}, {"format", "id", "text", "label", "prompt", "fields"}
SAMPLED = 200  # values by which a field is judged
LONGEST_NAME = 200  # of a field whose inside is looked at, which bounds the depth too
_NUMBERED = re.compile(r"(.{0,80}?[^\d_ -]|.{1,80}(?=_))[_ -]?(\d{1,4})")
_WORD = re.compile(rf"[{UNSPACED}]{{3}}|(?<!\S)\W{{0,3}}[^\W\d_]")


@dataclass(frozen=True)
class Fields:
    """Which field holds what. `None` where the records have no such field."""

    text: str
    id: str | None
    label: str | None
    prompt: str | None


PLAIN = Fields("text", None, None, None)


def key(name: str) -> str:
    """The same for every way of typing a field's name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def flattened(record: Mapping[Any, Any], through_lists: bool = True) -> dict[str, Any]:
    """All of a record's values, by name. This is the form in which everything else here takes a record.

    A nested value has a dotted name, and a chat becomes its transcript. The strings that one name reaches
    through a list of objects become paragraphs.
    """

    def walk(inner: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for part, value in inner.items():
            name = f"{prefix}{part}"
            if is_chat(value):
                yield name, _transcript(value)
                continue
            yield name, value
            for child in value if through_lists and isinstance(value, list) else [value]:
                if isinstance(child, dict) and len(name) < LONGEST_NAME:
                    yield from walk(child, f"{name}.")

    found = defaultdict(list)
    for name, value in walk(record, ""):
        found[name].append(value)
    return {name: _merged(values) if values[1:] else values[0] for name, values in found.items()}


def _merged(values: list[Any]) -> object:
    given = [value for value in values if value is not None]
    return "\n\n".join(given) if is_text(given) else given


def is_chat(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(t, dict) and _turn(t) for t in value)


def _turn(turn: Record) -> tuple[str, str] | None:
    """The speaker and the words. Of a turn in parts, such as a picture and a question, only the texts count."""
    for speaker, words in TURNS.items():
        if speaker in turn and (words in turn or "tool_calls" in turn):
            parts = said if isinstance(said := turn.get(words), list) else [said]
            texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
            return str(turn[speaker]).strip(), "\n\n".join(str(text).strip() for text in texts if text is not None)
    return None


def _transcript(turns: list[Record]) -> str:
    """A paragraph for each turn, after its speaker's name. A lone turn needs none."""
    spoken = [turn for turn in map(_turn, turns) if turn and turn[1]]
    if len(spoken) == 1:
        return spoken[0][1]
    lines = []
    for speaker, words in spoken:
        opens_block = syntax.bullet(words) or syntax.plain(words) != words
        lines.append(f"{speaker}:\n\n{words}" if opens_block else f"{speaker}: {words}")
    return "\n\n".join(lines)


def gathered(record: Record, asked: Collection[str | None]) -> Record:
    """Fields such as `sentence1` to `sentence5` as one list, named `sentence`; or `sentences`, if they have no name.

    `text1` and `text2` become `texts`, so that they are judged by what they hold and not by their name.
    """
    runs: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for name, value in record.items():
        if isinstance(value, str) and (found := _NUMBERED.fullmatch(name.strip())):
            runs[key(found[1])][int(found[2])] = name
    if not runs:
        return record
    result, wanted, taken = dict(record), {key(name) for name in asked if name}, set(map(key, record))
    for stem, names in runs.items():
        whole = len(names) > 1 and max(names) - min(names) + 1 == len(names) and min(names) <= 1
        if whole and (stem in wanted or stem not in taken) and wanted.isdisjoint(map(key, names.values())):
            name = "texts" if stem == "text" and stem not in wanted else stem
            named = stem.replace(".", "").isalpha() or stem in wanted
            result[name if named else "sentences"] = [result.pop(names[number]) for number in sorted(names)]
    return result


def choose(records: Sequence[Record], where: str, text: str | None, label: str | None, prompt: str | None) -> Fields:
    """The fields that were asked for, or else the obvious ones. One choice serves all of `records`."""
    columns: defaultdict[str, list[Any]] = defaultdict(list)  # a sample of each field's texts
    for record in records:
        for name, value in gathered(record, (text, label, prompt)).items():
            if len(columns[name]) < SAMPLED and is_text(value) and (first := _first(value)):
                columns[name].append(first)
    nested = {
        name
        for name in columns
        if any(name[: dot.start()] in columns for dot in re.finditer(r"\.", name[:LONGEST_NAME]))
    }

    def find(role: str, asked: str | None) -> str | None:
        wanted = asked or role
        found = wanted if wanted in columns else next((name for name in columns if key(name) == key(wanted)), None)
        if asked and found is None:
            raise _unknown(where, role, asked, list(dict.fromkeys(name for record in records for name in record)))
        return found

    identifier = find("id", None) or next((name for name in columns if _is_id(name) and name not in nested), None)
    label, prompt = find("label", label), find("prompt", prompt)
    if text := find("text", text):
        return Fields(text, identifier, None if label == text else label, None if prompt == text else prompt)
    if outlined := [name for name in columns if _headings_field(name, columns)]:
        return Fields(outlined[0], identifier, label, prompt)
    free = [name for name in columns if name not in (identifier, label, prompt)]
    textual = [name for name in free if columns[name]]
    likely = [name for name in textual if len(free) == 1 or _likely(name, columns[name], name in nested)]
    if len(outer := [name for name in likely if name not in nested]) == 1 and key(outer[0]) in TEXT_NAMES:
        likely = outer
    if not textual:
        raise LadidaError(f"{where}: no field holds text (fields: {listed([*columns])}). Name one with --text-field.")
    if len(likely) != 1:
        problem = f"the text could be in any of {listed(likely)}" if likely else f"none of {listed(textual)} is prose"
        raise LadidaError(f"{where}: {problem}. Choose the field that holds the text with --text-field.")
    return Fields(likely[0], identifier, label, prompt)


def _unknown(where: str, role: str, asked: str, names: Sequence[str]) -> LadidaError:
    spellings = {key(name).rpartition(".")[2]: name for name in names} | {key(name): name for name in names}
    near = difflib.get_close_matches(key(asked), spellings, n=1)
    hint = f" Did you mean {spellings[near[0]]!r}?" if near else ""
    return LadidaError(f"{where}: no field is named {asked!r}.{hint} Give --{role}-field one of: {listed(names)}.")


def _first(value: str | Sequence[str]) -> str:
    return value.strip() if isinstance(value, str) else next(filter(None, map(str.strip, value)), "")


def _is_id(name: str) -> bool:
    return name.casefold().endswith("_id")


def _headings_field(name: str, names: Collection[str]) -> str | None:
    """For `sections`, that is `section_names` or `section_titles`."""
    return next((field for end in ("_names", "_titles") if (field := name.removesuffix("s") + end) in names), None)


def is_text(value: object) -> bool:
    """Whether `value` is a string, or a list of sentences."""
    return isinstance(value, str) or (isinstance(value, list | tuple) and all(isinstance(s, str) for s in value))


def text_of(record: Record, name: str, place: str) -> str | Document:
    """A string, still to be parsed; or the document of a list of sentences, or of a list of sections of them."""
    if name not in record:
        raise LadidaError(f"{place}: has no field {name!r}. Add it, or name another with --text-field.")
    if _is_missing(value := record[name]):
        return ""
    if isinstance(value, str):
        return value
    headings = record.get(_headings_field(name, record) or "")
    sections = [value] if is_text(value) and not headings else value
    if not (isinstance(sections, list | tuple) and all(map(is_text, sections))):
        raise LadidaError(
            f"{place}: the field {name!r} is not a string or a list of sentences. "
            "Correct it, or name another with --text-field."
        )
    if headings and not (is_text(headings) and len(headings) == len(sections)):
        raise LadidaError(f"{place}: the field {name!r} and its names differ in number. Give each section one name.")
    units: list[Unit] = []
    for heading, section in zip(headings or [""] * len(sections), sections, strict=True):
        if heading.strip():
            units.append(Unit(HEADING, "## " + " ".join(heading.split()), "\n\n", 2))
        if isinstance(section, str):
            given = [(unit.text, unit.after) for unit in parse(section.strip()).units]
        else:
            given = [(sentence.strip(), " ") for sentence in section if sentence.strip()]
        units += [Unit(SENTENCE, text, after if n < len(given) else "\n\n") for n, (text, after) in enumerate(given, 1)]
    return Document((*units[:-1], *(replace(unit, after="") for unit in units[-1:])))


def scalar(record: Record, name: str | None, place: str) -> str | None:
    """A label, prompt or id as a string. Zero and false are values; null, NaN and blank are not."""
    value = record.get(name) if name else None
    if _is_missing(value):
        return None
    if isinstance(value, Mapping | list | tuple | set):
        raise LadidaError(f"{place}: the field {name!r} holds several values. Make it one string or number.")
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, float) and value.is_integer():  # data frames turn 1 into 1.0 in a column with gaps
        value = int(value)
    return str(value).strip() or None


def cells(item: Record, record: Record, fields: Fields) -> tuple[dict[str, str], Columns]:
    """The text of each of `item`'s values that is no part of its document's. `record` is `item`, perhaps `gathered`.

    A list of plain values is given as JSON. An object is left out, since its values have dotted names of their own.
    """
    if any(keys <= item.keys() for keys in OWN_LINES):
        own = item.get("fields")
        item = record = {**(own if isinstance(own, dict) else {}), fields.text: ""}
    found, names, typed = {}, [], []
    for name, value in item.items():
        if name == fields.text or (name not in record and value in record[fields.text]):
            names.append(fields.text)
        elif name != _headings_field(fields.text, item) and (cell := _cell(value)) is not None:
            found[name] = cell if cell.isascii() else cell.encode(errors="replace").decode()
            names.append(name)
            typed += [name] if cell and isinstance(value, int | float) else []
    label = fields.label if fields.label in found else None
    return found, _columns(tuple(dict.fromkeys([*names, fields.text])), fields.text, label, tuple(typed))


_columns = lru_cache(Columns)  # so that the rows of a table share one


def _cell(value: object) -> str | None:
    if isinstance(value, list | tuple) and all(isinstance(part, str | int | float) for part in value):
        return json.dumps(value, ensure_ascii=False) if value else ""
    if isinstance(value, Mapping | list | tuple | set | bytes):
        return None
    return scalar({"cell": value}, "cell", "") or ""


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def is_prose(text: str) -> bool:
    """Whether it has three words or ends as a sentence does, unlike a code, a number or a date."""
    words = len(_WORD.findall(text[:200]))
    return words > 2 or (words > 0 and text.endswith(tuple(".!?。！？")))


def mostly_prose(texts: Sequence[str]) -> bool:
    return 2 * sum(map(is_prose, texts)) > len(texts)


def _likely(name: str, texts: Sequence[str], nested: bool) -> bool:
    """Whether the field is named like a text, or mostly holds prose and is not named like something else."""
    name = key(name).rpartition(".")[2] if nested else key(name)
    if name in METADATA_NAMES or name.endswith(("title", "name", "_id")):
        return False
    return (name in TEXT_NAMES and not nested) or mostly_prose(texts)


def listed(names: Sequence[str]) -> str:
    shown = [repr(name if len(name) <= 60 else name[:60] + "...") for name in names[:12]]
    return ", ".join([*shown, "..."] if names[12:] else shown) or "none"
