"""Times one replay, stage by stage. It reports the process's peak RAM, so it needs a process of its own."""

import functools
import itertools
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from egomem_ros.allocator import keep_freed_memory
from egomem_ros.lab.speed.ram import peak_ram_mb
from egomem_ros.memory.memory import Memory
from egomem_ros.perception.perceiver import Perceiver
from egomem_ros.records import SECOND_NS, Frame
from egomem_ros.sensors.recording import Recording
from egomem_ros.settings import Settings
from egomem_ros.tracking.tracker import Tracker

Times = dict[str, list[float]]


def time_replay(path: Path, settings: Settings, most_frames: int | None = None) -> dict[str, float]:
    """Rates leave out start-up. With `most_frames`, that many are taken, spread evenly over the recording."""
    keep_freed_memory()
    times: Times = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        settings = replace(settings, memory=replace(settings.memory, memory=f"{folder}/memory.db"))
        started = time.perf_counter()
        with closing(Perceiver(settings.perception)) as perceiver, Memory(settings) as memory:
            stages = _timed_stages(perceiver, Tracker(settings.tracker), memory, times)
            start_up, started = time.perf_counter() - started, time.perf_counter()
            seen = [stages(frame) for frame in _frames(path, settings, most_frames)]
            elapsed = time.perf_counter() - started
        stored = sum(file.stat().st_size for file in Path(folder).iterdir())
    stamps, in_view = np.transpose(seen)
    return {
        "frames": len(seen),
        "objects in view": float(in_view.mean()),
        "in view after 3 s": float(in_view[stamps <= stamps[0] + 3 * SECOND_NS][-1]),
        "most in view": float(in_view.max()),
        "frames/s": len(seen) / (sum(times["frame"]) if most_frames else elapsed),
        "start-up s": start_up,
        "decode ms/frame": _decoding_ms(path, settings),
        "follow ms/frame": 0 if settings.perception.every_frame else 1e3 * float(np.mean(times["follow"])),
        "key frames/frame": len(times["discover"]) / len(seen),
        "discover ms/key frame": 1e3 * float(np.median(times["discover"] or [0])),
        "describe ms/key frame": 1e3 * sum(times["describe"]) / max(len(times["discover"]), 1),
        "track ms/frame": 1e3 * float(np.mean(times["track"])),
        "remember ms/frame": 1e3 * float(np.mean(times["remember"])),
        "image to track p50 ms": 1e3 * float(np.percentile(times["latency"], 50)),
        "image to track p95 ms": 1e3 * float(np.percentile(times["latency"], 95)),
        "peak RAM MB": peak_ram_mb(),
        "stored MB": stored / 1e6,
        "recorded s": float(np.ptp(stamps)) / SECOND_NS,
    }


def _timed_stages(
    perceiver: Perceiver, tracker: Tracker, memory: Memory, times: Times
) -> Callable[[Frame], tuple[int, int]]:
    measurer: Any = perceiver.measurer
    measurer.source.discover = _timed(measurer.source.discover, times["discover"])
    measurer.describer.views = _timed(measurer.describer.views, times["describe"])
    # Following is timed by its thread's own clock, which stops while it waits for discovery.
    perceive = _timed(perceiver.update, times["follow"], time.thread_time)
    track = _timed(tracker.update, times["track"], time.thread_time)
    remember = _timed(memory.update, times["remember"], time.thread_time)
    to_tracks = _timed(lambda frame: track(perceive(frame)), times["latency"])

    def stages(frame: Frame) -> tuple[int, int]:
        update = to_tracks(frame)
        remember(update)
        return frame.stamp_ns, len(update.percept.observations)

    return _timed(stages, times["frame"])


def _timed(call: Any, spent: list[float], clock: Callable[[], float] = time.perf_counter) -> Callable[..., Any]:
    @functools.wraps(call)
    def timed(*arguments: Any) -> Any:
        started = clock()
        result = call(*arguments)
        spent.append(clock() - started)
        return result

    return timed


def _frames(path: Path, settings: Settings, most: int | None) -> Iterator[Frame]:
    with Recording(path, settings.sensors, defer_depth=not most) as recording:
        frames: Iterable[Frame] = recording
        if most:  # decoded beforehand, so that the frames left out cost the others nothing
            frames = list(itertools.islice(recording, 0, None, -(-recording.frame_count // most)))
        yield from frames


def _decoding_ms(path: Path, settings: Settings) -> float:
    with Recording(path, settings.sensors) as recording:
        started = time.perf_counter()
        count = sum(1 for _ in itertools.islice(recording, 100))
        return 1e3 * (time.perf_counter() - started) / count
