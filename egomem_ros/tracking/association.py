"""From the scorer's logits to links: joint probabilities, and then one choice for each query."""

import numpy as np

from egomem_ros.geometry import Array

NEW = -1  # in place of an object
ROUNDS = 12


def joint_probabilities(odds: Array, rivals: Array) -> Array:
    """Returns how likely each query is each object, given that two rival queries cannot be the same one.

    `odds` is (queries, objects), each against the query being a new object, and `rivals` is (queries, queries). This is
    belief propagation, as in Williams and Lau's approximation of joint probabilistic data association.
    """
    free = np.ones_like(odds)  # how likely each object is not taken by a rival, as odds against its being free
    for _ in range(ROUNDS if rivals.any() else 0):
        weighted = odds * free
        claims = odds / (1 + np.maximum(weighted.sum(axis=1, keepdims=True) - weighted, 0))
        free = 1 / (1 + rivals @ claims)
    weighted = odds * free
    probabilities: Array = weighted / (1 + weighted.sum(axis=1, keepdims=True))
    return probabilities


def choose(margins: Array, rivals: Array) -> list[int]:
    """Returns each query's object, or NEW. The widest margin is served first, and a negative one never."""
    chosen = np.full(len(margins), NEW)
    pairs = np.argwhere(margins >= 0)
    for query, candidate in pairs[np.argsort(-margins[margins >= 0], kind="stable")].tolist():
        if chosen[query] == NEW and candidate not in chosen[rivals[query]]:
            chosen[query] = candidate
    return [int(each) for each in chosen]
