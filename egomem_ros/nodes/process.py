"""Runs nodes in this process until Ctrl-C, and then stops them in an order that loses nothing."""

import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from rclpy.logging import get_logger

from egomem_ros.allocator import keep_freed_memory
from egomem_ros.errors import EgomemError
from egomem_ros.nodes.parameters import Flags
from egomem_ros.nodes.ros import ros, spinning
from egomem_ros.nodes.stage import Stage

MAX_RETRY_GAP = 60  # seconds between attempts to configure a node


def main(kind: type[Stage]) -> int:
    """Runs one node. If a model or the memory cannot be opened, it stays up, says why, and keeps trying."""
    try:
        with hosted([kind], {}, sys.argv) as (stage,):
            gap = 1
            while stage.settings.nodes.autostart and not stage.start():
                time.sleep(gap := min(2 * gap, MAX_RETRY_GAP))
            threading.Event().wait()
    except EgomemError as error:
        get_logger(kind.NAME).error(str(error))
        return 1
    return 0


def run_all(kinds: Sequence[type[Stage]], flags: Flags, ros_arguments: Sequence[str]) -> None:
    """Runs several nodes, given in the order in which data flows, and exits if one cannot start."""
    with hosted(kinds, flags, ros_arguments) as stages:
        for stage in stages:
            if stage.settings.nodes.autostart and not stage.start():
                raise SystemExit(1)  # the node has logged the cause
        threading.Event().wait()


@contextmanager
def hosted(kinds: Sequence[type[Stage]], flags: Flags, arguments: Sequence[str]) -> Iterator[list[Stage]]:
    keep_freed_memory()
    sys.setswitchinterval(0.001)  # a callback would wait 5 ms for the interpreter, each time that it has let it go
    logging.getLogger("egomem_ros").addHandler(_RosLog())
    logging.getLogger("egomem_ros").propagate = False
    stages: list[Stage] = []
    with suppress(KeyboardInterrupt), ros(arguments) as context, ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, _interrupt_once)
        for kind in reversed(kinds):  # so that the first stage is the first to stop
            stages.insert(0, stage := kind(context, flags))
            stack.callback(stage.destroy_node)
            stack.enter_context(spinning(stage, stage.complain))
            stack.callback(stage.drain)
        gc.freeze()  # a full collection would walk the imported libraries, and hold up a frame for tens of ms
        yield stages
    if any(stage.opening for stage in stages):
        os._exit(0)  # a download cannot be interrupted, and Python would wait for it


def _interrupt_once(*_: object) -> None:
    # Under `ros2 launch`, one Ctrl-C can arrive twice.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


class _RosLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        get_logger("egomem").warning(record.getMessage())
