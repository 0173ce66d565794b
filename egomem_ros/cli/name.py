"""`egomem name`: gives an object a name, by which it can be found and which keeps it from being dropped."""

import argparse

from egomem_ros.cli.asking import add_source, writer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", type=int, help="the object's id")
    parser.add_argument("name", nargs="+", help='its name; "" removes the name')
    add_source(parser)


def run(args: argparse.Namespace) -> None:
    name = " ".join(args.name).strip()
    with writer(args) as memory:
        object_id = memory.name(args.id, name)
    print(f"object {object_id} is now called {name}" if name else f"object {object_id} has no name now")
