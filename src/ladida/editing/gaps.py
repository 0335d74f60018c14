"""The places that a model is to fill, and the patches that put its words there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ladida.documents.units import CODE, HEADING, SENTENCE, Document, Unit
from ladida.editing.patches import Patch, Patches
from ladida.editing.reading import Reading

_STOP = re.compile(r"([.!?…。！？])[\"'”’)\]*_]*$")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_NEWLINE = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Rewriting:
    """Units that are there."""

    reading: Reading
    targets: Sequence[int]

    @property
    def document(self) -> Document:
        return self.reading.document

    def patches(self, contents: Sequence[str]) -> Patches:
        found = []
        for at, written in zip(self.targets, contents, strict=True):
            unit = self.reading.units[at]
            content = _CONTROL.sub(" ", written).strip() if unit.kind == CODE else _clean(written)
            stop = _STOP.search(unit.content) if unit.kind == SENTENCE else None
            if content and (content := _closed(content, stop[1]) if stop else content) != unit.content:
                found.append(Patch(self.reading.spans[at][0], unit.text, unit.reworded(content).text))
        return tuple(found)


class Expansion:
    """New sentences at the end of a heading's own text, before its subsections."""

    def __init__(self, reading: Reading, heading: int, count: int) -> None:
        units, text = reading.units, reading.text
        last = next((at for at in range(heading + 1, len(units)) if units[at].kind == HEADING), len(units)) - 1
        unit, (start, self.offset) = units[last], reading.spans[last]
        newline = found[0] if (found := _NEWLINE.search(text)) else "\n"
        line = text[max(text.rfind("\n", 0, start), text.rfind("\r", 0, start)) + 1 :][:2]
        # A quotation, an indented line or an item is not ours to continue.
        continues = unit.kind == SENTENCE and _STOP.search(unit.text) and re.match(r"\w\S|\w [^ ]?|[\"“(\[]", line)
        self.between = self.before = newline if continues and _one_a_line(units[heading + 1 : last + 1]) else " "
        self.after = ""
        if not continues:
            self.before = newline * 2
            self.after = newline * (last + 1 < len(units) and len(_NEWLINE.findall(unit.after)) < 2)
        blanks = [Unit(SENTENCE, "", self.between)] * (count - 1) + [Unit(SENTENCE, "", self.after + unit.after)]
        opened = (*units[:last], replace(unit, after=self.before), *blanks, *units[last + 1 :])
        self.document, self.targets = replace(reading.document, units=opened), range(last + 1, last + 1 + count)

    def patches(self, contents: Sequence[str]) -> Patches:
        texts = [Unit(SENTENCE, "").reworded(_closed(text, ".")).text for text in map(_clean, contents) if text]
        return (Patch(self.offset, "", self.before + self.between.join(texts) + self.after),) if texts else ()


def _one_a_line(units: Sequence[Unit]) -> bool:
    """Whether the author ends a line after each sentence of a paragraph."""
    breaks = [len(_NEWLINE.findall(unit.after)) for unit in units[:-1] if unit.kind == SENTENCE]
    return 1 in breaks and 0 not in breaks


def _clean(content: str) -> str:
    return " ".join(_CONTROL.sub(" ", content).split())


def _closed(content: str, stop: str) -> str:
    """Without a stop, a sentence would run into the next when the file is read again."""
    return content if _STOP.search(content) else content.rstrip(",;: ") + ("。" if stop in "。！？" else ".")
