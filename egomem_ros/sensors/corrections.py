"""Notices when SLAM revises the world frame."""

import numpy as np

from egomem_ros.geometry import Array, invert, transform
from egomem_ros.records import Correction
from egomem_ros.sensors.messages import Message
from egomem_ros.sensors.poses import Route, pose_along

_SURROUNDINGS = np.vstack([np.eye(3), -np.eye(3)]) * 1.5  # metres from the camera, where it sees objects


def chain(first: Correction | None, second: Correction | None) -> Correction | None:
    """Returns the one correction that does what two do in turn."""
    if first is None or second is None:
        return first or second
    stamps = np.union1d(first.stamps_ns, second.stamps_ns)
    return Correction(stamps, np.stack([second.at(stamp) @ first.at(stamp) for stamp in stamps]))


def shift_at(revision: Array, pose: Array) -> float:
    """Returns the most metres by which a revision of the world moves things near a pose."""
    points = transform(pose, _SURROUNDINGS)
    return float(np.linalg.norm(transform(revision, points) - points, axis=1).max())


class Reviser:
    def __init__(self, min_jump: float) -> None:
        self._min_jump = min_jump
        self._anchor: tuple[str, Array] | None = None

    def add_path(self, path: Message) -> None:
        pass

    def rewind(self) -> None:
        self._anchor = None

    def update(self, stamp_ns: int, world: str, route: Route, pose: Array) -> Correction | None:
        steps = [at for at, (link, _) in enumerate(route) if link.stepped]
        if not steps:
            return None
        anchor, self._anchor = self._anchor, (world, pose_along(route[: steps[-1] + 1], stamp_ns))
        if anchor is None:
            return None
        jump = self._anchor[1] @ invert(anchor[1])
        return Correction(np.array([stamp_ns]), jump[None]) if shift_at(jump, pose) >= self._min_jump else None
