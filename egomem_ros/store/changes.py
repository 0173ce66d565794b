"""What has changed since a time, from the objects' histories."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from egomem_ros.queries import Change, PastEvent, share_a_map
from egomem_ros.records import EventKind
from egomem_ros.store import catalogue, history, key_frames

ELSEWHERE = 0.25  # metres: a thing that is found again further than this from its empty place has been moved
UNMOVED = 0.05  # metres: a shorter move was from a place that has since been parted from the object
_LEAVING = EventKind.MISSING, EventKind.PICKED_UP
_Step = tuple[PastEvent, PastEvent | None, PastEvent | None]  # an event, the place left and the place come to


def since(db: sqlite3.Connection, stamp_ns: int) -> list[Change]:
    """Returns the changes from a time on, oldest first."""
    query = f"""SELECT DISTINCT object_id FROM events JOIN stays ON stays.id = stay_id
        WHERE stamp_ns >= ? AND object_id NOT IN {catalogue.IGNORED}"""
    found = [each for (object_id,) in db.execute(query, (stamp_ns,)).fetchall() for each in of_object(db, object_id)]
    recent = (change for change in found if change.event.stamp_ns >= stamp_ns)
    return sorted(recent, key=lambda change: (change.event.stamp_ns, change.event.object_id))


def of_object(db: sqlite3.Connection, object_id: int) -> list[Change]:
    name, label = catalogue.called(db, object_id)
    return [Change(event, name, label, left, at) for event, left, at in _steps(_settled(db, object_id))]


def _settled(db: sqlite3.Connection, object_id: int) -> list[PastEvent]:
    """A move can be told while the thing is still on its way, so a stay's last one leads to where it lies now."""
    events = history.read(db, object_id)
    for stay_id, number in {each.stay_id: n for n, each in enumerate(events) if each.kind is EventKind.MOVED}.items():
        query = f"SELECT position, {key_frames.COLUMNS} FROM stays {key_frames.JOIN} WHERE stays.id = ?"
        stay = db.execute(query, (stay_id,)).fetchone()
        position = key_frames.Anchor.of(stay).points(stay["position"])
        later = (each for each in events[number + 1 :] if each.stay_id == stay_id)
        if position is not None and not any(each.kind in _LEAVING for each in later):
            events[number] = replace(events[number], position=position, **key_frames.map_of(stay))
    return events


def _steps(events: Sequence[PastEvent]) -> Iterator[_Step]:
    """Leaves out what the tracker has since taken back: the appearing of an id that was merged, and its old place."""
    place: PastEvent | None = None
    carry: PastEvent | None = None
    for event in events:
        kind = event.kind
        if kind is EventKind.HISTORY_LOST:
            yield event, None, None
        elif kind is EventKind.TURNED_UP:
            yield event, None, event
            continue
        elif kind is EventKind.APPEARED and place is None:
            yield event, None, event
        elif kind is EventKind.MISSING and (place is None or event.stay_id >= place.stay_id):
            yield event, event, None
        elif kind is EventKind.MOVED and place and place.kind is not EventKind.MISSING and _gap(place, event) < UNMOVED:
            pass
        elif kind in (EventKind.MOVED, EventKind.FOUND_AGAIN):
            moved = kind is EventKind.MOVED or (place is not None and _gap(place, event) > ELSEWHERE)
            yield replace(event, kind=EventKind.MOVED) if moved else event, place, event
        else:
            carry = {EventKind.PICKED_UP: event, EventKind.PUT_DOWN: None}.get(kind, carry)
            continue
        place, carry = event, None
    if carry:
        yield carry, carry if carry.position is not None else place, None


def _gap(a: PastEvent, b: PastEvent) -> float:
    """Returns the metres between two places; NaN if they cannot be compared."""
    if a.position is None or b.position is None or not share_a_map(a, b):
        return np.nan
    return float(np.linalg.norm(a.position - b.position))
