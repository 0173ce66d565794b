"""The local tracks of one camera, and their lives: from candidate to tracklet, asleep out of view, and gone."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from egomem_ros.geometry import Array, box_ious, normalised, transform
from egomem_ros.perception import existence
from egomem_ros.perception.flow import carried_along
from egomem_ros.perception.key_frames import Doubt
from egomem_ros.perception.lifting import Rays
from egomem_ros.perception.local_tracks import INNER, SEARCH_SECONDS, TRACKLET_GAP, LocalTrack, Shape
from egomem_ros.perception.measurements import KeyFrameResult
from egomem_ros.perception.odometry import PosedFrame
from egomem_ros.perception.projection import GOOD_AGREEMENT, Projection
from egomem_ros.perception.recognition import Recognition, has_slipped, remember
from egomem_ros.records import Observation

SLEEP = 300.0  # seconds for which a track out of view is kept, to be followed at once when it returns
CANDIDATE_SLEEP = 10.0
MOST_TRACKS = 400
LOST_FRAMES = 12
COVERED = 0.7  # the share of a track that lies on people
DUPLICATE_IOU, YOUNG = 0.6, 2.0
CROP_MASK_LIFE = 0.45  # seconds for which a held thing's mask from a crop is preferred to a key frame's


class Scene:
    def __init__(self) -> None:
        self.tracks: list[LocalTrack] = []
        self._tracklets = itertools.count()

    def expire(self, posed: PosedFrame) -> None:
        self.tracks = [track for track in self.tracks if _lives(track, posed)]
        for track in self.tracks:
            if posed.seconds - track.seen_at > SEARCH_SECONDS:
                track.seen_in = track.masked_in = None

    def absorb(self, result: KeyFrameResult) -> set[LocalTrack]:
        """Applies what a key frame showed, and returns the tracks that it had masks for."""
        discovered, displaced = set(), set()
        alive, key, people = set(self.tracks), result.key, result.people
        for measurement in result.measurements:
            track, shape, then = measurement.track, measurement.shape, measurement.projection
            if shape is not None and (track not in alive or measurement.changed):
                displaced.add(track)
                track = LocalTrack.of(shape, existence.PRIOR)
                track.seen_in = track.masked_in = key.slim
                self.tracks.append(track)
            elif track is None or then is None:
                continue
            elif shape is not None:
                if measurement.evidence >= 0 or then.found or measurement.recognised or track.tracklet is None:
                    _reshape(track, shape, then, key)
                if measurement.recognised and people.touch(shape.pixels):
                    track.held, track.moved_at = True, key.seconds
            elif people.cover(then.pixels) > COVERED:
                track.gone |= then.found and track.shape.seconds < key.seconds - CROP_MASK_LIFE  # it follows a person
            elif track.seen_at < key.seconds and existence.plainness(then, key) > 0.5:
                track.gone = True
            if track.searched_at < key.seconds:
                track.near_people = people.present
                track.touched = people.touch(shape.pixels if shape else then.pixels if then else track.pixels)
            track.log_odds += measurement.log_odds - (
                then.track.log_odds if then and track in alive else existence.PRIOR
            )
            if measurement.appearance is not None:
                remember(track, measurement.appearance)
            if measurement.description is not None:
                track.description, track.view_sent, track.resumed = measurement.description, False, False
            if track.tracklet is None and track.description is not None:
                track.tracklet = self._inherited_tracklet(measurement.displaces, displaced)
            if track.tracklet is not None:
                displaced.update(measurement.displaces)
            if shape is not None:
                discovered.add(track)
        kept = [track for track in self.tracks if track not in displaced and track.log_odds > existence.PRIOR]
        self.tracks = sorted(kept, key=lambda track: -track.seen_at)[:MOST_TRACKS]
        return discovered

    def correct(
        self, projections: Sequence[Projection], recognitions: Sequence[Recognition], posed: PosedFrame
    ) -> list[Projection]:
        """Gives tracks their masks from this frame, and returns the projections with theirs replaced."""
        replaced = {}
        for each in recognitions:
            track, shape = each.projection.track, each.shape
            if each.projection.found:  # the step of this frame is flow's, and not the one between two masks
                step = (each.projection.pixels - track.pixels)[:INNER].mean(axis=0)
                track.pixels, track.offset = shape.pixels - step, track.offset - each.projection.offset
            else:
                track.flowed_at, track.offset = -np.inf, track.shape.centre + track.offset - shape.centre
                # The centre of another mask of the same thing is off by a part of its size.
                track.slack += 0.3 * np.sqrt(shape.pixel_count) / posed.frame.intrinsics.fx
            track.shape, track.masked_in, track.gone = shape, posed.slim, False
            track.log_odds = max(track.log_odds, existence.RECOGNISED)
            remember(track, each.appearance)
            replaced[track] = each.masked
        for projection in projections:
            track = projection.track
            unconfirmed = projection.found and track.searched_at == posed.seconds and track not in replaced
            if unconfirmed and has_slipped(projection, posed):
                track.gone, track.offset, track.pixels = True, np.zeros(3), posed.pixels_of(track.shape.points)[0]
                track.flowed_at, track.velocity = posed.seconds, np.zeros(2)
                replaced[track] = replace(projection, found=False, flowed=None)
        return [replaced.get(projection.track, projection) for projection in projections]

    def drop_duplicates(self, projections: Sequence[Projection], posed: PosedFrame) -> list[Projection]:
        """Of two tracks on one thing, a young one is dropped. If both are old, one hides the other's thing."""
        dropped, hidden = set(), set()
        for older, younger in _coinciding([projection for projection in projections if projection.found]):
            if younger.track.tracklet is None or posed.seconds - younger.track.born_at < YOUNG:
                dropped.add(younger.track)
            else:
                hidden.add(min(older, younger, key=lambda each: each.agreement).track)
        self.tracks = [track for track in self.tracks if track not in dropped]
        kept = [each for each in projections if each.track not in dropped]
        return [replace(each, found=False) if each.track in hidden else each for each in kept]

    def _inherited_tracklet(self, rivals: Sequence[LocalTrack], displaced: set[LocalTrack | None]) -> int:
        """An object that was known by a part, or together with a neighbour, carries that tracklet on."""
        free = [rival for rival in rivals if rival not in displaced]
        tracklet = max(free, key=lambda rival: rival.shape.area).tracklet if free else None
        return next(self._tracklets) if tracklet is None else tracklet

    def observe(
        self, projections: Sequence[Projection], discovered: set[LocalTrack], posed: PosedFrame
    ) -> Iterator[Observation]:
        shown = [each for each in projections if each.found and each.track.description is not None]
        boxes = posed.frame.to_original(np.array([each.box for each in shown], float)).tolist() if shown else []
        for projection, box in zip(shown, boxes):
            track = projection.track
            assert track.description is not None
            if track.tracklet is None or track.interrupted:
                track.tracklet, track.interrupted = next(self._tracklets), False
            position, extent = _placement(projection, posed)
            view = None if track.view_sent else replace(track.description.view, repeated=track.resumed)
            yield Observation(
                tracklet=track.tracklet,
                box=tuple(box),
                score=track.shape.score,
                pixels=round(projection.area),
                position=position,
                extent=extent,
                truncated=projection.truncated,
                discovered=track in discovered,
                view=view,
                label=track.shape.label,
                surface=_surface(track, posed) if view else None,
                bearing=_bearing(track, posed) if position is None else None,
                held=track.held,
            )
            track.view_sent = True


def doubt_of(projections: Sequence[Projection], still: bool) -> Doubt:
    """Tells whether another key frame would settle something in view. A still image has few, so they come soon."""
    least = existence.FAINT if still else existence.PROMISING
    tracks = [each.track for each in projections if _is_unsettled(each, least)]
    if any(track.held or track.near_people or (still and not track.gone) for track in tracks):
        return Doubt.URGENT
    return Doubt.SOME if any(not track.gone for track in tracks) else Doubt.NONE


def _is_unsettled(projection: Projection, least_log_odds: float) -> bool:
    track = projection.track
    if track.tracklet is None:
        return projection.found and track.log_odds > least_log_odds and bool(projection.visible.all())
    return track.lost_frames > 1 or track.held


def _reshape(track: LocalTrack, shape: Shape, then: Projection, key: PosedFrame) -> None:
    """Gives a track the shape from a key frame, unless its own is newer or better."""
    old = track.shape
    poorer = (shape.truncated and (not old.truncated or shape.area < old.area / 2)) or (
        old.measured and not shape.measured
    )
    poorer |= shape.score < old.score - 0.25 and then.agreement > GOOD_AGREEMENT and shape.seconds - old.seconds < 3
    fresh = then.found and then.track.held and shape.seconds - old.seconds < CROP_MASK_LIFE
    if old.seconds > shape.seconds or fresh or (poorer and track.seen_at >= shape.seconds and not track.moving):
        return
    if track.seen_at > shape.seconds and then.found and then.track.shape is old:
        track.offset = track.offset - then.offset  # it has come this far since the key frame
        track.pixels = carried_along(shape.pixels, then.pixels, track.pixels)
    else:
        track.offset, track.pixels, track.flowed_at = np.zeros(3), shape.pixels, shape.seconds
        track.seen_at, track.seen_in = shape.seconds, key.slim
    if old.truncated:
        track.rays = Rays()
    track.masked_in = key.slim
    track.shape, track.agreeing, track.lost_frames, track.gone = shape, np.ones(INNER, bool), 0, False


def _coinciding(found: Sequence[Projection]) -> list[tuple[Projection, Projection]]:
    if not any(each.track.moving for each in found):
        return []
    ranked = sorted(found, key=lambda each: (each.track.tracklet is None, each.track.born_at))
    boxes, moving = np.array([each.box for each in ranked]), np.array([each.track.moving for each in ranked])
    same = np.triu(box_ious(boxes, boxes) > DUPLICATE_IOU, 1) & (moving | moving[:, None])
    return [(ranked[older], ranked[younger]) for older, younger in np.argwhere(same)]


def _lives(track: LocalTrack, now: PosedFrame) -> bool:
    unseen = now.seconds - track.seen_at
    if unseen < (TRACKLET_GAP if track.tracklet is None else SEARCH_SECONDS):
        return True
    if track.held or track.gone or track.lost_frames >= LOST_FRAMES:
        return False
    anchored = track.shape.measured or track.rays.meeting_point() is not None
    return anchored and now.to_world is not None and unseen < (CANDIDATE_SLEEP if track.tracklet is None else SLEEP)


def _placement(projection: Projection, posed: PosedFrame) -> tuple[Array | None, Array | None]:
    track = projection.track
    if posed.to_world is None:
        return None, None
    if track.shape.measured:
        return transform(posed.to_world, track.shape.centre + track.offset * track.moving), track.shape.extent
    point = track.rays.meeting_point()
    distance = 0.0 if point is None else posed.pixels_of(point)[1]
    if point is None or not 0.2 < distance < 10:
        return None, None
    return transform(posed.to_world, point), track.shape.extent * distance / projection.distance


def _bearing(track: LocalTrack, posed: PosedFrame) -> Array | None:
    if posed.to_world is None:
        return None
    return normalised(posed.to_world[:3, :3] @ (track.shape.centre + track.offset - posed.pose[:3, 3]))


def _surface(track: LocalTrack, posed: PosedFrame) -> Array | None:
    if posed.to_world is None or not track.shape.measured:
        return None
    return transform(posed.to_world, track.shape.points[:INNER:2] + track.offset * track.moving)
