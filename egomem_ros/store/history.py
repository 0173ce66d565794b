"""Writes and reads events. Each belongs to a stay, so it follows that stay from one object to another."""

import sqlite3

from egomem_ros.queries import PastEvent
from egomem_ros.records import Event, EventKind
from egomem_ros.store import key_frames
from egomem_ros.store.key_frames import Anchor

MAX_EVENTS = 200  # for each object
MAX_CHECKS = 10  # besides those; every restart brings two, which would otherwise push out the moves
_CHECKS = "('unverified', 'verified')"
_EVENTS = f"""SELECT events.*, (SELECT name FROM stays WHERE id = stay_id AND kind = 'turned_up') AS name,
    {key_frames.COLUMNS} FROM events {key_frames.JOIN}"""
_OF_OBJECT = "FROM events JOIN stays ON stays.id = stay_id WHERE object_id = :object"


def write(db: sqlite3.Connection, event: Event, stay: sqlite3.Row) -> None:
    """`stay` has the columns of its key frame too."""
    if event.kind is EventKind.MISSING:  # it is told again when a later stay is parted from this one
        db.execute(
            "DELETE FROM events WHERE kind = 'missing' AND id = (SELECT max(id) FROM events WHERE stay_id = ?)",
            (stay["id"],),
        )
    place = Anchor.of(stay).pack_points(event.position), stay["key_frame_id"]
    db.execute(
        "INSERT INTO events (stay_id, kind, stamp_ns, other_id, position, key_frame_id) VALUES (?, ?, ?, ?, ?, ?)",
        (stay["id"], event.kind.value, event.stamp_ns, int(event.merged_id or event.parted_id), *place),
    )
    is_check = event.kind in (EventKind.UNVERIFIED, EventKind.VERIFIED)
    surplus = db.execute(
        f"SELECT events.id {_OF_OBJECT} AND (kind IN {_CHECKS}) = :check ORDER BY 1 DESC LIMIT -1 OFFSET :most",
        {"object": stay["object_id"], "check": is_check, "most": MAX_CHECKS if is_check else MAX_EVENTS},
    ).fetchall()
    if surplus and not is_check:  # the newest of those that go is left as a mark of how far the loss reaches
        mark = EventKind.HISTORY_LOST.value, surplus.pop(0)[0]
        db.execute("UPDATE events SET kind = ?, position = NULL, other_id = 0 WHERE id = ?", mark)
    db.executemany("DELETE FROM events WHERE id = ?", surplus)


def undo_arrival(db: sqlite3.Connection, stay_id: int) -> None:
    """Drops what was said because of a link that has been undone."""
    db.execute("DELETE FROM events WHERE stay_id = ? AND kind IN ('moved', 'found_again', 'merged')", (stay_id,))


def read(db: sqlite3.Connection, object_id: int) -> list[PastEvent]:
    """Returns an object's events, oldest first."""
    query = f"{_EVENTS} WHERE stay_id IN (SELECT id FROM stays WHERE object_id = ?) ORDER BY events.id"
    return [_event(row, object_id) for row in db.execute(query, (object_id,))]


def last(db: sqlite3.Connection, count: int) -> list[PastEvent]:
    """Returns the events that were written last."""
    query = "SELECT object_id, events.id FROM events JOIN stays ON stays.id = stay_id ORDER BY 2 DESC LIMIT ?"
    rows = db.execute(query, (count,)).fetchall()[::-1]
    return [_event(db.execute(f"{_EVENTS} WHERE events.id = ?", (n,)).fetchone(), owner) for owner, n in rows]


def _event(row: sqlite3.Row, object_id: int) -> PastEvent:
    kind, position = EventKind(row["kind"]), Anchor.of(row).points(row["position"])
    merged_id, parted_id = (row["other_id"] * (kind is each) for each in (EventKind.MERGED, EventKind.PARTED))
    rest = merged_id, parted_id, row["stay_id"]
    return PastEvent(
        kind, row["stamp_ns"], object_id, position, *rest, name=row["name"] or "", **key_frames.map_of(row)
    )
