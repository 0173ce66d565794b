"""Random draws that the simulator makes everywhere."""

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np

from egomem_ros.geometry import Array

Rng = np.random.Generator
T = TypeVar("T")


def pick(rng: Rng, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def weighted(rng: Rng, weights: dict[T, float]) -> T:
    totals = np.cumsum(list(weights.values()))
    return list(weights)[int(np.searchsorted(totals, rng.random() * totals[-1]))]


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def ripple(rng: Rng, shape: tuple[int, ...], cell: float) -> Array:
    """Returns smooth noise of about unit deviation, whose bumps are `cell` pixels wide."""
    coarse = rng.standard_normal((int(shape[0] / cell) + 2, int(shape[1] / cell) + 2), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)
