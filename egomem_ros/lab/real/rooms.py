"""Recordings of rooms in which nothing moves, with photos and texts whose places are known."""

import math
from collections.abc import Sequence
from pathlib import Path

from egomem_ros.lab.real.trial import Tally, read_json, trial
from egomem_ros.queries import Match, Query
from egomem_ros.records import EventKind
from egomem_ros.settings import Settings

TEXT_RADIUS = 0.15  # metres


def score_room(folder: Path, settings: Settings, tally: Tally) -> None:
    places = read_json(folder / "truth.json")["places"]
    texts = read_json(folder / "texts.json") if settings.memory.reads_text else {}
    with trial(folder / "bag", settings) as run:
        events = [event.kind for each in run.finder.objects() for event in run.finder.history(each.object_id)]
        tally.add("false_events", events.count(EventKind.MOVED) + events.count(EventKind.MISSING))
        for name, place in places.items():
            match = run.ask(Query(image=(folder / "queries" / name).read_bytes()))
            _score("photo", match, place and [place["position"]], place and place["radius"], tally)
        for text, positions in texts.items():
            _score("text", run.ask(Query(text=text)), positions, TEXT_RADIUS, tally)


def _score(
    kind: str, match: Match | None, places: Sequence[Sequence[float]] | None, radius: float, tally: Tally
) -> None:
    """Without `places`, there is no such thing in the room."""
    if places is None:
        tally.add(f"{kind}_refused", match is None)
        return
    position = match.position if match else None
    right = position is not None and any(math.dist(position, place) <= radius for place in places)
    tally.add(f"{kind}_found", right)
    tally.add(f"{kind}_misled", match is not None and not right)
