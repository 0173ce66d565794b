"""Says where a thing is as one person would to another."""

from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.queries import Match
from egomem_ros.records import SECOND_NS, Status

# The greatest height of a support, in metres, that each phrase is used for.
_HEIGHTS = (
    (0.12, "on the floor"),
    (0.58, "at knee height"),
    (0.84, "at table height"),
    (1.1, "at counter height"),
    (1.45, "at chest height"),
    (1.85, "at head height"),
    (np.inf, "high up"),
)
# Likewise, the greatest angle from straight ahead, in degrees.
_BEARINGS = ((20, "ahead"), (65, "ahead on {}"), (115, "to {}"), (160, "behind on {}"), (181, "behind"))
_FURNITURE = {"bed", "bench", "counter", "desk", "door", "shelf", "sink", "sofa", "table", "window", "worktop"}
_PLURAL_VERBS = {"is": "are", "was": "were"}
_UNITS = (("year", 365 * 86400), ("month", 30 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


@dataclass(frozen=True)
class Listener:
    """Whom a sentence is for: the camera's wearer, or the robot that carries it."""

    now_ns: int
    position: Array | None = None  # in the current map
    heading: Array | None = None  # x and y; unknown if cameras look in several directions
    is_there: bool = False  # else the camera has stopped, and this is where it last was


def sentence(match: Match, neighbour: tuple[str, str] | None, listener: Listener) -> str:
    """`neighbour` has the name and the label of a thing beside it."""
    thing, ago = _called(match.name, match.label, "the") or f"object {match.object_id}", _ago(match, listener)
    places = [
        _in_area(match.areas[0]) if match.areas else "",
        "" if match.support_height is None else next(text for top, text in _HEIGHTS if match.support_height < top),
        f"next to {_called(*neighbour, 'a')}" if neighbour else "",
        _way(match, listener),
    ]
    spot = ", ".join(filter(None, places))
    if match.in_hand:
        said = f"was picked up {ago}" if match.told else f"was last seen in a hand {ago}{spot and ', '}{spot}"
    elif match.status is Status.MISSING:
        said = f"is no longer where it was{spot and ', '}{spot}; last seen {ago}"
    elif not spot:
        said = f"was {'put down' if match.told else 'seen'} {ago}"
    else:
        sure = match.status is Status.PRESENT
        said = f"{'is' if sure else 'was'} {spot}; {'put there' if match.told else 'seen'} {ago}"
    doubt = ", perhaps in another place than this" * (match.status is Status.UNVERIFIED)
    verb, _, rest = said.partition(" ")
    said = f"{_PLURAL_VERBS[verb] if _is_plural(thing) else verb} {rest}"
    return f"{thing[0].upper()}{thing[1:]} {said}{doubt}."


def _called(name: str, label: str, article: str) -> str:
    if name or not label:
        first, _, rest = name.partition(" ")
        return f"your {rest}" if rest and first.casefold() == "my" else name
    if article == "a":
        article = "some" if _is_plural(label) else "an" if label[0].lower() in "aeio" or label.startswith("um") else "a"
    return f"{article} {label}"


def _is_plural(thing: str) -> bool:
    """Goes by the noun before any "of", as in "a box of tissues"."""
    noun = thing.casefold().partition(" of ")[0]
    return noun.endswith("s") and not noun.endswith(("ss", "us", "is", "mos", "lens", "'s"))


def _in_area(name: str) -> str:
    words = name.casefold().split()
    has_article = words[0] in ("my", "the", "our") or words[0].endswith("'s") or words[-1].isdigit()
    return f"{'at' if words[-1] in _FURNITURE else 'in'} {'the ' * (not has_article)}{_called(name, '', '')}"


def _ago(match: Match, listener: Listener) -> str:
    seconds = (listener.now_ns - match.last_seen_ns) // SECOND_NS
    if seconds < -60:
        return "before the clock was set back"
    if seconds < 5:
        return "just now"
    unit, count = next((unit, seconds // length) for unit, length in _UNITS if seconds >= length)
    return f"{count} {unit}{'s' * (count > 1)} ago"


def _way(match: Match, listener: Listener) -> str:
    if match.position is None or listener.position is None or not match.in_current_map:
        return ""
    towards = (match.position - listener.position)[:2]
    metres = float(np.hypot(*towards))
    far = f"{max(round(metres, 1), 0.1) if metres < 1 else round(2 * metres) / 2 if metres < 3 else round(metres):g} m"
    if listener.heading is None:
        return f"{far} from {'you' if listener.is_there else 'where the camera last was'}"
    angle = np.degrees(np.angle(complex(*towards) / complex(*listener.heading)))
    side = f"{'your' if listener.is_there else 'the'} {'left' if angle > 0 else 'right'}"
    bearing = next(text for widest, text in _BEARINGS if abs(angle) < widest).format(side)
    return f"{far} {bearing}{'' if listener.is_there else ' from where the camera last was'}"
