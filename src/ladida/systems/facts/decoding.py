"""Decoding rows of plain tokens with a causal model. A row that outgrows the context keeps its beginning."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ladida.engine import decoding
from ladida.engine.compiled import products
from ladida.engine.compiled.network import Text
from ladida.engine.lora import LoraModel
from ladida.engine.sampling import Sampling

GUESSED, SHARED = 5, 32  # tokens that are read ahead; and that a prefix must have, to be worth copying
SURE = 1 if products.NAME == "avx2" else GUESSED  # after a wrong guess. Without VNNI more tokens are not free
GAPS = 64  # columns that no row needs, before they are dropped


class TokenRow(decoding.Row):
    def __init__(self, tokens: list[int], rng: np.random.Generator) -> None:
        self.tokens, self.rng, self.head = tokens, rng, len(tokens)
        self.withdrawn = 0  # tokens that the cache has, but that the row has taken back

    def withdraw(self, count: int) -> None:
        """In place of taking a token, gives up the last `count`. The token before them is read again."""
        del self.tokens[len(self.tokens) - count :]
        self.withdrawn = count + 1

    def slide(self, context: int) -> None:
        if len(self.tokens) >= context:
            del self.tokens[min(self.head, context // 4) : -(context // 2)]

    def hurry(self) -> None:
        """Takes at once any tokens that it must have next, for a decoder that can read several in one step."""

    def guess(self, most: int) -> list[int]:
        """What followed when the longest possible ending of its text, of up to four tokens, last came before."""
        known = np.array(self.tokens)
        ends = np.flatnonzero(known[:-1] == known[-1])
        for back in range(1, min(4, len(known))):
            if not len(longer := ends[(ends >= back) & (known[ends - back] == known[-1 - back])]):
                break
            ends = longer
        return self.tokens[ends[-1] + 1 :][:most] if len(ends) else []

    def adjust(self, logits: Tensor) -> None:
        """Changes the logits [V] of its next token in place."""


@torch.inference_mode()
def decode(
    model: LoraModel | decoding.Decoder[TokenRow], rows: Sequence[TokenRow], sampling: Sampling, memory_mb: int
) -> None:
    decoder = decoder_of(model, model.compiles) if isinstance(model, LoraModel) else model
    decoding.decode(decoder, rows, sampling, memory_mb)


def decoder_of(model: LoraModel, compiled: bool) -> "TokenDecoder":
    return (CompiledDecoder if compiled else CausalDecoder)(model)


class TokenDecoder(decoding.Decoder[TokenRow]):
    def __init__(self, model: LoraModel, token_bytes: int) -> None:
        self.model, self.context, self.token_bytes = model, model.context, token_bytes
        self.vocabulary, self.processors = len(model.embedding.weight), (self._ban,)
        self.unwritten = sorted(
            {*model.tokenizer.all_special_ids, *range(len(model.tokenizer), self.vocabulary)} - {model.end}
        )

    def prefix_length(self, row: TokenRow) -> int:
        return len(row.tokens)

    def _ban(self, rows: Sequence[TokenRow], logits: Tensor) -> None:
        logits[:, self.unwritten] = -torch.inf
        for row, line in zip(rows, logits, strict=True):
            row.adjust(line)


class CompiledDecoder(TokenDecoder):
    """Each row has a cache of its own, so it can join a running batch, go back, or read many tokens in a step.

    Memory is the limit on a lone row's step, so a few more tokens cost little. It reads a guess at what comes next,
    and keeps those logits for as long as the row's own sampling bears the guess out. The text is the same without.
    """

    most_rows = 48  # beyond which a product gains no more

    def __init__(self, model: LoraModel) -> None:
        self.network, self.reach = model.compiled(), 0  # the length of the last guess
        super().__init__(model, self.network.token_bytes)

    def prefill(self, rows: Sequence[TokenRow], capacity: int) -> Tensor:
        """Rows that begin alike are read once."""
        self.texts, self.guessed = [self.network.text(self._capacity(row)) for row in rows], list[Tensor]()
        alike = defaultdict(list)
        for row, text in zip(rows, self.texts, strict=True):
            row.slide(self.context)
            alike[tuple(row.tokens[:-1])].append(text)
        for tokens, texts in alike.items():
            if len(texts) > 1 and len(tokens) >= SHARED:
                self.network.begin(texts, list(tokens))
        return self.step(rows)

    def _capacity(self, row: TokenRow) -> int:
        return min(len(row.tokens) + decoding.room_for(row), self.context)

    def admit(self, row: TokenRow, budget: int) -> bool:
        held = sum(text.cache.nbytes for text in self.texts)
        if fits := held + self._capacity(row) * self.token_bytes <= budget:
            self.texts.append(self.network.text(self._capacity(row)))
        return fits

    def step(self, rows: Sequence[TokenRow]) -> Tensor:
        for row in rows:
            row.hurry()
            row.slide(self.context)
        if len(rows) == 1:
            return self._step_alone(rows[0], self.texts[0])
        self.guessed = []
        return self.network.read([(t, t.rewind(row.tokens), 1) for row, t in zip(rows, self.texts, strict=True)])

    def _step_alone(self, row: TokenRow, text: Text) -> Tensor:
        """`guessed` has the logits that follow the last few of the text's tokens."""
        tokens, ahead = row.tokens, len(text.tokens) - len(row.tokens)
        if 0 <= ahead < len(self.guessed) and text.tokens[: len(tokens)] == tokens:
            self.guessed = self.guessed[-1 - ahead :]
        else:
            most = max(SURE, 2 * self.reach + 1 if tokens[: len(text.tokens)] == text.tokens else 0)
            self.reach = len(guess := row.guess(min(most, GUESSED, self.context - len(tokens))))
            self.guessed = list(self.network.read([(text, text.rewind(tokens) + guess, 1 + len(guess))]))
        return self.guessed.pop(0)[None]

    def drop(self, at: int, last: int) -> None:
        self.texts[at] = self.texts[last]
        self.texts.pop()


class CausalDecoder(TokenDecoder):
    """Through transformers. Rows are padded at the left, so that all write to the same column of the cache.

    What a row withdraws is masked as padding is, so going back costs nothing.
    """

    def __init__(self, model: LoraModel) -> None:
        super().__init__(model, model.cache_bytes)

    def prefill(self, rows: Sequence[TokenRow], capacity: int) -> Tensor:
        for row in rows:
            row.withdrawn = 0
            row.slide(self.context)
        width, device = max(len(row.tokens) for row in rows), self.model.device
        padding = torch.tensor([width - len(row.tokens) for row in rows], device=device)
        self.cache, self.column = self.model.cache(capacity), 0
        self.mask = torch.arange(capacity, device=device) >= padding[:, None]
        tokens = torch.tensor([[self.model.start] * (width - len(row.tokens)) + row.tokens for row in rows])
        for part in tokens.split(max(1, decoding.PREFILL_TOKENS // len(rows)), 1):
            logits = self._read(part)
        return logits

    def step(self, rows: Sequence[TokenRow]) -> Tensor | None:
        for row, seen in zip(rows, self.mask, strict=False):
            if row.withdrawn:
                seen[seen[: self.column].nonzero()[-row.withdrawn :]] = False
                row.withdrawn = 0
        self._close_gaps(len(rows))
        # A row slides at a length of its own, whatever its batch, because no row is longer than the cache.
        full = self.column + 1 >= self.mask.shape[1]
        return None if full else self._read(torch.tensor([row.tokens[-1:] for row in rows]))

    def _close_gaps(self, count: int) -> None:
        """Masked columns fill the cache, and attention reads them. A key keeps its position wherever it is put."""
        seen = self.mask[:count, : self.column]
        if (width := int(seen.sum(1).max())) + GAPS <= self.column:
            columns = seen.to(torch.uint8).argsort(dim=1, stable=True)[:, self.column - width :]
            self.cache.keep(columns)
            self.mask[:count, :width], self.mask[:count, width:] = seen.gather(1, columns), True
            self.column = width

    def drop(self, at: int, last: int) -> None:
        self.cache.move(last, at)
        self.mask[at] = self.mask[last]

    def _read(self, tokens: Tensor) -> Tensor:
        self.column += tokens.shape[1]
        mask = self.mask[: len(tokens), : self.column]
        return self.model.outputs(self.model.embed(tokens), mask, self.cache, logits_to_keep=1)[:, -1]
