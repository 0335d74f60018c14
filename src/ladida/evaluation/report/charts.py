"""Small SVG charts of plain numbers. A colour is a class of the style sheet, so that it follows light and dark."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ladida.evaluation.report.markup import Markup, join, tag

WIDTH, LEFT, RIGHT, TOP, BELOW = 360, 44, 14, 22, 38  # about a phone's width, so that labels need not shrink
BINS, BAND = 24, 58

Colours = Mapping[str, str]  # a class for each row


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto pixels from `start` to `stop`."""

    low: float
    high: float
    start: float
    stop: float

    def __call__(self, value: float) -> float:
        return float(self.start + (value - self.low) / (self.high - self.low or 1) * (self.stop - self.start))

    def ticks(self, finest: float = 1e-9) -> list[float]:
        rough = max((self.high - self.low) / 6, finest)
        step = next(s for m in (1, 2, 5, 10) if (s := m * 10.0 ** math.floor(math.log10(rough))) >= rough)
        return [step * at for at in range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)]


def histograms(rows: Mapping[str, np.ndarray], behind: np.ndarray, colours: Colours, title: str) -> Markup:
    """A band for each row's counts of words, in front of `behind`. The last bin also holds the outliers."""
    groups = [values for values in (*rows.values(), behind) if len(values)]
    largest = max((np.quantile(values, 0.97) for values in groups), default=0)
    edges = np.arange(BINS + 1) * math.ceil((largest + 1) / BINS)
    x = Axis(0, edges[-1], RIGHT, WIDTH - RIGHT)

    def shares(values: np.ndarray) -> np.ndarray:
        return np.histogram(np.minimum(values, edges[-1]), edges)[0] / max(len(values), 1)

    parts = []
    for number, (row, values) in enumerate(rows.items(), 1):
        base, back, front = number * BAND, shares(behind), shares(values)
        # Each band has its own height scale: one row with a single spike would flatten all the others.
        y = Axis(0, max(back.max(), front.max()), base, base - BAND + 28)
        for name, heights in (("polygon.behind", back), (f"polygon.bars.{colours[row]}", front)):
            parts.append(tag(name, points=_points(np.c_[edges.repeat(2), np.r_[0, heights.repeat(2), 0]], x, y)))
        mean = f"mean {values.mean():,.0f}" if len(values) else "no documents"
        parts.append(tag("text.name", _short(row), x=x.start, y=base - BAND + 23))
        parts.append(tag("text.end", mean, x=x.stop, y=base - BAND + 23))
    return _svg(title, len(rows) * BAND + BELOW, *parts, _below(x, len(rows) * BAND, "words"))


def lines(
    rows: Mapping[str, np.ndarray], colours: Colours, names: tuple[str, str], top: float, marks: Mapping[str, float]
) -> Markup:
    """Each row's [points, 2] from 0 up to `top`. `names` are the axes', and `marks` are labelled places along x."""
    base, last = 200, max([*(points[-1, 0] for points in rows.values()), *marks.values()])
    x, y = Axis(0.5, last + 0.5, LEFT, WIDTH - RIGHT), Axis(0, top, base, TOP + 14)
    parts = [tag("text", names[1], x=0, y=12)]
    for tick in y.ticks():
        parts.append(tag("line.grid", x1=x.start, x2=x.stop, y1=y(tick), y2=y(tick)))
        parts.append(tag("text.end", f"{tick:,g}", x=x.start - 6, y=y(tick) + 4))
    for label, place in marks.items():
        parts.append(tag("line.mark", x1=x(place), x2=x(place), y1=y.start, y2=y.stop - 4))
        parts.append(tag("text.middle.name", label, x=x(place), y=y.stop - 8))
    for row, points in rows.items():
        dots = [tag("circle", cx=x(a), cy=y(b), r=3 if len(points) < 15 else 1.5) for a, b in points]
        parts.append(tag(f"g.{colours[row]}", tag("title", row), tag("polyline", points=_points(points, x, y)), *dots))
    return _svg(" by ".join(names[::-1]), base + BELOW, *parts, _below(x, base, names[0]))


def paths(thin: Sequence[np.ndarray], bold: np.ndarray, behind: np.ndarray, reach: float, colour: str) -> Markup:
    """Paths of [steps, 2] in a square from `-reach` to `reach`, each with a dot at its start."""
    x, y = Axis(-reach, reach, 8, WIDTH - 8), Axis(-reach, reach, WIDTH - 8, 8)

    def path(name: str, points: np.ndarray, radius: int) -> Markup:
        start = tag("circle", cx=x(points[0, 0]), cy=y(points[0, 1]), r=radius)
        return tag(name, tag("polyline", points=_points(points, x, y)), start)

    return _svg(
        "Paths of plans",
        WIDTH,
        tag("line.grid", x1=0, x2=WIDTH, y1=y(0), y2=y(0)),
        tag("line.grid", x1=x(0), x2=x(0), y1=0, y2=WIDTH),
        *(path(f"g.thin.{colour}", points, 4) for points in thin),
        path(f"g.bold.{colour}", bold, 8),
        path("g.dashed", behind, 3),
    )


def _below(x: Axis, base: int, name: str) -> Markup:
    labels = [tag("text.middle", f"{tick:,.0f}", x=x(tick), y=base + 16) for tick in x.ticks(finest=1)]
    return join(*labels, tag("text.middle", name, x=(x.start + x.stop) / 2, y=base + 33))


def _points(points: ArrayLike, x: Axis, y: Axis) -> str:
    return " ".join(f"{x(a):.1f},{y(b):.1f}" for a, b in np.asarray(points))


def _short(name: str) -> str:
    """SVG text does not wrap. Both ends stay, as paths often differ in only one."""
    keep = 16 if name.isascii() else 9
    return name if len(name) <= 2 * keep + 1 else f"{name[:keep]}…{name[-keep:]}"


def _svg(title: str, height: int, *parts: str) -> Markup:
    return tag("svg", *parts, viewBox=f"0 0 {WIDTH} {height}", role="img", aria_label=title)
