"""What a user tells the memory, as changes to stays. The ledger writes them, and the tracker is sent them."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import Event, EventKind, Link, StayState
from egomem_ros.store import catalogue, key_frames
from egomem_ros.store.changes import ELSEWHERE, UNMOVED
from egomem_ros.store.errors import QueryError
from egomem_ros.store.recall import states_of
from egomem_ros.store.schema import unpack_array
from egomem_ros.tracking.objects import SURE

PRESENCE = 3.0  # the log-odds of a user's word that a thing is in a place, or has left it
# A running tracker is ahead of the file, so new ids leave room for those that it may have given meanwhile.
OBJECTS_AHEAD, STAYS_AHEAD = 1000, 1_000_000


@dataclass(frozen=True)
class Amendment:
    object_id: int  # what the user is told
    stays: Sequence[StayState] = ()  # all those of the objects concerned, by rising id
    events: Sequence[Event] = ()


class Corrections:
    """Serves one transaction, and only reads. Each method raises QueryError for what cannot be."""

    def __init__(self, db: sqlite3.Connection, now_ns: int, tracked: bool) -> None:
        self._db, self._now_ns = db, now_ns
        about = db.execute("SELECT * FROM about").fetchone()
        self._new_object_id = about["next_id"] + tracked * OBJECTS_AHEAD
        self._new_stay_id = about["next_stay_id"] + tracked * STAYS_AHEAD

    def merge(self, one_id: int, other_id: int) -> Amendment:
        """Links the later object's first stay to the other's last before it, and fixes all the links of both."""
        if one_id == other_id:
            raise QueryError("give two different ids")
        first, second = sorted(map(self._heeded_stays, (one_id, other_id)), key=lambda stays: stays[0].stay_id)
        object_id, merged_id = sorted((first[0].object_id, second[0].object_id))
        if object_id == merged_id:
            return Amendment(object_id, _amended(_fixed(first)))
        names = [catalogue.called(self._db, each)[0] for each in (object_id, merged_id)]
        if all(names) and catalogue.name_key(names[0]) != catalogue.name_key(names[1]):
            raise QueryError("one is called {} and the other {}; remove a name first".format(*names))
        root = second[0]
        parent = [each for each in first if each.stay_id < root.stay_id][-1]
        stays = sorted([*first, _linked(root, parent.stay_id), *second[1:]], key=lambda each: each.stay_id)
        events = [Event(EventKind.MERGED, self._now_ns, object_id, None, merged_id, stay_id=root.stay_id)]
        latest, before = (self._latest(each) for each in (stays, first))
        if latest.stay_id == root.stay_id and _is_after(root, before) and self._has_moved(before, root.position):
            events.append(self._event(EventKind.MOVED, replace(root, object_id=object_id), self._began_ns(root)))
        return Amendment(object_id, _amended(_fixed([replace(each, object_id=object_id) for each in stays])), events)

    def part(self, given_id: int, at_ns: int | None) -> Amendment:
        """Cuts the link that led to the place seen at a time, or last. The stays that hang from it go with it.

        An id that was merged into another, given without a time, undoes that merge.
        """
        stays = self._stays(given_id)
        arrivals = _arrivals(stays)
        cut = arrivals[(self._latest(stays) if at_ns is None else self._seen_at(stays, at_ns)).stay_id]
        own_stay = catalogue.first_stay(self._db, given_id)
        later = max(own_stay, catalogue.first_stay(self._db, stays[0].object_id))
        if unmerging := at_ns is None and given_id != stays[0].object_id and later != stays[0].stay_id:
            cut = next(each for each in stays if each.stay_id == later)
        children = [
            each for each in stays[1:] if arrivals[each.stay_id] is each and arrivals.get(each.link.stay_id) is cut
        ]
        if cut is stays[0] and not children:
            raise QueryError(f"object {given_id} has been in one place only, so it has no link to part")
        # The first stay has no link of its own, so it is left behind by its children, which remain together.
        root = cut if cut is not stays[0] else children[0]
        relinked = {each.stay_id: _linked(each, root.stay_id) for each in children if cut is stays[0]}
        relinked[root.stay_id] = _linked(root, 0)
        stays, branch = _fixed([relinked.get(each.stay_id, each) for each in stays]), {root.stay_id}
        for each in stays:
            branch.update([each.stay_id] if each.link.stay_id in branch else [])
        sides = [self._with_own_id([each for each in stays if (each.stay_id in branch) == side]) for side in (0, 1)]
        keeper, other = sorted(sides, key=lambda side: side[0].object_id)
        events = [replace(self._event(EventKind.PARTED, keeper[-1], self._now_ns), parted_id=other[0].object_id)]
        if other[0].object_id >= self._new_object_id:
            events.insert(0, self._event(EventKind.APPEARED, other[0], self._began_ns(other[0])))
        stays = sorted(keeper + other, key=lambda each: each.stay_id)
        return Amendment(
            sides[(own_stay if unmerging else cut.stay_id) in branch][0].object_id, _amended(stays), events
        )

    def ignore(self, given_id: int, ignored: bool) -> Amendment:
        stays = self._stays(given_id)
        return Amendment(stays[0].object_id, _amended([replace(each, ignored=ignored) for each in stays]))

    def move(self, given_id: int, position: Array | None, at_ns: int | None) -> Amendment:
        """Adds a stay at a position in the current map; without one, a carry."""
        stays, carried = self._heeded_stays(given_id), position is None
        latest, seen_ns = self._latest(stays), catalogue.last_seen_ns(self._db, stays[0].object_id)
        if at_ns is not None and at_ns < seen_ns:
            raise QueryError(f"object {given_id} has been seen since that time")
        if not carried and not key_frames.world_frame(self._db):
            raise QueryError("there is no map yet, as no frame has had a pose")
        if carried and latest.carried:
            return Amendment(latest.object_id)
        stamp_ns = max(self._now_ns, seen_ns) if at_ns is None else at_ns
        rest = next((each for each in (latest, *stays[::-1]) if not each.carried), latest)
        told = StayState(
            self._new_stay_id,
            latest.object_id,
            key_frames.KeyFrames(self._db).session_id,
            stamp_ns,
            position,
            None if carried else rest.extent,
            PRESENCE,
            Link(latest.stay_id, 1.0),
            spans=np.full((1, 2), self._end_of_spans() + 1e-3),
            carried=carried,
            fixed=True,
        )
        if carried:
            left = latest.position if self._is_in_current_map(latest) else None
            events = [replace(self._event(EventKind.PICKED_UP, told, stamp_ns), position=left)]
        else:
            kinds = [EventKind.PUT_DOWN, *[EventKind.MOVED] * self._has_moved(rest, position)]
            events = [self._event(kind, told, stamp_ns) for kind in kinds]
        stays = [replace(each, presence=-PRESENCE) if each is latest and not each.carried else each for each in stays]
        return Amendment(latest.object_id, _amended([*stays, told]), events)

    def _stays(self, given_id: int) -> list[StayState]:
        return states_of(self._db, [catalogue.known(self._db, given_id)])

    def _heeded_stays(self, given_id: int) -> list[StayState]:
        stays = self._stays(given_id)
        if any(each.ignored for each in stays):
            raise QueryError(f"object {given_id} is ignored; undo that first")
        return stays

    def _latest(self, stays: Sequence[StayState]) -> StayState:
        query = "SELECT coalesce(max(tick), -1), ?1 FROM appearances WHERE stay_id = ?1"
        return max(stays, key=lambda each: tuple(self._db.execute(query, (each.stay_id,)).fetchone()))

    def _seen_at(self, stays: Sequence[StayState], at_ns: int) -> StayState:
        """Returns the stay that was in view nearest to a time."""
        row = self._db.execute(
            """SELECT stay_id FROM appearances JOIN stays ON stays.id = stay_id WHERE object_id = :object
            ORDER BY max(start_ns - :at, :at - end_ns, 0), stay_id DESC""",
            {"object": stays[0].object_id, "at": at_ns},
        ).fetchone()
        return next(each for each in stays if each.stay_id == row[0])

    def _with_own_id(self, stays: Sequence[StayState]) -> list[StayState]:
        """Gives some stays the oldest id that one of them got, or a new one."""
        query = "SELECT min(id) FROM ids WHERE stay_id IN (SELECT value FROM json_each(?))"
        own = self._db.execute(query, (str([each.stay_id for each in stays]),)).fetchone()[0]
        return [replace(each, object_id=own or self._new_object_id) for each in stays]

    def _began_ns(self, stay: StayState) -> int:
        return int(self._db.execute("SELECT first_seen_ns FROM stays WHERE id = ?", (stay.stay_id,)).fetchone()[0])

    def _end_of_spans(self) -> float:
        """Returns how far the tracker's clock has come."""
        ends = unpack_array(b"".join(row[0] for row in self._db.execute("SELECT spans FROM stays WHERE spans != x''")))
        return 0.0 if ends is None else float(ends.max(initial=0))

    def _is_in_current_map(self, stay: StayState) -> bool:
        query = f"SELECT {key_frames.COLUMNS} FROM stays {key_frames.JOIN} WHERE stays.id = ?"
        return bool(self._db.execute(query, (stay.stay_id,)).fetchone()["in_current_map"])

    def _has_moved(self, before: StayState, position: Array | None) -> bool:
        if position is None or before.position is None or before.presence <= 0 or not self._is_in_current_map(before):
            return position is not None
        return bool(np.linalg.norm(before.position - position) > ELSEWHERE)

    @staticmethod
    def _event(kind: EventKind, stay: StayState, stamp_ns: int) -> Event:
        return Event(kind, stamp_ns, stay.object_id, stay.position, stay_id=stay.stay_id)


def _arrivals(stays: Sequence[StayState]) -> dict[int, StayState]:
    """Returns for each stay the one that it merely repeats, as the tracker is about to conclude; or else itself."""
    by_id, arrivals = {each.stay_id: each for each in stays}, dict[int, StayState]()
    for stay in stays:
        parent = by_id.get(stay.link.stay_id)
        repeats = (
            parent is not None
            and parent.presence > 0
            and stay.link.probability >= SURE
            and not (stay.fixed or stay.position is None or parent.position is None)
            and np.allclose(stay.position, parent.position, rtol=0, atol=UNMOVED)
        )
        arrivals[stay.stay_id] = arrivals[stay.link.stay_id] if repeats else stay
    return arrivals


def _is_after(stay: StayState, other: StayState) -> bool:
    """Two that were in view at once are pieces of one thing, which has not moved from the one to the other."""
    return stay.spans is None or other.spans is None or bool(stay.spans.min() > other.spans.max())


def _linked(stay: StayState, parent_id: int) -> StayState:
    return replace(stay, link=Link(parent_id, 1.0), runner_up=Link(), fixed=True)


def _fixed(stays: Sequence[StayState]) -> list[StayState]:
    """An object's first stay remains free to be linked to an earlier object."""
    return [stays[0], *(replace(each, fixed=True, runner_up=Link()) for each in stays[1:])]


def _amended(stays: Sequence[StayState]) -> list[StayState]:
    edition = max(each.edition for each in stays) + 1
    return [replace(each, edition=edition) for each in stays]
