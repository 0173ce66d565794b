"""Furniture, which is never an object. Each piece has its back on y = 0 and faces +y."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.sim.chance import pick
from egomem_ros.lab.sim.meshes import arc, cube, cylinder, lathe, lump, pebble
from egomem_ros.lab.sim.models import QUARTER, Model, Paint, pose_of
from egomem_ros.lab.sim.palette import Palette


@dataclass(frozen=True)
class Support:
    """A level rectangle on which things can lie. It is seen from its +y side."""

    pose: Array  # of its middle
    half: tuple[float, float]
    clearance: float = 1.0  # the free height above it
    kind: str = "top"  # or desk, shelf, seat or floor

    @property
    def area(self) -> float:
        return 4 * self.half[0] * self.half[1]


@dataclass
class Piece:
    width: float
    depth: float
    height: float
    model: Model = field(default_factory=Model)
    supports: list[Support] = field(default_factory=list)

    def top(self, z: float, kind: str = "top", share: float = 1.0, clearance: float = 1.0) -> "Piece":
        """Adds a support at height `z`, over `share` of the width and the depth."""
        half = self.width / 2 * share, self.depth / 2 * share
        self.supports.append(Support(pose_of((0, self.depth / 2, z)), half, clearance, kind))
        return self

    def include(self, other: "Piece", pose: Array) -> None:
        self.model.include(other.model, pose)
        self.supports += [replace(support, pose=pose @ support.pose) for support in other.supports]

    def legs(self, p: Palette, height: float, paint: Paint, inset: float = 0.04) -> None:
        width, mesh, splay = p.rng.uniform(0.02, 0.06), pick(p.rng, [cube(), None]), pick(p.rng, [0, 0, 0.04])
        for a, b in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            x, y = a * (self.width / 2 - inset), self.depth / 2 + b * (self.depth / 2 - inset)
            self.model.rod((x + a * splay, y + b * splay, 0), (x, y, height), width, paint, mesh)


def _handle(p: Palette) -> Model:
    paint, length, kind = pick(p.rng, [p.metal, p.dark, p.plain])(), p.rng.uniform(0.08, 0.25), p.rng.integers(3)
    if kind == 0:
        return Model().add(pebble(), (p.rng.uniform(0.025, 0.045),) * 3, (0, 0.018, 0), paint)
    if kind == 1:
        return Model().add(arc(0.5, 0.12), (length, 0.1, 0.07), (0, 0, 0), paint, 0, 0, -QUARTER)
    return Model().box((length, 0.03, 0.013), (0, 0.015, 0), paint)


def table(p: Palette) -> Piece:
    piece = Piece(p.rng.uniform(0.8, 1.9), p.rng.uniform(0.55, 1.0), pick(p.rng, [0.42, 0.72, 0.75, 0.78, 0.9]))
    paint, thickness, round_top = p.surface(), p.rng.uniform(0.02, 0.06), p.rng.random() < 0.2
    if p.rng.random() < 0.15:
        paint, thickness = p.cloth(), p.rng.uniform(0.03, 0.25)
    mesh = cylinder(1.0, 40) if round_top else cube(pick(p.rng, [1.0, 1.0, 2.0]), 5)
    middle = 0, piece.depth / 2, piece.height - thickness / 2
    piece.model.add(mesh, (piece.width, piece.depth, thickness), middle, paint)
    piece.legs(p, piece.height - 0.01, pick(p.rng, [paint, p.metal(), p.dark()]), 0.22 if round_top else 0.05)
    return piece.top(piece.height, "desk", 0.74 if round_top else 1)


def cabinet(p: Palette, height: float = 0.0, depth: float = 0.0) -> Piece:
    """A chest of drawers, a sideboard, a wardrobe or a fridge."""
    width = p.rng.uniform(0.45, 1.8)
    depth = depth or p.rng.uniform(0.35, 0.6)
    height = height or pick(p.rng, [0.5, 0.8, 1.0, 1.9])
    piece = Piece(width, depth, height)
    body, handle, panelled = p.surface(), _handle(p), p.rng.random() < 0.3
    front = pick(p.rng, [body, body, p.surface(), p.plain()])
    piece.model.box((width, depth - 0.02, height - 0.03), (0, depth / 2 - 0.01, height / 2 - 0.015), body)
    piece.model.box((width - 0.02, 0.002, height - 0.1), (0, depth - 0.02, height / 2), Paint((0.1, 0.09, 0.08)))
    worktop = pick(p.rng, [body, p.surface()])
    piece.model.box((width + 0.02, depth + 0.02, 0.03), (0, depth / 2, height - 0.015), worktop)
    columns = max(round(width / 0.5), 1)
    for x in ((np.arange(columns) + 0.5) / columns - 0.5) * width:
        rows = pick(p.rng, [1, 1, 2, 3, 4])
        size = np.array([width / columns - 0.008, 0.02, (height - 0.08) / rows - 0.008])
        for z in 0.05 + (np.arange(rows) + 0.5) * (height - 0.08) / rows:
            piece.model.box(size, (x, depth - 0.008, z), front)
            if panelled:
                piece.model.box(size * [0.75, 1, 0.7], (x, depth, z), front)
            at = (x, depth + 0.006, z) if rows > 1 else (x + size[0] * 0.38, depth + 0.006, z + size[2] * 0.2)
            piece.model.include(handle, pose_of(at, pitch=QUARTER * (rows == 1)))
    return piece.top(height, "desk") if height < 1.5 else piece


def counter(p: Palette) -> Piece:
    """A kitchen unit with a hob or a sink beside it, tiles and a cupboard above."""
    piece = cabinet(p, 0.9, 0.6)
    whole = Piece(piece.width + 0.6, 0.6, 2.1)
    whole.include(piece, pose_of((-0.3, 0, 0)))
    unit, metal = Model().box((0.58, 0.6, 0.9), (0, 0.3, 0.45), pick(p.rng, [p.pale, p.metal, p.dark])()), p.metal()
    if p.rng.random() < 0.5:  # a hob over an oven
        unit.box((0.48, 0.01, 0.4), (0, 0.6, 0.42), p.dark()).rod((-0.22, 0.64, 0.68), (0.22, 0.64, 0.68), 0.02, metal)
        ring = p.dark()
        for n in range(4):
            unit.add(cylinder(), (0.17, 0.17, 0.015), (n % 2 * 0.28 - 0.14, n // 2 * 0.26 + 0.17, 0.905), ring)
            unit.rod((n * 0.12 - 0.18, 0.6, 0.81), (n * 0.12 - 0.18, 0.63, 0.81), 0.04, ring)
    else:
        rim = lathe([(0.5, 0), (0.5, 1), (0.46, 1), (0.4, 0.1), (0, 0.1)], 0.3)
        unit.add(rim, (0.5, 0.4, 0.015), (0, 0.34, 0.9), metal).rod((0, 0.08, 0.9), (0, 0.08, 1.1), 0.028, metal)
        unit.add(arc(0.5, 0.14), (0.17,) * 3, (0, 0.165, 1.1), metal, QUARTER)
    whole.model.include(unit, pose_of((piece.width / 2, 0, 0)))
    whole.model.box((whole.width, 0.01, 0.6), (0, 0.005, 1.2), p.tiles())
    upper = cabinet(p, 0.6, 0.32)
    whole.model.include(upper.model, pose_of((0, 0, 1.5)) * [whole.width / upper.width, 1, 1, 1])
    return whole


def shelves(p: Palette) -> Piece:
    gap, levels = p.rng.uniform(0.3, 0.48), int(p.rng.integers(2, 6))
    piece, paint = Piece(p.rng.uniform(0.6, 1.6), p.rng.uniform(0.26, 0.42), gap * levels + 0.08), p.surface()
    for level in range(levels + 1):
        piece.model.box((piece.width, piece.depth, 0.024), (0, piece.depth / 2, 0.068 + level * gap), paint)
        if level * gap < 1.6:
            piece.top(0.08 + level * gap, "shelf", 0.95, gap - 0.03)
    if p.rng.random() < 0.3:
        piece.legs(p, piece.height, p.metal(), 0.0)
        return piece
    for x in (-piece.width / 2, piece.width / 2):
        piece.model.box((0.022, piece.depth, piece.height), (x, piece.depth / 2, piece.height / 2), paint)
    piece.model.box((piece.width, 0.01, piece.height), (0, 0.005, piece.height / 2), pick(p.rng, [paint, p.surface()]))
    return piece


def chair(p: Palette) -> Piece:
    """A kitchen chair, an office chair or a stool."""
    piece, frame, kind = Piece(*p.rng.uniform((0.38, 0.38, 0.8), (0.5, 0.48, 1.05))), p.surface(), p.rng.random()
    model, width, middle = piece.model, piece.width, piece.depth / 2
    soft = pick(p.rng, [frame, p.cloth(), p.dark(), p.plain()])
    seat = pick(p.rng, [pebble(0.3), cube(), cylinder(0.6, 24)])
    model.add(seat, (width, piece.depth, 0.06), (0, middle, 0.43), soft)
    if kind < 0.35:  # an office chair
        base = p.dark()
        model.rod((0, middle, 0.08), (0, middle, 0.42), 0.05, base).rod((0, 0, 0.4), (0, -0.02, 0.7), 0.05, base)
        for angle in np.arange(5) * 2 * np.pi / 5:
            x, y = 0.3 * np.cos(angle), middle + 0.3 * np.sin(angle)
            model.rod((0, middle, 0.12), (x, y, 0.07), 0.035, base).add(pebble(), (0.055,) * 3, (x, y, 0.028), base)
        for x in (-width / 2 - 0.02, width / 2 + 0.02):
            model.rod((x, middle, 0.42), (x, middle, 0.64), 0.03, base)
            model.limb((x, 0.1, 0.65), (x, 0.35, 0.65), 0.05, base)
        model.add(pebble(0.5), (width, 0.07, piece.height - 0.48), (0, 0.02, piece.height / 2 + 0.3), soft, 0, 0, 0.1)
    else:
        piece.legs(p, 0.42, frame, 0.03)
    if kind > 0.48:  # a kitchen chair; the rest are stools
        for x in np.linspace(-0.46, 0.46, pick(p.rng, [2, 2, 4, 6])) * width:
            model.rod((x, 0.03, 0.43), (x, -0.02, piece.height - 0.02), 0.026, frame)
        rail = p.rng.uniform(0.05, 0.3)
        model.add(pick(p.rng, [cube(), pebble(0.4)]), (width, 0.04, rail), (0, -0.015, piece.height - rail / 2), soft)
    return piece.top(0.46, "seat", 0.8)


def sofa(p: Palette) -> Piece:
    seats, paint, soft = int(p.rng.integers(1, 4)), p.cloth(), pebble(pick(p.rng, [0.2, 0.3, 0.45]))
    piece = Piece(seats * 0.62 + 0.36, 0.9, 0.9)
    piece.legs(p, 0.1, p.dark(), 0.08)
    piece.model.add(pebble(0.2), (piece.width, 0.86, 0.26), (0, 0.43, 0.19), paint)
    for x in (np.arange(seats) - (seats - 1) / 2) * 0.62:
        piece.model.add(pebble(0.25), (0.63, 0.68, 0.16), (x, 0.56, 0.37), paint)
        piece.model.add(soft, (0.65, 0.24, 0.55), (x, 0.14, 0.62), paint, 0, 0, 0.15)
    for side in (-1, 1):
        piece.model.add(soft, (0.19, 0.88, 0.5), (side * (piece.width / 2 - 0.09), 0.44, 0.38), paint)
    piece.supports.append(Support(pose_of((0, 0.58, 0.447)), (seats * 0.3, 0.27), kind="seat"))
    return piece


def bed(p: Palette) -> Piece:
    piece, frame = Piece(p.rng.uniform(0.9, 1.6), 2.0, 1.0), p.surface()
    piece.model.box((piece.width, 2, 0.25), (0, 1, 0.17), frame).box((piece.width, 0.05, 1), (0, 0.025, 0.5), frame)
    piece.model.add(lump(p.rng, 0.2, 0.05), (piece.width + 0.06, 1.98, 0.3), (0, 1.03, 0.38), p.cloth())
    piece.supports.append(Support(pose_of((0, 1.45, 0.53)), (piece.width * 0.42, 0.42), kind="seat"))
    return piece


def radiator(p: Palette) -> Piece:
    piece, paint = Piece(p.rng.uniform(0.5, 1.2), 0.12, 0.75), p.pale()
    for x in np.arange(-piece.width / 2, piece.width / 2, p.rng.uniform(0.05, 0.08)):
        piece.model.box((0.035, 0.08, 0.58), (x, 0.07, 0.44), paint)
    for z in (0.2, 0.68):
        piece.model.rod((-piece.width / 2, 0.07, z), (piece.width / 2 + 0.08, 0.07, z), 0.04, paint)
    return piece


def door(p: Palette) -> Piece:
    piece, paint, metal = Piece(1.0, 0.06, 2.1), p.surface(), p.metal()
    piece.model.box((0.98, 0.03, 2.1), (0, 0.015, 1.05), p.pale()).box((0.82, 0.05, 2), (0, 0.025, 1.01), paint)
    for z in (0.5, 1.45)[: p.rng.integers(3)]:
        piece.model.box((0.55, 0.07, 0.7), (0, 0.025, z), paint)
    piece.model.box((0.04, 0.01, 0.18), (0.35, 0.055, 1), metal)
    piece.model.limb((0.35, 0.09, 1.03), (0.23, 0.09, 1.03), 0.022, metal)
    return piece


def lamp(p: Palette, height: float = 1.6) -> Piece:
    piece, stem, shade = Piece(0.35, 0.35, height), p.plain(0.1), replace(p.plain(0.3), glow=pick(p.rng, [0, 0.8]))
    width = p.rng.uniform(0.12, 0.2) + height / 10
    piece.model.add(cylinder(), (width * 0.8, width * 0.8, 0.025), (0, 0.17, 0.012), stem)
    piece.model.rod((0, 0.17, 0), (0, 0.17, height - 0.05), 0.022, stem)
    cone = lathe([(0, 0.3), (0.5, 0), (0.5, 0), (p.rng.uniform(0.15, 0.5), 1), (0, 0.9)])
    piece.model.add(cone, (width, width, width * 0.7), (0, 0.17, height - width * 0.7), shade)
    return piece


def screen(p: Palette) -> Model:
    """A monitor or a television on its stand."""
    width, case = p.rng.uniform(0.45, 0.85), p.plain(0.0) if p.rng.random() < 0.3 else p.dark()
    z = p.rng.uniform(0.06, 0.16) + width * 0.3
    model = Model().add(cylinder(pick(p.rng, [0.2, 1.0])), (0.24, 0.17, 0.015), (0, 0, 0.008), case)
    model.box((0.06, 0.025, z), (0, -0.03, z / 2), case).box((width, 0.035, width * 0.6), (0, 0, z), case)
    return model.box((width - 0.03, 0.002, width * 0.6 - 0.03), (0, 0.018, z), p.screen())


AGAINST_WALLS: dict[Callable[[Palette], Piece], float] = {  # how common each is
    table: 3,
    cabinet: 3,
    counter: 2,
    shelves: 2.5,
    chair: 1.5,
    sofa: 1.5,
    bed: 0.4,
    radiator: 0.8,
    door: 1,
    lamp: 0.6,
}
