"""`egomem changes`: what has appeared, moved or gone missing."""

import argparse
import json

from egomem_ros.cli.asking import add_source, reader, stamp_ns
from egomem_ros.views.words import change_json, change_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--since", type=stamp_ns, default=0, metavar="TIME", help="seconds, or 2026-05-01T14:30 (default: the start)"
    )
    add_source(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object for each change")


def run(args: argparse.Namespace) -> None:
    with reader(args) as source:
        changes = source.changes(args.since)
    for change in changes:
        print(json.dumps(change_json(change)) if args.json else change_line(change))
    if not (changes or args.json):
        print("no changes")
