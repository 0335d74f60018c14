"""The `ladida` command with one more preset, `unplanned`: the baseline that shows what the plan of `facts` is worth.

It has the same backbone, LoRA, training loop, sampling, boilerplate and check, but no facts, layout or notes. It
chooses its own headings, and ends its sections and its document when it likes, but after as many sections as nearly all
of the corpus's documents have at most.

    python benchmarks/unplanned.py train reports.csv --preset unplanned --size large --out model
    python benchmarks/unplanned.py generate model -n 40 --out new.jsonl
"""

from collections import deque
from dataclasses import replace

import numpy as np

import ladida
from ladida.checks import rules
from ladida.cli import main
from ladida.documents.units import HEADING, SENTENCE
from ladida.plans import labels
from ladida.plans.plan import Plan, Slot
from ladida.systems.default.layouts import MOST_LAYOUTS, recurring_headings
from ladida.systems.facts import script, training
from ladida.systems.facts.preset import Facts
from ladida.systems.facts.writer import DocumentRow

MOST_UNITS = 60


class FreeRow(DocumentRow):
    """Its layout has more sections than it needs, and its end token drops the rest."""

    def __init__(self, *arguments):
        self.phrases = arguments[-2] or {}
        super().__init__(*arguments)

    @property
    def boilerplate(self):
        heading = next((unit.content for unit in reversed(self.units) if unit.kind == HEADING), "")
        return None if not self.parts or self._in_heading else self.phrases.get(heading, self.phrases.get(""))

    def _begin(self, text):
        self.parts = deque(replace(part, cue="") for part in self.parts)
        super()._begin(text)

    def _band(self):
        return 1, MOST_UNITS

    @property
    def expected(self):
        return max(int(self.plan.lengths[0]) - len(self.tokens), 128) if self.parts else 0

    def push(self, token):
        """An ending that the check takes back leaves the later sections standing."""
        ending, before = token == self.model.end and not self.forced, len(self.parts)
        super().push(token)
        if ending and len(self.parts) < before:
            self.parts.clear()


class Unplanned(Facts):
    Row, takes = FreeRow, ("label",)

    def stages(self, split, run):
        some = split.train[:MOST_LAYOUTS]
        self.symbols["headings"] = recurring_headings(split.train, split.groups)
        train = list(map(self._example, split.train))
        depths = [unit.depth for document in some for unit in document.units[:1] if unit.kind == HEADING]
        self.symbols |= {
            "keys": [],
            "clusters": [],
            "has_names": False,
            "rules": rules.learn(some),
            "labels": labels.count([document.label for document in split.train], {}),
            "depth": int(np.median(depths)) if 2 * len(depths) > len(some) else 0,
            "phrases": self._phrases(split),
            "sections": int(np.quantile([len(document.headings) for document in some], 0.95)),
            "tokens": float(np.mean([len(example.tokens) for example in train])),
        }
        train = labels.balanced(train, [document.label for document in split.train])
        yield training.stage(self.model, train, list(map(self._example, split.valid)), self.settings, run.seed)

    def _example(self, document):
        """Without the cues, which are what the body has that is not learnt."""
        whole = script.example(self.model, document, self._layout(document), None)
        kept = whole.learnt | (whole.owners < 0)
        return script.Example(whole.tokens[kept], whole.learnt[kept], whole.owners[kept])

    def plan(self, requests):
        body, depth = Slot(SENTENCE, 0, script.BREAK), self.symbols["depth"]
        layout = (Slot(HEADING, depth, script.BREAK), body) * self.symbols["sections"] if depth else (body,)
        lengths = np.full(len(layout), self.symbols["tokens"], np.float32)
        chosen = [labels.choose(request, self.symbols["labels"]) for request in requests]
        return [
            Plan("facts", layout, lengths=lengths, label=label, seed=request.seed, index=request.index)
            for request, label in zip(requests, chosen, strict=True)
        ]


if __name__ == "__main__":
    ladida.register("unplanned", Unplanned)
    main()
