"""Answers questions about a memory file, also while it is being written."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from egomem_ros.errors import EgomemError
from egomem_ros.geometry import Array, Box
from egomem_ros.queries import Answer, Area, Change, Code, Match, PastEvent, Query
from egomem_ros.settings import Settings
from egomem_ros.store import areas, catalogue, changes, enrolments, history, key_frames, links, matches
from egomem_ros.store.database import Database
from egomem_ros.store.errors import LostHistoryError, QueryError, UnknownObjectError
from egomem_ros.store.matches import Reading
from egomem_ros.store.reader import Reader
from egomem_ros.times import check_time
from egomem_ros.views.words import is_plain, tell, when

if TYPE_CHECKING:
    from egomem_ros.retrieval.photo_search import PhotoSearch
    from egomem_ros.retrieval.text_search import TextSearch

MAX_RESULTS = 1000
MAX_TEXT_LENGTH = 1000
Ranking = Iterable[tuple[int, float]]  # stays with their scores, the best first


class Finder:
    """Any thread may call any method. Models are loaded by the first query that needs them, or by `warm_up`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._reader = Reader(settings.memory.path)
        self._loading = threading.Lock()
        self._photos: tuple[object, PhotoSearch] | None = None  # with the database and the settings that it is for
        self._texts: TextSearch | None = None
        self._texts_of: Database | None = None

    def __enter__(self) -> "Finder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._texts:
            self._texts.close()
        self._reader.file.close()

    def warm_up(self) -> None:
        """Loads all that a photo query needs."""
        self.find(Query(image=np.zeros((64, 64, 3), np.uint8)))

    def find(self, query: Query) -> Answer:
        """A bad query is answered with its code. Only a fault of the file or of a model raises EgomemError."""
        try:
            _check(query)
            if query.threshold is None:
                query = replace(query, threshold=self.settings.memory.match_threshold)
            if query.image is not None:
                return self._find_by_photo(query, _pixels(query.image))
            with self._reader.tables().transaction() as db:
                stay_ids = _stays_asked_for(db, query)
                if stay_ids is not None:
                    return _answer(db, query, ((stay_id, 1.0) for stay_id in stay_ids))
                if name := enrolments.awaited(db, query.text or ""):
                    return Answer(Code.NOT_SEEN, f"not seen: {name} is enrolled, and has not turned up")
                _allowed_area(db, query)
        except UnknownObjectError as error:
            return Answer(Code.NOT_SEEN, str(error))
        except QueryError as error:
            return Answer(Code.BAD_QUERY, str(error))
        return self._find_by_description(query, query.text or "")

    def objects(
        self, *, limit: int | None = None, include_images: bool = False, tracks: bool = False, ignored: bool = False
    ) -> list[Match]:
        """Returns the objects, or the ignored ones, the last seen first. Boxes are left out unless `tracks` is set."""
        with self._reader.tables().transaction() as db:
            reading = Reading(None, include_images, tracks, areas.read(db))
            found = [matches.match(db, object_id, reading) for object_id in catalogue.recent_ids(db, ignored)[:limit]]
        return [match for match in found if match]

    def awaited(self) -> list[str]:
        """Returns the names of the enrolled things that have not turned up."""
        with self._reader.tables().transaction() as db:
            return enrolments.names(db)

    def areas(self) -> list[Area]:
        """Returns the named areas, the smallest first."""
        with self._reader.tables().transaction() as db:
            return areas.read(db)

    def history(self, object_id: int) -> list[PastEvent]:
        """Returns an object's events, oldest first. Raises UnknownObjectError."""
        with self._reader.tables().transaction() as db:
            return history.read(db, catalogue.known(db, object_id))

    def changes(self, since_ns: int = 0) -> list[Change]:
        """Returns what has appeared, moved or gone missing from a time on, oldest first. Raises QueryError."""
        check_time(since_ns)
        with self._reader.tables().transaction() as db:
            return changes.since(db, since_ns)

    def boxes_at(self, stamp_ns: int) -> dict[int, Box]:
        """Returns the objects that were in view at a time, by id."""
        with self._reader.tables().transaction() as db:
            return catalogue.boxes_at(db, stamp_ns)

    def crop(self, object_id: int) -> bytes | None:
        """Returns the JPEG of an object's best view."""
        with self._reader.tables().transaction() as db:
            row = catalogue.best_crop(db, catalogue.known(db, object_id))
        return row["jpeg"] if row else None

    def world_frame(self) -> str:
        """Returns the frame of the current map and of `Query.near`; empty until a pose has been seen."""
        with self._reader.tables().transaction() as db:
            return key_frames.world_frame(db)

    def _find_by_photo(self, query: Query, photo: Array) -> Answer:
        photos, database = self._photo_search()
        with database.transaction() as db:
            masked = photos.has_masks(db)
        looks = photos.describe(photo, masked)
        with database.transaction() as db:
            return _answer(db, query, photos.rank(db, looks, _allowed(db, query), query.max_results))

    def _find_by_description(self, query: Query, text: str) -> Answer:
        database = self._reader.tables()
        texts = self._text_search(database)
        if not texts.loaded:
            return Answer(
                Code.STILL_INDEXING, "still indexing: the text model is loading; the first time, it is downloaded"
            )
        # Read before the snapshot is taken: indexing may finish while this query ranks an older one.
        embedding, caught_up = texts.embed(text), texts.caught_up
        with database.transaction() as db:
            ranking = texts.rank(db, embedding, _allowed(db, query), query.max_results)
            answer, waiting = _answer(db, query, ranking), texts.waiting(db)
        if waiting and not (answer.matches and caught_up):
            return Answer(Code.STILL_INDEXING, f"still indexing: {waiting} objects to go", answer.matches)
        return answer

    def _text_search(self, database: Database) -> "TextSearch":
        """A failure is raised once, and the next query starts afresh."""
        from egomem_ros.retrieval.text_search import TextSearch

        copy = None if database is self._reader.file else database
        with self._loading:
            if self._texts and self._texts_of is not database:
                self._texts.close()
                self._texts = None
            texts = self._texts = self._texts or TextSearch(self.settings, copy)
            self._texts_of = database
            if texts.failure:
                self._texts = None
                texts.close()
                raise texts.failure
            return texts

    def _photo_search(self) -> tuple["PhotoSearch", Database]:
        """Photos are described by the model that the memory was made with, whatever the settings say."""
        from egomem_ros.retrieval.photo_search import PhotoSearch

        with self._loading:
            database, networks = key = self._reader.embedded(self.settings.perception)
            if not self._photos or self._photos[0] != key:
                self._photos = key, PhotoSearch(self.settings, networks.descriptor_model, networks.crop_size)
            return self._photos[1], database


def _stays_asked_for(db: sqlite3.Connection, query: Query) -> Iterable[int] | None:
    """Answers by id, by name or by place alone. Returns None for a text that is no name."""
    if query.object_id is not None:
        return [catalogue.first_stay(db, query.object_id)]
    if query.text is not None:
        return catalogue.stays_named(db, query.text) or None
    return (catalogue.latest_stay(db, object_id) for object_id in _allowed(db, query) or ())


def _allowed(db: sqlite3.Connection, query: Query) -> list[int] | None:
    """Returns the objects that the query's place and time allow, or None for all."""
    if query.near is not None:
        return catalogue.ids_near(db, query.near, query.radius, query.as_of_ns)
    if area := _allowed_area(db, query):
        return catalogue.ids_in(db, area, query.as_of_ns)
    return None if query.as_of_ns is None else catalogue.ids_seen_by(db, query.as_of_ns)


def _allowed_area(db: sqlite3.Connection, query: Query) -> Area | None:
    return None if query.area is None else areas.named(db, query.area)


def _answer(db: sqlite3.Connection, query: Query, ranking: Ranking) -> Answer:
    try:
        found = list(islice(_followed(db, query, ranking), query.max_results))
    except LostHistoryError as error:
        return Answer(Code.NOT_SEEN, str(error))
    good = tuple(match for match, _ in found if match.score >= (query.threshold or 0))
    if not found and query.as_of_ns is not None and query.as_of_ns < (first_ns := catalogue.first_seen_ns(db)):
        early = f"{when(query.as_of_ns)} is before the memory's first sighting, at {when(first_ns)}"
        return Answer(Code.NOT_SEEN, f"not seen: {early}")
    if not good:
        return Answer(Code.NOT_SEEN, "not seen", near_misses=tuple(match for match, _ in found))
    alternatives = tuple(filter(None, (_read(db, query, each, good[0].score) for each in found[0][1])))
    return Answer(Code.FOUND, tell(good[0], alternatives), good, alternatives)


def _followed(db: sqlite3.Connection, query: Query, ranking: Ranking) -> Iterator[tuple[Match, list[links.Candidate]]]:
    """Yields the object of each stay, once, with its other candidates."""
    given: set[int] = set()
    area = _allowed_area(db, query)
    for stay_id, score in ranking:
        best, *others = links.candidates(db, stay_id)
        if query.as_of_ns is not None:  # the links in doubt may be later ones
            best, others = replace(best, probability=1.0), []
        if best.object_id not in given and (query.object_id or not catalogue.is_ignored(db, best.object_id)):
            given.add(best.object_id)
            try:
                match = _read(db, query, best, score)
            except LostHistoryError:
                if len(given) == 1 and score >= (query.threshold or 0) and query.near is None and not area:
                    raise
            else:
                yield from [(match, others)] if match and _is_there(match, query, area) else []


def _read(db: sqlite3.Connection, query: Query, candidate: links.Candidate, score: float) -> Match | None:
    reading = Reading(query.as_of_ns, query.include_images, areas=areas.read(db))
    match = matches.match(db, candidate.object_id, reading, candidate.stay_ids)
    return match and replace(match, score=score, certainty=candidate.probability)


def _check(query: Query) -> None:
    given = sum(part is not None for part in (query.image, query.text, query.object_id))
    if given > 1 or (not given and query.near is None and query.area is None):
        raise QueryError("ask by one of an image, a text and an id, or by a point or an area alone")
    for kind, text in (("text", query.text), ("area", query.area)):
        if text is not None and not (text.strip() and len(text) <= MAX_TEXT_LENGTH and is_plain(text)):
            raise QueryError(f"the {kind} must be from 1 to {MAX_TEXT_LENGTH} characters of plain text")
    if not 1 <= query.max_results <= MAX_RESULTS:
        raise QueryError(f"max_results must be from 1 to {MAX_RESULTS}")
    if query.near is not None and not (np.shape(query.near) == (3,) and np.isfinite(query.near).all()):
        raise QueryError("the point must be three finite numbers")
    if query.near is not None and not query.radius > 0:
        raise QueryError("the radius must be more than 0")
    if query.threshold is not None and not 0 <= query.threshold <= 1:
        raise QueryError("the threshold must be from 0 to 1")
    check_time(query.as_of_ns or 0)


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


def _is_there(match: Match, query: Query, area: Area | None) -> bool:
    if area and area.name not in match.areas:
        return False
    if query.near is None:
        return True
    return match.position is not None and bool(np.linalg.norm(match.position - query.near) <= query.radius)
