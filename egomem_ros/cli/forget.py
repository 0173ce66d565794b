"""`egomem forget`: erases objects, and blanks them out of the pictures of others."""

import argparse

from egomem_ros.cli.asking import add_source, writer
from egomem_ros.views.words import erased


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", type=int, nargs="+", metavar="id", help="the objects' ids")
    add_source(parser)


def run(args: argparse.Namespace) -> None:
    with writer(args) as memory:
        for object_id in args.ids:
            print(erased(memory.erase(object_id)), flush=True)
