"""Starts ROS and serves a node's callbacks, for as long as a `with` block lasts."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import rclpy
from rclpy.context import Context
from rclpy.exceptions import InvalidNamespaceException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from egomem_ros.nodes.errors import NodeError


@contextmanager
def ros(arguments: Sequence[str] = ()) -> Iterator[Context]:
    """A context apart from any that the program has. rclpy's signal handlers would cut the nodes off in mid-work."""
    context = Context()
    try:
        rclpy.init(args=list(arguments), context=context, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise NodeError(f"cannot start ROS: {' '.join(str(error).split())}") from None
    try:
        yield context
    finally:
        context.try_shutdown()


@contextmanager
def spinning(node: Node, on_error: Callable[[Exception], object] = logging.exception) -> Iterator[Node]:
    """Serves a node's callbacks on a thread of its own."""
    executor, stopped = SingleThreadedExecutor(context=node.context), threading.Event()
    executor.add_node(node)

    def spin() -> None:
        while not stopped.is_set():
            try:
                executor.spin_once()
            except Exception as error:  # a bad message or request must not take the node down
                on_error(error)

    thread = threading.Thread(target=spin, name=f"{node.get_name()} callbacks", daemon=True)
    thread.start()
    try:
        yield node
    finally:
        executor.create_task(stopped.set)
        thread.join()
        executor.shutdown()


def shell_namespace() -> str:
    """The namespace of the commands. ROS 2 itself does not read this variable."""
    return "/" + os.environ.get("ROS_NAMESPACE", "").strip("/")


@contextmanager
def own_node(name: str, namespace: str | None = None, arguments: Sequence[str] = ()) -> Iterator[Node]:
    """A plain node for a command. Its namespace is, unless given, the variable ROS_NAMESPACE."""
    with ros(arguments) as context:
        namespace = shell_namespace() if namespace is None else namespace
        try:
            node = Node(
                f"{name}_{os.getpid()}",
                namespace=f"/{namespace.strip('/')}",
                context=context,
                start_parameter_services=False,
            )
        except InvalidNamespaceException:
            raise NodeError(f"{namespace!r} is not a valid namespace") from None
        try:
            yield node
        finally:
            node.destroy_node()
