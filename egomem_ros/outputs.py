"""The files that commands write. They show someone's home, so they are for their owner alone."""

import itertools
import os
import stat
from pathlib import Path
from typing import IO, Any

from egomem_ros.errors import EgomemError

BESIDE_A_MEMORY = "", "-wal", "-shm", "-journal", ".lock"


def open_private(path: Path, mode: str) -> IO[Any]:
    """Opens a file for writing. One that was there already becomes private too."""
    return open(path, mode, encoding=None if "b" in mode else "utf-8", opener=_private)


def _private(path: str, flags: int) -> int:
    descriptor = os.open(path, flags, 0o600)
    if stat.S_ISREG(os.fstat(descriptor).st_mode):  # and not a terminal or a pipe
        os.fchmod(descriptor, 0o600)
    return descriptor


def spare_memory(output: Path, memory: Path) -> None:
    """Refuses an output that is the memory, by any path, or one of the files that lie beside it."""
    for part in (Path(f"{memory.resolve()}{ending}") for ending in BESIDE_A_MEMORY):
        if output.resolve() == part or (output.exists() and part.exists() and output.samefile(part)):
            raise EgomemError(f"{output} is the memory, and writing would destroy it; name another file")


def new_memory(recording: Path) -> Path:
    """Returns a free name in the current folder, made from the recording's."""
    recording = (recording.parent if recording.name == "metadata.yaml" else recording).resolve()
    stem = recording.name if recording.is_dir() else Path(recording.name.removesuffix(".zstd")).stem
    names = (Path.cwd() / f"{stem}{f'-{number}' * (number > 1)}.db" for number in itertools.count(1))
    return next(name for name in names if not any(os.path.lexists(f"{name}{ending}") for ending in BESIDE_A_MEMORY))
