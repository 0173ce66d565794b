"""An upright box around a thing."""

import numpy as np

from egomem_ros.geometry import Array, level_pose, smallest_rectangle, turn
from egomem_ros.queries import UprightBox


def upright_box(position: Array, extent: Array, surface: Array | None) -> UprightBox:
    """The few points of the surface give the yaw. They lie inside the outline, so the sides grow to fit the extent."""
    if surface is None or len(surface) < 4:
        yaw, sides = (0.0, extent[:2]) if extent[0] >= extent[1] else (np.pi / 2, extent[1::-1])
    else:
        _, yaw, sides = smallest_rectangle(surface[:, :2] - position[:2])
        spans = np.abs(turn(yaw))
        sides = sides + max(float((extent[:2] - spans @ sides).mean()) / spans[0].sum(), 0)
    return UprightBox(level_pose(position, turn(yaw)[:, 0]), np.r_[sides, extent[2]])
