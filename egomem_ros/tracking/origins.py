"""Keeps positions true when the world frame changes: by a loop closure, or by a restart under a new origin."""

import itertools
from collections import deque
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array, best_rotation, transform
from egomem_ros.records import Correction, EventKind, Percept
from egomem_ros.tracking.arrays import lengths
from egomem_ros.tracking.runs import CUT_WEIGHT
from egomem_ros.tracking.tracks import Tracks

REPEAT_SECONDS = 30.0  # within which another camera's equal correction is the same one
TRANSIT_SECONDS = 3.0  # for which another camera's percepts from before a correction may still arrive
RECENT_TRACKS = 40
IN_PLACE = 0.07  # metres between an object's old position, aligned, and its new one
LEAST_SPREAD = 0.15  # metres; objects closer together than this do not fix a rotation
FITTED_PAIRS = 12  # the latest; every three of them are tried


@dataclass
class _Applied:
    """A correction that other cameras may yet report."""

    time: float
    stamp_ns: int
    ends: Array  # its first and last transform
    cameras: set[str]  # that have reported it


class Origins:
    def __init__(self, tracks: Tracks) -> None:
        self._tracks = tracks
        self._applied: deque[_Applied] = deque(maxlen=16)
        self._doubts = 0
        self._tried: dict[int, bytes] = {}  # a fit takes some time, and is worth repeating only with other objects

    def correct(self, percept: Percept) -> Correction | None:
        """Re-anchors everything by the percept's correction, and returns it, unless another camera has brought it."""
        tracks, correction = self._tracks, percept.correction
        if correction is None:
            return None
        ends = correction.transforms[[0, -1]]
        for applied in self._unreported_by(percept.camera, REPEAT_SECONDS):
            if np.allclose(applied.ends, ends, atol=0.01):
                applied.cameras.add(percept.camera)
                return None
        self._applied.append(_Applied(tracks.now, percept.stamp_ns, ends, {percept.camera}))
        rows = np.flatnonzero(tracks.live & (tracks.origin == 0))
        tracks.stamp_ns[tracks.held()] = percept.stamp_ns
        # As `Correction.at`, for thousands of rows at once.
        between = correction.stamps_ns[:-1] + np.diff(correction.stamps_ns) // 2
        poses = correction.transforms[between.searchsorted(tracks.stamp_ns[rows])]
        tracks.move(rows, poses)
        if len(rows) and np.ptp(poses, axis=0).max() > IN_PLACE:  # drift is undone, and what it doubled now coincides
            tracks.young.update(rows[tracks.born[rows].argsort()[-RECENT_TRACKS:]].tolist())
        for run in tracks.runs.values():
            run.move(correction.at(run.stamp_ns))
        return correction

    def outdated(self, percept: Percept) -> bool:
        """Tells whether the percept is from before a correction that another camera has already brought."""
        return any(percept.stamp_ns <= each.stamp_ns for each in self._unreported_by(percept.camera, TRANSIT_SECONDS))

    def _unreported_by(self, camera: str, seconds: float) -> list[_Applied]:
        """Returns the corrections of the last `seconds` that only other cameras have brought."""
        return [each for each in self._applied if self._tracks.now - each.time < seconds and camera not in each.cameras]

    def doubt(self, rows: Array, may_hold: bool) -> None:
        """Marks positions as unverified. An origin that is known not to hold gets a negative number."""
        tracks = self._tracks
        self._doubts += 1
        for row in rows[tracks.weight[rows] > 0]:
            tracks.origin[row] = self._doubts if may_hold else -self._doubts
            if not tracks.missing[row] and not tracks.unverified[row]:
                tracks.unverified[row] = True
                tracks.announce(EventKind.UNVERIFIED, row)

    def realign(self) -> tuple[Array, Correction | None]:
        """Verifies the rows of an earlier origin once enough of its objects have been seen again. Returns them."""
        tracks = self._tracks
        linked = np.flatnonzero((tracks.origin != 0) & (tracks.heir >= 0))
        pairs = [
            *tracks.reseen,
            *zip(tracks.origin[linked], tracks.position[linked], tracks.position[tracks.heir[linked]]),
        ]
        for origin in sorted({each for each, _, _ in pairs if each in tracks.origin}):
            old, new = np.array([positions for each, *positions in pairs if each == origin]).swapaxes(0, 1)
            if self._tried.get(origin) == (evidence := old.tobytes()):
                continue
            self._tried[origin] = evidence
            pose = align(old, new, origin > 0)
            if pose is not None:
                rows = np.flatnonzero(tracks.origin == origin)
                self._verify(rows, pose)
                # The memory would move every unverified object, so with others left the events alone must tell it.
                whole = not tracks.unverified[tracks.ids > 0].any() and not np.allclose(pose, np.eye(4))
                return rows, Correction(np.array([tracks.now_ns]), pose[None]) if whole else None
        return np.zeros(0, int), None

    def _verify(self, rows: Array, pose: Array) -> None:
        tracks, moved = self._tracks, not np.allclose(pose, np.eye(4))
        tracks.young.update(np.flatnonzero(tracks.born > tracks.seen[rows].max()).tolist())
        tracks.origin[rows], tracks.unverified[rows] = 0, False
        if moved:
            tracks.move(rows, pose[None])
            tracks.weight[rows] = CUT_WEIGHT  # far from the objects that fixed it, the alignment is rough
        for row in rows:
            if moved or not tracks.missing[row]:
                tracks.announce(EventKind.MISSING if tracks.missing[row] else EventKind.VERIFIED, row)


def align(old: Array, new: Array, may_hold: bool) -> Array | None:
    """Returns the rigid transform on which most pairs of positions agree, or None while too few do."""
    known = ~np.isnan(new[:, 0])
    old, new = old[known][-FITTED_PAIRS:], new[known][-FITTED_PAIRS:]
    if may_hold and (lengths(new - old) < IN_PLACE).sum() >= max(3, len(old) / 2):
        return np.eye(4)
    least = max(4, len(old) / 2)
    if len(old) < least:
        return None
    for upright in (True, False):  # most origins share the vertical, and a turn about it alone is fitted far better
        fits = (_fit(old[list(some)], new[list(some)], upright) for some in itertools.combinations(range(len(old)), 3))
        agreeing = max((lengths(transform(fit, old) - new) < IN_PLACE for fit in fits), key=sum)
        if agreeing.sum() >= least:
            spreads = np.linalg.svd(old[agreeing] - old[agreeing].mean(axis=0))[1] / np.sqrt(agreeing.sum())
            if spreads[0] > LEAST_SPREAD and (upright or spreads[1] > LEAST_SPREAD / 2):
                return _fit(old[agreeing], new[agreeing], upright)
    return None


def _fit(old: Array, new: Array, upright: bool) -> Array:
    """The least-squares fit, in the horizontal plane alone if `upright`."""
    axes = 2 if upright else 3
    pose = np.eye(4)
    pose[:axes, :axes] = best_rotation((old - old.mean(axis=0))[:, :axes], (new - new.mean(axis=0))[:, :axes])
    pose[:3, 3] = new.mean(axis=0) - pose[:3, :3] @ old.mean(axis=0)
    return pose
