"""`egomem train retrieval`: fits all that the matching of photos has learned."""

import argparse

from safetensors.numpy import save

from egomem_ros.cli.extras import require
from egomem_ros.cli.options import add_settings, settings_from
from egomem_ros.lab.commands.training import add_things, checked_assets, record_command
from egomem_ros.views.words import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_things(parser, 1440)
    add_settings(parser, "perception")


def run(args: argparse.Namespace) -> None:
    require("sklearn")
    assets = checked_assets(args, "all")

    from egomem_ros.lab.retrieval.examples import collect
    from egomem_ros.lab.retrieval.fitting import fit

    matcher, figures = fit(collect(assets, settings_from(args).perception, args.seed, args.things), args.seed)
    args.out.write_bytes(save(matcher.tensors()))
    record_command(args.out, "retrieval", args)
    rows = [[name, *(f"{share:.2f}" for share in shares.values())] for name, shares in figures.items()]
    print(table([["objects", "right one first", "found", "misled", "unseen refused"], *rows]))
