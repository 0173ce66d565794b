"""`egomem part`: says that an object was taken for another thing in one of its places."""

import argparse

from egomem_ros.cli.asking import add_source, stamp_ns, writer
from egomem_ros.views import words


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", type=int, help="the object's id; one that was merged into another undoes that")
    parser.add_argument(
        "--at", type=stamp_ns, metavar="TIME", help="when it was seen there (default: in its last place)"
    )
    add_source(parser)


def run(args: argparse.Namespace) -> None:
    with writer(args) as memory:
        print(words.parted(memory.part(args.id, args.at)))
