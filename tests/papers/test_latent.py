import numpy as np
import pytest
import torch

from ladida.core.randomness import initialising
from ladida.papers.ladida.planner import LatentPlanner, PlannerSettings, has_end
from ladida.plans.plan import Request

CPU = torch.device("cpu")


def planner(width=40, **changes):
    settings = PlannerSettings(max_sentences=5, planner_width=16, planner_depth=1, diffusion_steps=5).updated(changes)
    with initialising(0):
        return LatentPlanner(settings, width, CPU, torch.float32)


@pytest.mark.parametrize("padding", ["zeros", "eod"])
def test_cutting_undoes_framing_at_every_length_even_under_noise(padding):
    made, rng = planner(padding=padding), torch.Generator().manual_seed(0)
    documents = [torch.randn(length, 40, generator=rng) for length in range(1, 6)]
    slots = made.frame(documents)
    assert slots.shape == (5, 7, 40)
    assert slots[0, :, 0].tolist() == [-2, documents[0][0, 0], 2, *[2 * (padding == "eod")] * 4]
    for document, row in zip(documents, slots + 0.3 * torch.randn(slots.shape, generator=rng), strict=True):
        found, ended = made.cut(row)
        assert ended
        assert torch.equal(found, row[1 : len(document) + 1])


def test_a_plan_with_no_eod_ends_at_its_padding_or_its_last_slot_and_is_never_empty():
    made = planner()
    for filled, length in [(7, 5), (4, 3), (0, 1)]:
        slots = torch.randn(7, 40, generator=torch.Generator().manual_seed(0))
        slots[filled:] = 0
        found, ended = made.cut(slots)
        assert (len(found), ended) == (length, False)
    assert len(made.cut(torch.full((7, 40), made.mark))[0]) == 1
    (plan,) = made.sample([Request(0, 0)], "space")  # untrained, it predicts zeros
    assert not has_end(plan)
    assert len(plan.layout) == len(plan.vectors) == len(plan.lengths) == 1


def test_undiffused_components_are_drawn_with_the_datas_covariance():
    rng, made = np.random.default_rng(0), planner(6, planner_components=2)
    data = (rng.standard_normal((20_000, 6)) @ rng.standard_normal((6, 6)) / 3).astype(np.float32)
    made.fit(np.split(data, 400))
    narrow = made.narrow(data)
    assert np.allclose(np.cov(narrow.numpy().T), np.eye(2), atol=0.01)
    drawn = made.widen(narrow, rng)
    assert np.allclose(np.cov(drawn.T), np.cov(data.T), atol=0.03)
    assert torch.allclose(made.narrow(drawn), narrow, atol=1e-3)


@pytest.mark.parametrize(("correlated", "components"), [(True, 4), (True, 0), (False, 4)])
def test_correlated_noise_makes_a_plans_sentences_as_alike_as_a_documents(correlated, components):
    rng = np.random.default_rng(0)
    made = planner(8, planner_components=components, prediction="v", correlated_noise=correlated)
    made.fit(list(np.float32(0.5**0.5) * sum(rng.standard_normal((2000, n, 8), np.float32) for n in (1, 5))))
    plans = made.sample([Request(0, index) for index in range(1500)], "space")  # untrained, it keeps its noise
    pairs = np.array([plan.vectors[:2] for plan in plans if len(plan.vectors) > 1])
    found = [np.corrcoef(pairs[:, 0, axis], pairs[:, 1, axis])[0, 1] for axis in range(8)]
    assert np.allclose(found, 0.5 * correlated, atol=0.12)

    noised = []
    made.network.register_forward_pre_hook(lambda module, given: noised.append(given[0][:, 1:3].detach()))
    for seed in range(40):
        made.loss([torch.zeros(5, made.channels)], np.random.default_rng(seed))
    in_training = torch.corrcoef(torch.cat(noised).transpose(0, 1).flatten(1))[0, 1]
    assert in_training == pytest.approx(0.5 * correlated, abs=0.08)


@pytest.mark.parametrize("changes", [{}, {"eta": 1, "schedule": "cosine"}, {"sampler": "adams", "prediction": "v"}])
def test_a_plan_depends_on_its_own_request_alone(changes):
    made = planner(**changes)
    torch.nn.init.normal_(made.network.write.weight, std=0.3, generator=torch.Generator().manual_seed(0))
    together = made.sample([Request(1, index) for index in range(4)], "space")
    (alone,) = made.sample([Request(1, 2)], "space")
    assert np.allclose(alone.vectors, together[2].vectors, atol=1e-3)
    assert not np.allclose(alone.vectors[0], together[3].vectors[0], atol=1e-3)


def test_half_of_the_batches_are_self_conditioned_with_no_gradient_through_the_first_pass():
    made, calls = planner(planner_batch=2), []
    made.network.register_forward_hook(lambda module, given, output: calls.append(output.requires_grad))
    for seed in range(100):
        made.loss([torch.ones(3, 40)], np.random.default_rng(seed))
    assert calls.count(True) == 100
    assert 35 < calls.count(False) < 65


def test_the_full_size_planner_has_the_papers_dimensions_and_takes_a_step():
    with initialising(0):
        made = LatentPlanner(PlannerSettings(max_sentences=5, planner_batch=1), 768, CPU, torch.float32)
    layers = made.network.layers
    assert (len(layers), layers[0].qkv.in_features, layers[0].heads, made.slots, made.channels) == (12, 768, 12, 7, 768)
    assert (made.settings.sampler, made.settings.diffusion_steps, made.settings.eta) == ("ddim", 250, 0)
    documents = [np.random.default_rng(0).standard_normal((5, 768), np.float32)]
    stage = made.stage(documents, documents, 0)
    (before := stage.loss(0)).backward()
    assert before.item() == pytest.approx((4 + 5 + 4) / 7, rel=0.05)  # it starts by predicting zeros
    torch.optim.SGD(stage.network.parameters(), 0.1).step()
    assert stage.loss(0) < before
