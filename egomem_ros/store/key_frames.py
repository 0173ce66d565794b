"""Key frames, mapping sessions and maps. Places are relative to key frames, so a correction edits only those."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from egomem_ros.geometry import Array, invert, transform
from egomem_ros.records import SECOND_NS, Revision, Session
from egomem_ros.store.schema import pack_array, unpack_array

PERIOD_NS = SECOND_NS // 2  # what is seen within this time shares a key frame
CURRENT_MAP = "(SELECT map FROM sessions ORDER BY id DESC LIMIT 1)"
# Follows a table that has `key_frame_id`, and brings the columns that `Anchor.of` reads.
JOIN = """LEFT JOIN key_frames ON key_frames.id = key_frame_id LEFT JOIN sessions ON sessions.id = session_id
    LEFT JOIN maps ON maps.id = sessions.map"""
# A map of the current one's name counts as current, also while the tracker keeps the two apart.
COLUMNS = f"""key_frames.pose AS anchor, map, map_id, frame_id, (map = {CURRENT_MAP} OR (map_id != ''
    AND (map_id, frame_id) = (SELECT map_id, frame_id FROM maps WHERE id = {CURRENT_MAP}))) AS in_current_map"""


@dataclass(frozen=True)
class Anchor:
    """A key frame's pose. Without one, nothing that is relative to it has a position."""

    pose: Array | None
    key_frame_id: int = 0

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Anchor":
        return cls(unpack_array(row["anchor"], 4))

    def pack_points(self, points: Array | None) -> bytes | None:
        """Takes a point, or rows that begin with one, in the map."""
        return None if self.pose is None or points is None else pack_array(_moved(invert(self.pose), points))

    def points(self, blob: bytes | None, *row: int) -> Array | None:
        points = unpack_array(blob, *row)
        return None if self.pose is None or points is None else _moved(self.pose, points)

    def pack_pose(self, pose: Array | None) -> bytes | None:
        return None if self.pose is None or pose is None else pack_array(invert(self.pose) @ pose)

    def pack_projection(self, projection: Array | None, pose: Array | None) -> bytes | None:
        """Takes a camera's 3x3 projection and its pose in the map."""
        if self.pose is None or pose is None or projection is None:
            return None
        return pack_array(projection @ (invert(pose) @ self.pose)[:3])

    def camera_pose(self, blob: bytes | None) -> Array | None:
        pose = unpack_array(blob, 4)
        return None if self.pose is None or pose is None else self.pose @ pose


def map_of(row: sqlite3.Row) -> dict[str, Any]:
    """Takes a row with `COLUMNS`, and returns the fields by which an answer tells its map."""
    return {
        "frame_id": row["frame_id"] or "",
        "map_number": row["map"] or 0,
        "map_id": row["map_id"] or "",
        "in_current_map": bool(row["in_current_map"]),
    }


def _moved(pose: Array, points: Array) -> Array:
    return np.concatenate([transform(pose, points[..., :3]), points[..., 3:]], axis=-1)


class KeyFrames:
    """Serves one transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._anchors: dict[tuple[int, int], Anchor] = {}
        self.session_id: int = db.execute("SELECT coalesce(max(id), 0) FROM sessions").fetchone()[0]

    def at(self, session_id: int, stamp_ns: int, pose: Array | None) -> Anchor:
        """Returns the key frame of a moment. A new one gets the camera's pose, though any would serve."""
        key = session_id, stamp_ns // PERIOD_NS * PERIOD_NS + PERIOD_NS // 2
        if key not in self._anchors:
            new = pack_array(np.eye(4) if pose is None else pose)
            self._db.execute("INSERT OR IGNORE INTO key_frames VALUES (NULL, ?, ?, ?)", (*key, new))
            row = self._db.execute(
                "SELECT id, pose FROM key_frames WHERE session_id = ? AND stamp_ns = ?", key
            ).fetchone()
            self._anchors[key] = Anchor(unpack_array(row["pose"], 4), row["id"])
        return self._anchors[key]

    def write_sessions(self, sessions: Sequence[Session]) -> None:
        for each in sessions:
            self._db.execute("REPLACE INTO maps VALUES (?, ?, ?)", (each.map_number, each.map_id, each.frame_id))
            self._db.execute("REPLACE INTO sessions VALUES (?, ?)", (each.session_id, each.map_number))
            self.session_id = max(self.session_id, each.session_id)

    def revise(self, revision: Revision) -> None:
        self._anchors.clear()
        for session_id in revision.session_ids:
            query = "SELECT id, stamp_ns, pose FROM key_frames WHERE session_id = ? AND pose IS NOT NULL"
            if rows := self._db.execute(query, (session_id,)).fetchall():
                ids, stamps, blobs = zip(*rows)
                correction = revision.correction
                poses = correction.at(np.array(stamps)) @ stacked(blobs, 4, 4) if correction else [None] * len(ids)
                self._db.executemany("UPDATE key_frames SET pose = ? WHERE id = ?", zip(map(pack_array, poses), ids))


def stacked(blobs: Sequence[bytes], *shape: int) -> Array:
    return np.frombuffer(b"".join(blobs), "<f8").reshape(-1, *shape)


def positions(rows: Sequence[sqlite3.Row]) -> Array:
    """Takes rows that each have a `position` and an `anchor`, and returns those positions in their maps."""
    local, poses = stacked([row["position"] for row in rows], 3, 1), stacked([row["anchor"] for row in rows], 4, 4)
    placed: Array = (poses[:, :3, :3] @ local)[..., 0] + poses[:, :3, 3]
    return placed


def sessions(db: sqlite3.Connection) -> tuple[Session, ...]:
    rows = db.execute("SELECT sessions.id, map, map_id, frame_id FROM sessions JOIN maps ON maps.id = map ORDER BY 1")
    return tuple(Session(*row) for row in rows)


def world_frame(db: sqlite3.Connection) -> str:
    return str(db.execute(f"SELECT coalesce((SELECT frame_id FROM maps WHERE id = {CURRENT_MAP}), '')").fetchone()[0])


def prune(db: sqlite3.Connection) -> None:
    """Drops the key frames, sessions and maps that nothing refers to any more."""
    tables = "stays", "appearances", "events", "frames", "areas", "viewpoints"
    used = " UNION ALL ".join(f"SELECT coalesce(key_frame_id, 0) FROM {name}" for name in tables)
    db.execute(f"DELETE FROM key_frames WHERE id NOT IN ({used})")
    db.execute(
        "DELETE FROM sessions WHERE id NOT IN (SELECT session_id FROM key_frames UNION SELECT max(id) FROM sessions)"
    )
    db.execute("DELETE FROM maps WHERE id NOT IN (SELECT map FROM sessions)")
