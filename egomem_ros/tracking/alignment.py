"""Recognises an earlier map by the layout of its objects."""

import itertools
from collections.abc import Iterable

import numpy as np

from egomem_ros.geometry import Array, best_rotation, lengths
from egomem_ros.records import Revision
from egomem_ros.tracking.maps import Maps
from egomem_ros.tracking.objects import Objects
from egomem_ros.tracking.stays import Stay

LANDMARKS = 12  # the latest; every three of them are tried
IN_PLACE = 0.07  # metres between an object's old position, aligned, and its new one
LEAST_SPREAD = 0.15  # metres; objects closer together than this do not fix a rotation
LEAST_PROBABILITY = 0.1  # of a link that is tried as a landmark; the layout weeds out the wrong ones


class Aligner:
    def __init__(self, maps: Maps, objects: Objects) -> None:
        self._maps, self._objects = maps, objects
        self._landmarks: dict[Stay, Stay] = {}  # a stay in another map, and one in this map that may be the same thing

    def update(self, changed: Iterable[Stay]) -> list[Revision]:
        """Joins another map to the current one once enough landmarks agree, and returns how its key frames move."""
        maps, news = self._maps, {}
        for stay in changed:
            if stay.place.weight >= 1 and maps.is_current(stay.session_id) and (earlier := self._counterpart(stay)):
                if self._landmarks.get(earlier) is not stay:
                    news[maps.number(earlier.session_id)] = earlier.session_id
                self._landmarks[earlier] = stay
        for number, session_id in news.items():
            self._landmarks = dict(list(self._landmarks.items())[-8 * LANDMARKS :])
            pairs = [
                (earlier.place.position, stay.place.position)
                for earlier, stay in self._landmarks.items()
                if maps.number(earlier.session_id) == number and maps.is_current(stay.session_id)
            ]
            if (pose := align(*np.array(pairs[-LANDMARKS:]).swapaxes(0, 1))) is not None:
                return [maps.join(session_id, pose)]
        return []

    def _counterpart(self, stay: Stay) -> Stay | None:
        """Returns where the stay's likeliest object was last in another map."""
        link, maps = self._objects.link(stay), self._maps
        match = link.parent or (link.runner_up if link.runner_up_probability > LEAST_PROBABILITY else None)
        placed = [each for each in self._objects.stays_with(match) if each.place.weight and each.end < stay.start]
        earlier = max(placed, key=lambda each: each.end, default=None)
        if earlier and not maps.is_current(earlier.session_id) and maps.may_be_current(earlier.session_id):
            return earlier
        return None


def align(old: Array, new: Array) -> Array | None:
    """Returns the rigid transform on which most pairs of positions agree, or None while too few do."""
    if (lengths(new - old) < IN_PLACE).sum() >= max(3, len(old) / 2):
        return np.eye(4)
    least = max(4, len(old) / 2)
    if len(old) < least:
        return None
    triples = np.array(list(itertools.combinations(range(len(old)), 3)))
    for axes in (2, 3):  # most origins share the vertical, and a turn about it alone is fitted far better
        poses = _fit(old[triples], new[triples], axes)
        votes = lengths(old @ poses[:, :3, :3].swapaxes(1, 2) + poses[:, None, :3, 3] - new) < IN_PLACE
        agreeing = votes[votes.sum(axis=1).argmax()]
        if agreeing.sum() >= least:
            spreads = np.linalg.svd(old[agreeing] - old[agreeing].mean(axis=0))[1] / np.sqrt(agreeing.sum())
            if spreads[0] > LEAST_SPREAD and (axes == 2 or spreads[1] > LEAST_SPREAD / 2):
                pose: Array = _fit(old[None, agreeing], new[None, agreeing], axes)[0]
                return pose
    return None


def _fit(old: Array, new: Array, axes: int) -> Array:
    """Returns the least-squares pose for each set of pairs, turning only the first `axes` axes."""
    old_centres, new_centres = old.mean(axis=1, keepdims=True), new.mean(axis=1, keepdims=True)
    poses = np.tile(np.eye(4), (len(old), 1, 1))
    poses[:, :axes, :axes] = best_rotation((old - old_centres)[..., :axes], (new - new_centres)[..., :axes])
    poses[:, :3, 3] = (new_centres - old_centres @ poses[:, :3, :3].swapaxes(1, 2))[:, 0]
    return poses
