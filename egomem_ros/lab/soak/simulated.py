"""Runs a made-up day through the real tracker and memory."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np
import psutil
from tqdm import tqdm

from egomem_ros.lab.soak.day import Day
from egomem_ros.lab.soak.quarters import Peaks, Quarter
from egomem_ros.memory.memory import Memory
from egomem_ros.records import Notice
from egomem_ros.settings import Settings
from egomem_ros.tracking.tracker import Tracker


def soak(day: Day, settings: Settings) -> Iterator[Quarter]:
    """Times are CPU times: the whole process's, so with the memory's own thread, less what making up the day takes."""
    percepts = iter(tqdm(day, unit=" frames", disable=None, leave=False))
    notices: deque[Notice] = deque()
    with Memory(settings, on_notice=notices.append) as memory:
        tracker, last_ids = Tracker(settings.tracker, memory.recall()), dict[int, int]()
        for _ in range(4):
            peaks, started = Peaks(psutil.Process(), settings.memory.path), time.process_time()
            times, kept, returns = np.zeros((len(day) // 4, 2)), 0, 0
            ids, began = dict[int, tuple[int, int]](), time.thread_time()
            for number, percept in enumerate(islice(percepts, len(times))):
                before = time.thread_time()
                while notices:
                    tracker.heed(notices.popleft())
                update = tracker.update(percept)
                between = time.thread_time()
                memory.update(update)
                times[number] = between - before, time.thread_time() - between
                ids |= {
                    s.observation.tracklet: (day.truth[s.observation.tracklet], s.object_id) for s in update.sightings
                }
                if not update.sightings:
                    for thing, object_id in ids.values():
                        returns, kept = returns + (thing in last_ids), kept + (last_ids.get(thing) == object_id)
                        last_ids[thing] = object_id
                    ids.clear()
                if number % 50 == 0:
                    peaks.sample()
            memory.flush()
            making_up = time.thread_time() - began - times.sum()
            cpu_ms = 1000 * (time.process_time() - started - making_up) / len(times)
            peaks.sample()
            more = {
                "tracker_ms": 1000 * times[:, 0].mean(),
                "p99_ms": 1000 * np.percentile(times.sum(1), 99),
                # The same work in every quarter, so it shows whether the machine itself has changed speed.
                "control_ms": 1000 * making_up / len(times),
                "ids_kept": kept / max(returns, 1),
            }
            yield Quarter(len(times), peaks.ram_mb, cpu_ms, peaks.file_mb, memory.count(), more)
