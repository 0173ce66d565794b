"""What lies behind the things on the current map: the room as the camera has seen it, and the camera's path."""

import math
import sqlite3

import cv2
import numpy as np

from egomem_ros.geometry import Array, lengths, transform
from egomem_ros.store import key_frames, viewpoints
from egomem_ros.store.viewpoints import Viewpoints
from egomem_ros.views.page.entries import Entry, data_url

MOST_VIEWPOINTS, MOST_CELLS, LEAST_CELL = 600, 400, 0.08  # cells along a side; metres
PATH_POSES, LONGEST_STEP = 300, 0.8  # metres
HEIGHTS, OPACITIES = (0.15, 0.4, 2.0), (20, 60, 130)  # above the lowest ground; what is higher counts as ceiling
GREY = 150, 135, 125  # blue, green and red; it shows on a light page and on a dark one


def path(db: sqlite3.Connection) -> Entry:
    """Returns the camera's latest places in unbroken stretches, and its heading at the last, anticlockwise from x."""
    poses = _viewpoints(db).poses[-PATH_POSES:]
    if not len(poses):
        return {"stretches": []}
    places = poses[:, :2, 3]
    stretches = np.split(places.round(2), np.flatnonzero(lengths(np.diff(places, axis=0)) > LONGEST_STEP) + 1)
    return {"stretches": [each.tolist() for each in stretches], "heading": math.atan2(*poses[-1, 1::-1, 2])}


def relief(db: sqlite3.Connection) -> Entry:
    """Returns the room from above as a PNG, the stronger the higher, and its bounds. Without depth, it is empty."""
    known = _viewpoints(db)
    step = len(known.ids) // MOST_VIEWPOINTS + 1
    points = np.vstack(
        [np.empty((0, 3)), *(_points(db, *each) for each in zip(known.ids[::step], known.poses[::step]))]
    )
    if not len(points):
        return {}
    heights = points[:, 2] - np.quantile(points[:, 2], 0.01)
    flat, heights = points[heights < HEIGHTS[-1], :2], heights[heights < HEIGHTS[-1]]
    cell = max(float(np.ptp(flat, axis=0).max()) / MOST_CELLS, LEAST_CELL)
    cells = np.floor(flat / cell).astype(int)
    low, high = cells.min(axis=0) - 1, cells.max(axis=0) + 2
    opacity = np.zeros((high - low)[::-1], np.uint8)
    np.maximum.at(opacity, tuple((cells - low).T[::-1]), np.interp(heights, HEIGHTS, OPACITIES).astype(np.uint8))
    closed = cv2.morphologyEx(opacity, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))  # far points lie cells apart
    png = cv2.imencode(".png", np.dstack([np.full((*closed.shape, 3), GREY, np.uint8), closed[::-1]]))[1].tobytes()
    bounds = [*(low * cell).tolist(), *(high * cell).tolist()]
    return {"bounds": bounds, "picture": data_url(png, "png")}


def _viewpoints(db: sqlite3.Connection) -> Viewpoints:
    return Viewpoints.read(db, db.execute(f"SELECT {key_frames.CURRENT_MAP}").fetchone()[0])


def _points(db: sqlite3.Connection, viewpoint_id: int, pose: Array) -> Array:
    if not (stored := viewpoints.depth_map(db, viewpoint_id)):
        return np.empty((0, 3))
    camera, depth = stored
    rows, columns = np.nonzero(depth)
    return transform(pose, camera.unproject(columns, rows, depth[rows, columns]))
