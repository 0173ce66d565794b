"""The page as one file that holds every object."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from egomem_ros.queries import Answer, Area, Change, Match, PastEvent
from egomem_ros.records import SECOND_NS
from egomem_ros.views import words
from egomem_ros.views.page import entries
from egomem_ros.views.page.document import document


@dataclass(frozen=True)
class Card:
    answer: Answer  # to the object's id, with images
    crop: bytes | None  # JPEG
    events: Sequence[PastEvent]

    @property
    def match(self) -> Match:
        return self.answer.matches[0]


def report(cards: Sequence[Card], changes: Sequence[Change], areas: Sequence[Area], relief: entries.Entry) -> str:
    """Takes the objects, the last seen first, and the changes, oldest first."""
    pictures: dict[bytes, int] = {}  # a frame stands in the page once, however many objects it shows
    by_object = defaultdict(list)
    for change in changes:
        by_object[change.event.object_id].append(change)

    def number(jpeg: bytes | None) -> int | None:
        return pictures.setdefault(jpeg, len(pictures)) if jpeg else None

    def entry(card: Card) -> entries.Entry:
        match, own = card.match, by_object[card.match.object_id]
        details = entries.details(card.answer, card.events, own)
        return entries.card(match, own) | details | {"crop": number(card.crop), "picture": number(match.picture)}

    placed = [card.match for card in cards if card.match.position is not None]
    maps = {entries.map_key(match): match.map_id for match in placed}
    last_seen_ns = cards[0].match.last_seen_ns if cards else 0
    return document(
        {
            "objects": list(map(entry, cards)),
            "pictures": list(map(entries.data_url, pictures)),
            "changes": [entries.change(each) for each in reversed(changes)],
            "maps": [{"key": key, "title": entries.map_title(key, map_id)} for key, map_id in maps.items()],
            "areas": list(map(entries.area, areas)),
            "relief": relief,
            "written": words.when(time.time_ns()),
            "last_seen": {"seconds": last_seen_ns / SECOND_NS, "when": words.when(last_seen_ns)},
        }
    )
