"""Opens the memory file, and turns SQLite's errors into ours."""

import copy
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from egomem_ros.errors import is_expected
from egomem_ros.networks.settings import NetworkSettings
from egomem_ros.store import schema
from egomem_ros.store.errors import DiskError, DisplacedError, StoreError
from egomem_ros.store.files import OpenFile

JOURNAL_BYTES = 1 << 20  # the write-ahead log is folded into the file at this size
PATIENCE = 10  # seconds that one connection waits for another
DAMAGED = "the memory {} is damaged ({}); `egomem restore` puts a backup in its place"


class Database:
    """One connection that threads take turns at. With `creator`, an absent or empty file becomes a new memory."""

    def __init__(self, path: Path, creator: NetworkSettings | None = None) -> None:
        self.path = path
        self._turn = threading.RLock()
        if not path.exists():
            if not creator:
                raise StoreError(f"there is no memory at {path}")
            path.touch(0o600)
        if not path.is_file():
            raise StoreError(f"{path} is not a memory file")
        with self._explained(), ExitStack() as stack:
            self._file: OpenFile | None = stack.enter_context(closing(file := OpenFile(path)))
            file.drop_foreign_log()
            self._connection = sqlite3.connect(path, timeout=PATIENCE, isolation_level=None, check_same_thread=False)
            stack.callback(self._connection.close)
            self._connection.row_factory = sqlite3.Row
            self._prepare(creator)
            if creator:
                file.watch_log()
            stack.pop_all()

    def _prepare(self, creator: NetworkSettings | None) -> None:
        run = self._connection.execute
        # A creation that was cut short leaves no tables. SQLite also takes any file of one byte for an empty one.
        blank = not any(run(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
        if creator and blank and not run("SELECT 1 FROM sqlite_master").fetchone() and self.path.stat().st_size != 1:
            self.path.chmod(0o600)
            self._connection.executescript(
                f"""PRAGMA auto_vacuum = INCREMENTAL; BEGIN; {schema.TABLES}
                PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = {schema.VERSION};"""
            )
            described_by = creator.descriptor_model, creator.crop_size
            run("INSERT INTO about (descriptor_model, crop_size) VALUES (?, ?)", described_by)
            run("COMMIT")
        if run("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
            raise StoreError(f"{self.path} is not a memory file")
        if (version := run("PRAGMA user_version").fetchone()[0]) > schema.VERSION:
            raise StoreError(f"{self.path} has schema version {version}, which needs a newer egomem")
        # Deleted pictures are overwritten with zeros, and sorting leaves nothing in temporary files.
        for pragma in ("foreign_keys = ON", "secure_delete = ON", "temp_store = MEMORY"):
            run(f"PRAGMA {pragma}")
        if creator:
            run("PRAGMA journal_mode = WAL")
            run("SELECT 1 FROM about").fetchall()  # the first read makes the log
            run("PRAGMA synchronous = NORMAL")
            run(f"PRAGMA journal_size_limit = {JOURNAL_BYTES}")
            run(f"PRAGMA wal_autocheckpoint = {JOURNAL_BYTES // run('PRAGMA page_size').fetchone()[0]}")

    def displacement(self) -> str:
        """Returns what has been done to the file behind our back, if anything."""
        with self._turn:
            return self._file.displacement() if self._file else ""

    def check_place(self) -> None:
        if fate := self.displacement():
            raise DisplacedError(f"the memory {self.path} {fate} while it was in use")

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Everything inside sees one state of the file, and is written whole or not at all."""
        with self._turn, self._explained():
            if write:
                self.check_place()
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._connection:
                yield self._connection

    def copy_in_ram(self) -> "Database":
        """Returns a copy that can be changed freely."""
        other = copy.copy(self)
        other._file = None
        other._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        other._connection.row_factory = sqlite3.Row
        other._connection.execute("PRAGMA foreign_keys = ON")
        with self._turn, self._explained():
            self._connection.backup(other._connection)
        return other

    def copy_to(self, path: Path) -> None:
        """Fills an empty file with the present state, as one sealed file, and checks it."""
        with self._turn, self._explained(), closing(sqlite3.connect(path, isolation_level=None)) as target:
            self._connection.backup(target)
            target.execute("PRAGMA journal_mode = DELETE")
            if (verdict := target.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise DiskError(DAMAGED.format(self.path, verdict.splitlines()[-1]))

    def size(self) -> int:
        """Returns the bytes on disk, with the log's."""
        file = self.path.resolve()
        return sum(part.stat().st_size for ending in ("", "-wal", "-shm") if (part := Path(f"{file}{ending}")).exists())

    def sync(self) -> None:
        """Makes what has been written outlast a power cut. Other threads go on meanwhile."""
        if file := self._file:
            file.sync()

    def compact(self, patience: float = PATIENCE) -> bool:
        """Gives free pages back and empties the log. Returns False if a reader kept the log from being emptied."""
        with self._turn, self._explained():
            self.check_place()
            self._connection.executescript(f"PRAGMA incremental_vacuum; PRAGMA busy_timeout = {round(1000 * patience)}")
            try:
                return not self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                self._connection.execute(f"PRAGMA busy_timeout = {1000 * PATIENCE}")

    def close(self, *, seal: bool = False) -> None:
        """A sealed memory is one file, which can be copied, or read from a read-only disk."""
        with self._turn:
            displaced, file, self._file = bool(self.displacement()), self._file, None
            if seal and file:
                file.spare_newcomer()
                with suppress(sqlite3.Error):  # a reader still has it open
                    self._connection.execute("PRAGMA busy_timeout = 0")
                    # A file that was moved away gets all that its log holds.
                    self._connection.execute("PRAGMA wal_checkpoint" if displaced else "PRAGMA journal_mode = DELETE")
            self._connection.close()
            if file:
                file.close(with_log=displaced)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if is_expected(error):
                raise
            text = " ".join(str(error).split())[:200]
            if "not a database" in text:
                raise DiskError(f"{self.path} is not a memory file") from None
            if "malformed" in text:
                raise DiskError(DAMAGED.format(self.path, text)) from error
            if isinstance(error, sqlite3.OperationalError):
                raise DiskError(f"cannot use the memory {self.path}: {text}") from error
            # SQLite has no checksums, so a damaged value is noticed only by the code that reads it.
            raise StoreError(f"cannot use the memory {self.path}, which may be damaged: {error!r:.200}") from error
