"""Learning which fields a corpus's texts state, how often, in which forms and beside which words.

Whatever a text says of its own row is compared with what it seems to say of another row, which is chance.
"""

import math
import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

from ladida.fields import phrases
from ladida.fields.columns import CATEGORY, IDENTIFIER, NUMBER, Column, Row
from ladida.fields.identifiers import Identifiers
from ladida.fields.wording import Span, Wording, cues, statements

FEWEST, FEWEST_SHARE = 5, 0.003  # so many texts, and that share, must state a field
TELLING, BINDING = 0.25, 0.9  # Cohen's kappa of a telling cue, and the precision of a binding one
USUAL, POINTED = 0.7, 1 / 3  # a usual cue has the own value in so many texts, and in so many of its places
COMPATIBLE = 0.03  # of a category's texts must name another, for that to be no fault
MOST_VALUES = 100  # of a category whose other values are looked for one by one
MOST_CHARACTERS = 1_000_000  # of the texts that are learnt from
SHOWS = 0.2  # Cohen's kappa at which a category shows in the words of its texts

Record = tuple[str, Row]


def learn(columns: Sequence[Column], records: Sequence[Record]) -> list[Wording]:
    """The wordings of what the texts state, the most often stated first. The records should be in no order."""
    records = _some(records)
    fewest, half = max(FEWEST, FEWEST_SHARE * len(records)), len(records) // 2
    mixed = [(text, records[at - half][1]) for at, (text, _) in enumerate(records)]
    found = []
    for wording in (wording for column in columns for wording in _candidates(column, records)):
        if sum(bool(wording.places(*record)) for record in records) >= fewest:
            chance = _tally(wording, mixed)
            if telling := _telling(_tally(wording, records), chance):
                found.append((replace(wording, telling=[""] if "" in telling else telling), chance))
    candidates = [wording for wording, _ in found]
    stated = [statements(candidates, *record) for record in records]
    explained = [[span for wording in candidates for span in wording.places(*record)] for record in records]
    wordings = []
    for wording, chance in found:
        forms = [own[0] for some in stated if (own := [s.form for s in some if s.wording is wording])]
        if len(forms) >= fewest:
            wording = replace(wording, compatible=_compatible(wording, records, explained))
            tally = _tally(wording, records, explained)
            mostly = [cue for cue in _telling(tally, chance) if tally.own[cue] >= USUAL * (tally.seen[cue] + 2)]
            usual = _pointed(wording, mostly, records, explained)
            binding = [cue for cue in mostly if tally.own[cue] >= BINDING * (tally.seen[cue] + 2)]
            exclusive = [c for c in binding if tally.own[c] >= BINDING * (tally.seen[c] + tally.empty[c] + 2)]
            exclusive = [c for c in exclusive if tally.empty[c] <= (1 - BINDING) * (len(records) - tally.filled)]
            ranked, rate = [form for form, _ in Counter(forms).most_common()], round(len(forms) / tally.filled, 3)
            wording = replace(wording, forms=ranked, rate=rate, usual=usual, binding=binding, exclusive=exclusive)
            wordings.append((len(forms), wording))
    return [wording for _, wording in sorted(wordings, key=lambda pair: -pair[0])]


def showing(columns: Sequence[Column], records: Sequence[Record]) -> list[str]:
    """The categories that a text tends to share with the text most like it, though neither need state them."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts, rows = zip(*_some(records)[:1000], strict=True)
    vectors = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+|\S").fit_transform(texts)
    nearest, kappas = ((vectors @ vectors.T).toarray() - 2 * np.eye(len(texts))).argmax(1), {}
    for name in (column.name for column in columns if column.type == CATEGORY):
        _, codes, counts = np.unique([row[name] for row in rows], return_inverse=True, return_counts=True)
        luck = ((counts / len(rows)) ** 2).sum()
        kappas[name] = ((codes == codes[nearest]).mean() - luck) / max(1 - luck, 0.1)
    return sorted((name for name, kappa in kappas.items() if kappa >= SHOWS), key=lambda name: -kappas[name])


def _some(records: Sequence[Record]) -> Sequence[Record]:
    return records[: max(bisect(list(accumulate(len(text) for text, _ in records)), MOST_CHARACTERS), 100)]


@dataclass
class _Tally:
    """Texts by cue: with the row's own value there, with any value there, and with one though the cell is empty."""

    own: Counter[str] = field(default_factory=Counter)
    seen: Counter[str] = field(default_factory=Counter)
    empty: Counter[str] = field(default_factory=Counter)
    filled: int = 0


def _tally(wording: Wording, records: Sequence[Record], explained: Sequence[Collection[Span]] = ()) -> _Tally:
    """Given the places that are `explained`, it counts other values as the check does: only in place of the own."""
    tally = _Tally()
    for at, (text, row) in enumerate(records):
        places, filled = wording.places(text, row), bool(wording.phrases(row))
        settled = explained and any(wording.tells(text, span) for span in places)
        rivals = [] if settled else wording.rivals(text, row, explained[at] if explained else places)
        tally.own.update(own := set[str]().union(*(cues(text, span) for span in places)))
        (tally.seen if filled else tally.empty).update(own.union(*(cues(text, span) for span in rivals)))
        tally.filled += filled
    return tally


def _telling(real: _Tally, chance: _Tally) -> list[str]:
    def tells(cue: str) -> bool:
        seen, luck = real.seen[cue], (chance.own[cue] + 0.1) / (chance.seen[cue] + 1)
        noise = math.sqrt(seen * luck * (1 - luck))
        return real.own[cue] - luck * seen >= max(TELLING * (1 - luck) * seen, FEWEST - 1 + 3 * noise)

    return sorted(filter(tells, real.own))


def _pointed(
    wording: Wording, among: Sequence[str], records: Sequence[Record], explained: Sequence[Collection[Span]]
) -> list[str]:
    """Most texts may give their wind's speed after "of", but most numbers after "of" are something else."""
    own, others = Counter[str](), Counter[str]()
    for (text, row), spans in zip(records, explained, strict=True):
        if among and wording.phrases(row):
            own.update(cue for span in wording.places(text, row) for cue in cues(text, span))
            others.update(cue for span in wording.rivals(text, row, spans) for cue in cues(text, span))
    return [cue for cue in among if own[cue] >= POINTED * (own[cue] + others[cue])]


def _compatible(
    wording: Wording, records: Sequence[Record], explained: Sequence[Collection[Span]]
) -> dict[str, list[str]]:
    """People call heavy snow a winter storm, though that is another category."""
    if wording.column.type != CATEGORY or wording.pattern == phrases.RIVALS["name"]:
        return {}
    named: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (text, row), own in zip(records, explained, strict=True):
        named[row[wording.column.name]].update({text[slice(*span)].lower() for span in wording.rivals(text, row, own)})
    sizes = Counter(row[wording.column.name] for _, row in records)
    usual = {
        cell: [r for r, n in some.items() if n >= max(3, COMPATIBLE * sizes[cell])] for cell, some in named.items()
    }
    return {cell: sorted(some) for cell, some in usual.items() if some}


def _candidates(column: Column, records: Sequence[Record]) -> Iterator[Wording]:
    cells = {row[column.name] for _, row in records} - {""}
    for aspect in phrases.aspects(column) if cells else ():
        if column.type == NUMBER:
            number = Wording(column, aspect, phrases.RIVALS[NUMBER], _factor(column, records))
            yield replace(number, converting=_converting(number, records)) if number.factor else number
        elif column.type == IDENTIFIER:
            yield Wording(column, aspect, Identifiers.fit(sorted(cells)).pattern)
        elif column.type != CATEGORY or len(cells) > MOST_VALUES:
            yield Wording(column, aspect, phrases.RIVALS.get(aspect, phrases.RIVALS["name"]))
        elif forms := [text for cell in cells for text in phrases.phrases(column, aspect, cell, None).values()]:
            yield Wording(column, aspect, phrases.any_of(forms))


def _converting(wording: Wording, records: Sequence[Record]) -> list[str]:
    """The words after which nearly every statement is converted: the name of the texts' unit."""
    seen, converted = Counter[str](), Counter[str]()
    for text, row in records:
        for span, form in wording.places(text, row).items():
            seen.update(after := [cue for cue in cues(text, span) if re.fullmatch(r"_ \w+|_ %", cue)])
            converted.update(after if form.startswith(phrases.CONVERTED) else ())
    return sorted(cue for cue, times in converted.items() if times >= BINDING * (seen[cue] + 2))


def _factor(column: Column, records: Sequence[Record]) -> float | None:
    """The ratio in which a quarter of the texts give the column's numbers, as when it has knots and they have mph."""
    pairs = [(text, abs(value)) for text, row in records if (value := column.value(row[column.name]))]
    numbers = [{int(n.replace(",", "")) for n in re.findall(r"[1-9][0-9,]{1,12}", text)} for text, _ in pairs]

    def densest(shift: int) -> tuple[int, float]:
        logs = np.sort([math.log(n / pairs[at - shift][1]) for at, some in enumerate(numbers) for n in some] or [0])
        counts = np.searchsorted(logs, logs + 0.02) - np.arange(len(logs))
        return int(counts.max()), math.exp(logs[counts.argmax() + counts.max() // 2])

    (count, factor), (by_chance, _) = densest(0), densest(len(pairs) // 2)
    usual = count >= max(2 * FEWEST, len(pairs) / 4, 2 * by_chance)
    return float(f"{factor:.4g}") if usual and abs(factor - 1) > 0.03 else None
