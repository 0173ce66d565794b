"""Finds the world frame, and the camera's pose in it, from TF or from a pose topic."""

import contextlib
import re

import numpy as np

from egomem_ros.sensors.messages import Message, frame_name, frame_of, nanoseconds, stamp_of
from egomem_ros.sensors.poses.tree import (
    AXES,
    Z_UP_SUFFIX,
    NoTransformError,
    NotYetError,
    PoseTree,
    Route,
    TreeEdge,
    is_body,
    is_optical,
    sample_of,
    z_up_link,
)
from egomem_ros.sensors.settings import NO_TOPIC, SensorSettings
from egomem_ros.sensors.topics import Inputs

_MAPS = ("map", "world")


class Locator:
    def __init__(self, settings: SensorSettings, inputs: Inputs) -> None:
        self.tree = PoseTree(settings)
        self._settings = settings
        self._pose_topics, self._unread_tf = inputs.poses, inputs.unread_tf
        self._reported: TreeEdge | None = None  # from the pose topic; its child is empty unless the message names one
        self._settled = False

    def add_pose(self, message: Message) -> None:
        parent = frame_of(message) or "world"
        child = frame_name(self._settings.pose_frame or getattr(message, "child_frame_id", ""))
        if self._reported is None or (self._reported.parent, self._reported.child) != (parent, child):
            self._reported = TreeEdge(parent, child, nanoseconds(self._settings.max_pose_gap))
        pose = getattr(message.pose, "pose", message.pose)
        self._reported.history.add(stamp_of(message), sample_of(pose.position, pose.orientation))

    def rewind(self, old_ns: int, new_ns: int) -> None:
        self.tree.rewind(old_ns, new_ns)
        if self._reported:
            self._reported.history.rewind(old_ns, new_ns)

    def optical_frame(self, frame: str) -> str:
        """Returns the optical frame that TF hangs below a camera's body frame, or else the frame itself."""
        if is_optical(frame) or self._settings.camera_axes != "auto":
            return frame
        below = [name for name in self.tree.links if is_optical(name) and frame in self.tree.ancestry(name)]
        below = [name for name in below if re.search("colou?r|rgb", name)] or below
        with contextlib.suppress(NoTransformError):
            if len(below) == 1 and np.abs(self.tree.lookup(frame, below[0]) - AXES["body"]).max() < 0.1:
                return below[0]
        return frame

    def route(self, camera: str, patient: bool = False) -> tuple[str, Route]:
        """Returns the name of the world frame, and the links that lead from it to the camera."""
        if self._settings.fixed_camera:
            return camera, []
        topic_only = self._settings.pose_topic not in ("", NO_TOPIC)
        world = "" if topic_only else self._world_of(camera)
        # At the start, a better world than the first one heard of may be just about to arrive.
        sure = self._settled or not patient or world.endswith(_MAPS) or (world and self._settings.world_frame)
        if not sure:
            raise NotYetError("waiting for the TF tree to be complete")
        if world and (self._moves(world, camera) or not self._reported):
            route = self.tree.route(world, camera)
        elif self._reported:
            world, route = self._route_by_topic(self._reported, camera)
        else:
            raise NotYetError(self._why_no_pose(camera))
        self._settled = True
        if self._settings.y_up:
            return world + Z_UP_SUFFIX, [(z_up_link(world), False), *route]
        return world, route

    def _route_by_topic(self, reported: TreeEdge, camera: str) -> tuple[str, Route]:
        above = self.tree.ancestry(camera)
        body = reported.child or ("base_link" if "base_link" in above else above[-1])
        world = frame_name(self._settings.world_frame) or self._world_of(reported.parent) or reported.parent
        return world, [*self.tree.route(world, reported.parent), (reported, True), *self.tree.route(body, camera)]

    def _world_of(self, frame: str) -> str:
        """Returns the best world that TF joins to a frame, or nothing."""
        above = self.tree.ancestry(frame)
        if wanted := frame_name(self._settings.world_frame):
            return wanted if self.tree.ancestry(wanted)[-1] == above[-1] else ""
        for name in _MAPS:
            if found := [parent for parent in above[1:] if parent.rpartition("/")[2] == name]:
                return found[0]
        if not is_body(above[-1]) and self._moves(above[-1], frame):
            return above[-1]
        # Some drivers hang the world below the body.
        hung = (name for name in (*_MAPS, "vision", "odom") if self.tree.ancestry(name)[-1] == above[-1] != name)
        return next(hung, "")

    def _moves(self, world: str, frame: str) -> bool:
        return any(not link.static for link, _ in self.tree.route(world, frame))

    def _why_no_pose(self, camera: str) -> str:
        above = self.tree.ancestry(camera)
        if self._unread_tf:
            return f"TF gives no pose for {camera}; set tf_namespace to one of {', '.join(self._unread_tf)}"
        if len(self._pose_topics) > 1:
            return f"TF gives no pose for {camera}; set pose_topic to one of {', '.join(self._pose_topics)}"
        if self._pose_topics and self._settings.pose_topic:
            return f"no pose has arrived on {self._pose_topics[0]}"
        roots = {self.tree.ancestry(child)[-1] for child, link in self.tree.links.items() if not link.static}
        worlds = {frame_name(self._settings.world_frame)} - {""} or roots - {above[-1]}
        if worlds:
            known = ", ".join(sorted({*roots, *self.tree.links} - set(above))[:12]) or "no other frame"
            return (
                f"TF has no link from {' or '.join(sorted(worlds))} to {above[-1]}, so {camera} has no pose; "
                f"it knows {known}; is /tf_static there? (see camera_frame and world_frame)"
            )
        if self._moves(above[-1], camera):
            return (
                f"{camera} moves on {above[-1]}, which has no pose; start SLAM or odometry, "
                f"or set world_frame:={above[-1]} if that stands still"
            )
        return (
            f"there is no pose for {camera}, as nothing moves {above[-1]} in TF or on a pose topic; "
            "start SLAM or odometry, or set fixed_camera:=true if the camera stands still"
        )
