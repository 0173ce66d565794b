"""Training examples of one size, from rendered stills and from labelled photos."""

from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy import ndimage

from egomem_ros.geometry import Array, Intrinsics
from egomem_ros.lab.discovery.segments import IGNORED, MOST_INSTANCES, PERSON, SIDE, SKIPPED, Regions, label_map
from egomem_ros.lab.discovery.vocabulary import Kind
from egomem_ros.lab.sim.chance import Rng, log_uniform
from egomem_ros.lab.sim.noise import degrade_colour, degrade_depth
from egomem_ros.networks.discovery import HEIGHT, WIDTH

if TYPE_CHECKING:
    from egomem_ros.lab.sim.renderer import Still

SUBJECTS = 4
LEAST_SUBJECT = 1000  # pixels
EXAMPLE = np.dtype(
    [
        ("colour", np.uint8, (3, HEIGHT, WIDTH)),
        ("depth", np.float16, (HEIGHT // 2, WIDTH // 2)),
        ("labels", np.uint8, (HEIGHT, WIDTH)),
        ("stretch", np.float32),  # the picture's own aspect ratio over the example's
        ("odds", np.float32),  # of being drawn: a cluttered photo teaches more than a bare one
        ("query_odds", np.float32),  # of being drawn for a query: a large subject has detail
        ("subjects", np.float32, (SUBJECTS, 4)),  # boxes to crop queries from, with the picture from -1 to 1
    ]
)


def from_still(still: "Still", rng: Rng) -> Array:
    present = rng.permutation(np.flatnonzero(np.bincount(still.instances.ravel())[1:]) + 1)
    kept, surplus = np.split(present, [MOST_INSTANCES])
    renumbered = np.zeros(still.instances.max() + 1, np.uint8)
    renumbered[kept], renumbered[surplus] = np.arange(len(kept)) + 1, IGNORED
    labels = renumbered[still.instances]
    labels[still.people] = PERSON
    # A photo in a frame or on a screen is background. One that fills much of the view looks like the scene itself.
    if still.pictured.mean() > 0.15:
        labels[still.pictured] = IGNORED
    depth = degrade_depth(still.depth, still.colour, still.intrinsics, rng)
    return _example(degrade_colour(still.colour, rng), depth, labels, rng)


def from_photo(rgb: Array, regions: Regions, rng: Rng) -> Array:
    small, lens = cv2.resize(rgb, (WIDTH, HEIGHT)), Intrinsics(WIDTH, HEIGHT, WIDTH, WIDTH, WIDTH / 2, HEIGHT / 2)
    depth = degrade_depth(cv2.resize(_invented_depth(regions, rng), (WIDTH, HEIGHT)), small, lens, rng)
    example = _example(rgb, depth, label_map(regions, WIDTH, HEIGHT), rng)
    example["odds"] = np.sqrt(len(regions.masks) + 1)
    return example


def _invented_depth(regions: Regions, rng: Rng) -> Array:
    """Stands the regions out from a slope, furniture too, so that having depth does not give a rendering away."""
    down, across = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j].astype(np.float32)
    inverse = 1 + rng.uniform(0, 0.5) * down + rng.uniform(-0.2, 0.2) * across
    kinds, areas = regions.kinds, regions.masks.sum((1, 2))
    for number in np.argsort(-areas):
        mask, size = regions.masks[number], np.sqrt(areas[number]) / SIDE
        if kinds[number] == SKIPPED or not size or rng.random() < (0.5 if kinds[number] == Kind.FIXED else 0.15):
            continue
        slope = sum(rng.normal(0, 0.15) * (axis[mask] - axis[mask].mean()) for axis in (down, across))
        bulge = np.sqrt(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)[mask].clip(0, SIDE) / SIDE * size)
        step = min(size, 0.3) * rng.uniform(0, 0.8)
        inverse[mask] = inverse[mask].mean() * np.exp(slope + step + bulge * max(rng.normal(0, 0.3), 0))
    depth: Array = (log_uniform(rng, 0.7, 3) / inverse).astype(np.float32)
    return depth


def _example(rgb: Array, depth: Array, labels: Array, rng: Rng) -> Array:
    example = np.zeros((), EXAMPLE)
    example["colour"] = cv2.resize(rgb, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
    example["depth"] = cv2.resize(depth, (WIDTH // 2, HEIGHT // 2), interpolation=cv2.INTER_NEAREST_EXACT)
    example["labels"] = labels = cv2.resize(labels, (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST_EXACT)
    example["odds"] = 1
    example["stretch"] = rgb.shape[1] / rgb.shape[0] * HEIGHT / WIDTH
    spans = filter(None, ndimage.find_objects(labels, MOST_INSTANCES))
    boxes = [(x.start, y.start, x.stop, y.stop) for y, x in spans]
    areas = np.bincount(labels.ravel())[1 : MOST_INSTANCES + 1]
    odds = areas[areas > 0] * (areas[areas > 0] > LEAST_SUBJECT)
    chosen = rng.choice(boxes, SUBJECTS, p=odds / odds.sum()) if odds.any() else np.array([0, 0, WIDTH, HEIGHT])
    example["subjects"] = 2 * chosen / (WIDTH, HEIGHT, WIDTH, HEIGHT) - 1
    example["query_odds"] = np.sqrt(min(odds.max(initial=1), 40 * LEAST_SUBJECT))
    return example
