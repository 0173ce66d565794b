import itertools

import numpy as np
import pytest

from egomem_ros.tracking.association import NEW, choose, joint_probabilities


def exact(odds, rivals):
    """Sums over every assignment in which no rivals share an object."""
    totals, whole = np.zeros_like(odds), 0.0
    for choice in itertools.product(range(NEW, odds.shape[1]), repeat=len(odds)):
        if not any(rivals[a, b] and choice[a] == choice[b] != NEW for a, b in np.ndindex(rivals.shape)):
            linked = [(query, each) for query, each in enumerate(choice) if each != NEW]
            weight = np.prod([odds[pair] for pair in linked])
            whole += weight
            for pair in linked:
                totals[pair] += weight
    return totals / whole


@pytest.mark.parametrize("seed", range(20))
def test_joint_probabilities_are_near_the_exact_ones(seed):
    rng = np.random.default_rng(seed)
    odds, rivals = np.exp(rng.normal(0, 1.5, (4, 3))), ~np.eye(4, dtype=bool) & bool(seed % 4)
    assert joint_probabilities(odds, rivals) == pytest.approx(exact(odds, rivals), abs=0.1 if rivals.any() else 1e-9)


def test_a_rival_with_the_better_claim_sends_a_query_to_its_second_choice():
    odds, rivals = np.array([[100.0, 0.01], [6.0, 4.0]]), ~np.eye(2, dtype=bool)
    assert choose(joint_probabilities(odds, rivals) - 0.5, rivals) == [0, 1]
    assert choose(joint_probabilities(odds, rivals & False) - 0.5, rivals & False) == [0, 0]


def test_rivals_never_share_an_object():
    assert choose(np.array([[0.3], [0.4], [0.1]]), np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]], bool)) == [NEW, 0, 0]
