"""`egomem bench discovery`."""

import argparse
import json
from functools import partial
from pathlib import Path

from tqdm import tqdm

from egomem_ros import batch
from egomem_ros.cli.extras import require
from egomem_ros.cli.options import add_settings, add_workers, settings_from
from egomem_ros.lab.errors import DataError
from egomem_ros.lab.sim.assets import SPLITS, Assets

JOB = 48  # frames


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scans", type=Path, required=True, help="a folder of OBJ scans, each with its texture")
    parser.add_argument("--textures", type=Path, required=True, help="a folder of surface textures")
    parser.add_argument(
        "--split", choices=SPLITS, default="held-out", help="`all` for a folder that training never saw"
    )
    parser.add_argument("--frames", type=int, default=192, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0)
    add_workers(parser)
    add_settings(parser, "perception")


def run(args: argparse.Namespace) -> None:
    if args.frames < 1 or args.seed < 0:
        raise DataError("--frames must be at least 1, and --seed at least 0")
    require("mujoco")
    from egomem_ros.lab.discovery.benchmark import run_trial, summary

    assets = Assets.load(args.scans, args.textures, split=args.split)
    settings, trials = settings_from(args).perception, []
    jobs = {
        f"frames from {start}": partial(
            run_trial, assets, args.seed * 10**6 + start, min(JOB, args.frames - start), settings
        )
        for start in range(0, args.frames, JOB)
    }
    for outcome in tqdm(batch.spread(jobs, args.workers, args.ray), "batches", len(jobs), leave=False, disable=None):
        if outcome.error:
            raise DataError(f"{outcome.name}: {outcome.error}")
        trials.append(outcome.result)
    print(json.dumps({name: round(value, 3) for name, value in summary(trials).items()}, indent=2))
