"""Times the nodes from outside, over DDS: from a frame's last input to its tracks, and from a request to its answer."""

import bisect
import contextlib
import itertools
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from egomem_ros import msg, srv
from egomem_ros.errors import EgomemError
from egomem_ros.lab.live_camera import Feed
from egomem_ros.lab.retrieval.filling import fill
from egomem_ros.nodes import fields, names
from egomem_ros.nodes.client import Client
from egomem_ros.nodes.local import Processes, executable, keep_to_this_machine, settle
from egomem_ros.nodes.monitor import Monitor
from egomem_ros.nodes.player import Player
from egomem_ros.sensors.bags import Record
from egomem_ros.settings import load_settings

QUERY_GAP = 0.5  # seconds between queries while frames come in
IDLE_QUERIES = 40


@dataclass(frozen=True)
class Following:
    """A stretch of frames."""

    sent: int
    latencies: tuple[float, ...]  # seconds, for each frame that got tracks
    mean_in_view: float

    @property
    def tracked_share(self) -> float:
        return len(self.latencies) / self.sent


@dataclass(frozen=True)
class LiveFigures:
    following: Following
    quarters: tuple[Following, ...]
    ram_mb: tuple[float, ...]  # of all the nodes together, at the end of each quarter
    peak_ram_mb: float
    busy: dict[str, tuple[float, ...]]  # seconds for each kind of query, while frames come in
    idle: dict[str, tuple[float, ...]]


def measure_live(
    feed: Feed,
    seconds: float = 0,
    objects: int = 0,
    photo: bytes | None = None,
    text: str | None = None,
    one_process: bool = False,
    **settings: object,
) -> LiveFigures:
    """Plays the feed once, or in a loop for `seconds`, to a memory that holds `objects` made-up ones beforehand.

    The nodes start as the launch file starts them, or as `egomem run`. A photo and a text are asked for all along.
    """
    keep_to_this_machine()
    with tempfile.TemporaryDirectory() as folder, Client(f"/{Path(folder).name}") as client, Processes() as processes:
        settings["memory"] = Path(folder) / "memory.db"
        if objects:
            fill(load_settings((), **settings), objects)
        _start(processes, client.node.get_namespace(), one_process, settings)
        watch = _Watch(client, feed)
        player = Player(client.node, {record.topic: record.type for record in feed.records})
        settle(processes, Monitor(client.node))
        questions = _warm_questions(client, processes, photo, text)
        player.wait_for_subscriber()

        laps, ram = max(round(seconds / feed.seconds), 1), []
        with _asking(questions) as busy:
            for _ in range(laps):
                player.play(watch.timed(lambda: ram.append(_ram_mb(processes, "VmRSS"))), rate=1)
        time.sleep(2)  # the last frames' tracks are on their way
        idle = {kind: tuple(_timed(ask) for _ in range(IDLE_QUERIES)) for kind, ask in questions.items()}
        quarters = np.array_split(np.arange(len(watch.frames)), 4)
        return LiveFigures(
            watch.following(range(len(watch.frames))),
            tuple(watch.following(quarter.tolist()) for quarter in quarters),
            tuple(ram[len(ram) * quarter // 4 - 1] for quarter in (1, 2, 3, 4)),
            _ram_mb(processes, "VmHWM"),
            {kind: tuple(took) for kind, took in busy.items()},
            idle,
        )


def _start(processes: Processes, namespace: str, one_process: bool, settings: dict[str, object]) -> None:
    if one_process:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        processes.start("run", [executable("egomem"), "run", *flags, "--ros-args", "-r", f"__ns:={namespace}"])
    else:
        processes.launch((), (), namespace=namespace, **settings)


class _Watch:
    """Notes when each frame's inputs were complete, and when its tracks came."""

    def __init__(self, client: Client, feed: Feed) -> None:
        self._feed = feed
        self.frames: list[tuple[int, float]] = []
        self._heard: dict[int, list[tuple[float, int]]] = {}  # stamp -> when, and how many tracks
        client.node.create_subscription(msg.Tracks, names.TRACKS, self._hear, 100)

    def timed(self, now_and_then: Callable[[], None]) -> Iterator[Record]:
        count = len(self._feed.records)
        for index, record in enumerate(self._feed.records):
            self.frames += [(stamp_ns, time.monotonic()) for stamp_ns in self._feed.completes.get(index, ())]
            yield record
            if (index + 1) * 4 // count > index * 4 // count:
                now_and_then()

    def following(self, indices: Sequence[int]) -> Following:
        tracked = []
        for stamp_ns, sent_at in (self.frames[index] for index in indices):
            heard = self._heard.get(stamp_ns, [])  # once for each lap
            first = bisect.bisect(heard, (sent_at - self._feed.seconds / 4, 0))
            if first < len(heard) and heard[first][0] - sent_at < self._feed.seconds * 3 / 4:
                tracked.append((max(heard[first][0] - sent_at, 0), heard[first][1]))
        in_view = sum(count for _, count in tracked) / max(len(tracked), 1)
        return Following(len(indices), tuple(latency for latency, _ in tracked), in_view)

    def _hear(self, message: fields.Message) -> None:
        arrival = time.monotonic(), len(message.tracks)
        self._heard.setdefault(fields.read_time(message.header.stamp), []).append(arrival)


Question = Callable[[], fields.Message]


def _warm_questions(client: Client, processes: Processes, photo: bytes | None, text: str | None) -> dict[str, Question]:
    requests = {"text": srv.FindObject.Request(text=text)} if text else {}
    if photo:
        requests["photo"] = srv.FindObject.Request()
        requests["photo"].compressed_image.data = fields.flat("B", photo)
    questions: dict[str, Question] = {
        kind: partial(client.call, srv.FindObject, names.FIND, request) for kind, request in requests.items()
    }
    for kind, ask in questions.items():
        response = processes.wait_until(partial(_unless_indexing, ask), f"the first {kind} query", 900)
        if response.code not in (response.FOUND, response.NOT_SEEN):
            raise EgomemError(f"the {kind} query failed: {response.message}")
    return questions


def _unless_indexing(ask: Question) -> fields.Message:
    response = ask()
    return None if response.code == response.STILL_INDEXING else response


@contextlib.contextmanager
def _asking(questions: dict[str, Question]) -> Iterator[dict[str, list[float]]]:
    took: dict[str, list[float]] = {kind: [] for kind in questions}
    stopped = threading.Event()

    def ask_in_turn() -> None:
        for kind, ask in itertools.cycle(questions.items()):
            if stopped.wait(QUERY_GAP):
                return
            took[kind].append(_timed(ask))

    with ThreadPoolExecutor(1) as pool:
        asker = pool.submit(ask_in_turn)
        try:
            yield took
        finally:
            stopped.set()
        asker.result()


def _timed(ask: Question) -> float:
    started_at = time.monotonic()
    ask()
    return time.monotonic() - started_at


def _ram_mb(processes: Processes, kind: str) -> float:
    """Counts the nodes' own processes, and so not the text model, which has one of its own."""
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in processes.running.values())
    return sum(int(kilobytes) for status in statuses for kilobytes in re.findall(rf"{kind}:\s+(\d+)", status)) / 1000
