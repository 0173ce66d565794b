"""All tracks, in flat arrays, and what has been said of them.

A row is an object's stay at one place. When an object turns up elsewhere, its id passes to a new row, the heir. The
old row lingers without an id until its place is seen empty, since what turned up may have been only a twin.
"""

import math
from collections import deque
from typing import Any

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import Event, EventKind
from egomem_ros.tracking.arrays import grown
from egomem_ros.tracking.runs import LEAST_MOVE, Place, Run

SURFACE_POINTS = 24
NO_ROW = -1
KEPT_WEIGHT = 3.0  # the errors of one run's measurements are alike, so a long run is worth only a few
NEIGHBOURS = 0.6  # metres; objects further apart are told apart by when they were seen

_BLANK: dict[str, Any] = {
    "live": False,
    "ids": 0,
    "heir": NO_ROW,
    "position": np.full(3, np.nan),
    "extent": np.full(3, np.nan),
    "weight": 0.0,
    "origin": 0,
    "born": -math.inf,
    "seen": -math.inf,
    "stamp_ns": 0,
    "box": np.zeros(4),
    "mark": 0,
    "missing": False,
    "unverified": False,
    "told": np.full(3, np.nan),
    "surface": np.full((SURFACE_POINTS, 3), np.nan),
    "surface_colours": np.full((SURFACE_POINTS, 3), np.nan, np.float32),
    "emptiness": 0.0,
    "unfound": 0.0,
    "displaced": False,
    "intact": -math.inf,
}


class Tracks:
    live: Array
    ids: Array  # 0 until the row is reported, and again once it has an heir
    heir: Array
    position: Array
    extent: Array
    weight: Array
    origin: Array  # 0 for today's world origin; rows of an earlier one, which are unverified, share a number
    born: Array  # when the object was first seen, on the tracker's clock
    seen: Array  # when the last run that has been settled ended
    stamp_ns: Array  # of the same moment
    box: Array
    mark: Array  # a checksum of its last view
    missing: Array  # this, `unverified` and `told` are what the events have said, and pass on with the id
    unverified: Array
    told: Array  # the position that the last event gave
    surface: Array
    surface_colours: Array
    emptiness: Array  # seconds of thumbnails that showed the place empty
    unfound: Array  # searches that had the place in view and did not find the object
    displaced: Array  # something that looks different has been seen in its place
    intact: Array  # when a thumbnail last showed the object's surface

    def __init__(self, next_id: int = 1) -> None:
        for name, blank in _BLANK.items():
            setattr(self, name, np.array([blank] * 16))
        self.size = 0  # no row beyond it is in use
        self.runs: dict[tuple[str, int], Run] = {}  # by camera and perception's number
        self.next_id = next_id
        self.aliases: dict[int, int] = {}
        self.now, self.now_ns = 0.0, 0
        self.events: list[Event] = []
        self.has_depth = True
        self.reseen: deque[tuple[int, Array, Array]] = deque(maxlen=12)  # an origin, and a position in it and today's
        self.together: dict[int, set[int]] = {}  # neighbours that were seen at once, and so are not one object
        self.young: set[int] = set()  # rows that may turn out to continue an older one
        self._free: list[int] = []

    def add(self, born: float) -> int:
        row = self._free.pop() if self._free else self.size
        self.size = max(self.size, row + 1)
        if self.size > len(self.live):
            for name, blank in _BLANK.items():
                setattr(self, name, grown(getattr(self, name), self.size, blank))
        self.live[row], self.born[row], self.seen[row] = True, born, born
        return row

    def remove(self, row: int) -> None:
        for other in self.together.pop(row, ()):
            self.together[other].discard(row)
        for run in self.runs.values():
            if run.predecessor == row:  # the link stands, and the run's row is the old object now
                run.predecessor, run.founder = NO_ROW, False
            if run.row == row:
                run.row, run.founder = NO_ROW, False
        self.young.discard(row)
        self.heir[self.heir == row] = NO_ROW
        for name, blank in _BLANK.items():
            getattr(self, name)[row] = blank
        self._free.append(row)

    def fold(self, row: int, into: int) -> None:
        """Gives `into` the id, the measurements and the runs of `row`, which is at the same place."""
        self.pass_id(row, into)
        self.heir[self.heir == row] = into
        earlier, later = sorted((row, into), key=lambda each: self.seen[each])
        self.put(into, self.place(earlier).then(self.place(later)))
        for run in self.runs.values():
            if run.row == row:
                run.row, run.founder, run.predecessor, run.stale = into, False, NO_ROW, True

    def note_neighbours(self, run: Run) -> None:
        for other in self.runs.values():
            at_once = other.camera == run.camera and other.seen == run.seen and other.row not in (run.row, NO_ROW)
            if at_once and not math.dist(run.measured.position, other.measured.position) > NEIGHBOURS:
                self.together.setdefault(run.row, set()).add(other.row)
                self.together.setdefault(other.row, set()).add(run.row)

    def place(self, row: int) -> Place:
        return Place(self.position[row].copy(), self.extent[row].copy(), float(self.weight[row]))

    def put(self, row: int, place: Place) -> None:
        if math.dist(self.position[row], place.position) > place.radius / 2:
            self.surface[row] = np.nan
        self.position[row], self.extent[row], self.weight[row] = (
            place.position,
            place.extent,
            min(place.weight, KEPT_WEIGHT),
        )

    def move(self, rows: Array, poses: Array) -> None:
        """Re-anchors each row by its own transform."""
        for points in (self.position[:, None], self.told[:, None], self.surface):
            points[rows] = points[rows] @ poses[:, :3, :3].swapaxes(1, 2) + poses[:, None, :3, 3]

    def estimate(self, run: Run) -> Place:
        """Returns where the run's object is, from the run and from earlier ones at this place."""
        if run.stale:
            afresh = run.founder or run.first_place.weight or self.origin[run.row]
            run.estimate, run.stale = run.place if afresh else self.place(run.row).then(run.place), False
            if run.founder and run.place.weight:  # so that other runs can find the new row
                self.put(run.row, run.place)
        return run.estimate

    def settle(self, run: Run) -> None:
        """Writes what the run has measured into its row."""
        row, place = run.row, self.estimate(run)
        if place.weight:
            if self.origin[row]:
                self.reseen.append((self.origin[row], self.position[row].copy(), place.position))
            self.put(row, place)
            self.origin[row] = 0
        if run.signature:
            # The fused place has less pose error than this run's, so the surface goes there with it.
            self.surface[row] = run.signature[0] + np.nan_to_num(place.position - run.place.position)
            self.surface_colours[row], run.signature = run.signature[1], None
        self.seen[row], self.stamp_ns[row], self.box[row] = run.seen, run.stamp_ns, run.observation.box
        self.emptiness[row] = self.unfound[row] = self.displaced[row] = 0
        run.place, run.first_place = Place(), Place()

    def held(self, camera: str | None = None) -> list[int]:
        """Returns the rows that a camera, or any, is following."""
        return [run.row for run in self.runs.values() if run.row >= 0 and camera in (None, run.camera)]

    def resolve(self, object_id: int) -> int:
        """Returns the row of an id, or of the id that it was merged into."""
        while object_id in self.aliases:
            object_id = self.aliases[object_id]
        rows = np.flatnonzero(self.ids == object_id)
        return int(rows[0]) if object_id > 0 and len(rows) else NO_ROW

    def announce(self, kind: EventKind, row: int, position: Array | None = None) -> None:
        """Adds an event, by default at the row's own position. A row without an id is nobody's concern."""
        self.told[row] = self.position[row] if position is None else position
        if self.ids[row]:
            where = None if math.isnan(self.told[row, 0]) else self.told[row].copy()
            self.events.append(Event(kind, self.now_ns, int(self.ids[row]), where))

    def pass_id(self, giver: int, taker: int) -> None:
        """Moves an id, with what was said of it. If the taker has one too, they merge and the older survives."""
        ids = sorted(int(self.ids[row]) for row in (giver, taker) if self.ids[row])
        if len(ids) == 2:
            self.aliases[ids[1]] = ids[0]
            self.events.append(Event(EventKind.MERGED, self.now_ns, ids[0], None, ids[1]))
        if ids and ids[0] == self.ids[giver]:
            for column in (self.ids, self.told, self.missing, self.unverified):
                column[taker] = column[giver]
        self.ids[giver] = 0
        self.born[taker] = min(self.born[taker], self.born[giver])

    def publish(self, row: int, place: Place, resting: bool = True) -> None:
        """Says what has changed for an object that is seen at `place`."""
        if not self.ids[row]:
            self.ids[row], self.next_id = self.next_id, self.next_id + 1
            self.announce(EventKind.APPEARED, row, place.position)
        elif self.missing[row]:
            self.announce(EventKind.FOUND_AGAIN, row, place.position)
        elif self.unverified[row]:
            if not place.weight:
                return
            self.announce(EventKind.VERIFIED, row, place.position)
        elif math.isnan(self.told[row, 0]):
            self.told[row] = place.position
        elif resting and (gap := math.dist(self.told[row], place.position)) > LEAST_MOVE and gap > place.radius:
            self.announce(EventKind.MOVED, row, place.position)
        self.missing[row] = self.unverified[row] = False
