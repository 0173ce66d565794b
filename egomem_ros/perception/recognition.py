"""Recognises moving and lost things among masks, by where they should be, their size and their appearance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from egomem_ros.geometry import Array, box_areas, box_intersections, box_ious, lengths
from egomem_ros.networks.crops import crop_of
from egomem_ros.networks.descriptors import colour_histogram
from egomem_ros.networks.reid import ReidEmbedder
from egomem_ros.networks.settings import NetworkSettings
from egomem_ros.perception.lifting import solid_mask
from egomem_ros.perception.local_tracks import INNER, Appearance, LocalTrack, Shape, shape_of
from egomem_ros.perception.odometry import PosedFrame
from egomem_ros.perception.overlaps import shares
from egomem_ros.perception.projection import Projection, projection_of
from egomem_ros.records import Instance

FIRST_LOOKS, LATEST_LOOKS = 2, 8  # in a gallery; the first are from before any hand covered the thing
HAND_SPEED = 0.3  # radians a second by which a lost thing may get away from where it is expected

# The log-odds that a mask shows a track's thing are the sum of these. Each pair of tuples is piecewise linear.
BIAS = -1.5
OVERLAP, LOST_OVERLAP = 5.0, 3.0  # times the IoU with the expected box
DISTANCE = (0.0, 1.0, 2.0), (0.0, -1.5, -9.0)  # as a share of how far it can have got
GROWTH = (-1.6, -0.4, 0.4, 1.4), (-5.0, 0.0, 0.0, -5.0)  # the log of the ratio of areas
SCORE = (0.3, 0.9), (-1.0, 1.0)  # the mask's own
REID = (0.1, 0.5, 0.8), (-2.0, 0.0, 2.5)  # the best cosine with the gallery
COLOUR = (0.4, 0.8, 0.95), (-3.0, 0.0, 1.5)  # likewise, of colour histograms
NOVELTY = (0.1, 0.5), (-4.0, 1.5)  # what already lay elsewhere when a thing was lost is something else
HOLDS_ANOTHER, IS_ANOTHER = -3.0, -9.0  # another track, which is found, fills a part of the mask, or all of it
_MOST_FROM_LOOKS = REID[1][-1] + COLOUR[1][-1] + NOVELTY[1][-1]


@dataclass(frozen=True)
class Recognition:
    projection: Projection
    index: int  # of the best mask
    instance: Instance  # that mask, with any further pieces of the thing
    appearance: Appearance
    posed: PosedFrame

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self.instance, self.posed, self.projection.distance)

    @property
    def masked(self) -> Projection:
        """The track's projection by this mask."""
        return projection_of(self.projection.track, self.shape, self.instance.box, self.posed)


class Recogniser:
    def __init__(self, settings: NetworkSettings) -> None:
        self._embed = ReidEmbedder(settings)

    def match(
        self,
        instances: Sequence[Instance],
        projections: Sequence[Projection],
        others: Sequence[Projection],
        posed: PosedFrame,
    ) -> list[Recognition]:
        """Gives masks to the tracks of `projections`, the likeliest pair first. `others` are all that are in view."""
        matches: dict[LocalTrack, Recognition] = {}
        used: set[int] = set()
        for each in self._likely_pairs(instances, projections, others, posed):
            track = each.projection.track
            if each.index in used:
                continue
            if track not in matches:
                matches[track] = each
            elif _lies_within(each.instance, expected_box(each.projection, posed)):
                # An arm across a thing cuts its mask in pieces.
                matches[track] = replace(matches[track], instance=_union(matches[track].instance, each.instance))
            else:
                continue
            used.add(each.index)
        return list(matches.values())

    def _likely_pairs(
        self,
        instances: Sequence[Instance],
        projections: Sequence[Projection],
        others: Sequence[Projection],
        posed: PosedFrame,
    ) -> list[Recognition]:
        if not instances or not projections:
            return []
        scores = np.stack([_place_scores(instances, projection, posed) for projection in projections], axis=1)
        scores += _claims(instances, projections, others)
        hopeful = scores + _MOST_FROM_LOOKS > 0
        rows = np.flatnonzero(hopeful.any(axis=1)).tolist()
        crops = [crop_of(instances[row], posed.frame) for row in rows]
        pairs = []
        for row, crop, reid in zip(rows, crops, self._embed(crops) if crops else ()):
            instance, appearance = (
                instances[row],
                Appearance(reid, colour_histogram(*crop), int(solid_mask(instances[row]).sum())),
            )
            for column in np.flatnonzero(hopeful[row]).tolist():
                projection = projections[column]
                score = scores[row, column] + _likeness(appearance, projection.track)
                if score + NOVELTY[1][-1] > 0:
                    score += _novelty(instance, projection, posed)
                pairs.append((score, Recognition(projection, row, instance, appearance, posed)))
        return [pair for score, pair in sorted(pairs, key=lambda pair: -pair[0]) if score > 0]


def remember(track: LocalTrack, appearance: Appearance) -> None:
    track.gallery = (*track.gallery[:FIRST_LOOKS], *(*track.gallery[FIRST_LOOKS:], appearance)[-LATEST_LOOKS:])


def expected_box(projection: Projection, posed: PosedFrame) -> Array:
    """Returns the box of a track that is found, or else of where flow has taken it."""
    if projection.found:
        return _box_around(projection.pixels)
    if projection.flowed is not None:
        return _box_around(projection.flowed)
    return _box_around(projection.track.pixels if projection.track.held else projection.pixels)


def last_mask_box(track: LocalTrack, posed: PosedFrame) -> Array:
    """Returns where a track's last mask would be, had the thing stood still. Flow may have slipped since."""
    return _box_around(posed.pixels_of(track.shape.points)[0])


def reach(projection: Projection, posed: PosedFrame) -> float:
    """Returns the pixels by which a thing may be off its expected box."""
    box = expected_box(projection, posed)
    unseen = 0 if projection.found else min(posed.seconds - projection.track.seen_at, 1)
    return float(0.5 * (box[2:] - box[:2]).max() + HAND_SPEED * posed.frame.intrinsics.fx * unseen)


def _box_around(pixels: Array) -> Array:
    return np.concatenate([pixels.min(axis=0), pixels.max(axis=0) + 1])


def _place_scores(instances: Sequence[Instance], projection: Projection, posed: PosedFrame) -> Array:
    camera, track = posed.frame.intrinsics, projection.track
    boxes = np.array([instance.box for instance in instances], float)
    places = np.array([expected_box(projection, posed), last_mask_box(track, posed)])
    places[0] = places[0].clip(0, [camera.width, camera.height] * 2)
    distances = lengths((boxes - places[:, None]).reshape(2, -1, 2, 2).mean(axis=2)).min(axis=0)
    if not projection.found and track.trail is not None:
        distances = np.minimum(distances, lengths(boxes.reshape(-1, 2, 2).mean(axis=1) - track.trail))
    least = projection.area if projection.found else track.shape.pixel_count
    most = max(least, *(each.pixel_count for each in track.gallery[-3:]), track.shape.pixel_count)
    areas = np.array([np.count_nonzero(solid_mask(instance)) for instance in instances])
    growth = np.log(areas / areas.clip(least, most))
    scores: Array = (
        BIAS
        + (OVERLAP if projection.found else LOST_OVERLAP) * box_ious(boxes, places[:1])[:, 0]
        + np.interp(distances / reach(projection, posed), *DISTANCE)
        + np.interp(growth, *GROWTH) * (0.5 if projection.truncated else 1)
        + np.interp([instance.score for instance in instances], *SCORE)
    )
    return scores


def _claims(instances: Sequence[Instance], projections: Sequence[Projection], others: Sequence[Projection]) -> Array:
    """Returns what counts against each pair because the mask shows a thing that was seen beside the track's."""
    terms = np.zeros((len(instances), len(projections)))
    others = [each for each in others if each.found and each.track.tracklet is not None]
    if others:
        of_track, of_mask = shares(instances, others)
        claims = np.where(of_mask > 0.7, IS_ANOTHER, HOLDS_ANOTHER) * ((of_track > 0.6) & (of_mask > 0.25))
        for column, projection in enumerate(projections):
            track = projection.track
            beside = [each.track is not track and each.track.born_at <= track.seen_at for each in others]
            terms[:, column] = claims[:, beside].min(axis=1, initial=0)
    return terms


def _likeness(appearance: Appearance, track: LocalTrack) -> float:
    reid = max((each.reid @ appearance.reid for each in track.gallery), default=0)
    colour = max((each.colour @ appearance.colour for each in track.gallery), default=0)
    return float(np.interp(reid, *REID) + np.interp(colour, *COLOUR))


def _novelty(instance: Instance, projection: Projection, posed: PosedFrame) -> float:
    """Weighs the share of a mask whose place looked different when the track was last seen somewhere else."""
    track, before = projection.track, projection.track.seen_in
    last_place = _box_around(posed.pixels_of(track.shape.points + track.offset)[0])
    if projection.found or before is None or box_ious(np.array([instance.box]), last_place[None]).item() > 0.2:
        return 0
    return float(np.interp(_changed_share(shape_of(instance, posed, None).points[:INNER], before, posed), *NOVELTY))


def has_slipped(projection: Projection, posed: PosedFrame) -> bool:
    """Tells whether a track has left its last mask for a place that looked just the same then: for the background."""
    track = projection.track
    if track.masked_in is None or box_ious(np.array([projection.box]), last_mask_box(track, posed)[None]).item() > 0.2:
        return False
    return (
        _changed_share(
            posed.points_at(projection.pixels[:INNER], np.full(INNER, projection.distance)), track.masked_in, posed
        )
        < 0.35
    )


def _changed_share(points: Array, before: PosedFrame, posed: PosedFrame) -> float:
    there, here = before.pixels_of(points)[0], posed.pixels_of(points)[0]
    differences = np.abs(before.colours_at(there) * (posed.light / before.light) - posed.colours_at(here)).sum(axis=1)
    return float(np.where(before.contains(there), differences > 40 * posed.brightness, 0.4).mean())


def _lies_within(instance: Instance, box: Array) -> bool:
    own = np.array([instance.box])
    return bool(box_intersections(own, box[None]).item() > 0.6 * box_areas(own).item())


def _union(one: Instance, other: Instance) -> Instance:
    x0, y0 = np.minimum(one.box[:2], other.box[:2]).tolist()
    x1, y1 = np.maximum(one.box[2:], other.box[2:]).tolist()
    mask = np.zeros((y1 - y0, x1 - x0), bool)
    for piece in (one, other):
        left, top, right, bottom = piece.box
        mask[top - y0 : bottom - y0, left - x0 : right - x0] |= solid_mask(piece)
    return replace(one, box=(x0, y0, x1, y1), mask=mask)
