"""`egomem history`: shows when an object appeared, moved and went missing."""

import argparse
import json

from egomem_ros.cli.asking import add_source, reader
from egomem_ros.views.words import event_json, event_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", type=int, help="the object's id")
    add_source(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object for each event")


def run(args: argparse.Namespace) -> None:
    with reader(args) as source:
        events = source.history(args.id)
    if args.json:
        for event in events:
            print(json.dumps(event_json(event)))
    else:
        print(event_table(events))
