"""Descriptors of simulated things, as stored views and as query photos, and of things in real photos."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
from tqdm import tqdm

from egomem_ros.geometry import Array
from egomem_ros.lab.retrieval.augmentation import degraded, lights, query_photo
from egomem_ros.lab.retrieval.rendered_views import BATCH, KINDS, real_views, render
from egomem_ros.lab.sim import things
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.chance import Rng, pick
from egomem_ros.lab.sim.models import Model
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.stills import close_up, rendered
from egomem_ros.networks.crops import Crop, in_grey
from egomem_ros.networks.descriptors import Describer
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.retrieval.isolation import Isolator
from egomem_ros.retrieval.photo_search import describe_photo

VIEWS = 8  # of each thing
VIEW_SIDE, PHOTO_SIDE = 150, 256
ALTERED_SCANS = 0.35  # their share of the things
REAL_THINGS = 0.25  # for each simulated one
FOLDS = 3


@dataclass(frozen=True)
class Examples:
    """A descriptor is a row of a feature, a colour histogram and a re-identification embedding."""

    feature_size: int
    folds: Array  # for each thing; things of one kind share a fold, so that a fit is judged on kinds new to it
    views: Array  # descriptors, by thing and view
    pixels: Array  # by thing and view
    whole: Array  # by thing and view: no part is hidden
    photos: Sequence[Array]  # for each thing, from `describe_photo`
    grey_photos: Sequence[Array]
    real: Array  # descriptors of things in real photos, of which nothing else is known


def collect(assets: Assets, settings: PerceptionSettings, seed: int, count: int) -> Examples:
    describer, isolator, rng = Describer(settings), Isolator(settings), np.random.default_rng(seed)

    def described(crops: Sequence[Crop]) -> Array:
        return np.array([each.vector for each in describer.describe(crops)])

    rows = []
    for name, views, photo in tqdm(_pictured(assets, seed, count), "things", count, disable=None):
        crops, whole = zip(*(_stored_view(view, rng) for view in views))
        cutouts = isolator.cut_out(photo)
        greys = [(in_grey(rgb), mask) for rgb, mask in cutouts]
        photos = describe_photo(cutouts, describer), describe_photo(greys, describer)
        rows.append((name, described(crops), [mask.sum() for _, mask in crops], whole, *photos))
    names, descriptors, pixels, wholes, coloured, grey = zip(*rows)
    subjects = islice(
        real_views(assets.photos[n] for n in rng.permutation(len(assets.photos))), int(count * REAL_THINGS)
    )
    real = described([_stored_view(view, rng)[0] for (view,) in subjects])
    return Examples(
        len(describer.describe(crops[:1])[0].feature),
        np.array([_fold_of(name) for name in names]),
        np.array(descriptors),
        np.array(pixels),
        np.array(wholes),
        coloured,
        grey,
        np.reshape(real, (-1, descriptors[0].shape[1])),
    )


def _fold_of(name: str) -> int:
    return zlib.crc32(name.removesuffix(" (altered)").split("_", 2)[-1].encode()) % FOLDS


def _pictured(assets: Assets, seed: int, count: int) -> Iterator[tuple[str, Array, Array]]:
    """Yields the name, the views and a photo of each thing. None is a thing that the embedding was trained on."""
    for start in range(0, count, BATCH):
        p = Palette(assets, np.random.default_rng([seed, start, 1]))
        models = [_any_thing(p) for _ in range(min(BATCH, count - start))]
        views = list(render(models, VIEWS, p.rng, VIEW_SIDE))
        shots = [close_up(model, p, PHOTO_SIDE, PHOTO_SIDE, p.rng.random() ** 3) for model in models]
        for still, model, own in zip(rendered(shots), models, views):
            yield model.name, own, query_photo(still.colour, still.instances == 1, p.rng)


def _any_thing(p: Palette) -> Model:
    if p.rng.random() < ALTERED_SCANS:
        return things.altered(things.scanned(pick(p.rng, p.assets.scans)), p, 0.25)
    return things.generated(p, KINDS)


def _stored_view(view: Array, rng: Rng) -> tuple[tuple[Array, Array], bool]:
    rgb, mask, whole = degraded(view, rng, largest=len(view))
    return (cv2.transform(rgb, lights(1, rng)[0]), mask), whole
