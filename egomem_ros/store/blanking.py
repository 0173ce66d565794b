"""Paints things out of stored pictures."""

from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array

GREY, QUALITY = 128, 75
MARGIN, LEAST_MARGIN = 0.2, 4  # of a box's side, and in the picture's pixels: a box can lag, or miss a thin part


def blank(jpeg: bytes, size: tuple[int, int], boxes: Sequence[Array], *, all_but: bool = False) -> bytes:
    """Greys out some boxes, or with `all_but` everything else. Boxes are in the pixels of an image of `size`."""
    from egomem_ros.sensors.images import decode_image, encode_jpeg

    rgb = decode_image(jpeg)
    inside = np.zeros(rgb.shape[:2], bool)
    for box in boxes:
        low, high = np.reshape(box, (2, 2)) * np.divide(rgb.shape[1::-1], size)
        margin = 0 if all_but else np.maximum(MARGIN * (high - low), LEAST_MARGIN)
        (x0, y0), (x1, y1) = np.clip([np.floor(low - margin), np.ceil(high + margin)], 0, max(rgb.shape)).astype(int)
        inside[y0:y1, x0:x1] = True
    rgb[inside != all_but] = GREY
    return encode_jpeg(rgb, QUALITY)


def trim(jpeg: bytes, mask: bytes) -> bytes:
    """Greys out all of a crop that is not its own object."""
    from egomem_ros.networks.crops import close_view, open_view

    rgb, own = open_view(jpeg, mask)
    rgb[~own] = GREY
    return close_view(rgb, own)[0]
