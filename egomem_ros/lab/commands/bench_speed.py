"""`egomem bench speed`: times replay beside the baseline, and questions to small and large memories."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from tqdm import tqdm

from egomem_ros.batch import Call, spread
from egomem_ros.cli.extras import require
from egomem_ros.cli.options import add_settings, given_settings, settings_from
from egomem_ros.errors import EgomemError
from egomem_ros.lab.speed.questions import time_questions
from egomem_ros.lab.speed.stages import time_replay
from egomem_ros.settings import load_settings
from egomem_ros.views.words import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", type=Path, nargs="+", metavar="BAG")
    parser.add_argument("--baseline-frames", type=int, default=20, help="frames for `baseline`, or 0 (default: 20)")
    parser.add_argument("--photo", type=Path, help="also time questions, with this photo among them")
    parser.add_argument("--objects", type=int, nargs="+", default=[10, 10_000], help="sizes of the memories asked")
    parser.add_argument("--scans", type=Path, help="with --textures: also render and time small and large inputs")
    parser.add_argument("--textures", type=Path)
    parser.add_argument("--seconds", type=float, default=12, help="of each rendered input (default: 12)")
    add_settings(parser, "sensors", "perception", "tracker")


def run(args: argparse.Namespace) -> None:
    if bool(args.scans) != bool(args.textures):
        raise EgomemError("--scans and --textures go together")
    if args.baseline_frames < 0 or min(args.objects) < 1 or args.seconds < 1:
        raise EgomemError("--baseline-frames must be at least 0, and --objects and --seconds at least 1")
    if args.scans:
        require("mujoco")
    settings = settings_from(args)
    baseline = load_settings(args.config, **given_settings(args) | {"preset": "baseline"})
    for path in args.recordings:
        calls: dict[str, Call] = {"egomem": partial(time_replay, path, settings)}
        if args.baseline_frames:
            calls["baseline"] = partial(time_replay, path, baseline, args.baseline_frames)
        figures = _measure(str(path), calls)
        if args.baseline_frames:
            print(f"{figures['egomem']['frames/s'] / figures['baseline']['frames/s']:.1f} times the baseline's rate\n")
    if args.scans:
        from egomem_ros.lab.sim.assets import Assets
        from egomem_ros.lab.speed.sizes import render_sizes

        with tempfile.TemporaryDirectory() as folder:
            bags = render_sizes(Assets.load(args.scans, args.textures, split="held-out"), Path(folder), args.seconds)
            _measure("rendered", {name: partial(time_replay, bag, settings) for name, bag in bags})
    if args.photo:
        ask = partial(time_questions, photo=args.photo, recording=args.recordings[0], settings=settings)
        _measure("objects in memory", {str(count): partial(ask, count) for count in args.objects})


def _measure(title: str, calls: dict[str, Call]) -> dict[str, dict[str, float]]:
    """Each call has a fresh process and the machine to itself, and fills one column."""
    columns = {}
    for outcome in tqdm(spread(calls, workers=1), title, len(calls), leave=False, disable=None):
        if outcome.error:
            raise EgomemError(outcome.error)
        columns[outcome.name] = outcome.result
    names = next(iter(columns.values()))
    rows = [[name, *(_rounded(column[name]) for column in columns.values())] for name in names]
    print(table([[title, *columns], *rows]), end="\n\n", flush=True)
    return columns


def _rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
