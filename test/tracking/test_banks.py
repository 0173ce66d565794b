import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egomem_ros.tracking.published.banks import MovingAverage, Window
from egomem_ros.tracking.published.denstream import PRUNING_PERIOD, DenStream

A, B, C = np.eye(3, dtype=np.float32)


def centres(bank, row=0):
    return bank.vectors[bank.of(row)].tolist()


@given(st.lists(st.tuples(st.integers(0, 20), st.booleans()), min_size=1, max_size=150), st.integers(0, 6))
def test_windows_and_averages_agree_with_plain_lists(steps, length):
    rng, window, average, lists = np.random.default_rng(0), Window(length), MovingAverage(length), {}
    for row, clear in steps:
        vector = rng.normal(size=4)
        lists[row] = [*([] if clear else lists.get(row, [])), vector][-length:]
        for bank in (window, average):
            bank.keep(row, not clear)
            bank.add(row, vector, 0.0)
    query, rows = rng.normal(size=(1, 4)), np.array([*lists, 40])
    nearest = [np.square(np.array(each) - query).sum(axis=1).min() for each in lists.values()]
    mean = [np.square(np.mean(each, axis=0) - query).sum() for each in lists.values()]
    assert np.allclose(window.nearest(query, rows), [*nearest, np.nan], equal_nan=True, atol=1e-5)
    assert np.allclose(average.nearest(query, rows), [*mean, np.nan], equal_nan=True, atol=1e-5)


def test_the_authors_pick_the_nearest_by_dot_product():
    window = Window(0)
    for vector in (A * 0.9, A * 3):
        window.add(0, vector, 0.0)
    assert window.nearest(A[None], np.array([0])) == pytest.approx(0.01, abs=1e-6)
    assert window.nearest(A[None], np.array([0]), by_dot=True) == pytest.approx(4)


def test_a_cluster_takes_what_keeps_its_radius_within_the_limit():
    stream = DenStream()
    for row, gap in enumerate((0.49, 0.51)):
        stream.add(row, A, 0.0)
        stream.add(row, A + gap * B, 0.0)
    assert np.allclose(centres(stream, 0), [A + 0.245 * B])
    assert len(centres(stream, 1)) == 2


def test_weights_halve_in_a_thousand_seconds_and_promote_at_ten():
    stream = DenStream("never")
    for _ in range(10):
        assert not stream.persistent.any()
        stream.add(0, A, 0.0)
    assert stream.persistent[0]
    stream.add(0, A, 1000.0)
    assert stream.weights[0] == pytest.approx(6)


def test_the_authors_prune_at_intervals_and_the_paper_after_a_gap():
    assert PRUNING_PERIOD == 106
    authors, paper = DenStream("authors"), DenStream("paper")
    for stream in (authors, paper):
        stream.add(0, B, 0.0)
        for time in range(1, 120):
            stream.add(0, A, time)
    assert (len(centres(authors)), len(centres(paper))) == (1, 2)
    paper.add(0, A, 300.0)
    assert centres(paper) == [A.tolist()]


def test_pruning_never_leaves_a_track_empty():
    stream = DenStream("paper")
    for vector in (A, B, B):
        stream.add(0, vector, 0.0)
    stream.add(0, C, 2000.0)
    assert centres(stream) == [B.tolist(), C.tolist()]


def test_a_full_track_gives_up_its_lightest_cluster():
    stream = DenStream("never", limit=2)
    for vector in (A, A, B, C):
        stream.add(0, vector, 0.0)
    assert centres(stream) == [A.tolist(), C.tolist()]
