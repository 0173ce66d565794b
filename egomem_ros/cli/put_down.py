"""`egomem put-down`: says where an object has been put."""

import argparse

import numpy as np

from egomem_ros.cli.asking import add_source, stamp_ns, writer
from egomem_ros.views import words


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", type=int, help="the object's id")
    for axis in "xyz":
        parser.add_argument(axis, type=float, help="of its centre, in the current map")
    parser.add_argument("--at", type=stamp_ns, metavar="TIME", help="when (default: now)")
    add_source(parser)


def run(args: argparse.Namespace) -> None:
    position = np.array([args.x, args.y, args.z])
    with writer(args) as memory:
        print(words.put_down(memory.put_down(args.id, position, args.at), position))
