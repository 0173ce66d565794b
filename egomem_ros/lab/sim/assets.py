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
LARGEST_SCAN = 3.0  # metres; a larger one is in other units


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
        if split not in SPLITS:
            raise SimulatorError(f"the split must be one of {', '.join(SPLITS)}, not {split!r}")
        wanted = {"train": [False], "held-out": [True], "all": [False, True]}[split]
        chosen = tuple(path for path in _files(scans, ".obj") if is_held_out(path.stem) in wanted)
        if not chosen:
            raise SimulatorError(f"none of the scans in {scans} is in the {split} split")
        return cls(chosen, pictures_in(textures), pictures_in(photos) if photos else ())


def pictures_in(folder: Path) -> tuple[Path, ...]:
    return _files(folder, *PICTURE_SUFFIXES)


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
    return read_mesh(path), read_picture(pictures[0])


def read_mesh(path: Path) -> Mesh:
    try:
        mesh = _parse_obj(path.read_text())
    except (ValueError, IndexError) as error:
        raise SimulatorError(f"{path} is not an OBJ mesh with texture coordinates") from error
    if (size := np.ptp(mesh.vertices, axis=0).max()) > LARGEST_SCAN:
        raise SimulatorError(f"{path} is {size:.0f} units long, but scans must be in metres")
    return mesh


def _parse_obj(text: str) -> Mesh:
    lists: dict[str, list[list[str]]] = {"v": [], "vt": []}
    corners: list[tuple[int, int]] = []  # of triangles: the numbers of a vertex and of its texture coordinates
    for kind, *fields in filter(None, map(str.split, text.splitlines())):
        if kind in lists:
            lists[kind].append(fields)
        elif kind == "f":
            numbers = (field.split("/") for field in fields)
            first, *rest = ((_index(v, len(lists["v"])), _index(vt, len(lists["vt"]))) for v, vt, *_ in numbers)
            corners += [corner for edge in pairwise(rest) for corner in (first, *edge)]
    vertices = np.array([fields[:3] for fields in lists["v"]], float)
    uv = np.array([fields[:2] for fields in lists["vt"]], float)
    pairs, faces = np.unique(corners, axis=0, return_inverse=True)
    low, high = vertices.min(0), vertices.max(0)
    standing = vertices[pairs[:, 0]] - [*(low + high)[:2] / 2, low[2]]
    return Mesh(standing, faces.reshape(-1, 3), uv[pairs[:, 1]] * [1, -1] + [0, 1])


def _index(word: str, count: int) -> int:
    """OBJ counts from 1, or with negative numbers back from the latest entry."""
    number = int(word)
    return number - 1 if number > 0 else count + number
