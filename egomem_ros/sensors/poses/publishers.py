"""Notices when TF holds two stories about one frame, or one whose stamps stand still.

Messages do not say who sent them. Two publishers show as a pose that keeps flipping back to where it just was.
Their messages interleave, whereas a noisy localiser repeats each of its estimates until it has the next.
"""

import math
from typing import NamedTuple

from egomem_ros.records import SECOND_NS

_MIN_FLIP = 0.1  # metres by which things near the frame shift
_RETURN = 0.2  # a flip is a return if it misses the pose before the last flip by less than this share of itself
_QUIET_NS = 5 * SECOND_NS // 2  # without a flip, after which the other publisher counts as gone
_RETURNS_TO_DOUBT, _RETURNS_TO_NAME = 2, 6  # a localiser that errs and recovers makes one
_FROZEN_POSES = 10


class _Claim(NamedTuple):
    parent: str
    stamp_ns: int
    sample: tuple[float, ...]


class Publishers:
    """Hears each moving transform of one child frame, in the order of arrival."""

    def __init__(self, child: str) -> None:
        self._child = child
        self._last: _Claim | None = None
        self._rival: _Claim | None = None  # the last before the latest flip
        self._flipped_ns = self._returns = self._frozen = 0
        self._stretches = [0, 0]  # the messages between the last two flips, and since the last

    @property
    def contested(self) -> bool:
        return self._returns >= _RETURNS_TO_DOUBT

    @property
    def frozen(self) -> bool:
        """Whether the pose keeps changing under one stamp."""
        return self._frozen >= _FROZEN_POSES

    def conflict(self) -> str:
        """Names the two publishers or parents, once there is no doubt about them."""
        if self._returns < _RETURNS_TO_NAME or self._last is None or self._rival is None:
            return ""
        first, second = sorted((self._last.parent, self._rival.parent))
        if first != second:
            return f"{self._child} has two parents in TF, {first} and {second}; let only one node publish its pose"
        return f"{first} -> {self._child} has two publishers in TF, and flips between their poses; stop one of them"

    def hear(self, parent: str, stamp_ns: int, sample: tuple[float, ...]) -> None:
        last, claim = self._last, _Claim(parent, stamp_ns, sample)
        self._last = claim
        if last is None:
            return
        flip = _distance(last, claim)
        self._frozen = self._frozen + (flip > 0) if stamp_ns == last.stamp_ns else 0
        miss = _distance(self._rival, claim) if self._rival else math.inf
        self._stretches[1] += 1
        # A fast frame moves far between two messages of one publisher, but not half the way to the other's pose.
        if flip > _MIN_FLIP and (self._rival is None or flip > miss / 2):
            self._returns = self._returns + (1 in self._stretches) if miss < _RETURN * flip else 0
            self._stretches = [self._stretches[1], 0]
            self._rival, self._flipped_ns = last, stamp_ns
        elif abs(stamp_ns - self._flipped_ns) > _QUIET_NS:
            self._rival, self._returns = None, 0


def _distance(a: _Claim, b: _Claim) -> float:
    """Returns about how far two claims put a point 1.5 m from the frame apart."""
    if a.parent != b.parent:
        return math.inf
    turn = min(math.dist(a.sample[3:], b.sample[3:]), math.dist(a.sample[3:], [-part for part in b.sample[3:]]))
    return math.dist(a.sample[:3], b.sample[:3]) + 3 * turn
