"""Answers questions about a memory file, also while it is being written."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from egomem_ros.geometry import Array, Box
from egomem_ros.goals.ground import FloorPlan
from egomem_ros.memory import answers
from egomem_ros.memory.answers import Beside
from egomem_ros.memory.checks import check_query, checked_pixels
from egomem_ros.memory.guide import Guide
from egomem_ros.memory.searches import Searches
from egomem_ros.queries import Answer, Area, Change, Code, Match, PastEvent, Query
from egomem_ros.retrieval.questions import Question, parse
from egomem_ros.settings import Settings
from egomem_ros.store import areas, catalogue, changes, enrolments, history, key_frames, matches, neighbours
from egomem_ros.store.errors import QueryError, UnknownObjectError
from egomem_ros.store.matches import Reading
from egomem_ros.store.reader import Reader
from egomem_ros.times import check_time
from egomem_ros.views.words import tell

EVERY = 100  # matches for "all the cups"
LANDMARKS = 3  # things that may be the lunch box in "the mug next to the lunch box"
GUIDED = 500  # objects of a list; a goal takes about a millisecond


class Finder:
    """Any thread may call any method. Models are loaded by the first query that needs them, or by `warm_up`."""

    def __init__(
        self,
        settings: Settings,
        clock: Callable[[], int] | None = None,
        floor_plan: Callable[[str], FloorPlan | None] = lambda _: None,
    ) -> None:
        """`clock` tells the time of a running camera, and `floor_plan` gives Nav2's grid in a world frame."""
        self.settings, self._guide = settings, Guide(settings.memory.base_radius, floor_plan, clock)
        self._reader = Reader(settings.memory.path)
        self._searches = Searches(settings, self._reader)

    def __enter__(self) -> "Finder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._searches.close()
        self._reader.file.close()

    def warm_up(self) -> None:
        """Loads all that a photo query needs."""
        self.find(Query(image=np.zeros((64, 64, 3), np.uint8)))

    def warm_up_text(self) -> None:
        """Returns at once. From now on the text model loads, and indexes and labels objects, at low priority."""
        if self.settings.memory.reads_text:
            self._searches.by_text(self._reader.tables(), background=True)

    def fill_labels(self) -> int:
        """Has the objects labelled that the text model has not looked at, and returns how many are left.

        Call it until that is 0. Raises EgomemError if the model cannot be loaded, or the file cannot be written.
        """
        if not self.settings.memory.reads_text:
            return 0
        from egomem_ros.retrieval.text_index import count_unindexed

        with (database := self._reader.tables()).transaction() as db:
            waiting = count_unindexed(db)
        return waiting if waiting and not self._searches.by_text(database).caught_up else 0

    def find(self, query: Query) -> Answer:
        """A bad query is answered with its code. Only a fault of the file or of a model raises EgomemError."""
        try:
            check_query(query)
            if query.threshold is None:
                query = replace(query, threshold=self.settings.memory.match_threshold)
            return self._completed(self._find(query), query)
        except UnknownObjectError as error:
            return Answer(Code.NOT_SEEN, str(error))
        except QueryError as error:
            return Answer(Code.BAD_QUERY, str(error))

    def objects(
        self,
        *,
        limit: int | None = None,
        include_images: bool = False,
        tracks: bool = False,
        ignored: bool = False,
        goals: bool = True,
    ) -> list[Match]:
        """Returns the objects, or the ignored ones, the last seen first. Their tracks are left out unless asked for.

        The first GUIDED get their box, their support and goals within reach, unless `goals` is off.
        """
        with self._reader.tables().transaction() as db:
            ids, guided = catalogue.recent_ids(db, ignored)[:limit], GUIDED * goals
            reading = Reading(None, include_images, tracks, areas.read(db))
            first, rest = (
                [match for object_id in part if (match := matches.match(db, object_id, how))]
                for part, how in ((ids[:guided], reading), (ids[guided:], replace(reading, boxed=False)))
            )
            return self._guide.with_goals(db, first) + rest

    def place_of(self, object_id: int) -> Match | None:
        """Returns an object as `objects` does without goals, if there is one."""
        with self._reader.tables().transaction() as db, suppress(UnknownObjectError):
            return matches.match(db, catalogue.known(db, object_id), Reading(tracked=False, boxed=False))
        return None

    def named_ids(self) -> list[int]:
        with self._reader.tables().transaction() as db:
            return catalogue.named_ids(db)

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

    def _find(self, query: Query) -> Answer:
        with self._reader.tables().transaction() as db:
            if query.area is not None:
                areas.named(db, query.area)
            if query.object_id is not None:
                return answers.answer(db, query, [(catalogue.first_stay(db, query.object_id), 1.0)])
            if query.image is None and query.text is None:
                return answers.by_place(db, query)
            names = [] if query.text is None else [*catalogue.names(db), *enrolments.names(db)]
            places = [] if query.text is None else [area.name for area in areas.read(db)]
        if query.image is not None:
            return self._find_by_photo(query, checked_pixels(query.image))
        return self._find_by_question(query, parse(query.text or "", names, places))

    def _find_by_question(self, query: Query, question: Question) -> Answer:
        query = replace(query, area=query.area or question.area or None)
        if question.every and query.max_results == Query.max_results:
            query = replace(query, max_results=EVERY)
        if not question.beside:
            return self._find_subject(query, question)
        wider = Query(as_of_ns=query.as_of_ns, threshold=query.threshold, area=query.area, max_results=LANDMARKS)
        landmarks = self._find_by_question(wider, question.beside)
        if landmarks.code not in (Code.FOUND, Code.NOT_SEEN):
            return Answer(landmarks.code, landmarks.message)
        landmark = question.beside.name or f"the {question.beside.subject}"
        with self._reader.tables().transaction() as db:
            gaps = neighbours.around(db, landmarks.matches, query.as_of_ns)
        if gaps is None:
            answer = self._find_subject(query, question) if question.subject else Answer(Code.NOT_SEEN, "not seen")
            unknown = f"{answer.message}; where {landmark} is, is not known"
            return replace(answer, message=unknown) if answer.code in (Code.FOUND, Code.NOT_SEEN) else answer
        answer = self._find_subject(Beside(**vars(query), gaps=gaps), question)
        return replace(answer, message=f"not seen beside {landmark}") if answer.message == "not seen" else answer

    def _find_subject(self, query: Query, question: Question) -> Answer:
        with self._reader.tables().transaction() as db:
            if question.name and enrolments.awaited(db, question.name):
                return Answer(Code.NOT_SEEN, f"not seen: {question.name} is enrolled, and has not turned up")
            if question.name:
                return answers.answer(db, query, ((each, 1.0) for each in catalogue.stays_named(db, question.name)))
            if not question.subject:
                return answers.by_place(db, query)
        return self._find_by_description(query, question)

    def _completed(self, answer: Answer, query: Query) -> Answer:
        """Adds goals and sentences. A FOUND answer's message so far is only what follows its first match's."""
        if not answer.matches:
            return answer
        with self._reader.tables().transaction() as db:
            found = self._guide.with_goals(db, [*answer.matches, *answer.alternatives])
            found = self._guide.with_sentences(db, found, query.as_of_ns)
        good, others = tuple(found[: len(answer.matches)]), tuple(found[len(answer.matches) :])
        message = tell(good[0], others) + answer.message if answer.code is Code.FOUND else answer.message
        return replace(answer, message=message, matches=good, alternatives=others)

    def _find_by_photo(self, query: Query, photo: Array) -> Answer:
        photos, database = self._searches.by_photo()
        with database.transaction() as db:
            masked = photos.has_masks(db)
        looks = photos.describe(photo, masked)
        with database.transaction() as db:
            return answers.answer(db, query, photos.rank(db, looks, answers.allowed(db, query), query.max_results))

    def _find_by_description(self, query: Query, question: Question) -> Answer:
        if not self.settings.memory.reads_text:
            raise QueryError("nothing has that name, and descriptions cannot be searched for while text_model is none")
        database = self._reader.tables()
        texts = self._searches.by_text(database)
        if not texts.loaded:
            return Answer(
                Code.STILL_INDEXING, "still indexing: the text model is loading; the first time, it is downloaded"
            )
        # Read before the snapshot is taken: indexing may finish while this query ranks an older one.
        embedding, caught_up = texts.embed(question), texts.caught_up
        with database.transaction() as db:
            ranking = texts.rank(db, embedding, answers.allowed(db, query), query.max_results)
            answer, waiting = answers.answer(db, query, ranking), texts.waiting(db)
        if not caught_up or (waiting and not answer.matches):
            return Answer(Code.STILL_INDEXING, f"still indexing: {waiting or 'a few'} objects to go", answer.matches)
        return answer
