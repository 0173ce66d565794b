"""The memory as files on disk: its log, its lock, and whether its path still leads to it."""

import fcntl
import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from egomem_ros.store.errors import StoreError

Identity = tuple[int, int]
_WAL_FORMAT, _FORMAT_OFFSET = 2, 18  # two bytes of SQLite's header say whether a file is in write-ahead mode


def identity(file: Path | int) -> Identity | None:
    try:
        status = os.stat(file)  # noqa: PTH116 (it also takes a descriptor)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


class OpenFile:
    """A memory file that SQLite has open, or is about to open."""

    # Closing any descriptor of a file drops all of SQLite's locks on it in this process, so its users share one.
    _descriptors: ClassVar[dict[Identity | None, int]] = {}
    _users: ClassVar[Counter[Identity | None]] = Counter()
    _turn = threading.Lock()

    def __init__(self, path: Path) -> None:
        self._path, self._log_path = path, Path(f"{path.resolve()}-wal")
        self._log: int | None = None
        with self._turn:
            self._identity = identity(path)
            if self._identity not in self._descriptors:
                self._descriptors[self._identity] = os.open(path, os.O_RDONLY)
            self._descriptor = self._descriptors[self._identity]
            self._users[self._identity] += 1

    def drop_foreign_log(self) -> None:
        """A copy that was put in a killed writer's place must not get that writer's log, which would corrupt it."""
        if self._log_path.exists() and not self._has_a_log():
            self._unlink_log()

    def watch_log(self) -> None:
        """For the writer, once the file is in write-ahead mode."""
        self._log = os.open(self._log_path, os.O_RDWR)

    def displacement(self) -> str:
        """Returns what has been done to the file behind our back, if anything."""
        if (now := identity(self._path)) != self._identity:
            return "was replaced" if now else "was deleted or moved"
        if self._log is not None and not self._has_a_log():
            return "was overwritten"
        return "has lost its log" if self._log is not None and not self._owns_log() else ""

    def sync(self) -> None:
        if self._log is not None:
            os.fdatasync(self._log)

    def spare_newcomer(self) -> None:
        """Empties the log if another memory was copied over ours, as SQLite would write the log into that one."""
        if self._log is not None and not self._has_a_log():
            os.ftruncate(self._log, 0)

    def close(self, *, with_log: bool = False) -> None:
        if self._log is not None:
            if with_log and self._owns_log():
                self._unlink_log()
            os.close(self._log)
        with self._turn:
            self._users[self._identity] -= 1
            if not self._users[self._identity]:
                del self._users[self._identity]
                os.close(self._descriptors.pop(self._identity))

    def _has_a_log(self) -> bool:
        return _WAL_FORMAT in os.pread(self._descriptor, 2, _FORMAT_OFFSET)

    def _owns_log(self) -> bool:
        return self._log is not None and identity(self._log_path) == identity(self._log)

    def _unlink_log(self) -> None:
        for file in (self._log_path, self._log_path.with_name(f"{self._log_path.name[:-4]}-shm")):
            file.unlink(missing_ok=True)


@contextmanager
def sole_writer(path: Path, advice: str = "stop that one, or use its services") -> Iterator[None]:
    """Holds the right to write to a memory. The system releases it if the process dies."""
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
            raise StoreError(f"{path} is being written by another egomem; {advice}")
        try:
            yield
        finally:
            if identity(lock) == identity(descriptor):
                lock.unlink()
    finally:
        os.close(descriptor)
