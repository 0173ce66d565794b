"""Which way is up in the image."""

import math

from egomem_ros.geometry import Array
from egomem_ros.sensors.poses.tree import is_z_down
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.status import InputLog

_MAX_TURNINGS = 3


class UprightEstimator:
    """Chooses the quarter turns that bring the image upright."""

    def __init__(self, settings: SensorSettings, log: InputLog) -> None:
        self._log = log
        self._follows_gravity = settings.image_rotation == "auto" and not settings.fixed_camera
        self._turns = given_turns(settings)
        self._turnings: int | None = None

    def turns(self, pose: Array | None, world: str) -> int:
        if pose is None or not self._follows_gravity:
            return self._turns
        right, down, forward = up_in(pose, world)
        first, self._turnings = self._turnings is None, self._turnings or 0
        wanted = math.atan2(-right, -down) / (math.pi / 2)
        off = abs((wanted - self._turns + 2) % 4 - 2)
        if abs(forward) < (0.95 if first else 0.7) and off > (0.6 if first else 0.75):
            self._turns, self._turnings = round(wanted) % 4, self._turnings + 1
        # SLAM that takes its first image for the origin has z ahead; in a y-up world the horizon seems to spin.
        if (first and forward > 0.95) or self._turnings > _MAX_TURNINGS:
            self._follows_gravity, self._turns = False, 0
            self._log.remark("up", "z does not seem to be up in the world frame; see y_up and image_rotation")
        return self._turns


def up_in(pose: Array, world: str) -> Array:
    """Returns the world's up in the frame that a pose is of."""
    up: Array = -pose[2, :3] if is_z_down(world) else pose[2, :3]
    return up


def given_turns(settings: SensorSettings) -> int:
    return 0 if settings.image_rotation == "auto" else int(settings.image_rotation) // 90
