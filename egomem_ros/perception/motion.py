"""Moves local tracks to where they were found, and tells things that are held from things that rest.

A track's drift is the sum of its recent steps that the camera's motion does not explain. Its slack is the sum of what
errors of pose, timing and range could explain. Both fade with time.
"""

from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array, lengths
from egomem_ros.perception.flow import towards_motion
from egomem_ros.perception.lifting import Rays
from egomem_ros.perception.local_tracks import INNER, SETTLING, TRACKLET_GAP
from egomem_ros.perception.odometry import PosedFrame
from egomem_ros.perception.projection import Projection
from egomem_ros.perception.redetection import is_sought

STIR, CARRY = 0.025, 0.05  # radians of drift beyond the slack, at which a thing is moving, and being carried
TOUCHED_SLACK = 0.3
HOLDING = 3.0  # seconds without a move, after which a thing rests even if it may still be in the hand
FADING = 0.6  # seconds
TURN_ERROR, RANGE_ERROR = 0.15, 0.1  # shares of the camera's turn, and of the parallax of a thing with depth
RANGE_WEIGHT = 0.2  # a change of range is far less certain than one of bearing


def advance(projections: Sequence[Projection], posed: PosedFrame) -> None:
    found = [projection for projection in projections if projection.found]
    for projection, step in zip(found, _steps(found, posed)):
        _judge_motion(projection, step, posed)
        _move(projection, posed)
    for projection in projections:
        if not projection.found:
            _lose(projection, posed)


def keep_in_sight(projections: Sequence[Projection], posed: PosedFrame) -> None:
    """Advances the tracks to a frame that repeats the last one."""
    for track in (projection.track for projection in projections if projection.found):
        track.seen_at, track.flowed_at, track.seen_in = posed.seconds, posed.seconds, posed.slim


def follow_trails(projections: Sequence[Projection], history: Sequence[PosedFrame]) -> None:
    """Lets the trail of each lost track go with whatever moves near it."""
    posed = history[-1]
    lost = [each.track for each in projections if not each.found and is_sought(each, posed)]
    if lost:
        before = next((each for each in reversed(history) if posed.seconds - each.seconds > 0.06), history[0])
        places = [track.pixels.mean(axis=0) if track.trail is None else track.trail for track in lost]
        for track, place in zip(lost, towards_motion(np.array(places), before, posed)):
            track.trail = place


def _steps(found: Sequence[Projection], posed: PosedFrame) -> Array:
    """Returns how far things have gone since they were last seen, in radians across, down and away."""
    centres = np.reshape(
        [np.add(each.track.shape.centre, (each.track.offset, each.offset)) for each in found], (-1, 2, 3)
    )
    pixels, z = posed.pixels_of(centres)
    away = RANGE_WEIGHT * np.diff(np.log(np.maximum(z, 0.1)))
    steps = np.hstack([(pixels[:, 1] - pixels[:, 0]) / posed.frame.intrinsics.fx, away])
    # An error of the pose shifts all that rests alike.
    resting = [
        not each.track.held and each.track.shape.measured and each.track.seen_at == each.track.flowed_at
        for each in found
    ]
    return steps - np.median(steps[resting], axis=0) if sum(resting) > 2 else steps


def _judge_motion(projection: Projection, step: Array, posed: PosedFrame) -> None:
    track, before = projection.track, projection.track.seen_in
    if before is None or (posed.seconds - before.seconds > TRACKLET_GAP and track.shape.seconds < posed.seconds):
        track.drift, track.slack, track.held = np.zeros(3), 0, False
        return
    measured = track.shape.measured and posed.to_world is not None
    error = TURN_ERROR * (posed.turned - before.turned) + (posed.parallax - before.parallax) * (
        RANGE_ERROR if measured else 1
    )
    kept = np.exp((before.seconds - posed.seconds) / FADING)
    track.drift, track.slack = track.drift * kept + step, track.slack * kept + error
    drift = float(lengths(track.drift))
    # A hand on it is a second witness, so less motion will do.
    excess = drift - float(track.slack) * (TOUCHED_SLACK if track.touched else 1)
    # With nobody near, one leap is more often a slip of tracking, so the thing must have moved before too.
    credible = track.near_people or (measured and track.moving)
    if excess > STIR:
        track.moved_at = posed.seconds
    taken = excess > STIR if track.touched else excess > CARRY and credible
    # Without a range, a camera's travel hides whether a thing comes along.
    may_be_held = track.touched or (not measured and track.slack > CARRY)
    track.held = taken or (track.held and posed.seconds - track.moved_at < (HOLDING if may_be_held else SETTLING))


def _move(projection: Projection, posed: PosedFrame) -> None:
    track = projection.track
    if posed.seconds - track.seen_at > TRACKLET_GAP and track.tracklet is not None:
        track.resumed, track.view_sent = True, False
        track.interrupted = track.shape.seconds < posed.seconds
    if 0 < (elapsed := posed.seconds - track.flowed_at) < 0.35 and track.seen_at == track.flowed_at:
        velocity = (projection.pixels[:INNER] - track.pixels[:INNER]).mean(axis=0) / elapsed
        track.velocity = track.velocity + (velocity - track.velocity) * min(elapsed / 0.06, 1)
    track.pixels, track.agreeing, track.offset = projection.pixels, projection.agreeing, projection.offset
    track.seen_at = track.flowed_at = posed.seconds
    track.seen_in, track.lost_frames, track.trail = posed.slim, 0, None
    if track.held:
        track.rays = Rays()
    elif not track.shape.truncated and not track.shape.measured and posed.to_world is not None:
        track.rays.add(posed.pose[:3, 3], track.shape.centre + track.offset)


def _lose(projection: Projection, posed: PosedFrame) -> None:
    track = projection.track
    track.lost_frames += bool(projection.visible.mean() > 0.6 and posed.sharpness > 0.4)
    if not track.held and posed.contains(projection.pixels).mean() < 0.5:
        track.seen_in = None  # out of the picture, anything may happen to it unseen
    if projection.flowed is not None:
        track.pixels, track.flowed_at, track.velocity = projection.flowed, posed.seconds, track.velocity / 2
