"""Measures the map of people, and the blurring, against outlines and key points in COCO's format."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.errors import DataError
from egomem_ros.networks.people import PeopleFinder
from egomem_ros.perception.people import blurred_mask, people_mask
from egomem_ros.sensors.images import read_photo

PERSON = 1  # COCO's category
PORTABLE = {*range(44, 62), *range(73, 78), *range(84, 91)}  # tableware, food, devices, books and the like
SIZES = {"large": 96**2, "medium": 32**2, "small": 0}  # COCO's least area of each, in pixels
FACE, WRISTS, VISIBLE = slice(0, 3), slice(9, 11), 2  # the nose and the eyes come first

Annotation = dict[str, Any]


@dataclass(frozen=True)
class Photo:
    path: Path
    instances: list[Annotation]
    keypoints: list[Annotation]


def coco_photos(folder: Path, instances: Path, keypoints: Path | None) -> list[Photo]:
    """Returns the annotated photos that are in the folder."""
    files, outlines = _read(instances)
    points = _read(keypoints)[1] if keypoints else defaultdict(list)
    photos = [Photo(folder / name, outlines[n], points[n]) for n, name in files.items() if (folder / name).is_file()]
    if not photos:
        raise DataError(f"{folder} holds none of the {len(files)} photos that {instances} names")
    return photos


def _read(path: Path) -> tuple[dict[int, str], dict[int, list[Annotation]]]:
    annotations = defaultdict(list)
    try:
        content = json.loads(path.read_bytes())
        for annotation in content["annotations"]:
            annotations[annotation["image_id"]].append(annotation)
        return {image["id"]: image["file_name"] for image in content["images"]}, annotations
    except (ValueError, KeyError, TypeError):
        raise DataError(f"{path} is not an annotation file in COCO's format") from None


def measure(finder: PeopleFinder, photos: Iterable[Photo]) -> dict[str, dict[str, float]]:
    """Returns each figure's share, and what it is a share of."""
    counts: dict[str, Array] = defaultdict(lambda: np.zeros(2))
    for photo in photos:
        rgb = read_photo(photo.path.read_bytes())
        people = finder.find(rgb)
        for name, hits, total in _judged(photo, people_mask(people, rgb.shape), blurred_mask(people, rgb.shape)):
            counts[name] += hits, total
    return {
        name: {"share": round(float(hits / of), 3), "of": int(of)} for name, (hits, of) in sorted(counts.items()) if of
    }


def _judged(photo: Photo, marked: Array, blurred: Array) -> Iterable[tuple[str, float, float]]:
    truth, crowds = np.zeros((2, *marked.shape), bool)
    for each in photo.instances:
        if each["category_id"] == PERSON and each["iscrowd"]:
            x, y, width, height = map(round, each["bbox"])
            crowds[y : y + height, x : x + width] = True
        elif each["category_id"] == PERSON and (mask := _outlined(each, marked.shape)).any():
            truth |= mask
            yield f"{_size(each)}_people_blurred", blurred[mask].mean() > 0.5, 1
    yield "iou", (marked & truth).sum(), (truth | marked & ~crowds).sum()
    if not (truth | crowds).any():
        yield "pixels_blurred_without_people", blurred.sum(), blurred.size
    beside = cv2.dilate(truth.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
    for each in photo.instances:
        if each["category_id"] in PORTABLE and not each["iscrowd"] and each["area"] >= SIZES["medium"]:
            mask = _outlined(each, marked.shape)
            kind = "touched" if (mask & beside).any() else "other"
            yield f"{kind}_things_taken_for_people", marked[mask].sum() > mask.sum() / 2, 1
    for each in photo.keypoints:
        x, y, state = np.reshape(each["keypoints"], (-1, 3)).T
        places = np.minimum(y, marked.shape[0] - 1), np.minimum(x, marked.shape[1] - 1)
        if (shown := state[FACE] == VISIBLE).any():
            yield f"{_size(each)}_faces_blurred", blurred[places][FACE][shown].all(), 1
        shown = state[WRISTS] == VISIBLE
        yield "wrists_marked", marked[places][WRISTS][shown].sum(), shown.sum()


def _size(annotation: Annotation) -> str:
    return next(name for name, least in SIZES.items() if annotation["area"] >= least)


def _outlined(annotation: Annotation, shape: tuple[int, ...]) -> Array:
    polygons = [np.reshape(points, (-1, 2)).astype(np.int32) for points in annotation["segmentation"]]
    return cv2.fillPoly(np.zeros(shape, np.uint8), polygons, (1,)).view(bool)
