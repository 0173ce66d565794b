"""What really happened in the week, as it is kept in a folder beside the bags and the photos."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from egomem_ros.geometry import Array


@dataclass(frozen=True)
class Truth:
    """Of one patrol. Things have ids from 1, and row `id - 1` of `centres` and of `looks`."""

    day: int
    centres: Array  # NaN for a thing that is not at home
    looks: Array  # the id of the first of its identical twins
    # One row for each thing in each frame:
    stamps_ns: Array
    ids: Array
    boxes: Array
    pixels: Array

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "Truth":
        with np.load(path) as file:
            return cls(**{**file, "day": int(file["day"])})


def bag_path(folder: Path, patrol: int) -> Path:
    return folder / f"patrol_{patrol:02d}"


def truth_path(folder: Path, patrol: int) -> Path:
    return bag_path(folder, patrol).with_suffix(".npz")


def photo_path(folder: Path, thing: int) -> Path:
    return folder / "photos" / f"{thing:04d}.jpg"
