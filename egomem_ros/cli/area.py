"""`egomem area`: names a part of the map, which then appears in answers and narrows questions."""

import argparse
import json
import sys

import numpy as np

from egomem_ros.cli.asking import add_source, reader, writer
from egomem_ros.errors import EgomemError
from egomem_ros.geometry import Array
from egomem_ros.queries import Area, Query
from egomem_ros.store.areas import around
from egomem_ros.views import words


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="*", help="its name; without one, the areas are listed")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--corners", nargs="+", type=float, metavar="X Y", help="in order; two span a rectangle")
    what.add_argument("--around", nargs="+", type=int, metavar="ID", help="the objects that it reaches round")
    what.add_argument("--remove", action="store_true", help="remove the area")
    parser.add_argument("--heights", nargs=2, type=float, metavar=("LOW", "HIGH"), help="its bottom and its top")
    parser.add_argument("--json", action="store_true", help="list one JSON object for each area")
    add_source(parser)


def run(args: argparse.Namespace) -> None:
    if bool(args.name) != bool(args.corners or args.around or args.remove):
        raise EgomemError("give a name, and one of --corners, --around and --remove")
    if not args.name:
        with reader(args) as source:
            areas = source.areas()
        if args.json:
            sys.stdout.writelines(json.dumps(words.area_json(area)) + "\n" for area in areas)
        else:
            print(words.area_table(areas) if areas else "no areas yet")
        return
    name, corners = " ".join(args.name), None if args.remove else _corners(args)
    with writer(args) as memory:
        if corners is None:
            memory.remove_area(name)
        else:
            memory.name_area(Area(name, corners, args.heights and tuple(args.heights)))
    print(words.area_named(name, args.remove))


def _corners(args: argparse.Namespace) -> Array:
    if args.corners:
        if len(args.corners) % 2:
            raise EgomemError("each corner needs an x and a y")
        return np.reshape(args.corners, (-1, 2))
    positions = []
    with reader(args) as source:
        for object_id in args.around:
            if not (answer := source.find(Query(object_id=object_id))).matches:
                raise EgomemError(answer.message)
            if (position := answer.matches[0].position) is None or not answer.matches[0].in_current_map:
                raise EgomemError(f"object {object_id} has no position in the current map")
            positions.append(position)
    return around(np.array(positions))
