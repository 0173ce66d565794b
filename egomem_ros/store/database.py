"""Opens the memory file, and turns SQLite's errors into ours."""

import copy
import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from egomem_ros.networks.settings import NetworkSettings
from egomem_ros.store import schema
from egomem_ros.store.errors import StoreError

JOURNAL_BYTES = 1 << 20  # the write-ahead log is folded into the file at this size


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
        with self._explained():
            self._connection = sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)
            self._connection.row_factory = sqlite3.Row
            try:
                self._prepare(creator)
            except BaseException:
                self._connection.close()
                raise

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
            run("PRAGMA synchronous = NORMAL")
            run(f"PRAGMA journal_size_limit = {JOURNAL_BYTES}")
            run(f"PRAGMA wal_autocheckpoint = {JOURNAL_BYTES // run('PRAGMA page_size').fetchone()[0]}")

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Everything inside sees one state of the file, and is written whole or not at all."""
        with self._turn, self._explained():
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._connection:
                yield self._connection

    def copy_in_ram(self) -> "Database":
        """Returns a copy that can be changed freely."""
        other = copy.copy(self)
        other._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        other._connection.row_factory = sqlite3.Row
        other._connection.execute("PRAGMA foreign_keys = ON")
        with self._turn, self._explained():
            self._connection.backup(other._connection)
        return other

    def size(self) -> int:
        """Returns the bytes on disk, with the log's."""
        file = self.path.resolve()
        return sum(part.stat().st_size for ending in ("", "-wal", "-shm") if (part := Path(f"{file}{ending}")).exists())

    def compact(self) -> bool:
        """Gives free pages back and empties the log. Returns False if a reader kept the log from being emptied."""
        with self._turn, self._explained():
            self._connection.executescript("PRAGMA incremental_vacuum")
            return not self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def close(self, *, seal: bool = False) -> None:
        """A sealed memory is one file, which can be copied, or read from a read-only disk."""
        with self._turn:
            if seal:
                with suppress(sqlite3.Error):  # a reader still has it open
                    self._connection.execute("PRAGMA busy_timeout = 0")
                    self._connection.execute("PRAGMA journal_mode = DELETE")
            self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if "not a database" in str(error):
                raise StoreError(f"{self.path} is not a memory file") from None
            raise StoreError(f"cannot use the memory {self.path}: {error}") from error


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Holds the right to write to a memory. The system releases it if the process dies."""
    # Not on the memory file itself: closing any descriptor of that would drop the locks that SQLite holds on it.
    lock = Path(f"{path.resolve()}.lock")
    try:
        lock.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        descriptor = os.open(lock, os.O_CREAT | os.O_RDWR, 0o600)
    except OSError as error:
        raise StoreError(f"cannot write the memory {path}: {error.strerror}") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            taken = not os.fstat(descriptor).st_nlink  # a writer that was just closing has removed this lock
        except BlockingIOError:
            taken = True
        if taken:
            raise StoreError(f"{path} is being written by another egomem; stop that one, or use its services")
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)
    finally:
        os.close(descriptor)
