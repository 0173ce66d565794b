"""Pairs a key frame's masks with the tracks that were followed into it."""

from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.perception.lifting import solid_mask
from egomem_ros.perception.local_tracks import INNER
from egomem_ros.perception.projection import Projection
from egomem_ros.records import Instance

SAME_IOU, SURELY_SAME_IOU = 0.35, 0.7
INSIDE = 0.6  # the share of a thing that must lie within another to be a part of it


def pair(instances: Sequence[Instance], projections: Sequence[Projection]) -> tuple[dict[int, int], list[list[int]]]:
    """Returns each instance's own projection, if any, and its rivals: reported tracks that it holds or lies in."""
    if not projections:
        return {}, [[] for _ in instances]
    of_track, of_instance = shares(instances, projections)
    stands = np.array([projection.found and projection.track.tracklet is not None for projection in projections])
    partners = _best_first(_fits(of_track, of_instance, stands, projections), stands)
    rivals = (np.maximum(of_track, of_instance) > INSIDE) & stands
    rivals[:, list(partners.values())] = False
    return partners, [np.flatnonzero(row).tolist() for row in rivals]


def shares(instances: Sequence[Instance], projections: Sequence[Projection]) -> tuple[Array, Array]:
    """Returns what each instance and track have in common, as a share of the track and of the instance."""
    of_track, of_instance = np.zeros((2, len(instances), len(projections)))
    pixels = np.stack([projection.pixels[:INNER] for projection in projections]).round().astype(int)
    visible, areas = (
        np.stack([projection.visible for projection in projections]),
        np.array([projection.area for projection in projections]),
    )
    for n, instance in enumerate(instances):
        mask, (x, y) = solid_mask(instance), np.moveaxis(pixels - instance.box[:2], -1, 0)
        hits = visible & (x >= 0) & (y >= 0) & (x < mask.shape[1]) & (y < mask.shape[0])
        hits[hits] = mask[y[hits], x[hits]]
        of_track[n] = hits.sum(axis=1) / np.maximum(visible.sum(axis=1), 1)
        of_instance[n] = np.minimum(of_track[n] * areas / np.count_nonzero(mask), 1)
    return of_track, of_instance


def _fits(of_track: Array, of_instance: Array, stands: Array, projections: Sequence[Projection]) -> Array:
    """Returns IoUs, but none for a mask that merges two tracks, or for the masks that split one."""
    ious = of_track * of_instance / np.maximum(of_track + of_instance - of_track * of_instance, 1e-6)
    # A track that was cut by the image's border is rightly much smaller than its object.
    cut = np.array([projection.track.shape.truncated for projection in projections])
    fits: Array = np.where(cut & (of_track > INSIDE), np.maximum(ious, SAME_IOU), ious)
    merges = ((of_track > INSIDE) & stands & ~cut).sum(axis=1) > 1
    splits = (of_instance > INSIDE).sum(axis=0) > 1
    fits[(merges[:, None] | splits) & (ious < SURELY_SAME_IOU)] = 0
    return fits


def _best_first(fits: Array, stands: Array) -> dict[int, int]:
    partners: dict[int, int] = {}
    pairs = np.argwhere(fits >= SAME_IOU).tolist()
    for n, m in sorted(pairs, key=lambda pair: -fits[pair[0], pair[1]] - 0.1 * stands[pair[1]]):
        if n not in partners and m not in partners.values():
            partners[n] = m
    return partners
