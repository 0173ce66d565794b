"""Arrays, times and poses as the fields of ROS messages, and back."""

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from egomem_ros.geometry import Array
from egomem_ros.records import SECOND_NS

Message = Any  # the generated classes have no common base
_UNKNOWN = (np.nan,) * 3
_DECIMALS = 4  # a tenth of a millimetre, so that a shell prints no long fractions


def flat(code: str, values: Any) -> "array[Any]":
    """Returns the one type that a message takes without checking each element. `code` is that type's."""
    return array(code, values if isinstance(values, bytes) else np.asarray(values, code).tobytes())


def flat_vectors(vectors: Iterable[Array | None]) -> "array[float]":
    return flat("d", [_UNKNOWN if vector is None else vector for vector in vectors])


def read_vectors(field: Any) -> list[Array | None]:
    rows = np.array(field).reshape(-1, 3)
    return [None if unknown else row for row, unknown in zip(rows, np.isnan(rows[:, 0]).tolist())]


def time(stamp_ns: int) -> Message:
    seconds, nanoseconds = divmod(int(stamp_ns), SECOND_NS)
    return Time(sec=seconds, nanosec=nanoseconds)


def read_time(stamp: Message) -> int:
    return int(stamp.sec * SECOND_NS + stamp.nanosec)


def header(stamp_ns: int, frame_id: str) -> Message:
    return Header(stamp=time(stamp_ns), frame_id=frame_id)


def point(position: Array | None) -> Message:
    return Point(**_components(position))


def vector(extent: Array | None) -> Message:
    return Vector3(**_components(extent))


def read_point(message: Message) -> Array:
    return np.array([message.x, message.y, message.z])


def pose(matrix: Array | None) -> Message:
    from scipy.spatial.transform import Rotation  # 40 MB, which only the memory node needs

    if matrix is None:
        return Pose()
    x, y, z, w = Rotation.from_matrix(matrix[:3, :3]).as_quat().round(7).tolist()
    return Pose(position=point(matrix[:3, 3]), orientation=Quaternion(x=x, y=y, z=z, w=w))


def read_pose(message: Message) -> Array:
    from scipy.spatial.transform import Rotation

    matrix, turn = np.eye(4), message.orientation
    matrix[:3, :3] = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
    matrix[:3, 3] = read_point(message.position)
    return matrix


def image(rgb: Array) -> Message:
    height, width = rgb.shape[:2]
    return Image(height=height, width=width, encoding="rgb8", step=3 * width, data=flat("B", rgb))


def _components(values: Array | None) -> dict[str, float]:
    # Anything but a Python float arrives as garbage where field checks are off.
    return {} if values is None else {axis: round(float(value), _DECIMALS) for axis, value in zip("xyz", values)}
