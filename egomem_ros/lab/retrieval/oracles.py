"""ESOM's oracles: true discovery, and true tracking."""

import dataclasses

import numpy as np
from scipy.optimize import linear_sum_assignment

from egomem_ros.geometry import Box, box_ious
from egomem_ros.lab.retrieval.clips import Truth
from egomem_ros.lab.retrieval.filling import one_stay_each
from egomem_ros.records import Frame, Observation, Percept, Sighting, TrackUpdate

LEAST_IOU = 0.5


def true_boxes(frame: Frame, truth: Truth) -> dict[int, Box]:
    """Returns boxes in the camera's own pixels."""
    boxes = frame.to_original(np.reshape([instance.box for instance in truth.values()], (-1, 4)).astype(float))
    return dict(zip(truth, map(tuple, boxes.tolist())))


class TrueTracker:
    """Once an object has been discovered, the rest of its true track goes into the memory."""

    def __init__(self) -> None:
        self._views: dict[int, Observation] = {}  # tracklet -> its last observation with a view, until that is stored
        self._discovered: set[int] = set()

    def update(self, percept: Percept, boxes: dict[int, Box]) -> TrackUpdate:
        self._views |= {seen.tracklet: seen for seen in percept.observations if seen.view}
        ids, found = list(boxes), [seen.box for seen in percept.observations]
        ious = box_ious(np.reshape(list(boxes.values()), (-1, 4)), np.reshape(found, (-1, 4)))
        pairs = zip(*linear_sum_assignment(ious, maximize=True))
        matched = {ids[i]: percept.observations[j] for i, j in pairs if ious[i, j] >= LEAST_IOU}
        self._discovered |= matched.keys()
        sightings = []
        for object_id in sorted(self._discovered & boxes.keys()):
            x0, y0, x1, y1 = box = boxes[object_id]
            seen = Observation(0, box, 1.0, int((x1 - x0) * (y1 - y0)), None, None, False, False)
            if object_id in matched:
                seen = dataclasses.replace(self._views.pop(matched[object_id].tracklet, matched[object_id]), box=box)
            sightings.append(Sighting(object_id, seen, seen.position, seen.extent, object_id))
        return one_stay_each(percept, sightings)
