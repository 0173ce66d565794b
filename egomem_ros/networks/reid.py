"""A crop's re-identification embedding, which tells things apart in small, blurred views where DINOv2 sees little."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.crops import Crop, as_planes, fit
from egomem_ros.networks.provenance import REID_WEIGHTS
from egomem_ros.networks.runtime import Network, Recipe
from egomem_ros.networks.settings import NetworkSettings

COLOUR_BLIND = 48  # so many leading numbers of an embedding are trained to be the same for a grey photo
WIDTH, HEIGHT = 48, 32
LARGEST_SIDE = 72  # a larger crop is averaged down first, or the warp would skip pixels
REACH = 2.15  # standard deviations of the mask, from its centre to the input's border
STRETCH = 0.6  # 0 keeps a thin thing's proportions, and 1 widens it to fill the input


class ReidEmbedder:
    def __init__(self, settings: NetworkSettings) -> None:
        builder = "egomem_ros.networks.reid_network:MirrorAverage"
        self._network = Network(
            Recipe(builder, (str(REID_WEIGHTS),), ((2, 4, HEIGHT, WIDTH),), free_axes=(0,)), settings
        )

    def __call__(self, crops: Sequence[Crop]) -> Array:
        return self._network(as_planes([aligned(*crop) for crop in crops]))[0]


def aligned(rgb: Array, mask: Array | None) -> Array:
    """Returns the thing on black, with its mask as a fourth channel, turned so that its long axis is level.

    So the network need not learn every rotation, and a pen gets nearly as many of its pixels as a mug.
    """
    picture = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
    if mask is not None and mask.any():
        picture = cv2.copyTo(picture, mask.astype(np.uint8))
    if max(picture.shape) > LARGEST_SIDE:
        picture = fit(picture, LARGEST_SIDE)
    moments = cv2.moments(cv2.extractChannel(picture, 3))
    x, y, xx, xy, yy = (moments[name] / max(moments["m00"], 1) for name in ("m10", "m01", "mu20", "mu11", "mu02"))
    angle, excess = math.atan2(2 * xy, xx - yy) / 2, math.hypot(2 * xy, xx - yy)
    long, short = (math.sqrt((xx + yy + sign * excess) / 2 + 0.25) for sign in (1, -1))
    steps = 2 * REACH * long / WIDTH, 2 * REACH * long * (short / long) ** STRETCH / HEIGHT
    axes = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) * steps
    warp = np.column_stack([axes, (x, y) - axes @ ((WIDTH - 1) / 2, (HEIGHT - 1) / 2)])
    return cv2.warpAffine(picture, warp, (WIDTH, HEIGHT), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
