"""Questions to the memory and its answers, the same through a service, the command and Python."""

from dataclasses import dataclass
from enum import Enum

from egomem_ros.geometry import Array, Box
from egomem_ros.records import Event, Status


class Code(str, Enum):
    FOUND = "found"
    NOT_SEEN = "not_seen"
    BAD_QUERY = "bad_query"
    STILL_INDEXING = "still_indexing"
    NO_TRANSFORM = "no_transform"


@dataclass(frozen=True)
class Query:
    """Asks by one of `image`, `text` and `object_id`, or by `near` alone; the rest narrows the answer."""

    image: bytes | Array | None = None  # an image file's bytes, or RGB pixels
    text: str | None = None  # a name given earlier, or a description
    object_id: int | None = None
    near: Array | None = None  # a point in the memory's world frame
    radius: float = 1.0
    as_of_ns: int | None = None
    max_results: int = 3
    include_images: bool = False
    threshold: float | None = None  # the least score of a match, in place of the setting `match_threshold`


@dataclass(frozen=True)
class Match:
    object_id: int
    score: float
    status: Status
    name: str
    label: str
    frame_id: str
    position: Array | None
    extent: Array | None
    first_seen_ns: int
    last_seen_ns: int
    seen_from: Array | None  # the camera's pose at the last sighting
    goal: Array | None  # there, level (x forward, z up) and facing the object
    camera: str
    image_size: tuple[int, int]
    track: tuple[tuple[int, Box], ...]  # the last appearance: stamps and boxes
    picture: bytes | None = None  # JPEG of the last stored frame, or of a crop when no frame is kept
    picture_box: Box | None = None  # the object, in that picture's pixels
    map_number: int = 0  # positions can be compared only within one map
    map_id: str = ""  # the user's name for that map
    in_current_map: bool = True
    certainty: float = 1.0  # how likely this is where the thing that matched was last seen, by the links between
    in_hand: bool = False  # it was last seen in a hand, at `position`
    picked_up_ns: int | None = None  # when the carry began that it is in, or that brought it here


@dataclass(frozen=True)
class PastEvent(Event):
    """An event of a history, with the map that its position is in."""

    frame_id: str = ""
    map_number: int = 0
    map_id: str = ""
    in_current_map: bool = True


@dataclass(frozen=True)
class Answer:
    LISTS = "matches", "alternatives", "near_misses"

    code: Code
    message: str
    matches: tuple[Match, ...] = ()
    alternatives: tuple[Match, ...] = ()  # where else the first match may be, if one of its links is doubtful
    near_misses: tuple[Match, ...] = ()  # with NOT_SEEN: the best of those that scored too little


@dataclass(frozen=True)
class Erasure:
    """What was erased with an object."""

    object_id: int  # after any merge
    crops: int
    frames: int  # that no other object needed
    blanked_frames: int  # that are kept for other objects, with this one painted out
    trimmed_crops: int  # of its neighbours, which lost their background


@dataclass(frozen=True)
class Change:
    """An object appeared, moved, went missing, was found again in its place, or was picked up and not put down."""

    event: PastEvent
    name: str
    label: str
    before: PastEvent | None  # has the place that it left
    after: PastEvent | None  # has the place that it came to


def share_a_map(a: Match | PastEvent, b: Match | PastEvent) -> bool:
    return a.map_number == b.map_number or (a.in_current_map and b.in_current_map)
