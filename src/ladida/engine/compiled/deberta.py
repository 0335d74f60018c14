"""A frozen DeBERTa-v3's layers on the CPU, in eight bits. Texts lie end to end, so nothing is padded."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from ladida.engine.compiled import encoding, products
from ladida.engine.compiled.linear import aligned, pack, packed_bytes, together
from ladida.engine.compiled.simd import BLOCK


def suits(config: Any) -> bool:
    return bool(
        products.NAME
        and config.model_type == "deberta-v2"
        and getattr(config, "share_att_key", False)
        and config.relative_attention
        and set(config.pos_att_type) == {"c2p", "p2c"}
        and config.hidden_act == "gelu"
        and not getattr(config, "conv_kernel_size", 0)
        and config.hidden_size == BLOCK * config.num_attention_heads <= config.intermediate_size
        and not config.intermediate_size % BLOCK
    )


class Layers:
    """For texts of up to `longest` tokens. It keeps none of `encoder`'s own weights."""

    @torch.no_grad()
    def __init__(self, encoder: Any, longest: int) -> None:
        embeddings = encoder.get_rel_embedding()
        buckets = encoder.get_rel_pos(embeddings.new_empty(1, longest, 1))[0]
        # A block of keys may run past the end of the longest text.
        order = torch.cat([buckets[1:, 0].flip(0), buckets[0], buckets[0, -1].repeat(BLOCK + 17)])
        order = (order + len(embeddings) // 2).clamp(0, len(embeddings) - 1)
        self.longest, self._held = longest, list[Any]()
        self.layers = [self._layer(layer, embeddings, order) for layer in encoder.layer]

    def _matrix(self, *weights: Tensor) -> int:
        weight = torch.cat(weights)
        self._held.append(aligned(packed_bytes(weight)))
        pack(weight, None, self._held[-1])
        return self._held[-1].ctypes.data

    def _floats(self, *parts: Tensor) -> int:
        self._held.append(torch.cat([part.flatten() for part in parts]))
        return self._held[-1].data_ptr()

    def _layer(self, layer: Any, embeddings: Tensor, order: Tensor) -> encoding.Layer:
        own, up = layer.attention.self, layer.intermediate.dense
        projections = own.query_proj, own.key_proj, own.value_proj

        def closing(part: Any) -> tuple[int, int]:
            norm = part.LayerNorm
            return self._matrix(part.dense.weight), self._floats(part.dense.bias, norm.weight, norm.bias)

        return encoding.Layer(
            up.in_features,
            up.out_features,
            self.longest - 1,
            len(order),
            layer.output.LayerNorm.eps,
            self._floats(own.key_proj(embeddings)[order].T, own.query_proj(embeddings)[order].T),
            self._matrix(*(each.weight for each in projections)),
            self._floats(*(each.bias for each in projections)),
            *closing(layer.attention.output),
            self._matrix(up.weight),
            self._floats(up.bias),
            *closing(layer.output),
        )

    def states(self, embedded: Sequence[Tensor], depth: int) -> list[Tensor]:
        """Each text's [tokens, width], after `depth` layers."""
        batch = _Batch(embedded, self.layers[0])
        for layer in self.layers[:depth]:
            batch.attend(layer)
            batch.finish(layer)
        return list(batch.states.split(batch.lengths))

    def firsts(self, embedded: Sequence[Tensor]) -> Tensor:
        """The last state of each text's first token, for which the last layer needs only the others' keys."""
        batch, last = _Batch(self.states(embedded, len(self.layers) - 1), self.layers[0]), self.layers[-1]
        batch.attend(last, wanted=1)
        batch.states, batch.attended = batch.states[batch.starts], batch.attended[batch.starts]
        batch.finish(last)
        return batch.states


class _Batch:
    def __init__(self, embedded: Sequence[Tensor], w: encoding.Layer) -> None:
        self.states, self.lengths = torch.cat(list(embedded)).float(), [len(each) for each in embedded]
        if self.states.shape[1] != w.width or max(self.lengths) > w.middle + 1:  # the kernels check no bound
            raise ValueError(f"a text must have {w.width} channels and at most {w.middle + 1} tokens")
        self.starts = list(accumulate(self.lengths[:-1], initial=0))
        self.attended, self.wide = torch.empty_like(self.states), self.states.new_empty(len(self.states), 3 * w.width)
        room = max(4 * (max(self.lengths) + BLOCK) ** 2, 6 * products.MOST_ROWS * w.inner)
        self.rooms = [aligned(room) for _ in range(torch.get_num_threads())]

    def _share(self, count: int, work: Callable[[int, int, int], None]) -> None:
        """Each thread gets a run of `count` things, and its own scratch memory."""
        threads = min(count, len(self.rooms))
        ends = [count * at // threads for at in range(threads + 1)]
        together(lambda at: work(ends[at], ends[at + 1], self.rooms[at].ctypes.data), range(threads))

    def attend(self, w: encoding.Layer, wanted: int | None = None) -> None:
        def project(start: int, stop: int, room: int) -> None:
            x, out, outputs = self.states.data_ptr(), self.wide.data_ptr(), 3 * w.width
            products.linear(x, w.width, w.projection, out, outputs, room, start, stop, 0, outputs // BLOCK)

        def heads(first: int, last: int, room: int) -> None:
            for start, length in zip(self.starts, self.lengths, strict=True):
                text, out = self.wide[start].data_ptr(), self.attended[start].data_ptr()
                encoding.attend(w, text, length, wanted or length, first, last, out, room)

        self._share(len(self.states), project)
        self._share(w.width // BLOCK, heads)

    def finish(self, w: encoding.Layer) -> None:
        def rows(start: int, stop: int, room: int) -> None:
            encoding.finish(w, self.states.data_ptr(), self.attended.data_ptr(), start, stop, room)

        self._share(len(self.states), rows)
