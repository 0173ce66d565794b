"""One file of a bag, in any of the three formats, read as far as it is sound."""

import contextlib
import sqlite3
import tempfile
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from rosbags import rosbag1
from rosbags.rosbag2.metadata import parse_qos
from rosbags.rosbag2.storage_mcap import McapReader

from egomem_ros.sensors.errors import RecordingError
from egomem_ros.sensors.files import salvage
from egomem_ros.sensors.files.salvage import Channel, Entry, channel_of

SUFFIXES = (".mcap", ".db3", ".bag", ".bag.active", ".mcap.zstd", ".db3.zstd")
_SQLITE_MAGIC = b"SQLite format 3\0"


class BagFile(ABC):
    def __init__(self, name: Path) -> None:
        self.counts: Counter[Channel] = Counter()
        self.damage = ""
        self._name = name

    def read(self, topics: Collection[str]) -> Iterator[Entry]:
        if not any(channel.topic in topics for channel in +self.counts):
            return
        with self._as_far_as_sound():
            for channel, received_ns, data in self._entries(topics):
                packed = not channel.ros1 and data.startswith(salvage.ZSTD_MAGIC)  # rosbag2's compression by message
                yield channel, received_ns, salvage.unpack("zstd", data) if packed else data

    @abstractmethod
    def _entries(self, topics: Collection[str]) -> Iterator[Entry]: ...

    @contextlib.contextmanager
    def _as_far_as_sound(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # the parsers and decompressors each have their own errors for damaged bytes
            self.damage = f"{self._name} is cut short or damaged; it was read as far as it goes"


class _Indexed(BagFile):
    def __init__(self, name: Path, reader: Any) -> None:
        super().__init__(name)
        self._reader = reader
        self._channels: dict[int, Channel] = {}
        for connection in reader.connections:
            qos = _describe(getattr(connection.ext, "offered_qos_profiles", []))
            channel = channel_of(connection.topic, connection.msgtype, isinstance(reader, rosbag1.Reader), qos)
            self._channels[connection.id] = channel
            self.counts[channel] += connection.msgcount

    def _entries(self, topics: Collection[str]) -> Iterator[Entry]:
        wanted = [item for item in self._reader.connections if self._channels[item.id].topic in topics]
        for connection, received_ns, data in self._reader.messages(wanted):
            yield self._channels[connection.id], received_ns, data


class _Scanned(BagFile):
    def __init__(self, name: Path, file: Path, scan: Callable[[BinaryIO], Iterator[Entry]]) -> None:
        super().__init__(name)
        self._file, self._scan = file, scan
        with self._as_far_as_sound(), file.open("rb") as source:
            self.counts.update(channel for channel, _, _ in scan(source))

    def _entries(self, topics: Collection[str]) -> Iterator[Entry]:
        with self._file.open("rb") as source:
            yield from (entry for entry in self._scan(source) if entry[0].topic in topics)


class _Database(BagFile):
    """rosbags would refuse a file that is cut short, and overlook the write-ahead log that a crash leaves."""

    def __init__(self, name: Path, file: Path, stack: contextlib.ExitStack) -> None:
        super().__init__(name)
        self._rows: list[tuple[int, int, Channel]] = []
        mode = "mode=ro" if Path(f"{file}-wal").exists() else "immutable=1"
        with self._as_far_as_sound():
            self._database = sqlite3.connect(f"{file.resolve().as_uri()}?{mode}", uri=True, check_same_thread=False)
            stack.callback(self._database.close)
            self._database.execute("PRAGMA writable_schema = ON")  # makes SQLite open a file that is too short
            self._database.row_factory = sqlite3.Row
            channels = {
                row["id"]: _database_channel(dict(row)) for row in self._database.execute("SELECT * FROM topics")
            }
            for row, topic, received_ns in self._database.execute("SELECT id, topic_id, timestamp FROM messages"):
                self._rows.append((received_ns, row, channels[topic]))
        self._rows.sort(key=lambda row: row[:2])
        self.counts.update(channel for _, _, channel in self._rows)

    def _entries(self, topics: Collection[str]) -> Iterator[Entry]:
        for received_ns, row, channel in self._rows:
            if channel.topic in topics:
                (data,) = self._database.execute("SELECT data FROM messages WHERE id = ?", (row,)).fetchone()
                yield channel, received_ns, data


def open_file(file: Path, stack: contextlib.ExitStack) -> BagFile:
    """Opens a file until `stack` closes."""
    plain = _unpacked(file, stack) if file.suffix == ".zstd" else file
    with plain.open("rb") as source:
        start = source.read(len(_SQLITE_MAGIC))
    if start == _SQLITE_MAGIC:
        return _Database(file, plain, stack)
    if not start.startswith((salvage.MCAP_MAGIC, salvage.ROS1_MAGIC)):
        raise RecordingError(f"{file} is not an MCAP, sqlite3 or ROS 1 bag" if start else f"{file} is empty")
    ros1 = start.startswith(salvage.ROS1_MAGIC)
    reader = rosbag1.Reader(plain) if ros1 else McapReader(plain)
    with contextlib.suppress(Exception):  # whatever is wrong with the index, a scan does without it
        reader.open()
        stack.callback(reader.close)
        if reader.chunks:
            return _Indexed(file, reader)
    return _Scanned(file, plain, salvage.scan_ros1 if ros1 else salvage.scan_mcap)


def _unpacked(file: Path, stack: contextlib.ExitStack) -> Path:
    plain = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="egomem-")), file.stem)
    with file.open("rb") as source, plain.open("wb") as target:
        salvage.unpack_file(source, target)
    return plain


def _database_channel(row: dict[str, Any]) -> Channel:
    return channel_of(row["name"], row["type"], False, _describe(parse_qos(row.get("offered_qos_profiles", ""))))


def _describe(profiles: list[Any]) -> str:
    offers = (f"{qos.reliability.name}, {qos.durability.name}".lower().replace("_", " ") for qos in profiles)
    return " or ".join(sorted(set(offers)))
