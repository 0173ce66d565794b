"""`egomem report`: writes the memory as one HTML page."""

import argparse
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from egomem_ros.cli.asking import add_labelling, add_source, fill_labels, reader, spare_memory
from egomem_ros.memory.finder import Finder
from egomem_ros.outputs import open_private
from egomem_ros.queries import Query
from egomem_ros.sensors.images import decode_image, encode_jpeg
from egomem_ros.views.page.entries import Entry
from egomem_ros.views.page.live import LiveMemory
from egomem_ros.views.page.report import Card, report

if TYPE_CHECKING:
    from egomem_ros.nodes.client import Client


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("page", type=Path, nargs="?", default=Path("egomem_report.html"), help="the file to write")
    add_source(parser)
    add_labelling(parser)


def run(args: argparse.Namespace) -> None:
    spare_memory(args.page, args)
    with reader(args) as source:
        fill_labels(source)
        cards = [card for listed in source.objects() if (card := _card(source, listed.object_id))]
        text = report(cards, source.changes(), source.areas(), _relief(source))
    with open_private(args.page, "w") as file:
        file.write(text)
    print(f"wrote {len(cards)} objects to {args.page}")


def _card(source: "Finder | Client", object_id: int) -> Card | None:
    """Returns None for an object that has been merged or dropped since it was listed."""
    answer = source.find(Query(object_id=object_id, include_images=True))
    match = next(iter(answer.matches), None)
    if not match or match.object_id != object_id:
        return None
    crop = source.crop(object_id) if isinstance(source, Finder) else None
    if not crop and match.picture and match.picture_box:
        x0, y0, x1, y1 = (max(int(edge), 0) for edge in match.picture_box)
        pixels = decode_image(match.picture)[y0 : y1 + 1, x0 : x1 + 1]
        crop = encode_jpeg(pixels, 85) if pixels.size else None
    return Card(answer, crop, source.history(object_id))


def _relief(source: "Finder | Client") -> Entry:
    """No service gives the depth maps."""
    if not isinstance(source, Finder):
        return {}
    with closing(LiveMemory(source.settings.memory.path)) as memory:
        return memory.relief()
