"""What the commands that join the ROS graph share."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from egomem_ros.errors import EgomemError


def add_ros_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help="remappings and the like; put it last")


def ros_arguments(args: argparse.Namespace) -> list[str]:
    return ["egomem", "--ros-args", *args.ros_args]


@contextmanager
def needs_ros(otherwise: str = "use tools/in-ros") -> Iterator[None]:
    """Goes around the import of a module of `nodes`."""
    try:
        yield
    except ImportError as error:
        cause = str(error).partition(" (")[0]  # without the module's path
        raise EgomemError(f"ROS is not set up in this shell ({cause}); source the workspace, or {otherwise}") from None
