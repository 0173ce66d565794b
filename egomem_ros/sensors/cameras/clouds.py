"""Reads an organised PointCloud2, which is a depth image that holds each pixel's whole point."""

from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.sensors.errors import DamagedMessageError
from egomem_ros.sensors.messages import Message
from egomem_ros.sensors.poses.tree import AXES

_FLOATS = {7: "f4", 8: "f8"}  # PointField's FLOAT32 and FLOAT64
_MAX_COLUMNS, _SAMPLE_COLUMNS = 320, 40
_MIN_POINTS = 20
_MIN_CORRELATION = 0.9


@dataclass(frozen=True)
class Cloud:
    points: Array  # (rows, columns, 3) along optical axes; zeros where nothing was measured
    focal_length: float  # in those columns
    axes: str  # along which the message held them


def decode_cloud(message: Message, unit: float = 1.0) -> Cloud:
    """The axes are told from the points: simulators and drivers often send others than the frame's name says."""
    if message.height < 2:
        raise DamagedMessageError("the cloud is not organised; let the driver order it, or record the depth image")
    points = _points(message) * np.float32(unit)
    measured = np.asarray(np.isfinite(points).all(axis=2) & points.any(axis=2))
    points[~measured] = 0
    step = max(1, points.shape[1] // _SAMPLE_COLUMNS)
    rows, columns = (step * index for index in np.nonzero(measured[::step, ::step]))
    if len(rows) < _MIN_POINTS or not (np.ptp(rows) and np.ptp(columns)):
        raise DamagedMessageError("the cloud holds too few points")
    for name in ("optical", "body", "opengl"):
        rotation = AXES[name][:3, :3].astype(np.float32)
        x, y, z = (points[rows, columns] @ rotation).T
        if (z > 0).all() and min(_correlation(x / z, columns), _correlation(y / z, rows)) > _MIN_CORRELATION:
            return Cloud(points @ rotation, float(columns.std() / (x / z).std()), name)
    raise DamagedMessageError("the cloud's rows and columns are not those of a camera at its frame's origin")


def _points(message: Message) -> Array:
    """Returns float32 (rows, columns, 3), thinned to what registration can use."""
    fields = {field.name: field for field in message.fields if field.datatype in _FLOATS}
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    data, order = np.frombuffer(message.data, np.uint8), ">" if message.is_bigendian else "<"
    step = max(1, message.width // _MAX_COLUMNS)
    try:
        if not (message.point_step and message.row_step >= message.width * message.point_step):
            raise ValueError
        planes = [
            np.ndarray(shape, order + _FLOATS[fields[axis].datatype], data, fields[axis].offset, strides)
            for axis in "xyz"
        ]
    except (KeyError, TypeError, ValueError):
        raise DamagedMessageError("the cloud has no x, y and z as floats, or its buffer is too short") from None
    return np.stack([plane[::step, ::step] for plane in planes], axis=-1, dtype=np.float32)


def _correlation(a: Array, b: Array) -> float:
    return float(np.mean((a - a.mean()) * (b - b.mean())) / max(a.std() * b.std(), 1e-12))
