"""Times the nodes from outside, over DDS: from a frame's last input to its tracks, and from a request to its answer."""

import contextlib
import itertools
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from egomem_ros import msg, srv
from egomem_ros.errors import EgomemError
from egomem_ros.lab.retrieval.filling import fill
from egomem_ros.lab.speed.camera import Feed
from egomem_ros.lab.speed.ram import peak_ram_mb
from egomem_ros.nodes.client import Client
from egomem_ros.nodes.messages import fields
from egomem_ros.nodes.tools.local import Processes, executable, keep_to_this_machine, private_namespace, settle
from egomem_ros.nodes.tools.monitor import Monitor
from egomem_ros.nodes.tools.player import Player
from egomem_ros.nodes.transport import names
from egomem_ros.sensors.files.serialisation import Record
from egomem_ros.settings import load_settings

QUERY_GAP = 0.25  # seconds between queries while frames come in
IDLE_QUERIES = 40


@dataclass(frozen=True)
class LiveFigures:
    sent: int  # frames
    latencies: tuple[float, ...]  # seconds, for each frame that got tracks
    mean_in_view: float
    cores: dict[str, float]  # CPU seconds a second, of each node while frames come in
    peak_ram_mb: float  # of the nodes together; the text model has processes of its own
    busy: dict[str, list[float]]  # seconds for each kind of query, while frames come in
    idle: dict[str, list[float]]

    @property
    def tracked_share(self) -> float:
        return len(self.latencies) / self.sent


def measure_live(
    feed: Feed,
    objects: int = 0,
    photo: bytes | None = None,
    text: str | None = None,
    one_process: bool = False,
    **settings: object,
) -> LiveFigures:
    """Plays the feed to a memory that holds `objects` made-up ones beforehand, and asks for a photo and a text.

    The nodes start as the launch file starts them, or as `egomem run`.
    """
    keep_to_this_machine()
    with tempfile.TemporaryDirectory() as folder, Client(private_namespace()) as client, Processes() as processes:
        settings = {"map_id": "benchmark"} | settings | {"memory": Path(folder) / "memory.db"}
        if objects:
            fill(load_settings((), **settings), objects)
        _start(processes, client.node.get_namespace(), one_process, settings)
        watch, monitor = _Watch(client, feed), Monitor(client.node)
        player = Player(client.node, {record.topic: record.type for record in feed.records})
        settle(processes, monitor)
        questions = _warm_questions(client, processes, photo, text)
        player.wait_for_subscriber()
        started_at, before = time.monotonic(), _cpu_seconds(processes)
        with _asking(questions) as busy:
            player.play(watch.timed_records(), rate=1)
        elapsed = time.monotonic() - started_at
        cores = {name: (used - before[name]) / elapsed for name, used in _cpu_seconds(processes).items()}
        settle(processes, monitor)
        processes.wait_until(_at_rest, "the text index to catch up", 900)
        idle = {kind: [_timed(ask) for _ in range(IDLE_QUERIES)] for kind, ask in questions.items()}
        in_view = sum(watch.in_view) / max(len(watch.in_view), 1)
        ram_mb = sum(peak_ram_mb(process.pid) for process in processes.running.values())
        return LiveFigures(len(watch.sent_at), watch.latencies(), in_view, cores, ram_mb, busy, idle)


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
        self.sent_at: dict[int, float] = {}  # by stamp
        self._heard_at: dict[int, float] = {}
        self.in_view: list[int] = []
        client.node.create_subscription(msg.Tracks, names.TRACKS, self._hear, 100)

    def timed_records(self) -> Iterator[Record]:
        for index, record in enumerate(self._feed.records):
            yield record  # the player asks for the next as soon as it has published this one
            self.sent_at |= dict.fromkeys(self._feed.completes.get(index, ()), time.monotonic())

    def latencies(self) -> tuple[float, ...]:
        return tuple(max(heard_at - self.sent_at[stamp_ns], 0) for stamp_ns, heard_at in self._heard_at.copy().items())

    def _hear(self, message: fields.Message) -> None:
        self._heard_at[fields.read_time(message.header.stamp)] = time.monotonic()
        self.in_view.append(len(message.tracks))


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


def _at_rest() -> bool:
    """Tells whether the nodes and their children use less than a quarter of a core."""

    def used() -> float:
        return float(sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True)))

    before = used()
    time.sleep(1)
    return used() - before < 0.25


def _timed(ask: Question) -> float:
    started_at = time.monotonic()
    ask()
    return time.monotonic() - started_at


def _cpu_seconds(processes: Processes) -> dict[str, float]:
    return {name: sum(psutil.Process(each.pid).cpu_times()[:2]) for name, each in processes.running.items()}
