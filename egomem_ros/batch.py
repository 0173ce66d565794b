"""Spreads independent jobs over local cores or a Ray cluster. A job that fails, or kills its process, fails alone."""

import fcntl
import hashlib
import json
import logging
import multiprocessing
import os
import shutil
import signal
import socket
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from egomem_ros.errors import EgomemError, explain, is_expected

RAM_FOR_A_JOB = 1.5e9
RECEIPT = "job.json"
UNFINISHED = ".unfinished-"

Call = Callable[[], Any]  # it and its result must pickle, as a partial of a module's function does


class BatchError(EgomemError):
    pass


@dataclass(frozen=True)
class Outcome:
    name: str
    result: Any = None
    error: str = ""  # one line; empty on success
    skipped: bool = False  # an earlier run had finished it


@dataclass(frozen=True)
class Job:
    work: Callable[[Path], Any]  # fills an empty folder, and returns something that JSON can hold
    recipe: str  # all that its result depends on


def spread(calls: Mapping[str, Call], workers: int = 0, ray: str = "") -> Generator[Outcome, None, None]:
    """Yields outcomes as they come. `workers` at once; 0 is as many as fit. `ray` is a cluster's address."""
    if workers < 0:
        raise BatchError("the number of workers cannot be negative")
    if calls:
        yield from _on_ray(calls, workers, ray) if ray else _on_cores(calls, workers)


def resume(jobs: Mapping[str, Job], out: Path, workers: int = 0, ray: str = "") -> Generator[Outcome, None, None]:
    """Gives each job the folder `out`/name, which appears only when it is complete, and is never replaced."""
    out = out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    with (out / ".lock").open("w") as lock, ExitStack() as stack:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BatchError(f"another run is writing to {out}") from None
        _sweep(out)
        stack.callback(_sweep, out)
        due = {name: job for name, job in jobs.items() if not (out / name).exists()}
        yield from (_finished(name, job, out / name) for name, job in jobs.items() if name not in due)
        calls = {name: partial(_fill, job, out / name) for name, job in due.items()}
        yield from stack.enter_context(closing(spread(calls, workers, ray)))


def name_of(path: Path) -> str:
    """Returns a folder name for a recording, which tells day1/bag from day2/bag whatever else is in the batch."""
    path = path.resolve()
    return f"{path.stem[:60]}-{hashlib.sha256(bytes(path)).hexdigest()[:8]}"


def _fill(job: Job, folder: Path) -> Any:
    if not folder.parent.is_dir():
        raise BatchError(f"{socket.gethostname()} has no folder {folder.parent}; every node needs the same paths")
    draft = Path(tempfile.mkdtemp(prefix=UNFINISHED, dir=folder.parent)) / folder.name
    draft.mkdir()
    result = job.work(draft)
    (draft / RECEIPT).write_text(json.dumps({"result": result, "recipe": job.recipe}, indent=1))
    draft.rename(folder)
    return result


def _finished(name: str, job: Job, folder: Path) -> Outcome:
    try:
        receipt = json.loads((folder / RECEIPT).read_text())
        if receipt["recipe"] == job.recipe:
            return Outcome(name, receipt["result"], skipped=True)
    except (OSError, ValueError, LookupError, TypeError):
        return Outcome(name, error=f"{folder} is in the way, and is not a finished job")
    return Outcome(name, error=f"{folder} was made from other input or settings; remove it, or choose another folder")


def _sweep(out: Path) -> None:
    for draft in out.glob(f"{UNFINISHED}*"):
        shutil.rmtree(draft, ignore_errors=True)


def _attempt(name: str, call: Call) -> Outcome:
    logging.basicConfig(format=f"egomem: {name.replace('%', '%%')}: %(message)s", force=True)
    try:
        return Outcome(name, call())
    except Exception as error:
        if not is_expected(error):
            logging.exception("this is a fault of ours")
        return Outcome(name, error=explain(error))


def _work(name: str, call: Call, cores: list[int], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent ends its workers
    os.sched_setaffinity(0, cores)  # the networks start a thread for each core that they may use
    pipe.send(_attempt(name, call))


def _on_cores(calls: Mapping[str, Call], workers: int) -> Iterator[Outcome]:
    """Each job has a process of its own: in a pool, one death would take the jobs beside it along."""
    cores, ram = sorted(os.sched_getaffinity(0)), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    workers = min(workers or min(len(cores), max(int(ram / RAM_FOR_A_JOB), 1)), len(calls))
    idle = [cores[slot % len(cores) :: workers] for slot in range(workers)]
    context, waiting = multiprocessing.get_context("spawn"), list(calls)
    running: dict[Any, tuple[str, Any, list[int]]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                name, share, (ours, theirs) = waiting.pop(0), idle.pop(), context.Pipe(duplex=False)
                with theirs:
                    process = context.Process(target=_work, args=(name, calls[name], share, theirs))
                    process.start()
                running[ours] = name, process, share
            for pipe in wait(list(running)):
                name, process, share = running[pipe]
                outcome = _collect(name, process, pipe)
                del running[pipe]
                idle.append(share)
                yield outcome
    finally:
        for _, process, _ in running.values():
            process.kill()
            process.join()


def _collect(name: str, process: Any, pipe: Any) -> Outcome:
    with pipe:
        try:
            outcome: Outcome | None = pipe.recv()
        except (EOFError, OSError):
            outcome = None
    process.join()
    code = process.exitcode
    return outcome or Outcome(
        name, error=f"its worker died ({signal.strsignal(-code) if code < 0 else f'exit {code}'})"
    )


def _on_ray(calls: Mapping[str, Call], workers: int, address: str) -> Iterator[Outcome]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    _knock(address)
    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise BatchError(f"cannot join Ray at {address}: {' '.join(str(error).split())}") from None
    # A bag that killed one worker would kill the next, so nothing is tried again until the user asks.
    attempt, waiting, running = ray.remote(max_retries=0, max_calls=1)(_attempt), list(calls), dict[Any, str]()
    try:
        while waiting or running:
            while waiting and len(running) < (workers or len(calls)):
                name = waiting.pop(0)
                running[attempt.remote(name, calls[name])] = name
            (task,), _ = ray.wait(list(running))
            name = running.pop(task)
            try:
                yield ray.get(task)
            except ray.exceptions.RayTaskError as error:  # as when egomem_ros is not installed there
                yield Outcome(name, error=f"Ray could not run it: {str(error).strip().splitlines()[-1]}")
            except ray.exceptions.RayError as error:
                yield Outcome(name, error=f"its worker died ({type(error).__name__})")
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray itself tries for minutes to reach a cluster that is not there."""
    if address == "auto":
        return
    try:
        place = urlsplit(address if "//" in address else f"//{address}")
        if not place.hostname or not place.port:
            raise ValueError("the address must be HOST:PORT, ray://HOST:PORT or auto")
        socket.create_connection((place.hostname, place.port), timeout=5).close()
    except (OSError, ValueError) as error:
        raise BatchError(f"cannot reach Ray at {address}: {error}") from None
