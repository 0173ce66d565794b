"""`egomem bench text`."""

import argparse
import json
from pathlib import Path

from egomem_ros.cli.extras import require
from egomem_ros.cli.options import add_settings, settings_from
from egomem_ros.lab.commands.training import add_count
from egomem_ros.lab.sim.assets import Assets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scans", type=Path, required=True, metavar="DIR", help="from `egomem import scans`")
    parser.add_argument("--textures", type=Path, required=True, metavar="DIR", help="pictures of surfaces")
    add_count(parser, "--seed", 0, "of every random choice", least=0)
    add_settings(parser, "memory")


def run(args: argparse.Namespace) -> None:
    require("mujoco")
    require("sklearn")
    assets = Assets.load(args.scans, args.textures, None, "all")

    from egomem_ros.lab.retrieval.described_things import described_things
    from egomem_ros.lab.retrieval.text_benchmark import measure

    things = [thing for thing in described_things(assets, args.seed) if thing.pictures]
    print(json.dumps(measure(things, settings_from(args), args.seed), indent=2))
