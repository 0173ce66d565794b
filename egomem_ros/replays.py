"""Replays many recordings, each into a memory of its own."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from egomem_ros import batch
from egomem_ros.settings import Settings, declared


def replay_all(
    paths: Iterable[Path], settings: Settings, out: Path, workers: int = 0, ray: str = ""
) -> Iterator[tuple[Path, batch.Outcome]]:
    """Each gets memory.db and tracks.jsonl in the folder `out`/`Outcome.name`. A result holds a Summary's fields."""
    named = {batch.name_of(path): path for path in paths}
    jobs = {
        name: batch.Job(partial(_replay_into, path.resolve(), settings), _recipe(path, settings))
        for name, path in named.items()
    }
    return ((named[outcome.name], outcome) for outcome in batch.resume(jobs, out, workers, ray))


def _recipe(path: Path, settings: Settings) -> str:
    """Names the recording's size and the settings that are not the defaults."""
    size = sum(file.stat().st_size for file in (path.glob("*") if path.is_dir() else [path]) if file.is_file())
    values = ((item, getattr(getattr(settings, item.group), item.name)) for item in declared() if item.name != "memory")
    changed = [f"{item.name}={value}" for item, value in values if value != item.default]
    return "; ".join([str(path.resolve()), f"{size} bytes", *changed])


def _replay_into(path: Path, settings: Settings, folder: Path) -> dict[str, Any]:
    from egomem_ros.replay import replay

    own = replace(settings, memory=replace(settings.memory, memory=str(folder / "memory.db")))
    return asdict(replay(path, own, folder / "tracks.jsonl"))
