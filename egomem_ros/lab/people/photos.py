"""Photos with the teacher's labels."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from tqdm import tqdm

from egomem_ros.geometry import Array
from egomem_ros.lab.work import file_for_photo, kept
from egomem_ros.sensors.images import read_photo

if TYPE_CHECKING:
    from egomem_ros.lab.people.teacher import Teacher

Labelled = tuple[Array, Array]  # RGB, and labels of the same size


def labelled(photos: Sequence[Path], folder: Path) -> list[Labelled]:
    return [_labelled(photo, folder) for photo in tqdm(photos, "labelling photos", disable=None)]


def unpeopled(photos: Sequence[Path]) -> list[Labelled]:
    """The teacher is not asked, since it would see a person in many an empty shirt."""
    return [(rgb, np.zeros(rgb.shape[:2], np.uint8)) for rgb in map(_read, photos)]


@cache
def _teacher() -> "Teacher":
    from egomem_ros.lab.people.teacher import Teacher

    return Teacher()


def _read(photo: Path) -> Array:
    rgb = read_photo(photo.read_bytes())
    if (scale := 640 / max(rgb.shape)) < 1:
        rgb = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return rgb


def _labelled(photo: Path, folder: Path) -> Labelled:
    rgb = _read(photo)
    file = kept(file_for_photo(folder, "people.png", photo), lambda to: cv2.imwrite(str(to), _teacher().label(rgb)))
    labels = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
    assert labels is not None
    return rgb, cv2.resize(labels, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
