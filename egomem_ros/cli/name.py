"""`egomem name`: gives an object a name, by which it can be found and which keeps it from being dropped."""

import argparse

from egomem_ros.cli.asking import add_source, writer
from egomem_ros.views.words import named


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", type=int, help="the object's id")
    parser.add_argument("name", nargs="+", help='its name; "" removes the name')
    add_source(parser)


def run(args: argparse.Namespace) -> None:
    name = " ".join(args.name).strip()
    with writer(args) as memory:
        object_id = memory.name(args.id, name)
    print(named(object_id, name))
