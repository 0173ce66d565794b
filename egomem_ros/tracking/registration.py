"""Measures the error of the pose from the things in view.

A localiser errs by some centimetres, and by others on the next day. That shifts all things alike against their
remembered places, while things that were moved each go their own way. So the shift on which most of them agree is the
pose's, and places are compared without it.
"""

from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array, distances, lengths, normalised
from egomem_ros.tracking.maps import Maps
from egomem_ros.tracking.stays import VISIT_SECONDS, Offset, Stay, Stays

REACH = 0.5  # metres; the largest error that is looked for
AGREEING = 0.04  # metres between two shifts that are the same
LEAST_SIMILARITY = 0.5  # of a thing in view and the remembered thing near by that it is taken for
LEAST_SHARE = 0.4  # of the things that are recognised, which must agree


class Registration:
    def __init__(self, stays: Stays, maps: Maps) -> None:
        self._stays, self._maps = stays, maps
        self._earlier: dict[Stay, Stay] = {}  # for the stays in view: the one that each is taken for
        self.offset = Offset()  # of the latest frame

    def update(self, in_view: Sequence[Stay], followed: set[Stay]) -> None:
        """Gives each stay in view the offset that the other things bear out."""
        for stay in in_view:
            if stay in self._stays.changed and stay.place.weight >= 1 and (earlier := self._likest_near(stay)):
                self._earlier[stay] = earlier
        pairs = [
            (stay, earlier) for stay, earlier in self._earlier.items() if stay in followed and earlier in self._stays
        ]
        self._earlier = {stay: earlier for stay, earlier in pairs if earlier.place.weight and stay.place.weight}
        shifts = np.reshape([stay.place.position - old.place.position for stay, old in self._earlier.items()], (-1, 3))
        shift, agreeing = common_shift(shifts, AGREEING)
        witnesses = {stay for stay, agrees in zip(self._earlier, agreeing) if agrees}
        # Two things may be moved alike by chance, so they can only bear out that the pose is right.
        sure = len(witnesses) >= max(2 if lengths(shift) < AGREEING else 3, LEAST_SHARE * len(shifts))
        self.offset = Offset(shift, len(witnesses)) if sure else Offset()
        for stay in in_view if sure else ():
            stay.offset = Offset(shift, len(witnesses - {stay}))

    def _likest_near(self, stay: Stay) -> Stay | None:
        rows = np.flatnonzero(distances(stay.place.position[None], self._stays.positions)[0] < REACH)
        near = [
            each
            for each in self._stays.at(rows)
            if each.end < stay.start - VISIT_SECONDS and each.presence > 0 and each.place.weight >= 1
            if self._maps.may_be_current(each.session_id)
        ]
        if not near:
            return None
        own, *others = normalised(np.array([each.embedding for each in (stay, *near)]) - self._stays.typical)
        similarities = others @ own
        return near[similarities.argmax()] if similarities.max() > LEAST_SIMILARITY else None


def common_shift(shifts: Array, tolerance: float) -> tuple[Array, Array]:
    """Returns the shift that most of the (N, 3) lie near, the smallest if several do, and marks those that do."""
    if not len(shifts):
        return np.zeros(3), np.zeros(0, bool)
    near = distances(shifts, shifts) < tolerance
    shift = shifts[near[np.argmax(near.sum(axis=1) - np.tanh(lengths(shifts)))]].mean(axis=0)
    return shift, lengths(shifts - shift) < tolerance
