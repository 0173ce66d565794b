"""Recall and precision of a discoverer on single cluttered frames."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.noise import degrade_colour, degrade_depth
from egomem_ros.lab.sim.renderer import Still
from egomem_ros.lab.sim.stills import VIEWS, stills
from egomem_ros.lab.sim.tabletops import THIN, tabletops
from egomem_ros.networks.discovery import OpenWorldDiscoverer
from egomem_ros.networks.discovery_outlines import numbered
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.records import Instance

CLEAR_PIXELS = 400
THIN_PIXELS = 150
LEAST_IOU = 0.5


@dataclass(frozen=True)
class Tally:
    objects: int
    found: int
    wrong: int  # masks that match no object, and are large enough to count

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.objects + other.objects, self.found + other.found, self.wrong + other.wrong)

    @property
    def recall(self) -> float:
        return self.found / max(self.objects, 1)

    @property
    def precision(self) -> float:
        return self.found / max(self.found + self.wrong, 1)


def cluttered_frames(assets: Assets, seed: int, count: int) -> Iterator[Still]:
    """Yields heaps of scans, each seen twice, by any camera and any depth sensor."""
    rng, step = np.random.default_rng(seed), VIEWS // 2
    for number, still in enumerate(stills(assets, seed, count * step, heaped=True, scan_share=1.0)):
        if number % step == 0:
            yield _sensed(still, rng)


def _sensed(still: Still, rng: np.random.Generator) -> Still:
    depth = degrade_depth(still.depth, still.colour, still.intrinsics, rng)
    return replace(still, colour=degrade_colour(still.colour, rng), depth=depth)


def tally(truths: Sequence[Array], found: Sequence[Sequence[Instance]]) -> Tally:
    """Masks share no pixel, so that above IoU 0.5 each pairing is the only one possible."""
    objects = matched = wrong = 0
    for labels, instances in zip(truths, found):
        areas = np.bincount(labels.ravel(), minlength=2)[1:]
        objects += int((areas >= CLEAR_PIXELS).sum())
        for instance in instances:
            x0, y0, x1, y1 = instance.box
            under = labels[y0:y1, x0:x1][instance.mask]
            shared = np.bincount(under, minlength=len(areas) + 1)[1:]
            ious = shared / (areas + len(under) - shared)
            if ious.max() > LEAST_IOU:
                matched += int(areas[ious.argmax()] >= CLEAR_PIXELS)
            else:
                wrong += len(under) >= CLEAR_PIXELS
    return Tally(objects, matched, wrong)


def thin_ious(still: Still, instances: Sequence[Instance]) -> list[float]:
    """Returns the IoU of the best mask of each pen, key, cable, pair of scissors, drinking glass and the like."""
    numbers, ious = numbered(instances, still.instances.shape), []
    areas, kinds = np.bincount(numbers.ravel(), minlength=2), {shape.__name__ for shape in THIN}
    for label in (label for label, name in still.names.items() if name in kinds):
        shared = np.bincount(numbers[still.instances == label], minlength=len(areas))
        if shared.sum() >= THIN_PIXELS:
            ious.append(float((shared / (areas + shared.sum() - shared))[1:].max()))
    return ious


def adjoining(labels: Array) -> int:
    """Counts the clear objects whose mask borders on another object's."""
    beside = np.zeros(labels.max() + 1, bool)
    for one, other in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
        border = (one != other) & (one > 0) & (other > 0)
        beside[one[border]] = beside[other[border]] = True
    return int((beside & (np.bincount(labels.ravel()) >= CLEAR_PIXELS)).sum())


@dataclass(frozen=True)
class Trial:
    frames: int
    adjoining: int
    with_depth: Tally
    without_depth: Tally
    thin: list[float]  # IoUs, on table tops
    seconds: float  # of discovery with depth


def run_trial(assets: Assets, seed: int, count: int, settings: PerceptionSettings) -> Trial:
    frames, discoverer = list(cluttered_frames(assets, seed, count)), OpenWorldDiscoverer(settings)
    labels = [frame.instances for frame in frames]
    without_depth = tally(labels, [discoverer.discover(frame.colour) for frame in frames])
    start = time.perf_counter()
    found = [discoverer.discover(frame.colour, frame.depth) for frame in frames]
    seconds = time.perf_counter() - start
    rng = np.random.default_rng(seed)
    tables = [_sensed(still, rng) for still in tabletops(assets, seed, math.ceil(count / 4))]
    thin = [iou for still in tables for iou in thin_ious(still, discoverer.discover(still.colour, still.depth))]
    return Trial(count, sum(map(adjoining, labels)), tally(labels, found), without_depth, thin, seconds)


def summary(trials: Sequence[Trial]) -> dict[str, float]:
    frames = sum(trial.frames for trial in trials)
    with_depth = reduce(add, (trial.with_depth for trial in trials))
    without_depth = reduce(add, (trial.without_depth for trial in trials))
    thin = [iou for trial in trials for iou in trial.thin]
    return {
        "frames": frames,
        "objects": with_depth.objects,
        "share_adjoining": sum(trial.adjoining for trial in trials) / max(with_depth.objects, 1),
        "recall": with_depth.recall,
        "precision": with_depth.precision,
        "recall_without_depth": without_depth.recall,
        "precision_without_depth": without_depth.precision,
        "thin_things": len(thin),
        "thin_iou": sum(thin) / max(len(thin), 1),
        "ms_a_frame": 1000 * sum(trial.seconds for trial in trials) / frames,
    }
