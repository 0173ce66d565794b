"""Nav2's global costmap, or failing that its map, for the choice of goals."""

import threading
from functools import partial

import numpy as np
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message

from egomem_ros.goals.ground import FloorPlan
from egomem_ros.nodes.errors import UnknownFrameError
from egomem_ros.nodes.frames import Frames
from egomem_ros.nodes.messages import fields
from egomem_ros.nodes.messages.fields import Message
from egomem_ros.nodes.transport import names

_LAST_ONE = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # as Nav2 and slam_toolbox publish


class FloorPlans:
    """A grid can be large and come every second, so it is decoded only when a question needs it."""

    def __init__(self, node: Node, frames: Frames) -> None:
        self._frames, self._turn = frames, threading.Lock()
        self._received: dict[str, bytes] = {}
        self._decoded: dict[str, tuple[bytes, Message, FloorPlan | None]] = {}
        for topic in names.FLOOR_PLANS:
            node.create_subscription(
                OccupancyGrid, topic, partial(self._received.__setitem__, topic), _LAST_ONE, raw=True
            )

    def latest(self, world_frame: str) -> FloorPlan | None:
        """A grid that is malformed, or that TF does not place in the world, is passed over."""
        with self._turn:
            plans = (self._plan(topic, world_frame) for topic in names.FLOOR_PLANS if topic in self._received)
            return next(filter(None, plans), None)

    def _plan(self, topic: str, world_frame: str) -> FloorPlan | None:
        raw = self._received[topic]
        if topic not in self._decoded or self._decoded[topic][0] is not raw:
            self._decoded[topic] = raw, deserialize_message(raw, OccupancyGrid), None
        _, grid, plan = self._decoded[topic]
        info = grid.info
        if not (0 < len(grid.data) == info.width * info.height and 1e-3 < info.resolution < 10):
            return None
        try:
            origin = self._frames.lookup(world_frame, grid.header.frame_id) @ fields.read_pose(info.origin)
        except (UnknownFrameError, ValueError):
            return None
        if not np.isfinite(origin).all():
            return None
        if not plan or not np.allclose(plan.origin, origin, atol=1e-3):
            plan = FloorPlan(
                np.frombuffer(grid.data, np.int8).reshape(info.height, info.width), info.resolution, origin
            )
            self._decoded[topic] = raw, grid, plan
        return plan
