"""Asks the map of people whether they cover a thing, or touch it."""

from dataclasses import dataclass

import cv2
import numpy as np

from egomem_ros.geometry import Array, lengths
from egomem_ros.perception.local_tracks import INNER
from egomem_ros.perception.people import LIKELY

LEAST_PERSON = 0.004  # of a map; a speck is no hand
RING = 5.0, 0.15  # how far outside an outline a hand is looked for: pixels, plus a share of the thing's radius
LEAST_TOUCHING = 3  # of the outline's points


@dataclass(frozen=True)
class People:
    """A map of people, and the box of the image that it spans."""

    grid: Array
    window: Array

    @property
    def present(self) -> bool:
        return bool((self.grid > LIKELY).mean() > LEAST_PERSON)

    def cover(self, pixels: Array) -> float:
        """Returns the share of a shape's inner points that lie on people."""
        return float(self._at(pixels[:INNER]).mean())

    def touch(self, pixels: Array) -> bool:
        """Tells whether a hand lies on or against a shape's outline, in the image."""
        outline = pixels[INNER:]
        outwards = outline - outline.mean(axis=0)
        ring = outline + outwards * (RING[0] / np.maximum(lengths(outwards), 1) + RING[1])[:, None]
        return self.present and bool((self._at(ring) | self._at(outline)).sum() >= LEAST_TOUCHING)

    def _at(self, pixels: Array) -> Array:
        cells = (pixels - self.window[:2]) / (self.window[2:] - self.window[:2]) * self.grid.shape[::-1] - 0.5
        likely: Array = cv2.remap(self.grid, cells[None].astype(np.float32), None, cv2.INTER_LINEAR)[0] > LIKELY
        return likely
