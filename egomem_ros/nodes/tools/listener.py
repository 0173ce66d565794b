"""Listens to the live graph for a few seconds, for `egomem probe`."""

import time
from collections.abc import Collection, Generator
from contextlib import ExitStack, closing, suppress
from queue import Empty, SimpleQueue

from egomem_ros.nodes.messages.fields import Message
from egomem_ros.nodes.ros import own_node
from egomem_ros.nodes.transport import graph
from egomem_ros.nodes.transport.inputs import SETTLING
from egomem_ros.nodes.transport.receiver import Receiver
from egomem_ros.sensors.messages import COLOURS, encoding_of

DISCOVERY = 4.0  # the most seconds spent on finding topics
SAMPLING = 1.5  # the most seconds spent on waiting for one message of each topic


class LiveSource:
    def __init__(self) -> None:
        self._resources = ExitStack()
        self._node = self._resources.enter_context(own_node("egomem_probe"))
        self.namespace: str = self._node.get_namespace()
        self._offers: dict[str, graph.Offer] = {}

    def __enter__(self) -> "LiveSource":
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def topics(self) -> dict[str, tuple[str, str]]:
        """Returns the type and the quality of service of each published topic, once they have stopped changing."""
        started_at = changed_at = time.monotonic()
        while (now := time.monotonic()) - started_at < DISCOVERY:
            offers = graph.offers(self._node)
            changed_at, self._offers = changed_at if offers == self._offers else now, offers
            if now - changed_at > SETTLING and any(offer.type in COLOURS for offer in offers.values()):
                break
            time.sleep(0.1)
        return {name: (offer.type, str(offer)) for name, offer in self._offers.items()}

    def encodings(self, names: Collection[str]) -> dict[str, str]:
        """Returns the encoding of each of these topics of pictures that soon sends one."""
        found: dict[str, str] = {}
        with closing(self.listen(names, SAMPLING if names else 0)) as heard:
            for topic, message in heard:
                found[topic] = encoding_of(message)
                if len(found) == len(names):
                    break
        return found

    def listen(self, names: Collection[str], seconds: float) -> Generator[tuple[str, Message], None, None]:
        """Yields the messages of some of those topics as they arrive."""
        graph.check_installed(names, self._offers)
        arrived: SimpleQueue[tuple[str, Message]] = SimpleQueue()
        subscriptions = graph.Subscriptions(Receiver(self._node), lambda topic, message: arrived.put((topic, message)))
        subscriptions.keep(names, self._offers)
        deadline = time.monotonic() + seconds
        try:
            while (left := deadline - time.monotonic()) > 0:
                with suppress(Empty):
                    yield arrived.get(timeout=left)
        finally:
            subscriptions.keep((), {})
