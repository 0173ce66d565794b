"""Finds objects by a description. A thread loads the model, and then indexes and labels objects as they come."""

import logging
import sqlite3
import threading
from collections.abc import Collection
from contextlib import closing, nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from egomem_ros.errors import EgomemError, explain
from egomem_ros.geometry import Array
from egomem_ros.networks.errors import ModelError
from egomem_ros.retrieval import text_index
from egomem_ros.retrieval.index import SHORTLIST, Index
from egomem_ros.retrieval.questions import Question
from egomem_ros.retrieval.text_scores import Judge, captions, wordings
from egomem_ros.retrieval.vocabulary import read_vocabulary
from egomem_ros.retrieval.worker import Worker
from egomem_ros.settings import Settings
from egomem_ros.store.database import Database
from egomem_ros.store.schema import unpack_vectors

POLL_SECONDS = 0.5
BATCH = 8  # objects indexed before the newest are looked for again
BACKGROUND_NICENESS = 15
# Two matches are equally good within these log-odds, or within the wider ones if their pictures have this cosine.
EQUAL, EQUAL_IF_ALIKE, ALIKE = 1.0, 3.5, 0.85
CERTAIN = 5.0  # greater log-odds make a match no better

log = logging.getLogger(__name__)


class Candidate(NamedTuple):
    stay_id: int  # whose view fits best
    log_odds: float
    embedding: Array
    tick: int  # of its last sighting
    missing: bool


class TextSearch:
    def __init__(self, settings: Settings, copy: Database | None = None, background: bool = False) -> None:
        """The index is kept in the memory file, or else in a `copy` of it.

        In the `background`, downloading, converting and indexing give way to other work. Queries never do.
        """
        self.copy = copy
        self.failure: Exception | None = None
        self.loaded = False  # queries can be answered
        self.caught_up = False  # every object from before the start is indexed
        self._settings, self._kinds = settings, read_vocabulary(settings.memory.vocabulary)
        self._maker, self._background = text_index.maker(settings), background
        self._index = Index("text_embeddings", "object_id", lambda vectors: self._judge.evidence(vectors))
        self._closing = threading.Event()
        self._queries, self._indexer = Worker(settings, 0), Worker(settings, BACKGROUND_NICENESS * background)
        self._thread = threading.Thread(target=self._run, name="text-index", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._queries.close()
        self._indexer.close()
        self._thread.join()

    def embed(self, question: Question) -> Array:
        try:
            return self._judge.query(self._queries.ask("text", wordings(question.subject, question.plural)))
        except EgomemError as error:
            self.failure = error
            raise

    def rank(
        self, db: sqlite3.Connection, text: Array, among: Collection[int] | None, most: int
    ) -> list[tuple[int, float]]:
        """Returns stays and scores, best first."""
        self._index.refresh(db)
        ids, log_odds = (values[: most + SHORTLIST].tolist() for values in self._index.search(text[None], among))
        candidates = [self._candidate(db, *each, text) for each in zip(ids, log_odds)]
        return [(each.stay_id, float(expit(each.log_odds))) for each in latest_first(candidates)]

    waiting = staticmethod(text_index.count_unindexed)

    def _candidate(self, db: sqlite3.Connection, object_id: int, log_odds: float, text: Array) -> Candidate:
        row = db.execute(
            """SELECT stay_id, vector, tick, presence <= 0 AND NOT carried FROM objects
            JOIN text_embeddings ON text_embeddings.object_id = objects.id JOIN appearances ON appearances.id = latest
            JOIN stays ON stays.id = stay_id WHERE objects.id = ?""",
            (object_id,),
        ).fetchone()
        stay_id, embedding = row[0], unpack_vectors([row[1]])[0, :-1]
        if views := [view for view in text_index.best_views(db, object_id) if view["embedding"]]:
            stay_id = views[(text_index.embeddings_of(views) @ text[: len(embedding)]).argmax()]["stay_id"]
        return Candidate(stay_id, log_odds, embedding, row[2], bool(row[3]))

    def _run(self) -> None:
        try:
            with nullcontext(self.copy) if self.copy else closing(Database(self._settings.memory.path)) as database:
                self._judge = Judge(self._kinds, self._indexer.ask("vocabulary", captions(self._kinds)))
                self._queries.ask("text", ["thing"])
                text_index.adopt(database, self._maker)
                self._index_all(database)
        except Exception as error:  # or queries would be "still indexing" for ever
            self.failure = error
            if self._background and not self._closing.is_set():
                log.warning("no labels, and no search by description: %s", explain(error))

    def _index_all(self, database: Database) -> None:
        """New objects go before those that have got new views."""
        with database.transaction() as db:
            changed, revision = text_index.outdated(db, 0)
            backlog = {*text_index.unindexed(db), *changed}
            self._index.refresh(db)
        self.caught_up, self.loaded = not backlog, True
        while not self._closing.is_set():
            with database.transaction() as db:
                if not text_index.same_model(text_index.made_by(db), self._maker):
                    raise ModelError("another process has indexed the memory with another text_model; give both one")
                if not changed:
                    changed, revision = text_index.outdated(db, revision)
                due = [*text_index.unindexed(db), *changed]
            backlog &= set(due)
            self.caught_up = not backlog
            for object_id in due[:BATCH]:
                text_index.update(database, object_id, partial(self._indexer.ask, "picture"), self._judge)
            changed = [each for each in changed if each not in due[:BATCH]]
            if not due:
                self._closing.wait(POLL_SECONDS)


def latest_first(candidates: list[Candidate]) -> list[Candidate]:
    """Returns them best first. One that has gone from its place falls behind an equally good one that was seen later.

    That one is more use, and may well be the same thing under another id.
    """
    ranked: list[Candidate] = []
    for each in sorted(candidates, key=lambda each: -each.tick):
        later = [
            other.log_odds
            for other in (ranked if each.missing and each.log_odds > 0 else ())
            if other.tick > each.tick and other.log_odds > 0
            if min(each.log_odds, CERTAIN) - other.log_odds
            < (EQUAL_IF_ALIKE if each.embedding @ other.embedding > ALIKE else EQUAL)
        ]
        ranked.append(each._replace(log_odds=min(each.log_odds, max(later, default=np.inf))))
    return sorted(ranked, key=lambda each: (-each.log_odds, -each.tick))
