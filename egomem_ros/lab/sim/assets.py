"""The scans, surface textures and photos on disk, and the one split of scans into training and held-out."""

import re
import zlib
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.sim.errors import SimulatorError
from egomem_ros.lab.sim.meshes import Mesh

SPLITS = ("train", "held-out", "all")
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")


def is_held_out(scan: str) -> bool:
    """Holds out about a quarter, by name alone. YCB's lettered sets (a_cups, b_cups) look alike, and stay together."""
    family = re.sub(r"(^|_)[a-z]_", r"\1", scan)
    return zlib.crc32(family.encode()) % 4 == 0


@dataclass(frozen=True)
class Assets:
    scans: tuple[Path, ...]  # OBJ files in metres with z up, each with a picture of the same name
    textures: tuple[Path, ...]
    photos: tuple[Path, ...] = ()

    @classmethod
    def load(cls, scans: Path, textures: Path, photos: Path | None = None, split: str = "train") -> "Assets":
        wanted = {"train": [False], "held-out": [True], "all": [False, True]}[split]
        chosen = tuple(path for path in _files(scans, ".obj") if is_held_out(path.stem) in wanted)
        if not chosen:
            raise SimulatorError(f"none of the scans in {scans} is in the {split} split")
        return cls(chosen, _files(textures, *PICTURE_SUFFIXES), _files(photos, *PICTURE_SUFFIXES) if photos else ())


def _files(folder: Path, *suffixes: str) -> tuple[Path, ...]:
    found = tuple(sorted(path for path in Path(folder).rglob("*") if path.suffix.lower() in suffixes))
    if not found:
        raise SimulatorError(f"there is no {' or '.join(suffixes)} file in {folder}")
    return found


def read_picture(path: Path) -> Array:
    """Returns RGB of at most 512 pixels a side."""
    bgr = cv2.imread(str(path))
    if bgr is None:
        raise SimulatorError(f"{path} is not a picture")
    size = min(bgr.shape[1], 512), min(bgr.shape[0], 512)
    return cv2.cvtColor(cv2.resize(bgr, size, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2RGB)


@cache
def read_scan(path: Path) -> tuple[Mesh, Array]:
    """Returns the mesh, standing on the origin, and its texture."""
    pictures = [path.with_suffix(suffix) for suffix in PICTURE_SUFFIXES if path.with_suffix(suffix).exists()]
    if not pictures:
        raise SimulatorError(f"{path} has no texture of the same name beside it")
    try:
        rows = [line.split() for line in path.read_text().splitlines() if line.strip()]
        vertices = np.array([row[1:4] for row in rows if row[0] == "v"], float)
        uv = np.array([row[1:3] for row in rows if row[0] == "vt"], float)
        polygons = [[corner.split("/")[:2] for corner in row[1:]] for row in rows if row[0] == "f"]
        corners = np.array([(p[0], b, c) for p in polygons for b, c in pairwise(p[1:])], int).reshape(-1, 2) - 1
        pairs, faces = np.unique(corners, axis=0, return_inverse=True)
        low, high = vertices.min(0), vertices.max(0)
        standing = vertices[pairs[:, 0]] - [*(low + high)[:2] / 2, low[2]]
        mesh = Mesh(standing, faces.reshape(-1, 3), uv[pairs[:, 1]] * [1, -1] + [0, 1])
    except (ValueError, IndexError) as error:
        raise SimulatorError(f"{path} is not an OBJ mesh with texture coordinates") from error
    return mesh, read_picture(pictures[0])
