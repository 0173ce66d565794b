"""`egomem bench errands`: "bring me the ..." at the end of the simulated week."""

import argparse
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from egomem_ros.cli.extras import require
from egomem_ros.cli.options import add_settings, given_settings, settings_from
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.errors import SimulatorError
from egomem_ros.lab.week.truth import bag_path, truth_path
from egomem_ros.replay import replay


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("week", type=Path, help="a folder of `bench week`, such as 300_things_7_days_seed_0")
    parser.add_argument("--scans", type=Path, required=True, metavar="DIR", help="as it was rendered with")
    parser.add_argument("--textures", type=Path, required=True, metavar="DIR", help="likewise")
    parser.add_argument("--photos", type=Path, metavar="DIR", help="likewise")
    add_settings(parser)


def run(args: argparse.Namespace) -> None:
    """A `--memory` that exists is taken to hold the week already."""
    require("mujoco")
    from egomem_ros.lab.week.errands import errands
    from egomem_ros.lab.week.home import Home

    if not (named := re.fullmatch(r"(\d+)_things_(\d+)_days_seed_(\d+)", args.week.resolve().name)):
        raise SimulatorError(f"{args.week} is not a folder that `egomem bench week` has written")
    things, days, seed = map(int, named.groups())
    home = Home(Assets.load(args.scans, args.textures, args.photos, "held-out"), seed, things, days)
    if not truth_path(args.week, len(home.patrols) - 1).exists():
        raise SimulatorError(f"{args.week} does not hold the whole week")
    with tempfile.TemporaryDirectory(prefix="egomem-errands-") as scratch:
        settings = settings_from(args)
        if "memory" not in given_settings(args):
            settings = replace(settings, memory=replace(settings.memory, memory=str(Path(scratch, "memory.db"))))
        for number in range(0 if settings.memory.path.exists() else len(home.patrols)):
            replay(bag_path(args.week, number), settings)
        done = list(errands(home, args.week, settings))
    outcomes = {
        "within reach of the right thing": [each for each in done if each.in_reach],
        "the right thing, out of reach": [each for each in done if each.right_thing and not each.in_reach],
        "another thing": [each for each in done if each.answered and not each.right_thing],
        "not seen": [each for each in done if not each.answered],
    }
    for outcome, chosen in outcomes.items():
        print(f"{outcome}: {len(chosen)} of {len(done)} ({', '.join(each.words for each in chosen)})")
