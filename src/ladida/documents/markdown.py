"""Turns Markdown or plain text into units: blocks first, then lines that stand alone, then sentences."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from ladida.documents import sentences
from ladida.documents.units import HEADING, SENTENCE, Document, Unit

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock

Start = tuple[int, str, int]  # where a unit starts, its kind and its depth

LONG_LINE = 300  # a list item or indented line longer than this is prose, and is split into sentences

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # Markdown's line endings, which are fewer than str.splitlines'
_FIELD = re.compile(r"[*_]{0,2}(\w[\w/().#'-]{0,30}(?: [\w/().#'&-]{1,30}){0,3})[*_]{0,2}(?::[*_]{0,2}(?:\s|$)|：)")
_BULLET = re.compile(r"[•◦▪‣●|]|\d{1,3}[.)]\s+[A-Z]")


def parse(
    text: str, *, id: str = "", label: str | None = None, prompt: str | None = None, language: str = "en"
) -> Document:
    """The document whose `str` is exactly `text`, whatever `text` holds."""
    units, lead = _units(text, _starts(text, language))
    return Document(units, id, label, prompt, lead)


def _units(text: str, starts: Iterable[Start]) -> tuple[tuple[Unit, ...], str]:
    """Cuts `text` at `starts`. Everything is a slice of the text, so no splitting rule can lose a character."""
    spans = []
    for (start, kind, depth), (end, _, _) in pairwise([*starts, (len(text), "", 0)]):
        piece = text[start:end].lstrip()
        if piece:
            spans.append((end - len(piece), piece.rstrip(), kind, depth))
    edges = [span[0] for span in spans] + [len(text)]
    units = tuple(
        Unit(kind, body, text[start + len(body) : end], depth)
        for (start, body, kind, depth), end in zip(spans, edges[1:], strict=True)
    )
    return units, text[: edges[0]]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join", "reference"])
    parser.block.ruler.at("blockquote", _quotation, {"alt": ["paragraph", "blockquote", "list"]})
    return parser


def _quotation(state: "StateBlock", first: int, last: int, silent: bool) -> bool:
    """A block quotation as one token. markdown-it's rule looks inside, which can take quadratic time."""

    def initial(line: int) -> str:
        return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]][:1]

    if state.is_code_block(first) or initial(first) != ">":
        return False
    if not silent:
        ends = (line for line in range(first + 1, last) if initial(line) != ">" and not initial(line).isalpha())
        state.line = next(ends, last)
        state.push("quotation", "", 0).map = [first, state.line]
    return True


def _starts(text: str, language: str) -> Iterator[Start]:
    yield 0, SENTENCE, 0
    if text[:1].isalpha() and "\n" not in text and "\r" not in text:  # can only be a paragraph: spare the parser
        yield from _sentences(text, 0, language)
        return
    lines = _LINE.findall(text)
    offsets = [0, *accumulate(map(len, lines))]
    for token in _parser().parse(text):
        if token.level or not token.map:
            continue
        first, last = token.map
        if token.type == "heading_open":
            yield offsets[first], HEADING, int(token.tag[1])
        elif token.type in ("paragraph_open", "quotation"):
            for top, bottom in pairwise([0, *_breaks(lines[first:last]), last - first]):
                start, end = offsets[first + top], offsets[first + bottom]
                yield start, SENTENCE, 0
                yield from _sentences(text[start:end], start, language)
        else:
            for number in range(first, last):
                yield offsets[number], SENTENCE, 0
                if len(lines[number]) > LONG_LINE and token.type not in ("fence", "table_open"):
                    yield from _sentences(lines[number], offsets[number], language)
        yield offsets[last], SENTENCE, 0


def _sentences(text: str, offset: int, language: str) -> list[Start]:
    return [(offset + start, SENTENCE, 0) for start in sentences.starts(text, language)]


def _breaks(lines: list[str]) -> Iterator[int]:
    """The lines of a paragraph that the author began on purpose, unlike those that hard wrapping began."""
    width = max(map(len, lines))
    in_field = False
    for number, (raw, following) in enumerate(pairwise(lines), 1):
        line, following = raw.strip(), following.strip()
        field = _FIELD.match(line)
        in_field = in_field or bool(field and (number == 1 or not field[1].islower()))
        key = _FIELD.match(following)
        # Wrapping would have filled a line this short, so a capital after it starts something new.
        short = following[:1].isupper() and (len(line) + len(following.split()[0]) < width / 2)
        if (
            (key and (in_field or not key[1][0].islower()))
            or (field and following[:1].isupper() and len(line) < 50)
            or short
            or _BULLET.match(following)
            or (raw.rstrip("\r\n").endswith(("  ", "\\")) and not following[:1].islower())  # Markdown's hard break
        ):
            yield number
