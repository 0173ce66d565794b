"""Recognises an earlier map by the layout of its objects."""

import itertools
from collections.abc import Iterable

import numpy as np

from egomem_ros.geometry import Array, best_rotation, lengths, transform
from egomem_ros.records import Revision
from egomem_ros.tracking.clock import Clock
from egomem_ros.tracking.maps import Maps
from egomem_ros.tracking.objects import Objects
from egomem_ros.tracking.registration import common_shift
from egomem_ros.tracking.stays import Stay
from egomem_ros.tracking.tracklets import size_of

LANDMARKS = 12  # the latest; every three of them are tried
IN_PLACE = 0.07  # metres between an object's old position, aligned, and its new one
LEAST_SPREAD = 0.15  # metres; objects closer together than this do not fix a rotation
LEAST_PROBABILITY = 0.1  # of a link that is tried as a landmark; the layout weeds out the wrong ones
LOCALISER_ERROR = 0.2  # metres by which a localiser may err from one day to the next on the same map
CLAIM_SECONDS = 30.0  # after which a session is in the map of its name, if no known object has come into view


class Aligner:
    def __init__(self, maps: Maps, objects: Objects, clock: Clock) -> None:
        self._maps, self._objects, self._clock = maps, objects, clock
        self._landmarks: dict[Stay, Stay] = {}  # a stay in another map, and one in this map that may be the same thing
        self._untried: dict[int, None] = {}  # sessions with a new landmark
        self._claim_of = 0  # the last session whose claim has come of age

    def update(self, changed: Iterable[Stay]) -> list[Revision]:
        """Joins another map to the current one once enough landmarks agree, and returns how its key frames move."""
        maps = self._maps
        for stay in changed:
            if stay.place.weight >= 1 and maps.is_current(stay.session_id):
                for earlier in self._counterparts(stay):
                    if self._landmarks.get(earlier) is not stay:
                        self._untried[earlier.session_id] = None
                    self._landmarks[earlier] = stay
        while self._untried:
            self._landmarks = dict(list(self._landmarks.items())[-8 * LANDMARKS :])
            if revisions := self._try(self._pairs(maps.number(self._untried.popitem()[0]))):
                return revisions  # the other maps wait until these are applied
        return self._grant_claim()

    def _try(self, pairs: list[tuple[Stay, Stay]]) -> list[Revision]:
        if not pairs:
            return []
        maps, session_id = self._maps, pairs[-1][0].session_id
        old, new = np.array([(earlier.place.position, stay.place.position) for earlier, stay in pairs]).swapaxes(0, 1)
        if maps.is_claimed(session_id) and (lengths(new - old) < LOCALISER_ERROR).mean() > 0.5:
            return maps.join(session_id, np.eye(4))
        if (pose := align(old, new, maps.jump_from(session_id))) is None:
            return []
        agreeing = [
            each for (each, _), agrees in zip(pairs, common_shift(new - transform(pose, old), IN_PLACE)[1]) if agrees
        ]
        middle = sorted(agreeing, key=lambda each: each.end)[len(agreeing) // 2]
        return maps.join(middle.session_id, pose, middle.stamp_ns)

    def _grant_claim(self) -> list[Revision]:
        maps = self._maps
        if self._claim_of == maps.current.session_id or self._clock.now - maps.began < CLAIM_SECONDS:
            return []
        self._claim_of, session_id = maps.current.session_id, maps.claimed()
        return [] if session_id is None or self._pairs(maps.number(session_id)) else maps.join(session_id, np.eye(4))

    def _pairs(self, number: int) -> list[tuple[Stay, Stay]]:
        """Returns the latest landmarks between a map and the current one."""
        maps = self._maps
        return [
            (earlier, stay)
            for earlier, stay in self._landmarks.items()
            if maps.number(earlier.session_id) == number != maps.current.map_number and maps.is_current(stay.session_id)
            if earlier.place.weight and stay.place.weight
        ][-LANDMARKS:]

    def _counterparts(self, stay: Stay) -> Iterable[Stay]:
        """Returns where the stay's likeliest object was last in each other map."""
        link, maps = self._objects.link(stay), self._maps
        match = link.parent or (link.runner_up if link.runner_up_probability > LEAST_PROBABILITY else None)
        placed = [each for each in self._objects.stays_with(match) if each.place.weight and each.end < stay.start]
        others = [
            each for each in placed if not maps.is_current(each.session_id) and maps.may_be_current(each.session_id)
        ]
        return {maps.number(each.session_id): each for each in sorted(others, key=lambda each: each.end)}.values()


def align(old: Array, new: Array, jump: Array | None = None) -> Array | None:
    """Returns the rigid transform on which most pairs of positions agree, or None while too few do.

    It takes fewer to bear out that a `jump` of the pose was all that changed, or that nothing has but the localiser's
    error. Those come first, since the least error in a fitted turn puts the far rooms well out of place.
    """
    if jump is not None and (lengths(transform(jump, old) - new) < IN_PLACE).sum() >= max(2, len(old) / 2):
        return jump
    shift, agreeing = common_shift(new - old, IN_PLACE)
    if agreeing.sum() >= max(3, len(old) / 2):
        unturned = jump is None and size_of(old[agreeing])[0] > LEAST_SPREAD
        if lengths(shift) < (LOCALISER_ERROR if unturned else IN_PLACE):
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
            spreads = size_of(old[agreeing])
            if spreads[0] > LEAST_SPREAD and (axes == 2 or spreads[1] > LEAST_SPREAD / 2):
                pose: Array = _fit(old[None, agreeing], new[None, agreeing], axes)[0]
                slight = lengths(transform(pose, old) - old)[agreeing].mean() < LOCALISER_ERROR
                return np.eye(4) if slight and jump is None else pose
    return None


def _fit(old: Array, new: Array, axes: int) -> Array:
    """Returns the least-squares pose for each set of pairs, turning only the first `axes` axes."""
    old_centres, new_centres = old.mean(axis=1, keepdims=True), new.mean(axis=1, keepdims=True)
    poses = np.tile(np.eye(4), (len(old), 1, 1))
    poses[:, :axes, :axes] = best_rotation((old - old_centres)[..., :axes], (new - new_centres)[..., :axes])
    poses[:, :3, 3] = (new_centres - old_centres @ poses[:, :3, :3].swapaxes(1, 2))[:, 0]
    return poses
