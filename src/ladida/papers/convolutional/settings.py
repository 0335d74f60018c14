"""The convolutional presets' settings.

The defaults are the full size; docs/papers/outlines.md says what each does."""

from dataclasses import dataclass

from ladida.core.settings import Settings, named, ranged, switch
from ladida.documents.outlines import METHODS

WIDTHS = (1, 1, 1, 1, 1.5, 1.5, 2)  # of the decoder's blocks, in units of `width`; further blocks are as the last


@dataclass(frozen=True)
class ConvSettings(Settings):
    temperature: float = ranged(0.8, 0, 10)
    top_p: float = ranged(1.0, 1e-6, 1)
    top_k: int = ranged(10, 0, 1 << 20)
    min_words: int = ranged(150, 1, 100_000)
    vocabulary: int = ranged(65536, 8, 1 << 20, shape=True)
    embedding: int = ranged(256, 8, 4096, shape=True)
    encoder_width: int = ranged(128, 4, 8192, shape=True)
    width: int = ranged(512, 8, 8192, shape=True)
    depth: int = ranged(7, 1, 48, shape=True)
    tied_embeddings: bool = switch(False, shape=True)
    layer_norm: bool = switch(False, shape=True)
    decoder_window: int = ranged(1024, 16, 8192)
    dropout: float = ranged(0.2, 0, 0.9)
    batch_tokens: int = ranged(4096, 16, 1 << 20)
    writer_learning_rate: float = ranged(8e-4, 0, 1e30)

    @property
    def encoder_widths(self) -> list[int]:
        return [self.encoder_width, self.encoder_width, self.width]

    @property
    def decoder_widths(self) -> list[int]:
        return [round(self.width * WIDTHS[min(block, len(WIDTHS) - 1)]) for block in range(self.depth)]

    @property
    def overlap(self) -> int:
        """The tokens of one decoder window that the next reads again."""
        return self.decoder_window // 8


@dataclass(frozen=True)
class OutlineConvSettings(ConvSettings):
    method: str = named("sumbasic", *METHODS, shape=True)
    min_sentences: int = ranged(5, 1, 10_000)
    encoder_window: int = ranged(1024, 8, 8192)
    planner_learning_rate: float = ranged(8e-4, 0, 1e30)
    generated_share: float = ranged(0.0, 0, 1)
    copy_sentences: bool = switch(False, shape=True)
    coverage_weight: float = ranged(0.0, 0, 100)


@dataclass(frozen=True)
class HierarchicalSettings(OutlineConvSettings):
    hierarchy: str = named("sentences", "sentences", "product", shape=True)
