"""`egomem forget`: erases objects and the pictures that show them."""

import argparse

from egomem_ros.cli.asking import add_source, writer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", type=int, nargs="+", metavar="id", help="the objects' ids")
    add_source(parser)


def run(args: argparse.Namespace) -> None:
    with writer(args) as memory:
        for object_id in args.ids:
            print(f"object {memory.forget(object_id)} is erased")
