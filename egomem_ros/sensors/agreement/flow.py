"""How the image moved between two frames, as a witness against the reported poses."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from egomem_ros.geometry import Array, Intrinsics
from egomem_ros.sensors.images import fitted, resize

_SIDE = 320
_MIN_POINTS = 15
_ASSUMED_DEPTH = 2.0  # metres, where none is measured


@dataclass(frozen=True)
class PosedImage:
    """An undistorted image with its depth, and its pose."""

    colour: Array
    depth: Callable[[], Array | None]  # decodes it; few images need theirs
    intrinsics: Intrinsics
    pose: Array

    @property
    def small(self) -> Intrinsics:
        """The camera of the image in which corners are sought."""
        return self.intrinsics.resized(*fitted((self.intrinsics.width, self.intrinsics.height), _SIDE))

    def grey(self) -> Array:
        return cv2.cvtColor(resize(self.colour, (self.small.width, self.small.height)), cv2.COLOR_RGB2GRAY)

    def depth_at(self, pixels: Array) -> Array:
        """Takes (N, 2) pixels of the small image."""
        if (image := self.depth()) is None:
            return np.full(len(pixels), _ASSUMED_DEPTH)
        columns, rows = ((pixels + 0.5) * (self.intrinsics.width, self.intrinsics.height)).T
        depth: Array = image[(rows / self.small.height).astype(int), (columns / self.small.width).astype(int)]
        return depth


@dataclass(frozen=True)
class Flow:
    points: Array  # in the earlier optical frame
    pixels: Array  # where they are in the later image
    intrinsics: Intrinsics
    measured: bool  # whether the points' depths are

    @property
    def starts(self) -> Array:
        """Where the points were in the earlier image."""
        return np.stack(self.intrinsics.project(self.points), axis=1)

    @property
    def length(self) -> float:
        """The pixels by which the median point has moved."""
        return float(np.median(np.linalg.norm(self.pixels - self.starts, axis=1)))


def flow_between(earlier: PosedImage, later: PosedImage, *, max_corners: int = 120) -> Flow | None:
    """Returns None if too few corners can be followed there and back."""
    if earlier.intrinsics != later.intrinsics:
        return None
    before, after = earlier.grey(), later.grey()
    corners = cv2.goodFeaturesToTrack(before, max_corners, 0.01, 8)
    if corners is None:
        return None
    there, found, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy(), winSize=(15, 15))
    back, _, _ = cv2.calcOpticalFlowPyrLK(after, before, there, there.copy(), winSize=(15, 15))
    corners, there, back = (np.reshape(points, (-1, 2)).astype(np.float64) for points in (corners, there, back))
    kept = (found.ravel() == 1) & (np.linalg.norm(back - corners, axis=1) < 1)
    z = earlier.depth_at(corners)
    measured = earlier.depth() is not None and (kept & (z > 0)).sum() >= _MIN_POINTS
    kept, z = (kept & (z > 0), z) if measured else (kept, np.full(len(z), _ASSUMED_DEPTH))
    if kept.sum() < _MIN_POINTS:
        return None
    points = earlier.small.unproject(corners[kept, 0], corners[kept, 1], z[kept])
    return Flow(points, there[kept], later.small, bool(measured))
