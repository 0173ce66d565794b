"""The OSNOM benchmark's rows, and its plot."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from egomem_ros.lab.errors import DataError
from egomem_ros.lab.tracking import baselines, paper
from egomem_ros.lab.tracking.detections import CachedDetections, Videos
from egomem_ros.lab.tracking.fitting import Schedule, Weights
from egomem_ros.lab.tracking.metrics import OFFSETS, Figures, Result, figures
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.tracker import Tracker
from egomem_ros.tracking.weights import load_weights

SHORT_SCHEDULE = Schedule(epochs=20, rate=1e-3)  # for the ablations, of which there are many
TUNING_OBSERVATIONS = 40_000  # LMK is tuned on as many of the training videos as hold these

_PLAIN = {
    "random": baselines.random_matching,
    "OSL": baselines.out_of_sight_lost,
    "OSOM": baselines.out_of_sight_out_of_mind,
    "ByteTrack": baselines.bytetrack,
}
_LMKS = {"LMK": paper.LMK, "LMK-Inf": paper.LMK_INF}
_WHAREFORMERS = {
    "Whareformer": paper.AS_PUBLISHED,
    "Whareformer, Hungarian": replace(paper.AS_PUBLISHED, conflicts="hungarian"),
    "Whareformer, appendix's pruning": replace(paper.AS_PUBLISHED, pruning="paper"),
    "Whareformer, shortlist and cap": TrackerSettings(),
}
ROWS = (*_PLAIN, "IT3DEgo", *_LMKS, *_WHAREFORMERS, "egomem")


def measure(row: str, videos: Videos, whareformer: Path, egomem: Path) -> Figures:
    """Measures one of ROWS, or trains and measures an ablation. The published trackers share one descriptor."""
    test = videos.detections("test")
    if row in _PLAIN:
        results = [_PLAIN[row](video) for video in test]
    elif row == "egomem":
        results = [_ours(video, egomem) for video in test]
    elif variant := paper.ABLATIONS.get(row):
        if variant.features not in test[0].features:
            raise DataError(f"these videos have no {variant.features} features")
        weights = paper.train_whareformer(_training(videos), variant, SHORT_SCHEDULE, seed=0)
        results = [paper.run_whareformer(video, weights, variant) for video in test]
    else:
        results = _published(row, test, videos, load_weights(whareformer, 2))
    return figures(test, results)


def _ours(video: CachedDetections, weights: Path) -> Result:
    """Online: an observation keeps the id that it was given, whatever is revised. One without is its own track."""
    tracker = Tracker(TrackerSettings(assigner_weights=str(weights), hold_back=0.0))
    unreported, given = itertools.count(-1, -1), []
    for percept, _ in video.percepts():
        ids = {sighting.observation.tracklet: sighting.object_id for sighting in tracker.update(percept).sightings}
        given += [ids.get(each.tracklet) or next(unreported) for each in percept.observations]
    return Result(np.array(given))


def _published(row: str, test: Sequence[CachedDetections], videos: Videos, weights: Weights) -> list[Result]:
    if row in _WHAREFORMERS:
        return [paper.run_whareformer(video, weights, paper.Variant(), _WHAREFORMERS[row]) for video in test]
    described = [(video, paper.descriptors_of(video, "paper", weights)) for video in test]
    if row == "IT3DEgo":
        return [baselines.it3dego(*pair) for pair in described]
    train = _training(videos)
    train = train[: int(np.cumsum([len(video.identity) for video in train]).searchsorted(TUNING_OBSERVATIONS)) + 1]
    constants = paper.tune_lmk(train, [paper.descriptors_of(video, "paper", weights) for video in train], _LMKS[row])
    return [paper.run_lmk(*pair, _LMKS[row], constants.tolist()) for pair in described]


def _training(videos: Videos) -> Sequence[CachedDetections]:
    if detections := videos.detections("train"):
        return detections
    raise DataError("this row is fitted first: name its training videos with --train")


def plot(rows: Mapping[str, Figures], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    for axes, kind in ((left, "dense"), (right, "sparse")):
        for name, row in rows.items():
            axes.plot(OFFSETS / 60, getattr(row, kind), label=name)
        axes.set(title=f"{kind} key frames", xlabel="minutes from the key frame", xlim=(0, 12), ylim=(0, 100))
        axes.grid(alpha=0.3)
    left.set_ylabel("correct locations, %")
    figure.legend(*left.get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(path, dpi=90)
