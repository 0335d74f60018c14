import random

import pytest

from ladida.bulk.pace import Pace


def test_a_batch_moves_on_at_the_rate_of_the_earlier_ones_and_a_redrawn_sentence_counts_once():
    events = []
    pace = Pace(events.append, "writing", earlier=2, wanted=10)
    for index in (2, 3):
        for slot in range(3):
            pace.watch(index, slot, "Text.")
    assert {(event.done, event.seconds_left) for event in events} == {(0.2, None)}
    pace.finish((2, 3))
    assert (events[-1].message, events[-1].done) == ("4 of 10", 0.4)
    for slot in (0, 1, 1, 2):
        pace.watch(4, slot, "Text.")
    assert (events[-1].message, events[-1].done) == ("9 sentences", 0.5)
    assert events[-1].seconds_left is not None


def test_documents_that_are_still_under_way_keep_their_sentences():
    events = []
    pace = Pace(events.append, "writing", 0, 10)
    for index in range(5):
        for slot in range(2 if index else 4):
            pace.watch(index, slot, "Text.")
    pace.finish([0])
    pace.watch(1, 1, "Again.")
    assert (events[-1].message, events[-1].done) == ("12 sentences", 0.3)


@pytest.mark.parametrize("seed", range(10))
def test_it_never_goes_back_or_says_that_an_unfinished_run_is_done(seed):
    rng, events = random.Random(seed), []
    sizes = [rng.randint(1, 8) for _ in range(5)]
    pace = Pace(events.append, "writing", 0, sum(sizes))
    for size in sizes:
        for index in range(pace.done, pace.done + size):
            for slot in range(rng.choice([1, 2, 30])):
                pace.watch(index, slot, "Text.")
        pace.finish(range(pace.done, pace.done + size))
    shares = [event.done for event in events]
    assert shares == sorted(shares)
    assert shares[0] == 0 < shares[-1] < 1
