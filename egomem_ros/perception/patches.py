"""A patch is a discovered object as perception follows it: coloured points in the steady frame, and a belief."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from egomem_ros.geometry import Array, transform
from egomem_ros.perception import lifting
from egomem_ros.perception.motion import Shot
from egomem_ros.records import Instance, View

INNER, OUTLINE = 64, 36  # a shape's points: first those inside it, then those around it
BORDER = 3  # pixels; a box that comes this near the image's edge may be cut by it
GUESSED_RANGE = 1.5


@dataclass(frozen=True)
class Shape:
    """What one mask in one key frame showed."""

    points: Array  # (INNER + OUTLINE, 3)
    colours: Array  # (INNER, 3)
    centre: Array
    extent: Array
    pixels: int
    area: float  # square metres, facing the camera
    eye: Array  # where the camera was
    measured: bool  # from depth; otherwise the shape is flat, at a triangulated or guessed range
    whole: bool
    score: float
    label: str


@dataclass(frozen=True)
class Look:
    """The last view of a patch, with what decides when another is due."""

    view: View
    shape: Shape


@dataclass(eq=False)
class Patch:
    shape: Shape
    seen_at: float  # seconds
    seen_from: Array  # the pose then
    belief: float = 0.0  # rises with each key frame that shows it, and falls with each that should have
    run: int | None = None  # once it is reported
    look: Look | None = None
    look_sent: bool = False
    resumed: bool = False  # back in view after a while, and not yet discovered again
    lost_frames: int = 0  # in a row, in which its place was in plain view and did not look like it
    offset: Array = field(default_factory=lambda: np.zeros(3))  # of the object from its shape
    velocity: Array = field(default_factory=lambda: np.zeros(3))
    moving: bool = False
    rays: lifting.Rays = field(default_factory=lifting.Rays)


def is_whole(box: tuple[float, ...], width: int, height: int) -> bool:
    return bool(min(box[0], box[1], width - box[2], height - box[3]) >= BORDER)


def shape_of(instance: Instance, shot: Shot, known_range: float | None) -> Shape:
    """`known_range` stands in when the object has no depth."""
    frame, corner = shot.frame, np.array(instance.box[:2])
    camera, mask, core = frame.intrinsics, lifting.solid_mask(instance), lifting.core_mask(instance)
    inside = np.flatnonzero(core)
    rows, columns = np.divmod(inside[lifting.spread(len(inside), INNER)], core.shape[1])
    pixels = np.concatenate([np.column_stack([columns, rows]), _outline(mask)]) + corner
    seen = None if frame.depth is None else lifting.surface(instance, core, frame.depth, camera)
    if seen is None:
        z = np.full(len(pixels), known_range or _range_around(instance, shot))
    else:
        places = seen[:, :2]
        z = seen[(np.square(places).sum(axis=1) - 2 * pixels @ places.T).argmin(axis=1), 2]  # the nearest one's
    local = camera.unproject(pixels[:, 0], pixels[:, 1], z)
    points = transform(shot.pose, local)
    return Shape(
        points=points,
        colours=shot.colours_at(pixels[:INNER]).astype(np.float32),
        centre=lifting.bounds(points)[0],
        extent=lifting.bounds(points if frame.pose is None else transform(frame.pose, local))[1],
        pixels=(count := int(np.count_nonzero(mask))),
        area=float(count * z[:INNER].mean() ** 2 / (camera.fx * camera.fy)),
        eye=shot.pose[:3, 3],
        measured=seen is not None,
        whole=is_whole(instance.box, camera.width, camera.height),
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


def _range_around(instance: Instance, shot: Shot) -> float:
    """Glass and black things have no depth of their own, but stand on something that has."""
    if shot.frame.depth is None:
        return GUESSED_RANGE
    x0, _, x1, y1 = instance.box
    below = shot.frame.depth[max(y1 - 6, 0) : y1 + 10, x0:x1]
    return float(np.median(below[below > 0])) if below.any() else GUESSED_RANGE
