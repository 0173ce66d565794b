"""`egomem train retrieval`: fits all that the matching of photos has learned."""

import argparse
from pathlib import Path

from safetensors.numpy import save

from egomem_ros.cli.options import add_settings, settings_from
from egomem_ros.lab.retrieval.errors import DataError
from egomem_ros.lab.retrieval.examples import collect
from egomem_ros.lab.retrieval.fitting import fit
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.views.words import table

LEAST_THINGS = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scans", type=Path, required=True, metavar="DIR", help="textured OBJ scans")
    parser.add_argument("--textures", type=Path, required=True, metavar="DIR", help="pictures of surfaces")
    parser.add_argument("--photos", type=Path, metavar="DIR", help="any real photos; they help real queries much")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the safetensors file to write")
    parser.add_argument("--things", type=int, default=960, help="how many to picture (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    add_settings(parser, "perception")


def run(args: argparse.Namespace) -> None:
    if args.things < LEAST_THINGS or args.seed < 0:
        raise DataError(f"--things must be at least {LEAST_THINGS}, and --seed at least 0")
    if not args.out.parent.is_dir() or args.out.is_dir():
        raise DataError(f"--out must name a file in a folder that exists, not {args.out}")
    assets = Assets.load(args.scans, args.textures, args.photos, "all")
    matcher, figures = fit(collect(assets, settings_from(args).perception, args.seed, args.things), args.seed)
    args.out.write_bytes(save(matcher.tensors()))
    rows = [[str(size), *(f"{share:.2f}" for share in shares.values())] for size, shares in figures.items()]
    print(table([["objects", "right one first", "found", "unseen refused"], *rows]))
