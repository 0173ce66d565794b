"""The work on a key frame: discover, pair the masks with the patches, weigh the evidence, and describe what is new.

It runs beside following, on copies of the patches, and changes nothing itself.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from egomem_ros.geometry import Array, cosines, invert, transform
from egomem_ros.perception.descriptors import Describer, crop_of
from egomem_ros.perception.following import Fix
from egomem_ros.perception.lifting import solid_mask
from egomem_ros.perception.monocular import MonocularDepth
from egomem_ros.perception.motion import Shot
from egomem_ros.perception.patches import INNER, Look, Patch, Shape, shape_of
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.perception.sources import Source
from egomem_ros.records import Frame, Instance

REAL, MOST_BELIEF = 1.0, 3.0  # the belief from which a patch is reported, and its ceiling
MISS = 0.6  # what a patch loses when a key frame shows its place and not it
SAME_IOU, INSIDE = 0.35, 0.6
NEW_ANGLE, NEW_SCALE = np.radians(25), 1.6  # the changes of viewpoint that are worth another descriptor
PORTABLE_SIDE, TRUSTED_RANGE = (0.5, 0.9), (3.0, 7.0)  # metres, over which evidence fades to nothing
MOST_VIEWS = 12  # on one key frame; the other objects get theirs on the next


@dataclass(frozen=True)
class Finding:
    """What a key frame says of one patch, old or new."""

    patch: Patch | None
    belief: float
    shape: Shape | None = None  # None when it was missed, or the old shape is the better one
    offset: Array | None = None  # the patch's own, at the key frame
    look: Look | None = None
    changed: bool = False  # something else stands where the patch was
    displaces: tuple[Patch, ...] = ()  # its parts, or the pair that it was part of


def freeze(fixes: Sequence[Fix]) -> list[tuple[Patch, Fix]]:
    """Pairs each patch with a fix on a copy of it, which following will not change."""
    return [(fix.patch, replace(fix, patch=copy.deepcopy(fix.patch, _shared(fix.patch)))) for fix in fixes]


def _shared(patch: Patch) -> dict[int, object]:
    return {id(part): part for part in (patch.shape, patch.look)}


class Surveyor:
    def __init__(self, settings: PerceptionSettings, source: Source | None = None) -> None:
        self.source, self.describer = source or Source(settings), Describer(settings)
        self._monocular = MonocularDepth(settings) if settings.depth_model else None

    def look(self, shot: Shot, earlier: Sequence[Frame]) -> tuple[Shot, list[Instance]]:
        """Returns the shot with its depth completed, if there is a model for that, and its instances."""
        instances = self.source.discover(shot.frame)
        if self._monocular and instances:
            shot = replace(shot, frame=self._monocular.complete(shot.frame, earlier))
        return shot, instances

    def survey(self, shot: Shot, known: list[tuple[Patch, Fix]], earlier: Sequence[Frame]) -> list[Finding]:
        shot, instances = self.look(shot, earlier)
        fixes = [fix for _, fix in known]
        of_patch, of_instance = _overlaps(instances, fixes, shot)
        partners = _pair(of_patch, of_instance, fixes)
        beliefs = [_after_miss(fix, shot) for fix in fixes]
        shapes, own_beliefs = [], []
        for n, instance in enumerate(instances):
            fix = fixes[partners[n]] if n in partners else None
            shapes.append(shape_of(instance, shot, _known_range(fix, shot)))
            own_beliefs.append(min((fix.patch.belief if fix else 0) + self._evidence(shapes[n]), MOST_BELIEF))
            if fix:
                beliefs[partners[n]] = own_beliefs[n]
        findings, due = [], []
        for n, (shape, belief) in enumerate(zip(shapes, own_beliefs)):
            patch, fix = known[partners[n]] if n in partners else (None, None)
            overlapping = np.flatnonzero(np.maximum(of_patch[n], of_instance[n]) > INSIDE)
            rivals = [m for m in overlapping if m not in partners.values() and _stands(fixes[m])]
            # A part or a merged pair stays a candidate until it has been seen more often than what it contradicts.
            real = (fix is not None and fix.patch.run is not None) or belief >= max(
                [REAL, *(beliefs[m] for m in rivals)]
            )
            if real and _look_is_due(fix, shape, shot):
                due.append(n)
            finding = Finding(patch, belief, shape, displaces=tuple(known[m][0] for m in rivals) if real else ())
            if fix:
                keep_old = fix.found and not fix.patch.moving and _is_poorer(shape, fix.patch.shape)
                finding = replace(finding, shape=None if keep_old else shape, offset=fix.patch.offset)
            findings.append(finding)
        due = sorted(due, key=lambda n: (n in partners and fixes[partners[n]].patch.look is not None, -shapes[n].score))
        due = due[: None if self.describer.network.device == "cuda" else MOST_VIEWS]
        views = self.describer.views([crop_of(instances[n], shot.frame) for n in due], shot.sharpness)
        for n, view in zip(due, views):
            look = Look(view, shapes[n], shot.seconds)
            changed = n in partners and _has_changed(fixes[partners[n]], look)
            findings[n] = replace(
                findings[n], look=look, changed=changed, shape=shapes[n] if changed else findings[n].shape
            )
        missed = [m for m in range(len(fixes)) if m not in partners.values()]
        return findings + [Finding(known[m][0], beliefs[m]) for m in missed]

    def _evidence(self, shape: Shape) -> float:
        """One sure and whole mask is enough, once following has found it in a second frame; doubtful ones add up."""
        sureness = (shape.score - self.source.least_score) / (self.source.sure_score - self.source.least_score)
        return float(np.clip(sureness, 0.05, 1.2)) * (1.0 if shape.whole else 0.6) * _plausibility(shape)


def _plausibility(shape: Shape) -> float:
    """What is too large to pick up, or too far for its depth to be trusted, counts for less."""
    if not shape.measured:
        return 1.0
    distance = np.linalg.norm(shape.centre - shape.eye)
    return float(np.interp(np.sqrt(shape.area), PORTABLE_SIDE, [1, 0]) * np.interp(distance, TRUSTED_RANGE, [1, 0]))


def _overlaps(instances: Sequence[Instance], fixes: Sequence[Fix], shot: Shot) -> tuple[Array, Array]:
    """Returns what each instance and patch share, as a share of the patch and as a share of the instance."""
    of_patch, of_instance = np.zeros((2, len(instances), len(fixes)))
    if not fixes:
        return of_patch, of_instance
    pixels = np.stack([fix.pixels[:INNER] for fix in fixes]).round().astype(int)
    visible, areas = np.stack([fix.visible for fix in fixes]), np.array([fix.area for fix in fixes])
    for n, instance in enumerate(instances):
        mask, (x, y) = solid_mask(instance), np.moveaxis(pixels - instance.box[:2], -1, 0)
        hits = visible & (x >= 0) & (y >= 0) & (x < mask.shape[1]) & (y < mask.shape[0])
        hits[hits] = mask[y[hits], x[hits]]
        of_patch[n] = hits.sum(axis=1) / visible.sum(axis=1)
        of_instance[n] = np.minimum(of_patch[n] * areas / mask.sum(), 1)
    return of_patch, of_instance


def _pair(of_patch: Array, of_instance: Array, fixes: Sequence[Fix]) -> dict[int, int]:
    """Returns the patch of each instance that has one, taking the best overlaps first."""
    ious = of_patch * of_instance / np.maximum(of_patch + of_instance - of_patch * of_instance, 1e-6)
    stands = np.array([_stands(fix) for fix in fixes], bool)
    # A patch that was cut by the image's border is rightly much smaller than its object.
    cut = np.array([not fix.patch.shape.whole for fix in fixes], bool)
    fits = np.where(cut & (of_patch > INSIDE), np.maximum(ious, SAME_IOU), ious)
    merges = ((of_patch > INSIDE) & stands & ~cut).sum(axis=1) > 1
    splits = (of_instance > INSIDE).sum(axis=0) > 1
    fits[(merges[:, None] | splits) & (ious < 0.7)] = 0
    partners: dict[int, int] = {}
    for flat in np.argsort(-(fits + 0.1 * stands), axis=None, kind="stable"):
        n, m = divmod(int(flat), len(fixes))
        if fits[n, m] >= SAME_IOU and n not in partners and m not in partners.values():
            partners[n] = m
    return partners


def _stands(fix: Fix) -> bool:
    return fix.found and fix.patch.run is not None


def _after_miss(fix: Fix, shot: Shot) -> float:
    plain = float(fix.visible.mean()) ** 2 * shot.sharpness * min(fix.area / 400, 1)
    return fix.patch.belief - MISS * plain * (1 if fix.found and not fix.patch.moving else 3)


def _known_range(fix: Fix | None, shot: Shot) -> float | None:
    if fix is None:
        return None
    point = None if fix.patch.shape.measured else fix.patch.rays.meeting_point()
    distance = 0.0 if point is None else float(transform(invert(shot.pose), point)[2])
    return distance if distance > 0.2 else fix.distance


def _is_poorer(new: Shape, old: Shape) -> bool:
    return (old.whole and not new.whole) or (old.measured and not new.measured)


def _look_is_due(fix: Fix | None, shape: Shape, shot: Shot) -> bool:
    if fix is None or fix.patch.look is None or not fix.found:
        return True
    look = fix.patch.look
    if not shape.whole:
        return False
    if fix.patch.resumed or not look.shape.whole or shot.sharpness > look.view.sharpness + 0.3:
        return True
    then, now = (each.eye - each.centre for each in (look.shape, shape))
    growth = np.abs(np.log([np.linalg.norm(then) / np.linalg.norm(now), shape.area / look.shape.area])).max()
    return bool(cosines(then, now) < np.cos(NEW_ANGLE) or growth > np.log(NEW_SCALE))


def _has_changed(fix: Fix, look: Look) -> bool:
    """Following vouches for a patch that it never lost. Otherwise the new view must resemble the last."""
    last = fix.patch.look
    if last is None or (fix.found and not fix.patch.resumed):
        return False
    old, new = last.view.descriptor, look.view.descriptor
    return bool(old.colour @ new.colour < 0.8 or (last.shape.whole and old.feature @ new.feature < 0.45))
