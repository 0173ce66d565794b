"""Pinhole cameras, rigid transforms and boxes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Box = tuple[float, float, float, float]  # x0, y0, x1, y1 on pixel edges

_SURROUNDINGS = np.vstack([np.hstack([np.eye(3), -np.eye(3)]) * 1.5, np.ones(6)])  # where a camera sees objects


@dataclass(frozen=True)
class Intrinsics:
    """An ideal pinhole camera. Pixel centres have whole coordinates."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @property
    def matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    def resized(self, width: int, height: int) -> "Intrinsics":
        sx, sy = width / self.width, height / self.height
        return Intrinsics(
            width, height, self.fx * sx, self.fy * sy, (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        )

    def project(self, points: Array) -> tuple[Array, Array]:
        """Returns columns and rows of points in the optical frame; meaningless for those behind the camera."""
        z = np.maximum(points[..., 2], 1e-6)
        return points[..., 0] / z * self.fx + self.cx, points[..., 1] / z * self.fy + self.cy

    def unproject(self, columns: Array, rows: Array, z: Array) -> Array:
        return np.stack([(columns - self.cx) / self.fx * z, (rows - self.cy) / self.fy * z, z], axis=-1)


def transform(pose: Array, points: Array) -> Array:
    """Applies a 4x4 or 3x4 affine transform to points of shape (..., 3)."""
    moved: Array = points @ pose[:3, :3].T + pose[:3, 3]
    return moved


def invert(pose: Array) -> Array:
    inverse = np.eye(4)
    inverse[:3, :3] = pose[:3, :3].T
    inverse[:3, 3] = -pose[:3, :3].T @ pose[:3, 3]
    return inverse


def part_of(motion: Array, share: float) -> Array:
    """Returns a share of a rigid motion. A share over 1 extrapolates."""
    import cv2  # commands that only read the memory do without it

    part = np.eye(4)
    part[:3, :3], part[:3, 3] = cv2.Rodrigues(share * cv2.Rodrigues(motion[:3, :3])[0])[0], share * motion[:3, 3]
    return part


def shifts(revisions: Array, poses: Array) -> Array:
    """Returns the most metres by which each revision of the world moves things near each pose."""
    points = poses @ _SURROUNDINGS
    most: Array = np.linalg.norm(revisions @ points - points, axis=-2).max(axis=-1)
    return most


def best_rotation(old: Array, new: Array) -> Array:
    """Returns Kabsch's rotation, which takes rows of `old` nearest to those of `new`. A longer row counts for more.

    Leading axes hold separate problems.
    """
    left, _, right = np.linalg.svd(new.swapaxes(-1, -2) @ old)
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    rotation: Array = left @ right
    return rotation


def turn(yaw: float | Array) -> Array:
    """Returns the 2x2 rotation by an angle, or one for each of several."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, sin], [-sin, cos]]).T


def level_pose(position: Array, ahead: Array) -> Array:
    """Returns a pose with z up, whose x axis points along the x and y of `ahead`."""
    pose = np.eye(4)
    pose[:2, :2], pose[:3, 3] = turn(np.arctan2(ahead[1], ahead[0])), position
    return pose


def yaw_of(pose: Array) -> float:
    return float(np.arctan2(pose[1, 0], pose[0, 0]))


def smallest_rectangle(points: Array) -> tuple[Array, float, Array]:
    """Returns the centre, the yaw of the longer side, and the two sides of a rectangle around (N, 2) points."""
    yaws = np.radians(np.arange(-90, 90, 2))
    turned = points @ turn(yaws)
    low, high = turned.min(axis=1), turned.max(axis=1)
    sides = high - low
    best = np.where(sides[:, 0] >= sides[:, 1] - 1e-9, (sides + 1e-3).prod(axis=1), np.inf).argmin()
    return turn(yaws[best]) @ (low + high)[best] / 2, float(yaws[best]), sides[best]


def lengths(vectors: Array) -> Array:
    norms: Array = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return norms


def normalised(vectors: Array) -> Array:
    """Scales vectors along the last axis to unit length. Zeros stay zeros."""
    units: Array = vectors / np.maximum(lengths(vectors), 1e-12)[..., None]
    return units


def distances(a: Array, b: Array) -> Array:
    """Returns the (len(a), len(b)) distances between two sets of points; NaN where a point is."""
    apart: Array = np.sqrt(sum((a[:, None, axis] - b[:, axis]) ** 2 for axis in range(3)))
    return apart


def cosines(a: Array, b: Array) -> Array:
    """Returns the cosines of the angles between vectors along the last axis."""
    values: Array = (a * b).sum(axis=-1) / np.maximum(np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1), 1e-12)
    return values


def box_areas(boxes: Array) -> Array:
    areas: Array = np.maximum(boxes[..., 2:] - boxes[..., :2], 0).prod(axis=-1)
    return areas


def box_intersections(a: Array, b: Array) -> Array:
    """Returns the (len(a), len(b)) areas that two sets of boxes share."""
    corners = np.maximum(a[:, None, :2], b[None, :, :2]), np.minimum(a[:, None, 2:], b[None, :, 2:])
    return box_areas(np.concatenate(corners, axis=-1))


def box_ious(a: Array, b: Array) -> Array:
    shared = box_intersections(a, b)
    ious: Array = shared / np.maximum(box_areas(a)[:, None] + box_areas(b) - shared, 1e-9)
    return ious
