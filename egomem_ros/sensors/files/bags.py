"""Reads MCAP, sqlite3 and ROS 1 bags, whole or in parts, as ROS 2 messages."""

import contextlib
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import yaml

from egomem_ros.sensors import messages
from egomem_ros.sensors.errors import RecordingError
from egomem_ros.sensors.files import realsense
from egomem_ros.sensors.files.salvage import Channel
from egomem_ros.sensors.files.serialisation import Record
from egomem_ros.sensors.files.storage import SUFFIXES, BagFile, open_file
from egomem_ros.sensors.messages import Message, encoding_of
from egomem_ros.sensors.topics import Inputs, Topic


class Bag:
    """A bag's folder, or one of its files. metadata.yaml is not needed: a crash leaves none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._parts: list[BagFile] = []
        self._unread: list[str] = []
        with contextlib.ExitStack() as stack:
            for file in _files(path):
                try:
                    self._parts.append(open_file(file, stack))
                except RecordingError as error:  # a crash can leave the last file empty
                    self._unread.append(str(error))
            if not any(+part.counts for part in self._parts):
                raise RecordingError(next(iter(self._unread), f"{path} holds no message that can be read"))
            self._unread += _missing_files(_named(path))
            self._stack = stack.pop_all()
        self.channels: dict[str, Channel] = {}
        self.counts: Counter[str] = Counter()
        for channel, count in (item for part in self._parts for item in part.counts.items()):
            self.channels.setdefault(channel.topic, channel)
            self.counts[channel.topic] += count
        self._read: realsense.Read = self._stored
        if realsense.is_viewer_bag(self.channels):
            self._read = realsense.ViewerBag(self.channels, self._stored).records
            self.channels[realsense.TF_STATIC] = Channel(realsense.TF_STATIC, messages.TF)
            self.counts[realsense.TF_STATIC] = 1

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    @property
    def damage(self) -> list[str]:
        """One line for each file that is missing, cut short or damaged, as far as has been read."""
        return [part.damage for part in self._parts if part.damage] + self._unread

    def topics(self) -> list[Topic]:
        """Returns the topics that hold messages, images with their encoding."""
        topics = []
        for name, channel in self.channels.items():
            if self.counts[name]:
                image = self.first(name) if channel.type in messages.PICTURES else None
                topics.append(Topic(name, channel.type, encoding_of(image) if image else ""))
        return topics

    def first(self, topic: str) -> Message | None:
        return next(filter(None, (record.message() for record in self.records([topic]))), None)

    def feed(self, inputs: Inputs) -> Iterator[tuple[str, Message | None]]:
        """Yields an assembler's topics and messages. What may be sent only once comes first, whenever it was sent."""
        for topic, role in inputs.roles.items():
            if role == "tf_static":  # in reverse, so that each link starts with its earliest value
                yield from ((topic, record.message()) for record in reversed(list(self.records([topic]))))
            elif role in ("colour_info", "depth_info") and (info := self.first(topic)):
                yield topic, info
        yield from ((record.topic, record.message()) for record in self.records(inputs.roles))

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yields the messages of some topics in the order in which they were received."""
        return iter(self._read(topics))

    def _stored(self, topics: Collection[str]) -> Iterator[Record]:
        for part in self._parts:
            for channel, received_ns, data in part.read(topics):
                yield Record(channel.topic, channel.type, received_ns, data, channel.ros1)


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.name.endswith(SUFFIXES) or path.name == "metadata.yaml"


def _named(path: Path) -> Path:
    """metadata.yaml stands for its folder."""
    return path.parent if path.name == "metadata.yaml" else path


def _missing_files(folder: Path) -> list[str]:
    try:
        metadata = yaml.safe_load((folder / "metadata.yaml").read_bytes())
        listed = [folder / Path(name).name for name in metadata["rosbag2_bagfile_information"]["relative_file_paths"]]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return []
    return [f"{file} is missing" for file in listed if not (file.exists() or file.with_suffix("").exists())]


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise RecordingError(f"{path} does not exist")
    folder = _named(path)
    if not folder.is_dir():
        return [path]
    files = [file for file in folder.iterdir() if file.name.endswith(SUFFIXES) and not file.name.startswith(".")]
    # A recorder that is killed while it compresses a file leaves both; so does a player that unpacks one.
    files = [file for file in files if not (file.suffix == ".zstd" and file.with_suffix("") in files)]
    if not files:
        inner = sorted(str(file.parent) for file in folder.glob("*/metadata.yaml"))
        hint = f"; did you mean {' or '.join(inner[:3])}?" if inner else ""
        raise RecordingError(f"{path} is not a bag: it holds no .mcap, .db3 or .bag file{hint}")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))
