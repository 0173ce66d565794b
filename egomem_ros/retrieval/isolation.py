"""Cuts the subject out of a query photo, so that it is described as perception would have seen it."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.crops import Crop, fit
from egomem_ros.networks.discovery import OpenWorldDiscoverer
from egomem_ros.networks.settings import NetworkSettings

AREA = 192 * 192  # at which the discoverer runs: a subject fills much of its photo, and the answer must be quick
WORKING_SIDE = 256
LEAST_SCORE = 0.05
SMALL = 0.3  # of the photo's side: a smaller subject is looked at again, closer
SURE = 0.7  # below this score, a plain oval is tried as well
RIVAL = 0.15  # of the best claim to be the subject
SAME = 0.85  # a second guess must differ from the first: it is dropped above this ratio of areas


@dataclass(frozen=True)
class Region:
    mask: Array  # of the whole picture
    score: float

    @cached_property
    def is_backdrop(self) -> bool:
        rim = np.concatenate([self.mask[0], self.mask[-1], self.mask[:, 0], self.mask[:, -1]])
        return bool(rim.mean() > 0.4 * self.mask.mean() + 0.04)

    @cached_property
    def claim(self) -> float:
        """A subject is a large object near the middle."""
        rows, columns = np.nonzero(self.mask)
        off_centre = np.hypot(rows.mean() / self.mask.shape[0] - 0.5, columns.mean() / self.mask.shape[1] - 0.5)
        size = np.sqrt(self.score * self.mask.mean())
        return float(size * np.exp(-((off_centre / 0.3) ** 2)) * (0.1 if self.is_backdrop else 1))


class Isolator:
    def __init__(self, settings: NetworkSettings) -> None:
        # A photo's subject is large, and the photo scorer was fitted on masks that were not redrawn.
        self._discoverer = OpenWorldDiscoverer(replace(settings, discovery_threshold=LEAST_SCORE), sharpen=False)

    def cut_out(self, photo: Array) -> list[Crop]:
        """Returns the likeliest subject, and a second guess if there is doubt."""
        picture, regions = self.look(photo)
        for _ in range(2):
            if not (window := _closer_window(photo, regions)):
                break
            nearer, found = self.look(photo[window])
            if not found or found[0].is_backdrop:
                break
            photo, picture, regions = photo[window], nearer, found
        return [cut(picture, guess) for guess in _guesses(regions, picture.shape[:2])]

    def look(self, photo: Array) -> tuple[Array, list[Region]]:
        """Returns the photo at working size, and its objects, the likeliest subject first."""
        picture, regions = fit(photo, WORKING_SIDE), []
        for instance in self._discoverer.discover(picture, area=AREA):
            mask, (x0, y0, x1, y1) = np.zeros(picture.shape[:2], bool), instance.box
            mask[y0:y1, x0:x1] = instance.mask
            regions.append(Region(mask, instance.score))
        return picture, sorted(regions, key=lambda region: -region.claim)


def _closer_window(photo: Array, regions: list[Region]) -> tuple[slice, slice] | None:
    """Returns the surroundings of a small subject, the middle if there is none, or None to stay."""
    size = np.array(photo.shape[1::-1])
    centre, reach = size / 2, size.max() / 4
    if regions and not regions[0].is_backdrop and regions[0].score > 4 * LEAST_SCORE:
        x, y, width, height = (
            np.array(cv2.boundingRect(_with_parts(regions).view(np.uint8))) * size.max() / WORKING_SIDE
        )
        if max(width, height) > SMALL * size.max():
            return None
        centre, reach = np.array([x + width / 2, y + height / 2]), max(width, height, size.max() / 8)
    (x0, y0), (x1, y1) = np.maximum(centre - reach, 0).astype(int), np.ceil(centre + reach).astype(int)
    return np.s_[y0:y1, x0:x1] if size.max() > WORKING_SIDE else None


def _guesses(regions: list[Region], shape: tuple[int, ...]) -> list[Array]:
    """The discoverer may have found only a part of the subject, something beside it, or nothing."""
    rows, columns = (np.abs((np.arange(side) + 0.5) * 2 / side - 1) ** 3 for side in shape)
    oval = rows[:, None] + columns < 0.75
    if not regions:
        return [oval]
    best, whole = regions[0], _with_parts(regions)
    if best.mask.sum() < SAME * whole.sum():
        return [best.mask, whole]
    if len(regions) > 1 and not regions[1].is_backdrop and regions[1].claim > 2 * RIVAL * best.claim:
        return [best.mask, regions[1].mask]
    return [best.mask] if best.score >= SURE and not best.is_backdrop else [best.mask, oval]


def _with_parts(regions: list[Region]) -> Array:
    """Returns the first region with all that hangs together with it, and without holes or narrow bays."""
    parts = [
        region.mask for region in regions[1:] if not region.is_backdrop and region.claim > RIVAL * regions[0].claim
    ]
    joined = np.any([regions[0].mask, *parts], axis=0).view(np.uint8)
    closed = cv2.morphologyEx(np.pad(joined, 8), cv2.MORPH_CLOSE, np.ones((15, 15), np.uint8))[8:-8, 8:-8]
    pieces = cv2.connectedComponents(np.ascontiguousarray(closed))[1]
    whole = np.isin(pieces, np.unique(pieces[regions[0].mask])).view(np.uint8)
    outlines = cv2.findContours(whole, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    filled: Array = cv2.drawContours(whole, outlines, -1, (1,), cv2.FILLED) > 0
    return filled


def cut(picture: Array, mask: Array) -> tuple[Array, Array]:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return picture[y : y + height, x : x + width], mask[y : y + height, x : x + width]
