"""Reads the fields that many messages share. Messages from rclpy and from rosbags have the same attributes."""

from types import SimpleNamespace
from typing import Any

from egomem_ros.records import SECOND_NS

Message = Any

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TF = "tf2_msgs/msg/TFMessage"
PATH = "nav_msgs/msg/Path"
DETECTIONS = "vision_msgs/msg/Detection2DArray"
CLOUD = "sensor_msgs/msg/PointCloud2"
RGBD_IMAGE = "rtabmap_msgs/msg/RGBDImage"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
IMAGES = (IMAGE, COMPRESSED_IMAGE)
PACKETS = (FFMPEG_PACKET, COMPRESSED_VIDEO)
COLOURS = (*IMAGES, *PACKETS, RGBD_IMAGE)
DEPTHS = (*IMAGES, CLOUD)
PICTURES = (*COLOURS, CLOUD)
POSES = ("geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped", "nav_msgs/msg/Odometry")
UNORGANISED = "unorganised"


def header_of(message: Message) -> Message:
    """Foxglove's messages hold a header's fields themselves."""
    if hasattr(message, "header"):
        return message.header
    return SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)


def stamp_of(message: Message) -> int:
    stamp = header_of(message).stamp
    return int(stamp.sec) * SECOND_NS + int(stamp.nanosec)


def frame_name(frame_id: str) -> str:
    return frame_id.lstrip("/")


def frame_of(message: Message) -> str:
    return frame_name(header_of(message).frame_id)


def is_cloud(message: Message) -> bool:
    return hasattr(message, "point_step")


def encoding_of(image: Message) -> str:
    """Takes a message of any of the PICTURES types."""
    if is_cloud(image):
        return "organised" if image.height > 1 else UNORGANISED
    if hasattr(image, "rgb_compressed"):
        return encoding_of(image.rgb) or encoding_of(image.rgb_compressed)
    return str(image.format if hasattr(image, "format") else image.encoding).strip()


def nanoseconds(seconds: float) -> int:
    return round(seconds * SECOND_NS)
