"""Turns scans as YCB and Google Scanned Objects publish them into the simulator's: small, and named alike."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from egomem_ros.geometry import Array
from egomem_ros.lab.sim.assets import read_mesh, read_picture
from egomem_ros.lab.sim.errors import SimulatorError
from egomem_ros.lab.sim.meshes import Mesh

LAYOUTS = (  # a data set, and where its mesh and its texture lie in an object's folder
    ("ycb", "google_16k/textured.obj", "google_16k/texture_map.png"),
    ("gso", "meshes/model.obj", "materials/textures/texture.png"),
)


@dataclass(frozen=True)
class Published:
    mesh: Path
    texture: Path


def published_scans(folders: Iterable[Path]) -> dict[str, Published]:
    """Finds the scans at any depth. `065-a_cups` becomes `ycb_a_cups`, and `Dino_3` becomes `gso_dino_3`."""
    found: dict[str, Published] = {}
    for folder in folders:
        before = len(found)
        for source, mesh, texture in LAYOUTS:
            for path in folder.resolve().rglob(mesh):
                home = path.parents[1]
                name = re.sub(r"^\d+[-_]", "", home.name) if source == "ycb" else home.name
                found[re.sub(r"\W+", "_", f"{source}_{name}").lower()] = Published(path, home / texture)
        if len(found) == before:
            raise SimulatorError(f"{folder} adds no scan, as NAME/{LAYOUTS[0][1]} or NAME/{LAYOUTS[1][1]}")
    return dict(sorted(found.items()))


def listed(scans: dict[str, Published], names: Iterable[str]) -> dict[str, Published]:
    """Returns the scans of these names, which may be cut short after a word."""
    matches = {name: next((scans[n] for n in scans if f"{n}_".startswith(f"{name}_")), None) for name in names}
    return {name: scan for name, scan in matches.items() if scan}


def convert(scan: Published, out: Path, faces: int) -> None:
    """Writes `out`, an OBJ file, and its texture beside it."""
    mesh, texture = simplified(read_mesh(scan.mesh), faces), read_picture(scan.texture)
    out.with_suffix(".jpg").write_bytes(cv2.imencode(".jpg", texture[..., ::-1])[1].tobytes())
    lines = [f"v {x:.5f} {y:.5f} {z:.5f}" for x, y, z in mesh.vertices]
    lines += [f"vt {u:.5f} {1 - v:.5f}" for u, v in mesh.uv]
    lines += [f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in mesh.faces + 1]
    out.write_text("\n".join(lines) + "\n")


def simplified(mesh: Mesh, most_faces: int) -> Mesh:
    """Merges the vertices in each cell of a grid (Rossignac and Borrel), which grows until few enough faces remain."""
    # A surface has about two faces for each cell that it crosses.
    result, cell = mesh, np.sqrt(np.linalg.norm(mesh.face_normals, axis=1).sum() / most_faces) / 2
    while len(result.faces) > most_faces:
        result, cell = _clustered(mesh, cell), cell * 1.08
    return result


def _clustered(mesh: Mesh, cell: float) -> Mesh:
    """Both sides of a seam in the texture get the same place, so that no crack opens, but keep their own texture."""
    cells = np.unique(mesh.vertices // cell, axis=0, return_inverse=True)[1].ravel()
    edges = np.stack([mesh.faces.ravel(), np.roll(mesh.faces, 1, axis=1).ravel()])
    collapsed = cells[edges[0]] == cells[edges[1]]
    joins = coo_array((np.ones(collapsed.sum()), tuple(edges[:, collapsed])), (len(cells),) * 2)
    groups = connected_components(joins, directed=False)[1]
    kept = mesh.faces[~collapsed.reshape(-1, 3).any(1)]
    _, firsts, faces = np.unique(groups[kept], return_index=True, return_inverse=True)
    members = kept.ravel()[firsts]
    return Mesh(_means(mesh.vertices, cells)[members], faces.reshape(-1, 3), _means(mesh.uv, groups)[members])


def _means(values: Array, groups: Array) -> Array:
    """Returns, for each row, the mean of its group."""
    means: Array = np.stack([np.bincount(groups, column) for column in values.T], axis=1) / np.bincount(groups)[:, None]
    return np.take(means, groups, axis=0)
