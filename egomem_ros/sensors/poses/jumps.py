"""Tells a jump of the pose from a localiser's ordinary steps.

Over a few seconds odometry is right, and a localiser only adds noise. So the pose follows the localiser no faster than
odometry can drift. Where the two part for good, the pose jumps, and what was seen before is in another frame.
"""

import numpy as np

from egomem_ros.geometry import Array, invert, part_of, shifts
from egomem_ros.records import SECOND_NS

_DRIFT_A_SECOND, _DRIFT_A_METRE = 0.03, 0.1  # metres, of which the second count what the surroundings shift
_PATIENCE_NS = 3 * SECOND_NS  # for a localiser to come back, or for a corrected trajectory to explain its step
_RELOCALISATION = 3.0  # times `min_jump`: no ordinary step is so large


class JumpDetector:
    """Keeps the odometry's origin in the world, which a localiser publishes as map -> odom."""

    def __init__(self, min_jump: float) -> None:
        self.jumps = 0
        self._min_jump = min_jump
        self.restart()

    def restart(self, jumped: bool = False) -> None:
        """Takes the next pose as it is told."""
        self.jumps += jumped
        self.last_jump: Array | None = None  # from the frame before it to that after it, where the odometry went on
        self._origin: Array | None = None
        self._told = self._odometry = np.eye(4)  # the last that `follow` was given
        self._bridge = np.eye(4)  # joins the odometry's stretches between its leaps
        self._lead: Array | None = None  # a path's correction of the present, which the localiser has not yet made
        self._stamp_ns = self._agreed_ns = 0

    def bridge(self, leap: Array) -> None:
        """Takes a leap of the odometry for a step of the localiser, which cancels if the localiser makes up for it."""
        self._bridge = self._bridge @ invert(leap)

    def follow(self, stamp_ns: int, told: Array, odometry: Array, awaits_path: bool) -> Array:
        """Takes the localiser's origin and the odometry, and returns the pose."""
        told, odometry = told @ invert(self._bridge), self._bridge @ odometry
        if self._origin is None or (self._origin is self._told and np.array_equal(told, self._told)):
            self._origin = self._told = told
            self._odometry, self._stamp_ns, self._agreed_ns = odometry, stamp_ns, stamp_ns
            return told @ odometry
        if _apart(told @ odometry, self._told @ odometry) >= self._min_jump:
            self._lead = None
        pose, wanted = self._origin @ odometry, (told if self._lead is None else self._lead @ told) @ odometry
        gap, drift = _apart(pose, wanted), _DRIFT_A_METRE * _apart(odometry, self._odometry)
        if gap < self._min_jump + drift:  # which is more than a trifle only if the robot has driven on unwatched
            drift += _DRIFT_A_SECOND * (stamp_ns - self._stamp_ns) / SECOND_NS
            pose = wanted if gap <= drift else pose @ part_of(invert(pose) @ wanted, drift / gap)
            self._agreed_ns = stamp_ns
        elif stamp_ns - self._agreed_ns > _PATIENCE_NS or (gap > _RELOCALISATION * self._min_jump and not awaits_path):
            self.last_jump, pose, self._agreed_ns = wanted @ invert(pose), wanted, stamp_ns
            self.jumps += 1
        self._origin = told if pose is wanted and self._lead is None else pose @ invert(odometry)
        self._told, self._odometry, self._stamp_ns = told, odometry, stamp_ns
        return pose

    def revise(self, revision: Array) -> Array:
        """Takes a corrected trajectory's revision of the present, and returns the last pose anew."""
        assert self._origin is not None
        self._origin = revision @ self._origin
        pose: Array = self._origin @ self._odometry
        caught_up = _apart(pose, self._told @ self._odometry) < self._min_jump
        self._lead = None if caught_up else self._origin @ invert(self._told)
        return pose


def _apart(a: Array, b: Array) -> float:
    return float(shifts(a @ invert(b), b))
