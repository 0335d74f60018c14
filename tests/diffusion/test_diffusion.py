import math

import numpy as np
import pytest
import torch

from ladida.diffusion import process as diffusion
from ladida.diffusion.prior import DECAY, Prior
from ladida.systems.adapters.settings import AdapterSettings

GAUSSIANS = pytest.mark.parametrize(("mean", "deviation"), [(0, 1), (2, 0.5), (-1, 1.6)])


def exact(mean, deviation):
    def denoiser(x, t):
        cos, sin = math.cos(t), math.sin(t)
        departure = (x - cos * mean) / (cos**2 * deviation**2 + sin**2)
        return cos * sin * departure - sin * (mean + cos * deviation**2 * departure)

    return denoiser


@GAUSSIANS
def test_the_sampler_returns_a_gaussian_with_its_exact_denoiser(mean, deviation):
    noise = torch.randn(200_000, generator=torch.Generator().manual_seed(0))
    x = diffusion.sample(exact(mean, deviation), noise, diffusion.schedule(AdapterSettings().diffusion_steps))
    assert x.mean() == pytest.approx(mean, abs=0.015)
    assert x.var() == pytest.approx(deviation**2, rel=0.015)


@GAUSSIANS
@pytest.mark.parametrize(
    ("steps", "kind", "eta"), [(250, "linear", 0), (250, "cosine", 0), (250, "linear", 0.5), (1000, "linear", 1)]
)
def test_ddim_and_ddpm_return_a_gaussian_with_its_exact_denoiser(mean, deviation, steps, kind, eta):
    rng = torch.Generator().manual_seed(0)
    noise, times = torch.randn(20_000, generator=rng), diffusion.schedule(steps, kind)
    x = diffusion.ddim(exact(mean, deviation), noise, times, eta, lambda: torch.randn(20_000, generator=rng))
    assert x.mean() == pytest.approx(mean, abs=0.04)
    assert x.var() == pytest.approx(deviation**2, rel=0.06)
    kept = float(torch.corrcoef(torch.stack([x, noise]))[0, 1])  # of the starting noise
    assert kept > 0.9999 if eta == 0 else kept < (0.05 if eta == 1 else 0.5)


def test_the_linear_schedule_has_ddpms_betas_and_a_step_at_eta_1_its_posterior():
    times = diffusion.schedule(1000, "linear")
    kept = np.cos(times[::-1]) ** 2
    betas = 1 - kept[1:] / kept[:-1]
    assert np.allclose(betas, np.linspace(1e-4, 0.02, 1000))
    level, (x, data, fresh) = 400, torch.tensor([0.3, -1.2, 0.8], dtype=torch.float64)
    beta, now, before = betas[level - 1], kept[level], kept[level - 1]
    mean = (before**0.5 * beta * data + (1 - beta) ** 0.5 * (1 - before) * x) / (1 - now)

    def denoiser(x, t):
        return diffusion.velocity(x, data, x.new_tensor(t))

    found = diffusion.ddim(denoiser, x, times[1000 - level : 1002 - level], 1, lambda: fresh)
    assert float(found) == pytest.approx(float(mean + (beta * (1 - before) / (1 - now)) ** 0.5 * fresh))


def test_predictions_of_v_and_of_the_data_convert_into_each_other():
    data, noise, t = torch.rand(3, 100, generator=torch.Generator().manual_seed(0), dtype=torch.float64) * 1.5
    x, v = diffusion.diffuse(data, noise, t)
    assert torch.allclose(diffusion.estimate(x, v, t), data)
    assert torch.allclose(diffusion.velocity(x, data, t), v)
    errors = torch.tensor([1.0, -3.0])
    assert [float(diffusion.loss(errors, errors * 0, norm)) for norm in ("l2", "l1")] == [5, 2]


def test_v_is_the_derivative_of_the_noised_data():
    data, noise, t = torch.tensor([[1.5], [-0.3], [0.7]], dtype=torch.float64)
    slope = (diffusion.diffuse(data, noise, t + 1e-6)[0] - diffusion.diffuse(data, noise, t - 1e-6)[0]) / 2e-6
    assert float(diffusion.diffuse(data, noise, t)[1]) == pytest.approx(float(slope))


def shaped():
    prior = Prior(2, 1)
    prior.far, prior.near = torch.tensor([0.4, 0.0]), torch.tensor([0.2, 0.5])
    return prior


def test_the_prior_recovers_what_made_the_data():
    x = 3 + 2 * shaped().noise(np.random.default_rng(0), 3000, 25)
    fitted = Prior(2, 1)
    fitted.fit([(document, torch.ones(25, 1)) for document in x])
    found = torch.stack([fitted.slope[0], fitted.scale, fitted.far, fitted.near])
    assert torch.allclose(found, torch.tensor([[3, 3], [2, 2], [0.4, 0], [0.2, 0.5]]), atol=0.05)


@pytest.mark.parametrize("slots", [1, 2, 5])
def test_the_prior_fits_short_and_constant_documents(slots):
    prior = Prior(2, 1)
    prior.fit([(torch.tensor([[0.0, value]] * slots), torch.ones(slots, 1)) for value in range(9)])
    assert prior.noise(np.random.default_rng(0), 2, 30).isfinite().all()


def test_given_slots_condition_the_prior_as_the_closed_form_says():
    prior, given = shaped(), torch.tensor([True, False])
    x = torch.full((50_000, 2, 2), 2.0)
    mean, noise = prior.condition(x, prior.noise(np.random.default_rng(0), 50_000, 2), given)
    correlation = prior.far + prior.near * DECAY
    assert torch.allclose(mean[0], torch.stack([x[0, 0], 2 * correlation]), atol=1e-5)
    assert torch.allclose(noise[:, 1].var(0), 1 - correlation**2, atol=0.02)
    assert not noise[:, 0].any()
