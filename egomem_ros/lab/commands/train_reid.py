"""`egomem train fingerprint`: trains the re-identification network."""

import argparse
import hashlib
from pathlib import Path

import numpy as np
from tqdm import tqdm

from egomem_ros.geometry import Array
from egomem_ros.lab.commands.training import add_count, add_things, checked_assets, record_command
from egomem_ros.lab.errors import DataError
from egomem_ros.lab.sim.assets import Assets

SIDES = 6  # views of each simulated thing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_things(parser, 10_000)
    add_count(parser, "--steps", 9000, "of the fitting")
    parser.add_argument("--work", type=Path, metavar="DIR", help="keeps the views, so that a second run reuses them")


def run(args: argparse.Namespace) -> None:
    assets = checked_assets(args, "all")
    if args.work and not args.work.is_dir():
        raise DataError(f"--work must be a folder that exists, not {args.work}")
    things = [views for group in _views(assets, args.seed, args.things, args.work) for views in group]

    import torch

    from egomem_ros.lab.optimiser import save_weights
    from egomem_ros.lab.retrieval import reid_training
    from egomem_ros.networks.reid_network import ReidNetwork

    torch.manual_seed(args.seed)
    network = ReidNetwork()
    reid_training.train(network, things, args.steps, args.seed)
    save_weights(network, args.out)
    record_command(args.out, "fingerprint", args)


def _views(assets: Assets, seed: int, count: int, work: Path | None) -> list[Array]:
    """Returns the views of the simulated things, and those of the real ones."""
    from egomem_ros.lab.retrieval.rendered_views import real_views, training_views

    digest = hashlib.sha256(repr((assets, seed, count)).encode()).hexdigest()[:16]
    file = work and work / f"views-{digest}.npz"
    if file and file.exists():
        with np.load(file) as kept:
            return list(kept.values())
    simulated = tqdm(training_views(assets, seed, count, SIDES), "things", count, disable=None)
    groups = [np.array(list(simulated)), np.array(list(real_views(tqdm(assets.photos, "photos", disable=None))))]
    if file:
        np.savez(draft := file.with_suffix(".partial.npz"), *groups)
        draft.replace(file)
    return groups
