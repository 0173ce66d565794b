"""One video's cached detections, from true masks and with true identities, as the papers use them."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from egomem_ros.geometry import Array, Intrinsics, normalised
from egomem_ros.records import SECOND_NS, Descriptor, Observation, Percept, Thumbnail, View
from egomem_ros.tracking.places import NOWHERE

SURFACE_POINTS = 16
THUMBNAIL_SIZE = 80, 60
NEAREST, DEPTH_STEP = 0.25, 0.012  # a thumbnail's depth is kept in steps of 1.2%, from 0.25 m


@dataclass(frozen=True)
class CachedDetections:
    fps: float
    length: int  # in frames
    # One entry for each observation, in the order of time. What is unknown is NaN.
    frame: Array
    identity: Array  # from 1; 0 is no object
    tracklet: Array
    box: Array
    position: Array
    extent: Array
    score: Array
    pixels: Array
    truncated: Array
    discovered: Array
    view: Array  # an index into the next group, or -1
    # One entry for each view. `features` has `default`, `paper` and `box`.
    features: dict[str, Array]
    colour: Array
    reid: Array
    sharpness: Array
    surface: Array  # about the observation's position
    # One entry for each frame that perception reported.
    frames: Array
    searched: Array
    pose: Array
    thumbnails: dict[int, Thumbnail] = field(default_factory=dict)

    def slices(self) -> Iterator[tuple[int, slice]]:
        """Yields each frame with the span of its observations."""
        starts, ends = (self.frame.searchsorted(self.frames, side).tolist() for side in ("left", "right"))
        yield from zip(self.frames.tolist(), map(slice, starts, ends))

    def percepts(self) -> Iterator[tuple[Percept, slice]]:
        for (frame, span), searched, pose in zip(self.slices(), self.searched, self.pose):
            observations = tuple(self._observation(n) for n in range(span.start, span.stop))
            stamp_ns, thumbnail = round(frame / self.fps * SECOND_NS), self.thumbnails.get(frame)
            yield Percept(stamp_ns, "camera", 0, (0, 0), _known(pose), "map", observations, searched, thumbnail), span

    def _observation(self, n: int) -> Observation:
        view, surface, index = None, None, self.view[n]
        if index >= 0:
            descriptor = Descriptor(self.features["default"][index], self.colour[index], self.reid[index])
            view, surface = View(descriptor, b"", b"", self.sharpness[index]), self.surface[index] + self.position[n]
        return Observation(
            int(self.tracklet[n]),
            tuple(self.box[n].tolist()),
            float(self.score[n]),
            int(self.pixels[n]),
            _known(self.position[n]),
            _known(self.extent[n]),
            bool(self.truncated[n]),
            bool(self.discovered[n]),
            view,
            surface=None if surface is None else _known(surface),
        )


class Videos(Protocol):
    def detections(self, kind: str) -> Sequence[CachedDetections]:
        """The kinds are `test` and `train`."""


def _known(values: Array) -> Array | None:
    return None if np.isnan(values.flat[0]) else values


def detections_of(percepts: dict[int, Percept], identities: Sequence[int], fps: float, length: int) -> CachedDetections:
    """Takes percepts by frame number, and an identity for each of their observations."""
    shown = [each for percept in percepts.values() for each in percept.observations]
    viewed = [(each, each.view) for each in shown if each.view]
    has_view = np.array([each.view is not None for each in shown], bool)
    return CachedDetections(
        fps,
        length,
        frame=np.repeat(list(percepts), [len(percept.observations) for percept in percepts.values()]),
        identity=np.array(identities, int),
        view=np.where(has_view, has_view.cumsum() - 1, -1),
        features={"default": np.array([view.descriptor.feature for _, view in viewed])},
        colour=np.array([view.descriptor.colour for _, view in viewed]),
        reid=np.array([view.descriptor.reid for _, view in viewed]),
        sharpness=np.array([view.sharpness for _, view in viewed]),
        surface=np.array([_surface(each) for each, _ in viewed]),
        frames=np.array(list(percepts)),
        searched=np.array([percept.searched for percept in percepts.values()]),
        pose=np.array([np.full((4, 4), np.nan) if each.pose is None else each.pose for each in percepts.values()]),
        thumbnails={frame: percept.thumbnail for frame, percept in percepts.items() if percept.thumbnail},
        **{
            name: np.array([NOWHERE if getattr(each, name) is None else getattr(each, name) for each in shown])
            for name in ("tracklet", "box", "position", "extent", "score", "pixels", "truncated", "discovered")
        },
    )


def _surface(observation: Observation) -> Array:
    if observation.surface is None or observation.position is None:
        return np.full((SURFACE_POINTS, 3), np.nan)
    chosen = np.arange(SURFACE_POINTS) * len(observation.surface) // SURFACE_POINTS
    offsets: Array = observation.surface[chosen] - observation.position
    return offsets


# Each column is stored as whole multiples of a step, which compress well.
_STEPS = {
    "box": 1,
    "position": 0.002,
    "extent": 0.002,
    "surface": 0.004,
    "score": 0.02,
    "sharpness": 0.02,
    "colour": 0.01,
    "reid": 0.005,
    "features": 0.005,
    "pose": 0.0005,
}
_UNKNOWN = np.iinfo(np.int16).min


def save_detections(video: CachedDetections, path: Path) -> None:
    columns = {item.name: getattr(video, item.name) for item in dataclasses.fields(video)}
    columns |= {f"features.{name}": values for name, values in columns.pop("features").items()}
    thumbnails = columns.pop("thumbnails")
    for name, values in columns.items():
        if step := _STEPS.get(name.split(".")[0]):
            steps = np.nan_to_num(values / step, nan=_UNKNOWN).round()
            columns[name] = steps.astype(np.int8 if np.abs(steps).max(initial=0) < 128 else np.int16)
    pictures = [picture for thumbnail in thumbnails.values() for picture in _encoded(thumbnail)]
    columns |= {
        "thumbnail_frames": list(thumbnails),
        "thumbnail_cameras": [
            dataclasses.astuple(each.intrinsics.resized(*THUMBNAIL_SIZE)) for each in thumbnails.values()
        ],
        "picture_ends": np.cumsum([len(picture) for picture in pictures], dtype=int),
        "pictures": np.frombuffer(b"".join(pictures), np.uint8),
    }
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        np.savez_compressed(file, **columns)
    partial.rename(path)


def load_detections(path: Path) -> CachedDetections:
    with np.load(path) as file:
        columns = dict(file)
    for name, values in columns.items():
        if step := _STEPS.get(name.split(".")[0]):
            columns[name] = np.where(values == _UNKNOWN, np.nan, values * float(step))
    pictures = np.split(columns.pop("pictures"), columns.pop("picture_ends"))
    cameras = (Intrinsics(*THUMBNAIL_SIZE, *row[2:]) for row in columns.pop("thumbnail_cameras").tolist())
    thumbnails = dict(
        zip(columns.pop("thumbnail_frames").tolist(), map(_decoded, cameras, pictures[::2], pictures[1::2]))
    )
    names = [name for name in columns if name.startswith("features.")]
    features = {name.split(".")[1]: normalised(columns.pop(name)).astype(np.float32) for name in names}
    colour, reid = (normalised(columns.pop(name)).astype(np.float32) for name in ("colour", "reid"))
    fps, length = float(columns.pop("fps")), int(columns.pop("length"))
    return CachedDetections(fps, length, features=features, colour=colour, reid=reid, thumbnails=thumbnails, **columns)


def _encoded(thumbnail: Thumbnail) -> tuple[bytes, bytes]:
    small = cv2.resize(thumbnail.colour, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
    colour = cv2.imencode(".webp", small, [cv2.IMWRITE_WEBP_QUALITY, 85])[1].tobytes()
    if thumbnail.depth is None:
        return colour, b""
    depth = cv2.resize(thumbnail.depth, THUMBNAIL_SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
    steps = (np.log(np.maximum(depth, NEAREST) / NEAREST) / DEPTH_STEP).round().clip(0, 255).astype(np.uint8)
    return colour, cv2.imencode(".webp", steps, [cv2.IMWRITE_WEBP_QUALITY, 101])[1].tobytes()  # above 100 is lossless


def _decoded(camera: Intrinsics, colour: Array, depth: Array) -> Thumbnail:
    steps = np.asarray(cv2.imdecode(depth, cv2.IMREAD_GRAYSCALE)) if len(depth) else None
    metres = None if steps is None else (NEAREST * np.exp(steps * DEPTH_STEP) * (steps > 0)).astype(np.float32)
    return Thumbnail(camera, np.asarray(cv2.imdecode(colour, cv2.IMREAD_COLOR)), metres)
