"""Finds the CameraInfo, pose, depth and detections of each colour image.

Every choice is made by stamps alone, so the order in which topics arrive does not matter, within `max_wait`.
"""

from collections import deque

import numpy as np

from egomem_ros.geometry import Array, invert
from egomem_ros.records import SECOND_NS
from egomem_ros.sensors.messages import Message, frame_name, frame_of, is_cloud, nanoseconds, stamp_of
from egomem_ros.sensors.poses.corrections import CorrectionDetector
from egomem_ros.sensors.poses.locator import Locator
from egomem_ros.sensors.poses.odometry import Odometry
from egomem_ros.sensors.poses.tree import (
    BrokenLinkError,
    NoTransformError,
    NotYetError,
    Route,
    pose_along,
    split_at_odometry,
)
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.status import InputLog
from egomem_ros.sensors.sync.capture import Capture, DepthCapture
from egomem_ros.sensors.sync.clock import CameraClock, Timed
from egomem_ros.sensors.sync.timeline import CLOCK_JUMP_NS, Timeline
from egomem_ros.sensors.topics import Inputs

MAX_WAITING = 256  # images of each kind
_SAME_MOMENT_NS = 2_000_000
_SILENCE_NS = 2 * SECOND_NS  # until then, a stream that misses images is merely slow
_FROZEN_IMAGES = 10  # a simulator whose clock ticks slowly repeats a stamp a few times


class Pairer:
    def __init__(self, settings: SensorSettings, inputs: Inputs, log: InputLog) -> None:
        self.epoch = 0
        self.delay_ns = nanoseconds(settings.image_delay)  # by which the images are stamped late
        self.world_frame = ""
        self.route: Route = []
        self._settings, self._inputs, self._log = settings, inputs, log
        self._wait_ns = nanoseconds(settings.max_wait)
        self._depth_window_ns = nanoseconds(settings.max_depth_offset)
        self._locator = Locator(settings, inputs)
        self._corrections = CorrectionDetector(self._locator.tree, settings.min_jump, follows_path=bool(inputs.paths))
        self._clock = CameraClock(self._wait_ns, log)
        self._waiting: deque[Timed] = deque()
        self._repeats = 0
        self._newest_ns: int | None = None
        self._paired_ns: dict[str, int] = {}  # when each role last had a message for an image
        self._streams: dict[str, Timeline[Message]] = {
            role: Timeline(2 * self._wait_ns + SECOND_NS, MAX_WAITING)
            for role in ("colour_info", "depth", "depth_info", "detections")
        }

    def add(self, topic: str, role: str, message: Message) -> list[Capture]:
        """Returns the captures that this message completes."""
        if role == "colour":
            return self._add_images(self._clock.add(message, self._newest_pose_ns()))
        if role in self._streams:
            self._streams[role].add(stamp_of(message), message)
        elif role == "pose":
            self._locator.add_pose(message)
        elif role == "path":
            self._corrections.add_path(topic, message)
        else:
            self._locator.tree.add(message, static=role == "tf_static")
        return self._release()

    def flush(self) -> list[Capture]:
        """Returns the captures of all waiting images, with whatever they have."""
        return self._add_images(self._clock.release()) + self._release(everything=True)

    def _release(self, everything: bool = False) -> list[Capture]:
        captures = []
        while self._waiting:
            image, stamp_ns = self._waiting[0]
            waited_ns = self._waiting[-1].stamp_ns - stamp_ns
            patient = not everything and waited_ns < self._wait_ns and len(self._waiting) < MAX_WAITING
            try:
                capture = self._complete(image, stamp_ns, patient)
            except NotYetError:
                break
            self._waiting.popleft()
            self._streams["depth"].drop_before(stamp_of(image) - self._depth_window_ns)
            captures += [capture] if capture else []
        return captures

    def _add_images(self, images: list[Timed]) -> list[Capture]:
        captures = []
        for timed in images:
            if self._newest_ns is not None and timed.stamp_ns < self._newest_ns - CLOCK_JUMP_NS:
                captures += self._release(everything=True)
                self._rewind(self._newest_ns, timed.stamp_ns)
            elif self._newest_ns is not None and timed.stamp_ns <= self._newest_ns:
                self._drop_repeat(timed.stamp_ns == self._newest_ns)
                continue
            self._log.clear("out of order")
            self._newest_ns, self._repeats = timed.stamp_ns, 0
            self._waiting.append(timed)
            captures += self._release()
        return captures

    def _drop_repeat(self, same_stamp: bool) -> None:
        self._repeats += same_stamp
        frozen = self._repeats >= _FROZEN_IMAGES
        what = "stand still; let the driver stamp each image" if frozen else "repeat or run backwards"
        self._log.drop("out of order", f"the stamps on {self._inputs.colour} {what}", blocking=frozen)

    def _newest_pose_ns(self) -> int | None:
        moving = (link.history.stamps for link, _ in split_at_odometry(self.route)[1] if not link.static)
        return min((stamps[-1] for stamps in moving if stamps), default=None)

    def _rewind(self, old_ns: int, new_ns: int) -> None:
        self.epoch += 1
        self._paired_ns.clear()
        self._locator.rewind(old_ns, new_ns)
        self._corrections.rewind()
        for role in ("depth", "detections"):
            self._streams[role].rewind(old_ns, new_ns)

    def _complete(self, image: Message, stamp_ns: int, patient: bool) -> Capture | None:
        """Raises NotYetError, and changes nothing, while a patient caller has something to wait for."""
        depth_image = self._nearest("depth", stamp_of(image), self._depth_window_ns, patient)
        detections = self._nearest("detections", stamp_of(image), _SAME_MOMENT_NS, patient)
        info = self._info("colour_info", stamp_of(image), patient)
        if info is None:
            self._log.drop("no CameraInfo", f"no CameraInfo has arrived on {self._inputs.colour_info}", True)
            return None
        camera = frame_name(self._settings.camera_frame) or frame_of(image) or frame_of(info) or "camera"
        camera = self._locator.optical_frame(camera)
        taken_ns = stamp_ns - self.delay_ns
        pose, why_no_pose, broken = self._locate(camera, taken_ns, patient)
        if pose is None and not self.world_frame:
            self._log.drop("no pose yet", why_no_pose, blocking=True)
            return None
        depth, why_no_depth = None, ""
        if depth_image is not None:
            depth, why_no_depth = self._place_depth(depth_image, image, camera, taken_ns, pose is not None, patient)

        self._log.clear("no CameraInfo", "no pose yet", "pose", "depth", "detections")
        if why_no_pose:
            self._log.lack("pose", why_no_pose)
        self._account("depth", stamp_ns, depth is not None, why_no_depth)
        self._account("detections", stamp_ns, detections is not None)
        pose, correction = (
            (None, None) if pose is None else self._corrections.update(taken_ns, self.world_frame, self.route)
        )
        return Capture(
            stamp_ns,
            self.epoch,
            camera,
            image,
            info,
            depth,
            pose,
            self.delay_ns,
            None if pose is None else Odometry(split_at_odometry(self.route)[1], taken_ns),
            self._clock.lead_ns,
            self.world_frame,
            detections,
            correction,
            why_no_pose if broken else "",
            self._corrections.breaks,
            self._corrections.jumps,
            self._corrections.last_jump,
        )

    def _nearest(self, role: str, stamp_ns: int, window_ns: int, patient: bool) -> Message | None:
        if not getattr(self._inputs, role):
            return None
        message, certain = self._streams[role].nearest(stamp_ns, window_ns, regular=role == "depth")
        if patient and not certain:
            raise NotYetError(role)
        return message

    def _info(self, role: str, stamp_ns: int, patient: bool) -> Message | None:
        """Returns the CameraInfo in force. It is not waited for once there is one, as it may be sent only once."""
        infos = self._streams[role]
        if patient and not infos.values:
            raise NotYetError(role)
        earlier = (info for at, info in zip(reversed(infos.stamps), reversed(infos.values)) if at <= stamp_ns)
        return next(earlier, infos.values[0] if infos.values else None)

    def _locate(self, camera: str, stamp_ns: int, patient: bool) -> tuple[Array | None, str, bool]:
        """Returns the pose, or why there is none and whether that is a broken link."""
        try:
            world, route = self._locator.route(camera, patient)
            pose = pose_along(route, stamp_ns, patient)
        except BrokenLinkError as error:
            both = f" ({' and '.join(self._inputs.tf)} are both read; see tf_namespace)"
            return None, f"{error}{both if len(self._inputs.tf) > 1 else ''}", True
        except NoTransformError as error:
            if patient and isinstance(error, NotYetError):
                raise
            return None, str(error), False
        self.world_frame, self.route = world, route
        for link, _ in route:
            self._log.remark(f"link to {link.child}", link.overruled)
        return pose, "", False

    def _place_depth(
        self, depth: Message, image: Message, camera: str, image_ns: int, located: bool, patient: bool
    ) -> tuple[DepthCapture | None, str]:
        stamp_ns, frame = image_ns + stamp_of(depth) - stamp_of(image), frame_of(depth)
        shares_frame = frame in ("", camera, frame_of(image))
        info = self._info("depth_info", stamp_of(depth), patient) if self._inputs.depth_info else None
        if info is None and not (shares_frame or is_cloud(depth)):
            return None, f"depth is in {frame}, not {camera}, and has no CameraInfo of its own; set depth_info_topic"
        try:
            offset = np.eye(4) if shares_frame else self._locator.tree.lookup(camera, frame, stamp_ns, patient)
            motion = np.eye(4)
            if abs(stamp_ns - image_ns) > _SAME_MOMENT_NS:
                if not located:
                    return None, ""
                motion = self._motion(image_ns, stamp_ns, patient)
        except NoTransformError as error:
            if patient and isinstance(error, NotYetError):
                raise
            return None, f"depth cannot be registered: {error}"
        return DepthCapture(depth, info, shares_frame, offset, motion), ""

    def _motion(self, from_ns: int, to_ns: int, patient: bool) -> Array:
        """Returns how the camera moved, by odometry alone: the map may have jumped between the two stamps."""
        _, smooth = split_at_odometry(self.route)
        motion: Array = invert(pose_along(smooth, from_ns)) @ pose_along(smooth, to_ns, patient)
        if any(link.leaps(*sorted((from_ns, to_ns))) for link, _ in smooth):
            raise NoTransformError("the pose jumps between its stamp and the image's")
        return motion

    def _account(self, role: str, stamp_ns: int, paired: bool, reason: str = "") -> None:
        if paired or role not in self._paired_ns:
            self._paired_ns[role] = stamp_ns
        if (topic := getattr(self._inputs, role)) and not paired:
            if not reason and stamp_ns - self._paired_ns[role] > _SILENCE_NS:
                stamped = "within max_depth_offset of an image" if role == "depth" else "as an image"
                reason = f"nothing on {topic} is stamped {stamped} and arrives within max_wait"
            self._log.lack(role, reason)
