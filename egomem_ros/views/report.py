"""The memory as one self-contained HTML page. Everything from the memory reaches the page as JSON, and stays text."""

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from string import Template
from typing import Any

from egomem_ros.queries import Match, PastEvent, share_a_map
from egomem_ros.records import SECOND_NS
from egomem_ros.views import words
from egomem_ros.views.plan import STATUS_COLOURS, Plan

MAP_SIZE = 640, 420


@dataclass(frozen=True)
class Card:
    match: Match
    crop: bytes | None  # JPEG
    events: Sequence[PastEvent]


def page(cards: Sequence[Card]) -> str:
    """Objects are mapped if they lie in the same map as the one last seen."""
    placed = [card.match for card in cards if card.match.position is not None]
    mapped = {match.object_id: match for match in placed if share_a_map(match, placed[0])}
    points = [match.position for match in mapped.values() if match.position is not None]
    cameras = [match.seen_from[:3, 3] for match in mapped.values() if match.seen_from is not None]
    plan = Plan.around(points + cameras, *MAP_SIZE)
    pictures: dict[bytes, int] = {}  # a frame stands in the page once, however many objects it shows
    data = {
        "objects": [_entry(card, plan if card.match.object_id in mapped else None, pictures) for card in cards],
        "pictures": [base64.b64encode(jpeg).decode() for jpeg in pictures],
        "map": {"size": MAP_SIZE, "grid": list(plan.grid())} if placed else None,
        "colours": {status.value: colour for status, colour in STATUS_COLOURS.items()},
    }
    template, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("report.html", "report.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return Template(template).substitute(data=json.dumps(data).replace("<", r"\u003c"), script=script, digest=digest)


def _entry(card: Card, plan: Plan | None, pictures: dict[bytes, int]) -> dict[str, Any]:
    match = card.match

    def on_map(point: Any) -> tuple[float, float] | None:
        return None if plan is None or point is None else plan.pixel(point)

    def number(jpeg: bytes | None) -> int | None:
        return pictures.setdefault(jpeg, len(pictures)) if jpeg else None

    stamps = [stamp for stamp, _ in match.track] or [match.last_seen_ns]
    return {
        "title": words.title(match),
        "status": match.status.value,
        "state": words.state(match),
        "summary": words.describe(match),
        "appearance": f"{(stamps[-1] - stamps[0]) / SECOND_NS:.1f} s from {words.when(stamps[0])}, by {match.camera}",
        "at": on_map(match.position),
        "from": on_map(None if match.seen_from is None else match.seen_from[:3, 3]),
        "crop": number(card.crop),
        "picture": number(match.picture),
        "box": match.picture_box,
        "events": [
            {
                "when": words.when(e.stamp_ns),
                "what": words.happening(e),
                "where": "" if e.position is None else words.place(e),
                "at": on_map(e.position) if share_a_map(e, match) else None,
            }
            for e in card.events
        ],
    }
