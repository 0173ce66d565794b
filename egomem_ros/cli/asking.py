"""What the query commands share: they ask the live services, or a file with `--memory`."""

import argparse
import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from egomem_ros import outputs
from egomem_ros.cli.options import add_memory_file, settings_from
from egomem_ros.cli.ros_arguments import needs_ros
from egomem_ros.errors import EgomemError
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.settings import SettingsError
from egomem_ros.store.errors import QueryError
from egomem_ros.times import read_time

if TYPE_CHECKING:
    from egomem_ros.nodes.client import Client

TELL_EVERY = 10  # seconds between reports of progress

log = logging.getLogger(__name__)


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


def add_labelling(parser: argparse.ArgumentParser) -> None:
    for flag, value, meaning in (
        ("--text-model", "MODEL", "the SigLIP model that labels a file's objects and searches by text, or `none`"),
        ("--vocabulary", "FILE", "more kinds of things, one a line"),
    ):
        parser.add_argument(flag, metavar=value, default=argparse.SUPPRESS, help=meaning)


def fill_labels(source: "Finder | Client") -> None:
    """Waits for a file's missing labels; a node makes its own. Without the text model, the command goes on."""
    told = time.monotonic() - TELL_EVERY + 2
    try:
        while isinstance(source, Finder) and (left := source.fill_labels()):
            if time.monotonic() - told > TELL_EVERY:
                told = time.monotonic()
                log.warning("labelling %d objects, which --text-model none skips; a first run downloads a model", left)
            time.sleep(0.25)
    except SettingsError:
        raise
    except EgomemError as error:
        log.warning("some objects have no label: %s", error)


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
