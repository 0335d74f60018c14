"""Generated records as one table: CSV, Parquet or an Excel workbook. No cell of text can be taken for a formula."""

import csv
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from ladida.core.errors import LadidaError
from ladida.core.files import replacing

Rows = Iterable[Sequence[str]]

EXTRAS = {".parquet": ("pyarrow", "data"), ".xlsx": ("openpyxl", "convert")}  # the library, and the extra that has it
SHEET_ROWS, CELL_CHARACTERS = 1_048_575, 32_767  # the most that Excel holds
GROUP_ROWS = 10_000  # of a Parquet file, which are in memory together
_FORMULA = re.compile(r"(?![-+](?:[$€£¥]?\d[\d., \xa0\u202f]*(?:[eE][-+]?\d+| ?[A-Za-z%€°]{0,5}))?\Z)\s*[-=+@＝＋－＠]")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?P<fraction>\.[0-9]+)?(?P<power>[eE][-+]?[0-9]{1,2})?")


@dataclass(frozen=True)
class Table:
    """Which columns the records become."""

    names: Sequence[str] = ("id", "label", "text")
    text: str = "text"
    numbers: Mapping[str, type] = field(default_factory=dict)  # the columns of `int`, `float` or `bool`
    spans: str | None = None  # the column that has them

    def row(self, record: Mapping[str, Any]) -> list[str]:
        """The cells of one of `generate`'s records."""
        cells = {**record, **record.get("fields", {}), self.text: record["text"].rstrip("\n")}
        return [cell_text(record["spans"] if name == self.spans else cells.get(name)) for name in self.names]


def is_table(name: str | os.PathLike[str]) -> bool:
    return str(name).lower().endswith(tuple(_WRITERS)) and not Path(name).is_dir()


def require_writable(name: str | os.PathLike[str], rows: int = 0) -> None:
    """Refuses at the start what could only fail at the end."""
    library, extra = EXTRAS.get(suffix := _suffix(name), ("csv", ""))
    if not find_spec(library):
        raise LadidaError(f"--out {name}: it needs an extra. Run pip install 'ladida[{extra}]', or write a .csv file.")
    if suffix == ".xlsx" and rows > SHEET_ROWS:
        raise LadidaError(f"--out {name}: a sheet holds {SHEET_ROWS:,} records. Write a .csv or .parquet file.")


def write_table(path: Path, table: Table, records: Iterable[Mapping[str, Any]]) -> None:
    """Replaces the file at `path`. Memory does not grow with the number of records."""
    with replacing(path) as scratch:
        _WRITERS[_suffix(path)](scratch, table, map(table.row, records))


def typed(cell: str, kind: type | None) -> str | int | float | bool | None:
    """The cell as a value of that kind, or as its text if that would lose something."""
    if kind is None:
        return cell
    if kind is bool or not cell:
        return {"true": True, "false": False, "": None}.get(cell, cell)
    if not (found := _NUMBER.fullmatch(cell)) or (kind is int and (found["fraction"] or found["power"])):
        return cell
    return kind(cell)


def _suffix(name: str | os.PathLike[str]) -> str:
    return "." + str(name).lower().rpartition(".")[2]


def cell_text(value: object) -> str:
    """The inverse of `typed`."""
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()


def _csv(path: Path, table: Table, rows: Rows) -> None:
    """A spreadsheet would compute a cell that begins like a formula, so that gets an apostrophe first."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for some in ([table.names], rows):
            writer.writerows(["'" + cell if _FORMULA.match(cell) else cell for cell in row] for row in some)


def _parquet(path: Path, table: Table, rows: Rows) -> None:
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    kinds, waiting = [table.numbers.get(name) for name in table.names], iter(rows)
    types: dict[type | None, str] = {int: "int64", float: "double", bool: "bool", None: "string"}
    schema = pyarrow.schema([(name, types[kind]) for name, kind in zip(table.names, kinds, strict=True)])
    with ParquetWriter(path, schema) as writer:
        while group := list(islice(waiting, GROUP_ROWS)):
            columns = [[typed(row[at], kind) if row[at] else None for row in group] for at, kind in enumerate(kinds)]
            writer.write_table(pyarrow.table(columns, schema=schema))


def _xlsx(path: Path, table: Table, rows: Rows) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Records")

    def cells(row: Sequence[str], numbers: Mapping[str, type]) -> Iterator[Any]:
        for name, text in zip(table.names, row, strict=True):
            if isinstance(value := typed(text, numbers.get(name)), str):
                cell = WriteOnlyCell(sheet, _escaped(value, name) or None)
                cell.data_type = "s"  # which openpyxl would make a formula or an error, by how the text begins
            else:
                cell = WriteOnlyCell(sheet, value)
                if (decimals := text.partition(".")[2]).isdecimal():
                    cell.number_format = "0." + "0" * len(decimals)
            yield cell

    try:
        sheet.append(list(cells(table.names, {})))
        for row in rows:
            sheet.append(list(cells(row, table.numbers)))
    finally:
        book.save(path)  # which also removes its own scratch file


def _escaped(text: str, column: str) -> str:
    """As Excel stores what XML cannot hold."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)", lambda c: f"_x{ord(c[0]):04X}_", text)
    if len(text) > CELL_CHARACTERS:
        raise LadidaError(
            f"--out: a cell of {column} is over Excel's {CELL_CHARACTERS:,} characters. "
            "The records are all in the manifest beside it: use that, or write a .csv or .parquet file."
        )
    return text


_WRITERS: dict[str, Callable[[Path, Table, Rows], None]] = {".csv": _csv, ".parquet": _parquet, ".xlsx": _xlsx}
