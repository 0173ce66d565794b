"""What `egomem train fingerprint` and `egomem train retrieval` both take."""

import argparse
from pathlib import Path

from egomem_ros.lab.retrieval.errors import DataError
from egomem_ros.lab.sim.assets import Assets

LEAST_THINGS = 12


def add_things(parser: argparse.ArgumentParser, things: int) -> None:
    parser.add_argument("--scans", type=Path, required=True, metavar="DIR", help="textured OBJ scans")
    parser.add_argument("--textures", type=Path, required=True, metavar="DIR", help="pictures of surfaces")
    parser.add_argument("--photos", type=Path, metavar="DIR", help="any real photos; they help real queries much")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the safetensors file to write")
    parser.add_argument("--things", type=int, default=things, help="how many to picture (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)


def assets_from(args: argparse.Namespace) -> Assets:
    if args.things < LEAST_THINGS or args.seed < 0:
        raise DataError(f"--things must be at least {LEAST_THINGS}, and --seed at least 0")
    if not args.out.parent.is_dir() or args.out.is_dir():
        raise DataError(f"--out must name a file in a folder that exists, not {args.out}")
    return Assets.load(args.scans, args.textures, args.photos, "all")
