"""Cuts the subject out of a query photo, so that it is described as perception would have seen it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.perception.descriptors import fit
from egomem_ros.perception.discovery import OpenWorldDiscoverer
from egomem_ros.perception.settings import PerceptionSettings

AREA = 192 * 192  # at which the discoverer runs: a subject fills much of its photo, and the answer must be quick
WORKING_SIDE = 256
LEAST_SCORE = 0.05
SMALL = 0.3  # of the photo's side: a smaller subject is looked at again, closer
SURE = 0.5  # below this score, a plain oval is tried as well
RIVAL = 0.3  # of the best claim to be the subject


@dataclass(frozen=True)
class Cutout:
    crop: Array
    mask: Array | None
    trust: float  # from 0 to 1, that it is the subject and all of it


@dataclass(frozen=True)
class _Region:
    mask: Array  # of the whole picture
    score: float

    @property
    def claim(self) -> float:
        """A subject is a large object near the middle."""
        rows, columns = np.nonzero(self.mask)
        off_centre = np.hypot(rows.mean() / self.mask.shape[0] - 0.5, columns.mean() / self.mask.shape[1] - 0.5)
        return float(np.sqrt(self.score * self.mask.mean()) * np.exp(-((off_centre / 0.3) ** 2)))


class Isolator:
    def __init__(self, settings: PerceptionSettings, threads: int = 0) -> None:
        self._discoverer = OpenWorldDiscoverer(replace(settings, discovery_threshold=LEAST_SCORE), threads)

    def cut_out(self, photo: Array) -> list[Cutout]:
        """Returns the likeliest subject first, and then what else it might be."""
        picture, regions = self._look(photo)
        for _ in range(2):
            if closer := _closer_window(photo, regions):
                nearer = self._look(photo[closer])
                if nearer[1] and (not regions or nearer[1][0].score > regions[0].score / 2):
                    photo, (picture, regions) = photo[closer], nearer
                    continue
            break
        masks = [(region.mask, region.score) for region in regions[:1]]
        if rivals := [region for region in regions[1:] if region.claim > RIVAL * regions[0].claim]:
            best, rival = regions[0], rivals[0]
            touching = (cv2.dilate(best.mask.view(np.uint8), np.ones((9, 9), np.uint8)) & rival.mask).any()
            masks.append((best.mask | rival.mask if touching else rival.mask, rival.score * rival.claim / best.claim))
        elif not regions or regions[0].score < SURE:
            masks.append((_oval(picture), 0.0))
        return [_cut(picture, *mask) for mask in masks]

    def _look(self, photo: Array) -> tuple[Array, list[_Region]]:
        """Returns the photo at working size, and its objects, the likeliest subject first."""
        picture, regions = fit(photo, WORKING_SIDE), []
        for instance in self._discoverer.discover(picture, area=AREA):
            mask, (x0, y0, x1, y1) = np.zeros(picture.shape[:2], bool), instance.box
            mask[y0:y1, x0:x1] = instance.mask
            regions.append(_Region(mask, instance.score))
        return picture, sorted(regions, key=lambda region: -region.claim)


def _closer_window(photo: Array, regions: list[_Region]) -> tuple[slice, slice] | None:
    """Returns the surroundings of a small subject, the middle if there is none, or None to stay."""
    size = np.array(photo.shape[1::-1])
    if regions:
        x, y, width, height = np.array(cv2.boundingRect(regions[0].mask.view(np.uint8))) * size.max() / WORKING_SIDE
        if max(width, height) > SMALL * size.max():
            return None
        centre, reach = np.array([x + width / 2, y + height / 2]), max(width, height, size.max() / 8)
    else:
        centre, reach = size / 2, size.max() / 5
    (x0, y0), (x1, y1) = np.maximum(centre - reach, 0).astype(int), np.ceil(centre + reach).astype(int)
    return np.s_[y0:y1, x0:x1] if size.max() >= WORKING_SIDE else None


def _oval(picture: Array) -> Array:
    rows, columns = (np.abs((np.arange(side) + 0.5) * 2 / side - 1) ** 3 for side in picture.shape[:2])
    inside: Array = rows[:, None] + columns < 0.75
    return inside


def _cut(picture: Array, mask: Array, trust: float) -> Cutout:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Cutout(picture[y : y + height, x : x + width], mask[y : y + height, x : x + width], trust)
