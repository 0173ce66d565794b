"""Runs our own perception on a simulated story, and labels what it reports with the truth."""

import dataclasses
from collections.abc import Iterable
from contextlib import closing

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.visits import Visits
from egomem_ros.lab.sim.walks import Moment, Walk
from egomem_ros.lab.tracking.episodes import Episode, Step
from egomem_ros.networks.discovery import Discovery
from egomem_ros.perception.discovery import Source
from egomem_ros.perception.perceiver import Perceiver
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.records import Frame

WALK_PERIOD = 20  # every so many episodes are a walk, which has blur and carried things and takes far longer
HOME_PERIOD = 3


class _StillSource(Source):
    """Runs discovery once for a still that is shown in several frames."""

    _last: tuple[Array, Discovery] | None = None

    def discover(self, frame: Frame) -> Discovery:
        if self._last is None or frame.original is not self._last[0]:
            self._last = frame.original, super().discover(frame)
        return self._last[1]


def record_episode(assets: Assets, settings: PerceptionSettings, seed: int) -> Episode:
    story = _walk(assets, seed) if seed % WALK_PERIOD == 1 else Visits(assets, seed, home=seed % HOME_PERIOD == 2)
    return _perceived(story, settings)


def _walk(assets: Assets, seed: int) -> Walk:
    rng = np.random.default_rng(seed)
    choices = {"objects": int(rng.integers(18, 30)), "far_share": rng.choice([0, 0.15, 0.4]), "twin_share": 0.04}
    return Walk(assets, seed, seconds=56, rate=5, stations=3, dwell=(2.5, 4.5), carry_share=0.6, **choices)


def _perceived(moments: Iterable[Moment], settings: PerceptionSettings) -> Episode:
    steps = []
    with closing(Perceiver(settings, source=_StillSource(settings))) as perceiver:
        for moment in moments:
            percept, outlines = perceiver.update(moment.frame), perceiver.outlines()
            identities = [_identity(outlines[each.tracklet], moment.instances) for each in percept.observations]
            steps.append(Step(dataclasses.replace(percept, picture=None), identities, moment.centres))
    return steps


def _identity(outline: Array, labels: Array) -> int:
    """Returns the object that fills most of an outline, or 0 if none fills a fair part of it."""
    corners = outline.round().astype(np.int32).clip(0, [labels.shape[1] - 1, labels.shape[0] - 1])
    x, y, width, height = cv2.boundingRect(corners)
    inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [corners - [x, y]], (1,)) > 0
    counts = np.bincount(labels[y : y + height, x : x + width][inside], minlength=2)
    return int(counts[1:].argmax()) + 1 if counts[1:].max() >= 0.25 * counts.sum() else 0
