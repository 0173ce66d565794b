"""A local track is a discovered object as one camera follows it: coloured points in the odometry frame, and a state."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from egomem_ros.geometry import Array, transform
from egomem_ros.perception import lifting
from egomem_ros.perception.odometry import GUESSED_RANGE, PosedFrame
from egomem_ros.records import Instance, View

INNER, OUTLINE = 64, 36  # a shape's points: first those inside it, then those around it
BORDER = 3  # pixels; a box that comes this near the image's edge may be cut by it
TRACKLET_GAP = 1.5  # seconds out of sight that end the tracklet of a resting thing
SEARCH_SECONDS = 5.0  # for which a thing that was lost in view is searched for
SETTLING = 0.6  # seconds without a move, after which a thing is at rest


@dataclass(frozen=True)
class Shape:
    """What one mask in one frame showed."""

    seconds: float
    pixels: Array  # (INNER + OUTLINE, 2), in that frame
    points: Array  # (INNER + OUTLINE, 3)
    colours: Array  # (INNER, 3), divided by the frame's `light`
    centre: Array
    extent: Array
    pixel_count: int
    area: float  # square metres, facing the camera
    eye: Array  # where the camera was
    measured: bool  # from depth; otherwise the shape is flat, at a triangulated or guessed range
    truncated: bool
    score: float
    label: str


@dataclass(frozen=True)
class Appearance:
    """The cheap parts of a descriptor, by which a mask is recognised between key frames."""

    reid: Array
    colour: Array
    pixel_count: int


@dataclass(frozen=True)
class Description:
    """The last view of a track, with what decides when another is due."""

    view: View
    shape: Shape


@dataclass(eq=False)
class LocalTrack:
    shape: Shape  # from its latest mask
    log_odds: float  # that it is a real object
    born_at: float  # this and all other times are in seconds
    seen_at: float
    # Where the shape's points lay at `flowed_at`. While the thing is lost they go on with whatever covers it.
    pixels: Array
    flowed_at: float
    agreeing: Array = field(default_factory=lambda: np.ones(INNER, bool))  # the points that last looked right
    offset: Array = field(default_factory=lambda: np.zeros(3))  # of the object from its shape
    velocity: Array = field(default_factory=lambda: np.zeros(2))  # pixels a second
    seen_in: PosedFrame | None = None  # the frame at `seen_at`, for as long as the thing may be searched for
    masked_in: PosedFrame | None = None  # likewise, the frame of its shape
    trail: Array | None = None  # while it is lost: the pixel that the motion around its last place has gone to
    drift: Array = field(default_factory=lambda: np.zeros(3))  # see motion.py
    slack: float = 0.0
    moved_at: float = -np.inf
    searched_at: float = -np.inf
    searches: int = 0
    held: bool = False
    touched: bool = False  # by a hand, in the last key frame or crop that showed it
    near_people: bool = False  # there were some in that picture
    lost_frames: int = 0  # in a row, in which its place was in plain view and did not look like it
    gone: bool = False  # a key frame has shown its place without it, so only a mask can bring it back
    tracklet: int | None = None  # once it is reported
    interrupted: bool = False  # back after a while with no mask to vouch for it, so its tracklet is over
    description: Description | None = None
    view_sent: bool = False
    resumed: bool = False  # back in view after a while, and not yet described again
    gallery: tuple[Appearance, ...] = ()
    rays: lifting.Rays = field(default_factory=lifting.Rays)

    @classmethod
    def of(cls, shape: Shape, log_odds: float) -> "LocalTrack":
        now = shape.seconds
        return cls(shape, log_odds, now, now, shape.pixels, now)

    @property
    def moving(self) -> bool:
        """It was on the move when last seen."""
        return self.seen_at - self.moved_at < SETTLING


def is_truncated(box: tuple[float, ...], width: int, height: int) -> bool:
    return bool(min(box[0], box[1], width - box[2], height - box[3]) < BORDER)


def shape_of(instance: Instance, posed: PosedFrame, known_range: float | None) -> Shape:
    """`known_range` stands in when the object has no depth."""
    frame, corner = posed.frame, np.array(instance.box[:2])
    camera, mask, core = frame.intrinsics, lifting.solid_mask(instance), lifting.core_mask(instance)
    inside = np.flatnonzero(core)
    rows, columns = np.divmod(inside[lifting.spread(len(inside), INNER)], core.shape[1])
    pixels = np.concatenate([np.column_stack([columns, rows]), _outline(mask)]) + corner
    seen = None if frame.depth is None else lifting.surface(instance, core, frame.depth, camera)
    if seen is None:
        z = np.full(len(pixels), known_range or _range_around(instance, posed))
    else:
        places = seen[:, :2]
        z = seen[(np.square(places).sum(axis=1) - 2 * pixels @ places.T).argmin(axis=1), 2]  # the nearest one's
    local = camera.unproject(pixels[:, 0], pixels[:, 1], z)
    points = transform(posed.pose, local)
    return Shape(
        seconds=posed.seconds,
        pixels=pixels.astype(np.float32),
        points=points,
        colours=posed.colours_at(pixels[:INNER]) / posed.light,
        centre=lifting.bounds(points)[0],
        extent=lifting.bounds(points if frame.pose is None else transform(frame.pose, local))[1],
        pixel_count=(count := int(np.count_nonzero(mask))),
        area=float(count * z[:INNER].mean() ** 2 / (camera.fx * camera.fy)),
        eye=posed.pose[:3, 3],
        measured=seen is not None,
        truncated=is_truncated(instance.box, camera.width, camera.height),
        score=instance.score,
        label=instance.label,
    )


def _outline(mask: Array) -> Array:
    """Returns OUTLINE points in order around a mask, with its four extremes among them."""
    contours = cv2.findContours(np.ascontiguousarray(mask, np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    longest = max(map(len, contours))
    rim = np.concatenate([contour[:, 0] for contour in contours if len(contour) > longest / 4])
    even = np.linspace(0, len(rim), OUTLINE - 4, endpoint=False).astype(int)
    outline: Array = rim[np.sort(np.concatenate([even, rim.argmin(axis=0), rim.argmax(axis=0)]))]
    return outline


def _range_around(instance: Instance, posed: PosedFrame) -> float:
    """Glass and black things have no depth of their own, but stand on something that has."""
    if posed.frame.depth is None:
        return GUESSED_RANGE
    x0, _, x1, y1 = instance.box
    below = posed.frame.depth[max(y1 - 6, 0) : y1 + 10, x0:x1]
    return float(np.median(below[below > 0])) if below.any() else GUESSED_RANGE
