"""Describes a corpus's fields for someone about to choose among them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ladida.documents.units import Document
from ladida.fields.columns import CATEGORY, TEXT, Column, choose, rows_of, shape_of

WIDTH = 32  # characters of a name or a cell


def describe_fields(documents: Sequence[Document], fields: str | None = None) -> Iterator[str]:
    """The lines of a table of the columns that `fields` chooses, or of all. They quote cells."""
    rows = rows_of(documents, shape := shape_of(documents))
    if fields is None and set(shape.names) <= {shape.text, shape.label}:
        return
    columns = choose("all" if fields is None else fields, shape, rows)
    width = max(len("Fields") - 2, *(len(column.name[:WIDTH]) for column in columns))
    yield ""
    yield f"{'Fields':<{width + 2}}  {'type':<10}{'empty':>7}{'distinct':>10}  values"
    for column in columns:
        cells = Counter(row[column.name] for row in rows)
        empty, kind = cells.pop("", 0) / len(rows), "free text" if column.type == TEXT else column.type
        yield f"  {column.name[:WIDTH]:<{width}}  {kind:<10}{empty:>7.0%}{len(cells):>10,}  {_values(column, cells)}"
    if any(column.type == TEXT for column in columns):
        yield "A model writes one text. Of other free text it draws only the stock phrases, and leaves the rest empty."
    yield "To learn them, train with --fields all, or --fields A,B. To correct a type, write it as in all,A:category."


def _values(column: Column, cells: Counter[str]) -> str:
    values = {cell: value for cell in cells if (value := column.value(cell)) is not None}
    others = [cell[:WIDTH] for cell, _ in cells.most_common() if cell not in values]
    shown = 3 if column.type == CATEGORY or values else 1
    listed = ", ".join([*others[:shown], "..."] if others[shown:] else others)
    if not values:
        return listed
    span = f"{min(values, key=values.__getitem__)} to {max(values, key=values.__getitem__)}"
    return f"{span}, and {listed}" if others else span
