"""From checked requests to documents, in batches whose size bounds the memory. Any preset will do."""

import secrets
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from ladida.core.errors import LadidaError
from ladida.core.progress import Event, Report, silent
from ladida.core.settings import number
from ladida.documents import records
from ladida.documents.markdown import parse
from ladida.documents.readers import Source, read_rows
from ladida.documents.units import Document
from ladida.plans.briefs import MOST_SENTENCES
from ladida.plans.facts import checked
from ladida.plans.labels import known_label
from ladida.plans.plan import Plan, Request

if TYPE_CHECKING:
    from ladida.engine.sampling import Sampling
    from ladida.systems.preset import Preset

BATCH_DOCUMENTS, BATCH_UNITS = 256, 4096
LONGEST_BRIEF = 1_000_000


def request(preset: "Preset", seed: int | None, index: int, brief: Mapping[str, Any]) -> Request:
    """Refuses what the preset cannot follow, before any work."""
    asked = Request(seed_or_random(seed), number("index", index, int, 0, 1e12), **brief)
    for name, value in brief.items():
        if value is not None and name not in preset.takes:
            flag = "fact" if name == "facts" else name
            remedy = "Train one with --fields" if name == "where" else "Leave it out"
            remedy = "Fix a field with --where" if name == "facts" and preset.schema else remedy
            raise LadidaError(f"--{flag}: this {preset.settings.preset} model takes none. {remedy}.")
    for name in ("prompt", "outline"):
        if (text := brief.get(name)) is None:
            continue
        if isinstance(text, str) and len(text) > LONGEST_BRIEF:
            raise LadidaError(f"--{name}: it has over {LONGEST_BRIEF:,} characters. Shorten it.")
        if not (isinstance(text, str) and _has_units(text)):
            raise LadidaError(f"--{name}: it is empty. Give some text, or leave it out.")
    if asked.sentences is not None:
        asked = replace(asked, sentences=number("--sentences", asked.sentences, int, 1, MOST_SENTENCES))
    if asked.facts is not None:
        asked = replace(asked, facts=checked(asked.facts))
    if asked.label is not None:
        asked = replace(asked, label=known_label(str(asked.label), tuple(preset.symbols.get("labels", ()))))
    if asked.where is not None and (schema := preset.schema):
        label = {schema.shape.label: asked.label} if schema.shape.label and asked.label is not None else {}
        asked = replace(asked, where=schema.fixed(asked.where, label))
    return asked


def given_rows(preset: "Preset", source: Source | None, report: Report = silent) -> list[dict[str, str]] | None:
    """The cells of `--rows`, under the model's names for their columns. Any text that they have is dropped."""
    if source is None:
        return None
    if (schema := preset.schema) is None:
        raise LadidaError(f"--rows: this {preset.settings.preset} model has no fields. Train one with --fields.")
    spellings = {records.key(name): name for name in schema.shape.names}
    rows = [{spellings.get(records.key(name), name): cell for name, cell in row.items()} for row in read_rows(source)]
    names = [name for name in dict.fromkeys(name for row in rows for name in row) if name != schema.shape.text]
    columns = schema.columns
    if len(lacking := [name for name in columns if name not in names]) == len(columns):
        raise LadidaError(f"--rows: it has none of the model's columns. Name its own as {records.listed(lacking)}.")
    if lacking:
        report(Event("note", f"--rows lacks {records.listed(lacking)}, which will be drawn to go with each row."))
    for column in (columns[name] for name in schema.shown if name in names and columns[name].format):
        cells = {row.get(column.name, "") for row in rows} - {"", *schema.sampler.levels[column.name]}
        if unread := sorted(cell for cell in cells if column.value(cell) is None):
            raise LadidaError(f"--rows: {schema.misread(column, unread[0])}")
    return [{name: row.get(name, "") for name in names} for row in rows]


def nth(first: Request, index: int, rows: Sequence[Mapping[str, str]] | None = None) -> Request:
    """The request of document `index` in a run. What the run fixes outranks that document's row."""
    return replace(first, index=index, where=first.where if rows is None else {**rows[index], **(first.where or {})})


def batches(
    preset: "Preset", wanted: Iterable[Request | Plan], sampling: "Sampling | None", gaps: bool = False
) -> Iterator[tuple[list[Plan], list[Document]]]:
    """Plans all requests or takes all plans, a batch at a time. Without `sampling`, nothing is written.

    With `gaps`, a document that its writer gives up comes with no units, and is not an error.
    """
    waiting, size = iter(wanted), 16
    few = iter(lambda: list(islice(waiting, size)), [])
    planned = (plan for some in few for plans, _ in batches(preset, some, None) for plan in plans)
    if sampling and (stream := preset.stream(planned, sampling)):
        for plan, document in stream:
            if not (document.units or gaps):
                raise LadidaError(f"--writer: {document.doubts[0]}. Try another seed, or another model.")
            yield [plan], [_finished(plan, document)]
    while batch := list(islice(waiting, size)):
        requests = [item for item in batch if isinstance(item, Request)]
        plans = preset.plan(requests) if requests else [item for item in batch if isinstance(item, Plan)]
        yield plans, (documents := write(preset, plans, sampling) if sampling else [])
        units = max(sum(len(plan.layout) for plan in plans), sum(len(document.units) for document in documents))
        size = batch_size(len(plans), units)


def keeping_to_fields(preset: "Preset", documents: Iterable[Document]) -> Iterator[Document]:
    """Without the records that go against their fields. If there were any, it warns at the end."""
    count, withheld, example = 0, 0, ""
    for document in documents:
        count += 1
        if preset.schema and (faults := preset.schema.faults(document)):
            withheld, example = withheld + 1, example or f"{document.id}: {faults[0]:.200}"
        else:
            yield document
    if withheld:
        warnings.warn(
            f"Shortfall: {withheld:,} of {count:,} records were withheld, since no draft kept to their fields "
            f"({example}). Raise the setting rewrites, or make more with another seed.",
            stacklevel=2,
        )


def write(preset: "Preset", plans: Sequence[Plan], sampling: "Sampling") -> list[Document]:
    """One batch of documents. Each has its id, and ends with a line break."""
    return [_finished(plan, document) for plan, document in zip(plans, preset.write(plans, sampling), strict=True)]


def _finished(plan: Plan, document: Document) -> Document:
    units = (*document.units[:-1], *(replace(unit, after="\n") for unit in document.units[-1:]))
    return replace(document, units=units, id=f"{plan.seed}-{plan.index:06}")


def seed_or_random(seed: int | None) -> int:
    return secrets.randbelow(10**9) if seed is None else number("seed", seed, int, 0, 2**63)


def batch_size(documents: int, units: int) -> int:
    """How many documents like these to write at a time, so that memory does not grow with their number."""
    return min(BATCH_DOCUMENTS, 1 + BATCH_UNITS * documents // (1 + units))


@lru_cache(maxsize=2)  # a job asks about one prompt and one outline for each of its documents
def _has_units(text: str) -> bool:
    return bool(parse(text).units)
