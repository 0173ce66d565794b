"""Reads a little of every object at once, and the newest part of the memory, for a page that shows it live."""

import sqlite3
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array, Box
from egomem_ros.queries import Change
from egomem_ros.records import EventKind, Status
from egomem_ros.store import catalogue, changes, key_frames, matches

RECENT_ROWS = 50  # of frames, in which each camera's newest is looked for


@dataclass(frozen=True)
class Overview:
    """Columns with a row for each object, the last seen first."""

    ids: Array
    names: list[str]
    labels: list[str]
    statuses: list[Status]
    in_hand: Array
    ignored: Array
    positions: Array  # NaN where it is unknown
    maps: Array  # 0 for the current map
    map_ids: dict[int, str]
    last_seen_ns: int


@dataclass(frozen=True)
class CameraView:
    """The newest stored frame of a camera."""

    camera: str
    tick: int
    stamp_ns: int
    image_size: tuple[int, int]
    boxes: dict[int, Box]  # by object id


def read(db: sqlite3.Connection) -> Overview:
    rows = db.execute(
        f"""SELECT objects.id, end_ns, presence, carried, stays.position, {key_frames.COLUMNS} FROM objects
        JOIN (SELECT id, stay_id, tick, end_ns FROM appearances) AS last ON last.id = latest
        JOIN stays ON stays.id = stay_id {key_frames.JOIN} ORDER BY tick DESC, 1"""
    ).fetchall()
    ids = [row[0] for row in rows]
    names, labels = (
        dict(db.execute(f"SELECT object_id, {column} FROM stays WHERE {column} != '' ORDER BY id").fetchall())
        for column in ("name", "label")
    )
    labels = dict(db.execute("SELECT object_id, label FROM text_embeddings").fetchall()) | labels
    placed = [n for n, row in enumerate(rows) if row["position"] and row["anchor"]]
    positions = np.full((len(rows), 3), np.nan)
    positions[placed] = key_frames.positions([rows[n] for n in placed])
    return Overview(
        ids=np.array(ids, int),
        names=[names.get(each, "") for each in ids],
        labels=[labels.get(each, "") for each in ids],
        statuses=list(map(matches.status_of, rows)),
        in_hand=np.array([row["carried"] for row in rows], bool),
        ignored=np.isin(ids, [row[0] for row in db.execute(f"SELECT * FROM {catalogue.IGNORED}")]),
        positions=positions,
        maps=np.array([0 if row["in_current_map"] else row["map"] or 0 for row in rows], int),
        map_ids=dict(db.execute("SELECT id, map_id FROM maps").fetchall()),
        last_seen_ns=rows[0]["end_ns"] if rows else 0,
    )


def histories_with_moves(db: sqlite3.Connection) -> dict[int, tuple[int, int]]:
    """Returns the objects that may have moved, each with a value that changes when its moves do."""
    rows = db.execute(
        """SELECT object_id, count(*), max(events.id) FROM events JOIN stays ON stays.id = stay_id
        WHERE kind IN ('moved', 'found_again') GROUP BY object_id"""
    )
    return {object_id: (count, newest) for object_id, count, newest in rows}


def last_move(own: list[Change]) -> Change | None:
    return next((each for each in reversed(own) if each.event.kind is EventKind.MOVED), None)


def newest_changes(db: sqlite3.Connection, since_ns: int, most: int) -> list[Change]:
    """Returns the latest changes, newest first, and reads only as many histories as that takes."""
    found: list[Change] = []
    rows = db.execute(
        f"""SELECT object_id, max(stamp_ns) FROM events JOIN stays ON stays.id = stay_id WHERE stamp_ns >= ?
        AND kind NOT IN ('verified', 'unverified') AND object_id NOT IN {catalogue.IGNORED}
        GROUP BY object_id ORDER BY 2 DESC, 1 DESC""",
        (since_ns,),
    )
    for object_id, stamp_ns in rows.fetchall():
        if len(found) >= most and _order(found[most - 1]) > (stamp_ns, object_id):
            break
        found += [each for each in changes.of_object(db, object_id)[::-1] if each.event.stamp_ns >= since_ns]
        found.sort(key=_order, reverse=True)
    return found[:most]


def _order(change: Change) -> tuple[int, int]:
    return change.event.stamp_ns, change.event.object_id


def camera_views(db: sqlite3.Connection) -> list[CameraView]:
    frames = db.execute(
        """SELECT camera, max(tick), stamp_ns FROM
        (SELECT camera, tick, stamp_ns FROM frames ORDER BY tick DESC LIMIT ?) GROUP BY camera""",
        (RECENT_ROWS,),
    )
    views = []
    for camera, tick, stamp_ns in frames.fetchall():
        shown = db.execute(
            f"""SELECT shown.*, object_id, width, height FROM shown JOIN stays ON stays.id = shown.stay_id
            LEFT JOIN appearances ON appearances.id = appearance_id WHERE shown.tick = ?
            AND object_id NOT IN {catalogue.IGNORED}""",
            (tick,),
        ).fetchall()
        if size := next(((row["width"], row["height"]) for row in shown if row["width"]), None):
            boxes = {row["object_id"]: catalogue.box_of(row) for row in shown}
            views.append(CameraView(camera, tick, stamp_ns, size, boxes))
    return views


def last_seen_by_stay(db: sqlite3.Connection, object_id: int) -> dict[int, int]:
    rows = db.execute(
        """SELECT stay_id, max(end_ns) FROM appearances JOIN stays ON stays.id = stay_id
        WHERE object_id = ? GROUP BY stay_id""",
        (object_id,),
    )
    return dict(rows.fetchall())


def stay_crop(db: sqlite3.Connection, stay_id: int) -> bytes | None:
    query = (
        f"SELECT jpeg FROM crops JOIN views ON id = view_id WHERE stay_id = ? ORDER BY {catalogue.VIEW_QUALITY} DESC"
    )
    row = db.execute(query, (stay_id,)).fetchone()
    return bytes(row[0]) if row else None


def frame(db: sqlite3.Connection, tick: int) -> bytes | None:
    row = db.execute("SELECT jpeg FROM frames WHERE tick = ?", (tick,)).fetchone()
    return bytes(row[0]) if row else None
