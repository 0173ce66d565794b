"""`egomem replay`: remembers recordings, without ROS."""

import argparse
import sys
from pathlib import Path

from egomem_ros.cli.options import add_settings, settings_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, help="a bag (folder, .mcap, .db3 or .bag) or a video file")
    parser.add_argument("--tracks", type=Path, metavar="FILE.jsonl", help="write each frame's objects as JSON lines")
    parser.add_argument("--video", type=Path, metavar="FILE.mp4", help="draw masks and ids on the frames")
    add_settings(parser)


def run(args: argparse.Namespace) -> None:
    from egomem_ros.replay import replay

    print(replay(args.recording, settings_from(args), args.tracks, args.video, progress=True), file=sys.stderr)
