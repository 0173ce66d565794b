"""Turns a bag into what a camera's driver would publish: raw images, at a chosen rate."""

import bisect
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from egomem_ros.errors import EgomemError
from egomem_ros.geometry import Array
from egomem_ros.records import SECOND_NS
from egomem_ros.sensors import messages
from egomem_ros.sensors.cameras.decoding import decode_colour, decode_depth
from egomem_ros.sensors.files.bags import Bag
from egomem_ros.sensors.files.serialisation import Record, typestore
from egomem_ros.sensors.messages import Message, stamp_of
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.topics import choose_inputs

_AWAITED = ("colour", "depth", "tf", "pose")


@dataclass(frozen=True)
class Feed:
    records: list[Record]
    completes: dict[int, list[int]]  # a record's index -> the stamps of the frames whose last input it is


def camera_feed(path: Path, rate_hz: float = 30, frames: int = 600) -> Feed:
    """A bag of a lower rate is speeded up, stamps and all, so its camera moves faster than it did.

    The frames are held in RAM, 1.5 MB each at 640x480.
    """
    with Bag(path) as bag:
        roles = choose_inputs(bag.topics(), SensorSettings()).roles
        read, stamps = [], []
        for record in bag.records(roles):
            if message := record.message():
                stamps += [stamp_of(message)] if roles[record.topic] == "colour" else []
                if len(stamps) > frames:
                    break
                read.append((record, message))
    if len(stamps) < 8:
        raise EgomemError(f"{path} holds too few frames to time")
    scale = SECOND_NS / rate_hz / float(np.median(np.diff(stamps)))

    def retimed(stamp_ns: int) -> int:
        return max(stamps[0] + round((stamp_ns - stamps[0]) * scale), 0)

    records: list[Record] = []
    sent: dict[str, list[tuple[int, int]]] = {}  # role -> stamps, each with its record's index
    for record, message in read:
        role, topic, kind = roles[record.topic], record.topic, record.type
        for part in message.transforms if kind == messages.TF else [message]:
            stamp_ns = retimed(stamp_of(part))
            part.header.stamp.sec, part.header.stamp.nanosec = divmod(stamp_ns, SECOND_NS)
            sent.setdefault(role, []).append((stamp_ns, len(records)))
        if kind == messages.COMPRESSED_IMAGE:
            topic, kind, message = topic.rpartition("/compressed")[0] or topic, messages.IMAGE, _raw(message, role)
        data = bytes(typestore().serialize_cdr(message, kind))
        records.append(Record(topic, kind, retimed(record.received_ns), data, ros1=False))
    return Feed(records, _completions(sent))


def _raw(compressed: Message, role: str) -> Message:
    pixels: Array
    if role == "colour":
        pixels, encoding = decode_colour(compressed, 1 << 16)[0], "rgb8"
    else:
        pixels, encoding = np.clip(decode_depth(compressed) * 1000 + 0.5, 0, 65535).astype("<u2"), "16UC1"
    height, width = pixels.shape[:2]
    data = np.frombuffer(pixels.tobytes(), np.uint8)
    return typestore().types[messages.IMAGE](compressed.header, height, width, encoding, 0, len(data) // height, data)


def _completions(sent: dict[str, list[tuple[int, int]]]) -> dict[int, list[int]]:
    """A frame needs its image, the nearest depth image, and the first pose that is not older than it."""
    streams = {role: sorted(sent[role]) for role in _AWAITED if role in sent}
    completes: dict[int, list[int]] = {}
    for stamp_ns, last in streams.pop("colour"):
        for role, stream in streams.items():
            at = min(bisect.bisect_left(stream, (stamp_ns, 0)), len(stream) - 1)
            if role == "depth" and at and stamp_ns - stream[at - 1][0] < stream[at][0] - stamp_ns:
                at -= 1
            last = max(last, stream[at][1])
        completes.setdefault(last, []).append(stamp_ns)
    return completes
