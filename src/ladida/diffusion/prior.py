"""The best simple Gaussian model of plans, in closed form. The network learns only what it misses.

Each channel = what the layout predicts + a part shared by the document + a part shared by neighbours + the rest.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

DECAY = 0.6  # of the neighbours' part, per slot
LAGS = 20
MOST_SHARED = 0.95  # keeps every covariance well conditioned


class Prior(nn.Module):
    """Stays on the CPU."""

    slope: Tensor
    scale: Tensor
    far: Tensor
    near: Tensor

    def __init__(self, channels: int, features: int) -> None:
        super().__init__()
        self.register_buffer("slope", torch.zeros(features, channels))
        self.register_buffer("scale", torch.ones(channels))
        self.register_buffer("far", torch.zeros(channels))
        self.register_buffer("near", torch.zeros(channels))

    def fit(self, documents: Sequence[tuple[Tensor, Tensor]]) -> None:
        """From each document's content [S, C] and places [S, F]."""
        from scipy.optimize import nnls

        x, place = (torch.cat(column).double() for column in zip(*documents, strict=True))
        slope = torch.linalg.solve(place.T @ place + torch.eye(place.shape[1]), place.T @ x)
        rest = x - place @ slope
        self.slope, self.scale = slope.float(), rest.square().mean(0).sqrt().clamp(min=1e-3).float()
        rest /= self.scale
        owner = torch.arange(len(documents)).repeat_interleave(torch.tensor([len(x) for x, _ in documents]))
        design, correlations = np.zeros((LAGS, 2)), np.zeros((LAGS, x.shape[1]))
        for lag in range(1, LAGS + 1):  # least squares, each lag weighted by the pairs that it has
            products = (rest[lag:] * rest[:-lag])[owner[lag:] == owner[:-lag]]
            if weight := len(products) ** 0.5:
                design[lag - 1], correlations[lag - 1] = (weight, weight * DECAY**lag), weight * products.mean(0)
        shared = torch.tensor(np.array([nnls(design, channel)[0] for channel in correlations.T])).float()
        shared *= MOST_SHARED / shared.sum(1, keepdim=True).clamp(min=MOST_SHARED)
        self.far, self.near = shared[:, 0].clone(), shared[:, 1].clone()

    def standardise(self, content: Tensor, place: Tensor) -> Tensor:
        return (content - place @ self.slope) / self.scale

    def restore(self, x: Tensor, place: Tensor) -> Tensor:
        return x * self.scale + place @ self.slope

    def noise(self, rng: np.random.Generator, count: int, slots: int) -> Tensor:
        """[count, S, C] standardised plans."""
        far, near, own = torch.from_numpy(rng.standard_normal((3, count, slots, len(self.far)), np.float32))
        near = torch.linalg.cholesky(_closeness(slots)) @ near
        return self.far.sqrt() * far[:, :1] + self.near.sqrt() * near + (1 - self.far - self.near).sqrt() * own

    def condition(self, x: Tensor, noise: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
        """The mean of `x` once its `given` [S] slots are known, and `noise` narrowed to the spread around that mean.

        The noise follows Matheron's rule, and is zero in the given slots.
        """
        if not given.any():
            return torch.zeros_like(x), noise
        far, near = self.far[:, None, None], self.near[:, None, None]
        covariance = far + near * _closeness(len(given))[given] + (1 - far - near) * torch.eye(len(given))[given]
        gain = torch.cholesky_solve(covariance, torch.linalg.cholesky(covariance[:, :, given]))  # [C, given, S]
        mean, explained = (torch.einsum("bgc,cgs->bsc", y[:, given], gain) for y in (x, noise))
        return torch.where(given[:, None], x, mean), (noise - explained) * ~given[:, None]


def _closeness(slots: int) -> Tensor:
    at = torch.arange(slots)
    distance = (at[:, None] - at).abs()
    return DECAY**distance * (distance < 40)  # beyond lie denormal numbers, which are slow
