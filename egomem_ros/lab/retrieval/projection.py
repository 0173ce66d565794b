"""Fits the projection of descriptors: a linear discriminant analysis of each of their parts."""

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.retrieval.examples import Examples
from egomem_ros.networks.photo_scorer import DescriptorProjection
from egomem_ros.networks.reid import COLOUR_BLIND
from egomem_ros.records import REID_SIZE

FEATURE_AXES, COLOUR_AXES = 160, 48
SHARES, GREY_SHARES = (0.25, 0.15, 0.6), (0.45, 0.0, 0.55)  # of DINOv2, colour and reid
SHRINKAGE = 0.3
PHOTO_WEIGHT = 3  # a photo counts as so many views


def fit_projection(examples: Examples, used: Array, grey: bool) -> DescriptorProjection:
    """Learns from the things that are `used`. With `grey`, a photo's lack of colour is one more nuisance."""
    photos = np.array([rows[:1] for rows in (examples.grey_photos if grey else examples.photos)])
    rows = np.hstack([examples.views, photos.repeat(PHOTO_WEIGHT, axis=1)])[used].astype(float)
    features, colours, _ = np.split(rows, [examples.feature_size, -REID_SIZE], axis=2)
    real_features = examples.real[..., : examples.feature_size]
    mean = rows.mean(axis=(0, 1))
    mean[-REID_SIZE:] = 0  # the network was trained on plain cosines
    feature_axes = _discriminant(features, FEATURE_AXES, real_features)
    if grey:
        no_axes, blind_axes = np.zeros((colours.shape[2], 0)), np.eye(REID_SIZE, COLOUR_BLIND)
        return DescriptorProjection(mean, feature_axes, no_axes, blind_axes, np.array(GREY_SHARES))
    return DescriptorProjection(
        mean, feature_axes, _discriminant(colours, COLOUR_AXES), np.eye(REID_SIZE), np.array(SHARES)
    )


def _discriminant(rows: Array, size: int, real: Array | None = None) -> Array:
    """Takes rows by thing and view, and returns the axes that best tell the things apart.

    Being real rather than rendered is made a nuisance too, or else all real things would look alike.
    """
    centres = rows.mean(axis=1)
    within = np.cov(np.vstack(rows - centres[:, None]).T)
    if real is not None and len(real):
        realness = real.mean(axis=0) - centres.mean(axis=0)
        within += np.outer(realness, realness)
    spreads, axes = np.linalg.eigh(within)
    whiten = axes / np.sqrt(spreads + SHRINKAGE * spreads.mean())
    discriminant: Array = whiten @ np.linalg.eigh(np.cov((centres @ whiten).T))[1][:, : -size - 1 : -1]
    return discriminant
