import numpy as np
import pytest

from egomem_ros.store.gallery import Gallery, diverse_views, paper_views


def gallery(features, relevance, appearances=None):
    count = len(relevance)
    features = np.divide(features, np.linalg.norm(features, axis=1, keepdims=True))
    appearances = np.array(appearances or [0] * count)
    return Gallery(np.arange(count), appearances, np.ones(count), np.array(relevance), features)


@pytest.mark.parametrize(("policy", "kept"), [("mr1", [0, 3, 6]), ("mr2", [0, 3, 4, 6]), ("mr3", [0]), ("mr4", [3, 6])])
def test_the_papers_policies(policy, kept):
    views = gallery(np.eye(8), [0.2, 0.9, 0.1, 0.9, 0.9, 0.1, 0.9, 0.1], [0, 0, 5, 5, 5, 5, 5, 5])
    assert paper_views(views, policy) == kept


def test_an_object_without_a_relevant_view_keeps_its_first():
    assert paper_views(gallery(np.eye(2), [0.1, 0.1]), "mr4") == [0]


def test_diverse_views_keep_the_best_of_each_side():
    views = gallery([[1, 0, 0], [1, 0.05, 0], [1, 0.1, 0], [0, 1, 0], [0, 1, 0.1]], [0.6, 0.9, 0.7, 0.3, 0.5])
    assert diverse_views(views, 2) == [1, 4]
