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


def normalised(vectors: Array) -> Array:
    units: Array = vectors / np.maximum(lengths(vectors), 1e-12)[..., None]
    return units


def lengths(vectors: Array) -> Array:
    norms: Array = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return norms


def distances(a: Array, b: Array) -> Array:
    """Returns the (len(a), len(b)) distances between two sets of points; NaN where a point is."""
    apart: Array = np.sqrt(sum((a[:, None, axis] - b[:, axis]) ** 2 for axis in range(3)))
    return apart


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    shares: Array = powers / powers.sum(-1, keepdims=True)
    return shares
