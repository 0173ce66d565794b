"""Reads MCAP and ROS 1 files from front to back. A crash leaves them without the index that rosbags needs."""

import bz2
import contextlib
import io
import struct
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import lz4.frame

from egomem_ros.sensors import messages

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MCAP_MAGIC = b"\x89MCAP0\r\n"
ROS1_MAGIC = b"#ROSBAG V2.0\n"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAX_RECORD_BYTES = 2**30
_UNPACKERS: dict[str, Callable[[], Any]] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}
_RENAMED = {"tf/tfMessage": messages.TF, "rtabmap_ros/RGBDImage": messages.RGBD_IMAGE}
_MCAP_FOOTER, _MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK = range(2, 7)
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"


@dataclass(frozen=True)
class Channel:
    topic: str
    type: str
    ros1: bool = False
    qos: str = ""  # as the publisher offered it, where the bag says


Entry = tuple[Channel, int, bytes]  # with the time of arrival in nanoseconds


def unpack(compression: str, data: bytes) -> bytes:
    """Returns as much as `data` holds, even if it is cut short."""
    if compression in ("", "none"):
        return data
    unpacked: bytes = _UNPACKERS[compression]().decompress(data, MAX_RECORD_BYTES)
    return unpacked


def unpack_file(source: BinaryIO, target: BinaryIO) -> None:
    """If the source is cut short, so is the target, and reading that reports it."""
    with zstd.ZstdFile(source) as packed, contextlib.suppress(EOFError, zstd.ZstdError):
        while block := packed.read1(2**20):
            target.write(block)


def scan_mcap(file: BinaryIO) -> Iterator[Entry]:
    """Raises EOFError after the last whole message of a file that is cut short."""
    file.seek(len(MCAP_MAGIC))
    schemas: dict[int, str] = {}
    channels: dict[int, Channel] = {}
    for kind, body in _mcap_records(file):
        if kind == _MCAP_FOOTER:
            return
        if kind == _MCAP_SCHEMA:
            number, name = _number(body, "<H"), _sized(body).decode()
            schemas[number] = name
        elif kind == _MCAP_CHANNEL:
            channel, schema = _number(body, "<H"), schemas.get(_number(body, "<H"), "")
            channels[channel] = channel_of(_sized(body).decode(), schema, ros1=_sized(body) == b"ros1")
        elif kind == _MCAP_MESSAGE:
            channel, _, received_ns, _ = struct.unpack("<HIQQ", _exactly(body, 22))
            yield channels[channel], received_ns, body.read()
    raise EOFError


def _mcap_records(file: BinaryIO) -> Iterator[tuple[int, BinaryIO]]:
    while kind := file.read(1):
        size = _number(file, "<Q")
        if kind[0] != _MCAP_CHUNK:
            yield kind[0], io.BytesIO(_exactly(file, size))
            continue
        body = io.BytesIO(file.read(min(size, MAX_RECORD_BYTES)))
        _exactly(body, 28)  # the span of time, the size and the checksum
        compression, size = _sized(body).decode(), _number(body, "<Q")
        yield from _mcap_records(io.BytesIO(unpack(compression, body.read(min(size, MAX_RECORD_BYTES)))))


def scan_ros1(file: BinaryIO) -> Iterator[Entry]:
    """Ends with EOFError, as it is only for files that were never closed."""
    file.seek(len(ROS1_MAGIC))
    channels: dict[bytes, Channel] = {}
    for fields, body in _ros1_records(file):
        if fields[b"op"] == _ROS1_CONNECTION:
            kind = _ros1_fields(body)[b"type"].decode()
            channels[fields[b"conn"]] = channel_of(fields[b"topic"].decode(), kind, ros1=True)
        elif fields[b"op"] == _ROS1_MESSAGE:
            seconds, nanoseconds = struct.unpack("<II", fields[b"time"])
            yield channels[fields[b"conn"]], seconds * 10**9 + nanoseconds, body
    raise EOFError


def _ros1_records(file: BinaryIO) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    while start := file.read(4):
        fields, size = _ros1_fields(_exactly(file, int.from_bytes(start, "little"))), _number(file, "<I")
        if fields[b"op"] == _ROS1_CHUNK:  # its size is written when it is full, so the last one says 0
            packed = file.read(min(size or MAX_RECORD_BYTES, MAX_RECORD_BYTES))
            yield from _ros1_records(io.BytesIO(unpack(fields[b"compression"].decode(), packed)))
        else:
            yield fields, _exactly(file, size)


def _ros1_fields(header: bytes) -> dict[bytes, bytes]:
    source, fields = io.BytesIO(header), {}
    while source.tell() < len(header):
        name, _, value = _sized(source).partition(b"=")
        fields[name] = value
    return fields


def channel_of(topic: str, kind: str, ros1: bool, qos: str = "") -> Channel:
    """Names the topic and its type as ROS 2 would."""
    package, name = kind.partition("/")[0], kind.rpartition("/")[2]
    kind = _RENAMED.get(f"{package}/{name}", f"{package}/msg/{name}")
    return Channel("/" + topic.lstrip("/"), kind, ros1, qos)


def _exactly(file: BinaryIO, size: int) -> bytes:
    if size > MAX_RECORD_BYTES or len(data := file.read(size)) < size:
        raise EOFError
    return data


def _number(file: BinaryIO, layout: str) -> int:
    return int(struct.unpack(layout, _exactly(file, struct.calcsize(layout)))[0])


def _sized(file: BinaryIO) -> bytes:
    return _exactly(file, _number(file, "<I"))
