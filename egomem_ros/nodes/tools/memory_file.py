"""Finds the file that the running memory node writes."""

import socket
import time
from pathlib import Path

from rclpy.node import Node

from egomem_ros.nodes.errors import NodeError
from egomem_ros.nodes.tools.monitor import Monitor

PATIENCE = 8.0  # seconds; the node reports once a second


def memory_file(node: Node) -> Path:
    """Takes a spinning node in the memory node's namespace. Raises NodeError unless the file is on this host."""
    monitor, deadline = Monitor(node), time.monotonic() + PATIENCE
    while not (told := next((each.values for each in monitor.reports.copy().values() if "file" in each.values), None)):
        if time.monotonic() > deadline:
            raise NodeError(
                f"no memory node is ready in {node.get_namespace()}; start the nodes, or give --memory FILE"
            )
        time.sleep(0.05)
    if told["host"] != socket.gethostname():
        raise NodeError(f"the memory is on the host {told['host']}; run this there")
    return Path(told["file"])
