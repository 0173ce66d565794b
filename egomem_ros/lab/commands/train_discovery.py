"""`egomem train discovery`."""

import argparse
from pathlib import Path

import numpy as np

from egomem_ros.cli.extras import require
from egomem_ros.lab.commands.training import add_count, add_image_training, checked_assets, record_command
from egomem_ros.lab.discovery import store
from egomem_ros.lab.discovery.self_labelling import discoverer_of
from egomem_ros.networks.runtime import choose_device
from egomem_ros.networks.settings import NetworkSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_image_training(parser, "discovery", stills=1536, steps=1800)
    add_count(parser, "--labelled", 24, "the most photos to label", least=0)
    add_count(parser, "--batch", 4, "pictures in a step")
    parser.add_argument(
        "--start", type=Path, metavar="FILE", help="weights to fine-tune, which also label the photos (default: none)"
    )
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")


def run(args: argparse.Namespace) -> None:
    assets, device = checked_assets(args), choose_device(NetworkSettings(device=args.device))
    order = np.random.default_rng(args.seed).permutation(len(assets.photos))
    photos = [assets.photos[number] for number in order[: args.labelled]]
    if args.start:
        discoverer_of(args.start)  # a wrong file is refused before anything is rendered
    elif photos:
        require("timm", "torchvision")
        store.segment_photos(photos, args.work, device)
    real = store.photo_shards(photos, args.seed, args.work, args.workers, args.start)
    rendered = store.rendered_shards(assets, args.stills, args.seed, args.work, args.workers)

    import torch

    from egomem_ros.lab.discovery.batches import Pool
    from egomem_ros.lab.discovery.training import train

    torch.manual_seed(args.seed)
    train(Pool(rendered, real, device, args.seed), args.steps, args.batch, args.out, args.start)
    record_command(args.out, "discovery", args)
    print(f"wrote {args.out}; use it with --discovery-weights")
