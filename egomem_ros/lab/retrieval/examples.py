"""Descriptors of simulated things, as views and as query photos."""

import zlib
from collections import Counter
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from egomem_ros.geometry import Array
from egomem_ros.lab.retrieval.portraits import any_light, as_photo, as_view, is_held_out_kind, portraits
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.networks.descriptors import Describer
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.retrieval.isolation import Isolator
from egomem_ros.retrieval.photo_search import describe_photo
from egomem_ros.sensors.images import read_photo

SIDES = 5  # of each thing: one photo, and the rest views
FOLDS = 3
REAL_PHOTOS = 200


@dataclass(frozen=True)
class Examples:
    """Descriptors are rows of a feature, a colour histogram and a fingerprint."""

    feature_size: int
    folds: Array  # for each thing; things of one kind share a fold, so that a fit is judged on kinds new to it
    held_out: Array  # for each thing: the fingerprint network was not trained on its kind
    view_things: Array
    views: Array
    pixels: Array
    whole: Array
    photos: dict[int, Array]  # thing -> the descriptors of its photo
    real: Array  # descriptors of the subjects of real photos, of which nothing else is known


def fold_of(name: str) -> int:
    return zlib.crc32(name.removesuffix(" (altered)").split("_", 2)[-1].encode()) % FOLDS


def collect(assets: Assets, settings: PerceptionSettings, seed: int, things: int) -> Examples:
    describer, isolator, rng = Describer(settings), Isolator(settings), np.random.default_rng(seed)
    folds, held_out = np.zeros(things, int), np.zeros(things, bool)
    sides, views, photos = Counter[int](), [], {}
    for portrait in tqdm(portraits(assets, seed, things, SIDES), "pictures", things * SIDES, disable=None):
        folds[portrait.thing], held_out[portrait.thing] = fold_of(portrait.name), is_held_out_kind(portrait.name)
        sides[portrait.thing] += 1
        if sides[portrait.thing] == 2:
            photos[portrait.thing] = describe_photo(isolator.cut_out(as_photo(portrait, rng)), describer)
        else:
            light = any_light(np.random.default_rng([seed, portrait.thing]))  # of its place, in all its views
            crop, mask, whole = as_view(portrait, rng, light)
            (view,) = describer.describe([(crop, mask)])
            views.append((portrait.thing, np.r_[view.feature, view.colour, view.reid], mask.sum(), whole))
    chosen = assets.photos[:: max(len(assets.photos) // REAL_PHOTOS, 1)]
    real = [describe_photo(isolator.cut_out(read_photo(path.read_bytes()))[:1], describer)[0] for path in chosen]
    owners, descriptors, pixels, wholes = map(np.array, zip(*views))
    return Examples(
        len(view.feature),
        folds,
        held_out,
        owners,
        descriptors,
        pixels,
        wholes,
        photos,
        np.reshape(real, (-1, descriptors.shape[1])),
    )
