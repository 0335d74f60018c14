import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ladida.documents.markdown import parse
from ladida.plans import Plan, Slot
from ladida.writers.pieces import in_pieces
from ladida.writers.spans import contexts, cut, eased

HEADING, SENTENCE = Slot("heading", 2, "\n\n", "Cause"), Slot("sentence", 0, " ")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([HEADING, SENTENCE]), st.integers(0, 40)), min_size=1), st.integers(8, 100))
def test_spans_cover_every_unit_once_within_a_bound(units, budget):
    layout, lengths = zip(*units, strict=True)
    spans = cut(layout, lengths, budget)
    vectors = np.random.default_rng(budget).standard_normal((len(layout), 3))
    moved = eased(Plan("vectors", layout, vectors, np.array(lengths)), spans, 20)
    assert [at for span in moved for at in span] == list(range(len(layout)))
    for old, new in zip(spans, moved, strict=True):
        assert new
        assert abs(sum(lengths[: old.start]) - sum(lengths[: new.start])) <= 20
        assert old.start == new.start or layout[new.start - 1 : new.start + 1] == (SENTENCE, SENTENCE)
    assert [at for span in spans for at in span] == list(range(len(layout)))
    assert all(0 < sum(lengths[at] + 1 for at in span) <= budget + 2 * (max(lengths) + 1) for span in spans)
    assert not any(layout[span.start - 1 : span.start + 1] == (HEADING, SENTENCE) for span in spans[1:])


def test_a_seam_moves_to_a_new_paragraph_or_else_between_like_sentences():
    vectors, spans = np.eye(6)[[0, 1, 2, 2, 4, 5]], [range(2), range(2, 6)]
    running, parted = (SENTENCE,) * 6, (Slot("sentence", 0, "\n\n"), *[SENTENCE] * 5)
    assert eased(Plan("vectors", running, vectors, np.full(6, 9)), spans, 9) == [range(3), range(3, 6)]
    assert eased(Plan("vectors", running, vectors, np.full(6, 9)), spans, 8) == spans
    assert eased(Plan("vectors", parted, vectors, np.full(6, 9)), spans, 9) == [range(1), range(1, 6)]


def test_a_span_is_shown_the_opening_and_its_own_heading():
    layout = (HEADING, SENTENCE, SENTENCE, HEADING, SENTENCE, SENTENCE)
    spans = cut(layout, [1, 9, 9, 1, 9, 9], 12)
    assert spans == [range(2), range(2, 3), range(3, 5), range(5, 6)]
    assert contexts(layout, spans, 2) == [[], [0, 1], [0, 1], [0, 1, 3]]


@settings(derandomize=True, deadline=None)
@given(st.text("ab 停\n.#", max_size=300), st.integers(2, 30))
def test_pieces_fit_and_lose_no_character(text, limit):
    document = parse(text)
    pieces = in_pieces(document, lambda texts: [len(piece) <= limit for piece in texts])
    assert all(len(unit.content) <= limit for unit in pieces.units)
    before, after = ("".join(u.content for u in d.units).replace(" ", "") for d in (document, pieces))
    assert after == before
