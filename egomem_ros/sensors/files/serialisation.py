"""The message types that bags are read with, and the conversion of their bytes."""

import functools
from dataclasses import dataclass

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from egomem_ros.sensors import messages
from egomem_ros.sensors.errors import DamagedMessageError
from egomem_ros.sensors.messages import Message

_HEADER = "std_msgs/Header header"
_VISION_MSGS = {
    "Point2D": "float64 x,float64 y",
    "Pose2D": "Point2D position,float64 theta",
    "BoundingBox2D": "Pose2D center,float64 size_x,float64 size_y",
    "ObjectHypothesis": "string class_id,float64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis,geometry_msgs/PoseWithCovariance pose",
    "Detection2D": f"{_HEADER},ObjectHypothesisWithPose[] results,BoundingBox2D bbox,string id",
    "Detection2DArray": f"{_HEADER},Detection2D[] detections",
}
_FIELDS = {
    **{f"vision_msgs/msg/{name}": fields for name, fields in _VISION_MSGS.items()},
    messages.FFMPEG_PACKET: (
        f"{_HEADER},int32 width,int32 height,string encoding,uint64 pts,uint8 flags,bool is_bigendian,uint8[] data"
    ),
    messages.COMPRESSED_VIDEO: "builtin_interfaces/Time timestamp,string frame_id,uint8[] data,string format",
    messages.RGBD_IMAGE: (
        f"{_HEADER},sensor_msgs/CameraInfo rgb_camera_info,sensor_msgs/CameraInfo depth_camera_info,"
        "sensor_msgs/Image rgb,sensor_msgs/Image depth,"
        "sensor_msgs/CompressedImage rgb_compressed,sensor_msgs/CompressedImage depth_compressed"
    ),
}
# More fields may follow those above, and differ from release to release. RealSense Viewer adds one to Image.
_OPEN_ENDED = (messages.COMPRESSED_VIDEO, messages.RGBD_IMAGE, messages.IMAGE)


@functools.cache
def typestore() -> Typestore:
    """The types that we read are laid out alike from Humble on, and many bags hold no definitions."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, fields in _FIELDS.items():
        store.register(get_types_from_msg(fields.replace(",", "\n"), name))
    return store


@dataclass(frozen=True)
class Record:
    topic: str
    type: str
    received_ns: int
    data: bytes
    ros1: bool

    def cdr(self) -> bytes:
        """Returns the bytes that a ROS 2 publisher would send."""
        if not self.ros1:
            return self.data
        store, data = typestore(), memoryview(self.data)
        try:
            if self.type in _OPEN_ENDED:
                data = data[: store.get_msgdef(self.type).getsize_ros1_to_cdr(data, 0, None, 0, store)[0]]
            return bytes(store.ros1_to_cdr(data, self.type))
        except Exception:  # the generated parsers fail on damaged bytes in many ways
            raise DamagedMessageError(f"a message on {self.topic} is not a valid {self.type}") from None

    def message(self) -> Message | None:
        """Returns None if the bytes are damaged."""
        store = typestore()
        try:
            data = memoryview(self.cdr())
            if self.type not in _OPEN_ENDED:
                return store.deserialize_cdr(data, self.type)
            definition = store.get_msgdef(self.type)
            parse = definition.deserialize_cdr_le if data[1] else definition.deserialize_cdr_be
            return parse(data[4:], 0, definition.cls, store)[0]
        except Exception:
            return None
