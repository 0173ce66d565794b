"""Holds the tracks and the answers of a week against its truth."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from egomem_ros.geometry import Array, box_ious
from egomem_ros.lab.week.truth import Truth
from egomem_ros.queries import Match, Query
from egomem_ros.records import Status

CLEAR_PIXELS, CLEAR_FRAMES = 400, 5  # a thing counts on a day on which it is so large in so many frames
LEAST_IOU = 0.3
NEAR = 0.3  # metres
Ask = Callable[[Query], Match | None]


@dataclass(frozen=True)
class DayFigures:
    """Shares of the things that were clearly in view that day, unless said. Twins count as each other."""

    things: int
    found: float  # by a photo
    misled: float
    refused: float  # of the things that have not yet been in the home
    id_found: float  # by the first id that the thing had, as by a name
    id_misled: float
    present: float  # of those that a photo found
    ids_per_object: float  # that still stand, from the first day on
    error_cm: float  # the mean, of those that a photo found


class WeekScorer:
    def __init__(self) -> None:
        self._shown: dict[int, tuple[Array, Array]] = {}  # by stamp: the things, and their boxes
        self._followed: defaultdict[int, Counter[int]] = defaultdict(Counter)  # by thing: frames under each id
        self._clear: Counter[int] = Counter()  # today
        self._been_home: set[int] = set()  # looks

    def add(self, truth: Truth, tracks: Iterable[Mapping[str, Any]]) -> None:
        """Takes a patrol, and the lines that `replay --tracks` wrote for it."""
        self._truth, lines = truth, defaultdict(list)
        self._clear.update(truth.ids[truth.pixels >= CLEAR_PIXELS].tolist())
        self._been_home.update(truth.looks[~np.isnan(truth.centres[:, 0])].tolist())
        for line in tracks:
            lines[line["stamp_ns"]].append(line)
        for stamp_ns in np.unique(truth.stamps_ns).tolist():
            rows = truth.stamps_ns == stamp_ns
            things, boxes = self._shown[stamp_ns] = truth.ids[rows], truth.boxes[rows].astype(float)
            ious = box_ious(boxes, np.reshape([line["box"] for line in lines[stamp_ns]], (-1, 4)))
            for row, column in zip(*linear_sum_assignment(-ious)):
                if ious[row, column] >= LEAST_IOU:
                    self._followed[int(things[row])][lines[stamp_ns][column]["id"]] += 1

    def end_day(self, ask: Ask, photo: Callable[[int], bytes]) -> DayFigures:
        things, self._clear = [thing for thing, frames in self._clear.items() if frames >= CLEAR_FRAMES], Counter()
        strangers = [thing for thing, look in enumerate(self._truth.looks.tolist(), 1) if look not in self._been_home]
        by_photo = {thing: ask(Query(image=photo(thing))) for thing in things + strangers}
        ids = {thing: [n for n, frames in self._followed[thing].items() if frames >= CLEAR_FRAMES] for thing in things}
        by_id = {number: ask(Query(object_id=number)) for own in ids.values() for number in own}
        by_first_id = {thing: by_id[own[0]] if own else None for thing, own in ids.items()}
        errors, id_errors = (
            np.array([self.error(thing, answers[thing]) for thing in things]) for answers in (by_photo, by_first_id)
        )
        statuses = [match.status for thing, error in zip(things, errors) if error < NEAR and (match := by_photo[thing])]
        standing = [{match.object_id for n in own if (match := by_id[n])} for own in ids.values() if own]
        return DayFigures(
            len(things),
            _mean(errors < NEAR),
            _mean(errors >= NEAR),
            _mean(by_photo[thing] is None for thing in strangers),
            _mean(id_errors < NEAR),
            _mean(id_errors >= NEAR),
            _mean(status is Status.PRESENT for status in statuses),
            _mean(map(len, standing)),
            100 * _mean(errors[errors < NEAR]),
        )

    def error(self, thing: int, match: Match | None) -> float:
        """Returns the metres from an answer to the thing; NaN for no answer, and infinity if it shows another thing."""
        if match is None:
            return np.nan
        shown, looks = self.thing_in(match), self._truth.looks
        if not shown or looks[shown - 1] != looks[thing - 1] or match.position is None:
            return np.inf
        return float(np.nan_to_num(np.linalg.norm(match.position - self._truth.centres[shown - 1]), nan=np.inf))

    def thing_in(self, match: Match) -> int:
        """Returns the thing that most of an answer's boxes lie on, or 0."""
        votes: Counter[int] = Counter()
        for stamp_ns, box in match.track:
            things, boxes = self._shown.get(stamp_ns, (np.zeros(1, int), np.zeros((1, 4))))
            ious = box_ious(boxes, np.array([box]))[:, 0]
            votes[int(things[ious.argmax()]) if ious.max() >= LEAST_IOU else 0] += 1
        return max(votes, key=votes.__getitem__, default=0)


def _mean(values: Iterable[Any]) -> float:
    listed = list(values)
    return float(np.mean(listed)) if listed else np.nan
