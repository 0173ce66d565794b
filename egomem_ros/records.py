"""What the stages pass to each other: Frame -> perception -> Percept -> tracker -> TrackUpdate -> memory.

Images are RGB, lengths are metres, and a pose is the 4x4 transform from an optical frame to the world frame.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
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

    def at(self, stamp_ns: int) -> Array:
        nearest: Array = self.transforms[np.abs(self.stamps_ns - stamp_ns).argmin()]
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


@dataclass(frozen=True)
class Descriptor:
    feature: Array  # float32 from the descriptor model, of unit length
    colour: Array  # float32 square root of a Lab histogram, of unit length
    # Float32 from the re-identification network, of unit length; zeros if it is unknown.
    reid: Array = field(default_factory=lambda: np.zeros(REID_SIZE, np.float32))


@dataclass(frozen=True)
class View:
    """How an object looked in one frame."""

    descriptor: Descriptor
    crop: bytes  # JPEG of the box, upright
    mask: bytes  # PNG of the same size
    sharpness: float  # from 0, blurred, to 1


@dataclass(frozen=True)
class Observation:
    """One object in one frame."""

    run: int  # the same for as long as perception follows the object; its first observation has a view
    box: Box  # in the camera's own pixels
    score: float
    pixels: int  # the visible area at working size
    position: Array | None  # of the object's centre in the world frame
    extent: Array | None  # along the world's axes
    whole: bool  # not cut by the image's border
    discovered: bool  # backed by a new mask, rather than only followed
    view: View | None = None  # only when the object is new or looks new
    label: str = ""
    surface: Array | None = None  # (N, 3), up to 32 world points spread over the mask's inside; with a view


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
    session: int  # differs for each start of perception, whose runs then count from 0 again
    image_size: tuple[int, int]  # the camera's own width and height
    pose: Array | None
    world_frame: str
    observations: tuple[Observation, ...]
    searched: bool = False  # discovery has just reported, so what is not observed was looked for
    thumbnail: Thumbnail | None = None  # a few times a second, of sharp frames
    picture: bytes | None = None  # JPEG of the camera's image, scaled down; a few times a second
    epoch: int = 0
    correction: Correction | None = None
    described_by: str = ""  # names the model and crop size behind the views' descriptors, if that is known


class Status(str, Enum):
    PRESENT = "present"
    MISSING = "missing"
    UNVERIFIED = "unverified"  # its position is from a world origin that may no longer hold


class EventKind(str, Enum):
    APPEARED = "appeared"
    MOVED = "moved"
    MISSING = "missing"
    FOUND_AGAIN = "found_again"
    MERGED = "merged"
    UNVERIFIED = "unverified"
    VERIFIED = "verified"


@dataclass(frozen=True)
class Event:
    kind: EventKind
    stamp_ns: int
    object_id: int
    position: Array | None  # where it is now; for MISSING, the empty place
    merged_id: int = 0  # for MERGED: the younger id, which from now on resolves to `object_id`


@dataclass(frozen=True)
class Sighting:
    """An observation with its identity. Ids start at 1."""

    object_id: int
    observation: Observation
    position: Array | None  # the track's estimate, fused over its stay at this place
    extent: Array | None


@dataclass(frozen=True)
class TrackUpdate:
    """What the tracker makes of one percept. The memory applies `correction`, then `events`, then `sightings`."""

    percept: Percept
    sightings: tuple[Sighting, ...]
    events: tuple[Event, ...] = ()
    correction: Correction | None = None  # the percept's, or the tracker's own re-alignment of unverified objects


@dataclass(frozen=True)
class RememberedTrack:
    object_id: int
    position: Array | None
    extent: Array | None
    status: Status
    last_seen_ns: int
    descriptors: tuple[Descriptor, ...]


@dataclass(frozen=True)
class Recollection:
    """What a tracker needs from the memory to carry on after a restart."""

    tracks: tuple[RememberedTrack, ...] = ()
    aliases: dict[int, int] = field(default_factory=dict)  # merged id -> surviving id
    next_id: int = 1
    world_frame: str = ""
    map_id: str = ""
