"""Chooses the frames on which discovery runs: those with a new view or changed content, or after a while."""

import math
from collections import deque
from enum import Enum

import numpy as np

from egomem_ros.perception.odometry import PosedFrame
from egomem_ros.perception.settings import PerceptionSettings

SHARP = 0.55
# The share of the image that must be new, by the seconds since the last key frame.
NEW_SHARE = (0.4, 0.8, 1.4), (0.55, 0.3, 0.12)
RECENT = 8.0  # seconds for which a key frame covers what it saw, unless it is the last
REPEATS, REPEATS_IN_DOUBT = 2, 8  # key frames of a still image, after which another will show nothing new
LONGEST_STILL_GAP = 30.0  # seconds


class Doubt(Enum):
    """How soon tracking wants another key frame, as a multiple of the least gap."""

    URGENT = 1.5  # a thing is held, or one is lost or new with people near or the image still
    SOME = 2.25  # a thing is lost, or a candidate waits for a second mask
    NONE = math.inf


class KeyFrameSelector:
    def __init__(self, settings: PerceptionSettings) -> None:
        self.least_gap, self.longest_gap = settings.key_frame_gap, settings.key_frame_timeout
        self.recent: deque[PosedFrame] = deque(maxlen=5)
        self.last_depth = self.last_pose = -np.inf
        self._with_depth: PosedFrame | None = None
        self.repeats = 0  # key frames since the image last changed

    def watch(self, posed: PosedFrame) -> None:
        self._with_depth = self._with_depth if posed.frame.depth is None else posed
        self.repeats *= posed.frame.still
        if posed.frame.depth is not None or posed.frame.deferred_depth:
            self.last_depth = posed.seconds
        if posed.to_world is not None:
            self.last_pose = posed.seconds

    def choose(self, posed: PosedFrame, doubt: Doubt) -> bool:
        # Depth may come at a lower rate than colour, and a pose may be lost for a moment: both are worth a wait.
        if 0 < posed.seconds - self.last_depth < 0.5 or 0 < posed.seconds - self.last_pose < 0.5:
            return False
        waited = self._waited(posed.seconds)
        if waited < self.least_gap or (posed.sharpness < SHARP and waited < self.longest_gap):
            return False
        if self.is_due(posed.seconds, doubt) or self._is_new(posed, float(np.interp(waited, *NEW_SHARE))):
            self.recent.append(posed.with_depth())
            self.repeats += 1
            return True
        return False

    def is_due(self, seconds: float, doubt: Doubt) -> bool:
        """Tells whether the time alone calls for a key frame. The wait doubles as they repeat a still image."""
        timeout = min(self.longest_gap * 2 ** min(max(self.repeats - REPEATS, 0), 16), LONGEST_STILL_GAP)
        wanted = doubt.value * self.least_gap if doubt != Doubt.NONE and self.repeats < REPEATS_IN_DOUBT else math.inf
        return self._waited(seconds) >= min(max(timeout, self.longest_gap), wanted)

    def _waited(self, seconds: float) -> float:
        return seconds - self.recent[-1].seconds + 1e-3 if self.recent else np.inf

    def _is_new(self, posed: PosedFrame, share: float) -> bool:
        """Tells whether that share of the image was in no recent key frame, or looked different there."""
        # Depth is not decoded for this alone: a recent frame's is near enough to find the same places.
        pixels, z = (self._with_depth if posed.frame.deferred_depth and self._with_depth else posed).grid
        points, colours, depths = posed.points_at(pixels, z), posed.colours_at(pixels), posed.depths_at(pixels)
        new = np.ones(len(points), bool)
        for age, old in enumerate(reversed(self.recent)):
            if new.mean() <= share or (age and posed.seconds - old.seconds > RECENT):
                break
            there, distances = old.pixels_of(points)
            covered = old.contains(there) & (distances > 0) & (distances < 1.5 * z)
            old_depths = old.depths_at(there)
            covered &= (old_depths == 0) | (depths == 0) | (np.abs(old_depths - distances) < 0.1 * z)
            differences = np.abs(old.colours_at(there) * (posed.light / old.light) - colours).sum(axis=1)
            new &= ~(covered & (differences < 150 * posed.brightness))
        return bool(new.mean() > share)
