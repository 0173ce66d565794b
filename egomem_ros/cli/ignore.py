"""`egomem ignore`: leaves junk out of answers, lists and topics, and erases nothing."""

import argparse

from egomem_ros.cli.asking import add_source, writer
from egomem_ros.views import words


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", type=int, nargs="+", metavar="id", help="the objects' ids")
    parser.add_argument("--undo", action="store_true", help="heed them again")
    add_source(parser)


def run(args: argparse.Namespace) -> None:
    with writer(args) as memory:
        for object_id in args.ids:
            print(words.ignored(memory.ignore(object_id, args.undo), args.undo), flush=True)
