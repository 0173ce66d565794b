"""What the stages pass to each other: Frame -> perception -> Percept -> tracker -> TrackUpdate -> memory.

Images are RGB, lengths are metres, and a pose is the 4x4 transform from an optical frame to the world frame.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from egomem_ros.geometry import Array, Box, Intrinsics

SECOND_NS = 1_000_000_000
REID_SIZE = 128


@dataclass(frozen=True)
class Correction:
    """A revision of the world frame: `transforms[i]` takes what was seen at `stamps_ns[i]` from the old to the new."""

    stamps_ns: Array  # ascending; a jump of the whole map has one entry
    transforms: Array

    @classmethod
    def rigid(cls, transform: Array) -> "Correction":
        return cls(np.zeros(1, np.int64), transform[None])

    def inverse(self) -> "Correction":
        return Correction(self.stamps_ns, np.linalg.inv(self.transforms))

    def at(self, stamp_ns: int | Array) -> Array:
        """Returns the transform that is nearest in time to a stamp, or to each of several."""
        midpoints = self.stamps_ns[:-1] + np.diff(self.stamps_ns) // 2
        nearest: Array = self.transforms[midpoints.searchsorted(stamp_ns)]
        return nearest


@dataclass(frozen=True)
class Instance:
    """One object that a discoverer found in `Frame.colour`."""

    box: tuple[int, int, int, int]
    mask: Array | None  # bool, of the box's size; None from a detector that gives boxes only
    score: float
    label: str = ""


@dataclass(frozen=True)
class Frame:
    """One colour image, upright, undistorted and at working size, with all that belongs to its stamp."""

    stamp_ns: int
    camera: str  # the optical frame's id
    colour: Array
    intrinsics: Intrinsics
    depth: Array | None  # float32 along z, registered to `colour`; 0 where unknown
    pose: Array | None
    world_frame: str
    original: Array  # the image as the camera sent it, perhaps scaled down
    original_size: tuple[int, int]  # the camera's own width and height
    to_original: Callable[[Array], Array]  # (N, 4) boxes in `colour` to boxes in the camera's own pixels
    detections: tuple[Instance, ...] | None = None  # from the user's own detector
    epoch: int = 0  # counts the times that the clock has jumped back
    correction: Correction | None = None  # since the previous frame; `pose` is already in the new world
    pose_epoch: int = 0  # counts the times that the pose has jumped or been reset; a change begins a mapping session
    disowned: bool = False  # on one frame: the poses or depth given since `pose_epoch` last changed were wrong
    jump: Array | None = None  # with a new `pose_epoch`: from the last one's frame to its own, if odometry went on
    still: bool = False  # image and pose are those of the frame before, but for noise
    deferred_depth: Callable[[], Array | None] | None = None  # decodes it, where `depth` was left out to save time
    full_image: Callable[[], Array] | None = None  # decodes `original` at the camera's own size, if that is larger


@dataclass(frozen=True)
class Descriptor:
    feature: Array  # float32 from the descriptor model, of unit length
    colour: Array  # float32 square root of a Lab histogram, of unit length
    # Float32 from the re-identification network, of unit length; zeros if it is unknown.
    reid: Array = field(default_factory=lambda: np.zeros(REID_SIZE, np.float32))

    @property
    def vector(self) -> Array:
        """The parts, end to end."""
        return np.concatenate(list(vars(self).values()))


@dataclass(frozen=True)
class View:
    """How an object looked in one frame."""

    descriptor: Descriptor
    crop: bytes  # JPEG of the box, upright
    mask: bytes  # PNG of the same size
    sharpness: float  # from 0, blurred, to 1
    repeated: bool = False  # of an earlier tracklet in this place; it stands in until a new view has been taken
    surroundings: bytes = b""  # JPEG of a square around the box, upright, at the camera's own resolution


@dataclass(frozen=True)
class Observation:
    """One object in one frame."""

    tracklet: int  # the same for as long as one camera follows the object; its first observation has a view
    box: Box  # in the camera's own pixels
    score: float
    pixels: int  # the visible area at working size
    position: Array | None  # of the object's centre in the world frame
    extent: Array | None  # along the world's axes
    truncated: bool  # cut by the image's border
    discovered: bool  # backed by a new mask, rather than only followed
    view: View | None = None  # only when the object is new or looks new
    label: str = ""
    surface: Array | None = None  # (N, 3), up to 32 world points spread over the mask's inside; with a view
    bearing: Array | None = None  # the direction from the camera to the object, in the world, if there is no position
    held: bool = False  # it is in a hand, or moves as if carried


@dataclass(frozen=True)
class Thumbnail:
    """A small picture and depth map of a frame, enough to tell whether a place is in plain view."""

    intrinsics: Intrinsics
    colour: Array
    depth: Array | None


@dataclass(frozen=True)
class Percept:
    """What perception makes of one frame."""

    stamp_ns: int
    camera: str
    stream_id: int  # differs for each start of perception, whose tracklets then count from 0 again
    image_size: tuple[int, int]  # the camera's own width and height
    pose: Array | None
    world_frame: str
    observations: tuple[Observation, ...]
    searched: bool = False  # discovery has just reported, so what is not observed was looked for
    thumbnail: Thumbnail | None = None  # a few times a second, of sharp frames
    picture: bytes | None = None  # JPEG of the camera's image, scaled down; a few times a second
    epoch: int = 0
    correction: Correction | None = None
    described_by: str = ""  # names the networks behind the views' descriptors, if they are known
    pose_epoch: int = 0
    disowned: bool = False
    jump: Array | None = None
    projection: Array | None = None  # with `picture`: 3x3, from the optical frame to the camera's own pixels


class Status(str, Enum):
    PRESENT = "present"
    MISSING = "missing"
    UNVERIFIED = "unverified"  # its position is in a map that the camera is not known to be in


class EventKind(str, Enum):
    APPEARED = "appeared"
    MOVED = "moved"
    PICKED_UP = "picked_up"
    PUT_DOWN = "put_down"
    MISSING = "missing"
    FOUND_AGAIN = "found_again"
    MERGED = "merged"
    PARTED = "parted"
    UNVERIFIED = "unverified"
    VERIFIED = "verified"
    EVICTED = "evicted"
    TURNED_UP = "turned_up"  # a thing that was enrolled by photos has been recognised, and has got its name
    HISTORY_LOST = "history_lost"  # only in a history, in place of the events up to its stamp


@dataclass(frozen=True)
class Event:
    kind: EventKind
    stamp_ns: int
    object_id: int
    position: Array | None  # where it is now; for MISSING, the empty place
    merged_id: int = 0  # for MERGED: the younger id, which from now on resolves to `object_id`
    parted_id: int = 0  # for PARTED: the id that some sightings of `object_id` belong to from now on
    stay_id: int = 0  # the stay that it happened to


@dataclass(frozen=True)
class Sighting:
    """An observation with its identity. Ids start at 1."""

    object_id: int
    observation: Observation
    position: Array | None  # the track's estimate, fused over its stay at this place
    extent: Array | None
    stay_id: int


@dataclass(frozen=True)
class Link:
    """How likely a stay is to show the same object as an earlier stay. With stay 0: to show a new object."""

    stay_id: int = 0
    probability: float = 0.0


@dataclass(frozen=True)
class StayState:
    """What the tracker knows of a stay, which is one thing at rest in one place. Sightings carry its views."""

    stay_id: int
    object_id: int
    session_id: int  # with `stamp_ns`, this names the key frame that the place was seen from
    stamp_ns: int
    position: Array | None
    extent: Array | None
    presence: float  # the log-odds that the thing is still there
    link: Link = Link(0, 1.0)
    runner_up: Link = Link()  # the likeliest link that was not made
    surface: Array | None = None  # (N, 6): points on the thing, and their colours
    spans: Array | None = None  # (N, 2): from when to when it was in view, on the tracker's clock
    size: Array | None = None  # the spread of its surface along its three principal axes
    folded_into: int = 0  # the stay that it turned out to be a part of, which takes all its evidence
    carried: bool = False  # the stay is a carry, not a rest
    edition: int = 0  # counts the user's corrections of it; a state of an older edition is out of date
    fixed: bool = False  # its link is never revised: a user has set it, or the thing was watched in a hand
    ignored: bool = False  # the user has called it junk; its object is tracked, and left out of outputs and answers


@dataclass(frozen=True)
class Session:
    """A mapping session: the time between two starts, or two resets of the pose."""

    session_id: int
    map_number: int  # sessions of one map share their coordinates
    map_id: str  # the user's name for the map, if it has one
    frame_id: str


@dataclass(frozen=True)
class Revision:
    """A correction of the key frames of some sessions. Without one, their positions are withdrawn."""

    session_ids: tuple[int, ...]
    correction: Correction | None


@dataclass(frozen=True)
class TrackUpdate:
    """What the tracker makes of one percept. The memory applies the fields from the last to the first."""

    percept: Percept
    sightings: tuple[Sighting, ...]
    events: tuple[Event, ...] = ()
    stays: tuple[StayState, ...] = ()  # those that are new or have changed
    revisions: tuple[Revision, ...] = ()
    sessions: tuple[Session, ...] = ()  # likewise

    @property
    def has_news(self) -> bool:
        """Later sightings make up for lost ones, but nothing makes up for the other fields."""
        return bool(self.events or self.stays or self.revisions or self.sessions)

    def without(self, is_ignored: Callable[[int], bool]) -> "TrackUpdate":
        """Returns what is shown to users, which lacks the objects that they have called junk."""
        sightings = tuple(each for each in self.sightings if not is_ignored(each.object_id))
        events = tuple(each for each in self.events if not is_ignored(each.object_id))
        return replace(self, sightings=sightings, events=events)


@dataclass(frozen=True)
class RememberedStay:
    state: StayState
    descriptor: Descriptor | None  # the mean of its views
    views: int
    name: str = ""


@dataclass(frozen=True)
class Recollection:
    """What a tracker needs from the memory to carry on after a restart."""

    stays: tuple[RememberedStay, ...] = ()
    first_stays: dict[int, int] = field(default_factory=dict)  # for each object id, the stay that it was given to
    sessions: tuple[Session, ...] = ()  # the latest last
    next_object_id: int = 1
    next_stay_id: int = 1


@dataclass(frozen=True)
class Notice:
    """What has been done to the memory that the tracker must follow."""

    forgotten: tuple[int, ...] = ()  # object ids
    evicted: tuple[int, ...] = ()
    names: dict[int, str] = field(default_factory=dict)  # by stay id; an empty one has been removed
    stays: tuple[StayState, ...] = ()  # as the user has corrected or added them, by rising id
    first_stays: dict[int, int] = field(default_factory=dict)  # for the ids of those, the stay that each was given to
    woken: Recollection | None = None  # objects that the tracker was not given at its start, and needs now
    woken_ns: int = 0  # the stamp of the last update that had been written when they were read
