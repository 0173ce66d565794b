"""Depth from a monocular model, made metric by the depth that is measured, now or lately, or triangulated."""

import dataclasses
from collections.abc import Sequence

import cv2
import numpy as np

from egomem_ros.geometry import Array, invert
from egomem_ros.networks.runtime import Network, Recipe
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.records import SECOND_NS, Frame
from egomem_ros.sensors.agreement.flow import PosedImage, flow_between
from egomem_ros.sensors.cameras.models import Camera
from egomem_ros.sensors.cameras.registration import register
from egomem_ros.sensors.images import resize

MAX_DEPTH = 20.0
_MIN_ANCHORS, _MAX_ANCHORS = 12, 4000
_MAX_MISFIT = 0.25  # of the median anchor's depth; a worse fit is no depth at all
_DENSE = 0.8  # a frame with this share of measured pixels needs no model
_RECENT_NS, _SPACING_NS = 2 * SECOND_NS, SECOND_NS // 5
_MIN_BASELINE = 0.08
_SIDE = 384  # of what the network is handed; it scales that to the model's own size


def align(prediction: Array, anchors: Array, inverse: bool) -> Array | None:
    """Returns metres from a prediction that is right up to scale and shift, in depth or in `inverse` depth.

    `anchors` holds metres at some pixels and 0 elsewhere. Returns None if they are too few, or do not fit.
    """
    known = np.flatnonzero((anchors > 0) & np.isfinite(prediction))
    if len(known) < _MIN_ANCHORS:
        return None
    known = known[:: len(known) // _MAX_ANCHORS + 1]
    predicted, target = prediction.ravel()[known].astype(float), anchors.ravel()[known] ** (-1.0 if inverse else 1.0)
    scale, shift, misfit = _fit_line(predicted, target)
    if not (scale > 0 and misfit < _MAX_MISFIT):
        return None
    with np.errstate(divide="ignore"):
        metres = (scale * prediction + shift) ** (-1.0 if inverse else 1.0)
    return np.where((metres > 0) & (metres < MAX_DEPTH), metres, 0).astype(np.float32)


def _fit_line(x: Array, y: Array) -> tuple[float, float, float]:
    """Returns slope, offset and median relative error. Things move and edges bleed, so outliers must not count."""
    first, second = np.random.default_rng(0).integers(len(x), size=(2, 64))
    slopes = (y[first] - y[second]) / np.where(x[first] == x[second], np.inf, x[first] - x[second])
    lines = np.stack([slopes, y[first] - slopes * x[first]], axis=1)
    relative = np.stack([x / y, 1 / y])
    line = lines[np.median(np.abs(lines @ relative - 1), axis=1).argmin()]
    for _ in range(3):
        errors = np.abs(line @ relative - 1)
        inliers = relative[:, errors <= 3 * np.median(errors)].T
        line = np.linalg.lstsq(inliers, np.ones(len(inliers)), rcond=None)[0]
    return float(line[0]), float(line[1]), float(np.median(np.abs(line @ relative - 1)))


def remember(earlier: Sequence[Frame], frame: Frame) -> tuple[Frame, ...]:
    """Returns the few recent frames that can anchor the depth of the next. Call it with every frame."""
    if frame.correction is not None:
        earlier = ()
    kept = tuple(old for old in earlier if 0 < frame.stamp_ns - old.stamp_ns < _RECENT_NS)
    spaced = [old for old in kept if (old.depth is None) == (frame.depth is None)]
    is_due = not spaced or frame.stamp_ns - spaced[-1].stamp_ns >= _SPACING_NS
    return (*kept, frame) if is_due and frame.pose is not None else kept


def anchors_for(frame: Frame, earlier: Sequence[Frame]) -> Array:
    """Returns what is known of a frame's depth: measured, carried over from the last depth image, or triangulated."""
    if frame.depth is not None and np.count_nonzero(frame.depth) >= _MIN_ANCHORS:
        return frame.depth
    nothing = np.zeros(frame.colour.shape[:2], np.float32)
    if frame.pose is None:
        return nothing
    others = [(old, invert(old.pose) @ frame.pose) for old in reversed(earlier) if old.pose is not None]
    for old, motion in others:
        if old.depth is not None and np.count_nonzero(old.depth) >= _MIN_ANCHORS:
            return register(old.depth, Camera(old.intrinsics), Camera(frame.intrinsics), invert(motion))
    apart = ((old, motion) for old, motion in others if np.linalg.norm(motion[:2, 3]) >= _MIN_BASELINE)
    return next((_triangulated(frame, old, motion) for old, motion in apart), nothing)


def _triangulated(frame: Frame, other: Frame, other_from_frame: Array) -> Array:
    anchors = np.zeros(frame.colour.shape[:2], np.float32)
    flow = flow_between(*(PosedImage(each.colour, lambda: None, each.intrinsics, np.eye(4)) for each in (frame, other)))
    if flow is None:
        return anchors
    pixels, camera = np.array(flow.intrinsics.project(flow.points)), flow.intrinsics.matrix
    found = cv2.triangulatePoints(camera @ np.eye(4)[:3], camera @ other_from_frame[:3], pixels, flow.pixels.T)
    with np.errstate(all="ignore"):
        z = found[2] / found[3]
    columns, rows = np.rint(frame.intrinsics.project(flow.points)).astype(int)
    anchors[rows, columns] = np.where((z > 0) & (z < MAX_DEPTH), z, 0)
    return anchors


class MonocularDepth:
    def __init__(self, settings: PerceptionSettings) -> None:
        builder = "egomem_ros.perception.monocular_network:DepthNetwork"
        recipe = Recipe(builder, (settings.depth_model,), ((1, 3, _SIDE, _SIDE),))
        # Not every depth model survives half precision, or can be recorded as a CUDA graph.
        self._network = Network(recipe, dataclasses.replace(settings, precision="fp32"))

    def complete(self, frame: Frame, earlier: Sequence[Frame] = ()) -> Frame:
        """Returns the frame with the model's depth wherever none was measured; unchanged if it cannot be scaled."""
        if frame.depth is not None and np.count_nonzero(frame.depth) >= _DENSE * frame.depth.size:
            return frame
        image = resize(frame.colour, (_SIDE, _SIDE)).transpose(2, 0, 1)[None].astype(np.float32) / 255
        predictions, is_metric = self._network(image)
        prediction = cv2.resize(predictions[0], frame.colour.shape[1::-1])
        depth = align(prediction, anchors_for(frame, earlier), inverse=not is_metric.item())
        if depth is None and is_metric.item():
            depth = np.clip(prediction, 0, None)
        if depth is None:
            return frame
        measured = depth if frame.depth is None else frame.depth
        return dataclasses.replace(frame, depth=np.where(measured > 0, measured, depth))
