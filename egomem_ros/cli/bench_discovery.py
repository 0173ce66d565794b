"""`egomem bench discovery`."""

import argparse
import json
from pathlib import Path

from egomem_ros.cli.options import add_settings, settings_from
from egomem_ros.lab.discovery.benchmark import cluttered_frames, measure
from egomem_ros.lab.discovery.errors import TrainingError
from egomem_ros.lab.sim.assets import SPLITS, Assets
from egomem_ros.perception.discovery import OpenWorldDiscoverer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scans", type=Path, required=True, help="a folder of OBJ scans, each with its texture")
    parser.add_argument("--textures", type=Path, required=True, help="a folder of surface textures")
    parser.add_argument(
        "--split", choices=SPLITS, default="held-out", help="`all` for a folder that training never saw"
    )
    parser.add_argument("--frames", type=int, default=96, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0)
    add_settings(parser, "perception")


def run(args: argparse.Namespace) -> None:
    if args.frames < 1 or args.seed < 0:
        raise TrainingError("--frames must be at least 1, and --seed at least 0")
    assets = Assets.load(args.scans, args.textures, split=args.split)
    discoverer = OpenWorldDiscoverer(settings_from(args).perception)
    figures = measure(discoverer, list(cluttered_frames(assets, args.seed, args.frames)))
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}, indent=2))
