"""A video of what was tracked: each object's mask and id, drawn on the upright frames."""

import colorsys
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from egomem_ros.errors import EgomemError
from egomem_ros.geometry import Array
from egomem_ros.records import SECOND_NS, Frame, TrackUpdate

RATE = 30  # frames are repeated or left out to keep to the recording's clock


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


class Video:
    def __init__(self, path: Path, first: Frame) -> None:
        self.size = first.colour.shape[1], first.colour.shape[0]
        self.writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), RATE, self.size)
        if not self.writer.isOpened():
            raise EgomemError(f"cannot write the video {path}: its folder must exist, and its name end in .mp4")
        self.stamp_ns, self.owed = first.stamp_ns, 1.0

    def add(self, frame: Frame, update: TrackUpdate, outlines: Mapping[int, Array]) -> None:
        self.owed += np.clip((frame.stamp_ns - self.stamp_ns) / SECOND_NS, 0, 1) * RATE
        self.stamp_ns = frame.stamp_ns
        picture = cv2.resize(draw_tracks(frame.colour, update, outlines)[..., ::-1], self.size)
        while self.owed > 0.5:
            self.writer.write(picture)
            self.owed -= 1

    def close(self) -> None:
        self.writer.release()
