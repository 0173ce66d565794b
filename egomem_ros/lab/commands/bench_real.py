"""`egomem bench real`: the whole product, scored on real recordings."""

import argparse
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from egomem_ros.cli.options import add_settings, given_settings, settings_from
from egomem_ros.lab.real.hands import score_hands
from egomem_ros.lab.real.masks import score_masks
from egomem_ros.lab.real.rooms import score_room
from egomem_ros.lab.real.table import score_table
from egomem_ros.lab.real.trial import LayoutError, Tally
from egomem_ros.settings import Settings

SCORERS: dict[str, tuple[Callable[[Path, Settings, Tally], None], str]] = {
    "table": (score_table, "pictures of a table that was rearranged"),
    "masks": (score_masks, "the same pictures, with outlines"),
    "hands": (score_hands, "clips of things in hands"),
    "rooms": (score_room, "recordings of rooms in which nothing moves"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, (_, summary) in SCORERS.items():
        parser.add_argument(f"--{name}", type=Path, nargs="+", metavar="DIR", help=summary)
    add_settings(parser)


def run(args: argparse.Namespace) -> None:
    if not (kinds := [name for name in SCORERS if getattr(args, name)]):
        raise LayoutError("say what to measure: --table, --masks, --hands or --rooms")
    if "memory" in given_settings(args):
        raise LayoutError("each recording fills a temporary memory of its own, so this takes no --memory")
    settings = settings_from(args)
    for kind in kinds:
        tally = Tally()
        for folder in getattr(args, kind):
            try:
                SCORERS[kind][0](folder, settings, tally)
            except KeyError as error:
                raise LayoutError(f"{folder} is not in the layout of --{kind}: {error} is missing") from error
        for name, values in sorted(tally.items()):
            print(f"{kind}  {name:20}{fmean(values):6.3f}  of {len(values)}", flush=True)
