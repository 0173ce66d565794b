"""Ego4D's measures of visual queries, and HOTA (Luiten et al., 2021)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from egomem_ros.geometry import Array, Box, box_areas, box_intersections, box_ious

Boxes = Mapping[int, Box]  # by frame number for a track, and by id for a frame
HOTA_THRESHOLDS = np.arange(1, 20) / 20


@dataclass(frozen=True)
class Response:
    score: float
    track: Boxes  # empty for "not seen"
    truth: Boxes

    def temporal_iou(self) -> float:
        if not self.track:
            return 0.0
        firsts, lasts = (min(self.track), min(self.truth)), (max(self.track), max(self.truth))
        return max(min(lasts) - max(firsts) + 1, 0) / (max(lasts) - min(firsts) + 1)

    def tube_iou(self) -> float:
        pairs = [(np.array([self.track[n]]), np.array([self.truth[n]])) for n in self.track.keys() & self.truth.keys()]
        shared = sum(box_intersections(*pair).item() for pair in pairs)
        return float(shared / max(box_areas(np.array([*self.track.values(), *self.truth.values()])).sum() - shared, 1))


def average_precision(scores: Sequence[float], hits: Sequence[bool]) -> float:
    """Takes one answer for each query, and interpolates precision as PASCAL VOC does."""
    ranked = np.array(hits)[np.argsort(np.negative(scores), kind="stable")]
    precision = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    return float((np.maximum.accumulate(precision[::-1])[::-1] * ranked).mean())


def query_figures(responses: Sequence[Response]) -> dict[str, float]:
    """Returns percentages."""
    scores, tubes = [each.score for each in responses], [each.tube_iou() for each in responses]
    return {
        "tAP25": 100 * average_precision(scores, [each.temporal_iou() >= 0.25 for each in responses]),
        "stAP25": 100 * average_precision(scores, [iou >= 0.25 for iou in tubes]),
        "Success": 100 * float(np.mean(np.array(tubes) >= 0.05)),
    }


def hota_counts(truth: Sequence[Boxes], tracked: Sequence[Boxes]) -> Array:
    """Returns, for each threshold, the matches, the errors and the summed association. Those of videos add up."""
    rows, columns = ({n: k for k, n in enumerate({n for boxes in side for n in boxes})} for side in (truth, tracked))
    lengths = np.zeros((len(rows), len(columns)))  # of both tracks together
    likely, frames = np.zeros_like(lengths), []
    for true, found in zip(truth, tracked):
        r, c = np.array([rows[n] for n in true], int), np.array([columns[n] for n in found], int)
        lengths[r] += 1
        lengths[:, c] += 1
        ious = box_ious(*(np.reshape(list(boxes.values()), (-1, 4)) for boxes in (true, found)))
        likely[np.ix_(r, c)] += ious / np.maximum(ious.sum(0) + ious.sum(1)[:, None] - ious, 1e-9)
        frames.append((r, c, ious))
    alignment = likely / (lengths - likely)
    matched = np.zeros((len(HOTA_THRESHOLDS), *lengths.shape))
    for r, c, ious in frames:
        i, j = linear_sum_assignment(alignment[np.ix_(r, c)] * ious, maximize=True)
        matched[:, r[i], c[j]] += ious[i, j] >= HOTA_THRESHOLDS[:, None] - 1e-9
    hits = matched.sum((1, 2))
    errors = sum(map(len, [*truth, *tracked])) - 2 * hits
    return np.stack([hits, errors, (matched**2 / (lengths - matched)).sum((1, 2))])


def tracking_figures(counts: Array) -> dict[str, float]:
    """Returns percentages."""
    hits, errors, association = counts
    hota = np.sqrt(association / np.maximum(hits + errors, 1))
    return {"HOTA": 100 * float(hota.mean()), "AssA": 100 * float((association / np.maximum(hits, 1)).mean())}
