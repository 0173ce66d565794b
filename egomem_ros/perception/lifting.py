"""Lifts what is seen in an image to three dimensions."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from egomem_ros.geometry import Array, Intrinsics, transform
from egomem_ros.records import Frame, Instance

LEAST_DEPTH_SHARE = 0.15  # of a mask; with less, the few values may well be of what lies behind glass
LEAST_PARALLAX = np.radians(1.5)  # the spread of rays, as a standard deviation, from which they fix a point
LEAST_BASELINE = 0.03  # metres; likewise of the camera's places across them. Less may be errors of the pose.


def solid_mask(instance: Instance) -> Array:
    x0, y0, x1, y1 = instance.box
    return np.ones((y1 - y0, x1 - x0), bool) if instance.mask is None else instance.mask


def core_mask(instance: Instance) -> Array:
    """Returns the mask less its rim, where depth and colour mix with the background's."""
    mask = solid_mask(instance)
    inwards = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L1, 3)[1:-1, 1:-1]
    core: Array = inwards > (0.4 * inwards.max() if instance.mask is None else min(2.5, 0.4 * inwards.max()))
    return core


def surface(instance: Instance, core: Array, depth: Array, intrinsics: Intrinsics) -> Array | None:
    """Returns up to 400 points (column, row, z) on the object, or None when it has too little depth."""
    x0, y0, x1, y1 = instance.box
    z = depth[y0:y1, x0:x1]
    rows, columns = np.nonzero(core & (z > 0))
    if len(rows) < max(LEAST_DEPTH_SHARE * core.sum(), 4):
        return None
    chosen = spread(len(rows), min(len(rows), 400))
    points = np.column_stack([columns[chosen] + x0, rows[chosen] + y0, z[rows[chosen], columns[chosen]]])
    middle = np.sort(points[:, 2])[len(points) // 2]
    # A thing is seldom much deeper than it is wide; what lies further off shows through a gap or past an edge.
    reach = 0.7 * np.hypot(x1 - x0, y1 - y0) * middle / intrinsics.fx + 0.01
    near: Array = points[np.abs(points[:, 2] - middle) < reach]
    return near


def spread(count: int, wanted: int) -> Array:
    """Returns indices that cover a range evenly, without falling into step with an image's rows."""
    indices: Array = np.sort(np.arange(wanted) * 0.618034 % 1 * count).astype(int)
    return indices if wanted != count else np.arange(count)


def bounds(points: Array) -> tuple[Array, Array]:
    """Returns the centre and the extent of the box around points, less a few strays."""
    strays = len(points) // 50
    low, high = np.sort(points, axis=0)[[strays, -1 - strays]]
    return (low + high) / 2, high - low


def published_location(instance: Instance, frame: Frame) -> tuple[Array | None, Array | None]:
    """Returns Whareformer's location, the box centre's ray at the mask's median depth, and the extent."""
    if frame.depth is None or frame.pose is None:
        return None, None
    seen = surface(instance, core_mask(instance), frame.depth, frame.intrinsics)
    if seen is None:
        return None, None
    x0, y0, x1, y1 = instance.box
    centre = frame.intrinsics.unproject(*np.array([(x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2, np.median(seen[:, 2])]))
    return transform(frame.pose, centre), bounds(transform(frame.pose, frame.intrinsics.unproject(*seen.T)))[1]


@dataclass
class Rays:
    """The rays from moving cameras to one still point, as the normal equations of their meeting place."""

    matrix: Array = field(default_factory=lambda: np.zeros((3, 3)))
    vector: Array = field(default_factory=lambda: np.zeros(3))
    count: int = 0
    eye: Array | None = None

    def add(self, eye: Array, target: Array) -> None:
        # A camera that stands still adds nothing new, and would outweigh the few rays that do.
        if self.eye is not None and np.linalg.norm(eye - self.eye) < 0.01:
            return
        direction = (target - eye) / np.linalg.norm(target - eye)
        across = np.eye(3) - np.outer(direction, direction)
        self.matrix, self.vector = self.matrix + across, self.vector + across @ eye
        self.count, self.eye = self.count + 1, eye

    def meeting_point(self) -> Array | None:
        if self.count < 4 or (spread := np.sqrt(abs(np.linalg.eigvalsh(self.matrix)[0]) / self.count)) < LEAST_PARALLAX:
            return None
        point: Array = np.linalg.solve(self.matrix, self.vector)
        return point if spread * np.linalg.norm(point - self.eye) >= LEAST_BASELINE else None
