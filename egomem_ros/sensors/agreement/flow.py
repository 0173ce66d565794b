"""How the image moved between two frames, as a witness against the reported poses."""

from dataclasses import dataclass

import cv2
import numpy as np

from egomem_ros.geometry import Array, Intrinsics, transform
from egomem_ros.sensors.images import fitted, resize

_SIDE = 320
_MIN_POINTS = 15
_TOLERANCE = 2.0  # pixels
_ASSUMED_DEPTH = 2.0  # metres, where none is measured


@dataclass(frozen=True)
class Shot:
    """An undistorted image with its depth, and its pose."""

    colour: Array
    depth: Array | None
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
        if self.depth is None:
            return np.full(len(pixels), _ASSUMED_DEPTH)
        columns, rows = ((pixels + 0.5) * (self.intrinsics.width, self.intrinsics.height)).T
        depth: Array = self.depth[(rows / self.small.height).astype(int), (columns / self.small.width).astype(int)]
        return depth


@dataclass(frozen=True)
class Flow:
    points: Array  # in the earlier optical frame
    pixels: Array  # where they are in the later image
    intrinsics: Intrinsics
    measured: bool  # whether the points' depths are

    def error(self, later_from_earlier: Array, depth_factor: float = 1.0) -> float:
        """Returns the median distance, in pixels, between where a motion puts the points and where they are."""
        predicted = np.stack(self.intrinsics.project(transform(later_from_earlier, self.points * depth_factor)), axis=1)
        return float(min(np.median(np.linalg.norm(predicted - self.pixels, axis=1)), _SIDE))

    def motion(self) -> Array | None:
        """Returns the transform from the earlier optical frame to the later that explains most points."""
        camera = self.intrinsics.matrix
        try:
            found, rotation, offset, _ = cv2.solvePnPRansac(
                self.points, self.pixels, camera, None, reprojectionError=_TOLERANCE, flags=cv2.SOLVEPNP_SQPNP
            )
        except cv2.error:  # the points that agree lie on one spot
            return None
        if not found:
            return None
        motion = np.eye(4)
        motion[:3, :3], motion[:3, 3] = cv2.Rodrigues(rotation)[0], offset.ravel()
        return motion if self.error(motion) < _TOLERANCE else None


def flow_between(earlier: Shot, later: Shot, *, max_corners: int = 120) -> Flow | None:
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
    measured = earlier.depth is not None and (kept & (z > 0)).sum() >= _MIN_POINTS
    kept, z = (kept & (z > 0), z) if measured else (kept, np.full(len(z), _ASSUMED_DEPTH))
    if kept.sum() < _MIN_POINTS:
        return None
    points = earlier.small.unproject(corners[kept, 0], corners[kept, 1], z[kept])
    return Flow(points, there[kept], later.small, bool(measured))
