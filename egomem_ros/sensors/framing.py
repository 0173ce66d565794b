"""Decodes a capture into a frame: scaled, undistorted, registered and upright."""

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import Frame, Instance
from egomem_ros.sensors.cameras import Camera, Canvas, camera_from, undistort
from egomem_ros.sensors.capture import Capture, DepthCapture
from egomem_ros.sensors.decoding import decode_colour, decode_depth
from egomem_ros.sensors.errors import DamagedMessageError, SensorError
from egomem_ros.sensors.messages import Message, encoding_of
from egomem_ros.sensors.registration import range_to_z, register
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.status import Ledger
from egomem_ros.sensors.topics import Inputs, is_rectified

_ROOM_METRES = (0.05, 40.0)  # the median depth of any scene that a depth camera can measure


class Framer:
    def __init__(self, settings: SensorSettings, inputs: Inputs, ledger: Ledger) -> None:
        self._settings, self._inputs, self._ledger = settings, inputs, ledger
        by_name = settings.rectification == "auto" and is_rectified(inputs.colour)
        self._rectified = by_name or settings.rectification == "rectified"
        self._units_checked = False

    def frame(self, capture: Capture) -> Frame:
        original, size = decode_colour(capture.image, self._settings.working_size)
        camera = self._camera(self._inputs.colour_info, capture.info, size, self._rectified)
        camera = camera.resized(original.shape[1], original.shape[0])
        colour = undistort(original, camera)
        depth = self._depth(capture.depth, capture.info, camera) if capture.depth else None
        pose = capture.pose
        canvas = Canvas(camera, size, 0)
        return Frame(
            stamp_ns=capture.stamp_ns,
            camera=capture.camera,
            colour=canvas.turn(colour),
            intrinsics=canvas.intrinsics,
            depth=None if depth is None else canvas.turn(depth),
            pose=None if pose is None else canvas.turn_pose(pose),
            world_frame=capture.world_frame,
            original=original,
            original_size=size,
            to_original=canvas.to_original,
            detections=None if capture.detections is None else _instances(capture.detections, canvas),
            epoch=capture.epoch,
            correction=capture.correction,
        )

    def _camera(self, topic: str, info: Message, size: tuple[int, int], rectified: bool) -> Camera:
        try:
            return camera_from(info, size, rectified, self._settings.image_fit)
        except SensorError as error:
            raise SensorError(f"the CameraInfo on {topic} cannot be used: {error}") from None

    def _depth(self, capture: DepthCapture, colour_info: Message, target: Camera) -> Array | None:
        try:
            depth = decode_depth(capture.image, self._settings.depth_scale)
        except DamagedMessageError as error:
            self._ledger.lack("sound depth", f"{self._inputs.depth}: {error}")
            return None
        self._ledger.clear("sound depth")
        self._check_units(depth, encoding_of(capture.image))
        size = depth.shape[1], depth.shape[0]
        if capture.info is None:
            source = self._camera(self._inputs.colour_info, colour_info, size, self._rectified)
        else:
            source = self._camera(self._inputs.depth_info, capture.info, size, is_rectified(self._inputs.depth))
        if self._settings.radial_depth:
            depth = range_to_z(depth, source)
        return register(depth, source, target, capture.motion @ capture.colour_from_depth)

    def _check_units(self, depth: Array, encoding: str) -> None:
        if self._units_checked or not depth.any():
            return
        median = float(np.median(depth[depth > 0]))
        if not _ROOM_METRES[0] <= median <= _ROOM_METRES[1]:
            raise SensorError(
                f"the depth on {self._inputs.depth} ({encoding}) has a median of {median:.3g} m, which cannot be "
                "a room; set depth_scale to its units in a metre (1000 for millimetres)"
            )
        self._units_checked = True


def _instances(message: Message, canvas: Canvas) -> tuple[Instance, ...]:
    instances = []
    for detection in message.detections:
        box = detection.bbox
        cosine, sine = np.abs([np.cos(box.center.theta), np.sin(box.center.theta)])
        half = np.array([cosine * box.size_x + sine * box.size_y, sine * box.size_x + cosine * box.size_y]) / 2
        centre = np.array([box.center.position.x, box.center.position.y])
        corners = np.concatenate([centre - half, centre + half])
        if not np.isfinite(corners).all():
            continue
        x0, y0, x1, y1 = (round(value) for value in canvas.from_original(corners)[0])
        best = max((result.hypothesis for result in detection.results), key=lambda guess: guess.score, default=None)
        if x1 > x0 and y1 > y0:
            score, label = (float(best.score), best.class_id) if best else (1.0, "")
            instances.append(Instance((x0, y0, x1, y1), None, score, label))
    return tuple(instances)
