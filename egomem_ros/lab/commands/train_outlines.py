"""`egomem train outlines`."""

import argparse

from egomem_ros.lab.commands.training import add_image_training, checked_assets, record_command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_image_training(parser, "outlines", stills=1536, steps=4000)


def run(args: argparse.Namespace) -> None:
    import torch

    from egomem_ros.lab.outlines.strips import strip_shards
    from egomem_ros.lab.outlines.training import train

    shards = strip_shards(checked_assets(args), args.stills, args.seed, args.work, args.workers)
    torch.manual_seed(args.seed)
    train(shards, args.steps, args.out)
    record_command(args.out, "outlines", args)
    print(f"wrote {args.out}")
