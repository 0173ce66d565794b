"""Trains and runs the default assigner on tapes, inside the tracker that the product runs."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.tracking.fitting import Samples, Schedule, Weights, fit
from egomem_ros.lab.tracking.hardships import hardened
from egomem_ros.lab.tracking.metrics import Result
from egomem_ros.lab.tracking.network import Design
from egomem_ros.lab.tracking.projections import balanced, steadying
from egomem_ros.lab.tracking.tapes import Tape
from egomem_ros.records import Observation
from egomem_ros.tracking.appearances import Appearances
from egomem_ros.tracking.cues import CUES, Question, Tokens
from egomem_ros.tracking.linker import Linker
from egomem_ros.tracking.runs import Look
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.tracker import Tracker
from egomem_ros.tracking.tracks import Tracks
from egomem_ros.tracking.transformer import Transformer

DESIGN = Design(cues=len(CUES), width=32, heads=2, dropout=0.0)
SCHEDULE = Schedule(epochs=16, rate=1e-2, weight_decay=0.2, smoothing=0.002, dagger_period=0.25)
FEATURE_SIZE, COLOUR_SIZE = 128, 64
ROUTINE_SHARE = 0.15  # kept of the decisions that follow up an earlier one, on tapes with a view in every frame


class _KnownAppearances(Appearances):
    """Also counts which true objects each row has learnt from."""

    truth: dict[int, int]  # by the id() of an observation
    shown: defaultdict[int, Counter[int]]

    def learn(self, row: int, look: Look, time: float) -> None:
        super().learn(row, look, time)
        self.shown[row][self.truth[id(look.observation)]] += 1

    def absorb(self, row: int, other: int, time: float) -> None:
        super().absorb(row, other, time)
        self.shown[row] += self.shown[other]

    def forget(self, row: int) -> None:
        super().forget(row)
        self.shown.pop(row, None)

    def identity(self, row: int) -> int:
        return next((each for each, _ in self.shown[row].most_common(1)), -1)


class _Pupil(Linker):
    """Notes each decision with its right answers. Without a network, it follows those answers."""

    looks: _KnownAppearances

    def __init__(self, tracks: Tracks, projections: Weights, network: Weights | None, truth: dict[int, int]) -> None:
        settings = TrackerSettings()
        super().__init__(tracks, projections, settings)
        self.looks = _KnownAppearances(*self.looks.sizes, settings.max_clusters)
        self.looks.truth, self.looks.shown = truth, defaultdict(Counter)
        self._taught = network is None
        self.network = Transformer(network or {})
        self.decisions: list[Samples] = []

    def confidences(self, questions: Sequence[Question], listed: Tokens) -> Array:
        right = np.array([self._right(*each) for each in zip(questions, listed.rows.tolist(), listed.allowed)])
        self.decisions.append(Samples(listed.cues, listed.allowed, right))
        if not self._taught:
            return super().confidences(questions, listed)
        answers: Array = np.eye(right.shape[1])[right.argmax(axis=1)]
        return answers

    def _right(self, question: Question, rows: list[int], allowed: Array) -> Array:
        if question.run:
            identity = self.looks.truth[id(question.run.looks[-1].observation)]
        else:
            identity = self.looks.identity(question.row)
        same = allowed & [self.looks.identity(row) == identity for row in rows]
        gaps = np.array([math.dist(question.place.position, self.tracks.position[row]) for row in rows])
        # Furniture that was taken for an object has no identity but its place.
        near = same & (gaps < question.place.radius * (1 if identity else 0.6))
        same = near if near.any() or not identity else same
        return np.append(not same.any(), same)


def train_linker(tapes: Sequence[Tape], schedule: Schedule, seed: int) -> Weights:
    """Each roll-out meets other hardships."""
    features = balanced(tapes, [tape.features["default"] for tape in tapes])
    colours = balanced(tapes, [tape.colour for tape in tapes])
    projections = steadying(features, FEATURE_SIZE, 0.3).named("feature")
    projections |= steadying(colours, COLOUR_SIZE, 2.0).named("colour")
    rng = np.random.default_rng(seed)

    def roll_out(network: Weights | None) -> Samples:
        return Samples.joined([_decisions(tape, projections, network, rng) for tape in tapes])

    return fit(DESIGN, schedule, roll_out, seed) | projections


def _decisions(tape: Tape, projections: Weights, network: Weights | None, rng: np.random.Generator) -> Samples:
    """Tracks a hardened tape with the network, or by the truth, and returns the decisions that are worth learning."""
    truth: dict[int, int] = {}
    pupils: list[_Pupil] = []
    kept: list[Observation] = []  # so that no id() is used twice

    def pupil(tracks: Tracks, _: TrackerSettings) -> _Pupil:
        pupils.append(_Pupil(tracks, projections, network, truth))
        return pupils[0]

    tracker = Tracker(TrackerSettings(), assigner=pupil)
    for percept, span in hardened(tape, rng):
        kept += percept.observations
        truth.update(zip(map(id, percept.observations), tape.identity[span].tolist()))
        tracker.update(percept)
    return _thinned(Samples.joined(pupils[0].decisions), tape, rng)


def _thinned(samples: Samples, tape: Tape, rng: np.random.Generator) -> Samples:
    """Drops the decisions that offered no track, and most of the routine ones."""
    just_seen = (samples.cues[..., CUES.index("is_covered")] > 0.4) & (samples.cues[..., CUES.index("unseen")] < 0.25)
    long_run = samples.cues[:, 0, CUES.index("views")] > np.log1p(3)
    routine = (long_run | (just_seen & samples.allowed).any(axis=1)) & (tape.view >= 0).all()
    chosen = samples.allowed.any(axis=1) & (~routine | (rng.random(len(routine)) < ROUTINE_SHARE))
    return Samples(samples.cues[chosen], samples.allowed[chosen], samples.right[chosen])


def run_linker(tape: Tape, weights: Weights) -> Result:
    """Online: an observation keeps the id that it was given, whatever is merged later. One without is its own track."""
    settings = TrackerSettings(hold_back=0.0)
    tracker = Tracker(settings, assigner=lambda tracks, _: Linker(tracks, weights, settings))
    unreported, given = itertools.count(-1, -1), []
    for percept, _ in tape.percepts():
        ids = {sighting.observation.run: sighting.object_id for sighting in tracker.update(percept).sightings}
        given += [ids.get(each.run) or next(unreported) for each in percept.observations]
    return Result(np.array(given))
