"""How a column writes its numbers or its dates. A format reads a cell as a number, and writes a number as a cell."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import product
from statistics import mode

DAY = 86_400  # seconds
EPOCH = datetime(1970, 1, 1)
SCALES = {"": 1, "K": 10**3, "k": 10**3, "M": 10**6, "B": 10**9}
DAYS = (
    *(mark.join(order) for mark in "-/." for order in (("%Y", "%m", "%d"), ("%m", "%d", "%Y"), ("%d", "%m", "%Y"))),
    *("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%d%b%Y", "%Y%m%d"),
    *("%B %d, %Y", "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y", "%Y-%m", "%B %Y", "%b %Y"),
)
TIMES = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p")
PATTERNS = (*DAYS, *TIMES, *map(" ".join, product(DAYS, TIMES)), *(f"{DAYS[0]}T{time}" for time in TIMES[:2]))

_DATE_LIKE = re.compile(r"(?=.{4,40}$)(?:\d+[-/:]\d|\d+\.\d+\.\d|(?:19|20)\d{6}\b|.*[A-Za-z]{3}.*\d\d)")
_ZONE = re.compile(r"(?<=:\d\d)(?:\.\d+)?(?:Z| ?[+-]\d\d:?\d\d| UTC| GMT)?$")
_NUMBERS = {
    point: re.compile(
        rf"(?P<before>[-+−]?|(?P<bracket>\())(?P<prefix>[$€£¥]?)(?P<inside>(?<=[$€£¥])[-−])?"
        rf"(?P<whole>0|[1-9]\d{{0,2}}(?:(?P<group>[{group} \xa0\u202f'’])\d{{3}}){{1,4}}|[1-9]\d{{0,14}})"
        rf"(?:[{point}](?P<fraction>\d+))?(?P<power>[eE][-+]?\d\d?)?(?P<suffix> ?(?:[%€°]|°?[A-Za-z]{{1,4}}))?"
        r"(?P<after>(?(bracket)\)|-?))",
        re.ASCII,
    )
    for point, group in (".,", ",.")
}


@dataclass(frozen=True)
class NumberFormat:
    point: str = "."
    grouped: bool = False
    decimals: int | None = None  # or as many as the value needs
    prefix: str = ""
    suffixes: tuple[str, ...] = ("",)  # one unit, or several of `SCALES` from the smallest up
    group: str = ""  # between thousands, if it is not the comma or the full stop that `point` leaves
    minus: tuple[str, ...] = ("-", "", "")  # before the prefix, after it, and at the end: (5) and 5- are negative too

    @property
    def is_plain(self) -> bool:
        return replace(self, decimals=None) == NumberFormat()

    def parse(self, cell: str) -> float | None:
        found = _NUMBERS[self.point].fullmatch(cell)
        if not found or (suffix := found["suffix"] or "") not in ("", *self.suffixes):
            return None
        power = int((found["power"] or "e0")[1:]) + len(str(self._scale(suffix))) - 1
        size = float(f"{re.sub('[^0-9]', '', found['whole'])}.{found['fraction'] or 0}e{power}")
        return -size if any(_minus(found)) else size

    def format(self, value: float) -> str:
        suffix = next((s for s in reversed(self.suffixes) if abs(value) >= self._scale(s)), self.suffixes[0])
        decimals = "" if self.decimals is None else f".{self.decimals}f"
        digits = format(abs(value) / self._scale(suffix), "," * self.grouped + decimals)
        digits = digits if decimals else digits.removesuffix(".0")
        digits = digits.translate(str.maketrans(".,", self.point + (self.group or ".,".replace(self.point, ""))))
        before, inside, after = self.minus if value < 0 else ("", "", "")
        return before + self.prefix + inside + digits + suffix + after

    def _scale(self, suffix: str) -> int:
        return SCALES[suffix] if len(self.suffixes) > 1 else 1


@dataclass(frozen=True)
class DateFormat:
    """Its numbers are seconds from 1970, in the cell's own time zone."""

    pattern: str = DAYS[0]
    unpadded: str = ""  # the pattern's letters that have no leading zero
    upper: bool = False
    ending: str = ""  # the fraction of a second and the zone

    @property
    def has_day(self) -> bool:
        return self.pattern not in TIMES

    @property
    def has_time(self) -> bool:
        return "%M" in self.pattern

    def parse(self, cell: str) -> float | None:
        try:
            return (datetime.strptime(_ZONE.sub("", cell), self.pattern) - EPOCH).total_seconds()
        except ValueError:
            return None

    def format(self, value: float) -> str:
        moment, pattern = EPOCH + timedelta(seconds=value), self.pattern
        for letter in self.unpadded:  # %-d is not portable
            pattern = pattern.replace(f"%{letter}", str(int(moment.strftime(f"%{letter}"))))
        text = moment.strftime(pattern)
        return (text.upper() if self.upper else text) + self.ending


def number_format(cells: Sequence[str]) -> NumberFormat | None:
    """The format that reads the most of `cells`, if any reads one."""
    matches = {point: [m for m in map(pattern.fullmatch, cells) if m] for point, pattern in _NUMBERS.items()}
    point, found = max(matches.items(), key=lambda pair: len(pair[1]))
    if not found:
        return None
    suffixes, decimals = Counter(m["suffix"] or "" for m in found), Counter(len(m["fraction"] or "") for m in found)
    scales = sorted(suffixes.keys() & SCALES.keys(), key=lambda suffix: (SCALES[suffix], suffix))
    (suffix, _), (places, times) = suffixes.most_common(1)[0], decimals.most_common(1)[0]
    padded = times == len(found) or any((m["fraction"] or "").endswith("0") and places > 1 for m in found)
    return NumberFormat(
        point,
        grouped=any(not m["whole"].isdecimal() for m in found),
        decimals=places if padded and not any(m["power"] for m in found) else None,
        prefix=Counter(m["prefix"] for m in found).most_common(1)[0][0],
        suffixes=tuple(scales) if suffix in scales else (suffix,),
        group=mode([m["group"] for m in found if m["group"]] or [""]).strip(".,"),
        minus=mode([signs for m in found if any(signs := _minus(m))] or [NumberFormat.minus]),
    )


def _minus(found: re.Match[str]) -> tuple[str, ...]:
    return found["before"].strip("+"), found["inside"] or "", found["after"]


def date_format(cells: Sequence[str]) -> DateFormat | None:
    """The format that writes the most of `cells` back as they are. Where both would, the month precedes the day."""
    likely = [cell for cell in dict.fromkeys(cells) if _DATE_LIKE.match(cell)]
    if not likely:
        return None
    ending = Counter(found[0] if (found := _ZONE.search(cell)) else "" for cell in likely).most_common(1)[0][0]
    ending = re.sub(r"(?<=\.)\d+", lambda fraction: "0" * len(fraction[0]), ending)
    some = [_ZONE.sub("", cell) for cell in likely[:: 1 + len(likely) // 100]]

    def fit(candidate: DateFormat) -> tuple[int, int]:
        read = [(cell, value) for cell in some if (value := candidate.parse(cell)) is not None]
        return len(read), sum(candidate.format(value) == cell + ending for cell, value in read)

    probes = some[:: 1 + len(some) // 4]
    patterns = [p for p in PATTERNS if any(DateFormat(p).parse(cell) is not None for cell in probes)]
    styles = product(patterns, ("", "d", "dm", "dmHI", "dI", "HI"), (False, True))
    return max((DateFormat(*style, ending) for style in styles), key=fit, default=None)
