"""Serves busy topics on a thread of their own.

For each message, rclpy's executor gathers all of a node's services, timers and subscriptions anew. At a camera's rate
that would take a third of the nodes' time.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.exceptions import InvalidHandle
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile

from egomem_ros.nodes.messages.fields import Message

WAIT_NS = 100_000_000  # after which the thread notices new subscriptions, or that its node has gone

Subscription = Any


class _NotForTheExecutor(CallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


class Receiver:
    """Any thread may call it, and callbacks run one at a time. The thread ends with the last subscription."""

    def __init__(self, node: Node, on_error: Callable[[Exception], object] = logging.exception) -> None:
        self.node, self._on_error, self._group = node, on_error, _NotForTheExecutor()
        self._subscriptions: list[Subscription] = []
        self._turn = threading.RLock()  # held during a callback
        # A lock of its own, since a thread may subscribe while a callback waits for that thread.
        self._listing, self._serving = threading.Lock(), False

    def subscribe(
        self, kind: Message, topic: str, callback: Callable[[Message], None], quality: QoSProfile | int
    ) -> Subscription:
        subscription = self.node.create_subscription(kind, topic, callback, quality, callback_group=self._group)
        with self._listing:
            self._subscriptions.append(subscription)
            if not self._serving:
                self._serving = True
                threading.Thread(target=self._serve, name=f"{self.node.get_name()} receiver").start()
        return subscription

    def unsubscribe(self, subscription: Subscription) -> None:
        """Its callback is not called after this has returned."""
        with self._turn, self._listing:
            self._subscriptions.remove(subscription)
            self.node.destroy_subscription(subscription)

    def take(self, subscription: Subscription) -> bool:
        """Hands one message to the callback, and says whether there was one."""
        with self._turn:
            if subscription not in self._subscriptions:
                return False
            with subscription.handle:
                taken = subscription.handle.take_message(subscription.msg_type, False)
            if taken:
                subscription.callback(taken[0])
            return bool(taken)

    def _serve(self) -> None:
        while subscriptions := self._alive():
            try:
                with suppress(InvalidHandle):  # it has just been destroyed
                    for subscription in self._wait(subscriptions):
                        self.take(subscription)
            except Exception as error:  # a bad message must not take the node down
                if self.node.context.ok():
                    self._on_error(error)

    def _alive(self) -> list[Subscription]:
        with self._listing:
            known = set(self.node.subscriptions) if self.node.context.ok() else set()
            alive = [each for each in self._subscriptions if each in known]
            self._serving = bool(alive)
            return alive

    def _wait(self, subscriptions: list[Subscription]) -> list[Subscription]:
        """Returns those that have a message. This is what `rclpy.wait_for_message` does for one."""
        with ExitStack() as stack:
            context = self.node.context.handle
            wait_set = rclpy_implementation.WaitSet(len(subscriptions), 0, 0, 0, 0, 0, context)
            for subscription in subscriptions:
                stack.enter_context(subscription.handle)
                wait_set.add_subscription(subscription.handle)
            wait_set.wait(WAIT_NS)
            ready = wait_set.get_ready_entities("subscription")
            return [each for each in subscriptions if each.handle.pointer in ready]
