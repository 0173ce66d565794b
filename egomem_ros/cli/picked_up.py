"""`egomem picked-up`: says that an object is in a hand."""

import argparse

from egomem_ros.cli.asking import add_source, stamp_ns, writer
from egomem_ros.views import words


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", type=int, help="the object's id")
    parser.add_argument("--at", type=stamp_ns, metavar="TIME", help="since when (default: now)")
    add_source(parser)


def run(args: argparse.Namespace) -> None:
    with writer(args) as memory:
        print(words.picked_up(memory.picked_up(args.id, args.at)))
