"""Notices when SLAM revises the world frame: by a jump of map -> odom, a new world, or a corrected trajectory."""

import contextlib
from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array, invert
from egomem_ros.records import SECOND_NS, Correction
from egomem_ros.sensors.messages import Message, frame_of, stamp_of
from egomem_ros.sensors.poses.trajectory import Trajectory, shifts
from egomem_ros.sensors.poses.tree import (
    Z_UP_SUFFIX,
    NoTransformError,
    PoseTree,
    Route,
    matrix_of,
    pose_along,
    sample_of,
    split_at_odometry,
)

_PATH_POSES = 400  # a longer path is thinned: drift is smooth
_PATH_GAP_NS = SECOND_NS // 2


def chain(first: Correction | None, second: Correction | None) -> Correction | None:
    """Returns the one correction that does what two do in turn."""
    if first is None or second is None:
        return first or second
    stamps = np.union1d(first.stamps_ns, second.stamps_ns)
    return Correction(stamps, np.stack([second.at(stamp) @ first.at(stamp) for stamp in stamps]))


def whole_map(stamp_ns: int, transform: Array) -> Correction:
    return Correction(np.array([stamp_ns]), transform[None])


class Reviser:
    """Revisions under `min_jump` are not handed on: a localiser's small steps cancel drift, and move no object."""

    def __init__(self, tree: PoseTree, min_jump: float, follows_path: bool) -> None:
        self._tree, self._min_jump, self._follows_path = tree, min_jump, follows_path
        self._world = ""
        self._followed = ""  # the first topic whose path revised the trajectory; two would undo each other
        self.rewind()

    def rewind(self) -> None:
        self._odometry: Array | None = None  # its origin in the world
        self._lead = np.eye(4)  # a path's correction of the present, which the poses have not yet followed
        self._trajectory = Trajectory()
        self._paths: dict[str, Message] = {}
        self._jumped_ns = self._compared_ns = 0

    def add_path(self, topic: str, path: Message) -> None:
        if self._followed in ("", topic):
            self._paths[topic] = path

    def update(self, stamp_ns: int, world: str, route: Route, pose: Array) -> tuple[Array, Correction | None]:
        """Returns the pose in the revised world, and the revision since the last call."""
        correction = None
        if (jump := self._jump(stamp_ns, world, route, pose)) is not None:
            correction = whole_map(stamp_ns, jump @ invert(self._lead))
            self._trajectory.correct(correction)
            self._lead, self._jumped_ns = np.eye(4), stamp_ns
        if self._follows_path:
            self._trajectory.add(stamp_ns, self._lead @ pose)
        if revision := self._revision(stamp_ns, world, route):
            self._trajectory.correct(revision)
            self._lead = revision.transforms[-1] @ self._lead
        return self._lead @ pose, chain(correction, revision)

    def _jump(self, stamp_ns: int, world: str, route: Route, pose: Array) -> Array | None:
        old_world, old_odometry = self._world, self._odometry
        localisation, _ = split_at_odometry(route)
        self._world, self._odometry = world, pose_along(localisation, stamp_ns) if localisation else None
        if old_world not in ("", world):
            with contextlib.suppress(NoTransformError):
                return self._tree.lookup(world, old_world, stamp_ns)
        if old_world != world or old_odometry is None or self._odometry is None:
            return None
        jump: Array = self._odometry @ invert(old_odometry)
        return jump if shifts(jump, pose) >= self._min_jump else None

    def _revision(self, stamp_ns: int, world: str, route: Route) -> Correction | None:
        if stamp_ns < self._compared_ns + _PATH_GAP_NS:
            return None
        for topic in sorted(topic for topic, path in self._paths.items() if stamp_of(path) <= stamp_ns):
            self._compared_ns = stamp_ns
            if revision := self._compare(self._paths.pop(topic), stamp_ns, world, route):
                self._followed, self._paths = topic, {}
                return revision
        return None

    def _compare(self, path: Message, stamp_ns: int, world: str, route: Route) -> Correction | None:
        if frame_of(path) != world.removesuffix(Z_UP_SUFFIX):
            return None
        stamps, poses = _thinned(path.poses)
        rigid = [at for at in range(len(route) + 1) if all(link.static for link, _ in route[at:])]
        mounts = [pose_along(route[at:], stamp_ns) for at in rigid]
        poses = self._tree.lookup(world, frame_of(path)) @ poses
        revision = self._trajectory.revision(stamps, poses, mounts, self._min_jump)
        # A path that was overtaken by a jump would take that jump back.
        overtaken = (
            revision
            and stamp_of(path) < self._jumped_ns
            and shifts(revision.transforms[-1], poses[-1]) >= self._min_jump
        )
        return None if overtaken else revision


def _thinned(path: Sequence[Message]) -> tuple[Array, Array]:
    """Returns the distinct stamps of a path, ascending, and its poses."""
    chosen = (path[at] for at in np.linspace(0, len(path) - 1, min(len(path), _PATH_POSES)).astype(int))
    samples = {stamp_of(item): sample_of(item.pose.position, item.pose.orientation) for item in chosen}
    poses = {stamp: matrix_of(sample) for stamp, sample in sorted(samples.items()) if sample}
    return np.array(list(poses), np.int64), np.reshape(list(poses.values()), (-1, 4, 4))
