"""Tiny random models and a made-up corpus, so that no test downloads anything."""

import os

import pytest

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"  # tiny models gain nothing from more, and the tests run side by side


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="the device of test_device.py")


def pytest_configure(config):
    """The other tests are of the CPU's path, which `auto` would not take on a machine with a GPU."""
    if config.getoption("device") == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["LADIDA_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    import tiny

    return tiny.backbone(tmp_path_factory.mktemp("backbone"), "gpt2")


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    import tiny

    return tiny.encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def small(tiny_backbone, tiny_encoder):
    """Settings for a model that trains in a second."""
    return {
        "backbone": tiny_backbone,
        "encoder": tiny_encoder,
        "latent_width": 12,
        "planner_width": 16,
        "planner_depth": 1,
        "planner_window": 12,
        "adapter_rank": 32,
        "batch_tokens": 256,
        "span_tokens": 24,
        "diffusion_steps": 4,
        "writer_learning_rate": 0.01,
        "precision": "float32",
    }


def _trained(folder, small, preset):
    import tiny

    from ladida import Ladida

    Ladida.train(tiny.reports(60), steps=120, preset=preset, settings=small).save(folder)
    return folder


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory, small):
    return _trained(tmp_path_factory.mktemp("default"), small, "default")


@pytest.fixture(scope="session")
def flat_folder(tmp_path_factory, small):
    return _trained(tmp_path_factory.mktemp("flat"), small, "flat")


@pytest.fixture(scope="session")
def model(model_folder):
    from ladida import Ladida

    return Ladida.load(model_folder, settings={"precision": "float32"})


@pytest.fixture(scope="session")
def flat(flat_folder):
    from ladida import Ladida

    return Ladida.load(flat_folder, settings={"precision": "float32"})


@pytest.fixture(scope="session")
def facts_settings(tiny_backbone):
    """For a model of a `--size`, with no judge to download."""
    fast = {"lora_rank": 16, "writer_learning_rate": 0.01, "batch_tokens": 256, "precision": "float32"}
    return {"backbone": tiny_backbone, "check": False, **fast}


@pytest.fixture(scope="session")
def facts_folder(tmp_path_factory, facts_settings):
    import tiny

    from ladida import Ladida

    folder = tmp_path_factory.mktemp("facts")
    Ladida.train(tiny.named_reports(120), steps=150, size="small", settings=facts_settings).save(folder)
    return folder


@pytest.fixture(scope="session")
def facts_model(facts_folder):
    from ladida import Ladida

    return Ladida.load(facts_folder, settings={"precision": "float32"})
