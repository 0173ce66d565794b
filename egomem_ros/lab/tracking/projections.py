"""Fits the projections that turn features into descriptors."""

from collections.abc import Iterable, Sequence

import numpy as np

from egomem_ros.geometry import Array, normalised
from egomem_ros.tracking.weights import FeatureProjection


def balanced(videos: Iterable[tuple[Array, Array]]) -> list[Array]:
    """Takes each video's identities and vectors. Returns each object's, and no more than the median object has."""
    groups = []
    for identities, column in videos:
        groups += [normalised(column[identities == each]) for each in np.unique(identities[identities > 0])]
    most = int(np.median([len(group) for group in groups]))
    return [group[np.linspace(0, len(group) - 1, min(len(group), most)).astype(int)] for group in groups]


def whitened_pca(groups: Sequence[Array], size: int) -> FeatureProjection:
    """The paper's projection."""
    views = np.concatenate(groups)
    variances, axes = _principal(views - views.mean(axis=0), size)
    return _projection(views.mean(axis=0), axes / np.sqrt(variances + 1e-9))


def steadying(groups: Sequence[Array], size: int, shrinkage: float) -> FeatureProjection:
    """Damps the directions in which views of one object differ, and keeps the `size` that are then the strongest.

    `shrinkage` keeps it from trusting the training objects too far.
    """
    views = np.concatenate(groups)
    variances, axes = _principal(np.concatenate([group - group.mean(axis=0) for group in groups]), views.shape[1])
    damping = axes / np.sqrt(variances + shrinkage * variances.mean() + 1e-9)
    mean = views.mean(axis=0)
    return _projection(mean, damping @ _principal((views - mean) @ damping, size)[1])


def _principal(vectors: Array, size: int) -> tuple[Array, Array]:
    variances, axes = np.linalg.eigh(vectors.T.astype(float) @ vectors / len(vectors))
    return variances[::-1][:size].clip(0), axes[:, ::-1][:, :size]


def _projection(mean: Array, matrix: Array) -> FeatureProjection:
    # Half precision halves the file, and rounding here lets training see what the product will.
    return FeatureProjection(
        mean.astype(np.float32), (matrix / np.abs(matrix).max()).astype(np.float16).astype(np.float32)
    )
