"""Answers in words, as tables and as JSON."""

import base64
import math
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from egomem_ros.geometry import Array, yaw_of
from egomem_ros.queries import Area, Change, Erasure, GoalSource, Match, PastEvent, Shape, share_a_map
from egomem_ros.records import SECOND_NS, Event, EventKind, Status

WALL_CLOCK_NS = 10**9 * SECOND_NS  # 2001; smaller stamps count from the start of a simulation or a video
_CHANGES = {
    EventKind.APPEARED: "appeared at",
    EventKind.MOVED: "moved to",
    EventKind.MISSING: "went missing from",
    EventKind.FOUND_AGAIN: "was found again at",
    EventKind.TURNED_UP: "turned up at",
    EventKind.PICKED_UP: "was picked up, and not seen put down, from",
}


def is_plain(text: str) -> bool:
    """Control characters could steer a terminal, and lone surrogates cannot be stored."""
    return not any(unicodedata.category(letter) in ("Cc", "Cs") for letter in "".join(text.split()))


def when(stamp_ns: int) -> str:
    if stamp_ns < WALL_CLOCK_NS:
        return f"{stamp_ns / SECOND_NS:.1f} s"
    return datetime.fromtimestamp(stamp_ns // SECOND_NS).strftime("%Y-%m-%d %H:%M:%S")


def where(position: Array | None) -> str:
    return "unknown" if position is None else "({:.2f}, {:.2f}, {:.2f})".format(*position)


def title(item: Match | Change) -> str:
    called, object_id = item.name or item.label, (item.event if isinstance(item, Change) else item).object_id
    return f"{called} (object {object_id})" if called else f"object {object_id}"


def state(match: Match) -> str:
    if match.ignored:
        return "ignored"
    return "in a hand" if match.in_hand and match.status is Status.PRESENT else match.status.value


def which_map(item: Match | PastEvent | Area) -> str:
    """Returns a map's name or number, and says whether it is the current one."""
    return f"{item.map_id or item.map_number}{' (current)' * item.in_current_map}" if item.map_number else ""


def place(item: Match | PastEvent) -> str:
    if item.position is None:
        return "an unknown position"
    called = f"the map {item.map_id}" if item.map_id else f"map {item.map_number}"
    doubt = "the current one" if item.in_current_map else "which may not be the camera's"
    return f"{where(item.position)} in {item.frame_id} ({called}, {doubt})"


def describe(match: Match) -> str:
    """Says where an object is: for a person, and then exactly."""
    return (
        f"{match.sentence} {_exactly(match, f'Object {match.object_id}')}"
        if match.sentence
        else _exactly(match, title(match))
    )


def _exactly(match: Match, thing: str) -> str:
    spot, seen = place(match), when(match.last_seen_ns)
    carry = "" if match.picked_up_ns is None else f"; picked up at {when(match.picked_up_ns)}"
    if match.told and match.status is not Status.MISSING:
        done = "picked up" if match.in_hand else f"put down at {spot}"
        return f"{thing} was {done} at {seen}, as a user has said, and has not been seen since"
    if match.in_hand:
        return f"{thing} was last seen in a hand at {seen}, at {spot}{carry}"
    if match.position is None and match.status is not Status.MISSING:
        return f"{thing} was last seen at {seen}, at {spot}{carry}"
    verb = {Status.PRESENT: "is at", Status.MISSING: "is missing from", Status.UNVERIFIED: "was at"}[match.status]
    return f"{thing} {verb} {spot}, last seen at {seen}{carry and f'{carry}, and put down there'}"


def tell(match: Match, alternatives: Sequence[Match]) -> str:
    """Says that, and what else may be the case."""
    doubts = [
        f"; not sure, as it may be the thing last seen at {place(each)} at {when(each.last_seen_ns)}"
        for each in alternatives
    ]
    return describe(match) + "".join(doubts[:1])


def goal_line(match: Match) -> str:
    assert match.goal is not None
    purpose = "It was seen from" if match.goal_source is GoalSource.VIEWPOINT else "To reach it, stand at"
    return "{} ({:.2f}, {:.2f}), facing {:.0f} degrees.".format(
        purpose, *match.goal[:2, 3], math.degrees(yaw_of(match.goal))
    )


def named(object_id: int, name: str) -> str:
    return f"object {object_id} " + (f"is now called {' '.join(name.split())}" if name.strip() else "has no name now")


def merged(object_id: int, *given_ids: int) -> str:
    return "objects {} and {} are one thing, object {}".format(*given_ids, object_id)


def parted(object_id: int) -> str:
    return f"what was seen there is another thing, object {object_id}"


def ignored(object_id: int, undo: bool) -> str:
    return f"object {object_id} is {'no longer ' * undo}ignored"


def picked_up(object_id: int) -> str:
    return f"object {object_id} is in a hand"


def put_down(object_id: int, position: Array) -> str:
    return f"object {object_id} is at {where(position)}"


def enrolled(name: str, photos: int, object_id: int | None) -> str:
    name = " ".join(name.split())
    if object_id:
        return f"{name} has been seen already, as object {object_id}"
    return f"{name} is {'no longer ' * (not photos)}awaited"


def area_named(name: str, removed: bool) -> str:
    return f"the area {' '.join(name.split())} is {'removed' if removed else 'named'}"


def erased(erasure: Erasure) -> str:
    def some(count: int, noun: str) -> str:
        return f"{count} {noun}{'s' * (count != 1)}"

    own = f"{some(erasure.crops, 'crop')} and {some(erasure.frames, 'frame')}"
    shared = f"{some(erasure.blanked_frames, 'frame')} and {some(erasure.trimmed_crops, 'crop')}"
    return f"object {erasure.object_id} is erased, with {own}; it is blanked out of {shared} of others"


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows)
    return "\n".join(lines)


def match_table(matches: Sequence[Match], *, scores: bool) -> str:
    rows = [["id", "score", "status", "position", "frame", "map", "last seen", "name"]]
    for m in matches:
        spot = where(m.position), m.frame_id, which_map(m)
        rows.append([str(m.object_id), f"{m.score:.2f}", state(m), *spot, when(m.last_seen_ns), m.name or m.label])
    return table(rows if scores else [[row[0], *row[2:]] for row in rows])


def area_table(areas: Sequence[Area]) -> str:
    rows = [["corners", "heights", "frame", "map", "name"]]
    for area in areas:
        corners = " ".join("({:.2f}, {:.2f})".format(*corner) for corner in area.corners)
        heights = "{:.2f} to {:.2f}".format(*area.heights) if area.heights else "any"
        rows.append([corners, heights, area.frame_id, which_map(area), area.name])
    return table(rows)


def area_json(area: Area) -> dict[str, Any]:
    heights = area.heights and [round(each, 4) for each in area.heights]
    return {"name": area.name, "corners": _listed(area.corners), "heights": heights, **_map_json(area)}


def happening(event: Event) -> str:
    if event.merged_id or event.parted_id:
        return f"merged with {event.merged_id}" if event.merged_id else f"parted from {event.parted_id}"
    return "earlier history lost" if event.kind is EventKind.HISTORY_LOST else event.kind.value.replace("_", " ")


def event_table(events: Sequence[PastEvent]) -> str:
    rows = [[when(event.stamp_ns), happening(event), where(event.position), which_map(event)] for event in events]
    return table([["time", "event", "position", "map"], *rows])


def change_line(change: Change) -> str:
    event, before, after = change.event, change.before, change.after
    if event.kind is EventKind.HISTORY_LOST:
        return f"{when(event.stamp_ns)}: what happened to {title(change)} until then is no longer known"
    if before and after and event.kind is EventKind.MOVED:
        comparable = share_a_map(before, after) and before.position is not None and after.position is not None
        origin = where(before.position) if comparable else place(before)
        happened = f"moved from {origin} to {place(after)}"
    else:
        happened = f"{_CHANGES[event.kind]} {place(after or before or event)}"
    return f"{when(event.stamp_ns)}: {title(change)} {happened}"


def change_json(change: Change) -> dict[str, Any]:
    event, before, after = change.event, change.before, change.after
    return {
        "id": event.object_id,
        "event": event.kind.value,
        "stamp_ns": event.stamp_ns,
        "name": change.name,
        "label": change.label,
        "from": before and _listed(before.position),
        "to": after and _listed(after.position),
        **_map_json(after or before or event),
        "from_map": before and _map_json(before),
    }


def match_json(match: Match) -> dict[str, Any]:
    return {
        "id": match.object_id,
        "score": round(match.score, 4),
        "certainty": round(match.certainty, 4),
        "status": match.status.value,
        "name": match.name,
        "label": match.label,
        "sentence": match.sentence,
        **_map_json(match),
        "position": _listed(match.position),
        "extent": _listed(match.extent),
        "first_seen_ns": match.first_seen_ns,
        "last_seen_ns": match.last_seen_ns,
        "in_hand": match.in_hand,
        "picked_up_ns": match.picked_up_ns,
        "told": match.told,
        "ignored": match.ignored,
        "areas": list(match.areas),
        "seen_from": _listed(match.seen_from),
        "goal": _listed(match.goal),
        "other_goals": list(map(_listed, match.other_goals)),
        "goal_source": match.goal_source and match.goal_source.value,
        "box": match.box and {"pose": _listed(match.box.pose), "size": _listed(match.box.size)},
        "support_height": match.support_height and round(match.support_height, 3),
        **({"shape": _shape_json(match.shape)} if match.shape else {}),
        "camera": match.camera,
        "image_size": list(match.image_size),
        "track": [{"stamp_ns": stamp, "box": [round(edge, 1) for edge in box]} for stamp, box in match.track],
    }


def event_json(event: PastEvent) -> dict[str, Any]:
    return {
        "id": event.object_id,
        "event": event.kind.value,
        "stamp_ns": event.stamp_ns,
        "position": _listed(event.position),
        "merged_id": event.merged_id or None,
        "parted_id": event.parted_id or None,
        **_map_json(event),
    }


def _shape_json(shape: Shape) -> dict[str, Any]:
    files = {"crop_jpeg": shape.crop, "mask_png": shape.mask}
    return {name: base64.b64encode(data).decode() for name, data in files.items()} | {"surface": _listed(shape.surface)}


def _map_json(item: Match | PastEvent | Area) -> dict[str, Any]:
    return {name: getattr(item, name) for name in ("frame_id", "map_number", "map_id", "in_current_map")}


def _listed(values: Array | None) -> Any:
    return None if values is None else values.round(4).tolist()
