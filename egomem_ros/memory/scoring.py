"""Turns similarities into scores."""

import numpy as np

from egomem_ros.geometry import Array


def text_scores(cosines: Array) -> Array:
    scores: Array = 1 / (1 + np.exp(-100 * (cosines - 0.09)))
    return scores
