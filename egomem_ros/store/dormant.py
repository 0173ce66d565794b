"""The objects that the tracker has not been told of, so that its start and its RAM do not grow with the memory.

It starts with the last seen. Another is woken when the camera comes near its place, when something like it appears, or
when a user corrects it.
"""

import sqlite3
from collections.abc import Collection, Iterator

import numpy as np

from egomem_ros.geometry import Array, lengths, normalised
from egomem_ros.records import REID_SIZE, SECOND_NS, EventKind, Notice, Percept, TrackUpdate
from egomem_ros.store import key_frames
from egomem_ros.store.recall import recall
from egomem_ros.store.schema import unpack_vectors

AWAKE = 3000  # objects that the tracker starts with
PERIOD_NS = SECOND_NS // 4
REACH = 6.0  # metres from the camera
STRIDE = 1.0  # metres that the camera goes until they are looked for again
MOST_NEAR, MOST_ALIKE = 500, 3  # that are woken at once; the latter for each new object
LEAST_SIMILARITY = 0.5


class Dormant:
    """An object stays dormant until the tracker has reported it, so a notice that is lost is made up for."""

    def __init__(self, db: sqlite3.Connection) -> None:
        rows = db.execute("SELECT objects.id FROM objects LEFT JOIN appearances a ON a.id = latest ORDER BY -tick")
        self.awake: list[int] = [row[0] for row in rows.fetchmany(AWAKE)]
        self.ids: set[int] = {row[0] for row in rows}
        self._places: tuple[Array, Array] | None = None  # object ids, and their positions in the current map
        self._looks: tuple[Array, Array] | None = None  # object ids, and their re-identification embeddings
        self._searched_at: Array | None = None
        self._new: list[int] = []
        self._called: set[int] = set()
        self._woken_ns = 0

    def note(self, update: TrackUpdate) -> bool:
        """Tells whether it is time to call `wake`. That goes by the camera's clock, so that a replay repeats."""
        if not self.ids:
            return False
        self.ids -= {state.object_id for state in update.stays}
        self._new += [each.object_id for each in update.events if each.kind is EventKind.APPEARED]
        if update.revisions or update.sessions:
            self._places = self._searched_at = None
        return abs(update.percept.stamp_ns - self._woken_ns) >= PERIOD_NS

    def call(self, object_ids: Collection[int]) -> None:
        """Has objects woken that may hold dormant stays."""
        self._called.update(object_ids if self.ids else ())

    def wake(self, db: sqlite3.Connection, percept: Percept) -> Notice | None:
        """Call it once the percept's update has been written."""
        wanted = {*self._called, *self._near(db, percept.pose), *self._alike(db, self._new)}
        self._called, self._new, self._woken_ns = set(), [], percept.stamp_ns
        return Notice(woken=recall(db, wanted), woken_ns=percept.stamp_ns) if wanted else None

    def _near(self, db: sqlite3.Connection, pose: Array | None) -> list[int]:
        if pose is None or (self._searched_at is not None and lengths(pose[:3, 3] - self._searched_at) < STRIDE):
            return []
        ids, positions = self._places = self._places or _places(db)
        gaps = lengths(positions - pose[:3, 3])
        within = np.flatnonzero(gaps < REACH)
        near = [each for each in ids[within[gaps[within].argsort()]].tolist() if each in self.ids]
        self._searched_at = None if len(near) > MOST_NEAR else pose[:3, 3]
        return near[:MOST_NEAR]

    def _alike(self, db: sqlite3.Connection, object_ids: Collection[int]) -> Iterator[int]:
        for embedding in _looks(db, object_ids)[1] if object_ids else ():
            ids, embeddings = self._looks = self._looks or _looks(db, self.ids)
            similarities = embeddings @ embedding
            alike = np.flatnonzero(similarities > LEAST_SIMILARITY)
            yield from self.ids.intersection(ids[alike[(-similarities[alike]).argsort()[:MOST_ALIKE]]].tolist())


def _places(db: sqlite3.Connection) -> tuple[Array, Array]:
    rows = db.execute(
        f"""SELECT object_id, position, {key_frames.COLUMNS} FROM stays {key_frames.JOIN}
        WHERE position IS NOT NULL AND pose IS NOT NULL AND presence > 0 AND in_current_map"""
    ).fetchall()
    return np.array([row[0] for row in rows], np.int64), key_frames.positions(rows)


def _looks(db: sqlite3.Connection, object_ids: Collection[int]) -> tuple[Array, Array]:
    """The re-identification embedding ends each summary, at two bytes a number."""
    rows = db.execute(
        """SELECT object_id, substr(vector, ?) FROM summaries JOIN stays ON stays.id = stay_id
        WHERE object_id IN (SELECT value FROM json_each(?))""",
        (-2 * REID_SIZE, str(list(object_ids))),
    ).fetchall()
    vectors = unpack_vectors([row[1] for row in rows]) if rows else np.zeros((0, REID_SIZE), np.float32)
    return np.array([row[0] for row in rows], np.int64), normalised(vectors)
