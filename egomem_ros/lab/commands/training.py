"""The arguments that the `egomem train` commands share."""

import argparse
import os
from pathlib import Path

from safetensors.numpy import load_file, save

from egomem_ros.cli.extras import require
from egomem_ros.lab.errors import DataError
from egomem_ros.lab.sim.assets import Assets

LEAST_THINGS = 12


def add_count(parser: argparse.ArgumentParser, flag: str, default: int, meaning: str, least: int = 1) -> None:
    def whole_number(word: str) -> int:
        if int(word) < least:
            raise DataError(f"{flag} must be at least {least}")
        return int(word)

    parser.add_argument(flag, type=whole_number, default=default, metavar="N", help=f"{meaning} (default: {default})")


def _add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scans", type=Path, required=True, metavar="DIR", help="textured OBJ scans")
    parser.add_argument("--textures", type=Path, required=True, metavar="DIR", help="pictures of surfaces")
    parser.add_argument("--photos", type=Path, metavar="DIR", help="real photos, which help much on real pictures")
    add_count(parser, "--seed", 0, "of every random choice", least=0)


def add_things(parser: argparse.ArgumentParser, things: int) -> None:
    _add_data(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the safetensors file to write")
    add_count(parser, "--things", things, "how many to picture", LEAST_THINGS)


def add_image_training(parser: argparse.ArgumentParser, name: str, stills: int, steps: int) -> None:
    """For the networks that learn from whole pictures."""
    _add_data(parser)
    parser.add_argument("--out", type=Path, default=Path(f"{name}.safetensors"), help="default: %(default)s")
    parser.add_argument("--work", type=Path, default=Path(f"{name}-work"), help="keeps examples; default: %(default)s")
    add_count(parser, "--stills", stills, "pictures to render")
    add_count(parser, "--steps", steps, "of the fitting")
    add_count(parser, "--workers", len(os.sched_getaffinity(0)), "processes that render")


def checked_assets(args: argparse.Namespace, split: str = "train") -> Assets:
    require("mujoco")
    if not args.out.parent.is_dir() or args.out.is_dir():
        raise DataError(f"--out must name a file in a folder that exists, not {args.out}")
    return Assets.load(args.scans, args.textures, args.photos, split)


def record_command(weights: Path, name: str, args: argparse.Namespace) -> None:
    """Writes the seed and sizes of a training into the file that it made. Paths may be private, and stay out."""
    numbers = {flag: value for flag, value in vars(args).items() if type(value) is int and flag != "workers"}
    flags = " ".join(f"--{flag.replace('_', '-')} {value}" for flag, value in sorted(numbers.items()))
    weights.write_bytes(save(load_file(weights), {"command": f"egomem train {name} {flags}"}))
