"""Reads features in the layout that the Whareformer authors publish: a folder for each video, and one CSV."""

import csv
import json
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from egomem_ros.geometry import Array, box_areas
from egomem_ros.lab.errors import DataError
from egomem_ros.lab.tracking.detections import CachedDetections
from egomem_ros.records import REID_SIZE

ANNOTATIONS, FEATURES, LOCATIONS = "object_annotations.json", "2D_feat_masked_PCA_256d.pkl", "3D_feat_aligned.pkl"


class _ArrayUnpickler(pickle.Unpickler):
    """A pickle can run any code that it names, so this one may name only what numpy arrays are made of."""

    def find_class(self, module: str, name: str) -> Any:
        array = np.zeros(1)
        known = {
            "ndarray": np.ndarray,
            "dtype": np.dtype,
            "_reconstruct": array.__reduce__()[0],
            "_frombuffer": array.__reduce_ex__(5)[0],
        }
        if module.split(".")[0] != "numpy" or name not in known:
            raise pickle.UnpicklingError(f"it names {module}.{name}, and only arrays are loaded")
        return known[name]


@dataclass(frozen=True)
class PublishedFeatures:
    folder: Path
    table: Path
    identity: str  # the annotations' key that tells objects apart
    names: dict[str, list[str]]  # of the videos of each kind

    def detections(self, kind: str) -> Sequence[CachedDetections]:
        with self.table.open(newline="") as file:
            rows = {row.get("video_id"): row for row in csv.DictReader(file)}
        detections = []
        for name in self.names.get(kind, ()):
            if name not in rows:
                raise DataError(f"{self.table} has no row whose video_id is {name}")
            try:
                fps, length = float(rows[name]["fps"]), int(float(rows[name]["frames"]))
                detections.append(_read_video(self.folder / name, fps, length, self.identity))
            except (KeyError, ValueError, TypeError, EOFError, pickle.UnpicklingError) as error:
                raise DataError(f"{self.folder / name} is not in the published layout: {error!r}") from None
        return detections


def video_names(folder: Path) -> list[str]:
    if names := sorted(path.parent.name for path in folder.glob(f"*/{ANNOTATIONS}")):
        return names
    raise DataError(f"no folder in {folder} holds {ANNOTATIONS}")


def _read_video(folder: Path, fps: float, length: int, identity: str) -> CachedDetections:
    listed = json.loads((folder / ANNOTATIONS).read_text())["video_annotations"]
    annotations = {Path(frame["frame_name"]).stem: frame["annotations"] for frame in listed}
    features, locations = _read_arrays(folder / FEATURES), _read_arrays(folder / LOCATIONS)
    names = sorted((name for name in features if len(features[name])), key=_frame_number)
    for name in names:
        if not len(annotations[name]) == len(features[name]) == len(locations[name]):
            raise ValueError(f"{name} has unequal numbers of annotations, features and locations")
    objects = [each for name in names for each in annotations[name]]
    frames, count = np.array([_frame_number(name) for name in names]), len(objects)
    boxes = np.array([each["bounding_box"] for each in objects], float)
    feature = np.concatenate([features[name] for name in names]).astype(np.float32)
    return CachedDetections(
        fps,
        length + 1,  # their frames count from 1
        frame=frames.repeat([len(features[name]) for name in names]),
        identity=np.unique([str(each[identity]) for each in objects], return_inverse=True)[1] + 1,
        tracklet=np.arange(count),
        box=boxes,
        position=np.concatenate([locations[name] for name in names]).astype(float),
        extent=np.full((count, 3), np.nan),
        score=np.ones(count),
        pixels=box_areas(boxes),
        truncated=np.zeros(count, bool),
        discovered=np.ones(count, bool),
        view=np.arange(count),
        features={"default": feature, "paper": feature},
        colour=np.ones((count, 1), np.float32),
        reid=np.zeros((count, REID_SIZE), np.float32),
        sharpness=np.ones(count),
        surface=np.full((count, 1, 3), np.nan),
        frames=frames,
        searched=np.ones(len(frames), bool),
        pose=np.full((len(frames), 4, 4), np.nan),
    )


def _read_arrays(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        return dict(_ArrayUnpickler(file).load())


def _frame_number(name: str) -> int:
    return int(name.rsplit("_", 1)[-1])
