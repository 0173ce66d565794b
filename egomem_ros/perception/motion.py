"""Gives every frame a pose that moves smoothly, and says how sharp it is."""

from dataclasses import dataclass

import cv2
import numpy as np

from egomem_ros.geometry import Array, Intrinsics, best_rotation, invert
from egomem_ros.records import SECOND_NS, Frame

BLURRING_TURN = 1.3  # radians a second at which sharpness falls to a half, at a common indoor exposure


@dataclass(frozen=True)
class Shot:
    """A frame in the steady frame: the world as it was at the start, untouched by later loop closures."""

    frame: Frame
    pose: Array
    to_world: Array | None  # from the steady frame; None while the pose is only a guess from the images
    soft: Array  # the colour image at half size, smoothed
    sharpness: float

    @property
    def seconds(self) -> float:
        return self.frame.stamp_ns / SECOND_NS

    def colours_at(self, pixels: Array) -> Array:
        """Returns the smoothed colours at full-size pixel positions of shape (..., N, 2)."""
        return _sample(self.soft, pixels * 0.5, cv2.INTER_LINEAR)

    def depths_at(self, pixels: Array) -> Array:
        if self.frame.depth is None:
            return np.zeros(pixels.shape[:-1], np.float32)
        return _sample(self.frame.depth, pixels, cv2.INTER_NEAREST)


def _sample(image: Array, pixels: Array, method: int) -> Array:
    places = np.asarray(pixels, np.float32).reshape(-1, pixels.shape[-2], 2)
    values = cv2.remap(image, places, None, method, borderMode=cv2.BORDER_REPLICATE)
    shaped: Array = values.reshape(pixels.shape[:-1] + image.shape[2:])
    return shaped


class Odometer:
    def __init__(self) -> None:
        self.last: Shot | None = None
        self.to_world = np.eye(4)
        self.usual_detail = 0.0

    def shoot(self, frame: Frame) -> Shot:
        soft = cv2.pyrDown(frame.colour)
        if frame.correction is not None:
            self.to_world = frame.correction.at(frame.stamp_ns) @ self.to_world
        last = self.last
        if frame.pose is not None:
            pose = invert(self.to_world) @ frame.pose
        else:
            pose = np.eye(4) if last is None else last.pose @ _turn(last.soft, soft, frame.intrinsics)
        sharpness = self._focus(soft)
        if last is not None and frame.stamp_ns > last.frame.stamp_ns:
            angle = np.arccos(np.clip((np.sum(last.pose[:3, :3] * pose[:3, :3]) - 1) / 2, -1, 1))
            rate = angle * SECOND_NS / (frame.stamp_ns - last.frame.stamp_ns)
            sharpness = min(sharpness, float(1 / (1 + (rate / BLURRING_TURN) ** 2)))
        self.last = Shot(frame, pose, None if frame.pose is None else self.to_world, soft, sharpness)
        return self.last

    def _focus(self, soft: Array) -> float:
        """Compares fine detail with coarse, which blur spares, and the result with what this camera usually gives."""
        grey = cv2.cvtColor(soft, cv2.COLOR_RGB2GRAY)
        fine, coarse = (cv2.meanStdDev(cv2.Laplacian(g, cv2.CV_16S))[1].item() for g in (grey, cv2.pyrDown(grey)))
        detail = (fine + 0.1) / (coarse + 0.1)
        self.usual_detail += (detail - self.usual_detail) * (0.05 if self.usual_detail else 1)
        return float(min(detail / self.usual_detail, 1) ** 2)


def _turn(before: Array, after: Array, intrinsics: Intrinsics) -> Array:
    """Returns the later camera's pose in the earlier one's frame, as the rotation that best explains the flow."""
    turn = np.eye(4)
    old, new = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (before, after))
    corners = cv2.goodFeaturesToTrack(cv2.pyrDown(old), 60, 0.01, 6)
    if corners is None:
        return turn
    moved, found, _ = cv2.calcOpticalFlowPyrLK(old, new, corners * 2, corners * 2, winSize=(13, 13), maxLevel=4)
    kept = found.ravel() > 0
    if kept.sum() < 6:
        return turn
    ones = np.ones(kept.sum())
    rays = [intrinsics.unproject(p[kept, 0, 0], p[kept, 0, 1], ones) for p in (corners * 4, moved * 2)]
    earlier, later = (ray / np.linalg.norm(ray, axis=1, keepdims=True) for ray in rays)
    weights = np.ones(len(earlier))
    for _ in range(6):  # reweighted, so that hands and carried things count for little
        turn[:3, :3] = best_rotation(later, earlier * weights[:, None])
        weights = 1 / (np.linalg.norm(later @ turn[:3, :3].T - earlier, axis=1) + 0.003) ** 2
    return turn
