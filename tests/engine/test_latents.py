import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny
import torch

from ladida import LadidaError
from ladida.cli import run
from ladida.diffusion.space import Space
from ladida.engine import vector_cache as cache
from ladida.engine.encoder import Encoder
from ladida.engine.pretrained import fetch

CPU = torch.device("cpu")


def test_whitening_gives_unit_covariance():
    rng = np.random.default_rng(0)
    x = (rng.standard_normal((500, 8)) @ rng.standard_normal((8, 8)) + 3).astype("f4")
    space = Space("encoder", "1", CPU)
    assert space.fit(x, 4) == 4
    assert np.allclose(np.cov(space.whiten(x).T, bias=True), np.eye(4), atol=1e-3)


@pytest.mark.parametrize("distinct", [1, 3])
def test_whitening_a_corpus_with_little_variety_leaves_the_other_axes_at_zero(distinct):
    x = np.repeat(np.random.default_rng(0).standard_normal((distinct, 8)), 10, 0).astype("f4")
    space = Space("encoder", "1", CPU)
    assert space.fit(x, 12) == distinct - 1
    assert not space.whiten(x + 1)[:, distinct - 1 :].any()


def test_embeddings_are_cached_by_revision_and_text(tiny_encoder, tmp_path):
    first = Encoder(fetch(tiny_encoder), CPU)
    vectors = first.embed(["It leaked.", "It froze.", "It leaked."])
    first.model = None
    assert np.array_equal(first.embed(["It froze.", "It leaked."]), vectors[[1, 0]])
    other = Encoder(fetch(tiny.encoder(tmp_path, seed=1)), CPU)
    assert not np.allclose(other.embed(["It leaked."]), vectors[:1])


def test_the_cache_is_private_holds_no_text_takes_concurrent_writers_and_clears(tmp_path, monkeypatch):
    monkeypatch.setenv("LADIDA_CACHE", str(tmp_path))

    def put(at):
        store = cache.VectorCache("one")
        store.put([f"secret {at}", "shared"], np.full((2, 3), at))
        store.close()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(put, range(16)))
    store = cache.VectorCache("one")
    assert [row[0] for row in store.get([f"secret {at}" for at in range(16)])] == list(range(16))
    store.close()
    assert b"secret" not in store.path.read_bytes()
    assert os.name != "posix" or stat.S_IMODE(store.path.parent.stat().st_mode) == 0o700
    store.path.write_bytes(b"not a database" * 100)
    with pytest.raises(LadidaError, match="cache --clear"):
        cache.VectorCache("one")
    assert run(["cache", "--clear"]) == 0
    assert not list(store.path.parent.iterdir())


def test_pickled_and_changed_weights_are_refused(tiny_backbone, tmp_path):
    copy = shutil.copytree(tiny_backbone, tmp_path / "copy")
    revision = fetch(str(copy)).revision
    (copy / "model.safetensors").write_bytes(b"other")
    with pytest.raises(LadidaError, match="not the weights"):
        fetch(str(copy), revision)
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(LadidaError, match="pickles are not loaded"):
        fetch(str(copy))
