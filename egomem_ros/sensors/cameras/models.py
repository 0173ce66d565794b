"""Camera models from CameraInfo, and the way from a camera's own image to an ideal pinhole's."""

import dataclasses
import functools
from dataclasses import dataclass

import cv2
import numpy as np

from egomem_ros.geometry import Array, Intrinsics
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.messages import Message
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.topics import is_rectified

_FISHEYE = ("equidistant", "fisheye", "kannala_brandt", "kannala_brandt4")
# librealsense projects through all three Brown-Conrady models in the same direction, whatever their names say.
_POLYNOMIAL = (
    *("plumb_bob", "rational_polynomial", "radtan", ""),
    *("brown_conrady", "modified_brown_conrady", "inverse_brown_conrady"),
)
_OUTLINE = np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1)])


@dataclass(frozen=True)
class Camera:
    """A pinhole with a lens in front of it."""

    pinhole: Intrinsics
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def resized(self, width: int, height: int) -> "Camera":
        return dataclasses.replace(self, pinhole=self.pinhole.resized(width, height))


def camera_on(topic: str, info: Message, size: tuple[int, int], image_topic: str, settings: SensorSettings) -> Camera:
    """Returns the camera of an image topic, from the CameraInfo that came on `topic`."""
    rectified = is_rectified(image_topic) if settings.rectification == "auto" else settings.rectification == "rectified"
    try:
        return camera_from(info, size, rectified, settings.image_fit)
    except SensorError as error:
        raise SensorError(f"the CameraInfo on {topic} cannot be used: {error}") from None


def camera_from(info: Message, size: tuple[int, int], rectified: bool, fit: str = "auto") -> Camera:
    """Returns the camera that made an image of `size`, after its region of interest, binning and resizing."""
    k, p = np.reshape(info.k, (3, 3)), np.reshape(info.p, (3, 4))
    matrix = p if rectified and p[0, 0] > 0 else k
    if not (np.isfinite(matrix).all() and matrix[0, 0] > 0 and matrix[1, 1] > 0):
        raise SensorError("its K is zero, so the camera is not calibrated; give the driver a calibration")
    if is_for_another_size(info):
        raise SensorError(
            f"its K is centred on ({k[0, 2]:.0f}, {k[1, 2]:.0f}) in an image of {info.width}x{info.height}, "
            "so it was not scaled with the image; correct the driver's calibration"
        )
    roi = info.roi
    width, height = int(roi.width or info.width or size[0]), int(roi.height or info.height or size[1])
    fx, fy, cx, cy = (float(matrix[at]) for at in ((0, 0), (1, 1), (0, 2), (1, 2)))
    pinhole = Intrinsics(width, height, fx, fy, cx - roi.x_offset, cy - roi.y_offset)
    stretch = size[0] * max(info.binning_x, 1) / width / (size[1] * max(info.binning_y, 1) / height)
    if abs(stretch - 1) > 0.02 and fit == "auto":
        raise SensorError(
            f"it is for {width}x{height}, but the image is {size[0]}x{size[1]}; set image_fit to stretched or cropped"
        )
    if fit == "cropped":
        pinhole = _centre_crop(pinhole, stretch)
    return Camera(pinhole.resized(*size)) if rectified else Camera(pinhole.resized(*size), *_lens(info))


def is_for_another_size(info: Message) -> bool:
    """Tells of a K that was left as it was when the width and height beside it were changed."""
    if info.roi.width or not (info.width and info.height and info.k[0] > 0):
        return False
    across, down = info.k[2] / info.width, info.k[5] / info.height
    return bool(min(across, down) > 0.7 or max(across, down) < 0.3)


def _centre_crop(pinhole: Intrinsics, stretch: float) -> Intrinsics:
    width, height = round(pinhole.width * min(stretch, 1)), round(pinhole.height / max(stretch, 1))
    cx, cy = pinhole.cx - (pinhole.width - width) / 2, pinhole.cy - (pinhole.height - height) / 2
    return Intrinsics(width, height, pinhole.fx, pinhole.fy, cx, cy)


def _lens(info: Message) -> tuple[tuple[float, ...], bool]:
    model, terms = info.distortion_model.lower().replace(" ", "_"), [float(term) for term in info.d]
    if not np.isfinite(terms).all():
        raise SensorError("its distortion is not a number; give the driver a calibration")
    if model in _FISHEYE:  # even with no terms, this is no pinhole
        return (*terms, 0.0, 0.0, 0.0, 0.0)[:4], True
    if not any(terms):
        return (), False
    if model not in _POLYNOMIAL:
        raise SensorError(f"the distortion model {model!r} is not supported; use the driver's rectified image")
    return (*terms, *[0.0] * 14)[:14], False


@functools.lru_cache(maxsize=8)
def _sources(camera: Camera) -> Array:
    """Returns (2, height, width): the column and the row at which the lens puts each pixel of the pinhole."""
    build = cv2.fisheye.initUndistortRectifyMap if camera.fisheye else cv2.initUndistortRectifyMap
    matrix, size = camera.pinhole.matrix, (camera.pinhole.width, camera.pinhole.height)
    return np.stack(build(matrix, np.array(camera.distortion), np.eye(3), matrix, size, cv2.CV_32FC1))


def undistort(image: Array, camera: Camera, interpolation: int = cv2.INTER_LINEAR) -> Array:
    if not camera.distortion:
        return image
    if image.ndim == 3 and image.shape[2] == 3:  # OpenCV remaps four channels more than twice as fast as three
        padded = undistort(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), camera, interpolation)
        return cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB)
    columns, rows = _sources(camera)
    return cv2.remap(image, columns, rows, interpolation)


def undistort_points(points: Array, camera: Camera) -> Array:
    """Takes (N, 2) columns and rows from the camera's image to its pinhole's."""
    if not camera.distortion or len(points) == 0:
        return points
    matrix, terms, points = camera.pinhole.matrix, np.array(camera.distortion), points.astype(np.float64)[:, None]
    solve = cv2.fisheye.undistortPoints if camera.fisheye else cv2.undistortPoints
    return np.reshape(solve(points, matrix, terms, R=np.eye(3), P=matrix), (-1, 2))


@dataclass(frozen=True)
class Canvas:
    """The working image: the camera's own, scaled down, undistorted, and then turned upright."""

    camera: Camera  # at working size, not turned
    original_size: tuple[int, int]
    turns: int = 0  # quarter turns, clockwise

    @property
    def intrinsics(self) -> Intrinsics:
        k = self.camera.pinhole
        for _ in range(self.turns):
            k = Intrinsics(k.height, k.width, k.fy, k.fx, k.height - 1 - k.cy, k.cx)
        return k

    def turn(self, image: Array) -> Array:
        codes = (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)
        return cv2.rotate(image, codes[self.turns - 1]) if self.turns else image

    def turn_pose(self, pose: Array) -> Array:
        quarter = np.array([[0.0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        turned: Array = pose @ np.linalg.matrix_power(quarter, self.turns)
        return turned

    def to_original(self, boxes: Array) -> Array:
        """Takes (N, 4) boxes from the working image to the camera's own pixels."""
        k = self.intrinsics
        points, size = _turn_points(_outlines(boxes), (k.width, k.height), -self.turns % 4)
        if self.camera.distortion:
            nearest = np.clip(points.astype(int), 0, np.subtract(size, 1))
            points = np.moveaxis(_sources(self.camera), 0, -1)[nearest[..., 1], nearest[..., 0]] + (points - nearest)
        return _bounds(points * np.divide(self.original_size, size), self.original_size)

    def from_original(self, boxes: Array) -> Array:
        size = self.camera.pinhole.width, self.camera.pinhole.height
        points = _outlines(boxes) * np.divide(size, self.original_size)
        points = undistort_points(points.reshape(-1, 2) - 0.5, self.camera).reshape(points.shape) + 0.5
        return _bounds(*_turn_points(points, size, self.turns))


def _outlines(boxes: Array) -> Array:
    corners = np.asarray(boxes, np.float64).reshape(-1, 1, 4)
    outlines: Array = corners[..., :2] + _OUTLINE * (corners[..., 2:] - corners[..., :2])
    return outlines


def _bounds(points: Array, size: tuple[int, int]) -> Array:
    boxes: Array = np.clip(np.hstack([points.min(axis=1), points.max(axis=1)]), 0, size * 2)
    return boxes


def _turn_points(points: Array, size: tuple[int, int], turns: int) -> tuple[Array, tuple[int, int]]:
    for _ in range(turns):
        points, size = np.stack([size[1] - points[..., 1], points[..., 0]], axis=-1), (size[1], size[0])
    return points, size
