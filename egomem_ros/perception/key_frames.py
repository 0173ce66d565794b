"""Chooses the frames on which discovery runs: those with a new view or changed content, or after a while."""

from collections import deque

import numpy as np

from egomem_ros.geometry import invert, transform
from egomem_ros.perception.motion import Shot
from egomem_ros.perception.patches import GUESSED_RANGE
from egomem_ros.perception.settings import PerceptionSettings

SHARP = 0.55
NEW_SHARE = 0.22  # of the image
RECENT = 8.0  # seconds for which a key frame covers what it saw


class KeyFrames:
    def __init__(self, settings: PerceptionSettings) -> None:
        self.least_gap, self.longest_gap = settings.key_frame_gap, settings.key_frame_timeout
        self.recent: deque[Shot] = deque(maxlen=5)
        self.last_depth = self.last_pose = -np.inf

    def watch(self, shot: Shot) -> None:
        if shot.frame.depth is not None:
            self.last_depth = shot.seconds
        if shot.to_world is not None:
            self.last_pose = shot.seconds

    def choose(self, shot: Shot, in_doubt: bool) -> bool:
        """`in_doubt` says that following has lost something, or that a candidate waits for a second view."""
        # Depth may come at a lower rate than colour, and a pose may be lost for a moment: both are worth a wait.
        if 0 < shot.seconds - self.last_depth < 0.5 or 0 < shot.seconds - self.last_pose < 0.5:
            return False
        waited = shot.seconds - self.recent[-1].seconds + 1e-3 if self.recent else np.inf
        if waited < self.least_gap or (shot.sharpness < SHARP and waited < self.longest_gap):
            return False
        if waited >= self.longest_gap or (in_doubt and waited >= 1.5 * self.least_gap) or self._is_new(shot):
            self.recent.append(shot)
            return True
        return False

    def _is_new(self, shot: Shot) -> bool:
        """Tells whether enough of the image was in no recent key frame, or looked different there."""
        camera = shot.frame.intrinsics
        grid = np.meshgrid(np.linspace(8, camera.width - 8, 20), np.linspace(8, camera.height - 8, 15))
        pixels = np.stack(grid, axis=-1).reshape(-1, 2)
        depths, colours = shot.depths_at(pixels), shot.colours_at(pixels).astype(np.float32)
        z = np.where(depths > 0, depths, np.median(depths[depths > 0]) if depths.any() else GUESSED_RANGE)
        points = transform(shot.pose, camera.unproject(pixels[:, 0], pixels[:, 1], z))
        new = np.ones(len(points), bool)
        for old in (old for old in self.recent if shot.seconds - old.seconds < RECENT):
            local = transform(invert(old.pose), points)
            there = np.stack(camera.project(local), axis=-1).clip(-9999, 9999)
            covered = ((there > 0) & (there < [camera.width, camera.height])).all(axis=1)
            covered &= (local[:, 2] > 0) & (local[:, 2] < 1.5 * z)
            old_depths = old.depths_at(there)
            covered &= (old_depths == 0) | (depths == 0) | (np.abs(old_depths - local[:, 2]) < 0.1 * z)
            new &= ~(covered & (np.abs(old.colours_at(there) - colours).sum(axis=1) < 150))
        return bool(new.mean() > NEW_SHARE)
