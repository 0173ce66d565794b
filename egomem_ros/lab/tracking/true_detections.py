"""Makes the detections of simulated walks from true masks, as the paper has them."""

import dataclasses

import cv2
import numpy as np
from scipy import ndimage

from egomem_ros.geometry import Array, transform
from egomem_ros.lab.sim.walks import Walk
from egomem_ros.lab.tracking.detections import SURFACE_POINTS, CachedDetections, detections_of
from egomem_ros.networks.crops import crop_of
from egomem_ros.networks.descriptors import Describer
from egomem_ros.perception import lifting
from egomem_ros.perception.local_tracks import is_truncated
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.records import Frame, Instance, Observation, Percept, Thumbnail, View

LEAST_PIXELS = 300
PAPER_CROP = 224
THUMBNAIL_SECONDS = 0.55  # a video keeps thumbnails this far apart


def detect_true_masks(walk: Walk, settings: PerceptionSettings) -> CachedDetections:
    """Every object in every frame is an observation of its own, described at our crop size and at the paper's."""
    ours, papers = Describer(settings), Describer(dataclasses.replace(settings, crop_size=PAPER_CROP))
    percepts: dict[int, Percept] = {}
    identities: list[int] = []
    features: dict[str, list[Array]] = {"paper": [], "box": []}
    for number, moment in enumerate(walk):
        frame, observations, crops = moment.frame, [], []
        for identity, instance in true_instances(moment.instances).items():
            if observation := _lifted(instance, frame, len(identities)):
                observations.append(observation)
                crops.append(crop_of(instance, frame))
                identities.append(identity)
        views = [View(descriptor, b"", b"", 1.0) for descriptor in ours.describe(crops)]
        described = papers.describe([*crops, *((rgb, None) for rgb, _ in crops)])
        features["paper"] += [descriptor.feature for descriptor in described[: len(crops)]]
        features["box"] += [descriptor.feature for descriptor in described[len(crops) :]]
        shown = tuple(dataclasses.replace(each, view=view) for each, view in zip(observations, views))
        thumbnail = _thumbnail(frame) if number % int(np.ceil(THUMBNAIL_SECONDS * walk.script.rate)) == 0 else None
        percepts[number] = Percept(frame.stamp_ns, "", 0, frame.original_size, frame.pose, "", shown, True, thumbnail)
    video = detections_of(percepts, identities, walk.script.rate, len(walk))
    return dataclasses.replace(
        video, features=video.features | {name: np.array(rows) for name, rows in features.items()}
    )


def true_instances(labels: Array) -> dict[int, Instance]:
    instances = {}
    for identity, spans in enumerate(ndimage.find_objects(labels), 1):
        if spans and (mask := labels[spans] == identity).sum() >= LEAST_PIXELS:
            instances[identity] = Instance((spans[1].start, spans[0].start, spans[1].stop, spans[0].stop), mask, 1.0)
    return instances


def _lifted(instance: Instance, frame: Frame, tracklet: int) -> Observation | None:
    assert frame.depth is not None and frame.pose is not None and instance.mask is not None
    position, extent = lifting.published_location(instance, frame)
    seen = lifting.surface(instance, lifting.core_mask(instance), frame.depth, frame.intrinsics)
    if position is None or seen is None:
        return None
    surface = transform(frame.pose, frame.intrinsics.unproject(*seen[lifting.spread(len(seen), SURFACE_POINTS)].T))
    truncated = is_truncated(instance.box, frame.intrinsics.width, frame.intrinsics.height)
    return Observation(
        tracklet, instance.box, 1.0, int(instance.mask.sum()), position, extent, truncated, True, surface=surface
    )


def _thumbnail(frame: Frame) -> Thumbnail:
    assert frame.depth is not None
    size = frame.intrinsics.width // 4, frame.intrinsics.height // 4
    colour = cv2.resize(frame.colour, size, interpolation=cv2.INTER_AREA)
    depth = cv2.resize(frame.depth, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return Thumbnail(frame.intrinsics.resized(*size), colour, depth)
