"""`egomem bench osnom`: mPCL and IDF1 of each tracker, on the same observations."""

import argparse
import json
import logging
from functools import partial
from pathlib import Path

from egomem_ros.cli.extras import lacking, require
from egomem_ros.lab.commands.results import results_of
from egomem_ros.lab.commands.tracker_videos import add_videos, videos_from
from egomem_ros.lab.tracking.benchmark import ROWS, measure, plot
from egomem_ros.lab.tracking.paper import ABLATIONS
from egomem_ros.tracking.weights import SHIPPED, weights_file
from egomem_ros.views.words import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", nargs="+", choices=[*ROWS, *ABLATIONS], metavar="ROW", help="only these")
    parser.add_argument("--ablations", action="store_true", help="also train and measure Whareformer's ablations")
    for name in ("whareformer", "egomem"):
        default = weights_file(SHIPPED, name)
        parser.add_argument(f"--{name}", type=Path, default=default, metavar="FILE", help="other weights for that row")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="draw the PCL curves")
    parser.add_argument("--json", action="store_true", help="print one JSON object, with the curves")
    add_videos(parser)


def run(args: argparse.Namespace) -> int:
    names = [*(args.rows or ROWS), *(ABLATIONS if args.ablations else ())]
    if not args.rows and (advice := lacking("trackers")):
        logging.warning("the ByteTrack row is left out, as it %s", advice)
        names.remove("ByteTrack")
    if "ByteTrack" in names:
        require("trackers")
    if args.plot:
        require("matplotlib")
    videos = videos_from(args, ["test", "train"])
    videos.detections("test")  # a fault here would otherwise be reported once for every row
    jobs = {name: partial(measure, name, videos, args.whareformer, args.egomem) for name in names}
    found = results_of(jobs, args, "rows")
    rows = {name: found[name] for name in jobs if name in found}
    summaries = {name: row.summary() for name, row in rows.items()}
    if args.json:
        print(json.dumps({name: {**summaries[name], "pcl": row.dense.round(2).tolist()} for name, row in rows.items()}))
    else:
        lines = [[name, *(f"{value:.1f}" for value in summary.values())] for name, summary in summaries.items()]
        print(table([["tracker", "mPCL dense", "mPCL sparse", "IDF1"], *lines]))
    if args.plot:
        plot({name: row for name, row in rows.items() if name in ROWS and "," not in name} or rows, args.plot)
    return int(len(rows) < len(jobs))
