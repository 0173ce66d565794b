import numpy as np

from egomem_ros.tracking.published.choices import NEW, greedy, hungarian, shortlist

ROWS = np.array([[7, 9], [7, 9], [9, 7]])
SCORES = np.array([[0.0, 0.6, 0.4], [0.1, 0.55, 0.0], [0.9, 0.05, 0.05]])


def test_greedy_serves_the_most_confident_first():
    assert greedy(SCORES, ROWS) == [7, NEW, NEW]


def test_hungarian_finds_the_best_total():
    assert hungarian(SCORES, ROWS) == [9, 7, NEW]


def test_a_shortlist_has_the_nearest_and_the_most_alike_of_the_allowed():
    ranks = np.arange(50.0)[None]
    allowed = ranks % 49 != 0
    assert sorted(shortlist(ranks, ranks, allowed, 4)[0]) == [1, 2, 47, 48]
    assert sorted(shortlist(ranks, ranks * np.nan, allowed, 4)[0]) == [45, 46, 47, 48]
    assert shortlist(ranks, ranks, allowed, 0).shape == (1, 50)
