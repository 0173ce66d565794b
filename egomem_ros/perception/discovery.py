"""Where instances come from: the shipped network, a hub detector or the user's own detections, with SAM or without."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.discovery import Discovery, OpenWorldDiscoverer
from egomem_ros.networks.people import PeopleFinder
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.records import Frame, Instance

__all__ = ["OpenWorldDiscoverer", "Source"]

SURE_DETECTION, SURE_DISCOVERY = 0.3, 0.72  # of the way from the least score to 1


class Source:
    """Scores from `least_score` count as evidence of an object, and one of `sure_score` is enough."""

    def __init__(self, settings: PerceptionSettings) -> None:
        self.least_score, sure_share = settings.detector_threshold, SURE_DETECTION
        self._discoverer: OpenWorldDiscoverer | None = None
        self._detect: Callable[[Frame], list[Instance]] = _given
        self._refine: Callable[[Frame, list[Instance]], list[Instance]] = lambda _, instances: instances
        if settings.discoverer == "open_world":
            self._discoverer = OpenWorldDiscoverer(settings)
            self.least_score, sure_share = settings.discovery_threshold, SURE_DISCOVERY
        else:
            self._people = PeopleFinder(settings)
        if settings.discoverer == "detector":
            from egomem_ros.perception.detector import HubDetector

            self._detect = HubDetector(settings).detect
        # Above the least score even when that is 1, since their difference is divided by.
        self.sure_score = self.least_score + sure_share * (1 - self.least_score) + 1e-6
        if settings.refine_masks:
            from egomem_ros.perception.segmenter import Segmenter

            self._refine = Segmenter(settings).refine

    def discover(self, frame: Frame) -> Discovery:
        if self._discoverer:
            found = self._discoverer.look(frame.colour, frame.depth)
        else:
            found = Discovery(self._detect(frame), self._people.find(frame.colour))
        instances = self._objects(found.instances)
        return Discovery(self._refine(frame, instances) if instances else [], found.people)

    def discover_in(self, frame: Frame, window: Array, area: int) -> tuple[list[Instance], Array | None]:
        """Returns the instances in a box, and its map of people. The network gets `area` pixels of it.

        Of the other sources, only detections that came with the frame are quick enough to ask between key frames.
        """
        if not self._discoverer:
            return self._objects(_given(frame) if self._detect is _given else []), None
        x0, y0, x1, y1 = window
        # Depth is left out, as it lags behind colour on things that move.
        found = self._discoverer.look(frame.colour[y0:y1, x0:x1], None, area)
        inner_edges = window != (0, 0, frame.intrinsics.width, frame.intrinsics.height)
        boxes = [np.add(instance.box, (x0, y0, x0, y0)) for instance in found.instances]
        uncut = [
            replace(instance, box=tuple(box.tolist()))
            for instance, box in zip(found.instances, boxes)
            if not (inner_edges & (np.abs(box - window) < 2)).any()
        ]
        return self._objects(uncut), found.people

    def sureness(self, instances: Sequence[Instance]) -> Array:
        """Returns scores on a scale where the least score is 0, and the sure one 1."""
        span = self.sure_score - self.least_score
        return np.array([(each.score - self.least_score) / span for each in instances])

    def _objects(self, instances: Sequence[Instance]) -> list[Instance]:
        return [
            instance
            for instance in instances
            if instance.score >= self.least_score and instance.label.lower() != "person" and _has_area(instance)
        ]


def _given(frame: Frame) -> list[Instance]:
    return list(frame.detections or ())


def _has_area(instance: Instance) -> bool:
    x0, y0, x1, y1 = instance.box
    return min(x1 - x0, y1 - y0) >= 3 and (instance.mask is None or bool(instance.mask.any()))
