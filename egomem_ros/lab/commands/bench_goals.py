"""`egomem bench goals`: whether the goals of simulated walks are within reach, on free floor and with a clear view."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from egomem_ros.cli.extras import require
from egomem_ros.cli.options import add_settings, add_workers, settings_from
from egomem_ros.lab.commands.results import results_of
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.errors import SimulatorError
from egomem_ros.views.words import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scans", type=Path, required=True, metavar="DIR", help="textured OBJ scans")
    parser.add_argument("--textures", type=Path, required=True, metavar="DIR", help="pictures of surfaces")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4], help="one room each")
    parser.add_argument("--seconds", type=float, default=40.0, help="of each walk (default: %(default)s)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps the walks' memories for another run")
    add_workers(parser)
    add_settings(parser)


def run(args: argparse.Namespace) -> int:
    require("mujoco")
    from egomem_ros.lab.goals import judge

    if min(args.seeds) < 0 or not 1 <= args.seconds <= 3600:
        raise SimulatorError("--seeds must be from 0, and --seconds from 1 to 3600")
    settings, assets = settings_from(args), Assets.load(args.scans, args.textures, None, "held-out")
    with tempfile.TemporaryDirectory(prefix="egomem-goals-") as scratch:
        folder = args.keep or Path(scratch)
        jobs = {f"seed {seed}": partial(judge, assets, seed, args.seconds, settings, folder) for seed in args.seeds}
        walks = results_of(jobs, args, "walks")
    rows = [
        [
            "ground from",
            "objects",
            "offered",
            "in reach",
            "free floor",
            "clear view",
            "both",
            "support cm",
        ]
    ]
    for source in ("depth", "map"):
        if verdicts := [tuple(vars(each).values()) for walk in walks.values() for each in walk[source]]:
            offered, reach, free, clear, errors = np.array(verdicts, float).T
            shares = [each.mean() for each in (offered, reach, free, clear, free * clear)]
            rows.append(
                [source, str(len(verdicts)), *(f"{each:.3f}" for each in shares), f"{100 * np.nanmedian(errors):.1f}"]
            )
    print(table(rows))
    return int(len(walks) < len(jobs))
