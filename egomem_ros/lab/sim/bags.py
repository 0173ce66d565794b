"""Writes a walk as a rosbag2 (MCAP) folder, the way a camera's driver and SLAM would."""

import struct
from collections.abc import Iterable, Iterator
from heapq import merge
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from egomem_ros.geometry import Array, invert
from egomem_ros.lab.sim.errors import SimulatorError
from egomem_ros.lab.sim.models import camera_pose
from egomem_ros.lab.sim.walks import CAMERA, WORLD, Moment, Walk, stamp_of
from egomem_ros.records import SECOND_NS, Frame
from egomem_ros.sensors.images import encode_jpeg

STORE = get_typestore(Stores.ROS2_HUMBLE)
LINK = "camera_link"
LINK_TO_OPTICAL = camera_pose((0, 0.015, 0), (1, 0.015, 0))
POSE_RATE = 30
IMAGE_DELAY_NS, POSE_DELAY_NS = 20_000_000, 40_000_000  # SLAM answers after the image has arrived
COMPRESSED_DEPTH_HEADER = struct.pack("<iff", 0, 0.0, 0.0)
# Depth comes in whole steps, which PNG's filters only scramble.
DEPTH_PNG = cv2.IMWRITE_PNG_COMPRESSION, 7, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE

Record = tuple[int, str, Any]  # time of arrival, topic, message


def _message(kind: str, *fields: Any) -> Any:
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def _header(stamp_ns: int, frame_id: str) -> Any:
    return _message("std_msgs/Header", _message("builtin_interfaces/Time", *divmod(stamp_ns, SECOND_NS)), frame_id)


def transform_message(stamp_ns: int, parent: str, child: str, pose: Array) -> Any:
    rotation = _message("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())
    offset = _message("geometry_msgs/Transform", _message("geometry_msgs/Vector3", *pose[:3, 3]), rotation)
    stamped = _message("geometry_msgs/TransformStamped", _header(stamp_ns, parent), child, offset)
    return _message("tf2_msgs/TFMessage", [stamped])


def _poses(walk: Walk) -> Iterator[Record]:
    yield stamp_of(-0.1), "/tf_static", transform_message(stamp_of(-0.1), LINK, CAMERA, LINK_TO_OPTICAL)
    for t in np.arange(-0.087, walk.script.seconds + 0.1, 1 / POSE_RATE).tolist():
        pose = walk.estimated_pose(t) @ invert(LINK_TO_OPTICAL)
        yield stamp_of(t) + POSE_DELAY_NS, "/tf", transform_message(stamp_of(t), WORLD, LINK, pose)


def _images(frame: Frame, quality: int) -> Iterator[Record]:
    assert frame.depth is not None
    header, k, arrival = _header(frame.stamp_ns, CAMERA), frame.intrinsics, frame.stamp_ns + IMAGE_DELAY_NS
    matrix = np.array([[k.fx, 0, k.cx, 0], [0, k.fy, k.cy, 0], [0, 0, 1, 0]])
    calibration = "plumb_bob", np.zeros(5), matrix[:, :3].ravel(), np.eye(3).ravel(), matrix.ravel()
    whole = _message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    info = _message("sensor_msgs/CameraInfo", header, k.height, k.width, *calibration, 0, 0, whole)
    png = cv2.imencode(".png", (frame.depth * 1000).round().astype(np.uint16), DEPTH_PNG)[1]
    colour, depth = encode_jpeg(frame.colour, quality), COMPRESSED_DEPTH_HEADER + bytes(png)
    for stream, transport, form, data in (
        ("color", "compressed", "rgb8; jpeg compressed bgr8", colour),
        ("aligned_depth_to_color", "compressedDepth", "16UC1; compressedDepth png", depth),
    ):
        image = _message("sensor_msgs/CompressedImage", header, form, np.frombuffer(data, np.uint8))
        yield arrival, f"/camera/{stream}/camera_info", info
        yield arrival, f"/camera/{stream}/image_raw/{transport}", image


def write_bag(walk: Walk, path: Path, moments: Iterable[Moment] | None = None, quality: int = 85) -> None:
    """`moments` lets a caller see the walk's truth as it passes, without rendering twice."""
    write_frames((moment.frame for moment in (walk if moments is None else moments)), _poses(walk), path, quality)


def write_frames(frames: Iterable[Frame], transforms: Iterable[Record], path: Path, quality: int = 85) -> None:
    """Writes the frames' images, with `transforms` in place of their poses. Both are in order of time."""
    if path.exists():
        raise SimulatorError(f"{path} exists already")
    images = (record for frame in frames for record in _images(frame, quality))
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        connections = {}
        for arrival, topic, message in merge(transforms, images, key=lambda record: record[0]):
            if topic not in connections:
                connections[topic] = writer.add_connection(
                    topic, message.__msgtype__, typestore=STORE, offered_qos_profiles=[_qos(topic)]
                )
            writer.write(connections[topic], arrival, STORE.serialize_cdr(message, message.__msgtype__))


def _qos(topic: str) -> Qos:
    """`ros2 bag play` latches a topic only if the bag says that it was latched."""
    durability = QosDurability.TRANSIENT_LOCAL if topic == "/tf_static" else QosDurability.VOLATILE
    unset = QosTime(0, 0)
    return Qos(
        history=QosHistory.KEEP_LAST,
        depth=10,
        reliability=QosReliability.RELIABLE,
        durability=durability,
        deadline=unset,
        lifespan=unset,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=unset,
        avoid_ros_namespace_conventions=False,
    )
