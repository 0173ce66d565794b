"""Finds what lies beside a thing."""

import sqlite3
from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array, lengths
from egomem_ros.queries import Match
from egomem_ros.records import Status
from egomem_ros.store import catalogue, key_frames

BESIDE, SAME_LEVEL = 0.5, 0.25  # metres between two centres, and between their heights
TOO_CLOSE = 0.05  # it may be another piece of the same thing
MOMENTS = 40  # key frames before and after a thing's own; what lies beside it was last seen at about that time
MOST = 1000  # stays that are looked at


def around(db: sqlite3.Connection, landmarks: Sequence[Match], as_of_ns: int | None) -> dict[int, float] | None:
    """Returns the objects beside, in or on some others, the nearest first, with their distances.

    Returns None if none of those is known to be anywhere.
    """
    placed = [each for each in landmarks if each.position is not None and each.status is not Status.MISSING]
    gaps: list[tuple[float, int]] = []
    for each in placed:
        assert each.position is not None
        radius = BESIDE + (0 if each.extent is None else float(each.extent.max()) / 2)
        near = catalogue.ids_near(db, each.position, radius, as_of_ns)
        gaps += [(gap, object_id) for object_id, gap in near.items() if object_id != each.object_id]
    least = {object_id: gap for gap, object_id in sorted(gaps, reverse=True)}
    return dict(sorted(least.items(), key=lambda item: item[1])) if placed else None


class Company:
    """The present things that were last seen at about the same time as another. Serves one state of the file."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._read: dict[tuple[int, int], tuple[list[sqlite3.Row], Array]] = {}

    def places(self, match: Match) -> Array:
        """Returns rows of a centre and an extent."""
        return self._of(match)[1]

    def nearest_known(self, match: Match) -> tuple[str, str] | None:
        """Returns the name and the label of the nearest thing that has either, and is not of the same kind."""
        if match.position is None:
            return None
        rows, places = self._of(match)
        offsets = places[:, :3] - match.position
        gaps = np.where(np.abs(offsets[:, 2]) < SAME_LEVEL, lengths(offsets), np.inf)
        for number in np.argsort(gaps)[: (gaps <= BESIDE).sum()]:
            other_id, stay_id = rows[number][3:]
            name, label = catalogue.called(self._db, other_id)
            is_there = other_id != match.object_id and catalogue.latest_stay(self._db, other_id) == stay_id
            if is_there and gaps[number] > TOO_CLOSE and (name or label not in ("", match.label)):
                return name, label
        return None

    def _of(self, match: Match) -> tuple[list[sqlite3.Row], Array]:
        """The match may be of an earlier state of the file, and its object merged or erased since."""
        query = """SELECT coalesce(max(stays.key_frame_id), 0) FROM objects JOIN appearances ON appearances.id = latest
            JOIN stays ON stays.id = stay_id WHERE objects.id = ?"""
        own = self._db.execute(query, (match.object_id,)).fetchone()[0]
        if (key := (own // MOMENTS * MOMENTS, match.map_number)) not in self._read:
            rows = self._db.execute(
                f"""SELECT position, key_frames.pose AS anchor, extent, object_id, stays.id FROM stays {key_frames.JOIN}
                WHERE key_frame_id BETWEEN ?1 - {MOMENTS} AND ?1 + {2 * MOMENTS} AND map = ?2 AND anchor IS NOT NULL
                AND position IS NOT NULL AND extent IS NOT NULL AND presence > 0 AND NOT carried AND NOT ignored
                LIMIT {MOST}""",
                key,
            ).fetchall()
            self._read[key] = rows, np.c_[key_frames.positions(rows), key_frames.stacked([row[2] for row in rows], 3)]
        return self._read[key]
