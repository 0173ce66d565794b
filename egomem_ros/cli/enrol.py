"""`egomem enrol`: names a thing by its photos, before or after it has been seen."""

import argparse

from egomem_ros.cli.asking import add_source, read_file, reader, writer
from egomem_ros.errors import EgomemError
from egomem_ros.views import words


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="*", help="its name; without one, the awaited things are listed")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--image", nargs="+", action="extend", default=[], metavar="PHOTO", help="photos of it")
    what.add_argument("--remove", action="store_true", help="await it no longer")
    add_source(parser)


def run(args: argparse.Namespace) -> None:
    if bool(args.name) != bool(args.image or args.remove):
        raise EgomemError("give a name, and --image or --remove")
    if not args.name:
        with reader(args) as source:
            print("\n".join(source.awaited()) or "nothing is awaited")
        return
    name, photos = " ".join(args.name), list(map(read_file, args.image))
    with writer(args) as memory:
        print(words.enrolled(name, len(photos), memory.enrol(name, photos)))
