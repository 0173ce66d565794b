"""Starts the installed nodes as processes on this machine alone, for the demo, the benchmarks and the tests."""

import json
import os
import secrets
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ament_index_python.packages import get_package_prefix

from egomem_ros.nodes.errors import NodeError
from egomem_ros.nodes.launching import STAGES, plan
from egomem_ros.nodes.tools.monitor import ERROR, Monitor

LOOPBACK_PROFILE = Path(__file__).parents[2] / "config" / "fastdds_loopback.xml"

Value = TypeVar("Value")


def keep_to_this_machine() -> None:
    """Call it before ROS starts. By default DDS announces itself to the whole network."""
    os.environ.update(
        ROS_DOMAIN_ID=str(20 + os.getpid() % 80),
        FASTRTPS_DEFAULT_PROFILES_FILE=str(LOOPBACK_PROFILE),
    )
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    else:
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


def private_namespace() -> str:
    return f"/local_{secrets.token_hex(4)}"


def executable(name: str) -> str:
    return str(Path(get_package_prefix("egomem_ros")) / "lib" / "egomem_ros" / name)


class Processes:
    """Processes that end with the `with` block, as by Ctrl-C. Their output is kept."""

    def __init__(self) -> None:
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        self._folder = tempfile.TemporaryDirectory(prefix="egomem-")

    def __enter__(self) -> "Processes":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._folder.cleanup()

    def launch(self, prefix: Sequence[str] = (), remappings: Sequence[str] = (), **arguments: object) -> None:
        """Starts what `ros2 launch egomem_ros egomem.launch.py` would with these arguments."""
        for node in plan({name: str(value) for name, value in arguments.items()}):
            rules = [f"__node:={node['name']}", f"__ns:=/{(node['namespace'] or '').strip('/')}", *remappings]
            options = [("-r", rule) for rule in rules]
            options += [("-p", f"{name}:={json.dumps(value)}") for name, value in node["parameters"].items()]
            words = (word for option in options for word in option)
            self.start(node["name"], [*prefix, executable(node["executable"]), "--ros-args", *words])

    def start(self, name: str, command: Sequence[Any]) -> None:
        with (Path(self._folder.name) / name).open("ab") as log:
            self.running[name] = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, env=os.environ | {"ROS_LOG_DIR": self._folder.name}
            )

    def output(self, name: str) -> str:
        return (Path(self._folder.name) / name).read_text()

    def stop(self, *names: str, number: int = signal.SIGINT) -> dict[str, int]:
        """Signals some processes or all, at once, and returns their exit statuses."""
        stopping = {name: self.running.pop(name) for name in names or list(self.running)}
        for process in stopping.values():
            process.send_signal(number)
        for process in stopping.values():
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()
        return {name: process.wait() for name, process in stopping.items()}

    def wait_until(self, condition: Callable[[], Value | None], what: str, seconds: float = 180) -> Value:
        """Returns the first true value of a condition. It gives up, with all output, if a process fails."""
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            if time.monotonic() > deadline or any(process.poll() for process in self.running.values()):
                outputs = "".join(self.output(name) for name in self.running)
                raise NodeError(f"gave up waiting for {what}. The nodes said:\n{outputs}")
            time.sleep(0.05)
        return value


def settle(processes: Processes, monitor: Monitor, *names: str) -> None:
    """Returns once the nodes are joined up, and all that perception has made so far can be asked for.

    `names` lists the nodes in the order in which data flows, if they are not the usual three.
    """

    def at_rest(name: str) -> bool:
        report = monitor[name]
        if failed := [other.message for other in monitor.reports.copy().values() if other.level == ERROR]:
            raise NodeError(failed[0])
        return report.values.get("connected") == "True" and report.values.get("waiting", "0") == "0"

    for name in names or [f"{stage}_node" for stage in STAGES]:
        monitor.reports.pop(name, None)
        processes.wait_until(partial(at_rest, name), f"{name} to come to rest", 900)
