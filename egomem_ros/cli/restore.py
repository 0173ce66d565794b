"""`egomem restore`: puts a backup in the memory's place."""

import argparse
from pathlib import Path

from egomem_ros.cli.options import add_memory_file, settings_from
from egomem_ros.store.backups import restore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("copy", type=Path, help="a file from `egomem backup`")
    add_memory_file(parser)


def run(args: argparse.Namespace) -> None:
    memory = settings_from(args).memory.path
    kept = restore(args.copy, memory)
    print(f"restored {memory} from {args.copy}" + (f"; the memory that was there is now {kept}" if kept else ""))
