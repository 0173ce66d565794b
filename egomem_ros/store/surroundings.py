"""The wider pictures that a stay's best views keep for the text model."""

import sqlite3
from collections.abc import Collection

import numpy as np

from egomem_ros.store import catalogue, key_frames
from egomem_ros.store.hiding import UNTRACKED_NS
from egomem_ros.store.key_frames import Anchor

KEPT = 3  # of each stay
NEAR = 1.0  # metres


def add(db: sqlite3.Connection, stay_id: int, view_id: int, jpeg: bytes) -> None:
    db.execute("INSERT INTO surroundings VALUES (?, ?)", (view_id, jpeg))
    db.execute(
        f"""DELETE FROM surroundings WHERE view_id IN (SELECT id FROM views JOIN surroundings ON view_id = id
        WHERE stay_id = ? ORDER BY {catalogue.VIEW_QUALITY} DESC, id LIMIT -1 OFFSET {KEPT})""",
        (stay_id,),
    )


def erase_around(db: sqlite3.Connection, object_id: int, ticks: Collection[int]) -> None:
    """Erases all that may show an object, with their embeddings. `ticks` are of the frames that look at its places.

    Where it lies in them is not known. So they go for every stay that was in view with it or its place, or lay near.
    """
    together = db.execute(
        """SELECT other.stay_id FROM stays JOIN appearances AS own ON own.stay_id = stays.id
        JOIN appearances AS other USING (camera) WHERE object_id = :id
        AND other.start_ns - :margin <= own.end_ns AND own.start_ns - :margin <= other.end_ns
        UNION SELECT stay_id FROM shown WHERE tick IN (SELECT value FROM json_each(:ticks))""",
        {"id": object_id, "margin": UNTRACKED_NS, "ticks": str(list(ticks))},
    )
    stay_ids = str([*(row[0] for row in together), *_stays_near(db, object_id)])
    views = "FROM surroundings JOIN views ON id = view_id WHERE stay_id IN (SELECT value FROM json_each(?))"
    owners = f"SELECT object_id FROM stays WHERE id IN (SELECT stay_id {views})"
    db.execute(f"DELETE FROM text_embeddings WHERE object_id IN ({owners})", (stay_ids,))
    for table in ("text_views", "surroundings"):
        db.execute(f"DELETE FROM {table} WHERE view_id IN (SELECT id {views})", (stay_ids,))


def _stays_near(db: sqlite3.Connection, object_id: int) -> list[int]:
    """Maps are not told apart, as two may be of one place."""
    rows = db.execute(f"SELECT stays.id, object_id, position, {key_frames.COLUMNS} FROM stays {key_frames.JOIN}")
    placed = [(row, point) for row in rows if (point := Anchor.of(row).points(row["position"])) is not None]
    own = np.reshape([point for row, point in placed if row["object_id"] == object_id], (-1, 3))
    return [row[0] for row, point in placed if (np.linalg.norm(own - point, axis=1) < NEAR).any()]
