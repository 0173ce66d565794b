"""Reads the tables: by object, by time, by place and by name."""

import sqlite3

import numpy as np

from egomem_ros.geometry import Array, Box
from egomem_ros.queries import Match
from egomem_ros.records import Event, EventKind, Status
from egomem_ros.store.appearances import LASTING_NS
from egomem_ros.store.errors import UnknownObjectError
from egomem_ros.store.schema import unpack_place

END_OF_TIME = 2**63 - 1
BEST_VIEW = "ORDER BY relevance * pixels * (1 + 2 * whole) * (0.5 + sharpness) DESC, id LIMIT 1"


def resolve(db: sqlite3.Connection, object_id: int) -> int | None:
    """Follows a merge. Returns None for a forgotten object."""
    if not 0 < object_id < END_OF_TIME:
        return None
    retired = db.execute("SELECT survivor FROM retired WHERE id = ?", (int(object_id),)).fetchone()
    return retired[0] if retired else int(object_id)


def known(db: sqlite3.Connection, given_id: int) -> int:
    object_id = resolve(db, given_id)
    if not object_id or not db.execute("SELECT 1 FROM objects WHERE id = ?", (object_id,)).fetchone():
        raise UnknownObjectError(given_id)
    return object_id


def recent_ids(db: sqlite3.Connection) -> list[int]:
    """Returns every object's id, the last seen first."""
    rows = db.execute(
        "SELECT objects.id FROM objects JOIN appearances ON appearances.id = latest ORDER BY tick DESC, 1"
    )
    return [row[0] for row in rows]


def ids_seen_by(db: sqlite3.Connection, stamp_ns: int) -> list[int]:
    return [row[0] for row in db.execute("SELECT DISTINCT object_id FROM appearances WHERE start_ns <= ?", (stamp_ns,))]


def ids_named(db: sqlite3.Connection, text: str) -> list[int]:
    """Case and spacing do not matter, nor does a leading "my" or "the"."""

    def key(name: str) -> list[str]:
        words = name.casefold().split()
        return words[1:] if len(words) > 1 and words[0] in ("my", "the") else words

    rows = db.execute(
        """SELECT objects.id, name FROM objects INDEXED BY named_objects JOIN appearances ON appearances.id = latest
        WHERE name != '' ORDER BY tick DESC"""
    )
    return [object_id for object_id, name in rows if key(name) == key(text)]


def ids_near(db: sqlite3.Connection, point: Array, radius: float, as_of_ns: int | None) -> list[int]:
    """Returns the objects within the radius, the nearest first; given a time, all that ever were."""
    if as_of_ns is None:
        places = """SELECT object_id, position FROM objects JOIN appearances ON appearances.id = latest, about
            WHERE position IS NOT NULL AND frame_id = world_frame"""
    else:
        places = """SELECT object_id, position FROM appearances WHERE position IS NOT NULL
            UNION ALL SELECT object_id, position FROM events WHERE position IS NOT NULL"""
    rows = db.execute(places).fetchall()
    distances = np.linalg.norm(np.frombuffer(b"".join(row[1] for row in rows), "<f8").reshape(-1, 3) - point, axis=1)
    order = np.argsort(distances, kind="stable")
    return list(dict.fromkeys(rows[n][0] for n in order[distances[order] <= radius]))


def boxes_at(db: sqlite3.Connection, stamp_ns: int) -> dict[int, Box]:
    """ESOM's read by time: the box of each object in view then, from the nearest frame that is remembered."""
    rows = db.execute(
        """SELECT object_id, x0, y0, x1, y1, min(abs(stamp_ns - :at)) FROM appearances
        JOIN boxes ON appearance_id = id WHERE :at BETWEEN start_ns AND end_ns GROUP BY object_id""",
        {"at": stamp_ns},
    )
    return {row[0]: _box(row) for row in rows}


def events(db: sqlite3.Connection, object_id: int) -> list[Event]:
    rows = db.execute("SELECT * FROM events WHERE object_id = ? ORDER BY id", (object_id,))
    return [
        Event(EventKind(row["kind"]), row["stamp_ns"], object_id, unpack_place(row["position"]), row["merged_id"])
        for row in rows
    ]


def match(
    db: sqlite3.Connection,
    object_id: int,
    score: float = 1.0,
    as_of_ns: int | None = None,
    pictured: bool = False,
    tracked: bool = True,
) -> Match | None:
    """ESOM's read by object: all that is known of it, or was known at a past time."""
    until = END_OF_TIME if as_of_ns is None else as_of_ns
    rows = db.execute(
        "SELECT * FROM appearances WHERE object_id = ? AND start_ns <= ? ORDER BY tick DESC", (object_id, until)
    ).fetchall()
    if not rows:
        return None
    record = db.execute("SELECT * FROM objects WHERE id = ?", (object_id,)).fetchone()
    latest, last = rows[0], next((row for row in rows if row["clear_ns"] >= LASTING_NS), rows[0])
    status, seen_ns = Status(record["status"]), min(latest["end_ns"], until)
    position, pose = unpack_place(latest["position"]), unpack_place(latest["pose"])
    if as_of_ns is not None:
        status, seen_ns, position = _as_of(events(db, object_id), as_of_ns, latest)
    boxes = db.execute("SELECT * FROM boxes WHERE appearance_id = ? AND stamp_ns <= ?", (last["id"], until))
    picture, picture_box = _picture(db, object_id, last, until) if pictured else (None, None)
    return Match(
        object_id=object_id,
        score=score,
        status=status,
        name=record["name"],
        label=record["label"],
        frame_id=latest["frame_id"],
        position=position,
        extent=unpack_place(latest["extent"]),
        first_seen_ns=record["first_seen_ns"],
        last_seen_ns=seen_ns,
        seen_from=pose,
        goal=None if pose is None else level_goal(pose, position),
        camera=last["camera"],
        image_size=(last["width"], last["height"]),
        track=tuple((row["stamp_ns"], _box(row)) for row in boxes) if tracked else (),
        picture=picture,
        picture_box=picture_box,
    )


def _as_of(history: list[Event], stamp_ns: int, appearance: sqlite3.Row) -> tuple[Status, int, Array | None]:
    """Returns status, time last seen and position. Events fill in for appearances thinned out or not yet over."""
    status, seen_ns = Status.PRESENT, min(appearance["end_ns"], stamp_ns)
    position = unpack_place(appearance["position"])
    moved_later = any(e.kind is EventKind.MOVED and stamp_ns < e.stamp_ns <= appearance["end_ns"] for e in history)
    for event in (event for event in history if event.stamp_ns <= stamp_ns):
        if event.kind in (EventKind.APPEARED, EventKind.MOVED, EventKind.FOUND_AGAIN):
            status = Status.PRESENT
            if event.position is not None and (moved_later or event.stamp_ns > seen_ns):
                position, seen_ns = event.position, max(seen_ns, event.stamp_ns)
        elif event.stamp_ns >= seen_ns and event.kind is not EventKind.MERGED:
            status = Status.PRESENT if event.kind is EventKind.VERIFIED else Status(event.kind.value)
    return status, seen_ns, position


def level_goal(pose: Array, position: Array | None) -> Array:
    """Returns a pose at the camera's place, with z up and x towards the object, or along the view without one."""
    ahead = pose[:3, 2] if position is None else position - pose[:3, 3]
    yaw = np.arctan2(ahead[1], ahead[0])
    goal = np.eye(4)
    goal[:2, :2] = [[np.cos(yaw), -np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]]
    goal[:3, 3] = pose[:3, 3]
    return goal


def best_crop(db: sqlite3.Connection, object_id: int) -> sqlite3.Row | None:
    """Returns `view_id`, `jpeg` and `mask` of the object's largest and clearest view."""
    row: sqlite3.Row | None = db.execute(
        f"SELECT * FROM crops WHERE view_id = (SELECT id FROM views WHERE object_id = ? {BEST_VIEW})",
        (object_id,),
    ).fetchone()
    return row


def _picture(
    db: sqlite3.Connection, object_id: int, appearance: sqlite3.Row, until: int
) -> tuple[bytes | None, Box | None]:
    from egomem_ros.sensors.images import decode_image

    frame = db.execute(
        """SELECT * FROM shown JOIN frames USING (tick) WHERE appearance_id = ? AND stamp_ns <= ?
        ORDER BY tick DESC LIMIT 1""",
        (appearance["id"], until),
    ).fetchone()
    if not (stored := frame or best_crop(db, object_id)):
        return None, None
    height, width = decode_image(stored["jpeg"]).shape[:2]
    if not frame:
        return stored["jpeg"], (0.0, 0.0, float(width), float(height))
    x0, y0, x1, y1 = _box(frame)
    across, down = width / appearance["width"], height / appearance["height"]
    return frame["jpeg"], (x0 * across, y0 * down, x1 * across, y1 * down)


def _box(row: sqlite3.Row) -> Box:
    return row["x0"], row["y0"], row["x1"], row["y1"]
