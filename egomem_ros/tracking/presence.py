"""Keeps the log-odds that each thing is still in its place, from what thumbnails show there.

A stay keeps a few points of its surface, with their colours. A small network compares them with the thumbnail, allowing
for error of the pose. What is hidden, dark or without depth says nothing either way.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from egomem_ros.geometry import Array, invert, lengths, transform
from egomem_ros.records import Percept, Thumbnail
from egomem_ros.tracking.assigner import World
from egomem_ros.tracking.stays import SEEN_PRESENCE, VISIT_SECONDS, Offset, Stay
from egomem_ros.tracking.surfaces import UNKNOWN_ERROR, colour_surface, surface_features, visibility, volume_surface
from egomem_ros.tracking.tracklets import REST_SECONDS, Tracklet

EMPTY_SECONDS = 0.9  # of the clearest evidence, until a thing is missing; successive thumbnails repeat their errors
LONGEST_THUMBNAIL = 0.35  # seconds that one counts for, so that it takes at least three
WEAK, STRONG = 0.3, 2.0  # the network's log-odds from which evidence counts at all, and counts in full
OFFSET_SHARE = 0.7  # of the offset is taken off, and the rest counts as error
ERROR_SECONDS = 3.0  # over which offsets are averaged
NEAREST, FURTHEST = 0.25, 4.0  # metres
MEASURED_ERROR = 0.04  # metres allowed for the pose, beyond the offset that things in view show


class Presence:
    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights = weights
        self._examined_at: dict[str, float] = {}  # by camera
        self._usual_error = 0.0  # the recent offsets' length

    def update(self, world: World, percept: Percept, shown: Sequence[Tracklet], offset: Offset) -> list[Stay]:
        """Returns the stays whose places have just been found empty, or intact."""
        thumbnail, now = percept.thumbnail, world.clock.now
        if thumbnail is None or thumbnail.depth is None or percept.pose is None:
            return []
        seconds = min(now - self._examined_at.get(percept.camera, -math.inf), LONGEST_THUMBNAIL)
        self._examined_at[percept.camera], to_camera = now, invert(percept.pose)
        if offset.witnesses:
            self._usual_error += (float(lengths(offset.shift)) - self._usual_error) * seconds / ERROR_SECONDS
        for tracklet in shown:
            _keep_surface(world, tracklet, thumbnail, to_camera)
        stays = self.in_view(world, thumbnail, to_camera)
        if not stays:
            return []
        surfaces = np.array([volume_surface(stay.place) if stay.surface is None else stay.surface for stay in stays])
        # Places were stored with other errors on other days, so all from none to the measured one are allowed for.
        surfaces[[now - stay.end > VISIT_SECONDS for stay in stays], :, :3] += offset.shift * OFFSET_SHARE
        error = MEASURED_ERROR + (1 - OFFSET_SHARE) * float(lengths(offset.shift))
        error = error if offset.witnesses else max(UNKNOWN_ERROR, self._usual_error)
        places, others = [stay.place for stay in stays], [each.stay.place for each in shown if each.stay.views]
        features = surface_features(surfaces, places, others, thumbnail, to_camera, error)
        logits = self.logits(stays, features) * visibility(features)
        evidence = np.sign(logits) * np.clip((np.abs(logits) - WEAK) / (STRONG - WEAK), 0, 1)
        for stay, share in zip(stays, evidence.tolist()):
            presence = min(stay.presence + share * SEEN_PRESENCE * seconds / EMPTY_SECONDS, SEEN_PRESENCE)
            stay.intact_at = now if share > 0 else stay.intact_at
            if presence != stay.presence:
                stay.presence = presence
                world.stays.touch(stay)
        return [stay for stay in stays if stay.presence <= 0 or stay.intact_at == now]

    def logits(self, stays: Sequence[Stay], features: Array) -> Array:
        """Returns how much likelier each row of features is if the thing is there. Training learns from the stays."""
        weights = self._weights
        hidden = np.maximum(features @ weights["0.weight"].T + weights["0.bias"], 0)
        logits: Array = (hidden @ weights["2.weight"].T + weights["2.bias"])[:, 0]
        return logits

    def in_view(self, world: World, thumbnail: Thumbnail, to_camera: Array) -> list[Stay]:
        """Returns the stays whose places are in the picture, but for those whose things have just been seen there."""
        centres, camera, now = (
            transform(to_camera.astype(np.float32), world.stays.positions),
            thumbnail.intrinsics,
            world.clock.now,
        )
        rows = np.flatnonzero((centres[:, 2] > NEAREST) & (centres[:, 2] < FURTHEST))
        columns, lines = camera.project(centres[rows])
        inside = (columns > 0) & (columns < camera.width) & (lines > 0) & (lines < camera.height)
        return [
            stay
            for stay in world.stays.at(rows[inside])
            if stay.presence > 0 and not stay.carried and stay.place.diagonal and world.maps.is_current(stay.session_id)
            if now - stay.intact_at > REST_SECONDS and stay.end < now and not _is_seen_there(world, stay)
        ]


def _is_seen_there(world: World, stay: Stay) -> bool:
    latest = world.objects.of(stay).latest
    return latest.end == world.clock.now and latest.views > 0 and latest.is_unmoved_from(stay)


def _keep_surface(world: World, tracklet: Tracklet, thumbnail: Thumbnail, to_camera: Array) -> None:
    stay, points, tracklet.surface = tracklet.stay, tracklet.surface, None
    if stay.presence < SEEN_PRESENCE and (tracklet.observation.discovered or points is not None):
        stay.presence = SEEN_PRESENCE
        world.stays.touch(stay)
    if stay.carried or world.clock.now - stay.moved_at < REST_SECONDS / 2:
        stay.surface = None
    elif points is not None and len(points) and (stay.surface is None or not tracklet.observation.truncated):
        stay.surface = colour_surface(points, thumbnail, to_camera)
        world.stays.touch(stay)
