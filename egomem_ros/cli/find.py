"""`egomem find`: asks where an object is."""

import argparse
import dataclasses
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from egomem_ros.cli.asking import TELL_EVERY, add_labelling, add_source, read_file, reader, spare_memory, stamp_ns
from egomem_ros.errors import EgomemError
from egomem_ros.queries import Answer, Code, Query
from egomem_ros.views.words import match_json, match_table

ANSWERED = (Code.FOUND, Code.NOT_SEEN)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_labelling(parser)
    by = parser.add_mutually_exclusive_group()
    by.add_argument("--image", nargs="+", action="extend", metavar="PHOTO", help="photos of objects")
    by.add_argument("--text", nargs="+", action="extend", help='names or descriptions, such as "red mug"')
    by.add_argument("--id", nargs="+", action="extend", type=int, help="object ids")
    parser.add_argument("--near", nargs=3, type=float, metavar=("X", "Y", "Z"), help="only objects near this point")
    parser.add_argument("--radius", type=float, default=Query.radius, help="metres around --near (default: 1)")
    parser.add_argument("--area", metavar="NAME", help="only objects in this named area")
    parser.add_argument("--as-of", type=stamp_ns, metavar="TIME", help="a past time: seconds, or 2026-05-01T14:30")
    parser.add_argument("--max-results", type=int, help="matches for each query (default: 3, or 100 for a place alone)")
    parser.add_argument(
        "--match-threshold", dest="threshold", type=float, metavar="SCORE", help="the least score of a match"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object for each query")
    parser.add_argument("--shape", action="store_true", help="with --json: add the mask and the surface")
    parser.add_argument("--picture", type=Path, metavar="FILE.png", help="draw the query, the last frame and the map")


def run(args: argparse.Namespace) -> int:
    """Exits with 0 when every query was answered, even if with "not seen"."""
    subjects = args.image or args.text or args.id or ([None] if args.near or args.area else [])
    if not subjects:
        raise EgomemError("say what to find: --image, --text, --id, --near or --area")
    if args.picture:
        spare_memory(args.picture, args)
    asked = []
    with reader(args) as source:
        for subject in subjects:
            place = "near {:g} {:g} {:g}".format(*args.near) if args.near else args.area
            title = place if subject is None else str(subject)
            try:
                query = _query(args, subject)
            except OSError as error:
                query, answer = Query(), Answer(Code.BAD_QUERY, f"cannot read it: {error.strerror}")
            else:
                answer = _patiently(source.find, query)
            _show(title, answer, args.json)
            asked.append((title, query if args.picture else Query(), answer))
        drawn = [item for item in asked if item[2].code in ANSWERED]
        if args.picture and drawn:
            from egomem_ros.views.picture import save_answers

            save_answers(args.picture, drawn, source.objects())
    return int(len(drawn) < len(asked))


def _query(args: argparse.Namespace, subject: str | int | None) -> Query:
    query = Query(
        near=None if args.near is None else np.array(args.near),
        radius=args.radius,
        as_of_ns=args.as_of,
        max_results=(100 if subject is None else Query.max_results) if args.max_results is None else args.max_results,
        include_images=bool(args.picture),
        threshold=args.threshold,
        area=args.area,
        include_shape=args.shape,
    )
    if isinstance(subject, str) and args.image:
        return dataclasses.replace(query, image=read_file(subject))
    if isinstance(subject, str):
        return dataclasses.replace(query, text=subject)
    return dataclasses.replace(query, object_id=subject)


def _patiently(find: Callable[[Query], Answer], query: Query) -> Answer:
    """Waits until the text index is complete, and tells of its progress now and then."""
    told = -np.inf
    while (answer := find(query)).code is Code.STILL_INDEXING:
        if time.monotonic() - told > TELL_EVERY:
            told = time.monotonic()
            print(f"egomem: {answer.message}", file=sys.stderr)
        time.sleep(0.25)
    return answer


def _show(title: str, answer: Answer, as_json: bool) -> None:
    if answer.code not in ANSWERED:
        print(f"egomem: {title}: {answer.message}", file=sys.stderr)
    if as_json:
        lists = {name: list(map(match_json, getattr(answer, name))) for name in Answer.LISTS}
        line = {"query": title, "code": answer.code.value, "message": answer.message, **lists}
        print(json.dumps(line), flush=True)
    elif answer.code in ANSWERED:
        print(f"{title}: {answer.message}", flush=True)
        if answer.matches:
            print(match_table(answer.matches, scores=True), end="\n\n")
        elif answer.near_misses:
            print("near misses:", match_table(answer.near_misses, scores=True), sep="\n", end="\n\n")
