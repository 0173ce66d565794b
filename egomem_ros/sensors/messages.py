"""Reads the fields that many messages share. Messages from rclpy and from rosbags have the same attributes."""

from typing import Any

from egomem_ros.records import SECOND_NS

Message = Any

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TF = "tf2_msgs/msg/TFMessage"
PATH = "nav_msgs/msg/Path"
DETECTIONS = "vision_msgs/msg/Detection2DArray"
IMAGES = (IMAGE, COMPRESSED_IMAGE)
POSES = ("geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped", "nav_msgs/msg/Odometry")


def stamp_of(message: Message) -> int:
    stamp = message.header.stamp
    return int(stamp.sec) * SECOND_NS + int(stamp.nanosec)


def frame_name(frame_id: str) -> str:
    return frame_id.lstrip("/")


def frame_of(message: Message) -> str:
    return frame_name(message.header.frame_id)


def encoding_of(image: Message) -> str:
    return str(image.format if hasattr(image, "format") else image.encoding).strip()


def nanoseconds(seconds: float) -> int:
    return round(seconds * SECOND_NS)
