"""What the query commands share: they ask the live services, or a file with `--memory`."""

import argparse
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from egomem_ros import outputs
from egomem_ros.cli.options import add_memory_file, settings_from
from egomem_ros.cli.ros_arguments import needs_ros
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.store.errors import QueryError
from egomem_ros.times import read_time

if TYPE_CHECKING:
    from egomem_ros.nodes.client import Client


def add_source(parser: argparse.ArgumentParser) -> None:
    add_memory_file(parser, "use this file, not the services")


@contextmanager
def reader(args: argparse.Namespace) -> Iterator["Finder | Client"]:
    with closing(Finder(settings_from(args)) if "memory" in args else _client()) as source:
        yield source


@contextmanager
def writer(args: argparse.Namespace) -> Iterator["Memory | Client"]:
    with closing(Memory(settings_from(args), create=False) if "memory" in args else _client()) as source:
        yield source


def spare_memory(output: Path, args: argparse.Namespace) -> None:
    outputs.spare_memory(output, settings_from(args).memory.path)


def read_file(photo: str) -> bytes:
    """Returns a photo's bytes; of one that is too large, enough to be refused."""
    from egomem_ros.sensors.images import MAX_PHOTO_BYTES

    with Path(photo).open("rb") as file:
        return file.read(MAX_PHOTO_BYTES + 1)


def stamp_ns(text: str) -> int:
    try:
        return read_time(text)
    except QueryError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _client() -> "Client":
    with needs_ros(otherwise="give --memory FILE"):
        from egomem_ros.nodes.client import Client

        return Client()
