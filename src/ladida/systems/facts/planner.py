"""Drawing the facts. The writer's own network does it, at a higher temperature, so that they agree with one another."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from ladida.core.randomness import generator
from ladida.engine.lora import LoraModel
from ladida.engine.sampling import Sampling
from ladida.plans.facts import LONGEST_FACT, NAMES, SUBJECT
from ladida.plans.plan import Request
from ladida.systems.facts import script
from ladida.systems.facts.decoding import TokenRow, decode

MOST_TOKENS = 96
OPEN_ENDED, FAMILIAR, BEGINNINGS = 0.2, 0.02, 8  # see `FactsRow.adjust`


@lru_cache(maxsize=1)
def _inside_a_word(tokenizer: Any) -> list[int]:
    return sorted(token for piece, token in tokenizer.get_vocab().items() if re.fullmatch("[a-z]+", piece))


class FactsRow(TokenRow):
    """It goes on from the given facts to the end of a header, or to its last key, whose names would be dropped."""

    def __init__(self, model: LoraModel, request: Request, keys: Collection[str], invent: bool) -> None:
        self.model, self.written = model, script.fact_lines(request.facts or {})
        self.inventing, self.whole_word, self.shunned = False, False, list[int]()
        if SUBJECT in keys and SUBJECT not in (request.facts or ()):
            self.written, self.inventing = self.written + f"{SUBJECT}:", invent
        tokens = [model.start, *model.tokenize([script.label_line(request.label) + self.written])[0]]
        super().__init__(tokens, generator(request.seed, "facts", request.index))
        self.drawn: list[int] = []

    @property
    def text(self) -> str:
        return self.written + self.model.decode(self.drawn, skip_special_tokens=True)

    @property
    def expected(self) -> int:
        ended = self.drawn[-1:] == [self.model.end] or script.BREAK in "\n" + self.text
        ended = ended or f"\n{NAMES}:" in self.text[len(self.written) :]
        return 0 if ended else MOST_TOKENS - len(self.drawn)

    def adjust(self, logits: Tensor) -> None:
        """Invents the subject. Its first token must begin a longer word, which may not go on in a familiar way."""
        if self.inventing and not self.drawn:
            logits[self.shunned] = -torch.inf
        elif self.inventing and len(self.drawn) == 1:
            inside = torch.tensor(_inside_a_word(self.model.tokenizer), dtype=torch.long, device=logits.device)
            chances = logits.softmax(0)[inside]
            if chances.sum() < OPEN_ENDED:
                self.whole_word = len(self.shunned) < BEGINNINGS
            elif len(novel := inside[chances < FAMILIAR * chances.sum()]):
                logits[:] = torch.full_like(logits, -torch.inf).index_copy(0, novel, logits[novel])

    def push(self, token: int) -> None:
        if self.whole_word:
            self.shunned.append(self.drawn.pop())
            self.whole_word = False
            return self.withdraw(1)
        self.tokens.append(token)
        self.drawn.append(token)


def draw(
    model: LoraModel,
    requests: Sequence[Request],
    keys: Collection[str],
    invent: bool,
    sampling: Sampling,
    memory_mb: int,
) -> list[dict[str, str]]:
    """Each request's own facts, and new ones under the corpus's `keys`."""
    rows = [FactsRow(model, request, keys, invent) for request in requests]
    decode(model, rows, sampling, memory_mb)
    drawn = [script.read_facts(row.text).items() for row in rows]
    usable = [{key: value for key, value in own if key in keys and _usable(key, value)} for own in drawn]
    return [own | dict(request.facts or {}) for request, own in zip(requests, usable, strict=True)]


def _usable(key: str, value: str) -> bool:
    """The subject, or a name of its key's kind. Drawn figures and lists of names seldom agree with one another."""
    return len(key + value) <= LONGEST_FACT and (key == SUBJECT or value.casefold().endswith(f" {key}"))
