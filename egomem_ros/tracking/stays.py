"""Stays, which hold all the evidence. A stay is one thing at rest in one place, or one carry."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from egomem_ros.geometry import Array, lengths, normalised
from egomem_ros.records import Revision
from egomem_ros.tracking.arrays import grown
from egomem_ros.tracking.places import NOWHERE, Place

SEEN_PRESENCE = 3.0  # the log-odds that a thing is there, when it has just been seen
MAX_VIEWS = 50.0  # beyond this, old views fade from the means
MAX_SPANS = 8
FEW = 8
UNMOVED_SHARE = 0.4  # of the tolerance between places
VISIT_SECONDS = 5.0  # the least time between two visits to a place


@dataclass(frozen=True)
class Offset:
    """By how much an error of the pose shifts things against their remembered places."""

    shift: Array = field(default_factory=lambda: np.zeros(3))
    witnesses: int = 0  # the things that show it


@dataclass(eq=False)
class Stay:
    stay_id: int  # rises with the time of its start
    session_id: int
    spans: list[list[float]]  # from when to when it was in view, on the tracker's clock
    stamp_ns: int  # of its last sighting
    embedding: Array  # the mean of its views, as the assigner embeds them
    views: float = 0.0  # their weight; 0 while it has only a repeated view of an earlier stay
    size: Array = field(default_factory=NOWHERE.copy)  # the spread of its surface along its principal axes
    place: Place = field(default_factory=Place)
    ray: tuple[Array, Array] | None = None  # the camera's position and the thing's bearing, while it has no place
    camera: str = ""
    box: Array = field(default_factory=lambda: np.zeros(4))
    watched_from: "Stay | None" = None  # the same tracklet's previous stay
    moved_at: float = -math.inf
    carried: bool = False  # its place is where the thing was last seen in the hand
    offset: Offset = Offset()
    fixed: bool = False  # its link is never revised: a user has set it, or the thing was watched in a hand
    edition: int = 0  # counts the user's corrections of it
    ignored: bool = False
    # Presence keeps these three.
    presence: float = SEEN_PRESENCE
    surface: Array | None = None
    intact_at: float = -math.inf  # when its place last showed the thing
    row: int = -1  # in the arrays of `Stays`

    @property
    def start(self) -> float:
        return self.spans[0][0]

    @property
    def end(self) -> float:
        return self.spans[-1][1]

    def add_views(self, embedding: Array, size: Array, weight: float) -> None:
        share = weight / (self.views + weight)
        self.embedding = self.embedding + (embedding - self.embedding) * np.float32(share)
        mixed = self.size + (size - self.size) * share
        self.size = np.fmax(self.size, size) if math.isnan(mixed[0]) else mixed
        self.views = min(self.views + weight, MAX_VIEWS)

    def seen_with(self, other: "Stay") -> bool:
        """Tells whether the two were ever in view at once."""
        if self.start > other.end or other.start > self.end:
            return False
        return any(a <= d and c <= b for a, b in self.spans for c, d in other.spans)

    def distance_from(self, place: Place) -> float:
        """Returns the distance from an earlier place to the thing, or to the ray that it lies on; NaN if unknown."""
        if self.place.weight or self.ray is None:
            way = self.place.position - place.position
            return min(math.hypot(*way.tolist()), math.hypot(*(way - self.offset.shift).tolist()))
        eye, bearing = self.ray
        towards = place.position - eye
        return float(lengths(towards - bearing * max(towards @ bearing, 0)))

    def is_unmoved_from(self, earlier: "Stay") -> bool:
        """Tells whether nothing speaks against the thing having stood still. Both must lie in one map."""
        precise = min(self.place.weight, earlier.place.weight) >= 1
        tolerance = earlier.place.tolerance(self.place) * (UNMOVED_SHARE if precise else 1)
        resting = not (self.carried or earlier.carried)
        return resting and earlier.presence > 0 and not self.distance_from(earlier.place) > tolerance


class Stays:
    """All stays, with an array of their embeddings and one of their positions to search through."""

    def __init__(self, next_id: int, embedding_size: int) -> None:
        self.next_id = next_id
        self._by_id: dict[int, Stay] = {}
        self._rows: list[Stay | None] = []
        self._free: list[int] = []
        self._embeddings, self._positions = np.zeros((0, embedding_size), np.float32), np.zeros((0, 3), np.float32)
        self._sum = np.zeros(embedding_size)  # of the embeddings
        self.changed: dict[Stay, None] = {}  # since the last report, in the order of their changes

    def __iter__(self) -> Iterator[Stay]:
        return filter(None, self._rows)

    def __contains__(self, stay: Stay) -> bool:
        return stay.row >= 0

    @property
    def embeddings(self) -> Array:
        return self._embeddings[: len(self._rows)]

    @property
    def positions(self) -> Array:
        return self._positions[: len(self._rows)]

    @property
    def typical(self) -> Array:
        """What the embeddings have in common. Among a few things that is partly chance, so it is drawn towards 0."""
        return self._sum / (len(self._rows) - len(self._free) + FEW)

    def at(self, rows: Array) -> list[Stay]:
        return [stay for row in rows.tolist() if (stay := self._rows[row])]

    def begin(self, session_id: int, now: float, embedding: Array) -> Stay:
        return self.add(Stay(self.next_id, session_id, [[now, now]], 0, embedding))

    def with_id(self, stay_id: int) -> Stay | None:
        return self._by_id.get(stay_id)

    def add(self, stay: Stay) -> Stay:
        self.next_id, self._by_id[stay.stay_id] = max(self.next_id, stay.stay_id + 1), stay
        if not self._free:
            self._free.append(len(self._rows))
            self._rows.append(None)
            self._embeddings, self._positions = (
                grown(each, len(self._rows)) for each in (self._embeddings, self._positions)
            )
        stay.row = self._free.pop()
        self._rows[stay.row] = stay
        self.touch(stay)
        return stay

    def touch(self, stay: Stay) -> None:
        """Call this after a change to a stay."""
        self._index(stay.row, normalised(stay.embedding), stay.place.position)
        self.changed[stay] = None

    def remove(self, stay: Stay) -> None:
        self._index(stay.row, np.zeros_like(stay.embedding), NOWHERE)
        self._rows[stay.row] = None
        self._free.append(stay.row)
        del self._by_id[stay.stay_id]
        self.changed.pop(stay, None)
        stay.row, stay.watched_from = -1, None

    def fold(self, stay: Stay, into: Stay) -> None:
        """Gives `into` all the evidence of a later stay of the same thing, and removes that."""
        if stay.views:
            into.add_views(stay.embedding, stay.size, stay.views)
        if stay.end >= into.end:
            if stay.place.weight:
                unmoved = stay.is_unmoved_from(into)
                into.place, into.session_id = into.place.then(stay.place) if unmoved else stay.place, stay.session_id
                into.surface = into.surface if unmoved and stay.surface is None else stay.surface
            into.stamp_ns, into.presence, into.camera, into.box = stay.stamp_ns, stay.presence, stay.camera, stay.box
            into.carried = stay.carried
        into.ignored |= stay.ignored
        spans = _united(into.spans + stay.spans)
        into.spans = spans[:1] + spans[1:][1 - MAX_SPANS :]
        self.remove(stay)
        self.touch(into)

    def revise(self, revision: Revision) -> None:
        """Moves each stay of the revised sessions with the key frame that it was seen from."""
        session_ids, correction = set(revision.session_ids), revision.correction
        stays = [stay for stay in self if stay.session_id in session_ids and stay.place.weight]
        rows = [stay.row for stay in stays]
        if correction is None:
            self._positions[rows] = np.nan
            for stay in stays:
                stay.place, stay.surface = Place(), None
            return
        poses = correction.at(np.array([stay.stamp_ns for stay in stays], np.int64))
        turns, shifts = poses[:, :3, :3].swapaxes(1, 2), poses[:, :3, 3]
        positions = (np.reshape([stay.place.position for stay in stays], (-1, 1, 3)) @ turns)[:, 0] + shifts
        self._positions[rows] = positions
        for stay, position, turn, shift in zip(stays, positions, turns, shifts):
            stay.place = Place(position, stay.place.extent, stay.place.weight)
            if stay.surface is not None:  # a new array, since the old one has been reported
                stay.surface = np.hstack([stay.surface[:, :3] @ turn + shift, stay.surface[:, 3:]])

    def _index(self, row: int, embedding: Array, position: Array) -> None:
        self._sum += embedding - self._embeddings[row]
        self._embeddings[row], self._positions[row] = embedding, position


def _united(spans: list[list[float]]) -> list[list[float]]:
    united: list[list[float]] = []
    for start, end in sorted(spans):
        if united and start <= united[-1][1]:
            united[-1][1] = max(united[-1][1], end)
        else:
            united.append([start, end])
    return united
