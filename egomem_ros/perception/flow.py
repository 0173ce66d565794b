"""Carries the points of local tracks from one frame to another by sparse optical flow."""

from collections.abc import Sequence

import cv2
import numpy as np

from egomem_ros.geometry import Array, lengths
from egomem_ros.perception.local_tracks import INNER
from egomem_ros.perception.odometry import PosedFrame

POINTS = 24  # of each track
ROUND_TRIP = 1.5  # pixels by which a point may miss its start, when it is followed there and back
CHANGED, HAND_RADIUS = 45.0, 0.12  # summed over the channels; radians
FASTEST_GROWTH, FASTEST_TURN = 2.5, 8.0  # a second, in log scale and in radians


def flow(pixels: Array, trusted: Array, guesses: Array, before: PosedFrame, after: PosedFrame) -> Array:
    """Moves each row of `pixels` by the similarity that its `trusted` points show, or else by its row of `guesses`."""
    chosen = np.argsort(~trusted[:, _SCATTERED], axis=1, kind="stable")[:, :POINTS]
    starts = np.take_along_axis(pixels, _SCATTERED[chosen, None], axis=1)
    ends, good = _there_and_back(starts.reshape(-1, 2), np.repeat(guesses, POINTS, axis=0), before, after)
    seconds, moved = after.seconds - before.seconds, pixels + guesses[:, None]
    for row, (start, end, kept) in enumerate(zip(starts, ends.reshape(starts.shape), good.reshape(-1, POINTS))):
        if kept.sum() >= 5:
            moved[row] = _moved_alike(pixels[row], start[kept], end[kept], seconds)
    return moved.astype(np.float32)


def towards_motion(places: Array, before: PosedFrame, after: PosedFrame) -> Array:
    """Moves each place, in pixels, to the middle of what moves around it: likely the hand that has a lost thing."""
    camera = after.frame.intrinsics
    old, new = (cv2.pyrDown(each.soft) for each in (before, after))
    small = camera.resized(*new.shape[1::-1]).matrix
    turn = small @ after.pose[:3, :3].T @ before.pose[:3, :3] @ np.linalg.inv(small)
    old = cv2.warpPerspective(old, turn, new.shape[1::-1], dst=new.copy(), borderMode=cv2.BORDER_TRANSPARENT)
    differences = cv2.absdiff(new, cv2.transform(old, np.diag(after.light / before.light)))
    changed = cv2.transform(differences, np.ones((1, 3))) > CHANGED * after.brightness
    # Parallax and errors of the pose change thin edges, and the opening leaves them out.
    wide = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    moved = np.argwhere(wide)[:, ::-1] * 4.0 + 1.5
    for _ in range(2):
        weights = np.exp(-np.square(lengths(moved - places[:, None]) / (HAND_RADIUS * camera.fx)))
        places = (weights @ moved + 3 * places) / (weights.sum(axis=1, keepdims=True) + 3)
    return places


def carried_along(pixels: Array, then: Array, now: Array) -> Array:
    """Moves pixels by the similarity that takes the points `then` nearest to `now`."""
    old, new, moved = (_complex(each) for each in (then, now, pixels))
    factor = np.vdot(old - old.mean(), new - new.mean()) / max(np.square(np.abs(old - old.mean())).sum(), 1e-6)
    return _pairs((moved - old.mean()) * factor + new.mean())


def stepping_stones(history: Sequence[PosedFrame], since: float) -> list[PosedFrame]:
    """Returns frames from the one at `since` to the latest, no closer together than flow needs."""
    stones = [posed for posed in history if posed.seconds == since][:1]
    for posed in history if stones else ():
        if posed.seconds - stones[-1].seconds > (0 if posed is history[-1] else 0.06):
            stones.append(posed)
    return stones


_SCATTERED = np.arange(INNER) * 27 % INNER  # an order of the inner points whose every start covers the shape


def _there_and_back(starts: Array, guesses: Array, before: PosedFrame, after: PosedFrame) -> tuple[Array, Array]:
    """Returns where points went, and which of them can be trusted. Only the part of the images around them is read."""
    ends = starts + guesses
    both, size = np.concatenate([starts, ends]), before.grey.shape[::-1]
    low, high = (np.clip(edge, 0, size).astype(int) for edge in (both.min(axis=0) - 56, both.max(axis=0) + 56))
    if (high - low).min() < 16:
        return ends, np.zeros(len(ends), bool)
    old, new = (each.grey[low[1] : high[1], low[0] : high[0]] for each in (before, after))
    if after.light is not before.light:
        old = cv2.convertScaleAbs(old, alpha=float((after.light / before.light) @ (0.3, 0.59, 0.11)))
    there, found = _lucas_kanade(old, new, starts - low, ends - low)
    back, returned = _lucas_kanade(new, old, there, there - guesses)
    return there + low, found & returned & (lengths(back + low - starts) < ROUND_TRIP) & before.contains(starts)


def _lucas_kanade(old: Array, new: Array, starts: Array, guesses: Array) -> tuple[Array, Array]:
    ends, found, _ = cv2.calcOpticalFlowPyrLK(
        old,
        new,
        starts.astype(np.float32),
        guesses.astype(np.float32),
        winSize=(11, 11),
        maxLevel=2,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.05),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=1e-5,
    )
    return ends, found.ravel() > 0


def _moved_alike(pixels: Array, starts: Array, ends: Array, seconds: float) -> Array:
    """Fits a similarity, reweighted so that points on fingers or on the background count for little."""
    old, new = _complex(starts), _complex(ends)
    errors = np.abs(new - old - _complex(np.median(ends - starts, axis=0)))
    for _ in range(3):
        weights = 1 / (errors**2 + 1)
        old_mean, new_mean = weights @ old / weights.sum(), weights @ new / weights.sum()
        arms = old - old_mean
        # The constant draws the fit towards a plain shift when the points lie close together.
        factor = (np.vdot(arms * weights, new - new_mean) + 100) / (weights @ np.abs(arms) ** 2 + 100)
        errors = np.abs(arms * factor + new_mean - new)
    change, limits = np.log(factor), seconds * np.array([FASTEST_GROWTH, FASTEST_TURN])
    factor = np.exp(_complex(np.clip([change.real, change.imag], -limits, limits)))
    return _pairs((_complex(pixels) - old_mean) * factor + new_mean)


def _complex(pixels: Array) -> Array:
    """A similarity of the plane is a product and a sum of complex numbers."""
    return pixels[..., 0] + 1j * pixels[..., 1]


def _pairs(numbers: Array) -> Array:
    return np.stack([numbers.real, numbers.imag], axis=-1).astype(np.float32)
