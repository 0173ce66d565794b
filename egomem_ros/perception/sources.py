"""Where instances come from: the shipped network, a hub detector or the user's own detections, with SAM or without."""

from collections.abc import Callable

from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.records import Frame, Instance


class Source:
    """Scores from `least_score` count as evidence of an object, and one of `sure_score` is enough."""

    def __init__(self, settings: PerceptionSettings) -> None:
        self.least_score = settings.detector_threshold
        self.sure_score = self.least_score + 0.3 * (1 - self.least_score) + 1e-6
        self._find: Callable[[Frame], list[Instance]] = lambda frame: list(frame.detections or ())
        self._refine: Callable[[Frame, list[Instance]], list[Instance]] = lambda _, instances: instances
        if settings.discoverer == "open_world":
            from egomem_ros.perception.discovery import OpenWorldDiscoverer

            discoverer = OpenWorldDiscoverer(settings)
            self._find = lambda frame: discoverer.discover(frame.colour, frame.depth, frame.intrinsics)
            self.least_score = settings.discovery_threshold
            self.sure_score = self.least_score + 0.55 * (1 - self.least_score) + 1e-6
        elif settings.discoverer == "detector":
            from egomem_ros.perception.detector import HubDetector

            self._find = HubDetector(settings).detect
        if settings.refine_masks:
            from egomem_ros.perception.segmenter import Segmenter

            self._refine = Segmenter(settings).refine

    def discover(self, frame: Frame) -> list[Instance]:
        instances = [
            instance
            for instance in self._find(frame)
            if instance.score >= self.least_score and instance.label.lower() != "person" and _has_area(instance)
        ]
        return self._refine(frame, instances) if instances else []


def _has_area(instance: Instance) -> bool:
    x0, y0, x1, y1 = instance.box
    return min(x1 - x0, y1 - y0) >= 3 and (instance.mask is None or bool(instance.mask.any()))
