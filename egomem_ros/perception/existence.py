"""The evidence, in log-odds, that a local track is a real thing which a person could pick up.

Each key frame adds one term to the track's sum. A track begins at PRIOR, is reported from REAL, and is dropped when it
has fallen below PRIOR.
"""

from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array, box_areas, box_intersections
from egomem_ros.perception.contact import People
from egomem_ros.perception.local_tracks import Shape
from egomem_ros.perception.odometry import PosedFrame
from egomem_ros.perception.projection import Projection
from egomem_ros.records import Instance

PRIOR, REAL, CEILING = -2.0, 0.0, 4.0
PROMISING, FAINT = -1.2, -1.7  # a candidate above this is worth another key frame, and one of a still image
LEAD = 1.5  # by which a part, or a merged pair, must be likelier than a track that it contradicts
RECOGNISED = 2.0  # the least for a thing that a crop has just shown
INDEPENDENT = 0.35  # seconds; key frames closer than this repeat each other's errors, and count for less

# What a mask's properties add. Each pair of tuples is a piecewise linear function.
SURENESS = (0.0, 0.5, 0.85, 1.0, 1.2), (-0.3, 1.0, 1.4, REAL - PRIOR, 3.0)  # 0 is the least score, 1 the sure one
PIXELS = (150, 500), (-1.8, 0.0)  # too small to describe
LEAST_WIDTH = 1 / 6  # of its length, that a thing counts as having: a pen shows plenty in few pixels
SIDE = (0.5, 0.9), (0.0, -3.0)  # metres: too large to pick up
# Metres. A doubtful mask within reach is mostly of a thin or clear thing, and further off, of a fitting or a pattern.
RANGE = (1.0, 1.6, 3.0, 7.0), (0.6, 0.0, 0.0, -3.0)
ON_PEOPLE = (0.4, 0.9), (0.0, -2.4)  # the share of it that the map of people covers
TRUNCATED = -1.4
NESTED = -1.5  # within a much larger mask: often a label, a handle or the top of a heap
MISSED = -1.2  # a sharp key frame shows all of its place, and has no mask there
VANISHED = -3.6  # the same, where tracking does not vouch for it either


def mask_evidence(
    instances: Sequence[Instance], shapes: Sequence[Shape], sureness: Array, people: People, posed: PosedFrame
) -> Array:
    """Returns what each of a key frame's masks adds. One sure and untruncated mask is enough; doubtful ones add up."""
    facts = [
        (each.pixel_count, np.sqrt(each.area), np.linalg.norm(each.centre - each.eye), each.truncated, each.measured)
        for each in shapes
    ]
    pixels, sides, ranges, truncated, measured = np.array(facts, float).reshape(-1, 5).T
    spans = np.array([np.ptp(shape.pixels, axis=0).max() for shape in shapes])
    evidence: Array = (
        np.interp(sureness, *SURENESS)
        + np.interp(np.maximum(pixels, LEAST_WIDTH * spans**2), *PIXELS)
        + measured * np.interp(sides, *SIDE)
        + np.interp(ranges * (posed.frame.depth is not None), *RANGE)
        + np.interp([people.cover(shape.pixels) for shape in shapes], *ON_PEOPLE)
        + truncated * TRUNCATED
        + _nested(instances, shapes) * NESTED
    )
    return evidence


def miss_evidence(projection: Projection, posed: PosedFrame) -> float:
    """Returns what a key frame adds that has no mask for a track."""
    track = projection.track
    if track.tracklet is not None and (not projection.found or posed.seconds - track.shape.seconds < INDEPENDENT):
        return 0  # a thing that has left was real nonetheless, and a crop shows what a whole frame is too coarse for
    return (MISSED if projection.found and not track.resumed else VANISHED) * plainness(projection, posed)


def plainness(projection: Projection, posed: PosedFrame) -> float:
    """Returns how well a frame shows a track's place, from 0 to 1."""
    return float(projection.visible.mean()) ** 2 * posed.sharpness * min(projection.area / 400, 1)


def _nested(instances: Sequence[Instance], shapes: Sequence[Shape]) -> Array:
    """Tells which masks lie within much larger ones, in the image or in space."""
    boxes = np.array([instance.box for instance in instances]).reshape(-1, 4)
    areas = box_areas(boxes)[:, None]
    centres, extents = np.array([(shape.centre, shape.extent) for shape in shapes]).reshape(-1, 2, 3).swapaxes(0, 1)
    within = (np.abs(centres[:, None] - centres) < extents / 2 + 0.03).all(axis=2)
    within &= np.array([shape.measured for shape in shapes], bool)
    within |= box_intersections(boxes, boxes) > 0.9 * areas
    nested: Array = (within & (2 * areas < areas.T)).any(axis=1)
    return nested
