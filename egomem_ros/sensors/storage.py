"""One file of a bag."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from rosbags import rosbag1, rosbag2

from egomem_ros.sensors.errors import RecordingError

SUFFIXES = (".mcap", ".db3", ".bag", ".bag.active", ".mcap.zstd", ".db3.zstd")


@dataclass(frozen=True)
class Channel:
    topic: str
    type: str
    count: int
    qos: str = ""  # as the publisher offered it, where the bag says


class Part:
    def __init__(self, reader):
        self.reader = reader
        self.ros1 = isinstance(reader, rosbag1.Reader)
        self.damage = ""
        self.by = {c.id: Channel(c.topic, c.msgtype, c.msgcount) for c in reader.connections}
        self.channels = list(self.by.values())

    def read(self, topics: Collection[str]) -> Iterator[tuple[Channel, int, bytes]]:
        if wanted := [c for c in self.reader.connections if c.topic in topics]:
            for c, t, data in self.reader.messages(wanted):
                yield self.by[c.id], t, data


def open_part(file: Path, stack: contextlib.ExitStack, alone: bool) -> Part:
    try:
        return Part(stack.enter_context((rosbag1 if file.suffix == ".bag" else rosbag2).Reader(file)))
    except (rosbag1.ReaderError, rosbag2.ReaderError) as error:
        raise RecordingError(f"cannot read {file}: {error}") from None
