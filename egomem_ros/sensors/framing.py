"""Decodes a capture into a frame: scaled, undistorted, registered and upright."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import Frame, Instance
from egomem_ros.sensors.agreement.check import AgreementCheck
from egomem_ros.sensors.agreement.flow import PosedImage
from egomem_ros.sensors.cameras.decoding import decode_colour
from egomem_ros.sensors.cameras.depth import DepthReader
from egomem_ros.sensors.cameras.models import Camera, Canvas, camera_on, undistort
from egomem_ros.sensors.cameras.stillness import Stillness
from egomem_ros.sensors.cameras.upright import UprightEstimator
from egomem_ros.sensors.errors import DamagedMessageError, SensorError
from egomem_ros.sensors.messages import Message
from egomem_ros.sensors.poses.epochs import Epochs
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.status import InputLog
from egomem_ros.sensors.sync.capture import Capture, DepthCapture
from egomem_ros.sensors.topics import Inputs


class Framer:
    def __init__(
        self, settings: SensorSettings, inputs: Inputs, log: InputLog, epochs: Epochs, defer_depth: bool
    ) -> None:
        self._settings, self._inputs, self._log, self._epochs = settings, inputs, log, epochs
        self._depth_reader = DepthReader(settings, inputs)
        self.check, self._upright = AgreementCheck(settings, log, epochs), UprightEstimator(settings, log)
        self._counts = (0, 0, 0)  # of jumps, breaks and clock epochs, at the last pose
        self._stillness, self._defer_depth = Stillness(), defer_depth

    def frame(self, capture: Capture) -> Frame:
        original, size = decode_colour(capture.image, self._settings.working_size)
        camera = camera_on(self._inputs.colour_info, capture.info, size, self._inputs.colour, self._settings)
        camera = camera.resized(original.shape[1], original.shape[0])
        colour = undistort(original, camera)
        still = self._stillness.update(colour, capture.pose)
        depth = cache(partial(self._depth, capture.depth, capture.info, camera, self.check.axes))
        # Until some depth has proved sound, a fault in it must refuse the frame.
        deferred = self._defer_depth and capture.depth is not None and self._depth_reader.units_checked
        decoded = None if deferred else depth()
        pose = self._locate(capture, colour, depth, camera)
        if disowned := self._refuse(capture.fault or self.check.fault):
            pose = None
        jump = None if pose is None else self._epochs.add_pose()
        canvas = Canvas(camera, size, self._upright.turns(pose, capture.world_frame))
        return Frame(
            stamp_ns=capture.stamp_ns,
            camera=capture.camera,
            colour=canvas.turn(colour),
            intrinsics=canvas.intrinsics,
            depth=_turned(decoded, canvas),
            pose=None if pose is None else canvas.turn_pose(pose),
            world_frame=capture.world_frame,
            original=original,
            original_size=size,
            to_original=canvas.to_original,
            detections=None if capture.detections is None else _instances(capture.detections, canvas),
            epoch=capture.epoch,
            correction=capture.correction,
            pose_epoch=self._epochs.number,
            disowned=disowned,
            jump=jump,
            still=still,
            deferred_depth=(lambda: _turned(depth(), canvas)) if deferred else None,
            full_image=partial(_full_image, capture.image, size) if max(size) > max(original.shape) else None,
        )

    def _refuse(self, fault: str) -> bool:
        """Raises a fault, unless this frame must first go out to disown the poses before it. Says whether it must."""
        self._log.retract("fault")
        if fault:
            self._epochs.end(disown=True)
        disowned = self._epochs.take_disowning()
        if fault and not disowned:
            raise SensorError(fault)
        self._log.remark("fault", fault, blocking=True)
        return disowned

    def _locate(
        self, capture: Capture, colour: Array, depth: Callable[[], Array | None], camera: Camera
    ) -> Array | None:
        """Returns the optical frame's pose, if the images do not object to it."""
        if capture.pose is None:
            return None
        before, self._counts = self._counts, (capture.jumps, capture.breaks, capture.epoch)
        if capture.jumps != before[0]:
            self._epochs.end(jump=capture.last_jump if capture.jumps == before[0] + 1 else None)
        continuous = self._counts == before and capture.correction is None
        return self.check.optical_pose(PosedImage(colour, depth, camera.pinhole, capture.pose), capture, continuous)

    def _depth(self, capture: DepthCapture | None, colour_info: Message, target: Camera, axes: str) -> Array | None:
        if capture is None:
            return None
        try:
            depth = self._depth_reader.read(capture, colour_info, target, axes)
        except DamagedMessageError as error:
            self._log.lack("sound depth", f"{self._inputs.depth}: {error}")
            return None
        self._log.clear("sound depth")
        return depth


def _turned(depth: Array | None, canvas: Canvas) -> Array | None:
    return None if depth is None else canvas.turn(depth)


def _full_image(image: Message, size: tuple[int, int]) -> Array:
    return decode_colour(image, max(size))[0]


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
