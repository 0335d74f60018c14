"""The diffusion maths, apart from networks and devices.

At angle t in [0, pi/2], x = cos(t) data + sin(t) noise. A denoiser predicts v = cos(t) noise - sin(t) data, which is
dx/dt (Salimans and Ho 2022). Where the data is distributed as the noise is, the best v is zero.
"""

import math
from collections.abc import Callable
from itertools import pairwise

from torch import Tensor


def diffuse(data: Tensor, noise: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
    """The noised x, and the v to be predicted from it."""
    return t.cos() * data + t.sin() * noise, t.cos() * noise - t.sin() * data


def schedule(steps: int) -> list[float]:
    """Angles from pure noise down to data."""
    return [math.pi / 2 * (1 - step / steps) for step in range(steps + 1)]


def sample(denoiser: Callable[[Tensor, float], Tensor], noise: Tensor, times: list[float]) -> Tensor:
    """Integrates dx/dt = v by the two-step Adams-Bashforth method.

    Stepping through a prediction of the data, as DDIM does, shrinks x by cos(step) each time. This does not.
    """
    x, earlier = noise, None
    for t, s in pairwise(times):
        slope = v = denoiser(x, t)
        if earlier is not None:
            slope = v + (v - earlier[0]) * (s - t) / (2 * (t - earlier[1]))
        x, earlier = x + (s - t) * slope, (v, t)
    return x
