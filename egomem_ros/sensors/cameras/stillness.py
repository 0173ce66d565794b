"""Tells when a camera shows what it showed before, so that later stages can spare their work."""

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.sensors.images import fitted, resize

CELLS = 80  # along the image's longer side; a cell's mean is nearly free of the sensor's noise
CHANGE = 0.12  # of the image's mean level, in any channel of any cell
LEAST_CHANGE, MOST_CHANGE = 4, 14  # of 255
POSE_NOISE = 0.005  # metres and radians


class Stillness:
    """Compares each image with the last one that differed, so that a slow change adds up."""

    def __init__(self) -> None:
        self._colour: Array | None = None
        self._cells: Array | None = None  # of `_colour`, once the pose has given a reason to look
        self._pose: Array | None = None

    def update(self, colour: Array, pose: Array | None) -> bool:
        cells = None
        if self._colour is not None and self._colour.shape == colour.shape and _is_near(self._pose, pose):
            cells, self._cells = _cells(colour), _cells(self._colour) if self._cells is None else self._cells
            if cv2.absdiff(cells, self._cells).max() <= np.clip(CHANGE * cells.mean(), LEAST_CHANGE, MOST_CHANGE):
                return True
        self._colour, self._cells, self._pose = colour, cells, pose
        return False


def _is_near(one: Array | None, other: Array | None) -> bool:
    if one is None or other is None:
        return one is other
    return bool(np.abs(one - other).max() < POSE_NOISE)


def _cells(colour: Array) -> Array:
    return resize(colour, fitted((colour.shape[1], colour.shape[0]), CELLS))
