"""Tiny random models and a made-up corpus, so that no test downloads anything."""

import os

import pytest

os.environ["HF_HUB_OFFLINE"] = "1"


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
