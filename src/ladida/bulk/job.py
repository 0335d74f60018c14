"""One run of `generate`: which documents are its own, what each records, and going on after a stop."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from itertools import chain, islice, repeat, tee
from itertools import count as count_from
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ladida.bulk.guard import DRAFTS, Draft, Guard, refuse_copy
from ladida.bulk.pace import Pace
from ladida.bulk.quotas import labels_in_turn
from ladida.bulk.withholding import Withholding
from ladida.core.errors import LadidaError
from ladida.core.progress import Event, Report, silent
from ladida.core.settings import number
from ladida.documents.exports import Table, is_table, require_writable, typed
from ladida.documents.output import Output, is_lines
from ladida.documents.readers import Source
from ladida.documents.units import Document
from ladida.fields.schema import Schema
from ladida.model import generation
from ladida.plans import files as plan_files
from ladida.plans.labels import known_label
from ladida.plans.plan import Plan, Request
from ladida.privacy import Finding, Sources
from ladida.storage.migrations import migrated

if TYPE_CHECKING:
    from ladida.model.model import Ladida

STYLE = ("temperature", "top_p", "mode")
Wanted = Request | Plan


class Made(NamedTuple):
    number: int  # its place among all shards' documents
    id: str
    seed: int | None
    plan: Plan
    document: Document | None  # a job that only plans has none


class Job:
    """`n` documents, `counts` of each label, or one for each of the `rows` or saved `plans`. Iterate, or `save`.

    Shard (I, N) is every Nth of them from the Ith. None goes against its fields. With `sources`, none is a copy, and
    with `strict` none has a doubt left. `shortfall` counts those that were given up. `name` is recorded as the
    model's, and with `spans` a saved record says where its text states each field.
    The `options` are those of `Ladida.generate`.
    """

    def __init__(
        self,
        model: "Ladida",
        n: int | None = None,
        *,
        seed: int | None = None,
        counts: Mapping[str, int] | None = None,
        shard: tuple[int, int] = (1, 1),
        plans: str | PathLike[str] | None = None,
        rows: Source | None = None,
        spans: bool = False,
        plan_only: bool = False,
        sources: Sources | None = None,
        strict: bool = False,
        name: str | None = None,
        progress: Report = silent,
        **options: Any,
    ) -> None:
        self.model, self.plan_only, self.sources, self.progress = model, plan_only, sources, progress
        self.name = name or model.preset.settings.preset
        self.seed = None if seed is None else number("seed", seed, int, 0, 2**63)
        shards = number("The N of --shard", shard[1], int, 1, 1e9)
        self.shard = number("The I of --shard", shard[0], int, 1, shards), shards
        self.made = 0  # with those that a resumed output already had

        style = {key: options.pop(key, None) for key in STYLE}
        self._sampling, self._mode = model.preset.sampling(**style), style["mode"] or model.preset.modes[0]
        self._request = generation.request(model.preset, 0, 0, options)
        given = [key for key, value in {**options, "counts": counts, "rows": rows}.items() if value is not None]
        if plans is not None and given:
            raise LadidaError(f"--{given[0]}: the plans of --plans have settled that. Leave one of them out.")
        if plan_only and sources:
            raise LadidaError("--sources guards documents, and --plan-only writes none. Guard the run with --plans.")
        if strict and (plan_only or not (model.preset.checks or sources)):
            raise LadidaError("--strict: this run checks nothing. Leave it out, give --sources, or use a --size.")
        if spans and (plan_only or not model.preset.schema):
            raise LadidaError("--spans: this run states no fields. Leave it out, or write with a model of --fields.")
        if rows is not None and (counts is not None or self._request.label is not None):
            raise LadidaError("--rows: they settle the labels. Leave --label and --counts out, or use --where.")
        self._rows, self._spans = generation.given_rows(model.preset, rows, progress), spans
        self.strict, self._counts = strict, None if counts is None else self._checked(counts)
        self._plans, self._seeded = None if plans is None else Path(plans), False
        self._plans_digest: str | None = None
        self.total = self._total(None if n is None else number("n", n, int, 0, 1e12))
        self.wanted = len(range(self.shard[0] - 1, self.total, shards))

        for flag, text in (("--prompt", self._request.prompt), ("--outline", self._request.outline)):
            if text and text.encode(errors="replace").decode() != text:
                raise LadidaError(f"{flag}: it is not UTF-8 text. Type it again, in a terminal set to UTF-8.")
            if text and sources:
                refuse_copy(sources, flag, text)
        cells = (
            cell
            for row in (self._request.facts, self._request.where, *(self._rows or ()))
            for cell in (row or {}).values()
        )
        own = " ".join([self._request.outline or "", *cells])
        self._guard = None if sources is None else Guard(sources, model.preset, self._sampling, own, strict)

    @property
    def shortfall(self) -> int:
        """After a whole run, how many of the `wanted` documents are missing."""
        return self.wanted - self.made

    def __iter__(self) -> Iterator[Document]:
        return (made.document for made in self.results() if made.document is not None)

    def results(self, growing: Callable[[str], None] | None = None) -> Iterator[Made]:
        """Each document with its plan, in order.

        `growing` is told the text so far of a lone document that is written in order, and that nothing could withhold.
        """
        self._settle_seed()
        self.made = 0
        sure = self.wanted == 1 and not (self._guard or self.strict or self.model.preset.schema)
        return self._run(after=-1, growing=growing if sure else None)

    def save(self, path: str | PathLike[str], *, resume: bool = False, overwrite: bool = False) -> None:
        """Streams to a `.jsonl` file, a table or a folder. With `resume` it makes what is missing, after any stop."""
        if self.plan_only and not is_lines(path):
            raise LadidaError(f"--out {path}: plans are saved as JSON Lines. Give a file that ends in .jsonl.")
        if self._plans and Path(path).is_file() and self._plans.samefile(path):
            raise LadidaError(f"--out {path}: that is the file of --plans. Choose another name.")
        if is_table(path):
            require_writable(path, self.wanted)
        with Output(path, overwrite, resume, self._table()) as output:
            if self.seed is None and isinstance(recorded := output.made_by.get("settings", {}).get("seed"), int):
                self.seed = number(f"The seed in {path}", recorded, int, 0, 2**63)
            self._settle_seed()
            made_by = {
                "model": {"name": self.name, "weights": self.model.preset.digest()},
                "settings": self._settings(),
            }
            if output.made_by:
                self._refuse_other(output, made_by)
                made_by["settings"] = output.made_by["settings"]  # a run's records all name the same settings
                self._note(f"{path} has {output.count:,} of {self.wanted:,}, from the seed {self.seed}.")
            self.made = output.count
            for made in self._run(after=output.last):
                output.add(_record(made, self.model.preset.schema, self._spans) | made_by)
            output.finish()

    def _table(self) -> Table:
        """The source's columns, and then any others of the user's rows. Cells that the user gave are not retyped."""
        if (schema := self.model.preset.schema) is None:
            return Table()
        given = [*(self._rows or ()), self._request.where or {}]
        given += [plan.fields for _, plan in plan_files.read_plans(self._plans)] if self._plans else []
        names = list(dict.fromkeys(chain(schema.shape.names, *given)))
        numbers = {
            name: kind
            for name, kind in schema.numbers.items()
            if not any(isinstance(typed(row.get(name, ""), kind), str) for row in given)
        }
        spans = next(name for n in count_from() if (name := "_" * n + "spans") not in names) if self._spans else None
        return Table([*names, *filter(None, [spans])], schema.shape.text, numbers, spans)

    def _checked(self, counts: Mapping[str, int]) -> dict[str, int]:
        if self._request.label is not None:
            raise LadidaError("--label and --counts both choose labels. Give one of them.")
        checked: dict[str, int] = {}
        for given, count in counts.items():
            if (label := known_label(str(given), self.model.labels)) in checked:
                raise LadidaError(f"--counts: it has {label!r} twice. Give each label once.")
            # This refuses a preset that follows no label, and a label that does not go with the fixed fields.
            generation.request(self.model.preset, 0, 0, {"label": label, "where": self._request.where})
            checked[label] = number(f"--counts: {label}", count, int, 0, 1e12)
        return dict(sorted(checked.items()))

    def _total(self, n: int | None) -> int:
        if self._counts is not None:
            if not (total := sum(self._counts.values())):
                raise LadidaError("--counts: they add up to 0. Ask for some documents.")
            if n not in (None, total):
                raise LadidaError(f"-n {n}: --counts add up to {total:,}. Leave -n out.")
            return total
        if self._rows is not None:
            if len(self._rows) < (n or 0):
                raise LadidaError(f"-n {n}: --rows has only {len(self._rows):,}. Leave -n out to write them all.")
            return len(self._rows) if n is None else n
        if self._plans is None:
            return 1 if n is None else n
        if (held := self._survey(self._plans)) < (n or 0):
            raise LadidaError(f"-n {n}: {self._plans} has only {held:,} plans. Leave -n out to write them all.")
        return held if n is None else n

    def _survey(self, path: Path) -> int:
        """Checks every plan before any is written, and counts them."""
        if path.exists() and not path.is_file():
            raise LadidaError(f"--plans {path}: it is not a regular file. Give a .jsonl file of plans.")
        preset, origins = self.model.preset, []
        for place, plan in plan_files.read_plans(path):
            if plan.kind == "text" and "outline" not in preset.takes:
                raise LadidaError(
                    f"{place}: the plan is an outline, which a {preset.settings.preset} model cannot follow. "
                    "Use a model of an outline preset."
                )
            if plan.label is not None and self.model.labels and plan.label not in self.model.labels:
                raise LadidaError(
                    f"{place}: the model does not know the label {plan.label!r}. Change it, or remove it."
                )
            origins.append((plan.seed, plan.index))
        # A plan keeps the seed and the id that it was drawn with, unless two documents would then share them.
        self._seeded = len({origin for origin in origins if origin[0] is not None}) == len(origins)
        with path.open("rb") as file:
            self._plans_digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        return len(origins)

    def _settle_seed(self) -> None:
        if self.seed is None and not self._seeded:
            self.seed = generation.seed_or_random(None)
            self._note(f"Seed {self.seed}. Generated documents are invented, not facts.")
            if self.shard[1] > 1:
                self.progress(
                    Event("warning", "Without one --seed for all shards, their ids are not those of one run.")
                )

    def _settings(self) -> dict[str, Any]:
        """All that, beside the weights, decides a document. It holds no path, and long texts only as digests."""
        settings, request, sources = self.model.preset.settings, self._request, self.sources
        free = {f.name: getattr(settings, f.name) for f in fields(settings) if not f.metadata["shape"]}
        del free["memory_mb"]  # it only sizes batches, and a run that was killed for memory must be able to lower it
        asked = {
            "seed": self.seed,
            "temperature": self._sampling.temperature,
            "top_p": self._sampling.top_p,
            "mode": self._mode.strip().lower(),
            "prompt": _digest(request.prompt),
            "outline": _digest(request.outline),
            "label": request.label,
            "sentences": request.sentences,
            "facts": _digest(repr(list(request.facts.items())) if request.facts else None),
            "where": _digest(repr(sorted(request.where.items())) if request.where else None),
            "rows": _digest(repr(self._rows) if self._rows else None),
            "spans": self._spans or None,
            "counts": self._counts,
            "shard": "{}/{}".format(*self.shard) if self.shard[1] > 1 else None,
            "plans": self._plans_digest,
            "plan_only": self.plan_only or None,
            "strict": self.strict or None,
            "sources": sources and sources.digest,
            "allow_names": (sources and sources.allow_names) or None,
            "max_copy_words": sources and sources.max_copy_words,
            "boilerplate_sources": sources and sources.boilerplate_sources,
            **self.model.preset.provenance,
        }
        named = {key: Path(value).name if isinstance(value, str) else value for key, value in free.items()}
        return {key: value for key, value in (named | asked).items() if value is not None}

    def _refuse_other(self, output: Output, made_by: Mapping[str, Any]) -> None:
        before, now = (
            {"model": side["model"].get("weights"), **side["settings"]} for side in (output.made_by, made_by)
        )
        # A setting that is newer than the run had the value that stands for the first format.
        first = asdict(migrated(self.model.preset.Settings, {}, 1))
        before = {key: first[key] for key in now if key in first} | before
        for key in now | before:
            if before.get(key) != now.get(key):
                was, asked = (f"{side.get(key, 'none')!s:.80}" for side in (before, now))
                raise LadidaError(
                    f"{output.path}: it was begun with {key} {was}, not {asked}. Resume with the same, or change --out."
                )
        if output.last >= self.total:
            raise LadidaError(f"-n {self.total}: {output.path} is already past that. Resume with the run's own -n.")

    def _wanted(self, after: int) -> Iterator[tuple[int, Wanted]]:
        """This shard's requests or plans, each with its number, from the first past `after`."""
        first, step = self.shard[0] - 1, self.shard[1]
        numbers = range(first, self.total, step)[(after - first) // step + 1 :]
        if self._plans:
            plans = islice(plan_files.read_plans(self._plans), numbers.start, None, step)
            for at, (_, plan) in zip(numbers, plans, strict=False):
                yield at, plan if self.seed is None else replace(plan, seed=self.seed, index=at)
            return
        counts, request = self._counts, replace(self._request, seed=self.seed or 0)
        labels = islice(labels_in_turn(counts), numbers.start, None, step) if counts else repeat(request.label)
        for at, label in zip(numbers, labels, strict=False):
            yield at, replace(generation.nth(request, at, self._rows), label=label)

    def _run(self, after: int, growing: Callable[[str], None] | None = None) -> Iterator[Made]:
        ahead, behind = tee(self._wanted(after))
        earlier = len(range(self.shard[0] - 1, after + 1, self.shard[1]))
        pace = Pace(self.progress, "planning" if self.plan_only else "writing", earlier, self.wanted)
        withholding = Withholding(self.model.preset.schema, self.strict, self.progress)
        watch = pace.watch if self.model.preset.checks else None
        sampling = None if self.plan_only else replace(self._sampling, watch=watch, growing=growing)
        for plans, documents in generation.batches(self.model.preset, (item for _, item in ahead), sampling, gaps=True):
            batch = list(islice(behind, len(plans)))
            for (at, _), plan, result in zip(batch, plans, self._cleared(batch, plans, documents), strict=True):
                if isinstance(result, Finding):
                    withholding.give_up(result)
                    continue
                made = Made(at, f"{plan.seed}-{plan.index:06}", plan.seed, *result)
                if not (made.document and withholding.withholds(made.id, made.document)):
                    self.made += 1
                    yield made
            pace.finish([plan.index for plan in plans])
        self._sum_up(withholding, pace.done)

    def _sum_up(self, withholding: Withholding, done: int) -> None:
        for total in withholding.totals(done):
            self._note(total)
        if self._guard and done:
            failed = withholding.counts["copied"]
            self._note(f"The copy guard changed {self._guard.changed:,} of {done:,} documents, and gave up {failed:,}.")
            if named := self._guard.named:
                kept = f"{named:,} documents keep a rare name of the sources after {DRAFTS} drafts."
                self.progress(Event("warning", f"{kept} `ladida audit` lists them, and --strict withholds them."))
            if self._guard.refusal:
                self._note(f"It wrote them again whole. {self._guard.refusal}")

    def _cleared(
        self, batch: Sequence[tuple[int, Wanted]], plans: Sequence[Plan], documents: Sequence[Document]
    ) -> Sequence[tuple[Plan, Document | None] | Finding]:
        def redraft(places: Sequence[int], seeds: Sequence[int]) -> list[Draft]:
            # The label stays, or the guard would starve those whose documents copy more.
            again = [replace(batch[at][1], seed=s, label=plans[at].label) for at, s in zip(places, seeds, strict=True)]
            again = [self._same_identifiers(wanted, plans[at]) for wanted, at in zip(again, places, strict=True)]
            batches = generation.batches(self.model.preset, again, self._sampling)
            return [draft for made in batches for draft in zip(*made, strict=True)]

        if not self.plan_only:
            drafts = list(zip(plans, documents, strict=True))
            return self._guard.clear(drafts, redraft) if self._guard else drafts
        if plans[0].kind == "none":
            raise LadidaError("--plan-only: this model writes with no plan. Leave it out, or use a model that plans.")
        return [(plan, None) for plan in plans]

    def _same_identifiers(self, wanted: Wanted, first: Plan) -> Wanted:
        """Identifiers are unique under one seed, so a new draft from another seed keeps those of the first."""
        if isinstance(wanted, Plan) or (schema := self.model.preset.schema) is None:
            return wanted
        return replace(
            wanted, where={**{name: first.fields[name] for name in schema.identifiers}, **(wanted.where or {})}
        )

    def _note(self, message: str) -> None:
        self.progress(Event("note", message))


def _record(made: Made, schema: Schema | None, spans: bool) -> dict[str, Any]:
    plan, origin = made.plan, {"index": made.number, "seed": made.seed}
    if made.document is None:
        return {"id": made.id, "plan": plan_files.to_json(plan)} | origin
    record: dict[str, Any] = {"id": made.id, "text": str(made.document), "label": made.document.label}
    if plan.prompt:
        record["prompt"] = plan.prompt
    if schema:
        kinds = {name: kind for name, kind in schema.numbers.items() if name in schema.shape.typed}
        record["fields"] = {name: typed(cell, kinds.get(name)) for name, cell in made.document.fields.items()}
    if schema and spans:
        stated = schema.statements(made.document)
        record["spans"] = [{"field": s.wording.column.name, "start": s.start, "end": s.end} for s in stated]
    if plan.facts:
        record["facts"] = plan.facts
    if made.document.checked:
        record |= {"checked": made.document.checked, "doubts": made.document.doubts}
    if plan.kind == "text":
        record["outline"] = plan_files.outline(plan)
    return record | origin


def _digest(text: str | None) -> str | None:
    return None if text is None else hashlib.sha256(text.encode()).hexdigest()[:16]
