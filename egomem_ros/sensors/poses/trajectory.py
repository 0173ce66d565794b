"""The poses from which objects were seen, to hold a corrected trajectory against."""

import bisect
from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array, shifts
from egomem_ros.records import SECOND_NS, Correction

_CAPACITY = 100_000
_SPACING_NS = SECOND_NS // 20
_MAX_GAP_NS = SECOND_NS // 2
_MIN_TRAVEL = 0.3  # metres; a shorter path could be anybody's
_STRIDE = 0.25  # metres by which the surroundings shift between the poses whose steps are compared
_MAX_ROUGHNESS = 0.4  # the share of a step by which the path may differ from it


class Trajectory:
    def __init__(self) -> None:
        self._stamps: list[int] = []
        self._poses: list[Array] = []

    def add(self, stamp_ns: int, pose: Array) -> None:
        if self._stamps and stamp_ns - self._stamps[-1] < _SPACING_NS:
            return
        self._stamps.append(stamp_ns)
        self._poses.append(pose)
        if len(self._stamps) > _CAPACITY:
            del self._stamps[: _CAPACITY // 10], self._poses[: _CAPACITY // 10]

    def correct(self, correction: Correction) -> None:
        if self._stamps:
            halfway = correction.stamps_ns[:-1] + np.diff(correction.stamps_ns) // 2
            self._poses = list(correction.transforms[np.searchsorted(halfway, self._stamps)] @ np.array(self._poses))

    def match(self, stamps: Array, path: Array, mounts: Sequence[Array]) -> tuple[Correction, Array] | None:
        """Returns what takes this trajectory to a path, and the poses that it takes there; None for another's path.

        A path does not say whose poses it holds. `mounts` are the camera's poses in each frame that it could be.
        """
        believed = {at: pose for at, stamp in enumerate(stamps) if (pose := self._at(int(stamp))) is not None}
        if len(believed) < 3:
            return None
        known, cameras = list(believed), _rigid(np.array(list(believed.values())))
        if np.ptp(cameras[:, :3, 3], axis=0).max() < _MIN_TRAVEL:
            return None
        candidates = [path[known] @ mount @ np.linalg.inv(cameras) for mount in mounts]
        # Driving on a floor shows nothing of the camera's height, so the smaller revision breaks the tie.
        best = min(candidates, key=lambda each: _roughness(each, cameras) + 0.1 * shifts(each, cameras).mean())
        return (Correction(stamps[known], best), cameras) if _roughness(best, cameras) <= _MAX_ROUGHNESS else None

    def _at(self, stamp_ns: int) -> Array | None:
        after = bisect.bisect_left(self._stamps, stamp_ns)
        if self._stamps[after : after + 1] == [stamp_ns]:
            return self._poses[after]
        if not 0 < after < len(self._stamps) or (gap := self._stamps[after] - self._stamps[after - 1]) > _MAX_GAP_NS:
            return None
        share = (self._stamps[after] - stamp_ns) / gap
        return share * self._poses[after - 1] + (1 - share) * self._poses[after]


def _rigid(poses: Array) -> Array:
    left, _, right = np.linalg.svd(poses[:, :3, :3])
    poses[:, :3, :3] = left @ right
    return poses


def _roughness(revisions: Array, poses: Array) -> float:
    """Returns by what share the path's steps usually differ from ours. Drift changes them little."""
    steps = shifts(poses[1:] @ np.linalg.inv(poses[:-1]), poses[:-1])
    _, ends = np.unique(np.cumsum([0, *steps]) // _STRIDE, return_index=True)
    revisions, poses = revisions[ends], poses[ends]
    ours = shifts(poses[1:] @ np.linalg.inv(poses[:-1]), poses[:-1])
    misfits = shifts(np.linalg.inv(revisions[:-1]) @ revisions[1:], poses[1:])
    return float(np.median(misfits / np.maximum(ours, _STRIDE)))
