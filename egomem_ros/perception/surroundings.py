"""Cuts things out together with what is around them, which helps the text model to tell what they are."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.crops import STORED_SIDE, fit, square_around
from egomem_ros.perception.pictures import to_original
from egomem_ros.records import Frame, Instance
from egomem_ros.sensors.images import encode_jpeg


def surroundings(instances: Sequence[Instance], frame: Frame, blurred: Array) -> list[bytes]:
    """Returns a JPEG for each instance. `blurred` is `frame.colour` with its people blurred, and they stay so."""
    full = cache(frame.full_image) if frame.full_image else None
    jpegs = []
    for instance in instances:
        square, corner = square_around(blurred, instance.box)
        if full and len(square) < STORED_SIDE:
            square = _sharpened(square, corner, square_around(frame.colour, instance.box)[0], frame, full())
        jpegs.append(encode_jpeg(fit(square, STORED_SIDE) if len(square) > STORED_SIDE else square, 90))
    return jpegs


def _sharpened(blurred: Array, corner: Array, plain: Array, frame: Frame, full: Array) -> Array:
    """Returns a square of the working image at the camera's own resolution, except where it is blurred."""
    inside = np.r_[corner, corner + len(plain)].clip(0, frame.colour.shape[1::-1] * 2)
    zoom = max(full.shape[:2]) / max(frame.colour.shape[:2])
    size = (round(len(plain) * zoom),) * 2
    step = len(plain) / size[0]
    x, y = corner + (step - 1) / 2
    warp = to_original(frame, inside) @ [[step, 0, x], [0, step, y], [0, 0, 1]]
    sharp = cv2.warpAffine(full, warp[:2], size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    # Beyond the working image, nobody has looked for people.
    hidden = np.ones(plain.shape[:2], np.float32)
    x0, y0, x1, y1 = inside - np.tile(corner, 2)
    hidden[y0:y1, x0:x1] = (blurred != plain).any(axis=2)[y0:y1, x0:x1]
    shown = cv2.resize(cv2.dilate(hidden, np.ones((3, 3))), size) == 0
    square = cv2.resize(blurred, size)
    balance = np.add(cv2.mean(square, shown.view(np.uint8)), 1) / np.add(cv2.mean(sharp, shown.view(np.uint8)), 1)
    return cv2.copyTo(cv2.transform(sharp, np.diag(balance[:3])), shown.view(np.uint8), square)
