"""`egomem mcp`: a Model Context Protocol server on standard input and output."""

import argparse
from contextlib import nullcontext

from egomem_ros.cli.asking import add_source, reader, writer
from egomem_ros.cli.extras import require
from egomem_ros.memory.finder import Finder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)


def run(args: argparse.Namespace) -> None:
    require("mcp")
    from egomem_ros.agents import server

    with reader(args) as source:
        server(source, lambda: writer(args) if isinstance(source, Finder) else nullcontext(source)).run()
