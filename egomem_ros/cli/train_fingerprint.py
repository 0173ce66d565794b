"""`egomem train fingerprint`."""

import argparse
import itertools
import logging

import numpy as np
from tqdm import tqdm

from egomem_ros.cli.training import add_things, assets_from
from egomem_ros.lab.retrieval.errors import DataError
from egomem_ros.lab.retrieval.portraits import portraits, real_portraits

SIDES = 6  # portraits of each thing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_things(parser, 9600)
    parser.add_argument("--steps", type=int, default=6000, help="default: %(default)s")


def run(args: argparse.Namespace) -> None:
    assets = assets_from(args)
    if args.steps < 1:
        raise DataError("--steps must be at least 1")
    pictured = tqdm(portraits(assets, args.seed, args.things, SIDES, lesson=True), "pictures", disable=None)
    things = [list(sides) for _, sides in itertools.groupby(pictured, lambda portrait: portrait.thing)]
    things += [[portrait] for portrait in real_portraits(assets.photos[::2])]

    import torch
    from safetensors.torch import save

    from egomem_ros.lab.optimiser import in_half
    from egomem_ros.lab.retrieval import lessons
    from egomem_ros.networks.reid_network import ReidNetwork

    lessons.logger.setLevel(logging.INFO)
    torch.manual_seed(args.seed)
    network = ReidNetwork()
    lessons.train(network, things, np.arange(args.steps) / args.steps, args.seed)
    args.out.write_bytes(save(in_half(network)))
