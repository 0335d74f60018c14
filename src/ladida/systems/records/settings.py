"""The settings of `records`. docs/guides/records.md explains them."""

from dataclasses import dataclass

from ladida.core.settings import named, ranged, switch
from ladida.systems.facts.settings import SIZES, FactsSettings


@dataclass(frozen=True)
class RecordsSettings(FactsSettings):
    size: str = named("medium", *SIZES, shape=True)
    backbone: str = named(SIZES["medium"].backbone, shape=True)
    draw_notes: bool = switch(True)
    check: bool = switch(False)
    fields: str = named("all", shape=True)
    rewrites: int = ranged(4, 0, 100)
