"""The geometry of a top-down map, shared by the picture and the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import Status

STATUS_COLOURS = {Status.PRESENT: "#17835a", Status.MISSING: "#cf3b2f", Status.UNVERIFIED: "#b7791f"}


@dataclass(frozen=True)
class Plan:
    """Looks down on the world: x runs to the right, and y up the page."""

    centre: Array
    scale: float  # pixels in a metre
    width: int
    height: int

    @classmethod
    def around(cls, points: Sequence[Array], width: int, height: int) -> "Plan":
        flat = np.array([point[:2] for point in points] or [np.zeros(2)])
        low, high = flat.min(axis=0), flat.max(axis=0)
        return cls((low + high) / 2, float(np.min([width, height] / np.maximum(high - low, 1.0)) * 0.82), width, height)

    def pixel(self, point: Array) -> tuple[float, float]:
        x, y = (point[:2] - self.centre) * self.scale
        return round(self.width / 2 + float(x), 1), round(self.height / 2 - float(y), 1)

    def grid(self) -> Iterator[tuple[tuple[float, float, float, float], str]]:
        """Yields lines at round coordinates, as x0, y0, x1, y1 in pixels, with their labels."""
        least = 70 / self.scale
        step = next(size for size in 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10]) if size >= least)
        for axis, side in enumerate((self.width, self.height)):
            reach = side / 2 / self.scale
            for n in range(
                int(np.ceil((self.centre[axis] - reach) / step)), int(np.ceil((self.centre[axis] + reach) / step))
            ):
                x, y = self.pixel(np.full(2, n * step))
                yield ((0, y, self.width, y) if axis else (x, 0, x, self.height)), f"{'xy'[axis]} {n * step:g} m"
