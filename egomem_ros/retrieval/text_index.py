"""Keeps, for each object, the text model's embedding of its best views, and its label."""

import sqlite3
import zlib
from collections.abc import Callable, Sequence

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.crops import SURROUNDINGS, square_around
from egomem_ros.retrieval.text_scores import Judge
from egomem_ros.retrieval.vocabulary import read_vocabulary
from egomem_ros.sensors.images import decode_image
from egomem_ros.settings import Settings
from egomem_ros.store import catalogue, key_frames
from egomem_ros.store.blanking import GREY
from egomem_ros.store.database import Database
from egomem_ros.store.key_frames import Anchor
from egomem_ros.store.links import DOUBTFUL
from egomem_ros.store.schema import pack_vector, unpack_array, unpack_vectors

VIEWS = 4  # of an object
SAME_PLACE = 0.1  # metres
OBLONG = 0.8  # a box's shorter side over its longer
_SUMMARIES = "summaries JOIN stays ON stays.id = summaries.stay_id"
_UNINDEXED = f"""objects.id NOT IN (SELECT object_id FROM text_embeddings)
    AND EXISTS (SELECT 1 FROM {_SUMMARIES} WHERE stays.object_id = objects.id)"""


def count_unindexed(db: sqlite3.Connection) -> int:
    """Returns how many objects have a view and are not indexed."""
    if db.execute("SELECT (SELECT count(*) FROM objects) = (SELECT count(*) FROM text_embeddings)").fetchone()[0]:
        return 0
    return int(db.execute(f"SELECT count(*) FROM objects WHERE {_UNINDEXED}").fetchone()[0])


def unindexed(db: sqlite3.Connection) -> list[int]:
    """Returns the last seen first."""
    query = f"SELECT objects.id FROM objects LEFT JOIN appearances ON appearances.id = latest WHERE {_UNINDEXED}"
    return [row[0] for row in db.execute(f"{query} ORDER BY tick DESC")] if count_unindexed(db) else []


def outdated(db: sqlite3.Connection, since: int) -> tuple[list[int], int]:
    """Returns the objects whose views have changed since a revision of the summaries, and the latest revision."""
    rows = db.execute(
        f"""SELECT DISTINCT object_id FROM {_SUMMARIES} JOIN text_embeddings USING (object_id)
        WHERE summaries.revision > ? AND summaries.revision > summarised""",
        (since,),
    ).fetchall()
    return [row[0] for row in rows], db.execute("SELECT coalesce(max(revision), 0) FROM summaries").fetchone()[0]


def maker(settings: Settings) -> str:
    """Names what an index is made with: the model, and a checksum of the vocabulary."""
    kinds = read_vocabulary(settings.memory.vocabulary)
    return f"{settings.memory.text_model} {zlib.crc32(repr(kinds).encode()):08x}"


def made_by(db: sqlite3.Connection) -> str:
    return str(db.execute("SELECT text_model FROM about").fetchone()[0])


def same_model(one: str, other: str) -> bool:
    """Takes two makers."""
    return one.rpartition(" ")[0] == other.rpartition(" ")[0]


def adopt(database: Database, ours: str) -> None:
    """Drops the embeddings of another model, and the labels from another vocabulary."""
    with database.transaction() as db:
        stored = made_by(db)
    if stored != ours:
        with database.transaction(write=True) as db:
            db.execute("DELETE FROM text_embeddings")
            db.execute("DELETE FROM text_views WHERE ?", (not same_model(stored, ours),))
            db.execute("UPDATE about SET text_model = ?", (ours,))


def update(database: Database, object_id: int, embed: Callable[[list[Array]], Array], judge: Judge) -> None:
    """Embeds those of an object's best views that are new, and sums them up. The writer goes on meanwhile."""
    with database.transaction() as db:
        new = {view["id"]: _stored(db, view["id"]) for view in best_views(db, object_id) if not view["embedding"]}
        squares = {view_id: _framed(*stored) for view_id, stored in new.items() if stored}
    vectors = {view_id: pack_vector(embed(each)) for view_id, each in squares.items()}
    with database.transaction(write=True) as db:
        # `forget` may have erased a part of a picture by now.
        db.executemany(
            "REPLACE INTO text_views VALUES (?, ?)",
            [row for row in vectors.items() if _stored(db, row[0]) == new[row[0]]],
        )
        views = best_views(db, object_id)
        if views and views[0]["embedding"]:
            embedded = [view for view in views if view["embedding"]]
            pixels = [view["pixels"] for view in embedded]
            vector = judge.looks(embeddings_of(embedded), pixels, _from_last_place(embedded), _size(db, object_id))
            latest = f"SELECT max(revision) FROM {_SUMMARIES} WHERE object_id = ?"
            summarised = db.execute(latest, (object_id,)).fetchone()[0] if embedded == views else 0
            values = object_id, summarised, judge.label(vector), pack_vector(vector)
            db.execute("REPLACE INTO text_embeddings VALUES (NULL, ?, ?, ?, ?)", values)


def best_views(db: sqlite3.Connection, object_id: int) -> list[sqlite3.Row]:
    """Returns the best view of the stay last seen, and then the object's best others, each with any embedding."""
    rows = db.execute(
        f"""SELECT views.id, stay_id, pixels, text_views.vector AS embedding, position, probability,
        {key_frames.COLUMNS} FROM stays {key_frames.JOIN}
        JOIN views ON stay_id = stays.id LEFT JOIN text_views ON view_id = views.id WHERE object_id = ?
        ORDER BY views.id NOT IN (SELECT view_id FROM surroundings), {catalogue.VIEW_QUALITY} DESC, views.id""",
        (object_id,),
    ).fetchall()
    latest = catalogue.latest_stay(db, object_id) if rows else 0
    first = [row for row in rows if row["stay_id"] == latest][:1]
    return [*first, *(row for row in rows if row not in first)][:VIEWS]


def embeddings_of(views: Sequence[sqlite3.Row]) -> Array:
    return unpack_vectors([view["embedding"] for view in views])


def _from_last_place(views: Sequence[sqlite3.Row]) -> Array:
    """Tells which views are of the first one's stay, or of one in the same place whose link is in no doubt."""
    last, *_ = places = [Anchor.of(view).points(view["position"]) for view in views]
    return np.array(
        [
            view["stay_id"] == views[0]["stay_id"]
            or (
                min(view["probability"], views[0]["probability"]) > DOUBTFUL
                and place is not None
                and last is not None
                and np.linalg.norm(place - last) < SAME_PLACE
            )
            for view, place in zip(views, places)
        ]
    )


def _size(db: sqlite3.Connection, object_id: int) -> float:
    rows = db.execute("SELECT extent FROM stays WHERE object_id = ? AND extent IS NOT NULL", (object_id,))
    sizes = [extent.max() for (blob,) in rows if (extent := unpack_array(blob)) is not None]
    return float(np.median(sizes)) if sizes else 0.0


def _stored(db: sqlite3.Connection, view_id: int) -> tuple[bytes, bytes | None] | None:
    query = "SELECT crops.jpeg, surroundings.jpeg FROM crops LEFT JOIN surroundings USING (view_id) WHERE view_id = ?"
    row = db.execute(query, (view_id,)).fetchone()
    return (row[0], row[1]) if row else None


def _framed(crop: bytes, surroundings: bytes | None) -> list[Array]:
    """A view without surroundings has its crop, on grey."""
    rgb = decode_image(crop)
    box = 0, 0, *rgb.shape[1::-1]
    return framings(decode_image(surroundings) if surroundings else square_around(rgb, box)[0], box)


def framings(square: Array, box: Sequence[int]) -> list[Array]:
    """Returns a box's surroundings and, if it is oblong, a copy without what lies far from it, such as neighbours."""
    sides = np.subtract(box[2:], box[:2])
    x, y = (len(square) * (1 - sides / sides.max()) / SURROUNDINGS / 2).round().astype(int)
    near, inside = np.full_like(square, GREY), np.s_[y : len(square) - y, x : len(square) - x]
    near[inside] = square[inside]
    return [square, near] if sides.min() < OBLONG * sides.max() else [square]
