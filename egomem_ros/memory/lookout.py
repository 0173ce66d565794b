"""Compares the photos of enrolled things with what the memory has seen."""

import dataclasses
import threading
from typing import TYPE_CHECKING

from egomem_ros.settings import Settings
from egomem_ros.store import embeddings
from egomem_ros.store.database import Database

if TYPE_CHECKING:
    from egomem_ros.retrieval.photo_search import Photo, PhotoSearch

LEAST_SCORE = 0.8  # stricter than for a question: it is asked again after every new view, and a name lasts
PHOTOS_A_ROUND = 8  # they take turns, so that many enrolments do not hold up the frames


class Lookout:
    """It loads its networks only once a thing is awaited. Any thread may call it."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database, self._turn = settings, database, threading.Lock()
        self._search: PhotoSearch | None = None
        self._described: dict[tuple[int, bool], Photo] = {}  # by the photo's id, and whether it is masked
        self._compared: dict[int, int] = {}  # by the photo's id: with which revision of the summaries

    def look(self, most: int | None = PHOTOS_A_ROUND) -> dict[str, int]:
        """Returns the stay that each name has been recognised in."""
        with self._turn:
            with self._database.transaction() as db:
                revision = db.execute("SELECT coalesce(max(revision), 0) FROM summaries").fetchone()[0]
                self._compared = {n: self._compared.get(n, 0) for (n,) in db.execute("SELECT id FROM enrolments")}
            self._described = {key: photo for key, photo in self._described.items() if key[0] in self._compared}
            due = sorted((then, n) for n, then in self._compared.items() if then < revision)[:most]
            self._compared |= {n: revision for _, n in due}
            found = sorted(filter(None, (self._compare(n) for _, n in due)))
        return {name: stay_id for _, name, stay_id in found}

    def _compare(self, photo_id: int) -> tuple[float, str, int] | None:
        """Returns the score, the name and the stay of a match."""
        from egomem_ros.retrieval.photo_search import PhotoSearch
        from egomem_ros.sensors.images import decode_image

        with self._database.transaction() as db:
            row = db.execute("SELECT * FROM enrolments WHERE id = ?", (photo_id,)).fetchone()
            networks = db.execute("SELECT descriptor_model, crop_size FROM about").fetchone()
            if not row or not embeddings.are_current(db, dataclasses.replace(self._settings.perception, **networks)):
                return None  # an earlier release's file is described anew by the next replay or memory node
            key = photo_id, PhotoSearch.has_masks(db)
        self._search = self._search or PhotoSearch(self._settings, *networks)
        if key not in self._described:
            self._described[key] = self._search.describe(decode_image(row["jpeg"]), key[1])
        with self._database.transaction() as db:
            stay_id, score = next(iter(self._search.rank(db, self._described[key], None, 1)), (0, 0.0))
        return (
            (score, row["name"], stay_id) if score >= max(LEAST_SCORE, self._settings.memory.match_threshold) else None
        )
