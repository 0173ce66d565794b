"""What the query commands share: they ask the live services, or a file with `--memory`."""

import argparse
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from egomem_ros.cli.options import add_config, settings_from
from egomem_ros.cli.ros_arguments import needs_ros
from egomem_ros.errors import EgomemError
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory

if TYPE_CHECKING:
    from egomem_ros.nodes.client import Client


def add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--memory", metavar="FILE", default=argparse.SUPPRESS, help="use this file, not the services")
    add_config(parser)


@contextmanager
def reader(args: argparse.Namespace) -> Iterator["Finder | Client"]:
    with closing(Finder(settings_from(args)) if "memory" in args else _client()) as source:
        yield source


@contextmanager
def writer(args: argparse.Namespace) -> Iterator["Memory | Client"]:
    with closing(Memory(settings_from(args), create=False) if "memory" in args else _client()) as source:
        yield source


def spare_memory(output: Path, args: argparse.Namespace) -> None:
    """Refuses an output that would overwrite the memory itself."""
    if output.resolve() == settings_from(args).memory.path.resolve():
        raise EgomemError(f"{output} is the memory; name another file to write")


def _client() -> "Client":
    with needs_ros(otherwise="give --memory FILE"):
        from egomem_ros.nodes.client import Client

        return Client()
