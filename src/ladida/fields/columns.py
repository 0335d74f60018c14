"""Which columns a corpus has, which of them are chosen, and the type of each."""

import csv
import difflib
import io
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ladida.core.errors import LadidaError
from ladida.documents import records
from ladida.documents.units import Columns, Document
from ladida.fields.formats import DateFormat, NumberFormat, date_format, number_format

TYPES = CATEGORY, NUMBER, DATE, IDENTIFIER, NAME, TEXT = "category", "number", "date", "identifier", "name", "text"
READABLE = 0.8  # of a column's filled cells must be numbers, or dates. The others are drawn as they stand
DISTINCT, FEWEST_CELLS = 0.7, 8  # a column with so many different cells is no category
LONGEST_NAME = 5  # words, on average
LONGEST_PHRASE, MOST_PASSAGES = 12, 20  # a category has few cells of more words, which an audit would call copies
LABEL = "label"  # the column of labels that have none, such as those from folders

Row = Mapping[str, str]
_IDENTIFYING = re.compile(r"\b(id|no|num|number|nr|ref|reference|key|[gu]uid)( \d+)?$")


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    format: NumberFormat | DateFormat | None = None

    def value(self, cell: str) -> float | None:
        """The cell's number or date, if it has one."""
        return self.format.parse(cell) if self.format and cell else None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Column":
        kind: type = DateFormat if stored["type"] == DATE else NumberFormat
        own = {key: tuple(v) if isinstance(v, list) else v for key, v in (stored["format"] or {}).items()}
        return cls(stored["name"], stored["type"], kind(**own) if own else None)


def shape_of(documents: Sequence[Document]) -> Columns:
    """The columns of all the documents together, in the order in which they were first seen."""
    shapes = list(dict.fromkeys(d.columns for d in documents if d.columns.names)) or [Columns(("text",))]
    text, label = shapes[0].text, next((shape.label for shape in shapes if shape.label), None)
    names = [text if name == shape.text else name for shape in shapes for name in shape.names]
    names += dict.fromkeys(name for document in documents for name in document.fields)
    if label is None and any(document.label is not None for document in documents):
        names.append(label := LABEL)
    typed = dict.fromkeys(name for shape in shapes for name in shape.typed)
    return Columns(tuple(dict.fromkeys(names)), text, label, tuple(typed))


def rows_of(documents: Sequence[Document], shape: Columns) -> list[dict[str, str]]:
    """Each has a cell for every column but the text. A label has the one spelling that the reader gave it."""
    names = [name for name in shape.names if name != shape.text]
    return [{n: (d.label or "") if n == shape.label else d.fields.get(n, "") for n in names} for d in documents]


def choose(fields: str, shape: Columns, rows: Sequence[Row]) -> list[Column]:
    """The columns that `--fields` names, as in `all` or `STATE,ZIP:category`, and the label's."""
    names = [name for name in shape.names if name != shape.text]
    if not names:
        raise LadidaError("--fields: the documents have no columns, JSON keys or front matter. Leave it out.")
    types: dict[str, str | None] = {shape.label: CATEGORY} if shape.label else {}
    for entry in filter(None, map(str.strip, next(csv.reader([" ".join(fields.splitlines())], skipinitialspace=True)))):
        if entry.lower() == "all" and entry not in names:
            types = dict.fromkeys(names) | types
            continue
        given, colon, kind = entry.rpartition(":")
        if not colon or records.key(entry) in map(records.key, shape.names):
            given, kind = entry, ""
        if (kind := kind.strip().lower().removeprefix("free ")) and kind not in TYPES:
            raise LadidaError(f"--fields {entry}: {kind!r} is not a type. Use one of {', '.join(TYPES)}.")
        if (name := named(given, shape.names, "--fields")) not in (shape.text, shape.label):
            types[name] = kind or types.get(name)
    if not types:
        raise LadidaError(
            f"--fields: it names no column beside the text. Give all, or some of {records.listed(names)}."
        )
    return [infer(name, [row[name] for row in rows], types[name]) for name in names if name in types]


def joined(fields: str | Iterable[str]) -> str:
    """A list of columns as `--fields` takes it. A name with a comma is quoted, as in CSV."""
    if isinstance(fields, str):
        return fields
    csv.writer(line := io.StringIO(), lineterminator="").writerow(fields)
    return line.getvalue()


def named(given: str, names: Collection[str], flag: str) -> str:
    """The column that the user means, however its name was typed."""
    spellings = {records.key(name): name for name in names}
    if found := given if given in names else spellings.get(records.key(given)):
        return found
    near = difflib.get_close_matches(records.key(given), spellings, n=1)
    remedy = f"Did you mean {spellings[near[0]]!r}?" if near else f"Choose from {records.listed(list(names))}."
    raise LadidaError(f"{flag}: no column is named {given[:80]!r}. {remedy}")


def header_words(name: str) -> str:
    """`caseID`, `CASE_ID` and `Case id` are all `case id`."""
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def is_identifying(name: str) -> bool:
    """Whether a column is named as identifiers are."""
    return bool(_IDENTIFYING.search(header_words(name)))


def infer(name: str, cells: Sequence[str], asked: str | None = None) -> Column:
    """A column of the type that was `asked` for, or else of the one that its cells suggest."""
    filled = [cell for cell in cells if cell]
    if asked in (NUMBER, DATE):
        if not (found := (number_format if asked == NUMBER else date_format)(filled)):
            raise LadidaError(f"--fields {name}:{asked}: no cell reads as a {asked}. Choose another type.")
        return Column(name, asked, found)
    if not filled or asked:
        return Column(name, asked if asked and filled else CATEGORY)
    some, distinct = filled[:: 1 + len(filled) // 2000], len(set(filled)) / len(filled)
    if (dates := date_format(some)) and fmean(dates.parse(cell) is not None for cell in some) >= READABLE:
        return Column(name, DATE, dates)
    varied, words = distinct > DISTINCT and len(filled) >= FEWEST_CELLS, fmean(len(cell.split()) for cell in some)
    coded = fmean(bool(re.search(r"\d", cell)) and not re.search(r"[a-z] | [a-z]", cell) for cell in some) >= READABLE
    if coded and ((is_identifying(name) and distinct > 0.2 and len(set(filled)) > 20) or _is_serial(filled)):
        return Column(name, IDENTIFIER)
    if (numbers := number_format(some)) and fmean(numbers.parse(cell) is not None for cell in some) >= READABLE:
        return Column(name, NUMBER, number_format(filled))
    passages = sum(len(cell.split()) > LONGEST_PHRASE for cell in set(filled))
    if passages > MOST_PASSAGES or (words > LONGEST_NAME and distinct > DISTINCT / 2):
        return Column(name, TEXT)
    if not varied:
        return Column(name, CATEGORY)
    if coded:
        return Column(name, IDENTIFIER)
    return Column(name, TEXT if fmean(bool(re.search(r" [a-z]{4}", cell)) for cell in some) > 0.5 else NAME)


def _is_serial(cells: Sequence[str]) -> bool:
    """Whole numbers that all differ and count up, or that mostly differ and have one great length, as phones do."""
    digits, distinct = ["".join(cell.split()) for cell in cells], len(set(cells))
    if distinct < FEWEST_CELLS or not all(re.fullmatch("[0-9]{1,40}", cell) for cell in digits):
        return False
    numbers, lengths = list(map(int, digits)), set(map(len, digits))
    counts_up = distinct == len(cells) and max(numbers) - min(numbers) < 2 * len(cells)
    return counts_up or (distinct > DISTINCT * len(cells) and len(lengths) == 1 and min(lengths) > 6)
