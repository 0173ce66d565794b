"""`egomem train tracker`: trains Whareformer as published, and the default assigner with the presence network."""

import argparse
from dataclasses import replace
from pathlib import Path

from safetensors.numpy import load_file, save

from egomem_ros.lab.commands.tracker_videos import add_videos, episodes_from, videos_from
from egomem_ros.lab.commands.training import record_command
from egomem_ros.lab.errors import DataError
from egomem_ros.lab.tracking import linking, paper
from egomem_ros.lab.tracking.fitting import Schedule, Weights
from egomem_ros.tracking.weights import PRESENCE_FILE, SHIPPED, weights_file

ASSIGNERS = "whareformer", "egomem"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets tracker_ASSIGNER.safetensors")
    parser.add_argument("--only", choices=ASSIGNERS, help="train one assigner")
    parser.add_argument("--epochs", type=int, help=f"default: {Schedule.epochs} and {linking.SCHEDULE.epochs}")
    parser.add_argument("--episodes", type=int, default=60, help="stories for egomem (default: %(default)s)")
    parser.add_argument("--dagger", action="store_true", help="DAgger correction for Whareformer; egomem always has it")
    parser.add_argument("--seed", type=int, default=0)
    add_videos(parser)


def run(args: argparse.Namespace) -> None:
    if args.seed < 0 or args.episodes < 1 or (args.epochs is not None and args.epochs < 1):
        raise DataError("--epochs and --episodes must be at least 1, and --seed at least 0")
    args.out.mkdir(parents=True, exist_ok=True)
    length = {"epochs": args.epochs} if args.epochs else {}
    if args.only != "egomem":
        detections, variant = videos_from(args, ["train"]).detections("train"), paper.Variant(dagger=args.dagger)
        _write(
            paper.train_whareformer(detections, variant, Schedule(**length), args.seed),
            weights_file(args.out, "whareformer"),
            args,
        )
    if args.only != "whareformer":
        episodes = episodes_from(args)
        projections = linking.fit_projections(episodes)
        if args.features:  # they have no depth pictures
            presence = load_file(SHIPPED / PRESENCE_FILE)
        else:
            _write(presence := linking.train_presence(episodes, projections, args.seed), args.out / PRESENCE_FILE, args)
        scorer = linking.train_linker(episodes, projections, presence, replace(linking.SCHEDULE, **length), args.seed)
        _write(scorer, weights_file(args.out, "egomem"), args)


def _write(weights: Weights, path: Path, args: argparse.Namespace) -> None:
    path.write_bytes(save(weights))
    record_command(path, "tracker", args)
    print(path)
