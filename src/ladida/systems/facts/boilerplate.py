"""The wording that many documents share, as an n-gram model that steers the writer.

A short run tunes the writer on a few dozen documents, which is too few to learn a corpus's set phrases and their order.
Counting learns them from all. Where the corpus mostly goes on in one of a few ways, those ways together get at least
the share that they have there, and the writer still chooses among them. Every number counts as the same token of a
context, and whether a number begins or goes on is left to the writer.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from ladida.engine.language_model import LanguageModel

SHORTEST, LONGEST = 4, 20  # tokens of a context
FEWEST_DOCUMENTS, FEWEST_SHARE = 10, 0.03  # so many documents, and that share of them, must have a context
FEWEST_FOLLOWERS = 6  # documents that must go on with a token
LEAST_SHARE, MOST_SHARE, MOST_WAYS = 0.6, 0.995, 8
MOST_LIFT = 5.0  # nats, so that the writer, which has read more of the text, keeps a veto
NUMBER = -1

Context = tuple[int, ...]
Ways = tuple[Context, float]  # the usual next tokens, the commonest first, and their share
NO_WAYS: Ways = ((), 0.0)


@lru_cache(maxsize=1)
def _numerals(tokenizer: Any) -> tuple[set[int], set[int]]:
    """The tokens of digits, and those of the points between them."""
    pieces = tokenizer.get_vocab()
    digits = {token for piece, token in pieces.items() if re.fullmatch("[Ġ▁]?[0-9]+", piece)}
    return digits, {pieces[mark] for mark in ".," if mark in pieces}


class Boilerplate:
    """Of the text under one heading. `table` is what `learn` gave."""

    def __init__(self, model: LanguageModel, table: Iterable[Sequence[Any]] = ()) -> None:
        self.digits, self.points = _numerals(model.tokenizer)
        self.ways = {tuple(context): (tuple(tokens), share) for context, tokens, share in table}

    def _after(self, context: Context, token: int) -> Context:
        if token not in self.digits:
            return *context[-LONGEST:], token
        if context[-2:-1] == (NUMBER,) and context[-1] in self.points:
            return context[:-1]
        return context if context[-1:] == (NUMBER,) else (*context[-LONGEST:], NUMBER)

    def _steps(self, texts: Sequence[Sequence[int]]) -> Iterator[tuple[Context, int, int]]:
        for number, tokens in enumerate(texts):
            context: Context = ()
            for token in tokens:
                if token not in self.digits and context[-1:] != (NUMBER,):
                    yield context, token, number
                context = self._after(context, token)

    def learn(self, texts: Sequence[Sequence[int]]) -> list[list[Any]]:
        """Keeps a context only where it says something that its own ending does not."""
        steps, fewest = list(self._steps(texts)), max(FEWEST_DOCUMENTS, FEWEST_SHARE * len(texts))
        self.ways = {}
        for length in range(SHORTEST, LONGEST + 1):
            spread = Counter(end for end, _ in {(c[-length:], number) for c, _, number in steps if len(c) >= length})
            steps = [step for step in steps if spread[step[0][-length:]] >= fewest]
            followers = defaultdict(list)
            for context, token, number in steps:
                followers[context[-length:]].append((token, number))
            for context, found in followers.items():
                known, known_share = self._ways(context)
                tokens, share = _usual(found, known, known_share)
                if set(tokens) != set(known) or abs(share - known_share) > (1 - known_share) / 2:
                    self.ways[context] = tokens, share
        return [[list(context), list(tokens), share] for context, (tokens, share) in self.ways.items()]

    def _ways(self, context: Context) -> Ways:
        endings = (context[-length:] for length in range(min(len(context), LONGEST), SHORTEST - 1, -1))
        return next((self.ways[ending] for ending in endings if ending in self.ways), NO_WAYS)

    def _context(self, tokens: Sequence[int]) -> Context:
        context: Context = ()
        for token in tokens[-4 * LONGEST :] if self.ways else ():
            context = self._after(context, token)
        return context

    def steer(self, tokens: Sequence[int], logits: Tensor) -> None:
        """Changes the logits [V] of what follows `tokens` in place."""
        usual, share = self._ways(self._context(tokens))
        if usual:
            digits = list(self.digits)
            numeric, logits[digits] = logits[digits], -torch.inf
            words = logits.logsumexp(0)
            if 0 < (own := (logits[list(usual)].logsumexp(0) - words).exp()) < share:
                logits[list(usual)] += (torch.tensor(share).logit() - own.logit()).clamp(max=MOST_LIFT)
                logits -= logits.logsumexp(0) - words
            logits[digits] = numeric

    def likely_next(self, tokens: Sequence[int], most: int) -> list[int]:
        """The commonest way to go on, up to the next number."""
        context, found = self._context(tokens), list[int]()
        while len(found) < most and (usual := self._ways(context)[0]):
            found.append(usual[0])
            context = self._after(context, usual[0])
        return found


def _usual(followers: Sequence[tuple[int, int]], known: Context, known_share: float) -> Ways:
    """From each token that followed a context, with its document's number, and from the ways of a shorter context."""
    counts, spread = Counter(token for token, _ in followers), Counter(token for token, _ in set(followers))
    tokens = tuple(
        token for token, _ in counts.most_common(MOST_WAYS) if token in known or spread[token] >= FEWEST_FOLLOWERS
    )
    share = (sum(counts[token] for token in tokens) + known_share) / (len(followers) + 1)
    return (tokens, round(min(share, MOST_SHARE), 3)) if share >= LEAST_SHARE else NO_WAYS
