"""Finds out, from a place that is seen again, how much of the trajectory a jump of the map was meant for.

A jump is first applied to everything. That is right if the whole map has moved. But a loop closure cancels drift, and
what was seen before the drift was right where it stood. The first old place to come into view tells the two apart.
"""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from egomem_ros.geometry import Array, invert, transform
from egomem_ros.records import SECOND_NS, Correction
from egomem_ros.sensors.agreement.flow import Flow, Shot
from egomem_ros.sensors.poses.trajectory import shifts

DOUBT_NS = 30 * SECOND_NS  # for so long after a jump, an old place is looked for
_LOOK_GAP_NS = SECOND_NS // 4
_MAX_PLACES, _MAX_STEPS, _MAX_CANDIDATES = 500, 10_000, 4
_STEP, _NEW_VIEW, _SHARED_VIEW = 0.25, 0.5, 1.5  # metres by which the camera's surroundings have shifted
_MIN_MATCHES = 25
_DEPTH_TOLERANCE = 0.02
_LEAST_SHARE = 0.4  # a place from the earlier half of the way has missed at least this much of the drift
_SHARES = np.linspace(0, 1, 21)


@dataclass
class _Place:
    stamp_ns: int
    travel: float
    pose: Array
    points: Array  # in its optical frame
    descriptors: Array


@dataclass(frozen=True)
class _Doubt:
    stamp_ns: int
    undoings: Array  # the transforms that take back each of _SHARES of the jump
    steps: list[tuple[int, float]]  # stamps and travel, from the closure before to this one


class Revisits:
    def __init__(self, min_jump: float) -> None:
        self._min_jump = min_jump
        self._places: deque[_Place] = deque(maxlen=_MAX_PLACES)
        self._steps: deque[tuple[int, float]] = deque(maxlen=_MAX_STEPS)
        self._stepped_at: Array | None = None
        self._travel = 0.0
        self._doubt: _Doubt | None = None
        self._looked_ns = 0

    def update(self, stamp_ns: int, shot: Shot, correction: Correction | None) -> Correction | None:
        """Takes each frame, with its optical pose and its jump. Returns what is to be taken back of the last jump."""
        if correction:
            self._follow(correction)
            self._doubt = _Doubt(stamp_ns, _undoings(correction.transforms[-1]), self._close_steps(stamp_ns))
            return None
        undoing = self._look(stamp_ns, shot)
        if undoing:
            self._follow(undoing)
        self._advance(stamp_ns, shot)
        return undoing

    def _follow(self, correction: Correction) -> None:
        for place in self._places:
            place.pose = correction.at(place.stamp_ns) @ place.pose
        if self._stepped_at is not None:
            self._stepped_at = correction.transforms[-1] @ self._stepped_at

    def _close_steps(self, stamp_ns: int) -> list[tuple[int, float]]:
        steps = [*self._steps, (stamp_ns, self._travel + _STEP / 2)]
        self._steps.clear()
        self._steps.append(steps[-1])
        return steps

    def _advance(self, stamp_ns: int, shot: Shot) -> None:
        step = 0.0 if self._stepped_at is None else float(_apart(self._stepped_at, shot.pose))
        if shot.depth is None or (self._stepped_at is not None and step < _STEP):
            return
        self._stepped_at, self._travel = shot.pose, self._travel + step
        self._steps.append((stamp_ns, self._travel))
        if self._places and _apart(np.array([place.pose for place in self._places]), shot.pose).min() < _NEW_VIEW:
            return
        pixels, descriptors = _features(shot)
        depth = shot.depth_at(pixels)
        if np.count_nonzero(depth) >= _MIN_MATCHES:
            points = shot.small.unproject(pixels[:, 0], pixels[:, 1], depth)[depth > 0].astype(np.float32)
            self._places.append(_Place(stamp_ns, self._travel, shot.pose, points, descriptors[depth > 0]))

    def _look(self, stamp_ns: int, shot: Shot) -> Correction | None:
        doubt = self._doubt
        if (
            doubt is None
            or shot.depth is None
            or not self._looked_ns + _LOOK_GAP_NS <= stamp_ns <= doubt.stamp_ns + DOUBT_NS
        ):
            return None
        self._looked_ns = stamp_ns
        for place in self._candidates(doubt, shot.pose):
            if (motion := _motion_from(place, shot)) is None:
                continue
            misfits = _apart(doubt.undoings @ place.pose, shot.pose @ motion)
            share = float(_SHARES[misfits.argmin()])
            drifted = share >= _LEAST_SHARE and misfits.min() < min(self._min_jump, misfits[0] / 3)
            if drifted or misfits[0] < min(self._min_jump, misfits[-1] / 3):
                self._doubt = None
                return _undoing(doubt, place, share) if drifted else None
        return None

    def _candidates(self, doubt: _Doubt, pose: Array) -> list[_Place]:
        """Returns places that may be in view, and are from the earlier half of the way that led to the jump."""
        halfway = (doubt.steps[0][1] + doubt.steps[-1][1]) / 2
        old = [place for place in self._places if place.travel < halfway and place.stamp_ns < doubt.stamp_ns]
        if not old:
            return []
        apart = _apart(doubt.undoings[::10, None] @ np.array([place.pose for place in old]), pose).min(axis=0)
        return [old[at] for at in sorted(np.argsort(apart)[:_MAX_CANDIDATES]) if apart[at] < _SHARED_VIEW]


def _apart(poses: Array, pose: Array) -> Array:
    return shifts(poses @ invert(pose), pose)


def _undoings(jump: Array) -> Array:
    from scipy.linalg import expm, logm  # slow to import, and seldom needed

    screw = np.real(logm(jump))
    return np.array([expm(-share * screw) for share in _SHARES])


def _undoing(doubt: _Doubt, place: _Place, share: float) -> Correction:
    """Drift grows with travel: from nothing at the closure before, through what `place` shows, to the whole jump."""
    stamps, travel = (np.array(column) for column in zip(*doubt.steps))
    known = {travel[0]: 1.0, max(place.travel, travel[0]): share, travel[-1]: 0.0}
    shares = np.interp(travel, list(known), list(known.values()))
    return Correction(stamps, doubt.undoings[np.rint(shares * (len(_SHARES) - 1)).astype(int)])


def _features(shot: Shot) -> tuple[Array, Array]:
    """Returns the pixels and the descriptors of ORB corners."""
    orb = cv2.ORB.create(400, edgeThreshold=15, fastThreshold=7)
    corners, descriptors = orb.detectAndCompute(shot.grey(), None)
    return np.reshape([corner.pt for corner in corners], (-1, 2)), descriptors


def _motion_from(place: _Place, shot: Shot) -> Array | None:
    """Returns the transform from a place's optical frame to the shot's, if the shot shows that place."""
    pixels, descriptors = _features(shot)
    if len(pixels) < _MIN_MATCHES:
        return None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(place.descriptors, descriptors, k=2)
    matches = [(best.queryIdx, best.trainIdx) for best, second in pairs if best.distance < 0.8 * second.distance]
    if len(matches) < _MIN_MATCHES:
        return None
    old, new = np.transpose(matches)
    points, depth = place.points[old].astype(float), shot.depth_at(pixels[new])
    motion = Flow(points, pixels[new], shot.small, measured=True).motion()
    if motion is None:
        return None
    # Corners on one wall or table fit two poses alike, but the depth fits only one.
    misfit = np.abs(transform(motion, points)[:, 2] - depth)
    return motion if np.median(misfit) < _DEPTH_TOLERANCE * np.median(depth) else None
