import numpy as np
import pytest

from egomem_ros.geometry import box_ious
from egomem_ros.lab.retrieval.metrics import Response, average_precision, hota_counts, query_figures, tracking_figures

A, B = (0, 0, 10, 10), (20, 0, 30, 10)


def test_overlaps_in_time_and_in_space():
    response = Response(1, dict.fromkeys(range(2, 6), (5, 0, 15, 10)), dict.fromkeys(range(4), A))
    assert (response.temporal_iou(), response.tube_iou()) == pytest.approx((2 / 6, 100 / 700))
    assert query_figures([response, Response(0, {}, {0: A})]) == {"tAP25": 50, "stAP25": 0, "Success": 50}


def test_average_precision_is_interpolated():
    assert average_precision([0.6, 0.9, 0.8, 0.7], [True, True, False, True]) == pytest.approx((1 + 0.75 + 0.75) / 4)


@pytest.mark.parametrize(
    ("tracked", "hota", "association"),
    [
        ([{7: A}] * 4, 100, 100),
        ([{7: A}] * 2 + [{8: A}] * 2, 100 * np.sqrt(0.5), 50),
        ([{7: A}] * 2 + [{}] * 2, 50, 50),
        ([{7: A, 8: B}] * 4, 100 * np.sqrt(0.5), 100),
        ([{}] * 4, 0, 0),
    ],
)
def test_hota(tracked, hota, association):
    assert tracking_figures(hota_counts([{1: A}] * 4, tracked)) == pytest.approx({"HOTA": hota, "AssA": association})


def test_hota_equals_that_of_the_trackers_package():
    reference, rng = pytest.importorskip("trackers.eval.hota"), np.random.default_rng(0)
    truth = [{n: np.add(A, 8 * n) for n in range(5) if rng.random() < 0.8} for _ in range(60)]
    tracked = [
        {n + 5 * (frame > 9 * n): box + rng.normal(0, 1, 4) for n, box in true.items() if rng.random() < 0.9}
        for frame, true in enumerate(truth)
    ]
    ids = ([np.array(list(boxes), int) for boxes in side] for side in (truth, tracked))
    ious = [box_ious(*(np.reshape(list(b.values()), (-1, 4)) for b in pair)) for pair in zip(truth, tracked)]
    expected = reference.compute_hota_metrics(*ids, ious)
    assert 0.3 < expected["HOTA"] < 0.9
    assert tracking_figures(hota_counts(truth, tracked)) == pytest.approx(
        {n: 100 * expected[n] for n in ("HOTA", "AssA")}
    )
