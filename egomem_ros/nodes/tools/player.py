"""Publishes a bag's messages at the pace at which they were recorded."""

import logging
import time
from collections.abc import Iterable
from typing import Any

from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from egomem_ros.nodes.errors import NodeError
from egomem_ros.nodes.messages import fields
from egomem_ros.nodes.transport import names
from egomem_ros.nodes.transport.graph import message_class
from egomem_ros.records import SECOND_NS
from egomem_ros.sensors import messages
from egomem_ros.sensors.errors import DamagedMessageError
from egomem_ros.sensors.files.bags import Bag
from egomem_ros.sensors.files.serialisation import Record

PACE_NS = SECOND_NS // 4  # of the recording, between two looks at whether perception keeps up
TICK_NS = SECOND_NS // 40  # between two messages on /clock
ASK_AGAIN = 5.0  # seconds without an answer: the node that was asked may have been killed

log = logging.getLogger(__name__)


class Player:
    """Its node must be spinning. It slows down for a perception node that has `drop_frames` off."""

    def __init__(self, node: Node, types: dict[str, str], clock: bool = False) -> None:
        self._types = types
        self._publishers: dict[str, Any] = {}
        for topic, type_name in types.items():
            if names.is_ours(topic) or (clock and topic == "/clock"):
                continue  # a recording of the nodes' own talk would be taken for the running ones'
            once = type_name == messages.CAMERA_INFO or topic.endswith("tf_static")
            quality = names.LATCHED if once else 100 if type_name in messages.PICTURES else 1000
            try:
                self._publishers[topic] = node.create_publisher(message_class(type_name), topic, quality)
            except (ImportError, AttributeError):
                if type_name == messages.TF:  # the rest would be of no use
                    raise NodeError("tf2_msgs is not installed; source the workspace, or use tools/in-ros") from None
                log.warning("%s is left out, as its type %s is not installed", topic, type_name)
            except InvalidTopicNameException:
                log.warning("%s is left out, as ROS 2 does not allow that name", topic)
        self._clock = node.create_publisher(Clock, "/clock", 10) if clock else None
        self._catch_up = node.create_client(Trigger, names.CATCH_UP)
        self._asked: Any = None
        self._asked_at = 0.0

    @property
    def topics(self) -> list[str]:
        return list(self._publishers)

    def wait_for_subscriber(self) -> None:
        """Returns once an image has a subscriber, and the subscriptions have stopped changing."""
        images = [topic for topic in self._publishers if self._types[topic] in messages.COLOURS] or self.topics
        counts, changed_at, told = {}, time.monotonic(), False
        while True:
            now = {topic: publisher.get_subscription_count() for topic, publisher in self._publishers.items()}
            counts, changed_at = now, changed_at if now == counts else time.monotonic()
            if any(counts[topic] for topic in images) and time.monotonic() - changed_at > 0.7:
                return
            if not told and time.monotonic() - changed_at > 10:
                told = True
                log.warning("waiting for a subscriber to %s; --no-wait starts without one", " or ".join(images))
            time.sleep(0.05)

    def play(self, records: Iterable[Record], rate: float) -> None:
        origin: tuple[float, int] | None = None  # a moment, on the wall's clock and on the recording's
        ticked_ns = paced_ns = 0
        damaged: set[str] = set()
        for record in records:
            origin = origin or (time.monotonic(), record.received_ns)
            if abs(record.received_ns - paced_ns) >= PACE_NS:
                paced_ns = record.received_ns
                origin = origin[0] + self._yield_to_perception(), origin[1]
            due = origin[0] + (record.received_ns - origin[1]) / SECOND_NS / rate
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            elif early < -0.25:  # a burst would overrun the subscribers' queues
                origin = origin[0] - early, origin[1]
            if self._clock and abs(record.received_ns - ticked_ns) >= TICK_NS:
                ticked_ns = record.received_ns
                self._clock.publish(Clock(clock=fields.time(ticked_ns)))
            try:
                self._publishers[record.topic].publish(bytes(record.cdr()))
            except DamagedMessageError as error:
                if record.topic not in damaged:
                    damaged.add(record.topic)
                    log.warning("%s", error)

    def finish(self) -> None:
        """Returns once the subscribers have all that was published."""
        for publisher in self._publishers.values():
            publisher.wait_for_all_acked(Duration(seconds=5))
        for _ in range(2):  # the first answer is to a question from before the last messages
            self._yield_to_perception()
        self._asked = None

    def _yield_to_perception(self) -> float:
        """Waits for the answer to the last question and asks the next, so that playing and perceiving overlap."""
        started_at = time.monotonic()
        while self._catch_up.service_is_ready():
            ready = self._asked is None or (self._asked.done() and self._asked.result().success)
            if ready or time.monotonic() - self._asked_at > (0.2 if self._asked.done() else ASK_AGAIN):
                self._asked, self._asked_at = self._catch_up.call_async(Trigger.Request()), time.monotonic()
            if ready:
                break
            time.sleep(0.005)
        return time.monotonic() - started_at


def bag_player(node: Node, bag: Bag, clock: bool) -> Player:
    player = Player(node, {topic: channel.type for topic, channel in bag.channels.items() if bag.counts[topic]}, clock)
    if not player.topics:
        raise NodeError(f"{bag.path} holds no message that can be published")
    return player
