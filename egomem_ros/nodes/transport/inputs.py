"""Finds a camera's topics in the live graph, and feeds them to an assembler."""

import dataclasses
import time

from egomem_ros.nodes.errors import NodeError
from egomem_ros.nodes.messages.fields import Message
from egomem_ros.nodes.transport import graph
from egomem_ros.nodes.transport.receiver import Receiver
from egomem_ros.sensors.assembler import Assembler
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.messages import IMAGES, encoding_of, stamp_of
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.topics import Inputs, choose_inputs, unidentified

SETTLING = 1.0  # seconds for which a choice must stand: topics are discovered one by one
SILENCE = 3.0  # seconds without an image before it is reported
_PICTURES = ("colour", "depth")
_TF_TOPICS = ("/tf", "/tf_static")


class LiveInputs:
    """Use it from the node's callbacks alone; any thread may read `assembler` and `arrivals`."""

    def __init__(
        self, receiver: Receiver, settings: SensorSettings, image_queue: int, defer_depth: bool = False
    ) -> None:
        self._node, self._settings, self._defer_depth = receiver.node, settings, defer_depth
        self._subscriptions = graph.Subscriptions(receiver, self._deliver, image_queue)
        self._samples = graph.Subscriptions(receiver, self._identify, 1)
        self._encodings: dict[str, str] = {}
        self._renamed = {name: self._node.resolve_topic_name(name) for name in _TF_TOPICS}
        self._used: dict[str, graph.Offer] = {}
        self._candidate: tuple[Inputs | str, float] = "", 0.0  # or why there is none, and since when
        self._trouble = "looking for a camera"
        self._image_at = self._active_at = time.monotonic()
        self.assembler: Assembler | None = None
        self.arrivals: dict[int, float] = {}  # when the last few images came, by stamp

    def refresh(self, recording: bool) -> None:
        """Follows the graph. While not recording it takes no images, but keeps up with TF."""
        offered = graph.offers(self._node)
        self._choose(offered)
        self._sample(offered)
        if self.assembler:
            roles = self.assembler.inputs.roles
            self._used = {name: offer for name, offer in (self._used | offered).items() if name in roles}
            self._subscriptions.keep((name for name in roles if recording or roles[name] not in _PICTURES), offered)
            if time.monotonic() - self._active_at > self._settings.max_wait + 1:
                self.assembler.flush()  # images wait by their stamps, which stand still once the camera stops

    def take_all(self) -> None:
        self._active_at = time.monotonic()
        self._subscriptions.take(images=False)
        self._subscriptions.take(images=True)

    def warnings(self) -> list[str]:
        if self.assembler is None:
            return [self._trouble]
        status = self.assembler.status()
        found = [finding.text for finding in status.findings]
        heard = [stream.topic for stream in status.streams if stream.count]
        if any(finding.blocking for finding in status.findings):
            found.append(f"messages have arrived on: {', '.join(heard) or 'no topic'}")
        elif time.monotonic() - self._image_at > SILENCE:
            return [f"{self.assembler.inputs.colour} has fallen silent"]
        return found + [self._trouble] * bool(self._trouble)

    def _choose(self, offered: dict[str, graph.Offer]) -> None:
        current = self.assembler and self.assembler.inputs
        known = self._used | offered if current and current.colour in offered else offered
        try:
            topics = graph.topics(known, self._encodings)
            inputs = choose_inputs(topics, self._settings, self._node.get_namespace())
            graph.check_installed(inputs.roles, offered)
        except (SensorError, NodeError) as error:
            self._propose(str(error))
            self._trouble = f"{error}; keeping to {current.colour}" if current else str(error)
            return
        inputs = dataclasses.replace(inputs, tf=self._rename(inputs.tf), tf_static=self._rename(inputs.tf_static))
        self._propose(inputs)
        if inputs != current and self._settled():
            self._subscriptions.keep((), offered)  # what was sent once must be received anew
            self.assembler = Assembler(self._settings, inputs, self.assembler, self._defer_depth)
            listed = ", ".join(f"{role} from {name}" for name, role in inputs.roles.items() if name in offered)
            self._node.get_logger().info(f"taking {listed}")
        self._trouble = "" if self.assembler else "looking for a camera"

    def _propose(self, choice: Inputs | str) -> None:
        if choice != self._candidate[0]:
            self._candidate = choice, time.monotonic()

    def _settled(self) -> bool:
        return time.monotonic() - self._candidate[1] >= SETTLING

    def _sample(self, offered: dict[str, graph.Offer]) -> None:
        """Takes one message of each topic that may be depth under another name.

        Not before the choice has settled, as a player takes any subscriber for the sign to begin.
        """
        taken = self.assembler.inputs.roles if self.assembler else {}
        doubtful = set(unidentified(graph.topics(offered, self._encodings))) - set(taken)
        settled_by_hand = self._settings.colour_topic and self._settings.depth_topic
        if self._settled() and not settled_by_hand:
            self._samples.keep((name for name in doubtful if offered[name].type in IMAGES), offered)

    def _identify(self, topic: str, message: Message) -> None:
        self._encodings[topic] = encoding_of(message) or "unknown"

    def _rename(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(self._renamed.get(name, name) for name in names)

    def _deliver(self, topic: str, message: Message) -> None:
        assert self.assembler
        if self.assembler.inputs.roles[topic] in _PICTURES and topic not in self._encodings:
            self._identify(topic, message)
        if topic == self.assembler.inputs.colour:
            self._image_at = self._active_at = self.arrivals[stamp_of(message)] = time.monotonic()
            if len(self.arrivals) > 300:
                del self.arrivals[next(iter(self.arrivals))]
        self.assembler.add(topic, message)
