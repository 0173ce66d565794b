"""A colour image with all that belongs to its stamp, before anything is decoded."""

from dataclasses import dataclass

from egomem_ros.geometry import Array
from egomem_ros.records import Correction
from egomem_ros.sensors.messages import Message
from egomem_ros.sensors.poses.odometry import Odometry


@dataclass(frozen=True)
class DepthCapture:
    image: Message
    info: Message | None  # None when the colour camera's holds for it
    shares_frame: bool
    colour_from_depth: Array  # between the two frames, at one moment
    motion: Array  # the colour frame at the depth's stamp, seen from itself at the image's stamp


@dataclass(frozen=True)
class Capture:
    stamp_ns: int
    epoch: int
    camera: str
    image: Message
    info: Message
    depth: DepthCapture | None
    pose: Array | None  # of the frame `camera`, whatever its axes
    delay_ns: int  # the pose is that of so long before the stamp
    odometry: Odometry | None  # up to the pose
    lead_ns: int  # of the images' stamps over those of the TF that arrives with them
    world_frame: str
    detections: Message | None
    correction: Correction | None
    fault: str  # why there is no pose, if that also discredits the poses before it
    breaks: int  # counts the times that the odometry has leapt or begun anew
    jumps: int  # counts the times that `pose` has jumped
    last_jump: Array | None
