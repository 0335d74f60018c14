"""The `planner` preset: the plans of `facts`, for a writer that is elsewhere. It has no language model."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from ladida.checks.proofreader import Proofreader
from ladida.core.errors import LadidaError
from ladida.core.randomness import generator
from ladida.core.settings import Settings, ranged, switch
from ladida.documents.units import HEADING, Document
from ladida.engine.sampling import Sampling
from ladida.plans import facts, labels, notes
from ladida.plans.plan import Plan, Request
from ladida.systems.default.layouts import MOST_LAYOUTS, Layouts
from ladida.systems.facts import script
from ladida.systems.facts.preset import Facts, may_draw_facts
from ladida.systems.interfaces import Scores
from ladida.systems.preset import Preset
from ladida.systems.remote import profiles
from ladida.systems.remote.prompts import tokens
from ladida.training.loop import Stage
from ladida.training.run import Run
from ladida.training.split import Split

SETTING = "setting"  # the key of the names in a document's opening, which most decide what it is about
OPENING_UNITS, MOST_SETTING = 2, 2
USUAL_WORDS, USUAL_SHARE = 10, 0.2  # for each heading, and of its passages that must have such a word


@dataclass(frozen=True)
class PlannerOnlySettings(Settings):
    temperature: float = ranged(0.6, 0, 10)
    top_p: float = ranged(0.95, 1e-6, 1)
    context_tokens: int = ranged(4096, 64, 1 << 20)
    redraws: int = ranged(2, 0, 100)
    draw_facts: bool = switch(True)
    draw_notes: bool = switch(True)
    check: bool = switch(True)
    tolerance: float = ranged(0.5, 0, 1)


class PlannerOnly(Facts):
    """Its `symbols` also hold the profiles that facts are drawn from, and the usual words under each heading."""

    Settings = PlannerOnlySettings  # type: ignore[assignment]
    needs, writes = (), False
    cluster_words = 6  # a writer that was not tuned bends its text to fit each one in

    def __init__(self, *arguments: Any) -> None:
        Preset.__init__(self, *arguments)  # that of `Facts` loads the backbone
        self.layouts, self.reader = Layouts(self.symbols), Proofreader(self.device)

    @classmethod
    def before_download(cls, settings: Any, chosen: Collection[str], run: Run, device: torch.device) -> Any:
        return settings

    @classmethod
    def prepare(
        cls, settings: Any, chosen: Collection[str], split: Split, run: Run, device: torch.device
    ) -> tuple[Any, dict[str, Any]]:
        return settings, {}

    def stages(self, split: Split, run: Run) -> Iterator[Stage]:
        some, symbols, rng = split.train[:MOST_LAYOUTS], self.symbols, generator(run.seed, "profiles")
        symbols["common_names"] = profiles.common_names(some, split.groups)
        self._fit_planner(split, run)
        common, invent = set(symbols["common_names"]), symbols["unique_subjects"]
        symbols["profiles"] = [[d.label, profiles.profile(self._facts(d), common, invent, rng)] for d in some]
        symbols["invented"] = profiles.invented(split.train, rng)
        self._measure(some)
        return iter(())

    def _measure(self, documents: Sequence[Document]) -> None:
        sizes, words, having = defaultdict(list), defaultdict[str, Counter[str]](Counter), Counter[str]()
        for document in documents:
            texts: defaultdict[str, str] = defaultdict(str)
            for under, unit in zip(script.under(self._layout(document)), document.units, strict=True):
                sizes[under].append(tokens(unit.text))
                texts[under] += "" if unit.kind == HEADING else f" {unit.content}"
            for under, text in texts.items():
                words[under].update(sorted(set(notes.words_of(text))))
                having[under] += 1
        self.symbols["unit_tokens"] = {under: round(float(np.mean(counts)), 1) for under, counts in sizes.items()}
        fewest = {under: max(notes.FEWEST, USUAL_SHARE * count) for under, count in having.items()}
        self.symbols["usual"] = {
            under: [word for word, count in counts.most_common(USUAL_WORDS) if count >= fewest[under]]
            for under, counts in words.items()
        }

    @property
    def _keys(self) -> list[str]:
        """Not `names`: a writer that was not tuned cannot tell what they are the names of."""
        return [*(key for key in super()._keys if key != facts.NAMES), SETTING]

    def _facts(self, document: Document) -> dict[str, str]:
        own = {key: value for key, value in super()._facts(document).items() if key != facts.NAMES}
        if not (symbols := self.symbols).get("has_names"):  # a writer would set a whole report in one road
            return own
        opening = replace(document, units=tuple(u for u in document.units if u.kind != HEADING)[:OPENING_UNITS])
        names, common = dict.fromkeys(m.value for m in facts.mentions(opening) if m.is_name), symbols["common_names"]
        known = (name for name in names if name in common or profiles.pattern(name) in common)
        # An abbreviation, such as a unit or a time zone, would be taken for a place.
        spelt = (name for name in known if not any(word.isupper() for word in name.split()))
        new = [name for name in spelt if name not in (*symbols["boilerplate"], *own.values())]
        return own | ({SETTING: ", ".join(new[:MOST_SETTING])} if new else {})

    def _traits(self, known: Mapping[str, str], fields: Mapping[str, str]) -> list[str]:
        setting = [profiles.pattern(name) if " " in name else name for name in known.get(SETTING, "").split(", ")]
        return [*super()._traits(known, fields), *(f"{SETTING}: {name}" for name in setting)]

    def plan(self, requests: Sequence[Request]) -> list[Plan]:
        plans = []
        for request in requests:
            plan = self._arranged(replace(request, label=labels.choose(request, self.symbols["labels"])))
            if self.settings.draw_facts and may_draw_facts(plan):
                drawn = profiles.draw(self.symbols, plan.label, generator(request.seed, "facts", request.index))
                plan = replace(plan, facts={key: v for key, v in drawn.items() if key in self._keys} | plan.facts)
            plans.append(plan)
        return list(map(self._noted, plans))

    def write(self, plans: Sequence[Plan], sampling: Sampling) -> list[Document]:
        raise _no_writer()

    def redraw(
        self, document: Document, targets: Sequence[int], strength: float, count: int, seed: int, sampling: Sampling
    ) -> list[list[str]]:
        raise _no_writer()

    def score(self, documents: Sequence[Document]) -> Scores:
        raise LadidaError("This model only plans, so it gives no likelihoods. Use a model of a --size.")

    def figures(self, valid: Sequence[Document]) -> dict[str, float]:
        return {}


def _no_writer() -> LadidaError:
    return LadidaError("This model only plans. Give a server to write with, as in --writer http://127.0.0.1:8080/v1.")
