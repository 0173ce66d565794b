"""The one writer of a memory file."""

import dataclasses
import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from egomem_ros.geometry import Array
from egomem_ros.memory.adoption import adopt
from egomem_ros.memory.checks import checked_position, tidy_name
from egomem_ros.memory.lookout import PHOTOS_A_ROUND, Lookout
from egomem_ros.memory.writer import BatchWriter
from egomem_ros.networks.provenance import described_by, describers_differ
from egomem_ros.queries import Area, Erasure, PastEvent
from egomem_ros.records import SECOND_NS, Notice, Percept, Recollection, TrackUpdate
from egomem_ros.settings import Settings
from egomem_ros.store import (
    areas,
    catalogue,
    enrolments,
    forgetting,
    hiding,
    history,
    migrations,
)
from egomem_ros.store.corrections import Amendment, Corrections
from egomem_ros.store.database import Database
from egomem_ros.store.dormant import Dormant
from egomem_ros.store.errors import DiskError, StoreError
from egomem_ros.store.files import sole_writer
from egomem_ros.store.ledger import Arrival, Ledger
from egomem_ros.store.recall import corrected, recall
from egomem_ros.times import check_time, present_ns

FLUSH_SECONDS = 0.5
FLUSH_UPDATES = 16
LOOKOUT_NS = SECOND_NS  # between two looks for enrolled things; on the camera's clock, so that a replay repeats
RECENT_UPDATES = 256  # in which `forget` looks for the tracklets that follow its object

log = logging.getLogger(__name__)


class Memory:
    """Updates reach the file within half a second, in one transaction. Any thread may call any method.

    Without `create`, the file must exist and keeps its settings: that serves to name, correct or forget.
    `on_notice` is told what the tracker must follow, and `on_event` the events that the tracker does not tell itself.
    They are called from any thread.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        create: bool = True,
        on_notice: Callable[[Notice], None] = lambda _: None,
        on_event: Callable[[PastEvent], None] = lambda _: None,
    ) -> None:
        self._publish, self._tracked = on_event, create
        self._heard: tuple[int, int] | None = None  # the last frame's stamp, and when it came
        self._looked_ns: int | None = None
        self.settings, self._notify, self.described_by = settings, on_notice, described_by(settings.perception)
        self._turn = threading.RLock()
        self._recent: deque[TrackUpdate] = deque(maxlen=RECENT_UPDATES)
        self.stalled = False  # updates are waiting for the disk
        self._clocks: dict[str, tuple[int, int, int]] = {}  # camera -> stream id, epoch and stamp of its last frame
        self._failure: Exception | None = None
        self._unpurged = False  # the log still holds something that was forgotten
        self._closing = threading.Event()
        if not create:
            Database(settings.memory.path).close()
        with ExitStack() as stack:
            stack.enter_context(sole_writer(settings.memory.path))
            self._database = Database(settings.memory.path, settings.perception)
            stack.callback(self._database.close, seal=True)
            with self._database.transaction(write=True) as db:
                if create:
                    adopt(db, self._database.path, settings)
                migrations.migrate(db)
                self._writer = BatchWriter(db, self._database, settings.memory, on_notice)
                if create:
                    self._writer.keep_budget(db)
                self._awaiting, self._dormant = bool(enrolments.names(db)), Dormant(db)
            if create:
                self._database.compact()
            self._resources = stack.pop_all()
        self._lookout = Lookout(settings, self._database)
        self._flusher = threading.Thread(target=self._flush_regularly, name="memory-flush", daemon=True)
        self._flusher.start()

    def __enter__(self) -> "Memory":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def bookmark(self) -> str:
        """That of the last update that has been written."""
        return self._writer.bookmark

    def update(self, update: TrackUpdate, bookmark: str = "") -> None:
        """Raises StoreError when the disk is full. The update then waits in RAM, and is written once there is room.

        A `bookmark` is saved in the same transaction, so that a caller can tell after a crash what has been written.
        """
        percept = update.percept
        if mismatch := describers_differ(percept, self.described_by):
            raise StoreError(mismatch)
        with self._turn:
            stream_id, epoch, previous_ns = self._clocks.get(percept.camera, (None, None, 0))
            runs_on = (stream_id, epoch) == (percept.stream_id, percept.epoch) and percept.stamp_ns >= previous_ns
            if runs_on and percept.stamp_ns == previous_ns:
                return  # a repeat
            self._clocks[percept.camera] = percept.stream_id, percept.epoch, percept.stamp_ns
            self._writer.pending.append(Arrival(update, previous_ns if runs_on else None, bookmark))
            self._recent.append(update)
            if len(self._writer.pending) >= FLUSH_UPDATES and not self.stalled:
                self.flush()
            self._heard = percept.stamp_ns, time.monotonic_ns()
            if self._dormant.note(update) and not self.stalled:
                self._wake(percept)
        if self._awaiting and (self._looked_ns is None or abs(percept.stamp_ns - self._looked_ns) >= LOOKOUT_NS):
            self._looked_ns = percept.stamp_ns
            self._look_out(PHOTOS_A_ROUND)
        self.check()

    def check(self) -> None:
        """Raises, once, what has gone wrong in the background."""
        with self._turn:
            failure, self._failure = self._failure, None
        if failure:
            raise failure

    def flush(self) -> None:
        """Writes what is waiting, so that readers see it. An update that can never be written fails alone."""
        with self._turn:
            try:
                self._database.check_place()
                self._writer.write_pending()
            except DiskError:
                self.stalled = True
                raise
            self.stalled = False
            if isinstance(self._failure, DiskError):
                self._failure = None

    def recall(self) -> Recollection:
        """Returns what a tracker starts with. In a large memory, notices bring the other objects as it needs them."""
        with self._turn:
            self.flush()
            with self._database.transaction() as db:
                self._dormant = Dormant(db)
                return recall(db, self._dormant.awake)

    def count(self) -> int:
        """Returns how many objects are remembered."""
        self.flush()
        with self._database.transaction() as db:
            return catalogue.count(db)

    def users_word(self) -> Notice:
        """Returns all names and corrections, for a tracker that has run on while they were given."""
        with self._database.transaction() as db:
            names = dict(db.execute("SELECT id, name FROM stays WHERE name != ''").fetchall())
            object_ids = [row[0] for row in db.execute("SELECT DISTINCT object_id FROM stays WHERE edition")]
            return dataclasses.replace(corrected(db, object_ids), names=names)

    def now_ns(self) -> int:
        """Returns the time on the camera's clock."""
        if heard := self._heard:
            return heard[0] + time.monotonic_ns() - heard[1]
        with self._database.transaction() as db:
            return present_ns(catalogue.last_stamp_ns(db))

    def name(self, object_id: int, text: str) -> int:
        """Names an object, or clears its name with empty text. Returns its id after any merge."""
        text = tidy_name(text, may_be_empty=True)
        with self._telling() as db:
            object_id = catalogue.known(db, object_id)
            named = db.execute("SELECT id FROM stays WHERE object_id = ? AND name != ''", (object_id,))
            # The name goes to the stay last seen, and so follows that thing if a link is undone.
            names = {row[0]: "" for row in named} | {catalogue.latest_stay(db, object_id): text}
            db.executemany("UPDATE stays SET name = ?2 WHERE id = ?1", names.items())
            enrolments.withdraw(db, text)
        self._notify(Notice(names=names))
        return object_id

    def merge(self, object_id: int, other_id: int) -> int:
        """Says that two objects are one thing. Returns the older id, which both resolve to."""
        return self._correct(lambda corrections: corrections.merge(object_id, other_id))

    def part(self, object_id: int, at_ns: int | None = None) -> int:
        """Says that what was seen at a time, or last, is another thing. Returns that thing's id."""
        check_time(at_ns or 0)
        return self._correct(lambda corrections: corrections.part(object_id, at_ns))

    def ignore(self, object_id: int, undo: bool = False) -> int:
        """Leaves an object out of answers, lists and topics, and erases nothing. Returns its id after any merge."""
        return self._correct(lambda corrections: corrections.ignore(object_id, not undo))

    def picked_up(self, object_id: int, at_ns: int | None = None) -> int:
        """Says that an object is in a hand, from now or from a time on. Returns its id after any merge."""
        check_time(at_ns or 0)
        return self._correct(lambda corrections: corrections.move(object_id, None, at_ns))

    def put_down(self, object_id: int, position: Array | Sequence[float], at_ns: int | None = None) -> int:
        """Says where in the current map an object has been put. Returns its id after any merge."""
        check_time(at_ns or 0)
        return self._correct(lambda corrections: corrections.move(object_id, checked_position(position), at_ns))

    def enrol(self, name: str, photos: Sequence[bytes]) -> int | None:
        """Gives a name to the thing in some image files, as soon as it is seen. Without photos, it takes that back.

        Returns its id, if it has been seen already.
        """
        name, jpegs = tidy_name(name), enrolments.shrunk(photos)
        with self._telling() as db:
            enrolments.enrol(db, name, jpegs)
        return self._look_out(most=None).get(name)

    def name_area(self, area: Area) -> None:
        """Names a part of the current map, in place of any area of that name."""
        area, now_ns = dataclasses.replace(area, name=tidy_name(area.name)), self.now_ns()
        with self._telling() as db:
            areas.write(db, area, now_ns)

    def remove_area(self, name: str) -> None:
        with self._telling() as db:
            areas.remove(db, tidy_name(name))

    def forget(self, object_id: int) -> int:
        """Erases an object. Returns its id after any merge."""
        return self.erase(object_id).object_id

    def erase(self, object_id: int) -> Erasure:
        """Erases an object from the disk too, blanks it out of the frames of others, and says how much that was."""
        with self._turn:
            self.flush()
            with self._database.transaction(write=True) as db:
                object_id = catalogue.known(db, object_id)
                ids, stay_ids = catalogue.ids_of(db, object_id), catalogue.stays_of(db, [object_id])
                erasure = forgetting.forget(db, object_id)
                for update in self._recent:  # a stay may since have been folded, or an id merged
                    own = [each for each in update.sightings if each.object_id in ids or each.stay_id in stay_ids]
                    hiding.hide(db, update, own)
        self._notify(Notice(forgotten=(object_id,)))
        if not self._database.compact(patience=2):
            self._unpurged = True
            log.warning("a reader is busy, so the log keeps pictures of object %d until it is done", object_id)
        return erasure

    def close(self) -> None:
        self._closing.set()
        self._flusher.join()
        with self._resources:
            self.flush()
            if self._awaiting and self._heard:
                self._look_out(most=None)
            self.check()

    @contextmanager
    def _telling(self) -> Iterator[sqlite3.Connection]:
        """A user's word is written after all that has arrived, and is on the disk before it is confirmed."""
        with self._turn:
            self.flush()
            with self._database.transaction(write=True) as db:
                yield db
                self._awaiting = bool(enrolments.names(db))
        self._database.sync()

    def _correct(self, decide: Callable[[Corrections], Amendment]) -> int:
        now_ns = self.now_ns()
        with self._telling() as db:
            amendment = decide(Corrections(db, now_ns, self._tracked))
            if not amendment.stays:
                return amendment.object_id
            Ledger(db, self.settings.memory).amend(amendment.stays, amendment.events)
            object_ids = {each.object_id for each in amendment.stays}
            self._dormant.call(object_ids)
            notice, events = corrected(db, object_ids), history.last(db, len(amendment.events))
        self._notify(notice)
        for event in events:
            self._publish(event)
        return amendment.object_id

    def _wake(self, percept: Percept) -> None:
        self.flush()
        with self._database.transaction() as db:
            notice = self._dormant.wake(db, percept)
        if notice:
            self._notify(notice)

    def _look_out(self, most: int | None) -> dict[str, int]:
        """Names the enrolled things that have turned up, and returns their ids."""
        self.flush()
        found = {}
        for name, stay_id in self._lookout.look(most).items():
            with self._telling() as db:
                event = enrolments.turn_up(db, name, stay_id)
            if event:
                found[name] = event.object_id
                self._notify(Notice(names={stay_id: name}))
                self._publish(event)
        return found

    def _flush_regularly(self) -> None:
        while not self._closing.wait(FLUSH_SECONDS):
            try:
                self.flush()
                self._database.sync()
                if self._unpurged and self._database.compact(patience=0):
                    self._unpurged = False
            except Exception as error:
                self._failure = error
