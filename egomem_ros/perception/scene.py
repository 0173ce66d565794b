"""The patches that one camera knows of, and their lives: from candidate to run, asleep out of view, and gone."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from egomem_ros.geometry import Array, invert, normalised, transform
from egomem_ros.perception.following import RUN_GAP, Fix
from egomem_ros.perception.lifting import Rays
from egomem_ros.perception.motion import Shot
from egomem_ros.perception.patches import INNER, Patch
from egomem_ros.perception.survey import REAL, Finding
from egomem_ros.records import Observation

SLEEP = 300.0  # seconds for which a patch out of view is kept, to be followed at once when it returns
CANDIDATE_SLEEP = 10.0
MOST_PATCHES = 400
LOST_FRAMES = 12


class Scene:
    def __init__(self) -> None:
        self.patches: list[Patch] = []
        self._runs = itertools.count()

    def expire(self, now: Shot) -> None:
        """Drops the patches that have been out of view for too long to be trusted, as after a gap in the frames."""
        self.patches = [patch for patch in self.patches if now.seconds - patch.seen_at < SLEEP]

    def absorb(self, findings: Sequence[Finding], key: Shot, now: Shot) -> set[Patch]:
        """Applies what a key frame showed, and returns the patches that it discovered."""
        discovered, displaced = set(), set()
        alive = set(self.patches)
        for finding in findings:
            patch = finding.patch
            if finding.shape is not None and (patch not in alive or finding.changed):
                displaced.add(patch)
                patch = Patch(finding.shape, key.seconds, key.pose)
                self.patches.append(patch)
            elif patch is None:
                continue
            elif finding.shape is not None and not finding.poorer:
                _reshape(patch, finding, key)
            patch.belief = finding.belief
            if finding.look is not None:
                patch.look, patch.look_sent, patch.resumed = finding.look, False, False
            if patch.run is None and patch.look is not None:
                patch.run = self._inherited_run(finding.displaces, displaced)
            if patch.run is not None:
                displaced.update(finding.displaces)
            if finding.shape is not None:
                discovered.add(patch)
        kept = [patch for patch in self.patches if patch not in displaced and _lives(patch, now)]
        self.patches = sorted(kept, key=lambda patch: -patch.seen_at)[:MOST_PATCHES]
        return discovered

    def _inherited_run(self, rivals: Sequence[Patch], displaced: set[Patch | None]) -> int:
        """An object that was known by a part, or together with a neighbour, carries that run on."""
        free = [rival for rival in rivals if rival not in displaced]
        run = max(free, key=lambda rival: rival.shape.area).run if free else None
        return next(self._runs) if run is None else run

    def observe(self, fixes: Sequence[Fix], discovered: set[Patch], shot: Shot) -> Iterator[Observation]:
        shown = [fix for fix in fixes if fix.found and fix.patch.look is not None]
        boxes = shot.frame.to_original(np.array([fix.box for fix in shown])).tolist() if shown else []
        for fix, box in zip(shown, boxes):
            patch = fix.patch
            assert patch.look is not None
            if patch.run is None or (patch.resumed and not patch.look_sent):
                patch.run = next(self._runs)
            position, extent = _placement(fix, shot)
            view = None if patch.look_sent else replace(patch.look.view, repeated=patch.resumed)
            yield Observation(
                tracklet=patch.run,
                box=tuple(box),
                score=patch.shape.score,
                pixels=round(fix.area),
                position=position,
                extent=extent,
                truncated=not fix.whole,
                discovered=patch in discovered,
                view=view,
                label=patch.shape.label,
                surface=_surface(patch, shot) if view else None,
                bearing=_bearing(patch, shot) if position is None else None,
            )
            patch.look_sent = True


def in_doubt(fixes: Sequence[Fix]) -> bool:
    """Tells whether another key frame would settle something in view."""
    return any(
        fix.patch.lost_frames > 1 or (fix.found and fix.patch.moving and fix.patch.shape.measured)
        if fix.patch.run is not None
        else fix.found and fix.patch.belief > REAL / 2 and fix.visible.all()
        for fix in fixes
    )


def _reshape(patch: Patch, finding: Finding, key: Shot) -> None:
    assert finding.shape is not None and finding.offset is not None
    if patch.seen_at > key.seconds:
        patch.offset = patch.offset - finding.offset  # it has come this far since the key frame
    else:
        patch.offset, patch.seen_at, patch.seen_from = np.zeros(3), key.seconds, key.pose
    if not patch.shape.whole:
        patch.rays = Rays()
    patch.shape, patch.lost_frames = finding.shape, 0


def _lives(patch: Patch, now: Shot) -> bool:
    unseen = now.seconds - patch.seen_at
    anchored = now.to_world is not None and (patch.shape.measured or patch.rays.meeting_point() is not None)
    sleep = RUN_GAP if patch.moving or not anchored else CANDIDATE_SLEEP if patch.run is None else SLEEP
    return patch.belief > 0 and patch.lost_frames < LOST_FRAMES and unseen < sleep


def _placement(fix: Fix, shot: Shot) -> tuple[Array | None, Array | None]:
    patch = fix.patch
    if shot.to_world is None:
        return None, None
    if patch.shape.measured:
        return transform(shot.to_world, patch.shape.centre + patch.offset * patch.moving), patch.shape.extent
    point = patch.rays.meeting_point()
    distance = 0.0 if point is None else transform(invert(shot.pose), point)[2]
    if point is None or not 0.2 < distance < 10:
        return None, None
    return transform(shot.to_world, point), patch.shape.extent * distance / fix.distance


def _bearing(patch: Patch, shot: Shot) -> Array | None:
    if shot.to_world is None:
        return None
    return normalised(shot.to_world[:3, :3] @ (patch.shape.centre + patch.offset - shot.pose[:3, 3]))


def _surface(patch: Patch, shot: Shot) -> Array | None:
    if shot.to_world is None or not patch.shape.measured:
        return None
    return transform(shot.to_world, patch.shape.points[:INNER:2] + patch.offset * patch.moving)
