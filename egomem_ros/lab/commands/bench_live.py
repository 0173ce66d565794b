"""`egomem bench live`: times the nodes and /find_object over DDS."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from egomem_ros.cli.extras import require
from egomem_ros.cli.options import add_settings, given_settings
from egomem_ros.cli.ros_arguments import needs_ros
from egomem_ros.errors import EgomemError
from egomem_ros.lab.speed.camera import camera_feed
from egomem_ros.settings import read_config
from egomem_ros.views.words import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, help="a recording; its images are sent raw, speeded up to --hz")
    parser.add_argument("--hz", type=float, default=30, help="frames a second (default: 30)")
    parser.add_argument("--frames", type=int, default=600, help="the most frames to take from the bag (default: 600)")
    parser.add_argument("--objects", type=int, default=0, help="made-up objects in the memory beforehand")
    parser.add_argument("--photo", type=Path, help="ask for this photo, while frames come in and afterwards")
    parser.add_argument("--text", help="ask for this text too")
    parser.add_argument("--one-process", action="store_true", help="time `egomem run`, not the launch file's nodes")
    add_settings(parser, "perception", "tracker")


def run(args: argparse.Namespace) -> None:
    require("psutil")
    with needs_ros():
        from egomem_ros.lab.speed.live import measure_live
    if not args.hz > 0:
        raise EgomemError("--hz must be more than 0")
    settings = {name: value for path in args.config for name, value in read_config(path).items()} | given_settings(args)
    feed, photo = camera_feed(args.bag, args.hz, args.frames), args.photo and args.photo.read_bytes()
    print(f"starting the nodes, and sending up to {args.frames} frames at {args.hz:g} Hz", file=sys.stderr)
    figures = measure_live(feed, args.objects, photo, args.text, args.one_process, **settings)

    row = {
        "frames": str(figures.sent),
        "tracked": f"{figures.tracked_share:.1%}",
        "in view": f"{figures.mean_in_view:.1f}",
    }
    row |= zip(("p50 ms", "p95 ms"), _percentiles(figures.latencies))
    for limit in (15, 100):
        row[f"within {limit} ms"] = f"{sum(1000 * each <= limit for each in figures.latencies) / figures.sent:.1%}"
    row |= {"cores": f"{sum(figures.cores.values()):.2f}", "peak RAM MB": f"{figures.peak_ram_mb:.0f}"}
    print(table([list(row), list(row.values())]))
    print("cores:", ", ".join(f"{name} {share:.2f}" for name, share in figures.cores.items()))
    queries = [
        [f"{kind}, {state}", str(len(took)), *_percentiles(took)]
        for state, kinds in (("frames coming in", figures.busy), ("idle", figures.idle))
        for kind, took in kinds.items()
    ]
    if queries:
        print("", table([["/find_object", "asked", "p50 ms", "p95 ms"], *queries]), sep="\n")


def _percentiles(seconds: Sequence[float]) -> list[str]:
    return [f"{1000 * np.percentile(seconds, share):.0f}" if seconds else "-" for share in (50, 95)]
