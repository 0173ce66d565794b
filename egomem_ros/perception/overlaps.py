"""Pairs a key frame's masks with the patches that were followed into it."""

from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.perception.following import Fix
from egomem_ros.perception.lifting import solid_mask
from egomem_ros.perception.patches import INNER
from egomem_ros.records import Instance

SAME_IOU, SURELY_SAME_IOU = 0.35, 0.7
INSIDE = 0.6  # the share of a thing that must lie within another to be a part of it


def pair(instances: Sequence[Instance], fixes: Sequence[Fix]) -> tuple[dict[int, int], list[list[int]]]:
    """Returns each instance's own fix, if it has one, and its rivals: standing patches that it holds or lies in."""
    if not fixes:
        return {}, [[] for _ in instances]
    of_patch, of_instance = _shares(instances, fixes)
    stands = np.array([fix.found and fix.patch.run is not None for fix in fixes])
    partners = _best_first(_fits(of_patch, of_instance, stands, fixes), stands)
    rivals = (np.maximum(of_patch, of_instance) > INSIDE) & stands
    rivals[:, list(partners.values())] = False
    return partners, [np.flatnonzero(row).tolist() for row in rivals]


def _shares(instances: Sequence[Instance], fixes: Sequence[Fix]) -> tuple[Array, Array]:
    """Returns what each instance and patch have in common, as a share of the patch and of the instance."""
    of_patch, of_instance = np.zeros((2, len(instances), len(fixes)))
    pixels = np.stack([fix.pixels[:INNER] for fix in fixes]).round().astype(int)
    visible, areas = np.stack([fix.visible for fix in fixes]), np.array([fix.area for fix in fixes])
    for n, instance in enumerate(instances):
        mask, (x, y) = solid_mask(instance), np.moveaxis(pixels - instance.box[:2], -1, 0)
        hits = visible & (x >= 0) & (y >= 0) & (x < mask.shape[1]) & (y < mask.shape[0])
        hits[hits] = mask[y[hits], x[hits]]
        of_patch[n] = hits.sum(axis=1) / visible.sum(axis=1)
        of_instance[n] = np.minimum(of_patch[n] * areas / np.count_nonzero(mask), 1)
    return of_patch, of_instance


def _fits(of_patch: Array, of_instance: Array, stands: Array, fixes: Sequence[Fix]) -> Array:
    """Returns IoUs, but none for a mask that merges two patches, or for the masks that split one."""
    ious = of_patch * of_instance / np.maximum(of_patch + of_instance - of_patch * of_instance, 1e-6)
    # A patch that was cut by the image's border is rightly much smaller than its object.
    cut = np.array([not fix.patch.shape.whole for fix in fixes])
    fits: Array = np.where(cut & (of_patch > INSIDE), np.maximum(ious, SAME_IOU), ious)
    merges = ((of_patch > INSIDE) & stands & ~cut).sum(axis=1) > 1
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
