"""The settings that `default`, `flat` and `outline` share. docs/guides/training.md explains each."""

from dataclasses import dataclass

from ladida.core.settings import Settings, named, ranged


@dataclass(frozen=True)
class AdapterSettings(Settings):
    """Of `default`. `flat` and `outline` take them too, so that one file serves all three."""

    temperature: float = ranged(0.62, 0, 10)
    top_p: float = ranged(1.0, 1e-6, 1)
    precision: str = named("auto", "auto", "float32", "bfloat16", "int8")
    backbone: str = named("distilbert/distilgpt2", shape=True)
    encoder: str = named("sentence-transformers/all-MiniLM-L6-v2", shape=True)
    latent_width: int = ranged(48, 2, 1024, shape=True)
    planner_width: int = ranged(128, 8, 2048, shape=True)
    planner_depth: int = ranged(4, 1, 48, shape=True)
    planner_window: int = ranged(96, 8, 1024)
    planner_learning_rate: float = ranged(3e-3, 0, 1e30)
    adapter_rank: int = ranged(64, 1, 1024, shape=True)
    writer_learning_rate: float = ranged(3e-3, 0, 1e30)
    batch_tokens: int = ranged(1024, 16, 1 << 20)
    span_tokens: int = ranged(192, 8, 4096)
    context_tokens: int = ranged(1024, 64, 32768)
    diffusion_steps: int = ranged(24, 2, 1000)
    repeat_penalty: float = ranged(0.0, 0, 10)
    rarity_bonus: float = ranged(0.0, 0, 2)
    focus: float = ranged(1.0, 0, 4)
    trust: float = ranged(0.8, 0, 1)
    subject_bonus: float = ranged(0.0, 0, 10)
    theme_bonus: float = ranged(0.0, 0, 10)
