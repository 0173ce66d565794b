"""`egomem train people`."""

import argparse
from dataclasses import replace

import numpy as np

from egomem_ros.cli.extras import require
from egomem_ros.cli.training import add_count, add_image_training, checked_assets
from egomem_ros.lab.discovery import store
from egomem_ros.lab.people.photos import is_held_out, labelled
from egomem_ros.lab.people.scenes import Composer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_image_training(parser, "people", stills=768, steps=3500)
    add_count(parser, "--scenes", 5000, "pictures to compose, 1 MB of RAM each")


def run(args: argparse.Namespace) -> None:
    import torch

    from egomem_ros.lab.people.training import train

    assets = checked_assets(args)
    if assets.photos:
        require("timm", "torchvision")
    paths = [path for path in assets.photos if not is_held_out(path)]
    photos = labelled(paths, args.work)
    # A person on a rendered poster or cover would have no label.
    prints = tuple(path for path, (_, labels) in zip(paths, photos) if not labels.any())
    shards = store.rendered_shards(replace(assets, photos=prints), args.stills, args.seed, args.work, args.workers)
    examples = (example for shard in shards for example in np.load(shard))
    renderings = [(example["colour"].transpose(1, 2, 0).copy(), example["labels"].copy()) for example in examples]
    torch.manual_seed(args.seed)
    train(Composer(photos, renderings, np.random.default_rng(args.seed)), args.scenes, args.steps, args.out)
    print(f"wrote {args.out}")
