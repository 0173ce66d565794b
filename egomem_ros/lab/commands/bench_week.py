"""`egomem bench week`: a simulated week at home, scored day by day."""

import argparse
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from egomem_ros.cli.extras import require
from egomem_ros.cli.options import add_settings, add_workers, given_settings, settings_from
from egomem_ros.lab.commands.results import results_of
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.errors import SimulatorError
from egomem_ros.lab.week.benchmark import live_through


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weeks", type=Path, required=True, metavar="DIR", help="keeps what has been rendered")
    parser.add_argument("--scans", type=Path, required=True, metavar="DIR", help="textured OBJ scans")
    parser.add_argument("--textures", type=Path, required=True, metavar="DIR", help="pictures of surfaces")
    parser.add_argument("--photos", type=Path, metavar="DIR", help="photos to print on things (optional)")
    parser.add_argument("--things", type=int, default=300, help="default: %(default)s")
    parser.add_argument("--days", type=int, default=7, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0)
    add_workers(parser)
    add_settings(parser)


def run(args: argparse.Namespace) -> None:
    require("mujoco")
    from egomem_ros.lab.week.recording import lacking

    if not (6 <= args.things <= 350 and 1 <= args.days <= 49 and args.seed >= 0):
        raise SimulatorError("--things must be from 6 to 350, --days from 1 to 49, and --seed from 0")
    if "memory" in given_settings(args):
        raise SimulatorError("the week fills a temporary memory of its own, so it takes no --memory")
    settings, assets = settings_from(args), Assets.load(args.scans, args.textures, args.photos, "held-out")
    folder = args.weeks / f"{args.things}_things_{args.days}_days_seed_{args.seed}"
    jobs = lacking(folder, assets, args.seed, args.things, args.days)
    if len(results_of(jobs, args, "rendering")) < len(jobs):
        raise SimulatorError("the week could not be rendered")
    with tempfile.TemporaryDirectory(prefix="egomem-week-") as scratch:
        settings = replace(settings, memory=replace(settings.memory, memory=str(Path(scratch, "memory.db"))))
        for number, day in enumerate(live_through(folder, settings), 1):
            row = {"day": number, **asdict(day)}
            if number == 1:
                print("  ".join(f"{name:>5}" for name in row))
            print("  ".join(f"{round(value, 3):{max(len(name), 5)}}" for name, value in row.items()), flush=True)
