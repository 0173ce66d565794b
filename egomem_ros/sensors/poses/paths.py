"""Reads the stamps and poses of nav_msgs/Path messages."""

import math

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.sensors.messages import Message, stamp_of
from egomem_ros.sensors.poses.tree import matrix_of, sample_of

_MAX_POSES = 400  # a longer path is thinned: drift is smooth
_SAME_PLACE = 0.01  # metres


class PathTopic:
    """RTAB-Map gives all poses of its path the newest one's stamp. Each then keeps that with which it first came."""

    def __init__(self) -> None:
        self.pending: Message | None = None
        self._first_stamps: dict[int, int] = {}  # by position in the path
        self._start = (0.0, 0.0, 0.0)

    def add(self, path: Message) -> None:
        self.pending = path
        if not path.poses:
            return
        first = path.poses[0].pose.position
        # SLAM holds its first pose fixed, so another one means that the poses have changed their places in the list.
        if math.dist(self._start, (first.x, first.y, first.z)) > _SAME_PLACE:
            self._start, self._first_stamps = (first.x, first.y, first.z), {}
        self._first_stamps[len(path.poses) - 1] = stamp_of(path.poses[-1])

    def take(self) -> tuple[Array, Array]:
        """Returns the distinct stamps of the pending path, ascending, and its poses."""
        assert self.pending is not None
        items, self.pending = self.pending.poses, None
        one_stamp = bool(items) and stamp_of(items[0]) == stamp_of(items[-1])
        dated = [at for at in range(len(items)) if at in self._first_stamps or not one_stamp]
        poses = {}
        for at in (dated[each] for each in np.linspace(0, len(dated) - 1, min(len(dated), _MAX_POSES)).astype(int)):
            if sample := sample_of(items[at].pose.position, items[at].pose.orientation):
                poses[self._first_stamps[at] if one_stamp else stamp_of(items[at])] = matrix_of(sample)
        return np.array(sorted(poses), np.int64), np.reshape([poses[stamp] for stamp in sorted(poses)], (-1, 4, 4))
