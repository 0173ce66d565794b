"""The work on a key frame: discover, pair the masks with the patches, weigh the evidence, and describe what is new.

It runs beside following, on copies of the patches, and changes nothing itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from egomem_ros.geometry import Array, box_areas, box_intersections, cosines, invert, transform
from egomem_ros.networks.crops import crop_of
from egomem_ros.networks.descriptors import Describer
from egomem_ros.perception.following import Fix
from egomem_ros.perception.monocular import MonocularDepth
from egomem_ros.perception.motion import Shot
from egomem_ros.perception.overlaps import pair
from egomem_ros.perception.patches import Look, Patch, Shape, shape_of
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.perception.sources import Source
from egomem_ros.records import Frame, Instance

REAL, MOST_BELIEF = 1.0, 3.0  # the belief from which a patch is reported, and its ceiling
MISS = 0.6  # what a patch loses when a key frame shows its place and not it
INDEPENDENT = 0.35  # seconds; key frames closer than this repeat each other's errors, and count for less
PORTABLE_SIDE, TRUSTED_RANGE = (0.5, 0.9), (3.0, 7.0)  # metres, over which evidence fades to nothing
LEGIBLE_PIXELS = 150, 500
NEW_ANGLE, NEW_SCALE = np.radians(18), 1.6  # the changes of viewpoint that are worth another descriptor
MOST_VIEWS = {"cpu": 12, "cuda": 128}  # on one key frame; the other objects get theirs on the next


@dataclass
class Finding:
    """What a key frame says of one patch, old or new."""

    patch: Patch | None
    belief: float
    shape: Shape | None = None  # None when it was missed
    offset: Array | None = None  # the patch's own, at the key frame
    poorer: bool = False  # the patch's old shape is the better one
    look: Look | None = None
    changed: bool = False  # something else stands where the patch was
    displaces: tuple[Patch, ...] = ()  # its parts, or the pair that it was part of


def freeze(fixes: Sequence[Fix]) -> list[tuple[Patch, Fix]]:
    """Pairs each patch with a fix on a copy of it, which following will not change."""
    return [(fix.patch, replace(fix, patch=replace(fix.patch, rays=replace(fix.patch.rays)))) for fix in fixes]


class Surveyor:
    def __init__(self, settings: PerceptionSettings, source: Source | None = None) -> None:
        self.source, self.describer = source or Source(settings), Describer(settings)
        self._monocular = MonocularDepth(settings) if settings.depth_model else None
        self._surveyed_at = -np.inf

    def look(self, shot: Shot, earlier: Sequence[Frame]) -> tuple[Shot, list[Instance]]:
        """Returns the shot with its depth completed, if there is a model for that, and its instances."""
        instances = self.source.discover(shot.frame)
        if self._monocular and instances:
            shot = replace(shot, frame=self._monocular.complete(shot.frame, earlier))
        return shot, instances

    def survey(self, shot: Shot, known: list[tuple[Patch, Fix]], earlier: Sequence[Frame]) -> list[Finding]:
        weight, self._surveyed_at = min(abs(shot.seconds - self._surveyed_at) / INDEPENDENT, 1), shot.seconds
        shot, instances = self.look(shot, earlier)
        partners, rivals = pair(instances, [fix for _, fix in known])
        misses = [Finding(patch, fix.patch.belief - weight * _miss(fix, shot)) for patch, fix in known]
        findings, due = [], []
        pairs = [known[partners[n]] if n in partners else (None, None) for n in range(len(instances))]
        shapes = [shape_of(instance, shot, _known_range(fix, shot)) for instance, (_, fix) in zip(instances, pairs)]
        nested = _nested(instances, shapes)
        for n, (instance, shape, (patch, fix)) in enumerate(zip(instances, shapes, pairs)):
            evidence = self._evidence(shape, nested[n])
            finding = Finding(None, evidence, shape) if fix is None else _again(patch, fix, shape, weight * evidence)
            # A part or a merged pair stays a candidate until it has been seen more often than what it contradicts.
            needed = max([REAL, *(misses[m].belief for m in rivals[n])])
            if finding.belief >= needed or (fix and fix.patch.run is not None):
                finding.displaces = tuple(known[m][0] for m in rivals[n])
                if _look_is_due(fix, shape, shot):
                    due.append((finding, instance, fix))
            findings.append(finding)
        self._describe(due, shot)
        return findings + [miss for m, miss in enumerate(misses) if m not in partners.values()]

    def _evidence(self, shape: Shape, nested: bool) -> float:
        """One sure and whole mask is enough, once following has found it in a second frame; doubtful ones add up."""
        sureness = (shape.score - self.source.least_score) / (self.source.sure_score - self.source.least_score)
        discount = (1.0 if shape.whole else 0.6) * (0.35 if nested else 1.0) * _plausibility(shape)
        return float(np.clip(sureness, 0.05, 1.2)) * discount

    def _describe(self, due: list[tuple[Finding, Instance, Fix | None]], shot: Shot) -> None:
        due.sort(key=lambda each: (each[2] is not None and each[2].patch.look is not None, -each[1].score))
        due = due[: MOST_VIEWS[self.describer.network.device]]
        views = self.describer.views([crop_of(instance, shot.frame) for _, instance, _ in due], shot.sharpness)
        for (finding, _, fix), view in zip(due, views):
            assert finding.shape is not None
            finding.look = Look(view, finding.shape)
            finding.changed = fix is not None and _has_changed(fix, finding.look)


def _again(patch: Patch | None, fix: Fix, shape: Shape, evidence: float) -> Finding:
    old = fix.patch
    loses = (old.shape.whole and not shape.whole) or (old.shape.measured and not shape.measured)
    belief = min(old.belief + evidence, MOST_BELIEF)
    return Finding(patch, belief, shape, old.offset, poorer=loses and fix.found and not old.moving)


def _nested(instances: Sequence[Instance], shapes: Sequence[Shape]) -> list[bool]:
    """Tells which lie within much larger ones, in the image or in space: often labels, handles or a heap's top."""
    boxes = np.array([instance.box for instance in instances]).reshape(-1, 4)
    areas = box_areas(boxes)[:, None]
    centres, extents = np.array([(shape.centre, shape.extent) for shape in shapes]).reshape(-1, 2, 3).swapaxes(0, 1)
    within = (np.abs(centres[:, None] - centres) < extents / 2 + 0.03).all(axis=2)
    within &= np.array([shape.measured for shape in shapes], bool)
    within |= box_intersections(boxes, boxes) > 0.9 * areas
    return list((within & (2 * areas < areas.T)).any(axis=1))


def _plausibility(shape: Shape) -> float:
    """What is too small to describe, too large to pick up, or too far for its depth to be trusted, counts for less."""
    legible = float(np.interp(shape.pixels, LEGIBLE_PIXELS, [0.2, 1]))
    if not shape.measured:
        return legible
    distance = np.linalg.norm(shape.centre - shape.eye)
    portable = np.interp(np.sqrt(shape.area), PORTABLE_SIDE, [1, 0])
    return float(legible * portable * np.interp(distance, TRUSTED_RANGE, [1, 0]))


def _miss(fix: Fix, shot: Shot) -> float:
    plain = float(fix.visible.mean()) ** 2 * shot.sharpness * min(fix.area / 400, 1)
    return MISS * plain * (1 if fix.found and not fix.patch.moving else 3)


def _known_range(fix: Fix | None, shot: Shot) -> float | None:
    if fix is None:
        return None
    point = None if fix.patch.shape.measured else fix.patch.rays.meeting_point()
    distance = 0.0 if point is None else float(transform(invert(shot.pose), point)[2])
    return distance if distance > 0.2 else fix.distance


def _look_is_due(fix: Fix | None, shape: Shape, shot: Shot) -> bool:
    if fix is None or fix.patch.look is None or not fix.found:
        return True
    look = fix.patch.look
    if not shape.whole:
        return fix.patch.resumed and shape.area > look.shape.area / 2
    if fix.patch.resumed or not look.shape.whole or shot.sharpness > look.view.sharpness + 0.3:
        return True
    then, now = (each.eye - each.centre for each in (look.shape, shape))
    ratios = float(np.linalg.norm(then) / np.linalg.norm(now)), shape.area / look.shape.area
    growth = np.abs(np.log(ratios)).max()
    return bool(cosines(then, now) < np.cos(NEW_ANGLE) or growth > np.log(NEW_SCALE))


def _has_changed(fix: Fix, look: Look) -> bool:
    """Following vouches for a patch that it never lost. Otherwise the new view must resemble the last."""
    last = fix.patch.look
    if last is None or (fix.found and not fix.patch.resumed):
        return False
    old, new = last.view.descriptor, look.view.descriptor
    return bool(old.colour @ new.colour < 0.8 or (last.shape.whole and old.feature @ new.feature < 0.45))
