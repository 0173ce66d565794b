"""Small operations on arrays that the tracker's parts share."""

from typing import Any

import numpy as np

from egomem_ros.geometry import Array


def grown(array: Array, size: int, fill: Any = 0, axis: int = 0) -> Array:
    """Returns `array` with room for `size` entries along `axis`. It doubles, so that growth is cheap on average."""
    held = array.shape[axis]
    if size <= held:
        return array
    shape = [*array.shape[:axis], max(size - held, held), *array.shape[axis + 1 :]]
    return np.concatenate([array, np.full(shape, fill, array.dtype)], axis)


def highest(scores: Array, count: int) -> Array:
    """Returns the places of the highest scores, the highest first."""
    best = np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))
    ranked: Array = best[np.argsort(-scores[best], kind="stable")]
    return ranked


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    shares: Array = powers / powers.sum(-1, keepdims=True)
    return shares
