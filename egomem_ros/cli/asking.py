"""What the query commands share: they ask the live services, or a file with `--memory`."""

import argparse
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from egomem_ros import outputs
from egomem_ros.cli.options import add_memory_file, settings_from
from egomem_ros.cli.ros_arguments import needs_ros
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.records import SECOND_NS
from egomem_ros.store.catalogue import END_OF_TIME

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


def stamp_ns(text: str) -> int:
    """Reads a time: seconds on the camera's clock, or a date, which is local unless it has an offset."""
    if compact := re.fullmatch(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(\d{4}|\d{6})?", text.strip()):
        date = "-".join(compact.groups()[:3])
        raise argparse.ArgumentTypeError(f"{text} may be a date or seconds: write it like {date}T14:30, or {text}.0")
    with suppress(ArithmeticError, ValueError):
        return round(Decimal(text) * SECOND_NS) if abs(float(text)) < 1e18 else END_OF_TIME
    try:
        return round(datetime.fromisoformat(text.strip().replace("Z", "+00:00")).timestamp() * 1e6) * 1000
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither seconds nor a time like 2026-05-01T14:30") from None


def _client() -> "Client":
    with needs_ros(otherwise="give --memory FILE"):
        from egomem_ros.nodes.client import Client

        return Client()
