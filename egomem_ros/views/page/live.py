"""Answers the live page's requests for a part of a memory file, which may be being written."""

import sqlite3
import threading
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from egomem_ros.queries import Answer
from egomem_ros.records import SECOND_NS
from egomem_ros.store import areas, catalogue, changes, enrolments, history, matches, overview
from egomem_ros.store.errors import UnknownObjectError
from egomem_ros.store.reader import Reader
from egomem_ros.views import words
from egomem_ros.views.page import backdrop, entries
from egomem_ros.views.page.atlas import Atlas, Bounds, Search
from egomem_ros.views.page.entries import Entry

MOST_ARROWS = 60
REST = 9  # times as long as reading every object took passes before that is done again


class LiveMemory:
    """Any thread may call any method."""

    def __init__(self, path: Path) -> None:
        self._reader, self._turn = Reader(path), threading.Lock()
        self._atlas: Atlas | None = None
        self._state: object = None  # of the file, when the atlas was made
        self._due, self._revision = 0.0, 0
        self._moves: dict[int, tuple[object, int]] = {}  # by object: the state of its history, and its last move

    def close(self) -> None:
        self._reader.file.close()

    def hurry(self) -> None:
        """Lets the next request see the file as it is now."""
        with self._turn:
            self._due = 0.0

    def summary(self) -> Entry:
        """The page asks for this every second, and for the rest when `revision` has changed."""
        atlas = self._current()
        last_seen_ns, revision = atlas.overview.last_seen_ns, self._revision
        with self._reading() as db:
            cameras, path = overview.camera_views(db), backdrop.path(db)
            awaited = enrolments.names(db)
            shown = {card["id"]: card for card in _cards(db, {each for view in cameras for each in view.boxes})}
        return {
            "revision": revision,
            "maps": atlas.maps(),
            "last_seen": {"seconds": last_seen_ns / SECOND_NS, "when": words.when(last_seen_ns)},
            "areas": list(map(entries.area, atlas.areas.values())),
            "awaited": awaited,
            "cameras": [entries.camera(view, shown) for view in cameras],
            "path": path,
        }

    def things(self, search: Search, map_key: int, bounds: Bounds | None, rows: slice) -> Entry:
        atlas, search = self._current(), self._resolved(search)
        matching, shown = atlas.matching(search), atlas.shown(search)
        if bounds:
            matching &= atlas.inside(map_key, bounds)
        ids = atlas.ids[matching & shown[search.show]].tolist()
        with self._reading() as db:
            cards = _cards(db, (sorted(ids, key=search.ids.index) if search.ids else ids)[rows])
        counts = {name: int((matching & mask).sum()) for name, mask in shown.items()}
        return {"cards": cards, "counts": counts, "total": int(shown["all"].sum())}

    def marks(self, search: Search, map_key: int, bounds: Bounds) -> Entry:
        """Of the moves, those that ended in view come first, and then the latest."""
        atlas, search = self._current(), self._resolved(search)
        chosen, inside = atlas.matching(search) & atlas.shown(search)[search.show], atlas.inside(map_key, bounds)
        moved = np.flatnonzero(chosen & atlas.flags(search.since_ns)["moved"] & (atlas.overview.maps == map_key))
        moved = moved[np.lexsort((-atlas.moved_ns[moved], ~inside[moved]))[:MOST_ARROWS]]
        with self._reading() as db:
            moves = [card["move"] for card in _cards(db, atlas.ids[moved].tolist()) if card["move"]]
        return {"points": atlas.points(np.flatnonzero(chosen & inside), search.since_ns, bounds), "moves": moves}

    def changes(self, since_ns: int, rows: slice) -> Entry:
        with self._reading() as db:
            found = overview.newest_changes(db, since_ns, rows.stop + 1)
        return {"changes": list(map(entries.change, found[rows])), "more": len(found) > rows.stop}

    def object(self, answer: Answer) -> Entry:
        """Takes a FOUND answer, with images."""
        match = answer.matches[0]
        with self._reading() as db:
            object_id = catalogue.known(db, match.object_id)
            events, own = history.read(db, object_id), changes.of_object(db, object_id)
            stays = overview.last_seen_by_stay(db, object_id)
        return {
            **entries.card(match, own),
            **entries.details(answer, events, own),
            "picture": match.picture and entries.data_url(match.picture),
            "stays": {stay_id: str(stamp_ns) for stay_id, stamp_ns in stays.items()},  # too long for JSON's numbers
        }

    def relief(self) -> Entry:
        with self._reading() as db:
            return backdrop.relief(db)

    def crop(self, given_id: int) -> bytes | None:
        with self._reading() as db:
            row = catalogue.best_crop(db, catalogue.known(db, given_id))
        return bytes(row["jpeg"]) if row else None

    def stay_crop(self, stay_id: int) -> bytes | None:
        with self._reading() as db:
            return overview.stay_crop(db, stay_id)

    def frame(self, tick: int) -> bytes | None:
        with self._reading() as db:
            return overview.frame(db, tick)

    def _reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._reader.tables().transaction()

    def _resolved(self, search: Search) -> Search:
        """An id that was merged stands for the object that it is now a part of."""
        if search.ids is None:
            return search
        ids = []
        with self._reading() as db:
            for given_id in search.ids:
                with suppress(UnknownObjectError):
                    ids.append(catalogue.known(db, given_id))
        return replace(search, ids=tuple(ids))

    def _current(self) -> Atlas:
        with self._turn:
            started, database = time.monotonic(), self._reader.tables()
            if self._atlas and started < self._due:
                return self._atlas
            with database.transaction() as db:
                state = database, db.execute("PRAGMA data_version").fetchone()[0]
                if not self._atlas or state != self._state:
                    self._atlas, self._state = Atlas(overview.read(db), self._last_moves(db), areas.read(db)), state
                    self._revision += 1
                    self._due = time.monotonic() + REST * (time.monotonic() - started)
            return self._atlas

    def _last_moves(self, db: sqlite3.Connection) -> dict[int, int]:
        """Reads only the histories that have changed since the last call."""
        before, self._moves = self._moves, {}
        for object_id, state in overview.histories_with_moves(db).items():
            if object_id not in before or before[object_id][0] != state:
                move = overview.last_move(changes.of_object(db, object_id))
                before[object_id] = state, move.event.stamp_ns if move else -1
            self._moves[object_id] = before[object_id]
        return {object_id: stamp_ns for object_id, (_, stamp_ns) in self._moves.items()}


def _cards(db: sqlite3.Connection, object_ids: Iterable[int]) -> list[Entry]:
    """Leaves out an object that has gone since the atlas was made."""
    found = (matches.match(db, each, matches.Reading(tracked=False, boxed=False)) for each in object_ids)
    return [entries.card(match, changes.of_object(db, match.object_id)) for match in found if match]
