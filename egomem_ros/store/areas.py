"""Named areas. Their corners are relative to a key frame, so they follow the corrections of the map."""

import sqlite3

import numpy as np

from egomem_ros.geometry import Array, smallest_rectangle, turn
from egomem_ros.queries import Area
from egomem_ros.store import catalogue, key_frames
from egomem_ros.store.errors import QueryError
from egomem_ros.store.key_frames import Anchor, KeyFrames

MAX_AREAS, MAX_CORNERS = 1000, 100
MARGIN = 0.3  # metres
FURTHEST = 1e7  # metres from the origin, which allows for UTM coordinates


def read(db: sqlite3.Connection) -> list[Area]:
    """Returns the areas, the smallest first."""
    found = []
    for row in db.execute(f"SELECT areas.*, {key_frames.COLUMNS} FROM areas {key_frames.JOIN}"):
        if (corners := Anchor.of(row).points(row["corners"], 3)) is not None:
            bottom = float(corners[:, 2].mean())
            heights = None if row["height"] is None else (bottom, bottom + row["height"])
            found.append(Area(row["name"], corners[:, :2], heights, **key_frames.map_of(row)))
    return sorted(found, key=lambda area: (_size(area.corners), area.name))


def named(db: sqlite3.Connection, text: str) -> Area:
    for area in read(db):
        if catalogue.name_key(area.name) == catalogue.name_key(text):
            return area
    raise QueryError(f"there is no area called {text}")


def write(db: sqlite3.Connection, area: Area, now_ns: int) -> None:
    """Puts an area into the current map, in place of any of that name."""
    corners, (bottom, top) = outline(area.corners), area.heights or (0.0, 1.0)
    if not -FURTHEST < bottom < top < FURTHEST:
        raise QueryError("the heights must be two finite numbers, the lower first")
    if not key_frames.world_frame(db):
        raise QueryError("there is no map yet, as no frame has had a pose")
    _delete(db, area.name)
    if db.execute("SELECT count(*) FROM areas").fetchone()[0] >= MAX_AREAS:
        raise QueryError(f"there are {MAX_AREAS} areas already, which is the limit")
    anchor = (frames := KeyFrames(db)).at(frames.session_id, now_ns, None)
    if (packed := anchor.pack_points(np.c_[corners, np.full(len(corners), bottom)])) is None:
        raise QueryError("the poses of the current map have proved wrong")
    height = area.heights and float(top - bottom)
    db.execute("INSERT INTO areas VALUES (?, ?, ?, ?)", (area.name, anchor.key_frame_id, packed, height))


def remove(db: sqlite3.Connection, name: str) -> None:
    if not _delete(db, name):
        raise QueryError(f"there is no area called {name}")


def outline(corners: Array) -> Array:
    """Checks an area's corners, and returns all four of a rectangle that is given by two."""
    corners = np.asarray(corners, float)
    if corners.shape[1:] != (2,) or not 2 <= len(corners) <= MAX_CORNERS or not (np.abs(corners) < FURTHEST).all():
        raise QueryError(f"an area needs from 2 to {MAX_CORNERS} corners, each a finite x and y")
    if len(corners) == 2:
        corners = np.c_[corners[[0, 1, 1, 0], 0], corners[[0, 0, 1, 1], 1]]
    if _size(corners) < 1e-4:
        raise QueryError("the corners must enclose some ground, and go round it in order")
    return corners


def around(positions: Array) -> Array:
    """Returns the corners of the smallest rectangle that reaches a margin beyond some positions."""
    centre, yaw, size = smallest_rectangle(positions[:, :2])
    corners: Array = centre + (np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (size / 2 + MARGIN)) @ turn(yaw).T
    return corners


def _delete(db: sqlite3.Connection, text: str) -> bool:
    names = [
        row for row in db.execute("SELECT name FROM areas") if catalogue.name_key(row[0]) == catalogue.name_key(text)
    ]
    db.executemany("DELETE FROM areas WHERE name = ?", names)
    return bool(names)


def _size(corners: Array) -> float:
    x, y = (corners - corners[0]).T
    return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2
