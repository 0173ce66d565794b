"""Draws answers: the query, the last frame with the object's box, and its place on a top-down map."""

import io
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from egomem_ros.errors import EgomemError
from egomem_ros.outputs import open_private
from egomem_ros.queries import Answer, Match, Query, share_a_map
from egomem_ros.sensors.images import decode_image, encode_jpeg, read_photo
from egomem_ros.views.plan import STATUS_COLOURS, Plan

WIDTHS, HEIGHT, GAP, HEADER = (300, 480, 420), 360, 12, 68
PAPER, PANEL, INK, FAINT, RULE = "#ffffff", "#f1f3f5", "#1c2430", "#7b8694", "#dde1e6"


class PictureError(EgomemError):
    pass


def save_answers(path: Path, asked: Sequence[tuple[str, Query, Answer]], objects: Sequence[Match]) -> None:
    """Writes one row for each title, query and answer. The answers should include images."""
    row_height = HEADER + HEIGHT + GAP
    sheet = Image.new("RGB", (sum(WIDTHS) + 4 * GAP, row_height * len(asked)), PAPER)
    draw = ImageDraw.Draw(sheet)
    for number, (title, query, answer) in enumerate(asked):
        match, top, left = next(iter(answer.matches), None), number * row_height, GAP
        draw.text((GAP, top + 4), textwrap.fill(answer.message, 140, max_lines=2), INK, ImageFont.load_default(16))
        panels = {
            "query": _query_panel(title, query),
            "last seen": _frame_panel(match),
            "from above": _map_panel(match, objects),
        }
        for caption, panel in panels.items():
            draw.text((left, top + HEADER - 20), caption, FAINT, ImageFont.load_default(14))
            sheet.paste(panel, (left, top + HEADER))
            left += panel.width + GAP
    encoded = io.BytesIO()
    try:
        sheet.save(encoded, Image.registered_extensions()[path.suffix.lower()])
    except (ValueError, KeyError):
        raise PictureError(f"{path} must end in .png or .jpg") from None
    with open_private(path, "wb") as file:
        file.write(encoded.getvalue())


def _note(text: str, width: int) -> Image.Image:
    panel = Image.new("RGB", (width, HEIGHT), PANEL)
    lines = textwrap.fill(text, width // 13, max_lines=8)
    ImageDraw.Draw(panel).text((width / 2, HEIGHT / 2), lines, INK, ImageFont.load_default(22), "mm", align="center")
    return panel


def _query_panel(title: str, query: Query) -> Image.Image:
    if query.image is None:
        return _note(title if query.object_id is None else f"object {query.object_id}", WIDTHS[0])
    pixels = read_photo(query.image) if isinstance(query.image, bytes) else query.image
    return ImageOps.pad(Image.fromarray(pixels), (WIDTHS[0], HEIGHT), color=PANEL)


def boxed_jpeg(match: Match) -> bytes | None:
    """Returns the picture of a match, with the object's box drawn on it."""
    frame = _boxed(match)
    return encode_jpeg(np.asarray(frame), 80) if frame else None


def _frame_panel(match: Match | None) -> Image.Image:
    if not (frame := match and _boxed(match)):
        return _note("no picture is stored" if match else "not seen", WIDTHS[1])
    return ImageOps.pad(frame, (WIDTHS[1], HEIGHT), color=PANEL)


def _boxed(match: Match) -> Image.Image | None:
    if not (match.picture and match.picture_box):
        return None
    stored = Image.fromarray(decode_image(match.picture))
    frame = ImageOps.contain(stored, (WIDTHS[1], HEIGHT))
    box = [edge * frame.width / stored.width for edge in match.picture_box]
    ImageDraw.Draw(frame).rectangle([box[0] - 2, box[1] - 2, box[2] + 2, box[3] + 2], outline="#ffd21f", width=3)
    return frame


def _map_panel(match: Match | None, objects: Sequence[Match]) -> Image.Image:
    if not match or match.position is None:
        return _note("no position is known" if match else "", WIDTHS[2])
    others = [other.position for other in objects if other.position is not None and share_a_map(other, match)]
    camera = [] if match.seen_from is None else [match.seen_from[:3, 3]]
    # Drawn at twice the size, since Pillow does not smooth edges.
    plan = Plan.around([match.position, *others, *camera], WIDTHS[2], HEIGHT)
    panel = Image.new("RGB", (2 * plan.width, 2 * plan.height), PANEL)
    draw, font = ImageDraw.Draw(panel), ImageFont.load_default(23)

    def dot(place: tuple[float, float], radius: int, colour: str) -> None:
        x, y = 2 * place[0], 2 * place[1]
        draw.ellipse([x - radius, y - radius, x + radius, y + radius], colour, PAPER, 2)

    for line, label in plan.grid():
        draw.line([2 * end for end in line], RULE, 2)
        draw.text((2 * line[0] + 6, 2 * line[1] + 2), label, FAINT, font)
    for position in others:
        dot(plan.pixel(position), 8, FAINT)
    for place in map(plan.pixel, camera):
        draw.line([2 * end for end in (*place, *plan.pixel(match.position))], "#2b6cb0", 3)
        dot(place, 11, "#2b6cb0")
        draw.text((2 * place[0], 2 * place[1] + 14), "seen from here", "#2b6cb0", font, "ma")
    dot(plan.pixel(match.position), 18, STATUS_COLOURS[match.status])
    return panel.reduce(2)
