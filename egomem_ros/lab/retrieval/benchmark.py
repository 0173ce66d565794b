"""Online visual queries: a clip is remembered as it plays, and each query sees only the frames before it."""

import dataclasses
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from egomem_ros.geometry import Array, Box
from egomem_ros.lab.retrieval import metrics
from egomem_ros.lab.retrieval.clips import Clip, VisualQuery
from egomem_ros.lab.retrieval.oracles import TrueTracker, true_boxes
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.perception.perceiver import Perceiver
from egomem_ros.queries import Query
from egomem_ros.records import Percept, TrackUpdate
from egomem_ros.settings import Settings
from egomem_ros.tracking.tracker import Tracker


@dataclass(frozen=True)
class Row:
    true_discovery: bool = False
    true_tracking: bool = False
    memory: dict[str, Any] = dataclasses.field(default_factory=dict)  # settings of the memory


ROWS = {
    "ours": Row(),
    "true discovery": Row(true_discovery=True),
    "true tracking": Row(true_tracking=True),
    "both true": Row(true_discovery=True, true_tracking=True),
}
ABLATIONS = {
    "MR1*, cosine": Row(memory={"view_policy": "mr1", "retrieval": "cosine"}),
    "MR1*, Siamese": Row(memory={"view_policy": "mr1", "retrieval": "siamese"}),
    **{f"MR{n}, Siamese": Row(memory={"view_policy": f"mr{n}", "retrieval": "siamese"}) for n in (2, 3, 4)},
    "MR1*, calibrated": Row(memory={"view_policy": "mr1"}),
}


@dataclass(frozen=True)
class Result:
    """One row on one clip."""

    responses: list[metrics.Response]
    hota_counts: Array
    size: int  # bytes
    seconds: list[float]  # for each query


def measure(make_clip: Callable[[], Clip], rows: dict[str, Row], settings: Settings) -> dict[str, Result]:
    clip = make_clip()
    percepts, truth = _perceive(clip, {row.true_discovery for row in rows.values()}, settings)
    queries, results = clip.queries(), {}
    for name, row in rows.items():
        if row.true_tracking:
            updates = list(map(TrueTracker().update, percepts[row.true_discovery], truth))
        else:
            updates = list(map(Tracker(settings.tracker).update, percepts[row.true_discovery]))
        tracked = [{each.object_id: each.observation.box for each in update.sightings} for update in updates]
        with tempfile.TemporaryDirectory() as folder:
            memory = dataclasses.replace(settings.memory, memory=f"{folder}/memory.db", **row.memory)
            responses, seconds = _ask(updates, queries, dataclasses.replace(settings, memory=memory))
            size = sum(path.stat().st_size for path in Path(folder).iterdir())
        results[name] = Result(responses, metrics.hota_counts(truth, tracked), size, seconds)
    return results


def summary(results: Sequence[Result]) -> dict[str, float]:
    """Pools one row over clips."""
    return {
        **metrics.query_figures([response for result in results for response in result.responses]),
        **metrics.tracking_figures(np.sum([result.hota_counts for result in results], axis=0)),
        "MB": float(np.mean([result.size for result in results])) / 1e6,
        "ms": 1000 * float(np.median([seconds for result in results for seconds in result.seconds])),
    }


def _perceive(
    clip: Clip, oracles: set[bool], settings: Settings
) -> tuple[dict[bool, list[Percept]], list[dict[int, Box]]]:
    """Returns percepts from our discovery, from the true instances, or both; and the true boxes."""
    choices = {False: settings.perception, True: dataclasses.replace(settings.perception, discoverer="topic")}
    perceivers = {oracle: Perceiver(choices[oracle]) for oracle in oracles}
    percepts: dict[bool, list[Percept]] = {oracle: [] for oracle in oracles}
    boxes = []
    try:
        for frame, truth in clip.frames():
            boxes.append(true_boxes(frame, truth))
            for oracle, perceiver in perceivers.items():
                given = dataclasses.replace(frame, detections=tuple(truth.values())) if oracle else frame
                percepts[oracle].append(perceiver.update(given))
    finally:
        for perceiver in perceivers.values():
            perceiver.close()
    return percepts, boxes


def _ask(
    updates: Sequence[TrackUpdate], queries: Sequence[VisualQuery], settings: Settings
) -> tuple[list[metrics.Response], list[float]]:
    numbers = {update.percept.stamp_ns: number for number, update in enumerate(updates)}
    responses, seconds, played = [], [], 0
    with Memory(settings) as memory, closing(Finder(settings)) as finder:
        finder.warm_up()
        for query in sorted(queries, key=lambda query: query.before):
            for update in updates[played : query.before]:
                memory.update(update)
            played = query.before
            memory.flush()
            start = time.perf_counter()
            matches = finder.find(Query(image=query.photo, max_results=1)).matches
            seconds.append(time.perf_counter() - start)
            track = {numbers[stamp_ns]: box for match in matches for stamp_ns, box in match.track}
            responses.append(metrics.Response(matches[0].score if matches else 0.0, track, query.response))
        for update in updates[played:]:
            memory.update(update)
    return responses, seconds
