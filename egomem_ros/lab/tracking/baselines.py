"""The paper's other rows: chance, the two that know only what is in view, ByteTrack, and IT3DEgo."""

import itertools

import numpy as np
from scipy.optimize import linear_sum_assignment

from egomem_ros.geometry import Array
from egomem_ros.lab.tracking.detections import CachedDetections
from egomem_ros.lab.tracking.metrics import Result

POSITION_NOISE, ACCELERATION = 0.03, 0.5  # of IT3DEgo's Kalman filter, in metres and metres a second squared
RESET_DISTANCE = 0.15  # metres from the prediction, at which the object is taken to have been displaced


def random_matching(video: CachedDetections) -> Result:
    """Gives each observation any of the tracks so far, or a new one."""
    rng, tracks, count = np.random.default_rng(0), [], 0
    for _ in video.identity:
        tracks.append(rng.integers(count + 1))
        count += tracks[-1] == count
    return Result(np.array(tracks))


def out_of_sight_lost(video: CachedDetections) -> Result:
    """Tracks perfectly while an object is in view, and starts a new track each time that it returns."""
    numbers, tracks = itertools.count(), list[int]()
    visible: dict[int, int] = {}
    for _, span in video.slices():
        visible = {each: visible.get(each, next(numbers)) for each in video.identity[span].tolist()}
        tracks += [visible[each] for each in video.identity[span].tolist()]
    return Result(np.array(tracks), in_view_only=True)


def out_of_sight_out_of_mind(video: CachedDetections) -> Result:
    return Result(video.identity, in_view_only=True)


def bytetrack(video: CachedDetections) -> Result:
    """Tracks the boxes alone. An observation that it leaves without an id is a track of its own."""
    import supervision
    from trackers import ByteTrackTracker

    tracker = ByteTrackTracker(frame_rate=video.fps, minimum_consecutive_frames=1)
    tracks = -1 - np.arange(len(video.identity))
    for _, span in video.slices():
        numbers = np.arange(span.start, span.stop)
        found = tracker.update(supervision.Detections(video.box[span], data={"number": numbers}))
        if len(found):
            shown, ids = np.asarray(found.data["number"], int), np.asarray(found.tracker_id)
            tracks[shown[ids >= 0]] = ids[ids >= 0]
    return Result(tracks)


def it3dego(video: CachedDetections, descriptors: Array) -> Result:
    """Enrols each object's first view, which tells it how many there are, and matches later views to those."""
    _, firsts, objects = np.unique(video.identity, return_index=True, return_inverse=True)
    tracks = objects.copy()
    for _, span in video.slices():
        later, enrolled = np.setdiff1d(np.arange(span.start, span.stop), firsts), np.flatnonzero(firsts < span.start)
        chosen, templates = linear_sum_assignment(descriptors[later] @ descriptors[firsts[enrolled]].T, maximize=True)
        tracks[later[chosen]] = enrolled[templates]
    locations = video.position.copy()
    for track in range(len(firsts)):
        own = tracks == track
        locations[own] = _filtered(video.frame[own] / video.fps, video.position[own])
    return Result(tracks, locations)


def _filtered(times: Array, positions: Array) -> Array:
    """A constant-velocity Kalman filter, which starts afresh after a large deviation. The axes share a covariance."""
    state, covariance, estimates = np.full((2, 3), np.nan), np.eye(2), []
    for step, position in zip(np.diff(times, prepend=times[:1]), positions):
        motion, push = np.array([[1, step], [0, 1]]), np.array([step**2 / 2, step]) * ACCELERATION
        state, covariance = motion @ state, motion @ covariance @ motion.T + np.outer(push, push)
        if np.linalg.norm(position - state[0]) < RESET_DISTANCE:
            gain = covariance[0] / (covariance[0, 0] + POSITION_NOISE**2)
            state, covariance = state + np.outer(gain, position - state[0]), covariance - np.outer(gain, covariance[0])
        else:
            state, covariance = np.array([position, np.zeros(3)]), np.diag([POSITION_NOISE**2, 0.1])
        estimates.append(state[0])
    return np.array(estimates)
