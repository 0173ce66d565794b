"""Turns a depth image or a cloud into metres along the colour camera's z."""

import numpy as np

from egomem_ros.geometry import Array, invert
from egomem_ros.sensors.cameras.clouds import decode_cloud
from egomem_ros.sensors.cameras.decoding import decode_depth, metres_per_unit
from egomem_ros.sensors.cameras.models import Camera, camera_on, is_for_another_size
from egomem_ros.sensors.cameras.registration import range_to_z, register, register_points
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.messages import Message, encoding_of, frame_of, is_cloud
from egomem_ros.sensors.poses.tree import AXES, is_optical
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.sync.capture import DepthCapture
from egomem_ros.sensors.topics import Inputs

_ROOM_METRES = (0.05, 40.0)  # the median depth of any scene that a depth camera can measure


class DepthReader:
    def __init__(self, settings: SensorSettings, inputs: Inputs) -> None:
        self._settings, self._inputs = settings, inputs
        self.units_checked = False

    def read(self, capture: DepthCapture, colour_info: Message, target: Camera, axes: str) -> Array:
        """`axes` are those of the colour image's frame."""
        if is_cloud(capture.image):
            cloud = decode_cloud(capture.image, metres_per_unit(self._settings.depth_scale, 1.0))
            self._check_units(cloud.points[..., 2], "32FC1")
            return register_points(cloud.points, cloud.focal_length, target, _placement(capture, axes, cloud.axes))
        depth = decode_depth(capture.image, self._settings.depth_scale)
        self._check_units(depth, encoding_of(capture.image))
        size, inputs = (depth.shape[1], depth.shape[0]), self._inputs
        if capture.info is None or (capture.shares_frame and is_for_another_size(capture.info)):
            source = camera_on(inputs.colour_info, colour_info, size, inputs.colour, self._settings)
        else:
            source = camera_on(inputs.depth_info, capture.info, size, inputs.depth, self._settings)
        if self._settings.radial_depth:
            depth = range_to_z(depth, source)
        return register(depth, source, target, _placement(capture, axes, axes))

    def _check_units(self, depth: Array, encoding: str) -> None:
        if self.units_checked or not depth.any():
            return
        median = float(np.median(depth[depth > 0][::16]))
        if not _ROOM_METRES[0] <= median <= _ROOM_METRES[1]:
            in_millimetres = _ROOM_METRES[0] <= median / 1000 <= _ROOM_METRES[1] and "FC1" in encoding
            cure = ":=1000 if it is in millimetres" if in_millimetres else " to its units in a metre"
            raise SensorError(
                f"the depth on {self._inputs.depth} ({encoding}) has a median of {median:.3g} m, which cannot be "
                f"a room; set depth_scale{cure}"
            )
        self.units_checked = True


def _placement(capture: DepthCapture, colour_axes: str, own_axes: str) -> Array:
    """Returns the transform from the depth's optical axes at its stamp to the colour's at the image's."""
    depth_axes = colour_axes if capture.shares_frame else "optical" if is_optical(frame_of(capture.image)) else own_axes
    placement: Array = invert(AXES[colour_axes]) @ capture.motion @ capture.colour_from_depth @ AXES[depth_axes]
    return placement
