"""A document is a sequence of typed units that rejoin to exactly the source."""

import re
from dataclasses import dataclass

HEADING, SENTENCE, ITEM, ROW, CODE, FIELD = "heading", "sentence", "item", "row", "code", "field"


@dataclass(frozen=True, slots=True)
class Unit:
    """A heading or a sentence. `text` is as in the source, markup included, with no white space at either end."""

    kind: str
    text: str
    after: str = ""  # the white space up to the next unit
    depth: int = 0  # a heading's level, from 1 to 6

    @property
    def content(self) -> str:
        """What the unit says, on one line: no heading marks, and single spaces."""
        text = self.text
        if self.kind == HEADING:
            lines = re.split(r"\r\n?|\n", text)
            if len(lines) > 1:  # underlined with = or -
                text = " ".join(lines[:-1])
            else:
                words = text.split()[1:]
                text = " ".join(words[:-1] if words and not words[-1].strip("#") else words)
        return " ".join(text.split())


@dataclass(frozen=True, slots=True)
class Document:
    """`str(document)` is its Markdown."""

    units: tuple[Unit, ...]
    id: str = ""
    label: str | None = None
    prompt: str | None = None
    lead: str = ""  # the white space before the first unit

    def __str__(self) -> str:
        return self.lead + "".join(unit.text + unit.after for unit in self.units)

    @property
    def headings(self) -> tuple[str, ...]:
        return tuple(unit.content for unit in self.units if unit.kind == HEADING)
