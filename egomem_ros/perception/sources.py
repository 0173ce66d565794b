"""Where instances come from: the shipped network, a hub detector or the user's own detections, with SAM or without."""

from collections.abc import Callable

from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.records import Frame, Instance

SURE_DETECTION, SURE_DISCOVERY = 0.3, 0.55  # of the way from the least score to 1


class Source:
    """Scores from `least_score` count as evidence of an object, and one of `sure_score` is enough."""

    def __init__(self, settings: PerceptionSettings) -> None:
        self.least_score, sure_share = settings.detector_threshold, SURE_DETECTION
        self._find: Callable[[Frame], list[Instance]] = lambda frame: list(frame.detections or ())
        self._refine: Callable[[Frame, list[Instance]], list[Instance]] = lambda _, instances: instances
        if settings.discoverer == "open_world":
            from egomem_ros.networks.discovery import OpenWorldDiscoverer

            discoverer = OpenWorldDiscoverer(settings)
            self._find = lambda frame: discoverer.discover(frame.colour, frame.depth)
            self.least_score, sure_share = settings.discovery_threshold, SURE_DISCOVERY
        elif settings.discoverer == "detector":
            from egomem_ros.perception.detector import HubDetector

            self._find = HubDetector(settings).detect
        # Above the least score even when that is 1, since their difference is divided by.
        self.sure_score = self.least_score + sure_share * (1 - self.least_score) + 1e-6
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
