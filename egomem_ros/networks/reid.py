"""A crop's fingerprint: what tells one thing from another in a small, blurred view, where DINOv2 sees little."""

import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.crops import Crop, as_planes, square_crop
from egomem_ros.networks.runtime import Network, Recipe
from egomem_ros.networks.settings import NetworkSettings

WEIGHTS = Path(__file__).parents[1] / "weights" / "reid.safetensors"
SIDE = 48


class ReidEmbedder:
    def __init__(self, settings: NetworkSettings) -> None:
        builder = "egomem_ros.networks.reid_network:ReidNetwork"
        self._network = Network(Recipe(builder, (str(WEIGHTS),), ((2, 4, SIDE, SIDE),), free_axes=(0,)), settings)

    def __call__(self, crops: Sequence[Crop]) -> Array:
        return self._network(network_input(crops))[0]


def network_input(crops: Sequence[Crop]) -> Array:
    squares = [square_crop(np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)]), mask, SIDE) for rgb, mask in crops]
    return as_planes(squares)


@cache
def checksum() -> int:
    """Fingerprints can be compared only if they come from the same weights."""
    return zlib.crc32(WEIGHTS.read_bytes())
