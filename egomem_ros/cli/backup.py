"""`egomem backup`: copies the memory, also while it is being written."""

import argparse
from pathlib import Path

from egomem_ros.cli.options import add_memory_file, settings_from
from egomem_ros.store.backups import back_up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("copy", type=Path, help="the file to write")
    add_memory_file(parser)


def run(args: argparse.Namespace) -> None:
    memory = settings_from(args).memory.path
    back_up(memory, args.copy)
    print(f"copied {memory} to {args.copy}")
