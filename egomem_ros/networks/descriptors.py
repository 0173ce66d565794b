"""Describes how an object looks: DINOv2 on its masked crop, a histogram of its colours, and its reid embedding."""

from collections.abc import Sequence

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.crops import Crop, as_planes, close_view, square_crop
from egomem_ros.networks.reid import ReidEmbedder
from egomem_ros.networks.runtime import AFTER_FIRST_LAYER, Network, Recipe
from egomem_ros.networks.settings import NetworkSettings
from egomem_ros.records import Descriptor, View

COLOUR_BINS = (4, 9, 9)  # L, a, b


class Describer:
    def __init__(self, settings: NetworkSettings) -> None:
        self.size = settings.crop_size
        builder = "egomem_ros.networks.descriptor_network:DescriptorNetwork"
        shapes = ((2, 3, self.size, self.size),)
        recipe = Recipe(builder, (settings.descriptor_model, self.size), shapes, (0,), AFTER_FIRST_LAYER)
        self.network, self._reid = Network(recipe, settings), ReidEmbedder(settings)

    def describe(self, crops: Sequence[Crop]) -> list[Descriptor]:
        batch = 128 if self.network.device == "cuda" else 4  # a CPU gains nothing from more, and would hold the RAM
        descriptors: list[Descriptor] = []
        for start in range(0, len(crops), batch):
            some = crops[start : start + batch]
            (features,) = self.network(as_planes([square_crop(*crop, self.size) for crop in some]))
            colours = [colour_histogram(*crop) for crop in some]
            descriptors += map(Descriptor, features, colours, self._reid(some))
        return descriptors

    def views(self, crops: Sequence[Crop], sharpness: float) -> list[View]:
        return [
            View(descriptor, *close_view(*crop), sharpness) for descriptor, crop in zip(self.describe(crops), crops)
        ]


def colour_histogram(rgb: Array, mask: Array | None) -> Array:
    """Returns a unit vector whose dot product with another is their Bhattacharyya coefficient."""
    pixels = rgb[mask] if mask is not None and mask.any() else rgb.reshape(-1, 3)
    pixels = pixels[:: max(len(pixels) // 1500, 1)]
    lab = cv2.cvtColor(pixels[None].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[0]
    # Most things are nearly grey, so chroma is compressed to give them more bins.
    places = np.column_stack([lab[:, 0] / 100, 0.5 + 0.5 * np.tanh(lab[:, 1:] / 40)])
    # Each pixel is shared between neighbouring bins, so that a slight change of light is a slight change here.
    light, a, b = (
        np.maximum(1 - np.abs(place[:, None] * (bins - 1) - np.arange(bins)), 0)
        for place, bins in zip(places.T, COLOUR_BINS)
    )
    counts = light.T @ (a[:, :, None] * b[:, None]).reshape(len(a), -1)
    histogram: Array = np.sqrt(counts.ravel() / counts.sum()).astype(np.float32)
    return histogram
