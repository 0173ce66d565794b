"""Rigid models made of painted meshes. They stand on z = 0."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from egomem_ros.geometry import Array, Intrinsics, normalised, transform
from egomem_ros.lab.sim.meshes import Mesh, cube, cylinder, pebble

Vector = Sequence[float] | Array
ORIGIN, QUARTER = (0.0, 0.0, 0.0), math.pi / 2


@dataclass(frozen=True, eq=False)
class Paint:
    colour: Vector = (1.0, 1.0, 1.0)  # multiplies the texture
    texture: Array | None = None
    gloss: float = 0.15
    glow: float = 0.0
    opacity: float = 1.0
    photo: bool = False  # the texture is a real photo, which may show objects that have no label


@dataclass(frozen=True)
class Part:
    mesh: Mesh
    matrix: Array  # 4x4; it scales as well
    paint: Paint


def pose_of(at: Vector = (0, 0, 0), yaw: float = 0.0, pitch: float = 0.0, roll: float = 0.0) -> Array:
    """Written out, because a room takes thousands of these and scipy needs ten times as long for each."""
    (cy, cp, cr), (sy, sp, sr) = map(math.cos, (yaw, pitch, roll)), map(math.sin, (yaw, pitch, roll))
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr, at[0]],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr, at[1]],
            [-sp, cp * sr, cp * cr, at[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def pointing(at: Vector, direction: Vector) -> Array:
    """Returns a pose whose z axis lies along `direction`."""
    x, y, z = direction
    return pose_of(at, np.arctan2(y, x), np.arctan2(np.hypot(x, y), z))


def camera_pose(eye: Vector, target: Vector, roll: float = 0.0) -> Array:
    """Returns the pose of an optical frame (z forward, y down) in a z-up world."""
    return pointing(eye, np.subtract(target, eye)) @ pose_of(yaw=roll - np.pi / 2)


def sphere_margins(spheres: Array, to_camera: Array, k: Intrinsics) -> Array:
    """Returns how far (x, y, z, radius) spheres reach into the field of view; negative for those outside it."""
    sides = np.array([[k.fx, 0, k.cx], [-k.fx, 0, k.width - k.cx], [0, k.fy, k.cy], [0, -k.fy, k.height - k.cy]])
    margins: Array = (transform(to_camera, spheres[:, :3]) @ normalised(sides).T).min(1) + spheres[:, 3]
    return margins


@dataclass(eq=False)
class Model:
    """Parts are added first; the derived properties are computed once."""

    name: str = ""
    parts: list[Part] = field(default_factory=list)
    upright: float = 1.0  # how often it is found standing as built; 1 means that it has no other side to lie on

    def add(self, mesh: Mesh, size: Vector, at: Vector, paint: Paint, *turn: float) -> "Model":
        """Adds a mesh, scaled by `size` and then turned by yaw, pitch and roll."""
        self.parts.append(Part(mesh, pose_of(at, *turn) * [*size, 1], paint))
        return self

    def box(self, size: Vector, at: Vector, paint: Paint, *turn: float) -> "Model":
        return self.add(cube(1.0, 4 if max(size) > 0.9 else 1), size, at, paint, *turn)

    def rod(self, start: Vector, end: Vector, width: float, paint: Paint, mesh: Mesh | None = None) -> "Model":
        along = np.subtract(end, start)
        matrix = pointing(start + along / 2, along) * [width, width, np.linalg.norm(along), 1]
        self.parts.append(Part(mesh or cylinder(1.0, 10), matrix, paint))
        return self

    def limb(self, start: Vector, end: Vector, width: float, paint: Paint) -> "Model":
        """Adds a rod with rounded ends that reach past its joints."""
        along = np.subtract(end, start)
        beyond = along / np.linalg.norm(along) * width * 0.4
        return self.rod(start - beyond, end + beyond, width, paint, pebble(0.7))

    def include(self, other: "Model", matrix: Array) -> "Model":
        self.parts += [Part(part.mesh, matrix @ part.matrix, part.paint) for part in other.parts]
        return self

    @cached_property
    def matrices(self) -> Array:
        return np.array([part.matrix for part in self.parts])

    @cached_property
    def spheres(self) -> Array:
        """The centre and radius of a sphere around each part."""
        centres, halves = np.array([part.mesh.bounds for part in self.parts]).transpose(1, 0, 2)
        linear = self.matrices[:, :3, :3]
        radii = np.linalg.norm(np.linalg.norm(linear, axis=1) * halves, axis=1)
        return np.column_stack([np.einsum("nij,nj->ni", linear, centres) + self.matrices[:, :3, 3], radii])

    @cached_property
    def reach(self) -> float:
        """How far it extends from its origin, at most."""
        return float((np.linalg.norm(self.spheres[:, :3], axis=1) + self.spheres[:, 3]).max())

    @cached_property
    def points(self) -> Array:
        """Points on its surface, about a centimetre apart."""
        rng = np.random.default_rng(0)
        corners = np.vstack([transform(part.matrix, part.mesh.vertices)[part.mesh.faces] for part in self.parts])
        areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).transpose(1, 0, 2)), axis=1) / 2
        chosen = rng.choice(len(areas), int(np.clip(areas.sum() * 12_000, 150, 2500)), p=areas / areas.sum())
        points: Array = np.einsum("ni,nij->nj", rng.dirichlet([0.8] * 3, len(chosen)), corners[chosen])
        return points

    @cached_property
    def size(self) -> Array:
        size: Array = np.ptp(self.points, axis=0)
        return size

    @cached_property
    def centre(self) -> Array:
        centre: Array = self.points.min(0) + self.size / 2
        return centre


BACKGROUND, PERSON = 0, -1


@dataclass(frozen=True)
class Placed:
    model: Model
    pose: Array
    label: int = BACKGROUND  # or PERSON, or an object's number, from 1

    @property
    def centre(self) -> Array:
        return transform(self.pose, self.model.centre)

    @cached_property
    def bounds(self) -> Array:
        """The low and the high corner of its box in the world."""
        points = transform(self.pose, self.model.points)
        return np.array([points.min(0), points.max(0)])
