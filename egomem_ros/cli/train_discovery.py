"""`egomem train discovery`."""

import argparse
import logging
import os
from pathlib import Path

import numpy as np

from egomem_ros.lab.discovery import store
from egomem_ros.lab.discovery.errors import DiscoveryError
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.networks.runtime import choose_device
from egomem_ros.perception.settings import PerceptionSettings

logger = logging.getLogger("egomem_ros.lab.discovery")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scans", type=Path, required=True, help="a folder of OBJ scans, each with its texture")
    parser.add_argument("--textures", type=Path, required=True, help="a folder of surface textures")
    parser.add_argument("--photos", type=Path, help="a folder of real photos, for the teacher and as prints")
    parser.add_argument("--out", type=Path, default=Path("discovery.safetensors"), help="default: %(default)s")
    parser.add_argument(
        "--work", type=Path, default=Path("discovery-work"), help="keeps examples; default: %(default)s"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stills", type=int, default=1536, help="pictures to render, 1 MB each; default: %(default)s")
    parser.add_argument("--labelled", type=int, default=24, help="the most photos to label; default: %(default)s")
    parser.add_argument("--steps", type=int, default=1800, help="default: %(default)s")
    parser.add_argument("--batch", type=int, default=4, help="default: %(default)s")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")


def run(args: argparse.Namespace) -> None:
    for name, least in {"stills": 1, "steps": 1, "batch": 1, "labelled": 0, "seed": 0}.items():
        if getattr(args, name) < least:
            raise DiscoveryError(f"--{name} must be at least {least}")
    if args.out.is_dir() or not args.out.parent.is_dir():
        raise DiscoveryError(f"--out {args.out} must name a file in a folder that exists")
    assets = Assets.load(args.scans, args.textures, args.photos)
    device, workers = choose_device(PerceptionSettings(device=args.device)), len(os.sched_getaffinity(0))
    order = np.random.default_rng(args.seed).permutation(len(assets.photos))
    photos = [assets.photos[number] for number in order[: args.labelled]]
    args.work.mkdir(parents=True, exist_ok=True)
    logger.setLevel(logging.INFO)

    logger.info("labelling %d photos", len(photos))
    store.segment_photos(photos, args.work, device)
    real = store.photo_shards(photos, args.seed, args.work, workers)
    logger.info("rendering %d stills of %d scans", args.stills, len(assets.scans))
    rendered = store.rendered_shards(assets, args.stills, args.seed, args.work, workers)

    import torch

    from egomem_ros.lab.discovery.batches import Pool
    from egomem_ros.lab.discovery.training import train

    logger.info("training for %d steps on %s", args.steps, device)
    torch.manual_seed(args.seed)
    train(Pool(rendered, real, device, args.seed), np.arange(args.steps) / args.steps, args.batch, args.out)
    print(f"wrote {args.out}; use it with --discovery-weights")
