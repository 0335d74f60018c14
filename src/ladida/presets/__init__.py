"""Presets: each joins a planner to a writer and lists its training stages."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points

from ladida.presets.preset import Preset
from ladida.settings import Settings, choice, plain

GROUP = "ladida.presets"  # of the entry points by which installed packages add their own
BUILT_IN = {
    "default": "default:Default",
    "flat": "flat:Flat",
    "ladida-cv": "ladida:ContextAndVector",
    "ladida-v": "ladida:VectorOnly",
    "ladida-c": "ladida:ContextOnly",
    "time-control": "time_control:TimeControl",
    "gpt2": "fine_tuned:FullyTuned",
    "opt-lora": "fine_tuned:LoraTuned",
    "outline": "outline:Outline",
    "outline-conv": "convolutional:OutlineConv",
    "outline-conv-ha": "convolutional:OutlineConvHierarchical",
    "prompt-conv": "convolutional:PromptConv",
}
registered: dict[str, type[Preset]] = {}


def find(name: object) -> type[Preset]:
    """The class of a preset. A model's folder gives only a name, so it can never choose what code is imported."""
    known = {entry.name: entry for entry in entry_points(group=GROUP)}
    known |= {key: EntryPoint(key, f"{__name__}.{target}", GROUP) for key, target in BUILT_IN.items()}
    name = choice("preset", name, [*known, *registered])
    return registered.get(name) or known[name].load()


def settings_for(changes: Mapping[str, object]) -> Settings:
    """The settings of the preset that `changes` names, or of the default, with the other changes made."""
    changes = {plain(key): value for key, value in changes.items() if value is not None}
    name = changes.pop("preset", Settings.preset)
    return find(name).Settings(preset=str(name).strip().lower()).updated(changes)
