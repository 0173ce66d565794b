"""One recording replayed into a memory of its own, and the figures that are pooled over several."""

import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from egomem_ros.errors import EgomemError
from egomem_ros.geometry import box_ious
from egomem_ros.memory.finder import Finder
from egomem_ros.queries import Code, Match, Query
from egomem_ros.records import SECOND_NS
from egomem_ros.replay import replay
from egomem_ros.settings import Settings

START_NS = 1_700_000_000 * SECOND_NS
LEAST_IOU = 0.3  # of a reported box and a true one

Json = dict[str, Any]


class LayoutError(EgomemError):
    """A folder is not in the documented layout."""


class Tally(defaultdict[str, list[float]]):
    """The values of each figure, which is their mean."""

    def __init__(self) -> None:
        super().__init__(list)

    def add(self, name: str, *values: float) -> None:
        self[name].extend(map(float, values))


@dataclass(frozen=True)
class Trial:
    finder: Finder
    tracks: list[Json]  # the lines of `replay --tracks`

    def ask(self, query: Query) -> Match | None:
        """Returns the best match, once any indexing is done."""
        while (answer := self.finder.find(query)).code is Code.STILL_INDEXING:
            time.sleep(0.25)
        if answer.code is Code.BAD_QUERY:
            raise LayoutError(answer.message)
        return next(iter(answer.matches), None)


@contextmanager
def trial(recording: Path, settings: Settings) -> Iterator[Trial]:
    with tempfile.TemporaryDirectory(prefix="egomem-real-") as scratch:
        settings = replace(settings, memory=replace(settings.memory, memory=str(Path(scratch, "memory.db"))))
        replay(recording, settings, tracks := Path(scratch, "tracks.jsonl"), progress=True)
        with Finder(settings) as finder:
            yield Trial(finder, list(map(json.loads, tracks.read_text().splitlines())))


def read_json(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_text()))
    except (ValueError, TypeError) as error:
        raise LayoutError(f"{path} is not a JSON object: {error}") from None


def overlap(a: Sequence[float], b: Sequence[float]) -> float:
    """Returns the IoU of two boxes, or 0 if it is too little to count."""
    iou = float(box_ious(np.array([a], float), np.array([b], float))[0, 0])
    return iou if iou >= LEAST_IOU else 0.0
