"""The diffusion planner: given a layout, it draws a vector and a length for each open slot."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ladida.core.randomness import generator
from ladida.diffusion import process as diffusion
from ladida.diffusion.prior import Prior
from ladida.plans.plan import Plan, open_slots
from ladida.systems.adapters.settings import AdapterSettings
from ladida.systems.default.denoiser import Denoiser
from ladida.systems.default.layouts import place_width, places
from ladida.training.loop import Stage

BATCH_SLOTS = 640
SAMPLING_SLOTS = 4096

Example = tuple[Tensor, Tensor]  # content [S, C], which is [vector | log length], and places [S, F]


def content_of(vectors: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([vectors, np.log(np.maximum(lengths, 1))[:, None]], 1, dtype=np.float32)


def example(plan: Plan) -> Example:
    content = content_of(plan.vectors, plan.lengths)[open_slots(plan.layout)]
    return torch.from_numpy(content), torch.from_numpy(places(plan.layout, plan.vectors, plan.label))


class DiffusionPlanner(nn.Module):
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
    def fill(self, x: Tensor, given: Tensor, place: Tensor, noise: Tensor, steps: int) -> Tensor:
        """Draws the slots of standardised `x` [B, S, C] that are not `given` [S]. With no `steps`, the prior does."""
        mean, noise = self.prior.condition(x, noise, given)
        if not steps:
            return mean + noise
        known = [y.to(self.device) for y in (mean, given, place)]

        def denoiser(x: Tensor, t: float) -> Tensor:
            return self.denoiser(x, *known, x.new_full((len(x), 1, 1), t))

        return mean + diffusion.sample(denoiser, noise.to(self.device), diffusion.schedule(steps)).cpu()

    def sample(self, blanks: Sequence[Plan], longest: int, steps: int) -> list[Plan]:
        """Fills in what is NaN in each plan, from its own seed and index. With no `steps`, by the prior alone."""
        examples, alike = [example(plan) for plan in blanks], defaultdict(list)
        for at, (content, _) in enumerate(examples):
            alike[content[:, 0].isnan().numpy().tobytes()].append(at)
        plans = list(blanks)
        for pattern, members in alike.items():
            step = max(1, SAMPLING_SLOTS // max(len(pattern), 1))
            for batch in (members[at : at + step] for at in range(0, len(members) if pattern else 0, step)):
                known, place = (np.stack([examples[at][part].numpy() for at in batch]) for part in (0, 1))
                rngs = [generator(blanks[at].seed or 0, "plan", blanks[at].index) for at in batch]
                for at, drawn in zip(batch, self.draw(known, place, rngs, steps, self.settings.focus), strict=True):
                    vectors, lengths = plans[at].vectors.copy(), plans[at].lengths.copy()
                    vectors[open_slots(plans[at].layout)] = drawn[:, :-1]
                    lengths[open_slots(plans[at].layout)] = np.exp(drawn[:, -1].clip(0, math.log(longest)))
                    plans[at] = replace(plans[at], vectors=vectors, lengths=lengths)
        return plans

    def draw(
        self, content: np.ndarray, places: np.ndarray, rngs: Sequence[np.random.Generator], steps: int, focus: float = 1
    ) -> np.ndarray:
        """Draws the slots of `content` [B, S, C] that are NaN, the same in each row. A NaN length alone is the usual.

        A long plan is drawn window by window, each given some of the first window and the latest slots. What all
        its vectors share is then multiplied by `focus`, since the writer loses some of it.
        """
        place, known = torch.from_numpy(places), torch.from_numpy(~np.isnan(content[0, :, 0]))
        x = self.prior.standardise(torch.from_numpy(content), place).nan_to_num()
        window, done = self.settings.planner_window, 0
        while done < x.shape[1]:
            recent = range(max(0, done - window // 6), done)
            shown = [*(at * (window - len(recent)) // len(recent) for at in range(len(recent))), *recent]
            chosen = [*shown, *range(done, min(x.shape[1], done + window - len(shown)))]
            noise = torch.cat([self.prior.noise(rng, 1, len(chosen)) for rng in rngs])
            if not (given := known[chosen] | (torch.arange(len(chosen)) < len(shown))).all():
                x[:, chosen] = self.fill(x[:, chosen], given, place[:, chosen], noise, steps)
            done = chosen[-1] + 1
        x[..., :-1] += (focus - 1) * x[..., :-1].mean(1, keepdim=True)
        return np.where(np.isnan(content), self.prior.restore(x, place).numpy(), content)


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
