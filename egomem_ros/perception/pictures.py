"""The whole pictures that leave perception: a thumbnail for the tracker, and a larger picture for the memory."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.crops import fit
from egomem_ros.perception.odometry import PosedFrame
from egomem_ros.perception.people import POSSIBLE, blur_people, blurred_mask
from egomem_ros.perception.privacy import SIDE, UNEXAMINED, PeopleMap
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.records import Frame, Observation, Thumbnail
from egomem_ros.sensors.images import encode_jpeg

THUMBNAIL_GAP = PICTURE_GAP = 0.29  # seconds
THUMBNAIL_SIDE, PICTURE_SIDE = 160, 480
MOST_UNEXAMINED, LONGEST_PICTURE_GAP = 0.15, 0.85  # of a picture; seconds
BLANK = 128
_NOBODY = np.zeros((2, 2), np.float32)


class Pictures:
    def __init__(self, settings: PerceptionSettings) -> None:
        self._crops_only, self._blurs = settings.crops_only, settings.blur_people
        self._thumbnail_at = self._pictured_at = self._sent_at = -np.inf
        self.people = PeopleMap()

    def take(
        self, posed: PosedFrame, observations: Sequence[Observation], outlines: Iterable[Array]
    ) -> tuple[Thumbnail | None, bytes | None]:
        """Returns the thumbnail and the picture, each if it is due. `outlines` are of things, which stay sharp."""
        frame, now = posed.frame, posed.seconds
        if frame.deferred_depth:  # the next frame with depth is near
            return None, None
        thumbnail_due = frame.pose is not None and posed.sharpness >= 0.4 and now - self._thumbnail_at >= THUMBNAIL_GAP
        gap = PICTURE_GAP / 2 if thumbnail_due else PICTURE_GAP  # taken together, the two share one map of people
        picture_due = bool(observations) and not self._crops_only and now - self._pictured_at >= gap
        if not thumbnail_due and not picture_due:
            return None, None
        people = self.people.at(posed) if self._blurs and not self._crops_only else _NOBODY
        things = _filled(outlines, posed)
        thumbnail = picture = None
        if thumbnail_due:
            thumbnail, self._thumbnail_at = self._thumbnail(posed, people, things), now
        if picture_due:
            self._pictured_at = now
            # A picture that would be much blurred is left out, if the last one shows the same things better.
            news = now - self._sent_at > LONGEST_PICTURE_GAP or any(each.view for each in observations)
            if news or (people == UNEXAMINED).mean() < MOST_UNEXAMINED:
                picture, self._sent_at = _picture(frame, people, things), now
        return thumbnail, picture

    def blurred(self, colour: Array, posed: PosedFrame, outlines: Iterable[Array]) -> Array:
        """Returns a frame's upright image with its people blurred, if the settings want that."""
        if not self._blurs:
            return colour
        things = cv2.resize(_filled(outlines, posed), colour.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return blur_people(colour, self.people.at(posed), things > 0)

    def _thumbnail(self, posed: PosedFrame, people: Array, things: Array) -> Thumbnail:
        """What is blurred has no depth, so the tracker concludes nothing from it. With `crops_only`, depth is all."""
        frame, colour = posed.frame, fit(posed.soft, THUMBNAIL_SIDE)
        size = colour.shape[1], colour.shape[0]
        keep, depth = cv2.resize(things, size, interpolation=cv2.INTER_NEAREST_EXACT) > 0, None
        if frame.depth is not None:
            depth = cv2.resize(frame.depth, size, interpolation=cv2.INTER_NEAREST_EXACT)
            depth[blurred_mask(people, colour.shape, keep)] = 0
        colour = np.full_like(colour, BLANK) if self._crops_only else blur_people(colour, people, keep)
        return Thumbnail(frame.intrinsics.resized(*size), colour, depth)


def _filled(outlines: Iterable[Array], posed: PosedFrame) -> Array:
    """Returns a mask of the outlines, at half size."""
    things = np.zeros(posed.soft.shape[:2], np.uint8)
    for outline in outlines:
        cv2.fillPoly(things, [(outline / 2).round().astype(np.int32)], (1,))
    return things


def _picture(frame: Frame, people: Array, things: Array) -> bytes:
    scale = min(PICTURE_SIDE / max(frame.original.shape[:2]), 1)
    picture = cv2.resize(frame.original, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR)
    if people.max() > POSSIBLE:
        # The camera's own image may be turned, and its lens may show more than `colour` does.
        to_colour = np.linalg.inv(to_original(frame))
        people = _as_in_original(people, to_colour, frame, fit(picture, SIDE).shape, float(UNEXAMINED))
        picture = blur_people(picture, people, _as_in_original(things, to_colour, frame, picture.shape, 0) > 0)
    return encode_jpeg(picture, 70)


def _as_in_original(grid: Array, to_colour: Array, frame: Frame, shape: tuple[int, ...], outside: float) -> Array:
    """Takes a map that spans `colour` to one of `shape` that spans the camera's own image."""
    cells = _scaling((frame.intrinsics.width, frame.intrinsics.height), grid.shape[::-1])
    warp = cells @ to_colour @ _scaling(shape[1::-1], frame.original_size)
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(grid, warp[:2], shape[1::-1], flags=flags, borderValue=(outside,))


def _scaling(size: tuple[int, ...], to: tuple[int, ...]) -> Array:
    x, y = np.divide(to, size)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def camera_matrix(frame: Frame) -> Array:
    """Returns the 3x3 matrix from the optical frame to the camera's own pixels, less any distortion of its lens."""
    return to_original(frame) @ frame.intrinsics.matrix


def to_original(frame: Frame, box: Array | None = None) -> Array:
    """Returns the affine map that best takes pixels of `colour`, or of a box in it, to the camera's own."""
    low, high = np.reshape((0, 0, frame.intrinsics.width, frame.intrinsics.height) if box is None else box, (2, 2))
    shares = np.stack(np.meshgrid(*[np.linspace(0.1, 0.9, 4)] * 2), axis=-1).reshape(-1, 2)
    pixels = low + shares * (high - low)
    # A pixel's centre has whole coordinates, and its box lies on pixel edges.
    own = frame.to_original(np.hstack([pixels, pixels + 1])).reshape(-1, 2, 2).mean(axis=1) - 0.5
    rows = np.linalg.lstsq(np.column_stack([pixels, np.ones(len(pixels))]), own, rcond=None)[0].T
    return np.vstack([rows, [0, 0, 1]])
