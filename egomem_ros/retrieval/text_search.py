"""Finds objects by a description. From the first such query on, their crops are indexed in the background."""

import sqlite3
import threading
from collections.abc import Collection
from contextlib import closing, nullcontext

import numpy as np

from egomem_ros.errors import EgomemError
from egomem_ros.geometry import Array
from egomem_ros.networks.photo_scorer import sigmoid
from egomem_ros.retrieval.index import SHORTLIST, Index
from egomem_ros.retrieval.worker import Worker
from egomem_ros.settings import Settings
from egomem_ros.store import catalogue
from egomem_ros.store.database import Database
from egomem_ros.store.schema import pack_vector

# From a logistic regression on simulated views of named things. A vague crop resembles every text, so a share of its
# likeness to "object" is taken off.
VAGUENESS, EVEN_ODDS, STEEPNESS = 0.6, 0.065, 90
NEARNESS = 0.5  # set by hand: of two that fit, people more likely mean the one that the camera came close to
POLL_SECONDS = 0.5
BATCH = 8  # objects indexed before the newest are looked for again
_UNINDEXED = """objects.id NOT IN (SELECT object_id FROM text_embeddings)
    AND EXISTS (SELECT 1 FROM stays JOIN summaries ON stay_id = stays.id WHERE stays.object_id = objects.id)"""


class TextSearch:
    def __init__(self, settings: Settings, copy: Database | None = None) -> None:
        """The index is kept in the memory file, or else in a `copy` of it."""
        self.copy = copy
        self.failure: Exception | None = None
        self.caught_up = False  # every object from before the first query is indexed
        self._settings = settings
        self._index = Index("text_embeddings", "object_id", lambda vectors: vectors)
        self._closing = threading.Event()
        self._texts, self._crops = Worker("TextEncoder", 0), Worker("CropEncoder", 15)
        self._crops_loaded = False
        self._any_object: Array = np.zeros(0)
        self.loaded = False
        self._thread = threading.Thread(target=self._run, name="text-index", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._texts.close()
        self._crops.close()
        self._thread.join()

    def embed(self, text: str) -> Array:
        try:
            return np.asarray(self._texts(text) - VAGUENESS * self._any_object)
        except EgomemError as error:
            self.failure = error
            raise

    def rank(
        self, db: sqlite3.Connection, text: Array, among: Collection[int] | None, most: int
    ) -> list[tuple[int, float]]:
        """Returns stays and scores, best first."""
        self._index.refresh(db)
        ids, likeness = (values[: most + SHORTLIST] for values in self._index.search(text[None], among))
        largest = "SELECT stays.id, max(pixels) FROM stays LEFT JOIN views ON stay_id = stays.id WHERE object_id = ?"
        rows = [db.execute(largest, (n,)).fetchone() for n in ids.tolist()]
        pixels = np.clip([row[1] or 0 for row in rows], 500, 16_000)
        scores = sigmoid(STEEPNESS * (likeness - EVEN_ODDS) + NEARNESS * np.log(pixels / 3000))
        return sorted(zip((row[0] for row in rows), scores.tolist()), key=lambda pair: -pair[1])

    @staticmethod
    def waiting(db: sqlite3.Connection) -> int:
        """Returns how many objects have a view and are not indexed."""
        return int(db.execute(f"SELECT count(*) FROM objects WHERE {_UNINDEXED}").fetchone()[0])

    def _run(self) -> None:
        try:
            with nullcontext(self.copy) if self.copy else closing(Database(self._settings.memory.path)) as database:
                self._texts.load(self._settings)
                self._any_object = self._texts("object")
                self._adopt_model(database)
                self._index_all(database)
        except Exception as error:  # or queries would be "still indexing" for ever
            self.failure = error

    def _adopt_model(self, database: Database) -> None:
        """Embeddings of another model are dropped, never compared."""
        model = self._settings.memory.text_model
        with database.transaction() as db:
            stored = db.execute("SELECT text_model FROM about").fetchone()[0]
        if stored != model:
            with database.transaction(write=True) as db:
                db.execute("DELETE FROM text_embeddings")
                db.execute("UPDATE about SET text_model = ?", (model,))

    def _index_all(self, database: Database) -> None:
        with database.transaction() as db:
            backlog = set(_unindexed(db))
            self._index.refresh(db)
        self.caught_up, self.loaded = not backlog, True
        revision = 0
        while not self._closing.is_set():
            with database.transaction() as db:
                due = _unindexed(db) if self.waiting(db) else []
                backlog &= set(due)
                self.caught_up = not backlog
                if not due:
                    due, revision = _outdated(db, revision)
            for object_id in due[:BATCH]:
                self._index_one(database, object_id)
            if not due:
                self._closing.wait(POLL_SECONDS)

    def _index_one(self, database: Database, object_id: int) -> None:
        if not self._crops_loaded:
            self._crops.load(self._settings)
            self._crops_loaded = True
        with database.transaction() as db:
            crop = catalogue.best_crop(db, object_id)
        if crop:
            vector = pack_vector(self._crops(crop["jpeg"]))
            with database.transaction(write=True) as db:
                db.execute(
                    """INSERT OR REPLACE INTO text_embeddings
                    SELECT NULL, id, (SELECT max(revision) FROM summaries), '', ? FROM objects WHERE id = ?""",
                    (vector, object_id),
                )


def _unindexed(db: sqlite3.Connection) -> list[int]:
    """Returns the last seen first."""
    rows = db.execute(
        f"""SELECT objects.id FROM objects LEFT JOIN appearances ON appearances.id = latest WHERE {_UNINDEXED}
        ORDER BY tick DESC"""
    )
    return [row[0] for row in rows]


def _outdated(db: sqlite3.Connection, revision: int) -> tuple[list[int], int]:
    """Returns some objects that have got a better view since a revision of the summaries, and how far it looked."""
    rows = db.execute(
        """SELECT summaries.revision, object_id FROM summaries JOIN stays ON stays.id = stay_id
        JOIN text_embeddings USING (object_id) WHERE summaries.revision > ?
        AND summaries.revision > summarised
        ORDER BY 1 LIMIT ?""",
        (revision, BATCH),
    ).fetchall()
    if not rows:
        return [], db.execute("SELECT coalesce(max(revision), 0) FROM summaries").fetchone()[0]
    return [row[1] for row in rows], rows[-1][0]
