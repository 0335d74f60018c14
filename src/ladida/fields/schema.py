"""All that a model knows of its records' fields. It is plain data, and goes into `config.json`."""

import difflib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ladida.core.errors import LadidaError
from ladida.core.randomness import generator
from ladida.documents import records
from ladida.documents.exports import typed
from ladida.documents.units import Columns, Document
from ladida.fields import usage, wording
from ladida.fields.columns import (
    CATEGORY,
    DATE,
    IDENTIFIER,
    LONGEST_PHRASE,
    NAME,
    NUMBER,
    TEXT,
    Column,
    Row,
    choose,
    named,
    rows_of,
    shape_of,
)
from ladida.fields.formats import NumberFormat
from ladida.fields.identifiers import Identifiers
from ladida.fields.names import Names
from ladida.fields.sampler import ANY, Sampler
from ladida.fields.wording import Wording

MOST_SHOWN = 12  # columns that the writer sees
STRIDE = 2**0.5 - 1  # by which indices step through the first column, so that any run of them has its mix
STOCK_ROWS = 5  # that must share a cell of free text, for it to be drawn
LONGEST_CELL = 100_000  # characters that a user may fix


@dataclass(frozen=True)
class Schema:
    shape: Columns  # the chosen columns and the text's, in the source's order
    sampler: Sampler  # of the cells, and then of the form in which the text states each wording, if it does
    identifiers: Mapping[str, Identifiers]
    names: Mapping[str, Names]
    wordings: Sequence[Wording]
    shown: Sequence[str]  # the columns that the texts state or reflect

    @classmethod
    def fit(cls, documents: Sequence[Document], fields: str) -> "Schema":
        """`fields` is as `--fields` takes it."""
        shape = shape_of(documents)
        rows = rows_of(documents, shape)
        columns, texts = choose(fields, shape, rows), list(map(str, documents))
        cells = {column.name: [cell for row in rows if (cell := row[column.name])] for column in columns}
        pairs = [(texts[at], rows[at]) for at in generator(0, "usage").permutation(len(rows))]
        wordings = usage.learn([column for column in columns if column.type != TEXT], pairs)
        used = [*(w.column.name for w in wordings), *usage.showing(columns, pairs)]
        shown = list(dict.fromkeys([*filter(None, [shape.label]), *used]))[:MOST_SHOWN]
        wordings = [w for w in wordings if w.column.name in shown]
        for text, row in pairs:
            stated = {_hidden(s.wording): s.form for s in reversed(wording.statements(wordings, text, row))}
            row |= {_hidden(w): stated.get(_hidden(w), "") for w in wordings}
        for name in (column.name for column in columns if column.type == TEXT):
            stock = {"", *_stock_phrases(cells[name])}
            for row in rows:
                row[name] = row[name] if row[name] in stock else ANY

        def turn(column: Column) -> tuple[int, int]:
            """Broad categories come first, since the others depend on them. Numbers and dates keep their order."""
            if column.type != CATEGORY:
                return 1, 0
            return 0, 0 if column.name == shape.label else len(set(cells[column.name]))

        ordered = [*sorted(columns, key=turn), *(Column(_hidden(w), CATEGORY) for w in wordings)]
        kept = tuple(name for name in shape.names if name in cells or name == shape.text)
        return cls(
            shape._replace(names=kept, typed=tuple(name for name in shape.typed if name in cells)),
            Sampler.fit(ordered, rows),
            {c.name: Identifiers.fit(cells[c.name]) for c in columns if c.type == IDENTIFIER},
            {c.name: Names.fit(cells[c.name]) for c in columns if c.type == NAME},
            wordings,
            shown,
        )

    def to_json(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self)))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Schema":
        names, text, label, numeric = stored["shape"]
        return cls(
            Columns(tuple(names), text, label, tuple(numeric)),
            Sampler.from_json(stored["sampler"]),
            {name: Identifiers(**own) for name, own in stored["identifiers"].items()},
            {name: Names(**own) for name, own in stored["names"].items()},
            [Wording(**{**own, "column": Column.from_json(own["column"])}) for own in stored["wordings"]],
            stored["shown"],
        )

    @property
    def columns(self) -> dict[str, Column]:
        """By name, in the source's order."""
        known = {column.name: column for column in self.sampler.columns}
        return {name: known[name] for name in self.shape.names if name != self.shape.text}

    @property
    def numbers(self) -> dict[str, type]:
        """The columns that a typed file holds as `int`, `float` or `bool`, since that loses nothing."""
        found: dict[str, type] = {}
        for name, column in self.columns.items():
            levels, own = set(self.sampler.levels[name]) - {""}, column.format
            if isinstance(own, NumberFormat) and own.is_plain and levels == {ANY}:
                found[name] = int if own.decimals == 0 else float
            elif name in self.identifiers and self.identifiers[name].are_numbers:
                found[name] = int
            elif name in self.shape.typed:
                kinds = [k for k in (bool, int, float) if not any(isinstance(typed(c, k), str) for c in levels)]
                found |= {name: kinds[0]} if kinds else {}
        return found

    def draw(self, seed: int, index: int, fixed: Row) -> tuple[dict[str, str], list[tuple[Wording, str]]]:
        """A row that has the `fixed` cells, and the phrases in which its text is to state it."""
        rng, first = generator(seed, "fields", index), (generator(seed, "first field").random() + index * STRIDE) % 1
        drawn, row = self.sampler.draw(rng, fixed, first), {}
        for name in self.columns:
            if drawn[name] != ANY:
                row[name] = drawn[name]
            elif name in self.identifiers:
                row[name] = self.identifiers[name].draw(int(generator(seed, name).integers(2**63)), index)
            else:
                row[name] = self.names[name].draw(rng) if name in self.names else ""
        asked = ((w, w.phrase(row, form)) for w in self.wordings if (form := drawn[_hidden(w)]))
        return row | dict(fixed), [(w, phrase) for w, phrase in asked if phrase]

    def fixed(self, where: object, settled: Row) -> dict[str, str]:
        """The `settled` cells and those of `--where`, as the source spells them. It refuses what no row could have."""
        if not isinstance(where, Mapping):
            raise LadidaError("--where: it needs columns and their values. Write COLUMN=VALUE.")
        found = dict(settled)
        for given, value in where.items():
            name = named(str(given), self.columns, "--where")
            cell = self._spelt(self.columns[name], records.scalar({name: value}, name, "--where") or "")
            if found.setdefault(name, cell) != cell:
                raise LadidaError(f"--where {name}: it has two values. Give one.")
        if not self.sampler.allows(found):
            asked = " and ".join(f"{name}={cell:.60}" for name, cell in found.items())
            raise LadidaError(f"--where: no record is like {asked}. Drop one of them, or give whole rows with --rows.")
        return found

    def _spelt(self, column: Column, cell: str) -> str:
        levels, flag = [level for level in self.sampler.levels[column.name] if level != ANY], f"--where {column.name}"
        if len(cell) > LONGEST_CELL or cell.encode(errors="replace").decode() != cell:
            raise LadidaError(f"{flag}: its value is too long, or is not UTF-8 text. Type it again.")
        spellings = {records.key(level): level for level in reversed(levels)}
        if cell in levels or records.key(cell) in spellings:
            return cell if cell in levels else spellings[records.key(cell)]
        if not cell:
            raise LadidaError(f"{flag}: it is empty in no record. Give a value, or give whole rows with --rows.")
        if column.type == CATEGORY:
            near = difflib.get_close_matches(records.key(cell), spellings, n=1)
            remedy = f"Did you mean {spellings[near[0]]!r}?" if near else f"Choose from {records.listed(levels)}."
            raise LadidaError(f"{flag}: no record has {cell[:80]!r}. {remedy}")
        if column.format is None:
            return cell
        if (value := column.format.parse(cell)) is None:
            raise LadidaError(f"--where: {self.misread(column, cell)}")
        return formatted if column.format.parse(formatted := column.format.format(value)) == value else cell

    def misread(self, column: Column, cell: str) -> str:
        """The cause and the remedy, for a cell that is not in its column's format."""
        example = column.format.format(1_000_000_000 if column.type == DATE else 1500) if column.format else ""
        return f"{cell[:80]!r} is not a {column.type} as {column.name} has them. Write it like {example}."

    def traits(self, row: Row) -> list[str]:
        """Of each column that the texts reflect: its category, or else only whether it is empty or zero."""
        found = []
        for column in (self.columns[name] for name in self.shown if name != self.shape.label):
            if (cell := row.get(column.name, "")) and column.type != CATEGORY:
                cell = "0" if column.value(cell) == 0 else "filled"
            found.append(f"{column.name}: {cell}")
        return found

    def faults(self, document: Document) -> list[str]:
        return wording.faults(self.wordings, str(document), document.fields)

    def suspects(self, text: str, row: Row, start: int = 0) -> tuple[list[str], int | None]:
        """With them, if `text` fills an empty cell after `start`: where the row's own values before that place end."""
        others, at = wording.suspects(self.wordings, text, row, start)
        if at is None:
            return others, None
        return others, max([start, *(s.end for s in wording.statements(self.wordings, text, row) if s.end <= at)])

    def statements(self, document: Document) -> list[wording.Statement]:
        return wording.statements(self.wordings, str(document), document.fields)

    def notes(self) -> list[str]:
        """What was learnt, and what of the source it holds. They name columns, and quote no value."""

        def of(*types: str) -> str:
            return ", ".join(name for name, column in self.columns.items() if column.type in types)

        rates = ", ".join(f"{w.name} {w.rate:.0%}" for w in self.wordings)
        sentences = {
            "The texts state these fields, where they are filled: {}.": rates,
            "The model holds verbatim every value of the categories {}.": of(CATEGORY),
            "It holds verbatim the cells of {}, though not as whole rows.": of(NUMBER, DATE),
            "It holds only the pattern or the spelling of {}, whose values are invented.": of(IDENTIFIER, NAME),
            f"It writes no free text for {{}}. It holds and draws the short phrases that {STOCK_ROWS} or more rows "
            "share, and leaves the other cells empty. To fill them, train a second model with that column as its "
            "--text-field, and give it the new records as --rows.": of(TEXT),
        }
        return [sentence.format(names) for sentence, names in sentences.items() if names]


def _stock_phrases(cells: Sequence[str]) -> list[str]:
    """Such as "No action needed". Any other free text would be a copy of someone's words."""
    return [cell for cell, rows in Counter(cells).items() if rows >= STOCK_ROWS and len(cell.split()) <= LONGEST_PHRASE]


def _hidden(stated: Wording) -> str:
    """The name of the column that has a wording's form. No real one can have it."""
    return f"{ANY}{stated.column.name}{ANY}{stated.aspect}"
