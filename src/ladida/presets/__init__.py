"""Presets: each joins a planner to a writer and lists its training stages."""

from ladida.presets.default import Default
from ladida.presets.flat import Flat
from ladida.presets.preset import Preset

PRESETS: dict[str, type[Preset]] = {"default": Default, "flat": Flat}
