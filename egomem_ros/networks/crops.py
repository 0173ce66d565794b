"""An object's picture with its mask: how it is cut out, sized, stored and opened."""

from collections.abc import Sequence

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import Frame, Instance
from egomem_ros.sensors.images import decode_image, encode_jpeg

Crop = tuple[Array, Array | None]  # RGB, and a bool mask of the same size
STORED_SIDE = 224  # a view's crop is scaled down to this
SURROUNDINGS = 1.3  # the side of a view's surroundings, over the longer side of its box


def crop_of(instance: Instance, frame: Frame) -> Crop:
    x0, y0, x1, y1 = instance.box
    return frame.colour[y0:y1, x0:x1], instance.mask


def square_crop(rgb: Array, mask: Array | None, size: int) -> Array:
    """Returns the object on black, padded to a square."""
    if mask is not None:
        rgb = rgb * mask[..., None]
    scaled = fit(rgb, size)
    height, width = scaled.shape[:2]
    top, left = (size - height) // 2, (size - width) // 2
    square = np.zeros((size, size, rgb.shape[2]), np.uint8)
    square[top : top + height, left : left + width] = scaled
    return square


def square_around(image: Array, box: Sequence[int]) -> tuple[Array, Array]:
    """Returns a box's surroundings, which are grey beyond the image, and their top left corner."""
    low, high = np.reshape(box, (2, 2))
    side = round(SURROUNDINGS * (high - low).max())
    corner = (low + high - side) // 2
    shift = np.column_stack([np.eye(2), -corner])
    return cv2.warpAffine(image, shift, (side, side), flags=cv2.INTER_NEAREST, borderValue=(128,) * 3), corner


def as_planes(squares: Sequence[Array]) -> Array:
    """Returns a network's input: channels first, from 0 to 1."""
    return np.ascontiguousarray(np.stack(squares).transpose(0, 3, 1, 2), np.float32) / 255


def fit(image: Array, side: int) -> Array:
    """Scales an image so that its longer side is `side`."""
    scale = side / max(image.shape[:2])
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def in_grey(rgb: Array) -> Array:
    """Returns three equal channels."""
    return cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def is_grey(rgb: Array) -> bool:
    """Allows for what compression adds, which is less than the tint of any grey scene in a colour photo."""
    step = max(max(rgb.shape[:2]) // 128, 1)
    return bool(np.ptp(rgb[::step, ::step], axis=2).max() <= 3)


def close_view(rgb: Array, mask: Array | None) -> tuple[bytes, bytes]:
    """Returns the JPEG and the PNG mask that a view stores."""
    shape = np.full(rgb.shape[:2], 255, np.uint8) if mask is None else mask.astype(np.uint8) * 255
    if max(rgb.shape[:2]) > STORED_SIDE:
        rgb, shape = fit(rgb, STORED_SIDE), fit(shape, STORED_SIDE)
    png = cv2.imencode(".png", (shape > 127).astype(np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])[1]
    return encode_jpeg(rgb, 85), png.tobytes()


def open_view(crop: bytes, mask: bytes) -> tuple[Array, Array]:
    """Returns the RGB crop and the bool mask of a view."""
    return decode_image(crop), decode_image(mask)[..., 0] > 0
