"""The one writer of a memory file."""

import dataclasses
import logging
import sqlite3
import threading
from collections.abc import Callable
from contextlib import ExitStack

from egomem_ros.networks.provenance import described_by
from egomem_ros.records import SECOND_NS, Notice, Recollection, TrackUpdate
from egomem_ros.settings import Settings
from egomem_ros.store import budget, catalogue, embeddings, key_frames, migrations
from egomem_ros.store.database import Database, sole_writer
from egomem_ros.store.errors import QueryError, StoreError
from egomem_ros.store.ledger import Arrival, Ledger
from egomem_ros.store.recall import recall
from egomem_ros.views.words import is_plain

FLUSH_SECONDS = 0.5
FLUSH_UPDATES = 16
MAX_NAME_LENGTH = 200
UNTRACKED_NS = 2 * SECOND_NS  # an object can be in the picture for about this long before and after it is tracked

log = logging.getLogger(__name__)


class Memory:
    """Updates reach the file within half a second, in one transaction. Any thread may call any method.

    Without `create`, the file must exist and keeps its settings: that serves to name or forget an object.
    `on_notice` is told what the tracker must follow. It is called from any thread.
    """

    def __init__(
        self, settings: Settings, *, create: bool = True, on_notice: Callable[[Notice], None] = lambda _: None
    ) -> None:
        self.settings, self._notify, self._described_by = settings, on_notice, described_by(settings.perception)
        self._turn = threading.RLock()
        self._pending: list[Arrival] = []
        self._unflushed = 0
        self._clocks: dict[str, tuple[int, int, int]] = {}  # camera -> stream id, epoch and stamp of its last frame
        self._failure: StoreError | None = None
        self._over_budget = False
        self._closing = threading.Event()
        if not create:
            Database(settings.memory.path).close()
        with ExitStack() as stack:
            stack.enter_context(sole_writer(settings.memory.path))
            self._database = Database(settings.memory.path, settings.perception)
            stack.callback(self._database.close, seal=True)
            if create:
                self._adopt_settings()
            with self._database.transaction(write=True) as db:
                migrations.migrate(db)
                self.bookmark: str = db.execute("SELECT bookmark FROM about").fetchone()[0]
            self._resources = stack.pop_all()
        self._flusher = threading.Thread(target=self._flush_regularly, name="memory-flush", daemon=True)
        self._flusher.start()

    def __enter__(self) -> "Memory":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def update(self, update: TrackUpdate, bookmark: str = "") -> None:
        """Raises StoreError when the disk is full; the file stays whole, and later updates are tried again.

        A `bookmark` is saved in the same transaction, so that a caller can tell after a crash what has been written.
        """
        percept, ours = update.percept, self._described_by
        if percept.described_by not in ("", ours):
            raise StoreError(
                f"perception uses {percept.described_by}, and the memory {ours}; give both one setting and one release"
            )
        with self._turn:
            self.bookmark = bookmark
            stream_id, epoch, previous_ns = self._clocks.get(percept.camera, (None, None, 0))
            runs_on = (stream_id, epoch) == (percept.stream_id, percept.epoch) and percept.stamp_ns >= previous_ns
            if runs_on and percept.stamp_ns == previous_ns:
                return  # a repeat
            self._clocks[percept.camera] = percept.stream_id, percept.epoch, percept.stamp_ns
            self._pending.append(Arrival(update, previous_ns if runs_on else None))
            self._unflushed += 1
            if self._unflushed >= FLUSH_UPDATES:
                self.flush()
            failure, self._failure = self._failure, None
        if failure:
            raise failure

    def flush(self) -> None:
        """Writes what is waiting, so that readers see it."""
        with self._turn:
            arrivals, self._pending, self._unflushed = self._pending, [], 0
            if not arrivals:
                return
            try:
                with self._database.transaction(write=True) as db:
                    Ledger(db, self.settings.memory).record(arrivals)
                    db.execute("UPDATE about SET bookmark = ?", (self.bookmark,))
                    evicted = self._keep_budget(db)
            except StoreError:
                # Later sightings make up for lost ones, but nothing would for a lost link or correction.
                self._pending = [_bare(arrival) for arrival in arrivals if arrival.update.has_news]
                raise
            if evicted:
                self._notify(Notice(evicted=tuple(evicted)))
            if not self._over_budget and self._database.size() > self.settings.memory.budget_mb * 1e6:
                self._database.compact()  # a burst of new objects has outgrown the headroom

    def recall(self) -> Recollection:
        self.flush()
        with self._database.transaction() as db:
            return recall(db)

    def count(self) -> int:
        """Returns how many objects are remembered."""
        self.flush()
        with self._database.transaction() as db:
            return catalogue.count(db)

    def name(self, object_id: int, text: str) -> int:
        """Names an object, or clears its name with empty text. Returns its id after any merge."""
        text = " ".join(text.split())
        if len(text) > MAX_NAME_LENGTH or not is_plain(text):
            raise QueryError(f"a name must be at most {MAX_NAME_LENGTH} characters of plain text")
        self.flush()
        with self._database.transaction(write=True) as db:
            object_id = catalogue.known(db, object_id)
            named = db.execute("SELECT id FROM stays WHERE object_id = ? AND name != ''", (object_id,))
            # The name goes to the stay last seen, and so follows that thing if a link is undone.
            names = {row[0]: "" for row in named} | {catalogue.latest_stay(db, object_id): text}
            db.executemany("UPDATE stays SET name = ?2 WHERE id = ?1", names.items())
        self._notify(Notice(names=names))
        return object_id

    def forget(self, object_id: int) -> int:
        """Erases an object and every frame that may show it, from the disk too. Returns its id after any merge."""
        self.flush()
        with self._database.transaction(write=True) as db:
            object_id = catalogue.known(db, object_id)
            stays, values = "SELECT id FROM stays WHERE object_id = :id", {"id": object_id, "margin": UNTRACKED_NS}
            db.execute(f"DELETE FROM frames WHERE tick IN (SELECT tick FROM shown WHERE stay_id IN ({stays}))", values)
            db.execute(
                f"""DELETE FROM frames WHERE EXISTS (SELECT 1 FROM appearances WHERE stay_id IN ({stays})
                AND camera = frames.camera AND frames.stamp_ns BETWEEN start_ns - :margin AND end_ns + :margin)""",
                values,
            )
            budget.erase(db, object_id, evicted=False)
        self._notify(Notice(forgotten=(object_id,)))
        if not self._database.compact():
            log.warning("a reader is busy, so the log keeps pictures of object %d until it is done", object_id)
        return object_id

    def close(self) -> None:
        self._closing.set()
        self._flusher.join()
        with self._resources:
            self.flush()
            if self._failure:
                raise self._failure

    def _flush_regularly(self) -> None:
        while not self._closing.wait(FLUSH_SECONDS):
            try:
                self.flush()
            except StoreError as error:
                self._failure = error

    def _keep_budget(self, db: sqlite3.Connection) -> list[int]:
        """Returns the ids that it has evicted."""
        fits, evicted = budget.enforce(db, self.settings.memory.budget_mb * 1e6)
        if not fits and not self._over_budget:
            log.warning("named objects fill the budget of %g MB; raise budget_mb", self.settings.memory.budget_mb)
        self._over_budget = not fits
        return evicted

    def _adopt_settings(self) -> None:
        """Brings a file of an earlier release, or made under other settings, into line with these."""
        perception = self.settings.perception
        wanted = perception.descriptor_model, perception.crop_size
        with self._database.transaction(write=True) as db:
            stored = tuple(db.execute("SELECT descriptor_model, crop_size FROM about").fetchone())
            differs = stored != wanted and db.execute("SELECT 1 FROM views").fetchone()
            if differs and not self.settings.memory.reembed:
                raise StoreError(
                    f"{self._database.path} was made with {stored[0]} on {stored[1]}-pixel crops, not "
                    f"{wanted[0]} on {wanted[1]}; use those settings, or set reembed to describe it anew"
                )
            migrations.migrate(db)
            embeddings.make_current(db, perception)
            key_frames.prune(db)
            db.execute("UPDATE about SET descriptor_model = ?, crop_size = ?", wanted)
            if self.settings.memory.crops_only:
                db.execute("DELETE FROM frames")
            self._keep_budget(db)
        self._database.compact()


def _bare(arrival: Arrival) -> Arrival:
    percept = dataclasses.replace(arrival.update.percept, observations=(), thumbnail=None, picture=None)
    return Arrival(dataclasses.replace(arrival.update, percept=percept, sightings=()), None)
