"""Turns Markdown or plain text into units: blocks first, then lines that stand alone, then sentences."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from ladida.documents import sentences, syntax
from ladida.documents.units import CODE, FIELD, HEADING, ITEM, ROW, SENTENCE, Document, Unit

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

Start = tuple[int, str, int]  # where a unit starts, its kind and its depth

LONG_LINE = 300  # a list item longer than this is prose, and is split into sentences

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # Markdown's line endings, which are fewer than str.splitlines'
_FIELD = re.compile(r"[*_]{0,2}(\w[\w/().#'-]{0,30}(?: [\w/().#'&-]{1,30}){0,3})[*_]{0,2}(?::[*_]{0,2}(?:\s|$)|：)")
_BULLET = re.compile(r"[•◦▪‣●]|\d{1,3}[.)]\s+[A-Z]")
_STOPPED = re.compile(r"[.!?…。！？][\"'”’)\]*_]*$")
_LEAVES = ("heading_open", "paragraph_open", "table_open", "quotation", "fence", "code_block", "html_block", "hr")
_FRONT_MATTER = re.compile(r"---[ \t]*(?>\r\n?|\n)(?=\s*(?:#.*\s+){0,9}[\"']?\w[\w \"'-]{0,60}:\s)")
_FRONT_END = re.compile(r"[\r\n](?:---|\.\.\.)[ \t]*(?>\r\n?|\n|\Z)")


def parse(
    text: str, *, id: str = "", label: str | None = None, prompt: str | None = None, language: str = "en"
) -> Document:
    """The document whose `str` is exactly `text`, whatever `text` holds."""
    body = text[len(front := front_matter(text)) :]
    units, lead = _units(body, _starts(body, language))
    return Document(units, id, label, prompt, front + lead)


def front_matter(text: str) -> str:
    """The YAML block that `text` begins with, fences included. A rule above ordinary text is none."""
    end = _FRONT_MATTER.match(text) and _FRONT_END.search(text, 3)
    return text[: end.end()] if end else ""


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
        yield from _paragraph([text], 0, language)
        return
    lines = _LINE.findall(text)
    offsets = [0, *accumulate(map(len, lines))]
    depth, item = 0, -1  # of lists, and the line at which the last item began
    for token in _parser().parse(text):
        depth += token.nesting * token.type.startswith("list_item")
        if not token.map or token.nesting < 0:
            continue
        first, last = token.map
        start, end = offsets[first], offsets[last]
        if token.type == "list_item_open":
            if first != item:
                yield start, ITEM, depth
            item = first
        elif token.type in _LEAVES:
            if first != item or token.type in ("fence", "table_open"):
                yield from _block(token, lines[first:last], start, language)
            elif len(" ".join(text[start:end].split())) > LONG_LINE:
                yield from _sentences(text[start:end], start, language)
            yield end, SENTENCE, 0


def _block(token: "Token", lines: list[str], start: int, language: str) -> Iterator[Start]:
    """A fence or a table on the line of a bullet leaves that bullet as an empty item."""
    offsets = [start + at for at in (0, *accumulate(map(len, lines)))]
    while token.level and (bullet := syntax.bullet(rest := lines[0][offsets[0] - start :].lstrip())):
        offsets[0] = start + len(lines[0]) - len(rest) + len(bullet)
    if token.type == "heading_open" and not token.level:
        yield start, HEADING, int(token.tag[1])
    elif token.type == "table_open":  # the line of dashes is the header's markup
        yield from ((at, ROW, int(number == 0)) for number, at in enumerate(offsets[:-1]) if number != 1)
    elif token.type == "fence" or (token.type == "code_block" and not _is_prose(lines)):
        yield offsets[0], CODE, 0
    elif token.type in ("paragraph_open", "quotation", "code_block"):
        yield from _paragraph(lines, start, language)
    else:
        yield from ((start + at, SENTENCE, 0) for at in (0, *accumulate(map(len, lines[:-1]))))


def _is_prose(lines: list[str]) -> bool:
    """To Markdown an indented paragraph is code. Prose ends in a stop, and is nearly all words."""
    text = "".join(lines).strip()
    return bool(_STOPPED.search(text[-8:])) and 50 * len(re.findall(r"[=#$<>{}\[\]_/\\|]", text)) < len(text)


def _paragraph(lines: list[str], start: int, language: str) -> Iterator[Start]:
    cuts = [0, *_breaks(lines), len(lines)]
    parts = ["".join(lines[top:bottom]) for top, bottom in pairwise(cuts)]
    keys = [_FIELD.match(part.lstrip()) for part in parts]
    for at, (part, key) in enumerate(zip(parts, keys, strict=True)):
        bare, kind = part.strip(), SENTENCE
        # `She said: it broke.` is prose, unless it stands among other fields or its key is emphasised.
        among = any(keys[max(at - 1, 0) : at] + keys[at + 1 : at + 2]) or bare[:1] in "*_"
        if key and (among or (key.end() < len(bare) < 100 and not _STOPPED.search(bare[-8:]))):
            kind = FIELD
        elif _BULLET.match(bare) and len(parts) > 1:
            kind = ITEM
        yield start, kind, int(kind == ITEM)
        yield from _sentences(part, start, language)
        start += len(part)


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
            or following.startswith("|")
            or (raw.rstrip("\r\n").endswith(("  ", "\\")) and not following[:1].islower())  # Markdown's hard break
        ):
            yield number
