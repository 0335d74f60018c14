"""LADIDA's planner (section 3.3): diffusion over all of a document's slots, its end among them.

It sees standardised vectors, never text. The slots are BOD, the sentences, EOD and padding.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ladida.core.hardware import autocast
from ladida.core.randomness import generator
from ladida.core.settings import Settings, named, ranged, switch
from ladida.diffusion import process as diffusion
from ladida.diffusion.prior import Prior
from ladida.documents.units import SENTENCE
from ladida.papers.ladida.denoiser import Transformer
from ladida.plans.plan import Plan, Request, Slot
from ladida.training.batching import leading
from ladida.training.loop import Stage

SAMPLING_SLOTS = 4096
CHECKS = 8  # batches in a validation
FAINTEST = 0.1  # the least spread that a diffused axis is taken to have
CORRELATED_SLOTS = 20_000  # sentences, on which the noise's correlations are measured


@dataclass(frozen=True)
class PlannerSettings(Settings):
    """docs/papers/ladida.md says what each does."""

    encoder: str = named("sentence-transformers/all-mpnet-base-v2", shape=True)
    pooling: str = named("own", "own", "cls", "mean", "max", shape=True)
    max_sentences: int = ranged(256, 1, 8192, shape=True)
    padding: str = named("zeros", "zeros", "eod", shape=True)
    planner_width: int = ranged(768, 8, 8192, shape=True)
    planner_depth: int = ranged(12, 1, 96, shape=True)
    planner_components: int = ranged(0, 0, 8192, shape=True)
    prediction: str = named("x0", "x0", "v", shape=True)
    schedule: str = named("linear", "linear", "cosine", shape=True)
    self_conditioning: bool = switch(True, shape=True)
    correlated_noise: bool = switch(False, shape=True)
    loss: str = named("l2", "l2", "l1")
    sampler: str = named("ddim", "ddim", "ddpm", "adams")
    eta: float = ranged(0.0, 0, 1)
    diffusion_steps: int = ranged(250, 2, diffusion.LEVELS)
    planner_learning_rate: float = ranged(1e-4, 0, 1e30)
    planner_batch: int = ranged(16, 1, 1 << 16)
    planner_average: float = ranged(0.9999, 0, 1)
    planner_share: float = ranged(0.4, 0.01, 0.9)

    @property
    def sampling_steps(self) -> int:
        return diffusion.LEVELS if self.sampler == "ddpm" else self.diffusion_steps


def has_end(plan: Plan) -> bool:
    """Whether the planner drew an EOD. Without one, a plan's last slot is left open, as if more were to follow."""
    return not plan.layout or plan.layout[-1].separator != " "


class LatentPlanner(nn.Module):
    """With `planner_components`, only that many principal axes are diffused, and the others are Gaussian.

    With `correlated_noise`, noise is as alike from slot to slot as the corpus's vectors are. A small network learns
    what a sentence is like long before it learns to look at another slot.
    """

    axes: Tensor  # [W, W]: the principal axes as rows, the widest first
    spreads: Tensor

    def __init__(self, settings: PlannerSettings, width: int, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__()
        self.settings, self.device, self.dtype = settings, device, dtype
        self.slots, self.channels = settings.max_sentences + 2, min(settings.planner_components or width, width)
        rest = width if self.channels < width else 0
        self.register_buffer("axes", torch.eye(rest))
        self.register_buffer("spreads", torch.ones(rest))
        self.network = Transformer(self.slots, self.channels, settings.planner_width, settings.planner_depth).to(device)
        sizes = {"diffused": self.channels, "rest": width - self.channels} if settings.correlated_noise else {}
        self.priors: Any = nn.ModuleDict({name: Prior(size, 1) for name, size in sizes.items() if size})
        # Every channel of EOD is `mark`, and of BOD `-mark`: twice as far out as a sentence, and more if they are few.
        self.mark = max(2.0, 12 / self.channels**0.5)
        self.levels = torch.tensor(diffusion.schedule(diffusion.LEVELS, settings.schedule)[:-1])

    def fit(self, documents: Sequence[np.ndarray]) -> None:
        """Finds the principal axes and the noise's correlations, if they are needed."""
        if len(self.axes):
            chunks = (np.concatenate(documents[at : at + 256]) for at in range(0, len(documents), 256))
            covariance = sum((x := torch.from_numpy(chunk)).T @ x for chunk in chunks) / sum(map(len, documents))
            variances, axes = torch.linalg.eigh(torch.as_tensor(covariance).double())
            self.axes, self.spreads = axes.T.flip(0).float(), variances.flip(0).clamp(min=0).sqrt().float()
            self.spreads[: self.channels].clamp_(min=FAINTEST)
        for name, prior in self.priors.items():
            rows = map(torch.from_numpy, leading(documents, len, CORRELATED_SLOTS))
            axes = slice(self.channels) if name == "diffused" else slice(self.channels, None)
            prior.fit([(x @ self.axes[axes].T if len(self.axes) else x, torch.ones(len(x), 1)) for x in rows])

    def _noise(self, rng: np.random.Generator, count: int, slots: int, name: str = "diffused") -> Tensor:
        """[count, slots, C] on the diffused axes, or on the `rest`."""
        if name in self.priors:
            return self.priors[name].noise(rng, count, slots)
        channels = self.channels if name == "diffused" else len(self.axes) - self.channels
        return torch.from_numpy(rng.standard_normal((count, slots, channels), np.float32))

    def narrow(self, vectors: np.ndarray) -> Tensor:
        """[U, C]: what is diffused of `vectors` [U, W]."""
        x = torch.from_numpy(vectors)
        return x @ self.axes[: self.channels].T / self.spreads[: self.channels] if len(self.axes) else x

    def widen(self, x: Tensor, rng: np.random.Generator) -> np.ndarray:
        if len(self.axes):
            x = torch.cat([x, self._noise(rng, 1, len(x), "rest")[0]], 1) * self.spreads @ self.axes
        return x.numpy().copy()

    def frame(self, documents: Sequence[Tensor]) -> Tensor:
        """[B, S, C]: each document between BOD and EOD, then padding."""
        padding = self.mark if self.settings.padding == "eod" else 0.0
        slots = torch.full((len(documents), self.slots, self.channels), padding)
        for row, x in zip(slots, documents, strict=True):
            row[0], row[1 : len(x) + 1], row[len(x) + 1] = -self.mark, x, self.mark
        return slots

    def cut(self, slots: Tensor) -> tuple[Tensor, bool]:
        """The sentences before the first EOD, at least one, and whether there was an EOD.

        A slot is EOD if it is nearer to that than to zero, which is both the padding and the sentences' mean. With no
        EOD, the plan ends where only padding follows, or else after `max_sentences`.
        """
        ends = (slots[2:].mean(1) > self.mark / 2).nonzero()
        if len(ends):
            return slots[1 : int(ends[0]) + 2], True
        filled = (slots[1:-1].square().mean(1) > 0.25).nonzero()
        return slots[1 : int(filled[-1]) + 2 if len(filled) else 2], False

    def stage(self, train: Sequence[np.ndarray], valid: Sequence[np.ndarray], seed: int) -> Stage:
        seen, held_out = ([self.narrow(vectors) for vectors in side] for side in (train, valid))

        def validate() -> float:
            losses = [self.loss(held_out, generator(0, "planner check", at)) for at in range(CHECKS)]
            return float(torch.stack(losses).mean())

        return Stage(
            "planner",
            self.network,
            lambda step: self.loss(seen, generator(seed, "planner", step)),
            validate,
            self.settings.planner_learning_rate,
            share=self.settings.planner_share,
            check_every=5000,
            average=self.settings.planner_average,
        )

    def loss(self, documents: Sequence[Tensor], rng: np.random.Generator) -> Tensor:
        """Eq. 3, on one random batch."""
        settings = self.settings
        data = self.frame([documents[at] for at in rng.integers(len(documents), size=settings.planner_batch)])
        t = self.levels[torch.from_numpy(rng.integers(diffusion.LEVELS, size=(len(data), 1, 1)))]
        data, noise, t = (y.to(self.device) for y in (data, self._noise(rng, len(data), self.slots), t))
        x, v = diffusion.diffuse(data, noise, t)
        earlier = torch.zeros_like(x)
        if settings.self_conditioning and rng.random() < 0.5:
            with torch.no_grad():
                earlier = diffusion.estimate(x, self._velocity(x, earlier, t), t)
        return diffusion.loss(self._predict(x, earlier, t), data if settings.prediction == "x0" else v, settings.loss)

    def _predict(self, x: Tensor, earlier: Tensor, t: Tensor) -> Tensor:
        with autocast(self.device, self.dtype):
            return self.network(x, earlier, t)

    def _velocity(self, x: Tensor, earlier: Tensor, t: Tensor) -> Tensor:
        predicted = self._predict(x, earlier, t)
        return diffusion.velocity(x, predicted, t) if self.settings.prediction == "x0" else predicted

    def sample(self, requests: Sequence[Request], space: str) -> list[Plan]:
        """Eq. 16 and 17. Every slot is a sentence here: which are headings is for the writer to say."""
        plans, step = [], max(1, SAMPLING_SLOTS // self.slots)
        for batch in (requests[at : at + step] for at in range(0, len(requests), step)):
            rngs = [generator(request.seed, "plan", request.index) for request in batch]
            for request, rng, slots in zip(batch, rngs, self._denoise(rngs), strict=True):
                x, ended = self.cut(slots)
                layout = (Slot(SENTENCE, 0, " "),) * (len(x) - 1) + (Slot(SENTENCE, 0, "\n" if ended else " "),)
                vectors, lengths = self.widen(x, rng), np.zeros(len(x), np.float32)
                plans.append(Plan("vectors", layout, vectors, lengths, space, seed=request.seed, index=request.index))
        return plans

    @torch.no_grad()
    def _denoise(self, rngs: Sequence[np.random.Generator]) -> Tensor:
        settings = self.settings
        earlier = torch.zeros(len(rngs), self.slots, self.channels, device=self.device)

        def fresh() -> Tensor:
            return torch.cat([self._noise(rng, 1, self.slots) for rng in rngs]).to(self.device)

        def denoiser(x: Tensor, angle: float) -> Tensor:
            v = self._velocity(x, earlier, t := x.new_full((len(x), 1, 1), angle))
            if settings.self_conditioning:
                earlier.copy_(diffusion.estimate(x, v, t))
            return v

        times = diffusion.schedule(settings.sampling_steps, settings.schedule)
        eta = 1 if settings.sampler == "ddpm" else settings.eta
        with autocast(self.device, self.dtype):  # around all steps, so that the weights are cast once
            if settings.sampler == "adams":
                return diffusion.sample(denoiser, fresh(), times).cpu()
            return diffusion.ddim(denoiser, fresh(), times, eta, fresh).cpu()
