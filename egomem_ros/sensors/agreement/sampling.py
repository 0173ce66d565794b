"""Chooses the pairs of frames whose flow is measured. Each costs milliseconds, so they are rationed."""

import math

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import SECOND_NS
from egomem_ros.sensors.agreement.flow import Flow, PosedImage, flow_between

_MIN_MOTION = 0.035  # radians by which the pose says that things 1.7 m away have moved
_NO_MOTION = 2e-4
_SCENE_METRES = 1.7
_MIN_GAP_NS, _MAX_GAP_NS = SECOND_NS // 12, 5 * SECOND_NS // 4
_ROUTINE_NS = 3 * SECOND_NS  # between two pairs, while all is well
_MAX_RATION, _KEPT_FOR_STALLS, _RATION_A_SECOND = 40.0, 5, 0.5  # pairs
_CORNERS = 64
_CLEAR_FLOW = 5.0  # pixels
_CHANGED_LEVELS, _CHANGED_SHARE = 12, 0.1


class Sampler:
    def __init__(self) -> None:
        self._earlier: tuple[int, PosedImage] | None = None
        self._last: tuple[int, PosedImage] | None = None
        self._ration, self._sampled_ns = _MAX_RATION, 0

    def interrupt(self) -> None:
        """Keeps the next pair from spanning a break in the poses."""
        self._earlier = None

    def refund(self) -> None:
        self._ration += 1

    def add(self, stamp_ns: int, posed: PosedImage, urgent: bool) -> tuple[Flow, tuple[int, int]] | None:
        """Returns the flow that ends in this image, and the two stamps, if a pair is due."""
        earlier_ns, earlier = self._choose_earlier(stamp_ns, posed)
        if stamp_ns - earlier_ns < _MIN_GAP_NS:
            return None
        motion = _motion(earlier, posed)
        moves, differs = motion >= _MIN_MOTION, _differ(earlier.colour, posed.colour)
        stalls = (moves and not differs) or (differs and motion < _MIN_MOTION / 10)
        if not (moves or stalls):
            return None
        self._earlier, idle_ns = (stamp_ns, posed), abs(stamp_ns - self._sampled_ns)
        ration = min(self._ration + _RATION_A_SECOND * idle_ns / SECOND_NS, _MAX_RATION)
        if ration < (1 if stalls else _KEPT_FOR_STALLS) or not (urgent or stalls or idle_ns >= _ROUTINE_NS):
            return None
        self._ration, self._sampled_ns = ration - 1, stamp_ns
        flow = flow_between(earlier, posed, max_corners=_CORNERS)
        if flow and not moves and flow.length < _CLEAR_FLOW:  # let a slow drift add up
            self._earlier = earlier_ns, earlier
            return None
        return (flow, (earlier_ns, stamp_ns)) if flow else None

    def _choose_earlier(self, stamp_ns: int, posed: PosedImage) -> tuple[int, PosedImage]:
        """Motion adds up from one image, until that is too old. Once the pose stops, it adds up from there."""
        last, self._last = self._last, (stamp_ns, posed)
        if self._earlier is None or last is None or not 0 < stamp_ns - self._earlier[0] <= _MAX_GAP_NS:
            self._earlier = stamp_ns, posed
        elif _motion(last[1], posed) < _NO_MOTION < _motion(self._earlier[1], posed):
            self._earlier = last
        return self._earlier


def _motion(a: PosedImage, b: PosedImage) -> float:
    turn = math.acos(max(-1, min((np.vdot(a.pose[:3, :3], b.pose[:3, :3]) - 1) / 2, 1)))
    return max(turn, math.dist(a.pose[:3, 3], b.pose[:3, 3]) / _SCENE_METRES)


def _differ(a: Array, b: Array) -> bool:
    if a.shape != b.shape:
        return False
    changes = np.abs(a[::16, ::16, 1].astype(np.int16) - b[::16, ::16, 1])
    return bool(np.count_nonzero(changes > _CHANGED_LEVELS) > _CHANGED_SHARE * changes.size)
