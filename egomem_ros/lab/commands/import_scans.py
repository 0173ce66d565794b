"""`egomem import scans`."""

import argparse
import logging
from pathlib import Path

from tqdm import tqdm

from egomem_ros.lab.commands.training import add_count
from egomem_ros.lab.sim.errors import SimulatorError
from egomem_ros.lab.sim.published_scans import convert, listed, published_scans


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", type=Path, nargs="+", metavar="DIR", help="unpacked YCB or Google scans")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets an OBJ and a JPEG for each")
    parser.add_argument("--only", type=Path, metavar="FILE", help="the names of the scans to take, one on each line")
    add_count(parser, "--faces", 2000, "the most triangles of a scan", least=100)


def run(args: argparse.Namespace) -> int:
    scans = published_scans(args.folders)
    names = args.only.read_text(errors="replace").split() if args.only else list(scans)
    scans, written = listed(scans, names), 0
    if absent := [name for name in names if name not in scans]:
        logging.error("not found: %s", ", ".join(absent))
    args.out.mkdir(parents=True, exist_ok=True)
    for name, scan in tqdm(scans.items(), "scans", leave=False, disable=None):
        try:
            convert(scan, args.out / f"{name}.obj", args.faces)
            written += 1
        except SimulatorError as error:
            logging.error("%s: %s", name, error)
    print(f"wrote {written} of {len(names)} scans to {args.out}")
    return int(written < len(names))
