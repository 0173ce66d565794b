"""What is known of a square of ground: where the floor is, where it is free, and what stands on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array, Intrinsics, invert, transform

CELL, LAYER = 0.05, 0.1  # metres: the side of a cell, and the height of a layer above it
FLAT, TALLEST = 0.12, 1.8  # metres above the floor; what is lower is floor, and what is higher can be passed under
CLEARED_AT = 0.4  # ground is also free where a ray has passed over it at this height
HIGHEST_CAMERA = 2.1  # one that is higher hangs from the ceiling, and nobody stands below it
LEAST_FLOOR = 0.5  # square metres of a level surface that may be the floor
UNKNOWN, LETHAL, LEAST_OCCUPIED = -1, 100, 65  # values of an occupancy grid; the last is the map saver's threshold


@dataclass(frozen=True)
class FloorPlan:
    """An occupancy grid, as Nav2 publishes its map and its costmap."""

    cells: Array  # rows along y: -1 is unknown, 0 is free, and 100 is an obstacle
    resolution: float  # metres
    origin: Array  # the 4x4 pose of its first cell's corner in the world

    def at(self, points: Array) -> Array:
        """Takes points of shape (..., 2) in the world."""
        local = transform(invert(self.origin), np.concatenate([points, np.zeros_like(points[..., :1])], axis=-1))
        columns, rows = np.moveaxis(np.floor(local[..., :2] / self.resolution).astype(int), -1, 0)
        inside = (columns >= 0) & (columns < self.cells.shape[1]) & (rows >= 0) & (rows < self.cells.shape[0])
        return np.where(inside, self.cells[rows * inside, columns * inside], UNKNOWN)


@dataclass(frozen=True)
class Look:
    """A place where the camera has been, and perhaps its depth map there."""

    pose: Array
    depth_map: tuple[Intrinsics, Array] | None = None


@dataclass(frozen=True)
class Ground:
    """The grids are indexed by x and then y."""

    corner: Array  # x and y of the first cell
    floor: float | None  # its height in the world
    known: Array  # the share of a base's footprint, at each cell, that is known to be free
    clearance: Array  # metres to the nearest obstacle
    layers: Array  # bits: the layers above the floor in which a surface has been seen
    from_plan: bool

    @classmethod
    def of(cls, corner: Array, side: float, looks: Sequence[Look], radius: float, plan: FloorPlan | None) -> "Ground":
        """`radius` is the base's. A floor plan decides what is free, and depth adds what a laser passes under."""
        import cv2  # commands that need no goal do without it

        grid = _Grid(corner, round(side / CELL))
        eyes = np.reshape([look.pose[:3, 3] for look in looks], (-1, 3))
        points, origins = _points(looks)
        floor = floor_height(points, eyes)
        heights = points[:, 2] - (floor or 0)
        layers = grid.layers(points, heights) if floor is not None else np.zeros(grid.shape, np.uint32)
        blocked = layers & _BODY > 0 if floor is not None else grid.counts(points) > 0
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius / CELL) + 1,) * 2)
        values = plan.at(grid.centres()) if plan else np.full(grid.shape, UNKNOWN)
        if from_plan := bool((values != UNKNOWN).any()):
            free, blocked = (values >= 0) & (values < LEAST_OCCUPIED), blocked | (values == LETHAL)
            known = cv2.filter2D((values != UNKNOWN).astype(np.float32), -1, disc / disc.sum()) * free
        else:
            stood = eyes if floor is None else eyes[eyes[:, 2] - floor < HIGHEST_CAMERA]
            free = cv2.dilate((grid.counts(stood) > 0).astype(np.uint8), disc) > 0
            if floor is not None:
                seen = grid.counts(np.vstack([points[np.abs(heights) < FLAT], _crossings(points, origins, floor)])) > 0
                free |= cv2.morphologyEx(seen.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)) > 0
            known = cv2.filter2D(free.astype(np.float32), -1, disc / disc.sum()) * free
        clearance = CELL * cv2.distanceTransform((~blocked).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        return cls(corner, floor, known, clearance, layers, from_plan)

    def cells(self, points: Array) -> tuple[Array, Array]:
        """Returns the indices of points of shape (..., 2 or 3), which must lie in the square."""
        indices = ((points[..., :2] - self.corner) / CELL).astype(int)
        return indices[..., 0], indices[..., 1]

    def is_solid(self, points: Array) -> Array:
        """Tells whether a surface has been seen at each of some points."""
        layer = np.clip((points[..., 2] - (self.floor or 0)) / LAYER, 0, 31).astype(np.uint32)
        solid: Array = self.layers[self.cells(points)] >> layer & 1 > 0
        return solid


_BODY = (1 << round(TALLEST / LAYER)) - 1


def floor_height(points: Array, eyes: Array) -> float | None:
    """Returns 0 if nothing speaks against that, as on a robot; else the lowest large level surface, if there is one."""
    if not len(points):
        return None
    lowest = np.quantile(points[::7, 2], 0.005)
    if lowest > -2 * FLAT and FLAT < np.median(eyes[:, 2]) < HIGHEST_CAMERA:
        return 0.0
    low = points[np.abs(points[:, 2] - lowest) < 3 * FLAT]
    levels = lowest + np.arange(-2, 7) * 0.04
    patches = (low[:, :2] // 0.1).astype(np.int64) @ [1 << 32, 1]
    areas = [len(np.unique(patches[np.abs(low[:, 2] - level) < 0.04])) * 0.1**2 for level in levels]
    level = levels[np.argmax(areas)]
    if max(areas) < LEAST_FLOOR or level > np.median(eyes[:, 2]) - FLAT:
        return None
    return float(np.median(low[np.abs(low[:, 2] - level) < 0.06, 2]))


@dataclass(frozen=True)
class _Grid:
    corner: Array
    side: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.side, self.side

    def centres(self) -> Array:
        centres: Array = self.corner + (np.moveaxis(np.indices(self.shape), 0, -1) + 0.5) * CELL
        return centres

    def counts(self, points: Array) -> Array:
        return np.bincount(self._flat(points), minlength=self.side**2 + 1)[:-1].reshape(self.shape)

    def layers(self, points: Array, heights: Array) -> Array:
        """A stray point, such as depth cameras give at edges, is no surface: it takes three within 15 cm."""
        import cv2

        above = (heights >= FLAT) & (heights < 32 * LAYER)
        bits, cells = np.zeros(self.side**2 + 1, np.uint32), self._flat(points[above])
        np.bitwise_or.at(bits, cells, np.uint32(1) << (heights[above] / LAYER).astype(np.uint32))
        near = cv2.boxFilter(self.counts(points[above]).astype(np.float32), -1, (3, 3), normalize=False)
        layers: Array = bits[:-1].reshape(self.shape) * (near > 2.5)
        return layers

    def _flat(self, points: Array) -> Array:
        """Points outside get the index after the last."""
        x, y = (np.floor((points[:, axis] - self.corner[axis]) / CELL).astype(int) for axis in (0, 1))
        return np.where((x >= 0) & (x < self.side) & (y >= 0) & (y < self.side), x * self.side + y, self.side**2)


def _points(looks: Sequence[Look]) -> tuple[Array, Array]:
    """Returns the points of all depth maps in the world, and where each was seen from."""
    points, eyes = [np.zeros((0, 3))], [np.zeros((0, 3))]
    for look in looks:
        if look.depth_map:
            intrinsics, depth = look.depth_map
            rows, columns = np.nonzero(depth)
            points.append(transform(look.pose, intrinsics.unproject(columns, rows, depth[rows, columns])))
            eyes.append(np.broadcast_to(look.pose[:3, 3], points[-1].shape))
    return np.vstack(points), np.vstack(eyes)


def _crossings(points: Array, eyes: Array, floor: float) -> Array:
    """Returns where the rays from some eyes to their points pass through the height CLEARED_AT."""
    ours, theirs = eyes[:, 2] - floor - CLEARED_AT, points[:, 2] - floor - CLEARED_AT
    crossing = ours * theirs < 0
    share = ours[crossing] / (ours - theirs)[crossing]
    passed: Array = eyes[crossing] + (points - eyes)[crossing] * share[:, None]
    return passed
