"""Gives each image its pose, and notices when that jumps or when SLAM revises the trajectory."""

import numpy as np

from egomem_ros.geometry import Array, invert, part_of, shifts
from egomem_ros.records import SECOND_NS, Correction
from egomem_ros.sensors.messages import Message, frame_of, stamp_of
from egomem_ros.sensors.poses.jumps import JumpDetector
from egomem_ros.sensors.poses.paths import PathTopic
from egomem_ros.sensors.poses.trajectory import Trajectory
from egomem_ros.sensors.poses.tree import Z_UP_SUFFIX, NoTransformError, PoseTree, Route, pose_along, split_at_odometry

_PATH_GAP_NS = SECOND_NS // 2


def chain(first: Correction | None, second: Correction | None) -> Correction | None:
    """Returns the one correction that does what two do in turn."""
    if first is None or second is None:
        return first or second
    stamps = np.union1d(first.stamps_ns, second.stamps_ns)
    return Correction(stamps, np.stack([second.at(stamp) @ first.at(stamp) for stamp in stamps]))


class CorrectionDetector:
    """Only a corrected trajectory, or the known transform into a new world frame, moves what was seen before."""

    def __init__(self, tree: PoseTree, min_jump: float, follows_path: bool) -> None:
        self.breaks = 0  # counts the times that the odometry has leapt or begun anew
        self._tree, self._min_jump, self._follows_path = tree, min_jump, follows_path
        self._jump_detector = JumpDetector(min_jump)
        self._world = ""
        self._matched = False  # whether some path has proved to be this camera's trajectory
        self._followed = ""  # the first topic whose path revised the trajectory; two would undo each other
        self.rewind()

    @property
    def jumps(self) -> int:
        return self._jump_detector.jumps

    @property
    def last_jump(self) -> Array | None:
        return self._jump_detector.last_jump

    def rewind(self) -> None:
        self._jump_detector.restart()
        self._trajectory = Trajectory()
        self._paths: dict[str, PathTopic] = {}
        self._located_ns: int | None = None
        self._compared_ns = 0

    def add_path(self, topic: str, path: Message) -> None:
        if self._followed in ("", topic):
            self._paths.setdefault(topic, PathTopic()).add(path)

    def update(self, stamp_ns: int, world: str, route: Route) -> tuple[Array, Correction | None]:
        """Returns the pose at a stamp that the route is known to reach, and the revision since the last call."""
        localisation, smooth = split_at_odometry(route)
        jumps, renaming = self.jumps, self._enter(world, stamp_ns)
        self._mend_odometry(smooth, stamp_ns)
        told, odometry = pose_along(localisation, stamp_ns), pose_along(smooth, stamp_ns)
        pose = self._jump_detector.follow(stamp_ns, told, odometry, awaits_path=self._matched)
        if self.jumps != jumps:
            self._trajectory = Trajectory()
        if self._follows_path:
            self._trajectory.add(stamp_ns, pose)
        if revision := self._revision(stamp_ns, world, route):
            self._trajectory.correct(revision)
            pose = self._jump_detector.revise(revision.transforms[-1])
        return pose, chain(renaming, revision)

    def _enter(self, world: str, stamp_ns: int) -> Correction | None:
        """Returns the transform from the last world frame, if this is another and TF joins the two."""
        old_world, self._world = self._world, world
        if old_world in ("", world):
            return None
        self._jump_detector.restart()
        self._located_ns, self.breaks = None, self.breaks + 1
        try:
            renaming = Correction(np.array([stamp_ns]), self._tree.lookup(world, old_world, stamp_ns)[None])
        except NoTransformError:
            self._jump_detector.restart(jumped=True)
            return None
        self._trajectory.correct(renaming)
        return renaming

    def _mend_odometry(self, smooth: Route, stamp_ns: int) -> None:
        after_ns, self._located_ns = self._located_ns, stamp_ns
        if after_ns is None:
            return
        leaps = sorted({stamps for link, _ in smooth for stamps in link.leaps(after_ns, stamp_ns)})
        lost = any(link.restarts(after_ns, stamp_ns) for link, _ in smooth)
        self.breaks += bool(leaps or lost)
        try:
            for t0, t1, t2 in leaps:
                a, b, c = (pose_along(smooth, each) for each in (t0, t1, t2))
                self._jump_detector.bridge(c @ invert(b @ part_of(invert(a) @ b, (t2 - t1) / (t1 - t0))))
        except NoTransformError:  # another link has no pose at those stamps
            lost = True
        if lost:
            self._jump_detector.restart(jumped=True)

    def _revision(self, stamp_ns: int, world: str, route: Route) -> Correction | None:
        if stamp_ns < self._compared_ns + _PATH_GAP_NS:
            return None
        for topic, paths in sorted(self._paths.items()):
            if paths.pending is None or stamp_of(paths.pending) > stamp_ns:
                continue
            self._compared_ns, frame = stamp_ns, frame_of(paths.pending)
            stamps, poses = paths.take()
            if frame != world.removesuffix(Z_UP_SUFFIX):
                continue
            rigid = [at for at in range(len(route) + 1) if all(link.static for link, _ in route[at:])]
            mounts = [pose_along(route[at:], stamp_ns) for at in rigid]
            if match := self._trajectory.match(stamps, self._tree.lookup(world, frame) @ poses, mounts):
                self._matched, (revision, cameras) = True, match
                if shifts(revision.transforms, cameras).max() >= self._min_jump:
                    self._followed, self._paths = topic, {topic: paths}
                    return revision
        return None
