"""The OSNOM task's figures: the Percentage of Correct Locations over time, and IDF1."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from egomem_ros.geometry import Array, lengths
from egomem_ros.lab.tracking.detections import CachedDetections

OFFSETS = np.arange(0, 721, 5)  # seconds
RADIUS = 0.3  # metres
SPARSE_STRIDE = 720  # seconds
IN_VIEW = 0.25  # seconds since its last observation, within which a track counts as in view
_SPAN = 2**32  # more frames than any video has, so that owner * _SPAN + frame sorts by owner and then by time


@dataclass(frozen=True)
class Result:
    """A tracker's answer for one video."""

    tracks: Array  # for each observation
    locations: Array | None = None  # the tracker's own estimates, if it has any
    in_view_only: bool = False  # it cannot say where something is while that is out of view


@dataclass(frozen=True)
class Figures:
    dense: Array  # PCL at each offset, from 0 to 100
    sparse: Array
    idf1: float

    def summary(self) -> dict[str, float]:
        return {"mpcl_dense": float(self.dense.mean()), "mpcl_sparse": float(self.sparse.mean()), "idf1": self.idf1}


def figures(detections: Sequence[CachedDetections], results: Sequence[Result]) -> Figures:
    """Pools the counts of all videos."""
    curves = []
    for dense in (True, False):
        right, total = sum((location_counts(*pair, dense) for pair in zip(detections, results)), np.zeros((2, 1)))
        curves.append(100 * right / np.maximum(total, 1))
    hits = sum(identity_hits(video.identity, result.tracks) for video, result in zip(detections, results))
    return Figures(curves[0], curves[1], 100 * hits / sum(len(video.identity) for video in detections))


def identity_hits(identities: Array, tracks: Array) -> int:
    """Returns IDTP. True and predicted tracks have the same boxes here, so IDF1 is its share of all observations."""
    true, given = (np.unique(labels, return_inverse=True)[1] for labels in (identities, tracks))
    table = np.zeros((true.max() + 1, given.max() + 1), int)
    np.add.at(table, (true, given), 1)
    return int(table[linear_sum_assignment(table, maximize=True)].sum())


def location_counts(video: CachedDetections, result: Result, dense: bool) -> Array:
    """Returns how many samples are right, and how many there are, at each offset."""
    frames, objects = dense_key_frames(video) if dense else sparse_key_frames(video)
    given = np.unique(result.tracks, return_inverse=True)[1]
    tracks = given[_latest(video.identity, video.frame, objects, frames)][:, None]
    locations = video.position if result.locations is None else result.locations
    counts = np.zeros((2, len(OFFSETS)))
    for sign in (1, -1) if dense else (1,):
        targets = frames[:, None] + sign * (OFFSETS * video.fps).round().astype(int)
        inside, targets = (targets >= 0) & (targets < video.length), targets.clip(0, video.length)
        true = _latest(video.identity, video.frame, objects[:, None], targets)
        tracked = _latest(given, video.frame, tracks, targets)
        right = lengths(video.position[true] - locations[tracked]) <= RADIUS
        right &= _is_current(video, given, tracks, targets)
        if result.in_view_only:
            right &= np.abs(targets - video.frame[tracked]) <= IN_VIEW * video.fps
        counts += (right & inside).sum(axis=0), inside.sum(axis=0)
    return counts


def dense_key_frames(video: CachedDetections) -> tuple[Array, Array]:
    """Returns frames and objects: the middle frame of each set of three or more objects that is seen together."""
    showing = defaultdict(list)
    for frame, span in video.slices():
        showing[frozenset(video.identity[span].tolist())].append(frame)
    least = min(max(map(len, showing)), 3)
    pairs = [
        (frames[len(frames) // 2], each) for shown, frames in showing.items() if len(shown) >= least for each in shown
    ]
    frames, objects = np.array(pairs).T
    return frames, objects


def sparse_key_frames(video: CachedDetections) -> tuple[Array, Array]:
    """Returns frames and objects: each object's first frame, and then one every twelve minutes."""
    pairs, due = [], defaultdict[int, int](int)
    for frame, each in zip(video.frame.tolist(), video.identity.tolist()):
        if frame >= due[each]:
            pairs.append((frame, each))
            due[each] = frame + int(SPARSE_STRIDE * video.fps)
    frames, objects = np.array(pairs).T
    return frames, objects


def _latest(owners: Array, frames: Array, wanted: Array, targets: Array) -> Array:
    """Returns each wanted owner's last observation up to the target frame, or its first if there is none yet."""
    order = np.argsort(owners, kind="stable")
    keys = (owners * _SPAN + frames)[order]
    lasts, firsts = keys.searchsorted(wanted * _SPAN + targets, "right") - 1, keys.searchsorted(wanted * _SPAN)
    latest: Array = order[np.maximum(lasts, firsts)]
    return latest


def _is_current(video: CachedDetections, given: Array, tracks: Array, targets: Array) -> Array:
    """Tells whether a track is some object's latest at the target frame."""
    order = np.argsort(video.identity, kind="stable")
    frames, owners, other_object = video.frame[order], given[order], np.diff(video.identity[order]) != 0
    starts = owners * _SPAN + np.where(np.r_[True, other_object], 0, frames)
    ends = owners * _SPAN + np.where(np.r_[other_object, True], _SPAN - 1, np.roll(frames, -1))
    asked = tracks * _SPAN + targets
    current: Array = np.sort(starts).searchsorted(asked, "right") > np.sort(ends).searchsorted(asked, "right")
    return current
