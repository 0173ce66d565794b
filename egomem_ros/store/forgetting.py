"""Erases an object, and paints it out of the pictures that other objects still need."""

import itertools
import sqlite3
from collections import defaultdict

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.queries import Erasure
from egomem_ros.store import blanking, budget, key_frames, surroundings
from egomem_ros.store.catalogue import END_OF_TIME, box_of
from egomem_ros.store.hiding import UNTRACKED_NS
from egomem_ros.store.key_frames import Anchor
from egomem_ros.store.schema import unpack_array

POSE_ERROR = 0.03  # metres
NEAREST, FURTHEST = 0.05, 10.0  # metres from the camera; further off, a thing is a speck
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_STAYS = "(SELECT id FROM stays WHERE object_id = :id)"


def forget(db: sqlite3.Connection, object_id: int) -> Erasure:
    values = {"id": object_id}
    boxes, unsure = _whereabouts(db, object_id)
    crops = db.execute(f"SELECT count(*) FROM views WHERE stay_id IN {_STAYS}", values).fetchone()[0]
    surroundings.erase_around(db, object_id, [tick for tick in boxes if boxes[tick]])
    trimmed, before = _trim_neighbours(db, object_id), _frame_count(db)
    db.execute(f"DELETE FROM shown WHERE stay_id IN {_STAYS}", values)
    db.execute("DELETE FROM frames WHERE tick NOT IN (SELECT tick FROM shown WHERE appearance_id IS NOT NULL)")
    budget.erase(db, object_id, evicted=False)
    blanked = sum(_blank(db, tick, boxes[tick], tick in unsure) for tick in sorted({*boxes, *unsure}))
    return Erasure(object_id, crops, before - _frame_count(db), blanked, trimmed)


def _frame_count(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM frames").fetchone()[0])


def _whereabouts(db: sqlite3.Connection, object_id: int) -> tuple[dict[int, list[Array]], set[int]]:
    """Returns the object's boxes by frame, and the frames that may show it in a place that is not known."""
    values, boxes = {"id": object_id, "margin": UNTRACKED_NS}, defaultdict(list)
    for row in db.execute(f"SELECT * FROM shown WHERE stay_id IN {_STAYS}", values):
        boxes[row["tick"]].append(np.array(box_of(row)))
    around = db.execute(
        f"""SELECT frames.tick, stay_id FROM frames JOIN appearances USING (camera) WHERE stay_id IN {_STAYS}
        AND stamp_ns BETWEEN start_ns - :margin AND end_ns + :margin""",
        values,
    ).fetchall()
    tracked, projected = set(boxes), _project_places(db, object_id, around, boxes)
    return boxes, {tick for tick, stay_id in around if tick not in tracked and tick not in projected[stay_id]}


def _project_places(
    db: sqlite3.Connection, object_id: int, around: list[sqlite3.Row], boxes: dict[int, list[Array]]
) -> dict[int, set[int]]:
    """Adds a box to each frame that looks at a place where the thing lay. Returns, by stay, the frames so judged."""
    frames = db.execute(
        f"""SELECT tick, projection, {key_frames.COLUMNS} FROM frames {key_frames.JOIN}
        WHERE projection IS NOT NULL AND pose IS NOT NULL"""
    ).fetchall()
    ticks = np.array([row["tick"] for row in frames], int)
    projections = key_frames.stacked([row["projection"] for row in frames], 3, 4) @ np.linalg.inv(
        key_frames.stacked([row["anchor"] for row in frames], 4, 4)
    )
    stays = db.execute(
        f"""SELECT stays.*, (SELECT max(tick) FROM appearances WHERE stay_id = stays.id) AS last_tick,
        {key_frames.COLUMNS} FROM stays {key_frames.JOIN} WHERE object_id = ? ORDER BY last_tick""",
        (object_id,),
    ).fetchall()
    # It came to a place after it was last seen at the one before, and had left when it was last seen at the next.
    bounds, judged = [0, *(row["last_tick"] or 0 for row in stays), END_OF_TIME], defaultdict(set)
    for stay, after, until in zip(stays, bounds, bounds[2:]):
        then = (after < ticks) & (ticks <= until) | np.isin(
            ticks, [tick for tick, each in around if each == stay["id"]]
        )
        seen = db.execute(
            f"SELECT position, extent, {key_frames.COLUMNS} FROM appearances {key_frames.JOIN} WHERE stay_id = ?",
            (stay["id"],),
        )
        for place in () if stay["carried"] else (stay, *seen):
            centre, extent = Anchor.of(place).points(place["position"]), unpack_array(place["extent"])
            if centre is not None and extent is not None:
                chosen = then & np.array([_in_one_map(row, place) for row in frames], bool)
                judged[stay["id"]].update(ticks[chosen].tolist())
                for tick, box in zip(ticks[chosen].tolist(), _project(projections[chosen], centre, extent)):
                    boxes[tick] += [box] if box is not None else []
    return judged


def _in_one_map(a: sqlite3.Row, b: sqlite3.Row) -> bool:
    return bool(a["map"] == b["map"] or (a["map_id"] and (a["map_id"], a["frame_id"]) == (b["map_id"], b["frame_id"])))


def _project(projections: Array, centre: Array, extent: Array) -> list[Array | None]:
    """Returns a place's box in each frame, or None if the place is behind the camera or far from it."""
    corners = np.c_[centre + _CORNERS * (extent / 2 + POSE_ERROR), np.ones(len(_CORNERS))]
    rays = projections @ corners.T
    pixels = rays[:, :2] / np.maximum(rays[:, 2:], NEAREST)
    ahead = (rays[:, 2].max(axis=1) > NEAREST) & (rays[:, 2].min(axis=1) < FURTHEST)
    return [box if visible else None for box, visible in zip(np.c_[pixels.min(axis=2), pixels.max(axis=2)], ahead)]


def _blank(db: sqlite3.Connection, tick: int, boxes: list[Array], anywhere: bool) -> bool:
    """Where the thing may be anywhere, only the other objects' boxes are left. Says whether the frame has changed."""
    size = db.execute(
        "SELECT width, height FROM shown JOIN appearances ON id = appearance_id WHERE shown.tick = ?", (tick,)
    ).fetchone()
    boxes = [box for box in boxes if size and (box[2:] > 0).all() and (box[:2] < tuple(size)).all()]
    if not size or not (boxes or anywhere):
        return False
    jpeg = db.execute("SELECT jpeg FROM frames WHERE tick = ?", (tick,)).fetchone()[0]
    if boxes:
        jpeg = blanking.blank(jpeg, tuple(size), boxes)
    if anywhere:
        others = [np.array(box_of(row)) for row in db.execute("SELECT * FROM shown WHERE tick = ?", (tick,))]
        jpeg = blanking.blank(jpeg, tuple(size), others, all_but=True)
    db.execute("UPDATE frames SET jpeg = ? WHERE tick = ?", (jpeg, tick))
    return True


def _trim_neighbours(db: sqlite3.Connection, object_id: int) -> int:
    """The crops of things whose boxes ever met this one's may show a piece of it."""
    rows = db.execute(
        f"""SELECT crops.* FROM crops JOIN views ON id = view_id WHERE stay_id IN (
        SELECT other.stay_id FROM appearances AS own CROSS JOIN appearances AS other
        WHERE own.stay_id IN {_STAYS} AND other.stay_id NOT IN {_STAYS} AND other.camera = own.camera
        AND other.start_ns <= own.end_ns AND own.start_ns <= other.end_ns
        AND EXISTS (SELECT 1 FROM boxes AS a JOIN boxes AS b USING (stamp_ns)
        WHERE a.appearance_id = own.id AND b.appearance_id = other.id
        AND a.x0 < b.x1 AND b.x0 < a.x1 AND a.y0 < b.y1 AND b.y0 < a.y1))""",
        {"id": object_id},
    ).fetchall()
    trimmed = [(blanking.trim(row["jpeg"], row["mask"]), row["view_id"]) for row in rows]
    db.executemany("UPDATE crops SET jpeg = ? WHERE view_id = ?", trimmed)
    return len(rows)
