"""Triangle meshes, and the few ways in which the simulator makes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from egomem_ros.geometry import Array, normalised
from egomem_ros.lab.sim.chance import Rng


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Array
    faces: Array  # anticlockwise from outside
    uv: Array  # for each vertex; v runs down the picture

    @cached_property
    def face_normals(self) -> Array:
        """Each is twice as long as its face's area."""
        a, b, c = self.vertices[self.faces.T]
        return np.cross(b - a, c - a)

    @cached_property
    def normals(self) -> Array:
        sums = np.zeros_like(self.vertices)
        np.add.at(sums, self.faces, self.face_normals[:, None])
        return normalised(sums)

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The centre and half the size of its box."""
        low, high = self.vertices.min(0), self.vertices.max(0)
        return (low + high) / 2, (high - low) / 2


def grid(points: Array, repeat: float = 1.0) -> Mesh:
    """Meshes (rows, columns, 3) points. From outside, columns run to the right and rows upwards."""
    rows, columns = points.shape[:2]
    index = np.arange(rows * columns).reshape(rows, columns)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    faces = np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)
    along = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=2).mean(1).cumsum()]
    uv = np.stack(np.meshgrid(np.linspace(0, 1, columns), 1 - along / along[-1]), -1)
    return Mesh(points.reshape(-1, 3), faces, uv.reshape(-1, 2) * repeat)


def joined(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    faces = np.vstack([mesh.faces + start for mesh, start in zip(meshes, starts)])
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), faces, np.vstack([mesh.uv for mesh in meshes]))


def _square(cuts: int) -> Array:
    x, y = np.meshgrid(*[np.linspace(-0.5, 0.5, cuts + 1)] * 2)
    return np.stack([x, y, np.zeros_like(x)], -1)


@cache
def cube(repeat: float = 1.0, cuts: int = 1) -> Mesh:
    """A unit cube with the picture upright on each side. Light is computed at vertices, so a wall needs `cuts`."""
    x, y, z = np.eye(3)
    sides = [(x, y, z), (-x, y, -z), (x, z, -y), (-x, z, y), (y, z, x), (-y, z, -x)]
    return joined([grid((_square(cuts) + z / 2) @ np.array(side), repeat) for side in sides])


def _signed_power(values: Array, power: float) -> Array:
    result: Array = np.sign(values) * np.abs(values.round(9)) ** power
    return result


def lathe(profile: Sequence[tuple[float, float]] | Array, roundness: float = 1.0, sides: int = 24) -> Mesh:
    """Turns (radius, height) points about z; a repeated point is a crease, and low `roundness` squares the section."""
    radii, heights = np.asarray(profile, float).T[..., None]
    angles = np.linspace(0, 2 * np.pi, sides + 1)
    x, y = radii * _signed_power(np.cos(angles), roundness), radii * _signed_power(np.sin(angles), roundness)
    return grid(np.stack([x, y, np.broadcast_to(heights, x.shape)], -1))


@cache
def cylinder(roundness: float = 1.0, sides: int = 16) -> Mesh:
    return lathe([(0, -0.5), (0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (0.5, 0.5), (0, 0.5)], roundness, sides)


@cache
def pebble(roundness: float = 1.0) -> Mesh:
    """A unit ball, or with low `roundness` a cube with soft edges."""
    angles = np.linspace(-np.pi / 2, np.pi / 2, 11)
    return lathe(_signed_power(np.c_[np.cos(angles), np.sin(angles)], roundness) / 2, roundness, 16)


def _waves(points: Array, frequency: float, rng: Rng) -> Array:
    waves: Array = np.sin(points @ rng.normal(0, frequency, (3, 6)) + rng.uniform(0, 7, 6)).mean(-1)
    return waves


def lump(rng: Rng, roundness: float, crumple: float) -> Mesh:
    """A soft, dented body of about unit size."""
    angles = np.linspace(-np.pi / 2, np.pi / 2, 17)
    body = lathe(_signed_power(np.c_[np.cos(angles), np.sin(angles)], roundness) / 2, roundness)
    dents = _waves(body.vertices, 4, rng) + 0.6 * _waves(body.vertices, 12, rng)
    return Mesh(body.vertices * (1 + crumple * dents[:, None]), body.faces, body.uv)


def sheet(rng: Rng, frequency: float, cuts: int = 8) -> Mesh:
    """A wavy unit square that faces up, with heights from 0 to 1."""
    points = _square(cuts)
    waves = _waves(points, frequency, rng)
    points[..., 2] = (waves - waves.min()) / np.ptp(waves)
    return grid(points)


def tube(path: Array, radius: float, sides: int = 6) -> Mesh:
    tangents = normalised(np.gradient(path, axis=0))
    # Paths are nearly flat, so their plane's normal is never along them.
    across = normalised(np.cross(tangents, np.linalg.svd(path - path.mean(0), full_matrices=False)[2][2]))
    angles = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    rings = across[:, None] * np.cos(angles) + np.cross(tangents, across)[:, None] * np.sin(angles)
    return grid(path[:, None] + radius * rings)


@cache
def arc(turns: float, thickness: float) -> Mesh:
    """Part of a ring of unit diameter in the xz plane, centred on +z."""
    angles = np.linspace(-np.pi, np.pi, 15) * turns
    return tube(np.c_[np.sin(angles), 0 * angles, np.cos(angles)] / 2, thickness / 2)
