"""Every random choice comes from a generator named by a seed, a purpose and a position. Nothing is global."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np


def generator(seed: int, purpose: str, *position: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *position)))


@contextmanager
def initialising(seed: int) -> Iterator[None]:
    """Seeds the weights of the networks built inside, and leaves the caller's torch generator as it was."""
    import torch  # plans and labels need this module, but not torch

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def dealt(hands: Sequence[np.ndarray], seed: int) -> list[np.ndarray]:
    """Arrays of the same sizes, with all their rows dealt among them at random."""
    pool = generator(seed, "shuffle").permutation(np.concatenate(hands))
    return np.split(pool, np.cumsum([len(hand) for hand in hands])[:-1])
