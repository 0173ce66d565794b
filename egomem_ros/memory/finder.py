"""Answers questions about a memory file, also while it is being written."""

import sqlite3
import threading
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from egomem_ros.errors import EgomemError
from egomem_ros.geometry import Array, Box
from egomem_ros.queries import Answer, Code, Match, Query
from egomem_ros.records import Event
from egomem_ros.settings import Settings
from egomem_ros.store import catalogue
from egomem_ros.store.database import Database
from egomem_ros.store.errors import QueryError, UnknownObjectError
from egomem_ros.views.words import describe, is_plain

if TYPE_CHECKING:
    from egomem_ros.retrieval.photo_search import PhotoSearch
    from egomem_ros.retrieval.text_search import TextSearch

MAX_RESULTS = 1000
MAX_TEXT_LENGTH = 1000


class Finder:
    """Any thread may call any method. Models are loaded by the first query that needs them, or by `warm_up`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._database = Database(settings.memory.path)
        self._loading = threading.Lock()
        self._photos: tuple[PhotoSearch, Database] | None = None
        self._photos_for: tuple[object, ...] = ()
        self._texts: TextSearch | None = None

    def __enter__(self) -> "Finder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._texts:
            self._texts.close()
        self._database.close()

    def warm_up(self) -> None:
        """Loads all that a photo query needs."""
        self.find(Query(image=np.zeros((64, 64, 3), np.uint8)))

    def find(self, query: Query) -> Answer:
        """A bad query is answered with its code. Only a fault of the file or of a model raises EgomemError."""
        try:
            _check(query)
            if query.image is not None:
                return self._find_by_photo(query, _pixels(query.image))
        except QueryError as error:
            return Answer(Code.BAD_QUERY, str(error))
        with self._database.transaction() as db:
            if query.object_id is not None:
                return _find_by_id(db, query, query.object_id)
            ids = _candidates(db, query) if query.text is None else catalogue.ids_named(db, query.text)
            if ids or query.text is None:
                return _answer(db, query, [(object_id, 1.0) for object_id in ids or ()])
        return self._find_by_description(query, query.text)

    def objects(self, *, limit: int | None = None, include_images: bool = False, tracks: bool = False) -> list[Match]:
        """Returns the objects, the last seen first. Their boxes are left out unless `tracks` is set."""
        with self._database.transaction() as db:
            ids = catalogue.recent_ids(db)[:limit]
            found = [catalogue.match(db, n, pictured=include_images, tracked=tracks) for n in ids]
        return [match for match in found if match]

    def history(self, object_id: int) -> list[Event]:
        """Returns an object's events, oldest first. Raises UnknownObjectError."""
        with self._database.transaction() as db:
            return catalogue.events(db, catalogue.known(db, object_id))

    def boxes_at(self, stamp_ns: int) -> dict[int, Box]:
        """Returns the objects that were in view at a time, by id."""
        with self._database.transaction() as db:
            return catalogue.boxes_at(db, stamp_ns)

    def crop(self, object_id: int) -> bytes | None:
        """Returns the JPEG of an object's best view."""
        with self._database.transaction() as db:
            row = catalogue.best_crop(db, catalogue.known(db, object_id))
        return row["jpeg"] if row else None

    def world_frame(self) -> str:
        """Returns the frame of stored positions and of `Query.near`; empty until a pose has been seen."""
        with self._database.transaction() as db:
            return str(db.execute("SELECT world_frame FROM about").fetchone()[0])

    def _find_by_photo(self, query: Query, photo: Array) -> Answer:
        photos, database = self._photo_search()
        with database.transaction() as db:
            masked = photos.has_masks(db)
        looks = photos.describe(photo, masked)
        with database.transaction() as db:
            ranked = photos.rank(db, looks, _candidates(db, query), query.max_results)
            return _answer(db, query, self._good(ranked))

    def _find_by_description(self, query: Query, text: str) -> Answer:
        texts = self._text_search()
        if not texts.loaded:
            return Answer(
                Code.STILL_INDEXING, "still indexing: the text model is loading; the first time, it is downloaded"
            )
        # Read before the snapshot is taken: indexing may finish while this query ranks an older one.
        meaning, caught_up = texts.embed(text), texts.caught_up
        with self._database.transaction() as db:
            ranked = texts.rank(db, meaning, _candidates(db, query), query.max_results)
            answer, waiting = _answer(db, query, self._good(ranked)), texts.waiting(db)
        if waiting and not (answer.matches and caught_up):
            return Answer(Code.STILL_INDEXING, f"still indexing: {waiting} objects to go", answer.matches)
        return answer

    def _good(self, ranked: list[tuple[int, float]]) -> list[tuple[int, float]]:
        return [pair for pair in ranked if pair[1] >= self.settings.memory.match_threshold]

    def _text_search(self) -> "TextSearch":
        """A failure is raised once, and the next query starts afresh."""
        from egomem_ros.retrieval.text_search import TextSearch

        with self._loading:
            texts = self._texts = self._texts or TextSearch(self.settings)
            if texts.failure:
                self._texts = None
                texts.close()
                raise texts.failure
            return texts

    def _photo_search(self) -> tuple["PhotoSearch", Database]:
        """Photos are described by the model that the memory was made with, whatever the settings say.

        A reader changes no file, so one that awaits its upgrade is searched in a copy, made anew if the file changes.
        """
        from egomem_ros.retrieval.photo_search import PhotoSearch
        from egomem_ros.store import upgrades

        with self._database.transaction() as db:
            model, crop_size = db.execute("SELECT descriptor_model, crop_size FROM about").fetchone()
            old_state = None if upgrades.is_current(db) else db.execute("PRAGMA data_version").fetchone()[0]
        with self._loading:
            if not self._photos or self._photos_for != (model, crop_size, old_state):
                database = (
                    self._database if old_state is None else upgrades.upgraded_copy(self._database, self.settings)
                )
                self._photos = PhotoSearch(self.settings, model, crop_size), database
                self._photos_for = model, crop_size, old_state
            return self._photos


def _find_by_id(db: sqlite3.Connection, query: Query, given_id: int) -> Answer:
    try:
        return _answer(db, query, [(catalogue.known(db, given_id), 1.0)])
    except UnknownObjectError as error:
        return Answer(Code.NOT_SEEN, str(error))


def _candidates(db: sqlite3.Connection, query: Query) -> list[int] | None:
    """Returns the objects that the query's place and time allow, or None for all."""
    if query.near is not None:
        return catalogue.ids_near(db, query.near, query.radius, query.as_of_ns)
    return None if query.as_of_ns is None else catalogue.ids_seen_by(db, query.as_of_ns)


def _answer(db: sqlite3.Connection, query: Query, ranked: Iterable[tuple[int, float]]) -> Answer:
    """Takes ids and scores, best first."""
    found = (catalogue.match(db, *pair, query.as_of_ns, query.include_images) for pair in ranked)
    matches = tuple(islice((match for match in found if match and _is_near(match, query)), query.max_results))
    return Answer(Code.FOUND, describe(matches[0]), matches) if matches else Answer(Code.NOT_SEEN, "not seen")


def _check(query: Query) -> None:
    given = sum(part is not None for part in (query.image, query.text, query.object_id))
    if given > 1 or (not given and query.near is None):
        raise QueryError("ask by one of an image, a text and an id, or by a point alone")
    if query.text is not None and not (
        query.text.strip() and len(query.text) <= MAX_TEXT_LENGTH and is_plain(query.text)
    ):
        raise QueryError(f"the text must be from 1 to {MAX_TEXT_LENGTH} characters of plain text")
    if not 1 <= query.max_results <= MAX_RESULTS:
        raise QueryError(f"max_results must be from 1 to {MAX_RESULTS}")
    if query.near is not None and not (np.shape(query.near) == (3,) and np.isfinite(query.near).all()):
        raise QueryError("the point must be three finite numbers")
    if query.near is not None and not query.radius > 0:
        raise QueryError("the radius must be more than 0")
    if query.as_of_ns is not None and not 0 <= query.as_of_ns < catalogue.END_OF_TIME:
        raise QueryError("the time must lie between the years 1970 and 2262")


def _pixels(image: bytes | Array) -> Array:
    from egomem_ros.sensors.images import read_photo

    if isinstance(image, bytes):
        try:
            return read_photo(image)
        except EgomemError as error:
            raise QueryError(str(error)) from None
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise QueryError("the image must be RGB pixels of 8 bits, and not empty")
    return image


def _is_near(match: Match, query: Query) -> bool:
    if query.near is None:
        return True
    return match.position is not None and bool(np.linalg.norm(match.position - query.near) <= query.radius)
