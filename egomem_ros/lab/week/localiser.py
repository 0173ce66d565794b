"""The TF of a robot with wheel odometry and a localiser that behaves as AMCL does with Nav2's default settings."""

from collections.abc import Callable, Iterator

import numpy as np

from egomem_ros.geometry import Array, invert
from egomem_ros.lab.sim.bags import Record, transform_message
from egomem_ros.lab.sim.chance import Rng
from egomem_ros.lab.sim.models import pose_of
from egomem_ros.lab.sim.walks import CAMERA, WORLD, stamp_of
from egomem_ros.records import SECOND_NS

ODOMETRY, BASE = "odom", "base_link"
RATE, SCANS = 20, 10  # a second
UPDATE_METRES, UPDATE_RADIANS = 0.25, 0.2  # AMCL's update_min_d and update_min_a
POSTDATED_NS = SECOND_NS  # its transform_tolerance
ERROR = np.array([0.035, 0.035, 0.018])  # the deviation of its x, y and yaw
PERSISTENCE = 0.7  # of that error, from one update to the next
WHEEL_ERROR = 0.02  # the deviation of the odometry's scale, for the way and for turns


def transforms(
    camera: Callable[[float], Array], start: float, end: float, initial_pose_at: float, rng: Rng
) -> Iterator[Record]:
    """The odometry starts at zero, and so does the localiser until it is given its initial pose."""
    odometry, origin, base = np.eye(4), np.eye(4), _base(camera(start))
    scales, error = 1 + rng.normal(0, WHEEL_ERROR, 2), rng.normal(0, 2 * ERROR)
    updated_at: Array | None = None  # the odometry then
    for step, t in enumerate(np.arange(start - 1.2, end + 0.2, 1 / RATE).tolist()):
        pose = camera(t)
        motion, base = invert(base) @ _base(pose), _base(pose)
        odometry = odometry @ pose_of(motion[:3, 3] * scales[0], _yaw(motion) * scales[1] + rng.normal(0, 4e-4))
        if t >= initial_pose_at and (updated_at is None or _is_far(invert(updated_at) @ odometry)):
            error = PERSISTENCE * error + (1 - PERSISTENCE**2) ** 0.5 * rng.normal(0, ERROR)
            origin, updated_at = base @ pose_of((*error[:2], 0), error[2]) @ invert(odometry), odometry
        stamp_ns = stamp_of(t)
        yield stamp_ns, "/tf", transform_message(stamp_ns, ODOMETRY, BASE, odometry)
        yield stamp_ns, "/tf", transform_message(stamp_ns, BASE, CAMERA, invert(base) @ pose)
        if step % (RATE // SCANS) == 0:
            yield stamp_ns, "/tf", transform_message(stamp_ns + POSTDATED_NS, WORLD, ODOMETRY, origin)


def _base(camera: Array) -> Array:
    """The base is on the floor under the camera, and faces the same way."""
    return pose_of((*camera[:2, 3], 0), float(np.arctan2(camera[1, 2], camera[0, 2])))


def _yaw(pose: Array) -> float:
    return float(np.arctan2(pose[1, 0], pose[0, 0]))


def _is_far(motion: Array) -> bool:
    return bool(np.abs(motion[:2, 3]).max() > UPDATE_METRES or abs(_yaw(motion)) > UPDATE_RADIANS)
