"""The ways in which a text could state a cell, and what would look like another value in its place.

A date has several aspects, such as its day and its time, and any other column has one. Months and numbers in words
are English.
"""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import lru_cache

from ladida.documents.units import UNSPACED
from ladida.fields.columns import NUMBER, Column
from ladida.fields.formats import EPOCH, DateFormat

VALUE, CONVERTED = "value", "converted"
WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
LONGEST = 80  # characters of a cell that a text could state

_LETTER = rf"[^\W{UNSPACED}]"
START = rf"(?:(?<!{_LETTER})|(?!{_LETTER}))(?:(?!\d)|(?<!\d[.,:/])(?<![A-Za-z]-))"
END = rf"(?:(?<=\d)(?![.,:/]?\d|st\b|nd\b|rd\b|th\b)|(?<!\d)(?:(?!{_LETTER})|(?<!{_LETTER})))"
_MONTH = "|".join(f"{datetime(2000, month, 1):%B}" for month in range(1, 13))
_ANY_MONTH = _MONTH + "|" + "|".join(name[:3] + r"\.?" for name in _MONTH.split("|"))
_NTH = r"\d\d?(?:st|nd|rd|th)"
RIVALS = {
    NUMBER: rf"\d+(?:,\d{{3}})*(?:\.\d+)?|(?i:{'|'.join(WORDS)})",
    "day": rf"(?:{_ANY_MONTH}) (?:{_NTH}|\d\d?)|\d\d? (?:{_ANY_MONTH})|{_NTH}|\d\d?/\d\d?(?:/\d+)?|\d{{4}}-\d\d-\d\d",
    "time": r"\d\d?(?::?\d\d)? ?(?i:[ap]\.?m)|\d\d?:\d\d|[0-2]\d[0-5]\d",
    "month": _MONTH,
    "year": r"(?:1\d|20)\d\d",
    "weekday": "|".join(f"{datetime(2000, 1, day):%A}" for day in range(1, 8)),
    "name": r"[A-ZÀ-Þ]\w+",
}


def aspects(column: Column) -> list[str]:
    if not isinstance(dates := column.format, DateFormat):
        return [VALUE]
    days = ["day", "weekday"] * ("%d" in dates.pattern) + ["month", "year"] * dates.has_day
    return days + ["time"] * dates.has_time


@lru_cache(maxsize=1 << 12)
def phrases(column: Column, aspect: str, cell: str, factor: float | None) -> Mapping[str, str]:
    """By the name of each form that the cell has. `factor` converts a number to the unit that texts use."""
    if column.format is None:
        return _of_text(" ".join(cell.split())) if 0 < len(cell) <= LONGEST else {}
    if (value := column.value(cell)) is None:
        return {}
    if aspect == VALUE:
        return _of_number(value, factor) | {"typed": cell}
    return _of_date(EPOCH + timedelta(seconds=value), aspect) | ({"typed": cell} if aspect == "day" else {})


def any_of(texts: Iterable[str]) -> str:
    """A regular expression for any of `texts`, in any case."""
    return f"(?i:{'|'.join(map(re.escape, sorted({text.lower() for text in texts}, key=lambda t: (-len(t), t))))})"


def _of_text(cell: str) -> dict[str, str]:
    found = {"typed": cell, "title": cell.title(), "lower": cell.lower(), "upper": cell.upper()}
    if len(parts := re.findall(r"[^\W\d_]+|\d+", cell)) > 1:  # as EF-1 for EF1, or heavy snow for HEAVY_SNOW
        found |= {"hyphenated": "-".join(parts), "spaced": " ".join(parts), "words": " ".join(parts).lower()}
    return found


def _of_number(value: float, factor: float | None) -> dict[str, str]:
    found = {"plain": f"{value:.15g}", "grouped": f"{value:,.15g}"}
    if value != int(value):
        found |= {f"{places} decimals": f"{value:,.{places}f}" for places in (1, 2)}
    elif 0 <= value < len(WORDS):
        found["word"] = WORDS[int(value)]
    for name, size in (("million", 1e6), ("billion", 1e9)):
        if size <= value < 1000 * size:
            found["large"] = f"{value / size:.3g} {name}"
    if factor and value:
        nearest = round(converted := value * factor)
        other = math.floor(converted) if nearest > converted else math.ceil(converted)
        found |= {CONVERTED: f"{nearest:,}", f"{CONVERTED} roughly": f"{other:,}"}
    return found


def _of_date(moment: datetime, aspect: str) -> dict[str, str]:
    if aspect == "day":
        day, month = moment.day, moment.month
        nth = f"{day}{'th' if 10 < day < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
        fills = {"{d}": str(day), "{m}": str(month), "{nth}": nth}
        forms = ["%B {d}", "%B {nth}", "%b {d}", "%b. {d}", "%b {nth}", "{d} %B", "{d} %b", "{nth}", "%B {d}, %Y"]
        forms += ["{d} %B %Y", "{m}/{d}", "%m/%d", "{m}/{d}/%y", "{m}/{d}/%Y", "%m/%d/%y", "%m/%d/%Y", "%d/%m/%Y"]
        forms += ["%d.%m.%Y", "%Y-%m-%d"]
    elif aspect == "time":
        fills = {"{h}": str(moment.hour % 12 or 12), "{p}": f"{moment:%p}".lower(), "{p.}": f"{moment:%p}".lower()[0]}
        hours = ["{h}:%M", "{h}%M", *(["{h}"] if not moment.minute else [])]
        forms = [hour + half for hour in hours for half in (" %p", " {p}", "%p", "{p}", " {p.}.m")] + ["%H:%M", "%H%M"]
    else:
        fills, forms = {}, [{"month": "%B", "year": "%Y", "weekday": "%A"}[aspect]]
    return {form: moment.strftime(re.sub(r"\{.*?\}", lambda name: fills[name[0]], form)) for form in forms}
