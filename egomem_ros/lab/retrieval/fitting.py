"""Fits the matcher. Scores are calibrated on kinds of things that the projection has not seen."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from egomem_ros.geometry import Array
from egomem_ros.lab.errors import DataError
from egomem_ros.lab.retrieval.examples import FOLDS, Examples
from egomem_ros.lab.retrieval.projection import fit_projection
from egomem_ros.lab.retrieval.searches import Search, searches
from egomem_ros.lab.retrieval.siamese import train_siamese
from egomem_ros.lab.sim.chance import Rng
from egomem_ros.networks.photo_scorer import (
    SMALLEST_MEMORY,
    DescriptorProjection,
    PhotoMatcher,
    Scorer,
    linear,
    relevance_features,
    siamese_scores,
)

# The prior: photos of things never seen, for each photo of a known one. A larger memory is likelier to hold the thing.
UNSEEN_ODDS = 1.2  # in the smallest memory
GREY_UNSEEN_ODDS = 0.55  # lower, or a grey photo would seldom be answered
ODDS_DECAY = 0.35  # the power of the memory's size by which they fall
RELEVANT, IRRELEVANT = 0.7, 0.3  # ESOM's labelling rule, on the Siamese score of a view and its own query

Figures = dict[str, dict[str, float]]  # by row and column


def fit(examples: Examples, seed: int) -> tuple[PhotoMatcher, Figures]:
    """Returns the matcher, and its cross-validated figures."""
    if len(set(examples.folds)) < FOLDS:
        raise DataError("the things are of too few kinds; give more --things")
    rng = np.random.default_rng(seed)
    colour, colour_figures = _scorer(examples, False, rng)
    grey, grey_figures = _scorer(examples, True, rng)
    photos, views = _pairs(examples, colour.project)
    siamese = train_siamese(photos, views, seed)
    own_scores = np.vstack([siamese_scores(photo[None], own, siamese) for photo, own in zip(photos, views)])
    matcher = PhotoMatcher(colour, grey, siamese, _relevance(examples, own_scores))
    return matcher, colour_figures | grey_figures | _paper_figures(examples, seed)


def _scorer(examples: Examples, grey: bool, rng: Rng) -> tuple[Scorer, Figures]:
    asked: list[Search] = []
    for fold in range(FOLDS):
        used = examples.folds != fold
        project, photos = fit_projection(examples, used, grey), examples.grey_photos if grey else examples.photos
        asked += searches(examples, photos, np.flatnonzero(~used), project, rng)
    features = np.vstack([each.features for each in asked])
    right = np.hstack([each.right for each in asked])
    odds = np.hstack([np.full(len(each.right), _prior(each, grey)) for each in asked])
    weights, everything = _logistic(features, right, 1e4, odds), np.ones(len(examples.folds), bool)
    project = fit_projection(examples, everything, grey)
    groups: dict[str, list[Search]] = {}
    for each in asked:
        name = f"{each.size}{', look-alikes' * each.alike}{', revisited' * each.revisited}{', grey photo' * grey}"
        groups.setdefault(name, []).append(each)
    figures = {name: _figures(group, weights) for name, group in groups.items()}
    return Scorer(project, weights), figures


def _prior(search: Search, grey: bool) -> float:
    odds = (GREY_UNSEEN_ODDS if grey else UNSEEN_ODDS) * max(search.size / SMALLEST_MEMORY, 1) ** -ODDS_DECAY
    return 1.0 if search.present else float(odds)


def _logistic(features: Array, labels: Array, freedom: float, odds: Array | None = None) -> Array:
    """Returns the weights, and then the bias. `freedom` is the inverse strength of the ridge."""
    if labels.all() or not labels.any():
        raise DataError("the examples are all right or all wrong; give more --things")
    model = LogisticRegression(C=freedom, solver="newton-cholesky").fit(features, labels, odds)
    weights: Array = np.r_[model.coef_[0], model.intercept_]
    return weights


def _pairs(examples: Examples, project: DescriptorProjection) -> tuple[Array, Array]:
    """Returns the embeddings of each thing's photo, and of its views."""
    return project(np.array([rows[0] for rows in examples.photos])), np.array([project(own) for own in examples.views])


def _relevance(examples: Examples, own_scores: Array) -> Array:
    labelled = (own_scores >= RELEVANT) | (own_scores <= IRRELEVANT)
    features = examples.views[labelled][:, : examples.feature_size]
    inputs = relevance_features(examples.pixels[labelled], examples.whole[labelled], features)
    return _logistic(inputs, own_scores[labelled] >= RELEVANT, 0.1)


def _figures(asked: Sequence[Search], weights: Array) -> dict[str, float]:
    logits, present = [linear(each.features, weights) for each in asked], np.array([each.present for each in asked])
    right = np.array([each.right[own.argmax()] for each, own in zip(asked, logits)])
    answered = np.array([own.max() >= 0 for own in logits])
    return _shares(right[present], answered[present], answered[~present])


def _shares(right: Array, answered: Array, unseen_answered: Array) -> dict[str, float]:
    shares = {"first": right, "found": right & answered, "misled": ~right & answered, "refused": ~unseen_answered}
    return {name: float(values.mean()) for name, values in shares.items()}


def _paper_figures(examples: Examples, seed: int) -> Figures:
    """ESOM's two ways, which average over the views, among 30 things of kinds that the head was not trained on."""
    used = examples.folds != 0
    photos, views = _pairs(examples, fit_projection(examples, used, False))
    form = train_siamese(photos[used], views[used], seed)
    features = np.array([rows[0, : examples.feature_size] for rows in examples.photos])[~used]
    tables = {
        "cosine": features @ examples.views[~used, :, : examples.feature_size].mean(axis=1).T,
        "Siamese": np.column_stack([siamese_scores(photos[~used], own, form).mean(axis=1) for own in views[~used]]),
    }
    figures = {}
    for name, scores in tables.items():
        own, things = scores.diagonal(), np.arange(len(scores))
        rival = scores[things[:, None], (things[:, None] + things[1:30]) % len(scores)].max(axis=1, initial=0)
        figures[f"30, ESOM's {name}"] = _shares(own > rival, np.maximum(own, rival) >= 0.5, rival >= 0.5)
    return figures
