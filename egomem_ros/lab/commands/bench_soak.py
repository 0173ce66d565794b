"""`egomem bench soak`: fails if RAM or the time for a frame grows by a tenth, or the file outgrows its budget."""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from egomem_ros.cli.extras import require
from egomem_ros.cli.options import add_settings, as_flags, given_settings, settings_from
from egomem_ros.cli.ros_arguments import needs_ros
from egomem_ros.settings import Settings

if TYPE_CHECKING:
    from egomem_ros.lab.soak.quarters import Quarter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hours", type=float, default=8.0, help="of simulated time (default: 8)")
    parser.add_argument("--objects", type=int, default=2000, help="default: %(default)s")
    parser.add_argument("--rate", type=float, default=10.0, help="frames a second (default: 10)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--live", type=Path, metavar="BAG", help="soak the live nodes instead, on this bag in a loop")
    parser.add_argument("--minutes", type=float, default=20.0, help="of the live soak (default: 20)")
    add_settings(parser)


def run(args: argparse.Namespace) -> None:
    require("psutil")
    from egomem_ros.lab.soak.quarters import SoakError, faults, growth

    if not (0.01 <= args.hours <= 1000 and 3 <= args.rate <= 240 and 1 <= args.objects <= 100_000 and args.seed >= 0):
        raise SoakError("--hours must be from 0.01 to 1000, --rate 3 to 240, --objects 1 to 100000, and --seed from 0")
    if not 0.25 <= args.minutes <= 100_000:
        raise SoakError("--minutes must be from 0.25 to 100000")
    if "memory" in given_settings(args):
        raise SoakError("a soak fills a temporary memory of its own, so it takes no --memory; TMPDIR picks the disk")
    settings, quarters = settings_from(args), []
    with tempfile.TemporaryDirectory(prefix="egomem-soak-") as folder:
        settings = replace(settings, memory=replace(settings.memory, memory=str(Path(folder, "memory.db"))))
        for number, quarter in enumerate((_live if args.live else _simulated)(args, settings), 1):
            quarters.append(quarter)
            row = {"quarter": number, **asdict(quarter)}
            row |= row.pop("more")
            if number == 1:
                print("  ".join(f"{name:>8}" for name in row))
            print("  ".join(f"{round(value, 3):{max(len(name), 8)}}" for name, value in row.items()), flush=True)
    grown = ", ".join(f"{name} {share:+.1%}" for name, share in growth(quarters).items())
    print(f"after the first quarter: {grown}; the file's budget is {settings.memory.budget_mb:g} MB")
    if found := faults(quarters, settings.memory.budget_mb):
        raise SoakError("; ".join(found))


def _simulated(args: argparse.Namespace, settings: Settings) -> Iterator["Quarter"]:
    from egomem_ros.lab.soak.day import Day
    from egomem_ros.lab.soak.simulated import soak

    return soak(Day(args.objects, args.hours, args.rate, args.seed), settings)


def _live(args: argparse.Namespace, settings: Settings) -> Iterator["Quarter"]:
    with needs_ros():
        from egomem_ros.lab.soak.live import soak

    return soak(args.live, args.minutes * 60, settings.memory.path, as_flags(args.config, given_settings(args)))
