"""A text with its units and where each lies."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from ladida.documents.markdown import parse
from ladida.editing.patches import Span

BOM = "\ufeff"


class Reading:
    """Indices count from 0. A byte-order mark is part of the text, and of the document's `lead`."""

    def __init__(self, text: str, language: str) -> None:
        bare = text.removeprefix(BOM)
        document = parse(bare, language=language)
        self.text, self.units = text, document.units
        self.document = replace(document, lead=text[: len(text) - len(bare)] + document.lead)
        self.spans: list[Span] = []
        at = len(self.document.lead)
        for unit in self.units:
            self.spans.append((at, at + len(unit.text)))
            at += len(unit.text) + len(unit.after)

    def index(self, offset: int) -> int:
        """The first unit that ends after `offset`."""
        return bisect_right(self.spans, offset, key=lambda span: span[1])

    def pieces(self, spans: Iterable[Span]) -> Iterator[tuple[int, Span]]:
        """Each unit that a span reaches, with the part of the span that lies in it."""
        for start, end in spans:
            at = self.index(start)
            while at < len(self.spans) and self.spans[at][0] < end:
                yield at, (max(start, self.spans[at][0]), min(end, self.spans[at][1]))
                at += 1


# An edit looks at its text and its result several times, and the next edit starts from that result.
read = lru_cache(maxsize=8)(Reading)
