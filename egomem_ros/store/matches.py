"""ESOM's read by object: all that is known of one, or was known at a past time."""

import dataclasses
import sqlite3
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from egomem_ros.geometry import Array, Box, level_pose
from egomem_ros.goals.boxes import upright_box
from egomem_ros.queries import Area, GoalSource, Match, Shape
from egomem_ros.records import Event, EventKind, Status
from egomem_ros.store import history, key_frames
from egomem_ros.store.appearances import GAP_NS, LASTING_NS
from egomem_ros.store.catalogue import END_OF_TIME, best_crop, box_of, is_in_map_of, text_label
from egomem_ros.store.errors import LostHistoryError
from egomem_ros.store.key_frames import Anchor
from egomem_ros.store.schema import unpack_array


@dataclasses.dataclass(frozen=True)
class Reading:
    """How objects are read."""

    as_of_ns: int | None = None
    pictured: bool = False
    tracked: bool = True
    areas: Sequence[Area] = ()
    boxed: bool = True
    shaped: bool = False


def match(
    db: sqlite3.Connection, object_id: int, reading: Reading, only: Collection[int] | None = None
) -> Match | None:
    """With `only`, the object is read as if it had no other stays. Raises LostHistoryError."""
    until = END_OF_TIME if reading.as_of_ns is None else reading.as_of_ns
    query = f"SELECT stays.*, {key_frames.COLUMNS} FROM stays {key_frames.JOIN} WHERE object_id = ? ORDER BY stays.id"
    stays = {row["id"]: row for row in db.execute(query, (object_id,)) if only is None or row["id"] in only}
    rows = db.execute(
        f"""SELECT appearances.*, {key_frames.COLUMNS} FROM appearances {key_frames.JOIN}
        WHERE stay_id IN (SELECT value FROM json_each(?)) AND start_ns <= ? ORDER BY tick DESC, stay_id DESC""",
        (str(list(stays)), until),
    ).fetchall()
    if not rows:
        return None
    sighted = [row for row in rows if not row["told"]] or rows
    stay, last = stays[rows[0]["stay_id"]], _last_appearance(sighted)
    place = rows[0] if reading.as_of_ns is not None and rows[0]["position"] else stay
    status, seen_ns, position = status_of(stay), rows[0]["end_ns"], Anchor.of(place).points(place["position"])
    if reading.as_of_ns is not None:
        status, seen_ns, position = _as_of(history.read(db, object_id), reading.as_of_ns, rows[0], position)
        if stay["carried"]:  # only the end of a carry has a stored place
            status, position = status_of(stay), position if rows[0]["end_ns"] <= until else None
    pose = next((Anchor.of(row).camera_pose(row["pose"]) for row in sighted if row["map"] == place["map"]), None)
    picture, picture_box = _picture(db, object_id, last, until) if reading.pictured else (None, None)
    extent = None if position is None else unpack_array(place["extent"])
    surface = Anchor.of(stay).points(stay["surface"], 6) if reading.boxed and place is stay else None
    goal = None if pose is None or rows[0]["told"] else _from_viewpoint(pose, position)
    return Match(
        object_id=object_id,
        score=1.0,
        status=status,
        name=_latest_text(stays.values(), "name"),
        label=_latest_text(stays.values(), "label") or text_label(db, object_id),
        position=position,
        extent=extent,
        first_seen_ns=next(iter(stays.values()))["first_seen_ns"],
        last_seen_ns=seen_ns,
        seen_from=pose,
        goal=goal,
        goal_source=None if goal is None else GoalSource.VIEWPOINT,
        box=upright_box(position, extent, surface)
        if reading.boxed and position is not None and extent is not None
        else None,
        shape=_shape(db, object_id, surface) if reading.shaped else None,
        camera=last[-1]["camera"],
        image_size=(last[-1]["width"], last[-1]["height"]),
        track=_track(db, last, until) if reading.tracked else (),
        picture=picture,
        picture_box=picture_box,
        in_hand=bool(stay["carried"]),
        picked_up_ns=_picked_up_ns(db, stay, stays, until),
        told=bool(rows[0]["told"]),
        ignored=any(row["ignored"] for row in stays.values()),
        areas=()
        if position is None
        else tuple(
            each.name
            for each in reading.areas
            if each.may_hold(position) and is_in_map_of(each, place) and each.holds(position)
        ),
        **key_frames.map_of(place),
    )


def _picked_up_ns(
    db: sqlite3.Connection, stay: sqlite3.Row, stays: Mapping[int, sqlite3.Row], until: int
) -> int | None:
    """Returns the start of the carry that a stay is, or that it follows."""
    carry = stay if stay["carried"] else stays.get(stay["parent_id"])
    if not carry or not carry["carried"]:
        return None
    told = db.execute(
        "SELECT stamp_ns FROM events WHERE stay_id = ? AND kind = 'picked_up' AND stamp_ns <= ? ORDER BY id DESC",
        (carry["id"], until),
    ).fetchone()
    return int(told[0] if told else carry["first_seen_ns"])


def status_of(stay: sqlite3.Row) -> Status:
    if stay["presence"] <= 0 and not stay["carried"]:  # a thing may have been put where it cannot be seen
        return Status.MISSING
    return Status.UNVERIFIED if stay["position"] and stay["anchor"] and not stay["in_current_map"] else Status.PRESENT


def _latest_text(stays: Collection[sqlite3.Row], column: str) -> str:
    return str(next((row[column] for row in reversed(list(stays)) if row[column]), ""))


def _last_appearance(rows: Sequence[sqlite3.Row]) -> list[sqlite3.Row]:
    """Takes rows, the latest first. Returns those of the latest appearance that is more than a glimpse."""
    runs: list[list[sqlite3.Row]] = []
    for row in rows:
        following = next((run for run in runs if _runs_into(row, run[0])), None)
        if following is None:
            runs.append(following := [])
        following.insert(0, row)
    return next((run for run in runs if sum(row["clear_ns"] for row in run) >= LASTING_NS), runs[0])


def _runs_into(row: sqlite3.Row, later: sqlite3.Row) -> bool:
    """An object that is carried off, or followed anew, goes on in another stay without leaving the picture."""
    same_camera = all(row[column] == later[column] for column in ("camera", "width", "height"))
    return bool(
        same_camera
        and row["start_ns"] < later["start_ns"] <= row["end_ns"] + GAP_NS
        and row["end_ns"] < later["end_ns"]
    )


def _track(db: sqlite3.Connection, appearance: Sequence[sqlite3.Row], until: int) -> tuple[tuple[int, Box], ...]:
    query = "SELECT * FROM boxes WHERE appearance_id = ? AND stamp_ns <= ?"
    return tuple(
        sorted((box["stamp_ns"], box_of(box)) for row in appearance for box in db.execute(query, (row["id"], until)))
    )


def _as_of(
    events: Sequence[Event], stamp_ns: int, appearance: sqlite3.Row, position: Array | None
) -> tuple[Status, int, Array | None]:
    """Returns status, time last seen and position. Events fill in for appearances thinned out or not yet over."""
    status, seen_ns = Status.PRESENT, min(appearance["end_ns"], stamp_ns)
    lost = any(each.kind is EventKind.HISTORY_LOST and each.stamp_ns > seen_ns for each in events)
    retold = any(seen_ns < each.stamp_ns <= stamp_ns and each.position is not None for each in events)
    if seen_ns < stamp_ns and lost and not retold:
        raise LostHistoryError(events[0].object_id)
    own = [each for each in events if each.stay_id == appearance["stay_id"]]
    moved_later = any(each.kind is EventKind.MOVED and stamp_ns < each.stamp_ns <= appearance["end_ns"] for each in own)
    for event in (event for event in events if event.stamp_ns <= stamp_ns):
        if event.kind in (EventKind.APPEARED, EventKind.MOVED, EventKind.PUT_DOWN, EventKind.FOUND_AGAIN):
            status = Status.PRESENT
            if event.position is not None and (moved_later or event.stamp_ns > seen_ns):
                position, seen_ns = event.position, max(seen_ns, event.stamp_ns)
        elif event.stamp_ns >= seen_ns and event.kind in _STATUS_AFTER:
            status = _STATUS_AFTER[event.kind]
    return status, seen_ns, position


_STATUS_AFTER = {
    EventKind.MISSING: Status.MISSING,
    EventKind.UNVERIFIED: Status.UNVERIFIED,
    EventKind.VERIFIED: Status.PRESENT,
}


def _from_viewpoint(pose: Array, position: Array | None) -> Array:
    """Returns a level pose at the camera's place that faces the object, or along the view without one."""
    return level_pose(pose[:3, 3], pose[:3, 2] if position is None else position - pose[:3, 3])


def _shape(db: sqlite3.Connection, object_id: int, surface: Array | None) -> Shape:
    crop = best_crop(db, object_id)
    jpeg, mask = (crop["jpeg"], crop["mask"]) if crop else (b"", b"")
    return Shape(jpeg, mask, np.zeros((0, 6)) if surface is None else surface)


def _picture(
    db: sqlite3.Connection, object_id: int, appearance: Sequence[sqlite3.Row], until: int
) -> tuple[bytes | None, Box | None]:
    from egomem_ros.sensors.images import decode_image

    frame = db.execute(
        f"""SELECT * FROM shown JOIN frames USING (tick) WHERE stamp_ns <= ?
        AND appearance_id IN ({", ".join(str(row["id"]) for row in appearance)}) ORDER BY tick DESC LIMIT 1""",
        (until,),
    ).fetchone()
    if not (stored := frame or best_crop(db, object_id)):
        return None, None
    height, width = decode_image(stored["jpeg"]).shape[:2]
    if not frame:
        return stored["jpeg"], (0.0, 0.0, float(width), float(height))
    x0, y0, x1, y1 = box_of(frame)
    across, down = width / appearance[-1]["width"], height / appearance[-1]["height"]
    return frame["jpeg"], (x0 * across, y0 * down, x1 * across, y1 * down)
