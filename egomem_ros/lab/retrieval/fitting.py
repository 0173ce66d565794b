"""Fits the matcher. The score is calibrated on kinds of things that the projection has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.retrieval.errors import DataError
from egomem_ros.lab.retrieval.examples import FOLDS, Examples
from egomem_ros.networks.photo_scorer import (
    REID_CUES,
    Matcher,
    Projection,
    commonness,
    linear,
    pair_cues,
    relevance_cues,
    rivals,
    sigmoid,
)
from egomem_ros.records import REID_SIZE
from egomem_ros.store.gallery import summarise

SHAPE_SIZE, COLOUR_SIZE = 160, 48
SHRINKAGE = 0.3
MEMORY_SIZES = 30, 30, 100, 300, 1000  # a smaller memory gets no laxer than the first: its few things are often akin
HARD_MEMORIES, HARD_SIZE, SAME_COLOUR = 4, 40, 6
REID_TRUST = 0.65
CANDIDATES = 5
REFUSED = 0.87  # of photos of unseen things, at a score of 0.5
SIAMESE_STRANGERS = 20  # for each pair of the same thing
RELEVANT, IRRELEVANT = 0.7, 0.3  # ESOM's labelling rule, on the Siamese score of a view and its own query


@dataclass(frozen=True)
class Search:
    """One photo against one made-up memory."""

    size: int
    hard: bool
    present: bool
    cues: Array  # a row for each candidate
    right: Array


def fit(examples: Examples, seed: int) -> tuple[Matcher, dict[int, dict[str, float]]]:
    """Returns the matcher, and its cross-validated figures for each size of memory."""
    rng = np.random.default_rng(seed)
    everything = np.ones(len(examples.folds), bool)
    project = _projection(examples, everything)
    siamese, scores = _siamese(examples, project, rng)
    labelled = (scores >= RELEVANT) | (scores <= IRRELEVANT)
    cues = relevance_cues(examples.pixels, examples.whole, examples.views[:, : examples.feature_size])
    relevance = logistic(cues[labelled], scores[labelled] >= RELEVANT, ridge=10.0)
    searches = list(_searches(examples, sigmoid(linear(cues, relevance)), rng))
    plain = [each for each in searches if not each.hard]
    by_size = {size: [s for s in plain if s.size == size] for size in sorted({each.size for each in plain})}
    pair = _pair([each for each in searches if each.hard])
    levels = np.array([list(by_size), [_level(group, pair) for group in by_size.values()]])
    matcher = Matcher(project, _cohort(examples, project, everything), pair, levels, siamese, relevance)
    return matcher, {size: _figures(group, matcher) for size, group in by_size.items()}


def logistic(cues: Array, labels: Array, ridge: float = 0.01) -> Array:
    """Returns the weights and bias of a logistic regression, by Newton's method."""
    cues = np.column_stack([cues, np.ones(len(cues))])
    weights = np.zeros(cues.shape[1])
    for _ in range(12):
        p = sigmoid(cues @ weights)
        curvature = (cues.T * (p * (1 - p))) @ cues + ridge * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, cues.T @ (p - labels) + ridge * weights)
    return weights


def _projection(examples: Examples, used: Array) -> Projection:
    things = np.r_[examples.view_things, list(examples.photos)]
    rows = np.vstack([examples.views, *(photo[:1] for photo in examples.photos.values())])[used[things]]
    features, colours, _ = np.split(rows.astype(float), [examples.feature_size, -REID_SIZE], axis=1)
    owners = np.unique(things[used[things]], return_inverse=True)[1]
    shape = _discriminant(features, owners, SHAPE_SIZE, examples.real[:, : examples.feature_size])
    return Projection(*shape, *_discriminant(colours, owners, COLOUR_SIZE, colours[:0]))


def _cohort(examples: Examples, project: Projection, used: Array) -> Array:
    return project(np.array([*(rows[0] for thing, rows in examples.photos.items() if used[thing]), *examples.real]))


def _discriminant(rows: Array, owners: Array, size: int, real: Array) -> tuple[Array, Array]:
    """Returns the mean, and the axes of a linear discriminant analysis with shrinkage.

    Being real rather than rendered is made a nuisance too, or else all real things would look alike.
    """
    centres = np.array([rows[owners == n].mean(axis=0) for n in range(owners.max() + 1)])
    realness = real.mean(axis=0) - rows.mean(axis=0) if len(real) else np.zeros(rows.shape[1])
    spreads, axes = np.linalg.eigh(np.cov((rows - centres[owners]).T) + np.outer(realness, realness))
    whiten = axes / np.sqrt(spreads + SHRINKAGE * spreads.mean())
    return rows.mean(axis=0), whiten @ np.linalg.eigh(np.cov((centres @ whiten).T))[1][:, : -size - 1 : -1]


def _siamese(examples: Examples, project: Projection, rng: np.random.Generator) -> tuple[Array, Array]:
    """Returns the head, and each view's score against its own photo (0.5 if it has none)."""
    asked = np.flatnonzero(np.isin(examples.view_things, list(examples.photos)))
    things, views = examples.view_things[asked], project(examples.views[asked])[:, : project.shape_size]
    photos = project(np.array([examples.photos[thing][0] for thing in things]))[:, : project.shape_size]
    partners = np.hstack([np.arange(len(asked)), *(rng.permutation(len(asked)) for _ in range(SIAMESE_STRANGERS))])
    own = np.arange(len(partners)) % len(asked)
    head = logistic(views[own] * photos[partners], things[own] == things[partners])
    scores = np.full(len(examples.views), 0.5)
    scores[asked] = sigmoid(linear(views * photos, head))
    return head, scores


def _searches(examples: Examples, relevance: Array, rng: np.random.Generator) -> Iterator[Search]:
    """Asks each photo of memories of several sizes, with its thing and without."""
    things = np.unique(examples.view_things)
    kept = [rng.permutation(np.flatnonzero(examples.view_things == n))[: rng.integers(1, 7)] for n in things]
    summaries = np.array([summarise(examples.views[rows], relevance[rows]) for rows in kept])
    for fold in range(FOLDS):
        project = _projection(examples, examples.folds != fold)
        views, centres = project(examples.views), project(summaries)
        common = commonness(centres, _cohort(examples, project, examples.folds != fold))
        colours = np.s_[project.shape_size : -REID_SIZE]
        for target in np.flatnonzero((examples.folds[things] == fold) & np.isin(things, list(examples.photos))):
            photo = project(examples.photos[things[target]])
            similarities, others = (centres @ photo.T).max(axis=1), np.delete(np.arange(len(things)), target)
            by_colour = others[np.argsort(-centres[others, colours] @ photo[0, colours])]
            for hard, strangers in _memories(by_colour, examples.held_out[things[target]], rng):
                for held in (strangers, np.r_[target, strangers[:-1]]):
                    held = held[np.argsort(-similarities[held])]
                    best = held[:CANDIDATES]
                    pairs = [
                        pair_cues(photo, views[kept[n]], centres[n], examples.pixels[kept[n]], project.shape_size)
                        for n in best
                    ]
                    cues = np.column_stack([pairs, common[best], rivals(similarities[held], len(best))])
                    yield Search(len(held), hard, target in held, cues, best == target)


def _memories(by_colour: Array, held_out: bool, rng: np.random.Generator) -> Iterator[tuple[bool, Array]]:
    """Yields whether a memory is a hard one, and its things. Takes all but the target, the nearest in colour first.

    Hard memories are for a target that is new to the fingerprint network. As in a home, some things share its colour.
    """
    for size in MEMORY_SIZES:
        yield False, rng.permutation(by_colour)[:size]
    alike, unlike = np.split(by_colour, [len(by_colour) // 32])
    for _ in range(HARD_MEMORIES * held_out):
        yield True, np.r_[rng.permutation(alike)[:SAME_COLOUR], rng.permutation(unlike)][:HARD_SIZE]


def _pair(searches: list[Search]) -> Array:
    """The fingerprint network learned from this simulator, which flatters it. So a score without it has a say."""
    if not searches:
        raise DataError("no thing is of a kind that is held out; give more --things")
    cues, right = np.vstack([each.cues for each in searches]), np.hstack([each.right for each in searches])
    without = cues.copy()
    without[:, REID_CUES] = 0
    return REID_TRUST * logistic(cues, right) + (1 - REID_TRUST) * logistic(without, right)


def _level(searches: list[Search], pair: Array) -> float:
    """Returns the logit that refuses the wanted share of unseen things."""
    return float(np.quantile([linear(each.cues, pair).max() for each in searches if not each.present], REFUSED))


def _figures(searches: list[Search], matcher: Matcher) -> dict[str, float]:
    scores = [matcher.scores(each.cues, each.size) for each in searches]
    first = np.array([each.right[values.argmax()] for each, values in zip(searches, scores)])
    answered, present = np.array([values.max() >= 0.5 for values in scores]), np.array([s.present for s in searches])
    shares = {"first": first[present], "found": (first & answered)[present], "refused": ~answered[~present]}
    return {name: float(values.mean()) for name, values in shares.items()}
