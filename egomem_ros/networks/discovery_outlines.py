"""Redraws the masks of narrow things, for which the discoverer's grid is too coarse.

Each is cut out along its own axis and stretched to one size, so that a pen is as many pixels wide as a mug.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.runtime import Network, Recipe
from egomem_ros.networks.settings import NetworkSettings
from egomem_ros.records import Instance

WEIGHTS = Path(__file__).parents[1] / "weights" / "outlines.safetensors"
LENGTH, BREADTH = 112, 48  # of a strip, in pixels
WIDEST, LONGEST = 11, 45  # cells of the discoverer's grid; a larger mask gains nothing
MOST_STRIPS = 12  # the narrowest, which bounds the time for a crowded frame
# The logit at which a mask ends, by its mean thickness in cells. A pixel that a thin thing covers in part is its own.
# Around a thicker thing, such pixels would only put a rim of background into its descriptors.
EDGE = (2.0, 3.0), (-1.5, 0.0)
LEAST_KEPT = 0.4  # of a redrawn mask; if better ones take more, it was a piece of one of them


def strip_of(instance: Instance, cell: float) -> Array | None:
    """Returns the affine map from a strip around the mask to the image, or None for a mask too large to redraw."""
    assert instance.mask is not None
    mask = instance.mask.astype(np.uint8)
    moments = cv2.moments(mask)
    angle = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=instance.box[:2])
    along = np.vstack(outlines)[:, 0] @ axes
    low, high = along.min(0), along.max(0)
    length, breadth = high - low + 1
    if breadth > WIDEST * cell or length > LONGEST * cell:
        return None
    # The room at the ends is for what the discoverer tends to miss, such as the blades of scissors.
    size = length + 2 * min(2 * cell + length / 2, 9 * cell), 1.6 * breadth + 2.8 * cell
    linear = axes * np.divide(size, (LENGTH, BREADTH))
    return np.column_stack([linear, axes @ (low + high) / 2 - linear @ [(LENGTH - 1) / 2, (BREADTH - 1) / 2]])


def cut(image: Array, strip: Array) -> Array:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, strip, (LENGTH, BREADTH), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def cut_mask(labels: Array, label: int, strip: Array) -> Array:
    """Returns how much of each of the strip's pixels has the label, from 0 to 255."""
    return cut((labels == label).view(np.uint8) * 255, strip)


def strip_planes(colour: Array, numbers: Array, number: int, strip: Array) -> Array:
    """Returns the network's input, from 0 to 255: RGB, the mask, and the other masks."""
    own = cut_mask(numbers, number, strip)
    return np.dstack([cut(colour, strip), own, cv2.subtract(255 - own, cut_mask(numbers, 0, strip))]).transpose(2, 0, 1)


def numbered(instances: Sequence[Instance], shape: tuple[int, ...]) -> Array:
    """Returns each pixel's instance, counted from 1."""
    numbers = np.zeros(shape[:2], np.uint8)
    for number, instance in enumerate(instances, 1):
        x0, y0, x1, y1 = instance.box
        numbers[y0:y1, x0:x1][instance.mask] = number
    return numbers


def claimed(mask: Array, corner: Array, taken: Array, score: float) -> Instance | None:
    """Marks the mask, whose top left is at `corner`, as taken, and returns what was still free of it."""
    window = taken[corner[1] : corner[1] + mask.shape[0], corner[0] : corner[0] + mask.shape[1]]
    mask = mask & ~window
    window |= mask
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    x0, y0 = int(corner[0]) + x, int(corner[1]) + y
    return Instance((x0, y0, x0 + width, y0 + height), mask[y : y + height, x : x + width], score) if width else None


class Outliner:
    def __init__(self, settings: NetworkSettings, weights: Path = WEIGHTS) -> None:
        builder = "egomem_ros.networks.discovery_outline_network:OutlineNetwork"
        self._network = Network(Recipe(builder, (str(weights),), ((2, 5, BREADTH, LENGTH),), (0,)), settings)

    def sharpen(self, colour: Array, instances: list[Instance], cell: float) -> list[Instance]:
        """Takes and returns instances that share no pixel, best first. `cell` is the grid's step, in pixels."""
        strips = {
            n: strip for n, instance in enumerate(instances, 1) if (strip := strip_of(instance, cell)) is not None
        }
        chosen = sorted(strips, key=lambda n: float(np.linalg.norm(strips[n][:, 1])))[:MOST_STRIPS]
        if not chosen:
            return instances
        numbers = numbered(instances, colour.shape)
        (logits,) = self._network(np.array([strip_planes(colour, numbers, n, strips[n]) for n in chosen], np.float32))
        drawn = dict(zip(chosen, logits[:, 0]))
        taken, sharpened = np.zeros(numbers.shape, bool), []
        for number, instance in enumerate(instances, 1):
            if number in drawn:
                instance = _pasted(drawn[number], strips[number], instance, numbers.shape, cell)
            assert instance.mask is not None
            x0, y0, x1, y1 = instance.box
            if np.count_nonzero(instance.mask & ~taken[y0:y1, x0:x1]) > LEAST_KEPT * np.count_nonzero(instance.mask):
                sharpened.append(claimed(instance.mask, np.array([x0, y0]), taken, instance.score))
        return [instance for instance in sharpened if instance]


def _pasted(logits: Array, strip: Array, coarse: Instance, shape: tuple[int, ...], cell: float) -> Instance:
    """Returns the instance with the strip's mask, less any piece that does not touch the coarse one."""
    corners = np.array([[x, y, 1] for x in (0, LENGTH) for y in (0, BREADTH)]) @ strip.T
    low = np.minimum(np.floor(corners.min(0)).astype(int).clip(0), coarse.box[:2])
    high = np.maximum(np.minimum(np.ceil(corners.max(0)).astype(int), shape[::-1]), coarse.box[2:])
    field = cv2.warpAffine(logits, strip - np.c_[np.zeros((2, 2)), low], (high - low).tolist(), borderValue=(-9.0,))
    edge = np.interp(_thickness(field > 0) / cell, *EDGE)
    count, pieces = cv2.connectedComponents((field > edge).view(np.uint8))
    x0, y0, x1, y1 = np.subtract(coarse.box, np.tile(low, 2))
    touching = np.bincount(pieces[y0:y1, x0:x1][coarse.mask], minlength=count) > 0
    touching[0] = False
    mask = touching[np.asarray(pieces)]
    return replace(coarse, box=(*low.tolist(), *high.tolist()), mask=mask) if mask.any() else coarse


def _thickness(mask: Array) -> float:
    """Across a band, the mean distance to the edge is a quarter of its width."""
    inwards = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)
    return 4 * float(inwards.sum()) / max(int(np.count_nonzero(mask)), 1)
