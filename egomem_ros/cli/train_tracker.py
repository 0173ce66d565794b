"""`egomem train tracker`: trains Whareformer as published, and the default assigner."""

import argparse
from dataclasses import replace
from pathlib import Path

from safetensors.numpy import save

from egomem_ros.cli.tracker_videos import add_videos, videos_from
from egomem_ros.lab.tracking import linking, paper
from egomem_ros.lab.tracking.errors import DataError
from egomem_ros.lab.tracking.fitting import Schedule
from egomem_ros.tracking.weights import weights_file

ASSIGNERS = "whareformer", "egomem"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets tracker_ASSIGNER.safetensors")
    parser.add_argument("--only", choices=ASSIGNERS, help="train one assigner")
    parser.add_argument("--epochs", type=int, help=f"default: {Schedule.epochs} and {linking.SCHEDULE.epochs}")
    parser.add_argument("--dagger", action="store_true", help="DAgger correction for Whareformer; egomem always has it")
    parser.add_argument("--seed", type=int, default=0)
    add_videos(parser)


def run(args: argparse.Namespace) -> None:
    if args.seed < 0 or (args.epochs is not None and args.epochs < 1):
        raise DataError("--epochs must be at least 1, and --seed at least 0")
    args.out.mkdir(parents=True, exist_ok=True)
    videos = videos_from(args, ["train"] if args.only == "whareformer" else ["train", "perceived"])
    tapes, length = videos.tapes("train"), {"epochs": args.epochs} if args.epochs else {}
    for assigner in [args.only] if args.only else ASSIGNERS:
        if assigner == "whareformer":
            weights = paper.train_whareformer(tapes, paper.Variant(dagger=args.dagger), Schedule(**length), args.seed)
        else:
            schedule = replace(linking.SCHEDULE, **length)
            weights = linking.train_linker([*tapes, *videos.tapes("perceived")], schedule, args.seed)
        weights_file(args.out, assigner).write_bytes(save(weights))
        print(weights_file(args.out, assigner))
