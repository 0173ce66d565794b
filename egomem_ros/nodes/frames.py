"""Transforms between the world frame and any TF frame that a caller names."""

import dataclasses
import threading
import time
from functools import partial
from typing import Any, TypeVar

import numpy as np
from tf2_msgs.msg import TFMessage

from egomem_ros.geometry import Array, transform
from egomem_ros.nodes.errors import UnknownFrameError
from egomem_ros.nodes.messages.fields import Message
from egomem_ros.nodes.transport import graph, names
from egomem_ros.nodes.transport.receiver import Receiver
from egomem_ros.queries import Match, PastEvent
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.messages import frame_name
from egomem_ros.sensors.poses.tree import Z_UP_SUFFIX, PoseTree
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.topics import tf_namespaces

FIRST_WAIT = 3.0  # seconds for TF to arrive after subscribing
STALE = 5.0  # seconds after which a moving frame's last pose is no longer where it is
_LOOK_AGAIN = 0.5  # seconds between two looks for TF topics, while none brings anything

Placed = TypeVar("Placed", Match, PastEvent)


class Frames:
    """Any thread but the receiver's may ask. Reading TF is costly, so it begins with the first question."""

    def __init__(self, receiver: Receiver, settings: SensorSettings) -> None:
        self._receiver, self._settings, self._tree = receiver, settings, PoseTree(settings)
        self._changed = threading.Condition()
        self._heard_at: dict[str, float] = {}  # by child frame
        self._subscribed_at: dict[str, float] = {}  # by namespace

    def lookup(self, target: str, source: str) -> Array:
        """Returns the present transform that takes points from `source` to `target`."""
        target, source = frame_name(target), frame_name(source)
        if target == source:
            return np.eye(4)
        with self._changed:
            while True:
                try:
                    return self._fresh(target, source)
                except (SensorError, UnknownFrameError) as error:
                    left = self._subscribe() + FIRST_WAIT - time.monotonic()
                    if left <= 0:
                        raise UnknownFrameError(str(error)) from None
                    self._changed.wait(min(left, _LOOK_AGAIN))

    def _fresh(self, target: str, source: str) -> Array:
        pose = self._tree.lookup(target, source)
        ends = (frame if frame in self._tree.links else frame.removesuffix(Z_UP_SUFFIX) for frame in (target, source))
        for link, _ in self._tree.route(*ends):
            age = time.monotonic() - self._heard_at[link.child]
            if age > STALE and not (link.static or link.stepped):
                raise UnknownFrameError(f"{link} was last published {age:.0f} s ago")
        return pose

    def _subscribe(self) -> float:
        """Subscribes to the TF topics that perception would read, and returns when the latest of them was added."""
        node = self._receiver.node
        topics = graph.topics(graph.offers(node))
        trees, _ = tf_namespaces(topics, self._settings, node.get_namespace(), self._settings.colour_topic)
        for tree in set(trees) - self._subscribed_at.keys():
            self._receiver.subscribe(TFMessage, f"{tree}/tf", partial(self._add, False), names.ANY_PUBLISHER)
            self._receiver.subscribe(TFMessage, f"{tree}/tf_static", partial(self._add, True), names.LATCHED)
            self._subscribed_at[tree] = time.monotonic()
        return max(self._subscribed_at.values())

    def _add(self, static: bool, message: Message) -> None:
        with self._changed:
            for item in message.transforms:
                child = frame_name(item.child_frame_id)
                self._heard_at[child] = time.monotonic()
                self._tree.links.pop(child, None)  # only the last one counts, even if the clock has jumped back
            self._tree.add(message, static)
            self._changed.notify_all()


def moved(item: Placed, pose: Array, frame_id: str) -> Placed:
    """Returns a match or an event as seen from another frame, into which `pose` leads."""
    changes: dict[str, Any] = {"position": None if item.position is None else transform(pose, item.position)}
    if isinstance(item, Match):
        changes |= {
            "extent": None if item.extent is None else np.abs(pose[:3, :3]) @ item.extent,
            "seen_from": None if item.seen_from is None else pose @ item.seen_from,
            "goal": None if item.goal is None else pose @ item.goal,
            "other_goals": tuple(pose @ each for each in item.other_goals),
            "box": item.box and dataclasses.replace(item.box, pose=pose @ item.box.pose),
        }
        if shape := item.shape:
            surface = np.c_[transform(pose, shape.surface[:, :3]), shape.surface[:, 3:]]
            changes["shape"] = dataclasses.replace(shape, surface=surface)
    return dataclasses.replace(item, frame_id=frame_id, **changes)
