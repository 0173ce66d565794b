"""Says where a frame may show people, though the map of people is drawn on key frames alone.

A part of the frame is cleared if it looks like a part of a recent key frame that had nobody in it. All else counts as a
person, so whoever comes into view between two key frames is covered too.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from egomem_ros.geometry import Array, invert
from egomem_ros.perception.odometry import PosedFrame
from egomem_ros.perception.people import LIKELY, POSSIBLE, blur_people
from egomem_ros.records import Frame, Instance

SIDE, LEAST_SIDE = 128, 32  # cells along a map's longer side, and at least along the other
UNEXAMINED = np.float32((POSSIBLE + LIKELY) / 2)  # enough to be blurred, unless it is a tracked thing
KEY_FRAMES = 2
DIFFERENT = 50.0  # summed over the channels, in good light
NEARER = 0.85  # of the depth that a key frame had there


@dataclass(frozen=True)
class _Examined:
    posed: PosedFrame
    colour: Array
    depth: Array
    people: Array


class PeopleMap:
    def __init__(self) -> None:
        self._examined: deque[_Examined] = deque(maxlen=KEY_FRAMES)
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)

    def add(self, key: PosedFrame, people: Array) -> None:
        colour, depth = _small(key)
        self._examined.appendleft(_Examined(key, colour, depth, cv2.resize(people, colour.shape[1::-1])))

    def at(self, posed: PosedFrame) -> Array:
        """Returns a map like the discoverer's, in which what no key frame has shown is UNEXAMINED."""
        if self._examined and self._examined[0].posed.seconds == posed.seconds:
            return self._examined[0].people
        colour, depth = _small(posed)
        people, unexamined = np.zeros(depth.shape, np.float32), np.ones(depth.shape, bool)
        for examined in self._examined:
            there, same = self._compare(examined, posed, colour, depth)
            people = np.where(unexamined, there, people)
            unexamined &= ~same
            if not unexamined.any():
                break
        return np.maximum(people, unexamined * UNEXAMINED)

    def _compare(self, old: _Examined, posed: PosedFrame, colour: Array, depth: Array) -> tuple[Array, Array]:
        """Returns a key frame's map as seen from `posed`, and which cells look as they did in it."""
        cells, z = _reprojected(depth, posed, old.posed)
        lit = cv2.transform(old.colour, np.diag(posed.light / old.posed.light))
        # Flow takes out what the poses leave: their errors, and parallax where there is no depth.
        now, then = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (colour, _warped(lit, cells)))
        cells = _warped(cells, self._flow.calc(now, then, np.zeros_like(cells)) + _cells(*depth.shape))
        shown, seen = cv2.inRange(cells, (-1, -1), depth.shape[::-1]), _warped(lit, cells)
        exposure = np.clip((cv2.mean(colour, shown)[1] + 1) / (cv2.mean(seen, shown)[1] + 1), 0.8, 1.25)
        differences = cv2.transform(cv2.absdiff(cv2.convertScaleAbs(seen, alpha=exposure), colour), np.ones((1, 3)))
        differs = (differences > DIFFERENT * posed.brightness) | (
            (depth > 0) & (z < NEARER * _warped(old.depth, cells))
        )
        # A misplaced edge is thin, and a face is not.
        same = (shown > 0) & (cv2.blur(differs.astype(np.float32), (5, 5)) < 0.5)
        return _warped(old.people, cells) * (shown > 0), same


def blurred_colour(instances: Sequence[Instance], people: Array, frame: Frame) -> Array:
    """Returns the frame's `colour` with its people blurred and its things sharp, or the same array if it has nobody."""
    if people.max() <= POSSIBLE:
        return frame.colour
    things = np.zeros(frame.colour.shape[:2], bool)
    for instance in instances:
        x0, y0, x1, y1 = instance.box
        things[y0:y1, x0:x1] |= instance.mask is not None and instance.mask
    return blur_people(frame.colour, people, things)


def _small(posed: PosedFrame) -> tuple[Array, Array]:
    """Returns colour and depth at a map's size."""
    half, depth = cv2.pyrDown(posed.soft), posed.frame.depth
    scale = SIDE / max(half.shape[:2])
    colour = cv2.resize(half, [max(round(side * scale), LEAST_SIDE) for side in half.shape[1::-1]])
    if depth is None:
        return colour, np.zeros(colour.shape[:2], np.float32)
    return colour, cv2.resize(depth, colour.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


@cache
def _cells(rows: int, columns: int) -> Array:
    return np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))).astype(np.float32)


def _reprojected(depth: Array, posed: PosedFrame, key: PosedFrame) -> tuple[Array, Array]:
    """Returns where each cell lies in a key frame's map, and at what depth."""
    camera, motion = posed.frame.intrinsics.resized(*depth.shape[::-1]).matrix, invert(key.pose) @ posed.pose
    z = np.where(depth > 0, depth, np.float32(np.median(posed.grid[1])))
    columns, rows = cv2.split(_cells(*depth.shape))
    warp = camera @ np.column_stack([motion[:3, :3] @ np.linalg.inv(camera), motion[:3, 3]])
    x, y, z = cv2.split(cv2.transform(cv2.merge([columns * z, rows * z, z]), warp))
    ahead = np.maximum(z, 0.01)
    return cv2.merge([x / ahead, y / ahead]), z


def _warped(image: Array, cells: Array) -> Array:
    return cv2.remap(image, cells, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
