"""`egomem bench people`."""

import argparse
import json
from pathlib import Path

from tqdm import tqdm

from egomem_ros.cli.options import add_settings, settings_from
from egomem_ros.lab.commands.training import add_count
from egomem_ros.lab.people.benchmark import coco_photos, measure
from egomem_ros.networks.discovery import PEOPLE_WEIGHTS
from egomem_ros.networks.people import PeopleFinder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--photos", type=Path, required=True, metavar="DIR", help="such as COCO's val2017")
    parser.add_argument("--instances", type=Path, required=True, metavar="JSON", help="outlines, in COCO's format")
    parser.add_argument("--keypoints", type=Path, metavar="JSON", help="COCO's key points, to count faces and wrists")
    parser.add_argument("--weights", type=Path, default=PEOPLE_WEIGHTS, metavar="FILE", help="other weights")
    add_count(parser, "--count", 5000, "the most photos")
    add_settings(parser, "perception")


def run(args: argparse.Namespace) -> None:
    photos = coco_photos(args.photos, args.instances, args.keypoints)[: args.count]
    finder = PeopleFinder(settings_from(args).perception, args.weights)
    print(json.dumps(measure(finder, tqdm(photos, "photos", leave=False, disable=None)), indent=2))
