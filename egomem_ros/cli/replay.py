"""`egomem replay`: remembers recordings, without ROS."""

import argparse
import shlex
import sys
from pathlib import Path

from egomem_ros.cli.options import add_settings, add_workers, given_settings, settings_from
from egomem_ros.errors import EgomemError
from egomem_ros.outputs import new_memory
from egomem_ros.settings import given_values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", type=Path, nargs="+", help="bags (folder, .mcap, .db3 or .bag) or video files")
    parser.add_argument("--tracks", type=Path, metavar="FILE.jsonl", help="write each frame's objects as JSON lines")
    parser.add_argument("--video", type=Path, metavar="FILE.mp4", help="draw masks and ids on the frames")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="give each recording its own memory and tracks here")
    add_workers(parser)
    add_settings(parser, "sensors", "perception", "tracker", "memory")


def run(args: argparse.Namespace) -> None:
    if args.out:
        _run_all(args)
    elif len(args.recordings) > 1 or args.workers or args.ray:
        raise EgomemError("several recordings, --workers and --ray need --out FOLDER, where each gets its own memory")
    else:
        _run_one(args)


def _run_one(args: argparse.Namespace) -> None:
    from egomem_ros.replay import replay

    # The default memory is the robot's own, which a recording of another time or place would spoil.
    unnamed = "memory" not in given_values(args.config, given_settings(args))
    if unnamed:
        args.memory = new_memory(args.recordings[0])
    try:
        print(replay(args.recordings[0], settings_from(args), args.tracks, args.video, progress=True), file=sys.stderr)
    finally:
        if unnamed and args.memory.exists():
            print(f"wrote a new memory; ask it with --memory {shlex.quote(args.memory.name)}", file=sys.stderr)


def _run_all(args: argparse.Namespace) -> None:
    from egomem_ros.replay import Summary
    from egomem_ros.replays import replay_all

    if args.tracks or args.video or "memory" in given_settings(args):
        raise EgomemError("--memory, --tracks and --video name the files of one recording, so they don't go with --out")
    failures = []
    for path, outcome in replay_all(args.recordings, settings_from(args), args.out, args.workers, args.ray):
        failures.append(bool(outcome.error))
        if outcome.error:
            print(f"{path}: failed: {outcome.error}", file=sys.stderr)
        else:
            news = "finished earlier" if outcome.skipped else Summary(**outcome.result)
            print(f"{path} -> {args.out / outcome.name}: {news}", flush=True)
    if any(failures):
        raise EgomemError(f"{sum(failures)} of {len(failures)} recordings failed; a rerun tries those alone")
