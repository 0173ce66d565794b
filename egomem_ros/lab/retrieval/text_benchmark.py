"""Fits the score of a text on simulated things, and measures it on memories drawn from them."""

import re
from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.retrieval.described_things import DESCRIPTIONS, Thing
from egomem_ros.networks.crops import square_around
from egomem_ros.perception.lifting import solid_mask
from egomem_ros.retrieval.text_index import framings
from egomem_ros.retrieval.text_model import TextModel
from egomem_ros.retrieval.text_scores import WEIGHTS, Judge, captions, wordings
from egomem_ros.retrieval.vocabulary import read_vocabulary
from egomem_ros.settings import Settings

OTHERS, MEMORIES = 30, 20  # things in a memory that a text does not fit; memories for each text


def measure(things: Sequence[Thing], settings: Settings, seed: int) -> dict[str, object]:
    """Returns figures for the shipped weights, and the weights that fit best."""
    model, kinds = TextModel(settings), read_vocabulary(settings.memory.vocabulary)
    judge = Judge(kinds, model.vocabulary(captions(kinds)))
    pictures = judge.evidence(np.array([_looks(thing, model, judge) for thing in things]))
    searches = []
    for text, *patterns in DESCRIPTIONS:
        fits, doubtful = (np.array([bool(re.search(each, thing.name)) for thing in things]) for each in patterns)
        features = pictures @ judge.features(model.text(wordings(text))).T
        searches.append((features[fits], features[~fits & ~doubtful]))
    return _figures(searches, np.random.default_rng(seed)) | {
        "fitted_weights": _fit(searches).astype(float).round(2).tolist()
    }


def _looks(thing: Thing, model: TextModel, judge: Judge) -> Array:
    framed = (framings(square_around(colour, instance.box)[0], instance.box) for colour, instance in thing.pictures)
    pixels = [int(solid_mask(instance).sum()) for _, instance in thing.pictures]
    return judge.looks(np.array(list(map(model.picture, framed))), pixels, np.ones(len(pixels), bool), thing.size)


def _figures(searches: Sequence[tuple[Array, Array]], rng: np.random.Generator) -> dict[str, object]:
    """Each memory is asked without a thing that fits, and with one."""
    refused, answers = [], []
    for right, wrong in list(searches) * MEMORIES:
        rival = rng.choice(wrong @ WEIGHTS, min(OTHERS, len(wrong)), replace=False).max()
        refused.append(rival < 0)
        if len(right):
            own = rng.choice(right @ WEIGHTS)
            answers.append((own > rival, own > max(rival, 0), rival > max(own, 0)))
    shares = [*np.mean(answers, axis=0), np.mean(refused)]
    return {name: round(float(share), 2) for name, share in zip(("first", "found", "misled", "refused"), shares)}


def _fit(searches: Sequence[tuple[Array, Array]]) -> Array:
    """A logistic regression, in which each text has one thing that fits and OTHERS that do not."""
    from sklearn.linear_model import LogisticRegression

    parts = [(rows, fits) for right, wrong in searches for rows, fits in ((right, True), (wrong, False))]
    features, truth = np.vstack([rows for rows, _ in parts]), [fits for rows, fits in parts for _ in rows]
    shares = [(1 if fits else OTHERS) / len(rows) for rows, fits in parts for _ in rows]
    model = LogisticRegression(C=10, max_iter=5000).fit(features[:, :-1], truth, shares)
    return np.asarray(np.r_[model.coef_[0], model.intercept_])
