"""Writes the tracker's updates to the file in batches, and keeps the file within its budget."""

import dataclasses
import logging
import sqlite3
from collections.abc import Callable

from egomem_ros.records import Notice
from egomem_ros.store import budget
from egomem_ros.store.database import Database
from egomem_ros.store.errors import DiskError
from egomem_ros.store.ledger import Arrival, Ledger
from egomem_ros.store.recall import corrected
from egomem_ros.store.settings import MemorySettings

log = logging.getLogger(__name__)


class BatchWriter:
    """Its owner lets one thread at a time call it."""

    def __init__(
        self, db: sqlite3.Connection, database: Database, settings: MemorySettings, notify: Callable[[Notice], None]
    ) -> None:
        """`db` is a transaction on `database`."""
        self._database, self._settings, self._notify = database, settings, notify
        self.pending: list[Arrival] = []
        self._over_budget = False
        about = db.execute("SELECT * FROM about").fetchone()
        self.bookmark: str = about["bookmark"]  # that of the last update that has been written
        self.tick: int = about["tick"]

    def write_pending(self) -> None:
        """After a fault that is not the disk's, updates go one by one. A faulty one is tried without its sightings."""
        fault: Exception | None = None
        while self.pending:
            try:
                self._write(1 if fault else len(self.pending))
            except (DiskError, MemoryError):
                raise
            except Exception as error:
                if fault:
                    first = self.pending[0]
                    self.pending[:1] = [_bare(first)] if first.update.sightings else []
                fault = error
        if fault:
            raise fault

    def _write(self, count: int) -> None:
        arrivals = self.pending[:count]
        with self._database.transaction(write=True) as db:
            # Ctrl-C can come between a commit and the line after it.
            done = db.execute("SELECT tick FROM about").fetchone()[0] - self.tick
            (ledger := Ledger(db, self._settings)).record(arrivals[done:])
            db.execute("UPDATE about SET bookmark = ?", (arrivals[-1].bookmark,))
            erased = [*ledger.unheeded, *self.keep_budget(db)]  # a notice is told again until it has been heeded
            notices = [budget.notice_of(db, erased)] if erased else []
            notices += [corrected(db, ledger.outdated)] if ledger.outdated else []
        self.pending, self.tick, self.bookmark = self.pending[count:], self.tick + count, arrivals[-1].bookmark
        for notice in notices:
            self._notify(notice)
        if not self._over_budget and self._database.size() > self._settings.budget_mb * 1e6:
            self._database.compact()  # a burst of new objects has outgrown the headroom

    def keep_budget(self, db: sqlite3.Connection) -> list[int]:
        """Returns the ids that it has evicted."""
        fits, evicted = budget.enforce(db, self._settings.budget_mb * 1e6)
        if not fits and not self._over_budget:
            log.warning("named objects fill the budget of %g MB; raise budget_mb", self._settings.budget_mb)
        self._over_budget = not fits
        return evicted


def _bare(arrival: Arrival) -> Arrival:
    percept = dataclasses.replace(arrival.update.percept, observations=(), thumbnail=None, picture=None)
    return Arrival(dataclasses.replace(arrival.update, percept=percept, sightings=()), None, arrival.bookmark)
