"""Describes how an object looks: DINOv2 on its masked crop, and a histogram of its colours."""

from collections.abc import Sequence

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.perception.runtime import Network, Recipe
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.records import Descriptor, Frame, Instance, View
from egomem_ros.sensors.images import decode_image, encode_jpeg

Crop = tuple[Array, Array | None]  # RGB, and a bool mask of the same size
STORED_SIDE = 224  # a view's crop is scaled down to this
COLOUR_BINS = (4, 9, 9)  # L, a, b


class Describer:
    def __init__(self, settings: PerceptionSettings) -> None:
        self.size = settings.crop_size
        builder = "egomem_ros.perception.descriptor_network:DescriptorNetwork"
        recipe = Recipe(builder, (settings.descriptor_model,), ((2, 3, self.size, self.size),), free_axes=(0,))
        self.network = Network(recipe, settings)

    def describe(self, crops: Sequence[Crop]) -> list[Descriptor]:
        batch = 128 if self.network.device == "cuda" else 4  # a CPU gains nothing from more, and would hold the RAM
        features: list[Array] = []
        for start in range(0, len(crops), batch):
            squares = np.stack([square_crop(*crop, self.size) for crop in crops[start : start + batch]])
            features.extend(self.network(np.ascontiguousarray(squares.transpose(0, 3, 1, 2), np.float32) / 255)[0])
        return [Descriptor(feature, colour_histogram(*crop)) for feature, crop in zip(features, crops)]

    def views(self, crops: Sequence[Crop], sharpness: float) -> list[View]:
        return [View(descriptor, *_encode(*crop), sharpness) for descriptor, crop in zip(self.describe(crops), crops)]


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
    square = np.zeros((size, size, 3), np.uint8)
    square[top : top + height, left : left + width] = scaled
    return square


def fit(image: Array, side: int) -> Array:
    """Scales an image so that its longer side is `side`."""
    scale = side / max(image.shape[:2])
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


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


def _encode(rgb: Array, mask: Array | None) -> tuple[bytes, bytes]:
    shape = np.full(rgb.shape[:2], 255, np.uint8) if mask is None else mask.astype(np.uint8) * 255
    if max(rgb.shape[:2]) > STORED_SIDE:
        rgb, shape = fit(rgb, STORED_SIDE), fit(shape, STORED_SIDE)
    png = cv2.imencode(".png", (shape > 127).astype(np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])[1]
    return encode_jpeg(rgb, 85), png.tobytes()


def open_view(crop: bytes, mask: bytes) -> tuple[Array, Array]:
    """Returns the RGB crop and the bool mask of a view."""
    return decode_image(crop), decode_image(mask)[..., 0] > 0
