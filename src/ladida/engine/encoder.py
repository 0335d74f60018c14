"""A frozen sentence-transformers model behind the embedding cache."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np
import torch

from ladida.core.hardware import autocast
from ladida.engine.pretrained import Pretrained, loading
from ladida.engine.vector_cache import VectorCache


class Encoder:
    """With a `pooling` (cls, mean or max), that takes the place of all that the model has after its transformer.

    If it is `rough`, a CPU multiplies in eight bits where it can.
    """

    def __init__(
        self,
        source: Pretrained,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
        pooling: str | None = None,
        rough: bool = False,
    ) -> None:
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.sentence_transformer.modules import Pooling

        self.device, self.dtype = device, dtype
        self.namespace = f"sentences {source.revision} {dtype}" + (f" {pooling}" if pooling else "")
        with loading(source, "a sentence encoder"):
            self.model = SentenceTransformer(
                str(source.folder),
                device=str(device),
                trust_remote_code=False,
                model_kwargs={"use_safetensors": True, "dtype": torch.float32},
            )
            if pooling:
                modules = [self.model[0], Pooling(self.model[0].get_embedding_dimension(), pooling)]
                self.model = SentenceTransformer(modules=modules, device=str(device))
        self.batch = 32 if device.type == "cpu" else 256
        if rough and device.type == "cpu":
            self._round()

    def _round(self) -> None:
        from ladida.engine import matrices
        from ladida.engine.compiled import linear, products

        if products.NAME:
            matrices.tune(self.model, torch.float32)
            linear.round_matrices(self.model)
            self.namespace, self.batch = f"{self.namespace} int8", 8  # few rows fill those kernels, and pad less

    def fits(self, text: str) -> bool:
        """Whether the model reads all of `text`. It would drop the end of a longer one without a word."""
        window = self.model.max_seq_length
        if window is None or len(text.encode()) + 8 < window:  # a token is at least a byte
            return True
        return len(self.model.tokenizer(text, verbose=False)["input_ids"]) <= window

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """One float32 row for each of one or more texts."""
        with closing(VectorCache(self.namespace)) as cache:
            return cache.fill(texts, self.encode)

    def encode(self, texts: list[str]) -> np.ndarray:
        """`embed`, past the cache."""
        with autocast(self.device, self.dtype):
            return self.model.encode(texts, batch_size=self.batch, show_progress_bar=False)
