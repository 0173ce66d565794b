"""The whole pictures that leave perception: a thumbnail for the tracker, and a larger picture for the memory."""

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.crops import fit
from egomem_ros.perception.odometry import PosedFrame
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.records import Frame, Thumbnail
from egomem_ros.sensors.images import encode_jpeg

THUMBNAIL_GAP, THUMBNAIL_SIDE = 0.19, 160  # seconds, pixels
PICTURE_GAP, PICTURE_SIDE = 0.29, 480
BLANK = 128


class Pictures:
    def __init__(self, settings: PerceptionSettings) -> None:
        self._crops_only = settings.crops_only
        self._thumbnail_at = self._pictured_at = -np.inf

    def thumbnail(self, posed: PosedFrame) -> Thumbnail | None:
        """With `crops_only` it has no colours, and the tracker goes by its depth alone."""
        frame = posed.frame
        if frame.pose is None or posed.sharpness < 0.4 or posed.seconds - self._thumbnail_at < THUMBNAIL_GAP:
            return None
        self._thumbnail_at = posed.seconds
        colour = fit(posed.soft, THUMBNAIL_SIDE)
        size = colour.shape[1], colour.shape[0]
        depth = None if frame.depth is None else cv2.resize(frame.depth, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return Thumbnail(
            frame.intrinsics.resized(*size), np.full_like(colour, BLANK) if self._crops_only else colour, depth
        )

    def picture(self, posed: PosedFrame) -> bytes | None:
        if self._crops_only or posed.seconds - self._pictured_at < PICTURE_GAP:
            return None
        self._pictured_at = posed.seconds
        image = posed.frame.original
        scale = min(PICTURE_SIDE / max(image.shape[:2]), 1)
        return encode_jpeg(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR), 70)


def camera_matrix(frame: Frame) -> Array:
    """Returns the 3x3 matrix from the optical frame to the camera's own pixels, less any distortion of its lens."""
    return _to_original(frame) @ frame.intrinsics.matrix


def _to_original(frame: Frame) -> Array:
    """Returns the affine map that best takes pixels of `colour` to the camera's own."""
    shares = np.stack(np.meshgrid(*[np.linspace(0.1, 0.9, 4)] * 2), axis=-1).reshape(-1, 2)
    pixels = shares * (frame.intrinsics.width, frame.intrinsics.height)
    # A pixel's centre has whole coordinates, and its box lies on pixel edges.
    own = frame.to_original(np.hstack([pixels, pixels + 1])).reshape(-1, 2, 2).mean(axis=1) - 0.5
    rows = np.linalg.lstsq(np.column_stack([pixels, np.ones(len(pixels))]), own, rcond=None)[0].T
    return np.vstack([rows, [0, 0, 1]])
