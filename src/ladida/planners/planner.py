"""The diffusion planner: given a layout, it draws a vector and a length for each open slot."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ladida.planners import diffusion
from ladida.planners.denoiser import Denoiser
from ladida.planners.layouts import place_width, places
from ladida.planners.prior import Prior
from ladida.plans import Plan, open_slots
from ladida.randomness import generator
from ladida.settings import AdapterSettings
from ladida.training.loop import Stage

BATCH_SLOTS = 640
SAMPLING_SLOTS = 4096

Example = tuple[Tensor, Tensor]  # content [S, C], which is [vector | log length], and places [S, F]


def example(plan: Plan) -> Example:
    content = np.concatenate([plan.vectors, np.log(np.maximum(plan.lengths, 1))[:, None]], 1, dtype=np.float32)
    return torch.from_numpy(content[open_slots(plan.layout)]), torch.from_numpy(places(plan.layout, plan.vectors))


class Planner(nn.Module):
    def __init__(self, settings: AdapterSettings, device: torch.device) -> None:
        super().__init__()
        self.settings, self.device = settings, device
        channels, features = settings.latent_width + 1, place_width(settings.latent_width)
        self.prior = Prior(channels, features)
        self.denoiser = Denoiser(channels, features, settings.planner_width, settings.planner_depth).to(device)

    def stage(self, train: Sequence[Plan], valid: Sequence[Plan], seed: int) -> Stage:
        """Fits the prior, and returns the training of the network."""
        seen, held_out = (
            sorted((example(plan) for plan in plans if open_slots(plan.layout)), key=lambda pair: len(pair[0]))
            for plans in (train, valid)
        )
        self.prior.fit(seen)
        ends = np.cumsum([len(content) for content, _ in seen])
        held_ends = np.cumsum([len(content) for content, _ in held_out])

        def validate() -> float:
            losses = [self.loss(held_out, held_ends, generator(0, "planner check", at)) for at in range(24)]
            return float(torch.stack(losses).mean())

        return Stage(
            "planner",
            self.denoiser,
            lambda step: self.loss(seen, ends, generator(seed, "planner", step)),
            validate,
            self.settings.planner_learning_rate,
            share=0.1,
            check_every=200,
            weight_decay=0.05,
            average=0.99,
        )

    def loss(self, examples: Sequence[Example], ends: np.ndarray, rng: np.random.Generator) -> Tensor:
        content, place = _batch(examples, ends, self.settings.planner_window, rng)
        count, slots, channels = content.shape
        x, given = self.prior.standardise(content, place), _given(slots, rng)
        mean, noise = self.prior.condition(x, self.prior.noise(rng, count, slots), given)
        t = torch.from_numpy(rng.random((count, 1, 1), np.float32)) ** 0.7 * math.pi / 2
        noised, v = diffusion.diffuse(x - mean, noise, t)
        predicted = self.denoiser(*(y.to(self.device) for y in (noised, mean, given, place, t)))
        return (predicted - v.to(self.device)).square().sum() / (count * int((~given).sum()) * channels)

    @torch.inference_mode()
    def fill(self, x: Tensor, given: Tensor, place: Tensor, noise: Tensor, network: bool = True) -> Tensor:
        """Draws the slots of standardised `x` [B, S, C] that are not `given` [S], and keeps those that are."""
        mean, noise = self.prior.condition(x, noise, given)
        if not network:
            return mean + noise
        known = [y.to(self.device) for y in (mean, given, place)]

        def denoiser(x: Tensor, t: float) -> Tensor:
            return self.denoiser(x, *known, x.new_full((len(x), 1, 1), t))

        times = diffusion.schedule(self.settings.diffusion_steps)
        return mean + diffusion.sample(denoiser, noise.to(self.device), times).cpu()

    def sample(self, blanks: Sequence[Plan], longest: int, network: bool = True) -> list[Plan]:
        """Fills the open slots of each plan from its own seed and index. Without `network`, by the prior alone."""
        by_size = defaultdict(list)
        for at, plan in enumerate(blanks):
            by_size[len(open_slots(plan.layout))].append(at)
        plans = list(blanks)
        for slots, members in by_size.items():
            step = max(1, SAMPLING_SLOTS // max(slots, 1))
            for batch in (members[at : at + step] for at in range(0, len(members) * bool(slots), step)):
                for at, content in zip(batch, self._content([blanks[at] for at in batch], network), strict=True):
                    vectors, lengths = plans[at].vectors.copy(), plans[at].lengths.copy()
                    vectors[open_slots(plans[at].layout)] = content[:, :-1]
                    lengths[open_slots(plans[at].layout)] = np.exp(content[:, -1].clip(0, math.log(longest)))
                    plans[at] = replace(plans[at], vectors=vectors, lengths=lengths)
        return plans

    def _content(self, blanks: Sequence[Plan], network: bool) -> np.ndarray:
        """A long plan is drawn window by window, each given some of the first window and the latest slots."""
        place = torch.stack([torch.from_numpy(places(plan.layout, plan.vectors)) for plan in blanks])
        rngs = [generator(plan.seed or 0, "plan", plan.index) for plan in blanks]
        x = torch.zeros(*place.shape[:2], len(self.prior.scale))
        window, done = self.settings.planner_window, 0
        while done < x.shape[1]:
            recent = range(max(0, done - window // 6), done)
            shown = [*(at * (window - len(recent)) // len(recent) for at in range(len(recent))), *recent]
            chosen = [*shown, *range(done, min(x.shape[1], done + window - len(shown)))]
            noise = torch.cat([self.prior.noise(rng, 1, len(chosen)) for rng in rngs])
            given = torch.arange(len(chosen)) < len(shown)
            x[:, chosen] = self.fill(x[:, chosen], given, place[:, chosen], noise, network)
            done = chosen[-1] + 1
        return self.prior.restore(x, place).numpy()


def _batch(examples: Sequence[Example], ends: np.ndarray, window: int, rng: np.random.Generator) -> Example:
    """Windows of one size from documents of like length. `examples` is sorted, and `ends` sums their slots."""
    centre = int(np.searchsorted(ends, rng.integers(ends[-1]), side="right"))
    count = math.ceil(BATCH_SLOTS / min(window, len(examples[centre][0])))
    reach = max(2, len(examples) // 16)
    picks = [examples[at] for at in rng.integers(max(0, centre - reach), min(len(examples), centre + reach), count)]
    size = min(window, *(len(content) for content, _ in picks))
    # Starts overshoot both ends, so that openings and endings are seen as often as middles.
    starts = [int(np.clip(rng.integers(-size // 2, len(x) - size // 2 + 1), 0, len(x) - size)) for x, _ in picks]
    content, place = ([p[part][at : at + size] for p, at in zip(picks, starts, strict=True)] for part in (0, 1))
    return torch.stack(content), torch.stack(place)


def _given(slots: int, rng: np.random.Generator) -> Tensor:
    """Which slots are shown clean: none, a beginning, all but a gap, or a scattering. One is always left to draw."""
    at, (start, stop) = np.arange(slots), np.sort(rng.integers(slots, size=2))
    patterns = [at < 0, at < start, (at < start) | (at > stop), (rng.random(slots) < rng.random()) & (at != stop)]
    return torch.from_numpy(patterns[rng.choice(4, p=[0.6, 0.2, 0.1, 0.1])])
