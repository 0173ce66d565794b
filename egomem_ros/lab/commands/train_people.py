"""`egomem train people`."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from egomem_ros.cli.extras import require
from egomem_ros.lab.commands.training import add_count, add_image_training, checked_assets, record_command
from egomem_ros.lab.discovery import store
from egomem_ros.lab.people.photos import labelled, unpeopled
from egomem_ros.lab.people.scenes import Composer
from egomem_ros.lab.sim.assets import pictures_in


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_image_training(parser, "people", stills=768, steps=5000)
    parser.add_argument(
        "--unpeopled", type=Path, metavar="DIR", help="more photos, known to show nobody, such as of unworn clothes"
    )
    add_count(parser, "--scenes", 7000, "pictures to compose, 1 MB of RAM each")


def run(args: argparse.Namespace) -> None:
    import torch

    from egomem_ros.lab.people.training import train

    assets = checked_assets(args)
    if assets.photos:
        require("timm", "torchvision")
    others = unpeopled(pictures_in(args.unpeopled)) if args.unpeopled else []
    photos = labelled(assets.photos, args.work)
    # A person on a rendered poster or cover would have no label.
    prints = tuple(path for path, (_, labels) in zip(assets.photos, photos) if not labels.any())
    shards = store.rendered_shards(replace(assets, photos=prints), args.stills, args.seed, args.work, args.workers)
    examples = (example for shard in shards for example in np.load(shard))
    renderings = [(example["colour"].transpose(1, 2, 0).copy(), example["labels"].copy()) for example in examples]
    torch.manual_seed(args.seed)
    train(Composer(photos + others, renderings, np.random.default_rng(args.seed)), args.scenes, args.steps, args.out)
    record_command(args.out, "people", args)
    print(f"wrote {args.out}")
