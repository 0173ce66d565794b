"""Brings a depth image into the colour camera."""

import functools
import math

import cv2
import numpy as np

from egomem_ros.geometry import Array, Intrinsics
from egomem_ros.sensors.cameras.models import Camera, undistort, undistort_points

_STILL = 1e-3  # metres and radians: less than this moves nothing by a pixel
_FAR = np.float32(1e6)
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def range_to_z(ranges: Array, camera: Camera) -> Array:
    z: Array = ranges * _cosines(camera)
    return z


def register(depth: Array, source: Camera, target: Camera, target_from_source: Array) -> Array:
    """Returns the depth that `target`'s pinhole would have measured; 0 where `source` saw nothing."""
    size = target.pinhole.width, target.pinhole.height
    if np.abs(target_from_source - np.eye(4)).max() < _STILL and _alike(source.resized(*size), target):
        return undistort(_resample(depth, size), target, cv2.INTER_NEAREST)
    stride = _stride(source.pinhole.fx, target)
    rays = _rays(source, stride)
    return _reproject(depth[::stride, ::stride].ravel(), rays, source.pinhole.fx / stride, target, target_from_source)


def register_points(points: Array, focal_length: float, target: Camera, target_from_source: Array) -> Array:
    """Does the same for a (rows, columns, 3) image of points, which are zero where there is none."""
    stride = _stride(focal_length, target)
    rays = points[::stride, ::stride].reshape(-1, 3).T
    return _reproject((rays[2] > 0).astype(np.float32), rays, focal_length / stride, target, target_from_source)


def _stride(focal_length: float, target: Camera) -> int:
    """Half the working resolution is a quarter of the cost, and still finer than a depth camera's edges."""
    return max(1, round(2 * focal_length / target.pinhole.fx))


def _reproject(depth: Array, rays: Array, focal_length: float, target: Camera, target_from_source: Array) -> Array:
    size = target.pinhole.width, target.pinhole.height
    shrink = min(0.5, focal_length / target.pinhole.fx)  # coarse enough for a point in every cell
    grid = target.pinhole.resized(math.ceil(size[0] * shrink), math.ceil(size[1] * shrink))
    return _resample(_fill_cracks(_splat(depth, rays, target_from_source, grid)), size)


def _alike(a: Camera, b: Camera) -> bool:
    p, q = a.pinhole, b.pinhole
    close = max(abs(p.fx - q.fx), abs(p.fy - q.fy), abs(p.cx - q.cx), abs(p.cy - q.cy)) < 1.0
    return close and (a.distortion, a.fisheye) == (b.distortion, b.fisheye)


def _resample(depth: Array, size: tuple[int, int]) -> Array:
    return depth if depth.shape[::-1] == size else cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST_EXACT)


@functools.lru_cache(maxsize=8)
def _rays(camera: Camera, stride: int) -> Array:
    """Returns (3, N): the point at z = 1 behind every `stride`th pixel."""
    k = camera.pinhole
    pixels = np.dstack(np.meshgrid(np.arange(0, k.width, stride), np.arange(0, k.height, stride))).reshape(-1, 2)
    columns, rows = undistort_points(pixels, camera).T
    return np.ascontiguousarray(k.unproject(columns, rows, np.ones(len(rows))).T, np.float32)


@functools.lru_cache(maxsize=2)
def _cosines(camera: Camera) -> Array:
    cosines: Array = 1 / np.linalg.norm(_rays(camera, 1), axis=0)
    return cosines.reshape(camera.pinhole.height, camera.pinhole.width)


def _splat(depth: Array, rays: Array, motion: Array, grid: Intrinsics) -> Array:
    """Returns the nearest z that lands in each cell of `grid`, or _FAR."""
    # The cells have a rim, one cell wide, that takes all which falls outside.
    matrix = grid.matrix
    matrix[:2, 2] += 1.5
    projection = (matrix @ motion[:3]).astype(np.float32)
    points = projection[:, :3] @ rays
    points *= depth
    points += projection[:, 3:]
    z = points[2]
    z[(depth <= 0) | (z < 0.01)] = _FAR
    columns = np.clip(points[0] / z, 0, grid.width + 1).astype(np.int32)
    rows = np.clip(points[1] / z, 0, grid.height + 1).astype(np.int32)
    cells = np.full((grid.height + 2, grid.width + 2), _FAR)
    np.minimum.at(cells.ravel(), rows * (grid.width + 2) + columns, z)
    return cells[1:-1, 1:-1]


def _fill_cracks(cells: Array) -> Array:
    """Fills gaps of up to two cells, which rounding leaves. Wider ones are real holes, and stay."""
    closed = cv2.morphologyEx(cells, cv2.MORPH_OPEN, _NEIGHBOURS)
    filled = np.where(cells < _FAR, cells, closed)
    filled[filled >= _FAR] = 0
    return filled
