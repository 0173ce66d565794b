"""Looks at the topics of the live graph, and subscribes in whatever way their publishers offer."""

import importlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from egomem_ros.nodes.errors import NodeError
from egomem_ros.nodes.messages.fields import Message
from egomem_ros.nodes.transport.names import is_ours
from egomem_ros.nodes.transport.receiver import Receiver
from egomem_ros.sensors.messages import CAMERA_INFO, PACKETS, PATH, PICTURES, TF
from egomem_ros.sensors.topics import Topic

_SENT_ONCE = (CAMERA_INFO, PATH, TF)  # types whose last message may be long past and still hold


@dataclass(frozen=True)
class Offer:
    """What the publishers of one topic have in common."""

    type: str
    reliable: bool
    latched: frozenset[bool]  # both values, where they differ

    def __str__(self) -> str:
        return ("reliable" if self.reliable else "best effort") + (", transient local" if any(self.latched) else "")


def offers(node: Node) -> dict[str, Offer]:
    """Returns the topics that have a publisher."""
    found = {}
    for name, _ in node.get_topic_names_and_types():
        if publishers := node.get_publishers_info_by_topic(name):
            profiles = [publisher.qos_profile for publisher in publishers]
            found[name] = Offer(
                publishers[0].topic_type,
                all(profile.reliability == ReliabilityPolicy.RELIABLE for profile in profiles),
                frozenset(profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for profile in profiles),
            )
    return found


def topics(offered: dict[str, Offer], encodings: Mapping[str, str] | None = None) -> list[Topic]:
    """Leaves out what no input can be, so that a list of the topics shows the user's own."""
    chatter = ("rcl_interfaces/", "lifecycle_msgs/", "diagnostic_msgs/")
    return [
        Topic(name, offer.type, (encodings or {}).get(name, ""))
        for name, offer in offered.items()
        if not (is_ours(name) or offer.type.startswith(chatter))
    ]


def check_installed(names: Iterable[str], offered: dict[str, Offer]) -> None:
    """Raises NodeError for a topic that cannot be subscribed to."""
    for name in offered.keys() & set(names):
        try:
            message_class(offered[name].type)
        except (ImportError, AttributeError):
            raise NodeError(f"{name} is a {offered[name].type}; install that package on this host") from None


def message_class(type_name: str) -> Any:
    package, _, name = type_name.rpartition("/")
    return getattr(importlib.import_module(package.replace("/", ".")), name)


class Subscriptions:
    """Hands the messages of some topics to `deliver(topic, message)`, one at a time, on the receiver's thread."""

    def __init__(self, receiver: Receiver, deliver: Callable[[str, Message], None], image_queue: int = 5) -> None:
        self._receiver, self._deliver, self._image_queue = receiver, deliver, image_queue
        self._open: dict[str, tuple[Offer, list[Any]]] = {}

    def keep(self, names: Iterable[str], offered: dict[str, Offer]) -> None:
        """Subscribes to these topics and to no others. A topic whose publisher has left is kept, for its return."""
        wanted = set(names)
        for name, (offer, subscriptions) in list(self._open.items()):
            if name not in wanted or offered.get(name, offer) != offer:
                del self._open[name]
                for subscription in subscriptions:
                    self._receiver.unsubscribe(subscription)
        # Images come last, so that a player that waits for their subscriber finds all the others there too.
        for name in sorted(
            wanted & offered.keys() - self._open.keys(), key=lambda name: offered[name].type in PICTURES
        ):
            offer, callback = offered[name], partial(self._on_message, name, offered[name].type in PICTURES)
            subscribe = partial(self._receiver.subscribe, message_class(offer.type), name, callback)
            self._open[name] = offer, list(map(subscribe, self._profiles(offer)))

    def take(self, *, images: bool) -> None:
        """Delivers all the images that have arrived, or all the other messages."""
        for offer, subscriptions in list(self._open.values()):
            for subscription in subscriptions if (offer.type in PICTURES) == images else ():
                while self._receiver.take(subscription):
                    pass

    def _on_message(self, name: str, is_image: bool, message: Message) -> None:
        self._deliver(name, message)
        # The receiver takes one message of each topic in turn, so under load a fast TF would fall behind the images.
        if is_image:
            self.take(images=False)

    def _profiles(self, offer: Offer) -> Iterator[QoSProfile]:
        # Best effort loses most large images, but a reliable subscriber gets nothing from a best-effort publisher.
        reliability = ReliabilityPolicy.RELIABLE if offer.reliable else ReliabilityPolicy.BEST_EFFORT
        droppable = offer.type in PICTURES and offer.type not in PACKETS  # a lost packet spoils those after it
        depth = self._image_queue if droppable else 2 if offer.type == PATH else 1000
        for latched in offer.latched if offer.type in _SENT_ONCE else (False,):
            durability = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
            yield QoSProfile(depth=depth, reliability=reliability, durability=durability)
