"""Where the camera has been, and the coarse depth map that it saw from there. Goals are chosen on these."""

import sqlite3
from dataclasses import astuple, dataclass

import numpy as np

from egomem_ros.geometry import Array, Intrinsics, lengths
from egomem_ros.records import SECOND_NS, Percept, Thumbnail
from egomem_ros.store import key_frames
from egomem_ros.store.key_frames import KeyFrames
from egomem_ros.store.schema import pack_array

SIDE = 40  # pixels along a depth map's longer side, at most
DEPTH_UNIT = 0.02  # metres; a byte holds up to 5.1 m, and what lies further off is stored as unknown
STEP, TURN = 0.3, np.cos(np.radians(20))  # two viewpoints that differ by less are alike
REFRESH_NS = 60 * SECOND_NS  # of a camera that stands still
MOST, MOST_PER_MB = 3000, 30  # viewpoints; with their key frames they take about 5% of a small budget
_POSES = (
    f"SELECT viewpoints.id, viewpoints.pose, key_frames.pose, viewpoints.stamp_ns FROM viewpoints {key_frames.JOIN}"
)


@dataclass(frozen=True)
class Viewpoints:
    """Those of one map, the oldest first."""

    ids: Array
    poses: Array

    @classmethod
    def read(cls, db: sqlite3.Connection, map_number: int) -> "Viewpoints":
        rows = db.execute(
            f"{_POSES} WHERE map = ? AND key_frames.pose IS NOT NULL ORDER BY 1", (map_number,)
        ).fetchall()
        relative, anchors = (key_frames.stacked([row[column] for row in rows], 4, 4) for column in (1, 2))
        return cls(np.array([row[0] for row in rows], int), anchors @ relative)


def coarse(thumbnail: Thumbnail) -> Thumbnail:
    """Returns as much of a thumbnail as the memory keeps."""
    k = thumbnail.intrinsics
    step = -(-max(k.width, k.height) // SIDE)
    kept = np.s_[step // 2 :: step, step // 2 :: step]
    colour, centre = thumbnail.colour[kept], ((each - step // 2) / step for each in (k.cx, k.cy))
    intrinsics = Intrinsics(colour.shape[1], colour.shape[0], k.fx / step, k.fy / step, *centre)
    return Thumbnail(intrinsics, colour, None if thumbnail.depth is None else thumbnail.depth[kept])


def write(db: sqlite3.Connection, percept: Percept, frames: KeyFrames, budget_mb: float) -> None:
    """Stores a frame's viewpoint in place of those like it, unless the camera has only just stored one such."""
    if percept.thumbnail is None or percept.pose is None or _repeats(db, percept, percept.pose, frames.session_id):
        return
    anchor = frames.at(frames.session_id, percept.stamp_ns, percept.pose)
    if anchor.pose is None:
        return
    known = Viewpoints.read(db, db.execute(f"SELECT {key_frames.CURRENT_MAP}").fetchone()[0])
    db.executemany("DELETE FROM viewpoints WHERE id = ?", known.ids[_alike(known.poses, percept.pose), None].tolist())
    row = percept.camera, percept.stamp_ns, anchor.key_frame_id, anchor.pack_pose(percept.pose)
    added = db.execute("INSERT INTO viewpoints VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
    if (small := coarse(percept.thumbnail)).depth is not None:
        units = np.rint(small.depth / DEPTH_UNIT)
        depth = np.where(units < 256, units, 0).astype(np.uint8).tobytes()
        db.execute(
            "INSERT INTO depth_maps VALUES (?, ?, ?)", (added, pack_array(np.array(astuple(small.intrinsics))), depth)
        )
    most = min(MOST, int(MOST_PER_MB * budget_mb))
    db.execute(
        "DELETE FROM viewpoints WHERE id <= (SELECT id FROM viewpoints ORDER BY 1 DESC LIMIT 1 OFFSET ?)", (most,)
    )


def depth_map(db: sqlite3.Connection, viewpoint_id: int) -> tuple[Intrinsics, Array] | None:
    """The depth is in metres, and 0 where it is unknown."""
    if not (row := db.execute("SELECT * FROM depth_maps WHERE viewpoint_id = ?", (int(viewpoint_id),)).fetchone()):
        return None
    width, height, *pinhole = np.frombuffer(row["pinhole"], "<f8").tolist()
    depth = np.frombuffer(row["depth"], np.uint8).reshape(int(height), int(width)) * np.float32(DEPTH_UNIT)
    return Intrinsics(int(width), int(height), *pinhole), depth


def last(db: sqlite3.Connection) -> tuple[Array, int, bool] | None:
    """Returns the last pose of this mapping session, its stamp, and whether no other camera has been heard lately."""
    rows = db.execute(
        f"""SELECT viewpoints.*, key_frames.pose AS anchor FROM (SELECT * FROM viewpoints ORDER BY id DESC LIMIT 20)
        AS viewpoints {key_frames.JOIN} WHERE session_id = (SELECT max(id) FROM sessions) ORDER BY viewpoints.id DESC"""
    ).fetchall()
    if not rows or (pose := key_frames.Anchor.of(rows[0]).camera_pose(rows[0]["pose"])) is None:
        return None
    return pose, rows[0]["stamp_ns"], len({row["camera"] for row in rows}) == 1


def _repeats(db: sqlite3.Connection, percept: Percept, pose: Array, session_id: int) -> bool:
    query = f"{_POSES} WHERE camera = ? AND session_id = ? AND key_frames.pose IS NOT NULL ORDER BY 1 DESC LIMIT 1"
    if not (last := db.execute(query, (percept.camera, session_id)).fetchone()):
        return False
    relative, anchor = key_frames.stacked(last[1:3], 4, 4)
    return bool(abs(percept.stamp_ns - last[3]) < REFRESH_NS and _alike(anchor @ relative, pose))


def _alike(poses: Array, pose: Array) -> Array:
    alike: Array = (lengths(poses[..., :3, 3] - pose[:3, 3]) < STEP) & (poses[..., :3, 2] @ pose[:3, 2] > TURN)
    return alike
