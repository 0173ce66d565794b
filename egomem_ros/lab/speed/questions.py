"""Times questions to a memory of a given size: as commands from a cold start, and from Python once warm."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from egomem_ros.errors import EgomemError
from egomem_ros.lab.retrieval.filling import fill
from egomem_ros.lab.speed.ram import peak_ram_mb
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.queries import Query
from egomem_ros.settings import Settings
from egomem_ros.tracking.tracker import Tracker


def time_questions(objects: int, photo: Path, recording: Path, settings: Settings) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        memory = ["--memory", f"{folder}/memory.db"]
        settings = replace(settings, memory=replace(settings.memory, memory=memory[1]))
        fill(settings, objects)
        start = _time_start(settings)
        queries = {"photo": Query(image=photo.read_bytes()), "id": Query(object_id=1), "near": Query(near=np.zeros(3))}
        with Finder(settings) as finder:
            finder.warm_up()
            warm = {f"Finder.find, {by} ms": 1e3 * _median(partial(finder.find, q), 11) for by, q in queries.items()}
        commands = {
            "--help": [],
            "probe": [str(recording)],
            "find --image": [str(photo), *memory],
            "find --id": ["1", *memory],
            "history": ["1", *memory],
            "list": memory,
            "report": [f"{folder}/report.html", *memory],
        }
        cold = {f"egomem {name} s": _median(partial(_run, name, rest), 3) for name, rest in commands.items()}
        return start | warm | cold


def _time_start(settings: Settings) -> dict[str, float]:
    """The RAM is the most that this process has had, so also while it filled the memory."""
    started = time.perf_counter()
    with Memory(settings) as memory:
        Tracker(settings.tracker, memory.recall())
        seconds = time.perf_counter() - started
    return {"memory and tracker start s": seconds, "their RAM MB": peak_ram_mb()}


def _run(name: str, arguments: list[str]) -> None:
    command = [sys.executable, "-m", "egomem_ros", *name.split(), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise EgomemError(f"egomem {name} failed: {done.stderr.strip().rpartition(os.linesep)[2]}")


def _median(call: Callable[[], object], times: int) -> float:
    spent = []
    for _ in range(times):
        started = time.perf_counter()
        call()
        spent.append(time.perf_counter() - started)
    return float(np.median(spent))
