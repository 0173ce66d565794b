"""`egomem bench vq2d`: ESOM's benchmark of online visual queries, with its oracle rows."""

import argparse
import json
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from egomem_ros.cli.extras import require
from egomem_ros.cli.options import add_settings, add_workers, settings_from
from egomem_ros.lab.commands.results import results_of
from egomem_ros.lab.errors import DataError
from egomem_ros.lab.retrieval.benchmark import ABLATIONS, ROWS, measure, summary
from egomem_ros.lab.retrieval.clips import Clip, Ego4DClip, SimulatedClip, read_annotations
from egomem_ros.lab.sim.assets import SPLITS
from egomem_ros.settings import Settings
from egomem_ros.views.words import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--scans", type=Path, metavar="DIR", help="textured OBJ scans, for simulated walks")
    source.add_argument("--annotations", type=Path, metavar="JSON", help="Ego4D's VQ2D annotations")
    parser.add_argument("--textures", type=Path, metavar="DIR", help="with --scans: pictures of surfaces")
    parser.add_argument("--split", choices=SPLITS, default="held-out", help="`all` for scans that training never saw")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="one walk for each (default: 1 2 3)")
    parser.add_argument("--seconds", type=float, default=60, help="of each walk (default: 60)")
    parser.add_argument("--clips", type=Path, metavar="DIR", help="with --annotations: CLIP_UID.mp4 files")
    parser.add_argument("--ablations", action="store_true", help="add ESOM's view policies and ways of matching")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_workers(parser)
    add_settings(parser, "sensors", "perception", "tracker", "memory")


def run(args: argparse.Namespace) -> int:
    settings, rows = settings_from(args), ROWS | (ABLATIONS if args.ablations else {})
    clips = _ego4d_clips(args, settings) if args.annotations else _simulated_clips(args)
    jobs = {name: partial(measure, clip, rows, settings) for name, clip in clips.items()}
    found = results_of(jobs, args, "clips")
    if not (queries := sum(len(results["ours"].responses) for results in found.values())):
        raise DataError("no clip gave a query")
    figures = {row: summary([found[name][row] for name in sorted(found)]) for row in rows}
    if args.json:
        print(json.dumps({"clips": len(found), "queries": queries, "rows": figures}))
    else:
        lines = [[row, *(f"{value:.1f}" for value in values.values())] for row, values in figures.items()]
        print(table([[f"{queries} queries in {len(found)} clips", *figures["ours"]], *lines]))
    return int(len(found) < len(jobs))


def _simulated_clips(args: argparse.Namespace) -> dict[str, Callable[[], Clip]]:
    if not args.textures:
        raise DataError("--scans needs --textures")
    if min(args.seeds) < 0 or not 1 <= args.seconds <= 3600:
        raise DataError("--seeds must be at least 0, and --seconds from 1 to 3600")
    require("mujoco")
    walk = partial(SimulatedClip, args.scans, args.textures, args.split)
    return {f"walk {seed}": partial(walk, seed, args.seconds) for seed in args.seeds}


def _ego4d_clips(args: argparse.Namespace, settings: Settings) -> dict[str, Callable[[], Clip]]:
    if not args.clips:
        raise DataError("--annotations needs --clips")
    annotated = read_annotations(args.annotations)
    videos = {uid: video for uid in annotated if (video := args.clips / f"{uid}.mp4").is_file()}
    if not videos:
        raise DataError(f"{args.clips} holds none of the {len(annotated)} annotated clips, as CLIP_UID.mp4")
    if len(videos) < len(annotated):
        logging.warning("%d of the %d annotated clips are in %s", len(videos), len(annotated), args.clips)
    return {uid: partial(Ego4DClip, video, *annotated[uid], settings.sensors) for uid, video in videos.items()}
