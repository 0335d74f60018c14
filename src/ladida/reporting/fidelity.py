"""The report's part on fields: each measure of `evaluation/fidelity.py`, in sentences and in tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

from ladida.core.progress import Event, Report
from ladida.documents.units import Document
from ladida.evaluation import fidelity
from ladida.evaluation.fidelity import Agreement, ClosestRecords, Distance
from ladida.evaluation.report.figures import note
from ladida.evaluation.report.frame import grid
from ladida.evaluation.report.markup import Markup, join, tag
from ladida.evaluation.scores import Undefined
from ladida.fields.columns import TEXT, Column

PAIRS_SHOWN, NAMED = 20, 5
DISTANCES = (
    "A distance is the total variation from the sources, from 0 to 1, on equally many rows of each set. Numbers and "
    "dates are compared by their deciles, and names and identifiers by their patterns. About 1 in 40 will be marked "
    "as further by chance."
)
AGREEMENT = (
    "A text keeps to its fields if it gives no other value where people give their row's own, and leaves out none "
    "that nearly all of them state. Ladida withholds records by this same check, so it flatters Ladida's. It knows "
    "values, not meanings: a text that passes can still be wrong."
)
CLOSEST = (
    "Gower's distance over the fields, without identifiers: 0 is an identical row, and 1 a row with nothing in common."
)


@dataclass
class Fidelity:
    """A measure that could not be taken is empty, and `absent` says why."""

    types: dict[str, str]
    columns: list[Distance] = field(default_factory=list)
    pairs: list[Distance] = field(default_factory=list)
    agreement: Agreement | None = None
    closest: ClosestRecords | None = None
    absent: dict[str, str] = field(default_factory=dict)

    @classmethod
    def measure(
        cls, sets: Sequence[Sequence[Document]], columns: Sequence[Column], seed: int, report: Report
    ) -> "Fidelity":
        """`sets` are the synthetic, the training and the held-out records."""
        found, rows = cls({c.name: c.type for c in columns}), [[d.fields for d in some] for some in sets]
        measures: dict[str, tuple[Callable[..., Any], Sequence[Any]]] = {
            "columns": (fidelity.single_columns, rows),
            "pairs": (fidelity.column_pairs, rows),
            "agreement": (fidelity.agreement, sets),
            "closest": (fidelity.closest_records, rows),
        }
        for done, (name, (measure, given)) in enumerate(measures.items()):
            report(Event("progress", name, "comparing fields", done / len(measures)))
            try:
                setattr(found, name, measure(*given, columns, seed))
            except Undefined as error:
                found.absent[name] = str(error)
        return found

    def to_json(self) -> dict[str, Any]:
        def plain(items: Sequence[tuple[str, Any]]) -> dict[str, Any]:
            return {key: value for key, value in items if key not in ("replicates", "example")}

        found = asdict(self, dict_factory=plain)
        for name, distances in (("columns", self.columns), ("pairs", self.pairs)):
            found[name] = [asdict(distance) | {"close": distance.close} for distance in distances]
        return found

    def verdict(self) -> Iterator[str]:
        if not self.columns:
            yield f"Fields were not compared: {self.absent['columns']}."
            return
        for what, distances in (("columns", self.columns), ("pairs of columns", self.pairs)):
            if distances:
                far = [" with ".join(d.columns) for d in _furthest_first(distances) if not d.close]
                yield (
                    f"{len(distances) - len(far):,} of {len(distances):,} {what} are as close to the sources as "
                    f"held-out records are: the mean distance is {fmean(d.synthetic for d in distances):.3f} against "
                    f"{fmean(d.held_out for d in distances):.3f}."
                    + (f" The furthest: {'; '.join(far[:NAMED])}." if far else "")
                )
        if texts := [name for name, kind in self.types.items() if kind == TEXT]:
            yield f"Free text was not compared: {', '.join(texts)}."
        if self.agreement:
            ours, theirs = self.agreement.synthetic.value, self.agreement.held_out.value
            yield f"{ours:.1%} of the texts keep to their fields, against {theirs:.1%} of people's."
        else:
            yield f"The agreement of texts and fields was not measured: {self.absent['agreement']}."

    def privacy(self) -> Iterator[str]:
        if self.closest:
            ours, theirs = self.closest.synthetic, self.closest.held_out
            nearer = (ours.near.low or 0) > fidelity.NEAREST
            yield (
                f"By their fields, the rows are {'' if nearer else 'no '}nearer to the sources than held-out rows are: "
                f"{ours.near.value:.1%} are as near as their nearest {fidelity.NEAREST:.0%}, and {ours.identical:.1%} "
                f"are identical to a source, against {theirs.identical:.1%}."
            )

    def figures(self) -> dict[str, Markup]:
        sections = {}
        if self.columns:
            sections["Each column"] = join(self._distances(self.columns), note(DISTANCES))
        if self.pairs:
            shown = _furthest_first(self.pairs)[:PAIRS_SHOWN]
            remark = note(f"These are the {len(shown)} furthest of the {len(self.pairs):,} that were compared.")
            sections["Pairs of columns"] = join(self._distances(shown), remark)
        if found := self.agreement:
            rows = [("Keeps to its fields", _share(found.synthetic.value), _share(found.held_out.value))]
            rows += [(f"States {s.field}", _share(s.synthetic), _share(s.held_out)) for s in found.stated]
            sections["Text and fields"] = join(grid([("", "This set", "Held-out real"), *rows]), note(AGREEMENT))
        return sections

    def privacy_figures(self) -> dict[str, Markup]:
        if not self.closest:
            return {}
        rows = [
            (name, *(f"{value:.3f}" for value in (n.least, n.fifth_percentile, n.median)), _share(n.identical))
            for name, n in (("This set", self.closest.synthetic), ("Held-out real", self.closest.held_out))
        ]
        header = "", "Least", "Fifth percentile", "Median", "Identical"
        return {"Distance to the closest row": join(grid([header, *rows]), note(CLOSEST))}

    def _distances(self, distances: Sequence[Distance]) -> Markup:
        rows = [
            (
                " with ".join(d.columns),
                ", ".join(self.types[name] for name in d.columns),
                *(f"{value:.3f}" for value in (d.synthetic, d.held_out, d.noise)),
                tag("b.wins", "as close") if d.close else tag("b.differs", "further"),
            )
            for d in distances
        ]
        return grid([("", "Type", "This set", "Held-out real", "Noise", ""), *rows])


def _furthest_first(distances: Sequence[Distance]) -> list[Distance]:
    return sorted(distances, key=lambda distance: distance.held_out + distance.noise - distance.synthetic)


def _share(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1%}"
