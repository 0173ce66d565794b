"""Questions to the memory and its answers, the same through a service, the command and Python."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from egomem_ros.geometry import Array, Box
from egomem_ros.records import Event, Status


class Code(str, Enum):
    FOUND = "found"
    NOT_SEEN = "not_seen"
    BAD_QUERY = "bad_query"
    STILL_INDEXING = "still_indexing"
    NO_TRANSFORM = "no_transform"


class GoalSource(str, Enum):
    COSTMAP = "costmap"  # within reach, and free in Nav2's costmap or map
    DEPTH = "depth"  # within reach, on ground that the camera has been on or has seen to be free
    VIEWPOINT = "viewpoint"  # no such ground is known, so it is where the camera was, at any distance


@dataclass(frozen=True)
class Query:
    """Asks by one of `image`, `text` and `object_id`, or by `near` or `area` alone; the rest narrows the answer."""

    image: bytes | Array | None = None  # an image file's bytes, or RGB pixels
    text: str | None = None  # a name given earlier, or a description
    object_id: int | None = None
    near: Array | None = None  # a point in the memory's world frame
    radius: float = 1.0
    as_of_ns: int | None = None
    max_results: int = 3
    include_images: bool = False
    threshold: float | None = None  # the least score of a match, in place of the setting `match_threshold`
    area: str | None = None  # the name of an area
    include_shape: bool = False


@dataclass(frozen=True)
class UprightBox:
    pose: Array  # of its centre, with z up and x along its longer side
    size: Array  # along those axes


@dataclass(frozen=True)
class Shape:
    crop: bytes  # JPEG of the object's best view
    mask: bytes  # PNG of the same size
    surface: Array  # (N, 6): points on it, and their colours from 0 to 255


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
    goal: Array | None  # for a robot's base: level (x forward, z up) and facing the object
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
    told: bool = False  # a user has said that it is in a hand or at `position`, and no camera has seen it since
    ignored: bool = False
    areas: tuple[str, ...] = ()  # the names of those that it lies in, the smallest first
    other_goals: tuple[Array, ...] = ()
    goal_source: GoalSource | None = None
    box: UprightBox | None = None
    support_height: float | None = None  # of its underside above the floor
    shape: Shape | None = None
    sentence: str = ""  # where it is, for a person; only in an answer


@dataclass(frozen=True)
class PastEvent(Event):
    """An event of a history, with the map that its position is in."""

    frame_id: str = ""
    map_number: int = 0
    map_id: str = ""
    in_current_map: bool = True
    name: str = ""  # for TURNED_UP: the name that it was enrolled by


@dataclass(frozen=True)
class Area:
    """A named part of a map: a polygon on the floor plan, perhaps between two heights."""

    name: str
    corners: Array  # (N, 2), in order around it; when it is named, two opposite ones give a rectangle
    heights: tuple[float, float] | None = None  # the least and the greatest z
    frame_id: str = ""
    map_number: int = 0
    map_id: str = ""
    in_current_map: bool = True

    @cached_property
    def bounds(self) -> Box:
        return (*self.corners.min(axis=0).tolist(), *self.corners.max(axis=0).tolist())

    def may_hold(self, point: Array) -> bool:
        """A quick test by the rectangle around it, for lists of many objects."""
        x0, y0, x1, y1 = self.bounds
        return bool(x0 <= point[0] <= x1 and y0 <= point[1] <= y1)

    def holds(self, points: Array) -> Array:
        """Tells for points of shape (..., 3) whether they lie inside, by the edges that a ray along x crosses."""
        (x0, y0), (x1, y1) = self.corners.T, np.roll(self.corners, 1, axis=0).T
        x, y, (low, high) = points[..., :1], points[..., 1:2], self.heights or (-np.inf, np.inf)
        crossed = ((y0 > y) != (y1 > y)) & (((x - x0) * (y1 - y0) < (y - y0) * (x1 - x0)) == (y1 > y0))
        inside: Array = (crossed.sum(axis=-1) % 2 == 1) & (low <= points[..., 2]) & (points[..., 2] <= high)
        return inside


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
    """An object appeared, moved, went missing, was found again in its place, turned up, or was picked up for good."""

    event: PastEvent
    name: str
    label: str
    before: PastEvent | None  # has the place that it left
    after: PastEvent | None  # has the place that it came to


def share_a_map(a: Match | PastEvent | Area, b: Match | PastEvent | Area) -> bool:
    return a.map_number == b.map_number or (a.in_current_map and b.in_current_map)
