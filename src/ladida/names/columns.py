"""Which columns hold people, addresses, birth dates, identifiers or places, by their headers and their values."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from ladida.documents.units import Document
from ladida.fields.columns import header_words, is_identifying
from ladida.names import people
from ladida.names.details import DATE
from ladida.names.identifiers import YEAR
from ladida.names.people import WORD, Usage

SAMPLE, JUDGED = 200, 24  # distinct values by which a column is told, and of those, how many a tagger reads
SHORTEST_IDENTIFIER = 5  # letters and digits: a shorter one is a row's number, and would match any figure

_PARTS = "first|last|middle|given|family|maiden|full|nick|sur|fore|f|l"
_ROLES = "|".join([*sorted(people.ROLES), "officer", "nurse", "by"])
_HEADERS = {
    "described": r"\b(type|class|status|kind|category|count|age|sex|gender|role)$",
    "birth": r"\b(dob|d o b|birth|birthdate|birthday|born)\b",
    "account": r"\b(e ?mail|user ?name|login)\b",
    "code": r"\b([gu]uid|ssn|vin|plate|licen[cs]e|passport|iban|mrn|account|ip)\b",
    "phone": r"\b(phone|telephone|mobile|tel|fax)\b",
    "place": r"\b(city|town|county|state|country|region|province|district|zone|zip|postcode|postal|place)\b",
    "address": r"\b(address|addr|street)\b",
    "person": rf"\b({_PARTS}|{_ROLES}) ?names?\b|\bname (of )?({_PARTS}|{_ROLES})\b",
    "role": rf"\b({_ROLES})s?( \d+)?$|^(fields )?name$",
    "measure": r"\b(date|time|timestamp|at|amount|cost|price|total|value|population)\b",
}
_BLANK = re.compile(r"(?i)\W*(unknown|unk|none|null|nan|n/?a|not (known|given|stated|applicable)|anonymous|other)?\W*")
_HALF = re.compile(r"\b(?:(first|given|fore|f)|last|family|sur|l)(?= ?name|$)")
_SERIAL = re.compile(rf"(?!{YEAR}[01]\d[0-3]\d)\d{{7,}}")  # and no date
FIGURE = re.compile(r"-?[\d,]*+\.?\d*+")

Judge = Callable[[Sequence[str]], float]  # the share of these values that are people's names


def kinds(documents: Sequence[Document], usage: Usage, judge: Judge | None = None) -> dict[str, str]:
    """`person`, `address`, `birth`, `phone`, `identifier` or `place`, for each column that is one. A label's is none.

    A column is `mixed` if its header says nothing, and many of its values are places or bodies.
    """
    values: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for document in documents:
        for column, cell in document.fields.items():
            if column != document.columns.label and len(values[column]) < SAMPLE and not _BLANK.fullmatch(cell):
                values[column][cell] = None
    found = {column: _kind(column, list(own), usage, judge) for column, own in values.items() if own}
    return {column: kind for column, kind in found.items() if kind}


def kind_of_cell(kind: str | None, cell: str) -> str | None:
    """The column's kind, if the whole of this cell is of it. Other cells are read as text."""
    if kind is None or _BLANK.fullmatch(cell):
        return None
    if kind == "mixed":
        return "place" if cell.isupper() or " " not in cell or _is_place(cell) else None
    if kind in ("identifier", "phone"):
        return kind if sum(map(str.isalnum, cell)) >= SHORTEST_IDENTIFIER and len(cell) <= 80 else None
    return kind if len(cell.split()) <= {"person": 12, "address": 20}.get(kind, 5) else None


def half_of(column: str) -> str | None:
    """`given` or `family`, if the header says that the column holds only that half of a name."""
    half = _HALF.search(header_words(column))
    return half and ("given" if half[1] else "family")


def full_names(fields: Mapping[str, str], kinds: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each name that lies in two columns, as in `first_name` and `last_name`, with the latter's header."""
    halves: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for column, cell in fields.items():
        if kind_of_cell(kinds.get(column), cell) == "person" and (half := half_of(column)):
            halves[_HALF.sub("", header_words(column)).replace("name", "").strip()][half] = column
    pairs = (own for own in halves.values() if len(own) == 2)
    return [(own["family"], f"{fields[own['given']]} {fields[own['family']]}") for own in pairs]


def _kind(column: str, values: Sequence[str], usage: Usage, judge: Judge | None) -> str | None:
    header = header_words(column)
    says = {kind for kind, pattern in _HEADERS.items() if re.search(pattern, header)}
    numbered = is_identifying(column) or says & {"code", "phone"}

    def share(test: Callable[[str], object]) -> float:
        return sum(bool(test(value)) for value in values) / len(values)

    if "described" in says:
        return None
    if "birth" in says and share(DATE.search) >= 0.5:
        return "birth"
    if "account" in says or (numbered and share(re.compile(r"\d").search) >= 0.5):
        return None if "measure" in says else "phone" if "phone" in says else "identifier"
    if kind := next((kind for kind in ("place", "address", "person") if kind in says), None):
        return kind
    if (
        "measure" not in says
        and len(values) >= 10
        and len(set(map(len, values))) == 1
        and share(_SERIAL.fullmatch) > 0.9
    ):
        return "identifier"
    if share(lambda value: len(value) <= 60 and not re.search(r"[\d@]", value)) < 0.8:
        return None
    if "role" not in says and len(values) >= 10 and share(_is_place) >= 0.15:
        return "mixed"
    if "role" in says and share(lambda value: _is_name(value, 1, usage)) >= 0.6:
        return "person"
    if judge:
        return "person" if judge(values[:JUDGED]) >= 0.6 else None
    return "person" if len(values) >= 10 and share(lambda value: _is_name(value, 2, usage)) >= 0.8 else None


def _is_place(value: str) -> bool:
    words = WORD.findall(value.casefold())
    return bool(words) and (words[0] in people.BEGINNINGS or not people.ENDINGS.isdisjoint(words))


def _is_name(value: str, fewest: int, usage: Usage) -> bool:
    words = WORD.findall(value)
    shaped = fewest <= len(words) <= 5 and not words[-1][0].islower()
    return shaped and not _is_place(value) and not all(map(usage.ordinary, words))
