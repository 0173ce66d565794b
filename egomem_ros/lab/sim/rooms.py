"""Furnished and lit rooms, still empty of things."""

from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array, transform
from egomem_ros.lab.sim import fittings, furniture
from egomem_ros.lab.sim.chance import Rng, pick, weighted
from egomem_ros.lab.sim.furniture import Piece, Support
from egomem_ros.lab.sim.meshes import cube, cylinder
from egomem_ros.lab.sim.models import Model, Paint, Vector, pose_of
from egomem_ros.lab.sim.palette import Palette

HEIGHT = 2.6


@dataclass(frozen=True)
class Lighting:
    ambient: Array
    key: Array  # the colour of the light that casts shadows
    direction: Array  # in which it shines
    lamps: tuple[tuple[Array, Array], ...]  # positions and colours
    occlusion: float  # how dark creases and contacts are


@dataclass(frozen=True)
class Room:
    """Its floor is z = 0, with the origin in the middle."""

    half: Array
    shell: Model  # floor, walls and ceiling, which cast no shadow
    furniture: Model
    supports: list[Support]
    footprints: Array  # (N, 4): x0, y0, x1, y1 of the furniture
    heights: Array  # of each footprint

    def _within(self, points: Array, margin: float = 0.0) -> Array:
        """Returns, for each point and each piece of furniture, whether the point is in the piece's box."""
        low, high, xy = self.footprints[:, :2] - margin, self.footprints[:, 2:] + margin, points[..., None, :2]
        within: Array = ((low < xy) & (xy < high)).all(-1) & (points[..., None, 2] < self.heights + margin)
        return within

    def is_free(self, point: Array, margin: float = 0.1) -> bool:
        return bool((np.abs(point[:2]) < self.half - margin).all() and not self._within(point, margin).any())

    def is_clear(self, eye: Array, target: Array) -> bool:
        """Tells whether no furniture but the target's own is in the way."""
        return not (self._within(np.linspace(eye, target, 12)) & ~self._within(target)).any()


def any_lighting(rng: Rng, harshness: float) -> Lighting:
    """A `harshness` of 0 is an overcast day, and 1 is one bare lamp or low sun."""

    def tint() -> Array:
        warmth = rng.normal(0, 0.03 + 0.05 * harshness)
        return np.array([1 + warmth, 1 + 0.1 * warmth, 1 - 1.2 * warmth])

    slant = rng.normal(0, 0.3 + 0.7 * harshness, 2)
    lamps = tuple((rng.uniform((-2, -2, 0.8), (2, 2, 2.2)), tint() * rng.uniform(0.15, 0.4)) for _ in range(2))
    ambient, key = tint() * (0.5 - 0.3 * harshness), tint() * (0.18 + 0.6 * harshness)
    return Lighting(ambient, key, np.array([*slant, -1]) / np.hypot(1, np.hypot(*slant)), lamps, rng.uniform(0.3, 1))


def _shell(p: Palette, half: Array) -> Model:
    def slab(size: Vector, at: Vector, paint: Paint) -> None:
        model.add(cube(1.0 if paint.photo else pick(p.rng, [2.0, 4.0, 6.0]), 8), size, at, paint)

    model, (x, y) = Model(), half
    slab((2 * x, 2 * y, 0.1), (0, 0, -0.05), pick(p.rng, [p.tiles, p.tiles, p.material, p.grain, p.grain, p.swatch])())
    slab((2 * x, 2 * y, 0.1), (0, 0, HEIGHT + 0.05), p.pale())
    usual, skirting = pick(p.rng, [p.pale, p.pale, p.pale, p.grain, p.grain, p.tiles, p.pattern])(), p.surface()
    for side in (-1, 1):
        for size, at in (((0.1, 2 * y), (side * (x + 0.05), 0.0)), ((2 * x, 0.1), (0.0, side * (y + 0.05)))):
            paint = usual if p.rng.random() < 0.75 else pick(p.rng, [p.photo, p.photo, p.surface, p.tiles])()
            slab((*size, HEIGHT), (*at, HEIGHT / 2), paint)
            model.box((size[0] + 0.03, size[1] + 0.03, 0.09), (*at, 0.045), skirting)
    if p.rng.random() < 0.5:
        rug = pick(p.rng, [cube(1.0, 4), cube(2.0, 4), cylinder(1.0, 40)])
        model.add(rug, (*p.rng.uniform(0.9, 2.6, 2), 0.002), (*p.rng.uniform(-0.7, 0.7, 2), 0), p.cloth())
    return model


class Plan:
    """The furniture placed so far."""

    def __init__(self) -> None:
        self.whole = Piece(0, 0, 0)
        self.footprints, self.heights = np.zeros((0, 4)), np.zeros(0)

    def place(self, piece: Piece, pose: Array, overlap: float = 0.0) -> bool:
        """Returns False, and places nothing, if the piece would reach more than `overlap` into another."""
        footprint = np.array([[x * piece.width, y * piece.depth, 0] for x in (-0.5, 0.5) for y in (0, 1)])
        corners = transform(pose, footprint)
        low, high = corners.min(0)[:2], corners.max(0)[:2]
        if ((self.footprints[:, :2] < high - overlap) & (low + overlap < self.footprints[:, 2:])).all(1).any():
            return False
        self.whole.include(piece, pose)
        self.footprints, self.heights = np.vstack([self.footprints, [*low, *high]]), np.r_[self.heights, piece.height]
        return True

    def room(self, half: Array, shell: Model) -> Room:
        return Room(half, shell, self.whole.model, self.whole.supports, self.footprints, self.heights)


def _line_wall(plan: Plan, p: Palette, wall: Array, reach: float) -> None:
    """Stands furniture along a wall, as far as `reach` from its middle, with fittings above and between."""
    x = -reach + p.rng.uniform(0.05, 0.6)
    while x < reach:
        piece = weighted(p.rng, furniture.AGAINST_WALLS)(p)
        middle = x + piece.width / 2
        placed = x + piece.width < reach and plan.place(piece, wall @ pose_of((middle, 0.02, 0)))
        if placed and piece.height < 1.1 and abs(middle) < reach - 0.7:
            fitting = weighted(p.rng, fittings.ON_WALLS)
            z = p.rng.uniform(1.45, 1.75) if fitting in (fittings.picture, fittings.window) else piece.height + 0.25
            plan.whole.model.include(fitting(p), wall @ pose_of((middle, 0, z)))
        gap = p.rng.exponential(0.25) + 0.03
        x += (piece.width if placed else 0.2) + gap
        if gap > 0.25 and x < reach:
            plan.whole.model.include(fittings.socket(p), wall @ pose_of((x - gap / 2, 0, pick(p.rng, [0.3, 1.1]))))


def _add_table(plan: Plan, p: Palette) -> None:
    """Stands a table in the middle, with chairs pushed up to it."""
    table, chair = furniture.table(p), furniture.chair(p)
    middle = pose_of((*p.rng.normal(0, 0.2, 2), 0), p.rng.integers(4) * np.pi / 2)
    if plan.place(table, middle @ pose_of((0, -table.depth / 2, 0))):
        for side in p.rng.permutation(4)[: p.rng.integers(5)]:
            away = (table.width if side % 2 else table.depth) / 2 + p.rng.uniform(0.25, 0.6)
            seat = pose_of(yaw=side * np.pi / 2) @ pose_of((p.rng.normal(0, 0.12), -away, 0), p.rng.normal(0, 0.3))
            plan.place(chair, middle @ seat, overlap=0.28)


def _clear_floor(plan: Plan, p: Palette, half: Array) -> None:
    """Keeps up to two free patches of floor as supports, each facing the middle of the room."""
    for at in p.rng.uniform(0.6 - half, half - 0.6, (12, 2)):
        if sum(support.kind == "floor" for support in plan.whole.supports) < 2:
            inwards = round(np.arctan2(at[0], -at[1]) / (np.pi / 2)) * np.pi / 2
            plan.place(Piece(1.1, 0.8, 0.0).top(0.002, "floor"), pose_of((*at, 0), inwards) @ pose_of((0, -0.4, 0)))


def any_room(p: Palette, middle_table: bool) -> Room:
    half, plan = p.rng.uniform(2.0, 3.3, 2), Plan()
    for side in p.rng.permutation(4):
        wall = pose_of(yaw=side * np.pi / 2) @ pose_of((0, -half[1 - side % 2], 0))
        _line_wall(plan, p, wall, half[side % 2])
    if middle_table:
        _add_table(plan, p)
    _clear_floor(plan, p, half)
    return plan.room(half, _shell(p, half))
