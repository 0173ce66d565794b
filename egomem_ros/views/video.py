"""A video of what was tracked: each object's mask and id, drawn on the upright frames."""

import colorsys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from egomem_ros.errors import EgomemError
from egomem_ros.geometry import Array
from egomem_ros.outputs import open_private
from egomem_ros.records import SECOND_NS, Frame, TrackUpdate

RATE = 30  # frames are repeated or left out to keep to the recording's clock
BITS_A_PIXEL_SECOND = 10


def id_colour(object_id: int) -> tuple[int, ...]:
    """Returns an RGB colour that differs clearly from those of nearby ids."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(object_id * 0.618 % 1, 0.75, 1))


def draw_tracks(image: Array, update: TrackUpdate, outlines: Mapping[int, Array]) -> Array:
    shapes = [
        (sighting, outlines[sighting.observation.tracklet].round().astype(np.int32))
        for sighting in update.sightings
        if sighting.observation.tracklet in outlines
    ]
    tinted = image.copy()
    for sighting, outline in shapes:
        cv2.fillPoly(tinted, [outline], id_colour(sighting.object_id))
    picture = cv2.addWeighted(image, 0.7, tinted, 0.3, 0)
    for sighting, outline in shapes:
        colour, (x, y) = id_colour(sighting.object_id), np.maximum(outline.min(axis=0), [0, 14]).tolist()
        cv2.polylines(picture, [outline], True, colour, 1, cv2.LINE_AA)
        text = f"{sighting.object_id} {sighting.observation.label}".strip()
        width = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)[0][0]
        cv2.rectangle(picture, (x, y - 14), (x + width + 3, y), colour, cv2.FILLED)
        cv2.putText(picture, text, (x + 1, y - 2), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
    return picture


class VideoWriter:
    """Written with PyAV, since OpenCV's writer does not tell of a full disk."""

    def __init__(self, path: Path, first: Frame) -> None:
        import av

        self._path, self._stamp_ns, self._owed, self._count = path, first.stamp_ns, 1.0, 0
        self._from_pixels, self._error = av.VideoFrame.from_ndarray, av.FFmpegError
        try:
            self._container = av.open(f"file:{path}", "w")
            self._stream = self._container.add_stream("mpeg4", RATE)
        except ValueError:
            raise EgomemError(f"cannot write the video {path}: its name must end in .mp4") from None
        open_private(path, "wb").close()
        codec = self._codec = self._stream.codec_context
        codec.height, codec.width = (side // 2 * 2 for side in first.colour.shape[:2])
        codec.bit_rate = codec.height * codec.width * BITS_A_PIXEL_SECOND

    def add(self, colour: Array, update: TrackUpdate, outlines: Mapping[int, Array]) -> None:
        self._owed += np.clip((update.percept.stamp_ns - self._stamp_ns) / SECOND_NS, 0, 1) * RATE
        self._stamp_ns = update.percept.stamp_ns
        picture = self._from_pixels(draw_tracks(colour, update, outlines), "rgb24")
        picture = picture.reformat(self._codec.width, self._codec.height, "yuv420p")
        while self._owed > 0.5:
            picture.pts, self._count, self._owed = self._count, self._count + 1, self._owed - 1
            with self._explained():
                self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        with self._explained(), self._container:
            self._container.mux(self._stream.encode())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._error as error:
            raise EgomemError(f"cannot write the video {self._path}: {error.strerror}") from None
