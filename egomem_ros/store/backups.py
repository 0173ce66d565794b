"""Copies a memory out, and back in. Each copy is checked, and appears whole or not at all."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from egomem_ros.outputs import spare_memory
from egomem_ros.store.database import Database
from egomem_ros.store.errors import StoreError
from egomem_ros.store.files import sole_writer


def back_up(memory: Path, copy: Path) -> None:
    """Works beside a running writer. It replaces an earlier backup, and no other kind of file."""
    spare_memory(copy, memory)
    with _draft(memory, copy) as draft, sole_writer(copy, "name another file for the backup"):
        if copy.exists():
            Database(copy).close()
        draft.replace(copy.resolve())


def restore(copy: Path, memory: Path) -> Path | None:
    """Puts a backup in the memory's place. Returns where the memory that was there is kept."""
    spare_memory(copy, memory)
    with sole_writer(memory, "stop that one first"), _draft(copy, memory) as draft:
        memory, kept = memory.resolve(), None
        if memory.exists():
            names = (Path(f"{memory}.replaced-{number}") for number in itertools.count(1))
            kept = next(name for name in names if not name.exists())
            for ending in ("", "-wal", "-shm", "-journal"):
                if (part := Path(f"{memory}{ending}")).exists():
                    part.replace(f"{kept}{ending}")
        draft.replace(memory)
    return kept


@contextmanager
def _draft(source: Path, target: Path) -> Iterator[Path]:
    """Yields a copy of the source on the target's disk."""
    if target.is_dir() or not target.resolve().parent.is_dir():
        raise StoreError(f"cannot write {target}: name a file in a folder that exists")
    with closing(Database(source)) as database, tempfile.TemporaryDirectory(dir=target.resolve().parent) as folder:
        (draft := Path(folder, "draft.db")).touch(0o600)
        database.copy_to(draft)
        yield draft
