"""Turns ranked stays into an answer: follows their links, and keeps what lies in the place that was asked for."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from egomem_ros.queries import Answer, Area, Code, Match, Query
from egomem_ros.records import Status
from egomem_ros.store import areas, catalogue, links, matches
from egomem_ros.store.errors import LostHistoryError
from egomem_ros.store.matches import Reading
from egomem_ros.views.words import when

Ranking = Iterable[tuple[int, float]]  # stays with their scores, the best first
Followed = tuple[Match, list[links.Candidate]]  # a match, and where else it may be
AS_GOOD = 0.2  # a match whose score is so much lower still fits about as well
LOOKED_PAST = 5  # further matches, for one that is present
SCORE_PER_METRE = 0.5  # that a match loses, for its order alone, with its distance from what it should be beside


@dataclass(frozen=True)
class Beside(Query):
    """A query for what lies beside something."""

    gaps: Mapping[int, float] = field(
        default_factory=dict
    )  # the objects there, the nearest first, with their distances


def by_place(db: sqlite3.Connection, query: Query) -> Answer:
    return answer(db, query, ((catalogue.latest_stay(db, each), 1.0) for each in allowed(db, query) or ()))


def allowed(db: sqlite3.Connection, query: Query) -> list[int] | None:
    """Returns the objects that the query's place and time allow, or None for all."""
    if isinstance(query, Beside):
        return list(query.gaps)
    if query.near is not None:
        return list(catalogue.ids_near(db, query.near, query.radius, query.as_of_ns))
    if area := _area(db, query):
        return catalogue.ids_in(db, area, query.as_of_ns)
    return None if query.as_of_ns is None else catalogue.ids_seen_by(db, query.as_of_ns)


def _area(db: sqlite3.Connection, query: Query) -> Area | None:
    return None if query.area is None else areas.named(db, query.area)


def answer(db: sqlite3.Connection, query: Query, ranking: Ranking) -> Answer:
    """Leaves the message of a FOUND answer to be written once its matches are complete."""
    if isinstance(query, Beside):
        ranking = _nearest_first(db, query, ranking)
    try:
        followed = _followed(db, query, ranking)
        found = list(islice(followed, query.max_results))
        if found and query.text and found[0][0].status is Status.UNVERIFIED:
            found = _here_first([*found, *islice(followed, LOOKED_PAST)], query)[: query.max_results]
    except LostHistoryError as error:
        return Answer(Code.NOT_SEEN, str(error))
    good = tuple(match for match, _ in found if match.score >= (query.threshold or 0))
    if not found and query.as_of_ns is not None and query.as_of_ns < (first_ns := catalogue.first_seen_ns(db)):
        early = f"{when(query.as_of_ns)} is before the memory's first sighting, at {when(first_ns)}"
        return Answer(Code.NOT_SEEN, f"not seen: {early}")
    if not good:
        return Answer(Code.NOT_SEEN, "not seen", near_misses=tuple(match for match, _ in found))
    alternatives = tuple(filter(None, (_read(db, query, each, good[0].score) for each in found[0][1])))
    return Answer(Code.FOUND, "", good, alternatives)


def _here_first(found: list[Followed], query: Query) -> list[Followed]:
    """Words fit many things, and one that is known to be here serves better than one in a map that may be elsewhere."""
    least = max(found[0][0].score - AS_GOOD, query.threshold or 0)
    return sorted(found, key=lambda each: not (each[0].status is Status.PRESENT and each[0].score >= least))


def _nearest_first(db: sqlite3.Connection, query: Beside, ranking: Ranking) -> Ranking:
    scores = dict(ranking)
    gaps = {stay: query.gaps[owner] for stay, owner in zip(scores, catalogue.owners(db, scores)) if owner in query.gaps}
    order = sorted(gaps, key=lambda n: (scores[n] < (query.threshold or 0), SCORE_PER_METRE * gaps[n] - scores[n]))
    return [(stay_id, scores[stay_id]) for stay_id in order]


def _followed(db: sqlite3.Connection, query: Query, ranking: Ranking) -> Iterator[Followed]:
    """Yields the object of each stay, once, with its other candidates."""
    given: set[int] = set()
    area = _area(db, query)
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
    reading = Reading(query.as_of_ns, query.include_images, areas=areas.read(db), shaped=query.include_shape)
    match = matches.match(db, candidate.object_id, reading, candidate.stay_ids)
    return match and replace(match, score=score, certainty=candidate.probability)


def _is_there(match: Match, query: Query, area: Area | None) -> bool:
    if area and area.name not in match.areas:
        return False
    if query.near is None:
        return True
    return match.position is not None and bool(np.linalg.norm(match.position - query.near) <= query.radius)
