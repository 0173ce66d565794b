"""Sets things down on a support: apart, touching, leaning, stacked or inside each other.

A height map stands in for physics. Each thing is lowered onto it at several spots and slopes, and the best stays.
"""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from egomem_ros.geometry import Array, invert, transform
from egomem_ros.lab.sim.chance import Rng, pick
from egomem_ros.lab.sim.furniture import Support, lamp, screen
from egomem_ros.lab.sim.models import BACKGROUND, Model, Placed, pose_of
from egomem_ros.lab.sim.palette import Palette

CELL = 0.01
TRIES = 24
OTHER_SIDES = [pose_of(pitch=np.pi / 2), pose_of(roll=np.pi / 2), pose_of(pitch=-np.pi / 2), pose_of(roll=np.pi)]


class Heap:
    def __init__(self, support: Support, rng: Rng) -> None:
        self.support, self.rng = support, rng
        self.half = np.array(support.half)
        self.heights = np.zeros((2 * self.half / CELL).astype(int) + 3, np.float32)
        self.spots: list[Array] = []

    def _cells(self, points: Array) -> tuple[Array, Array]:
        x, y = (
            (points[..., axis] * (1 / CELL) + (self.half[axis] / CELL + 1)).astype(np.int32).clip(0, cells - 1)
            for axis, cells in enumerate(self.heights.shape)
        )
        return x, y

    def occupy(self, placed: Placed) -> None:
        points = transform(invert(self.support.pose) @ placed.pose, placed.model.points)
        layer = np.zeros_like(self.heights)
        np.maximum.at(layer, self._cells(points), points[:, 2].astype(np.float32))
        self.heights = np.maximum(self.heights, cv2.morphologyEx(layer, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)))
        self.spots.append(points[:, :2].mean(0))

    def _resting(self, model: Model, stance: Array | None) -> Array:
        """Returns a rotation in which the model would not topple."""
        if stance is not None:
            return stance[:3, :3]
        side = np.eye(4) if self.rng.random() < model.upright else pick(self.rng, OTHER_SIDES)
        size = np.abs(side[:3, :3]) @ model.size
        side = side if size[2] < 2.4 * size[:2].min() else np.eye(4)
        squared = self.rng.random() < 0.3
        yaw = self.rng.integers(4) * np.pi / 2 + self.rng.normal(0, 0.08) if squared else self.rng.uniform(0, 7)
        rotation: Array = (pose_of(yaw=yaw) @ side)[:3, :3]
        return rotation

    def drop(
        self, model: Model, label: int, crowding: float, stance: Array | None = None, near: Array | None = None
    ) -> Placed | None:
        """Returns None when there is no room.

        `crowding` 0 keeps apart, 0.5 touches a neighbour, and 1 climbs on it. `stance` fixes the rotation on the
        support, and `near` is a wanted place in the world.
        """
        resting = self._resting(model, stance)
        size = np.ptp(resting @ model.points.T, axis=1)
        reach = self.half - size[:2] * 0.42
        if reach.min() < 0:
            return None
        spots, pull = self._tries(reach, size, crowding, near)
        climbs = crowding > 0.5
        slopes = self.rng.normal(0, 0.22, (TRIES, 3)) * [1, 1, 0] * (np.arange(TRIES) % 3 == 0)[:, None]
        rotations = Rotation.from_rotvec(slopes * climbs).as_matrix() @ resting
        points = (model.points[:300] - model.centre) @ rotations.transpose(0, 2, 1)
        points[..., :2] += spots[:, None]
        gaps = self.heights[self._cells(points)] - points[..., 2]
        lifts = gaps.max(1)
        # A thing that is held up on one side only would fall.
        contacts = gaps > lifts[:, None] - 0.006
        foothold = (contacts[:, None].astype(float) @ points)[:, 0, :2] / contacts.sum(1)[:, None]
        climb = np.maximum(lifts - size[2] / 2, 0)
        overhang = np.linalg.norm(foothold - spots, axis=1) * (climb > 0.004)
        costs = climb * (0.7 if climbs else 30) + pull + overhang * 1.5
        best = int(np.argmin(costs))
        if lifts[best] + size[2] / 2 > self.support.clearance or climb[best] > (0.2 if climbs else 0.03):
            return None
        pose = pose_of((*spots[best], lifts[best] + 0.001))
        pose[:3, :3] = rotations[best]
        placed = Placed(model, self.support.pose @ pose @ pose_of(-model.centre), label)
        self.occupy(placed)
        return placed

    def _tries(self, reach: Array, size: Array, crowding: float, near: Array | None) -> tuple[Array, Array]:
        """Returns spots within `reach` of the middle, and how far each is from where the thing is wanted."""
        anywhere = self.rng.uniform(-reach, reach, (TRIES, 2))
        if near is not None:
            wanted, spread = transform(invert(self.support.pose), near)[:2], 0.025
        elif crowding and self.spots:
            wanted, spread = pick(self.rng, self.spots[-4:]), 0.04 + size[:2].max() / 2
        else:
            return anywhere, np.zeros(TRIES)
        spots = np.clip(wanted + self.rng.normal(0, spread, (TRIES, 2)), -reach, reach)
        return spots, np.linalg.norm(spots - wanted, axis=1)

    def furnish(self, p: Palette) -> list[Placed]:
        """Sometimes stands a screen or a lamp on a desk."""
        if self.support.kind != "desk" or self.rng.random() > 0.4:
            return []
        model = screen(p) if self.rng.random() < 0.65 else lamp(p, self.rng.uniform(0.3, 0.55)).model
        x, y = self.half * (self.rng.uniform(-0.7, 0.7), -0.7)
        back = transform(self.support.pose, np.array([x, y, 0]))
        placed = self.drop(model, BACKGROUND, 0.0, pose_of(yaw=self.rng.normal(0, 0.15)), back)
        return [placed] if placed else []

    def pile(self, sheets: list[Model], first_label: int) -> list[Placed]:
        """Lays flat things on each other, fanned out, as far as they fit."""
        pile: list[Placed] = []
        spot, yaw = self.rng.uniform(-0.6, 0.6, 2) * self.half, self.rng.uniform(0, 7)
        for sheet in sheets:
            at = spot + self.rng.normal(0, 0.05, 2)
            if (np.abs(at) + 0.12 < self.half).all():
                pose = pose_of((*at, 0), yaw + self.rng.normal(0, 0.35))
                pose[2, 3] = self.heights[self._cells(transform(pose, sheet.points))].max() + 0.0005
                pile.append(Placed(sheet, self.support.pose @ pose, first_label + len(pile)))
                self.occupy(pile[-1])
        return pile

    def shelve(self, books: list[Model], first_label: int) -> list[Placed]:
        """Stands books side by side with their spines out, as far as they fit."""
        row: list[Placed] = []
        x = self.rng.uniform(-self.half[0], 0)
        for book in books:
            if book.size[1] < self.support.clearance and x + book.size[2] < self.half[0]:
                at = x + book.size[2], self.rng.normal(0, 0.008), book.size[1] / 2
                pose = pose_of(at, yaw=-np.pi / 2, roll=np.pi / 2)
                row.append(Placed(book, self.support.pose @ pose, first_label + len(row)))
                self.occupy(row[-1])
                x += book.size[2] + 0.002
        return row
