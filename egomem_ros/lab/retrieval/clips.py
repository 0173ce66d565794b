"""Videos with true tracks and visual queries: simulated walks, and Ego4D's VQ2D clips."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from egomem_ros.geometry import Array, Box
from egomem_ros.lab.errors import DataError
from egomem_ros.records import SECOND_NS, Frame, Instance
from egomem_ros.sensors.recording import Recording
from egomem_ros.sensors.settings import SensorSettings

Truth = Mapping[int, Instance]  # by object, in `Frame.colour`


@dataclass(frozen=True)
class VisualQuery:
    photo: Array
    before: int  # only earlier frames may be used
    response: Mapping[int, Box]  # by frame number, in the camera's own pixels


class Clip(Protocol):
    def frames(self) -> Iterator[tuple[Frame, Truth]]: ...

    def queries(self) -> list[VisualQuery]:
        """Call it once the frames have been read."""


class SimulatedClip:
    """A walk at Ego4D's 5 frames a second. At its end, each object without a twin is asked for by a new photo."""

    RATE = 5

    def __init__(self, scans: Path, textures: Path, split: str, seed: int, seconds: float) -> None:
        from egomem_ros.lab.sim.assets import Assets
        from egomem_ros.lab.sim.walks import Walk

        self._walk = Walk(Assets.load(scans, textures, split=split), seed, seconds=seconds, rate=self.RATE)
        self._tracks: dict[int, dict[int, Box]] = defaultdict(dict)

    def frames(self) -> Iterator[tuple[Frame, Truth]]:
        from egomem_ros.lab.tracking.true_detections import true_instances

        for number, moment in enumerate(self._walk):
            truth = true_instances(moment.instances)
            for object_id, instance in truth.items():
                self._tracks[object_id][number] = instance.box
            yield moment.frame, truth

    def queries(self) -> list[VisualQuery]:
        looks, asked = self._walk.looks, []
        for object_id, track in sorted(self._tracks.items()):
            numbers = np.array(list(track))
            runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > self.RATE / 2 + 1) + 1)
            lasting = [run.tolist() for run in runs if len(run) >= self.RATE / 2]
            if lasting and list(looks.values()).count(looks[object_id]) == 1:
                asked.append(
                    VisualQuery(self._walk.photo(object_id), len(self._walk), {n: track[n] for n in lasting[-1]})
                )
        return asked


@dataclass(frozen=True)
class Mark:
    """One of Ego4D's boxes, as shares of the picture's width and height."""

    frame: int
    shares: Array

    @classmethod
    def read(cls, box: Mapping[str, Any]) -> "Mark":
        edges = np.array([box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]], float)
        return cls(int(box["frame_number"]), (edges / ([box["original_width"], box["original_height"]] * 2)).clip(0, 1))

    def pixels(self, width: int, height: int) -> tuple[int, int, int, int]:
        x0, y0, x1, y1 = (self.shares * [width, height, width, height]).round().astype(int).tolist()
        return min(x0, width - 1), min(y0, height - 1), max(x1, x0 + 1), max(y1, y0 + 1)


@dataclass(frozen=True)
class QuerySet:
    before: int
    crop: Mark
    response: list[Mark]
    track: list[Mark]  # EgoTracks' long track where the file has one, and else the response


class Ego4DClip:
    def __init__(self, video: Path, rate: float, sets: list[QuerySet], settings: SensorSettings) -> None:
        self._video, self._rate, self._sets, self._settings = video, rate, sets, settings
        self._photos: dict[int, Array] = {}
        self._size = 0, 0

    def frames(self) -> Iterator[tuple[Frame, Truth]]:
        """A video of a higher rate is thinned to that of the annotations."""
        marks = [{mark.frame: mark for mark in each.track} for each in self._sets]
        number, start_ns = 0, None
        with Recording(self._video, self._settings) as recording:
            for frame in recording:
                start_ns = frame.stamp_ns if start_ns is None else start_ns
                if (frame.stamp_ns - start_ns) / SECOND_NS * self._rate < number - 0.05:
                    continue
                size, self._size = frame.colour.shape[1::-1], frame.original_size
                for n, each in enumerate(self._sets):
                    if each.crop.frame == number:
                        x0, y0, x1, y1 = each.crop.pixels(*size)
                        self._photos[n] = frame.colour[y0:y1, x0:x1].copy()
                boxes = {n: track[number].pixels(*size) for n, track in enumerate(marks, 1) if number in track}
                yield frame, {n: Instance(box, None, 1.0) for n, box in boxes.items()}
                number += 1

    def queries(self) -> list[VisualQuery]:
        if len(self._photos) < len(self._sets):
            raise DataError(f"{self._video} ends before the frame of a visual crop")
        return [
            VisualQuery(self._photos[n], each.before, {mark.frame: mark.pixels(*self._size) for mark in each.response})
            for n, each in enumerate(self._sets)
        ]


def read_annotations(path: Path) -> dict[str, tuple[float, list[QuerySet]]]:
    """Returns the rate and the valid queries of each clip that has any, by `clip_uid`."""
    try:
        clips = [clip for video in json.loads(path.read_bytes())["videos"] for clip in video["clips"]]
        found = {clip["clip_uid"]: (float(clip["clip_fps"]), _query_sets(clip)) for clip in clips}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(f"{path} is not an Ego4D VQ2D annotation file with response tracks ({error!r})") from None
    return {uid: clip for uid, clip in found.items() if clip[1]}


def _query_sets(clip: Mapping[str, Any]) -> list[QuerySet]:
    sets = []
    for annotation in clip["annotations"]:
        for each in annotation["query_sets"].values():
            if each["is_valid"] and (response := list(map(Mark.read, each["response_track"]))):
                track = list(map(Mark.read, each.get("lt_track", ()))) or response
                sets.append(QuerySet(int(each["query_frame"]), Mark.read(each["visual_crop"]), response, track))
    return sets
