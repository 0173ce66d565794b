"""What the page is told of an object and of a change, whether it is a file or live. Times are in seconds."""

import base64
import math
from collections.abc import Mapping, Sequence
from typing import Any

from egomem_ros.geometry import Array
from egomem_ros.queries import Answer, Area, Change, Match, PastEvent, share_a_map
from egomem_ros.records import SECOND_NS, EventKind
from egomem_ros.store.overview import CameraView, last_move
from egomem_ros.views import words

Entry = dict[str, Any]
DECIMALS = 3  # of a metre


def card(match: Match, changes: list[Change]) -> Entry:
    move = last_move(changes)
    return {
        "id": match.object_id,
        "title": words.title(match),
        "name": match.name,
        "label": match.label,
        "state": words.state(match),
        "seen": words.when(match.last_seen_ns),
        "at": point(match.position),
        "map": map_key(match),
        "areas": match.areas,
        "move": move and change(move),
    }


def details(answer: Answer, events: Sequence[PastEvent], changes: Sequence[Change]) -> Entry:
    """Takes the answer to the object's id. Found again in another place reads as moved, as among the changes."""
    match = answer.matches[0]
    told = {(each.event.stamp_ns, each.event.stay_id): each for each in changes if each.event.kind is EventKind.MOVED}
    stamps = [stamp for stamp, _ in match.track] or [match.last_seen_ns]

    def row(event: PastEvent) -> Entry:
        arrival = event.kind in (EventKind.MOVED, EventKind.FOUND_AGAIN)
        move = told.get((event.stamp_ns, event.stay_id)) if arrival else None
        return {
            "when": words.when(event.stamp_ns),
            "what": _happened(move) if move else words.happening(event),
            "kind": (move.event if move else event).kind.value,
            "where": "" if event.position is None else _place(event, match),
            "arrow": move and _arrow(move),
            "stay": event.stay_id,
        }

    return {
        **said(answer),
        "appearance": f"{(stamps[-1] - stamps[0]) / SECOND_NS:.1f} s from {words.when(stamps[0])}, by {match.camera}",
        "from": None if match.seen_from is None else point(match.seen_from[:3, 3]),
        "box": match.picture_box,
        "events": [row(event) for event in reversed(events)],
    }


def said(answer: Answer) -> Entry:
    """Parts a FOUND answer's message into a sentence for a person, the exact place, and any doubts."""
    sentence, described = answer.matches[0].sentence, words.describe(answer.matches[0])
    doubt = answer.message.removeprefix(described).lstrip("; ")
    return {"sentence": sentence, "exactly": described.removeprefix(sentence).strip(), "doubt": doubt}


def change(item: Change) -> Entry:
    places = (words.where(each.position) for each in (item.before, item.after) if each and each.position is not None)
    return {
        "id": item.event.object_id,
        "title": words.title(item),
        "kind": item.event.kind.value,
        "what": _happened(item),
        "where": " → ".join(places),
        "when": words.when(item.event.stamp_ns),
        "seconds": item.event.stamp_ns / SECOND_NS,
        "arrow": _arrow(item),
    }


def camera(view: CameraView, cards: Mapping[int, Entry]) -> Entry:
    return {
        "camera": view.camera,
        "tick": view.tick,
        "when": words.when(view.stamp_ns),
        "size": view.image_size,
        "boxes": [cards[each] | {"box": box} for each, box in view.boxes.items() if each in cards],
    }


def area(item: Area) -> Entry:
    return {"name": item.name, "corners": list(map(point, item.corners)), "map": map_key(item)}


def map_key(item: Match | PastEvent | Area) -> int:
    """Maps that count as the current one are shown as one, under the key 0."""
    return 0 if item.in_current_map else item.map_number


def map_title(key: int, map_id: str) -> str:
    return "the current map" if key == 0 else map_id or f"map {key}"


def point(position: Array | None) -> list[float] | None:
    return None if position is None else [round(float(value), DECIMALS) for value in position]


def data_url(picture: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def _place(event: PastEvent, match: Match) -> str:
    return words.where(event.position) if share_a_map(event, match) else words.place(event)


def _arrow(item: Change) -> Entry | None:
    before, after = item.before, item.after
    if item.event.kind is not EventKind.MOVED or not (before and after and share_a_map(before, after)):
        return None
    ends = {"from": point(before.position), "to": point(after.position)}
    return {**ends, "map": map_key(after)} if all(ends.values()) else None


def _happened(item: Change) -> str:
    arrow = _arrow(item)
    return words.happening(item.event) + (f" {math.dist(arrow['from'], arrow['to']):.1f} m" if arrow else "")
