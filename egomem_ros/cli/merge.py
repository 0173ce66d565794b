"""`egomem merge`: says that two objects are one thing."""

import argparse

from egomem_ros.cli.asking import add_source, writer
from egomem_ros.views import words


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", type=int, nargs=2, metavar="id", help="the two objects' ids")
    add_source(parser)


def run(args: argparse.Namespace) -> None:
    with writer(args) as memory:
        print(words.merged(memory.merge(*args.ids), *args.ids))
