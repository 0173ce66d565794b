"""`egomem list`: lists the remembered objects, the last seen first."""

import argparse
import json

from egomem_ros.cli.asking import add_labelling, add_source, fill_labels, reader
from egomem_ros.errors import EgomemError
from egomem_ros.views.words import match_json, match_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_labelling(parser)
    parser.add_argument("--max-results", type=int, help="list no more than this many (default: all)")
    parser.add_argument("--ignored", action="store_true", help="list the ignored objects, and no others")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each object")


def run(args: argparse.Namespace) -> None:
    if args.max_results is not None and args.max_results < 1:
        raise EgomemError("--max-results must be 1 or more")
    with reader(args) as source:
        fill_labels(source)
        objects = source.objects(limit=args.max_results, ignored=args.ignored)
    if args.json:
        for match in objects:
            print(
                json.dumps(
                    {
                        key: value
                        for key, value in match_json(match).items()
                        if key not in ("score", "certainty", "track", "sentence")
                    }
                )
            )
    else:
        print(match_table(objects, scores=False) if objects else "none" if args.ignored else "no objects yet")
