"""Makes a bag of RealSense Viewer look like one of the ROS driver.

The Viewer names no frames, and keeps each stream's extrinsics and the depth's unit on topics of their own.
"""

import dataclasses
import re
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from egomem_ros.sensors import messages
from egomem_ros.sensors.files.serialisation import Record, typestore
from egomem_ros.sensors.messages import Message
from egomem_ros.sensors.poses.tree import matrix_of, sample_of

TF_STATIC = "/tf_static"
_STREAM = re.compile(
    r"(?P<sensor>/(?P<device>device_\d+)/sensor_\d+)/(?P<stream>\w+_\d+)/(image/data|tf/(?P<group>\d+))"
)

Read = Callable[[Collection[str]], Iterable[Record]]


def is_viewer_bag(topics: Collection[str]) -> bool:
    return TF_STATIC not in topics and any(map(_STREAM.fullmatch, topics))


class ViewerBag:
    def __init__(self, topics: Collection[str], read: Read) -> None:
        self._read = read
        self._extrinsics = [topic for topic in topics if (match := _STREAM.fullmatch(topic)) and match["group"]]
        self._units = {
            record.topic.partition("/option/")[0]: message.data
            for record in read([topic for topic in topics if topic.endswith("/option/Depth_Units/value")])
            if (message := record.message()) is not None
        }

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        if TF_STATIC in topics and (sources := list(self._read(self._extrinsics))):
            links = [link for record in sources if (link := _link(record))]
            tree = typestore().types[messages.TF](links)
            yield Record(TF_STATIC, messages.TF, sources[0].received_ns, _bytes(tree), False)
        yield from map(self._as_from_driver, self._read(topics))

    def _as_from_driver(self, record: Record) -> Record:
        match = _STREAM.fullmatch(record.topic)
        if not match or record.type != messages.IMAGE or (image := record.message()) is None:
            return record
        image.header.frame_id = _frame(match)
        unit = self._units.get(match["sensor"], 0.001)
        is_whole = len(image.data) == image.step * image.height and image.step % 2 == 0
        if match["stream"].startswith("Depth") and is_whole and abs(unit - 0.001) > 1e-7:
            counts = image.data.view(">u2" if image.is_bigendian else "<u2")
            metres = np.where(counts == 65535, 0, counts * np.float32(unit)).astype("<f4")
            image.data, image.step, image.encoding, image.is_bigendian = metres.view("u1"), 2 * image.step, "32FC1", 0
        return dataclasses.replace(record, data=_bytes(image), ros1=False)


def _link(record: Record) -> Message | None:
    """The Viewer's transform takes points from the reference to the stream, and TF's the other way."""
    match, transform, types = _STREAM.fullmatch(record.topic), record.message(), typestore().types
    if not (match and transform and (sample := sample_of(transform.translation, transform.rotation))):
        return None
    offset = -matrix_of(sample)[:3, :3].T @ sample[:3]
    transform.translation, transform.rotation.w = types["geometry_msgs/msg/Vector3"](*offset), -transform.rotation.w
    reference = f"{match['device']}_reference_{match['group']}_link"
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), reference)
    return types["geometry_msgs/msg/TransformStamped"](header, _frame(match), transform)


def _frame(match: re.Match[str]) -> str:
    return f"{match['device']}_{match['stream'].lower()}_optical_frame"


def _bytes(message: Message) -> bytes:
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))
