"""Finds objects by a photo: isolate its subject, shortlist by each stay's summary, then score against its views."""

import dataclasses
import logging
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.crops import Crop, fit, is_grey, open_view
from egomem_ros.networks.descriptors import Describer, colour_histogram
from egomem_ros.networks.photo_scorer import SHORTLISTED_STAYS, StayViews, load_matcher, siamese_scores
from egomem_ros.retrieval.index import Index
from egomem_ros.retrieval.isolation import Isolator
from egomem_ros.settings import Settings
from egomem_ros.store import catalogue, gallery

STAYS_OF_AN_OBJECT = 8  # few have more
COARSE_SIDE = 44
LIGHTS = (1.0, 1.0, 1.0), (0.75, 0.75, 0.75), (1.06, 1.0, 0.84), (0.94, 1.0, 1.19)  # as it is, shade, warm and cool

log = logging.getLogger(__name__)


class Photo(NamedTuple):
    embeddings: Array  # of guesses at its subject, of which any may match
    grey: bool  # it is matched without regard to colour


class PhotoSearch:
    def __init__(self, settings: Settings, model: str, crop_size: int) -> None:
        self._describer = Describer(
            dataclasses.replace(settings.perception, descriptor_model=model, crop_size=crop_size)
        )
        self._isolator = Isolator(settings.perception)
        self._feature_size = len(self._describer.describe([(np.zeros((8, 8, 3), np.uint8), None)])[0].feature)
        self._method = settings.memory.retrieval
        self._matcher = None
        if self._method != "cosine":
            self._matcher = load_matcher(settings.memory.retrieval_weights, self._feature_size)
            if not self._matcher:
                log.warning("photos are matched by plain cosine: the retrieval weights were not trained for %s", model)
        # An index is filled by its first search, so the grey one costs nothing until a grey photo comes.
        self._indexes = {grey: Index("summaries", "stay_id", partial(self._embed, grey=grey)) for grey in (False, True)}

    @staticmethod
    def has_masks(db: sqlite3.Connection) -> bool:
        """A detector that gives only boxes leaves the background in its crops, and then a query must keep its own."""
        crops = db.execute("SELECT jpeg, mask FROM crops ORDER BY view_id DESC LIMIT 8")
        return any(not open_view(*crop)[1].all() for crop in crops)

    def describe(self, photo: Array, masked: bool) -> Photo:
        crops = [(crop, mask if masked else None) for crop, mask in self._isolator.cut_out(photo)]
        grey = self._method == "calibrated" and is_grey(photo)
        return Photo(self._embed(describe_photo(crops, self._describer), grey), grey)

    def rank(
        self, db: sqlite3.Connection, photo: Photo, among: Collection[int] | None, most: int
    ) -> list[tuple[int, float]]:
        """Returns stays and scores, best first, for about `most` objects or more. `among` holds ids of objects."""
        index = self._indexes[photo.grey]
        index.refresh(db)
        ids, _ = index.search(photo.embeddings, None if among is None else catalogue.stays_of(db, among))
        shortlist = ids[: max(SHORTLISTED_STAYS, most * STAYS_OF_AN_OBJECT)].tolist()
        galleries = {n: views for n in shortlist if (views := gallery.read(db, n))}
        owners, objects = catalogue.owners(db, galleries), catalogue.count(db) if among is None else len(among)
        scores = self._scores(photo, list(galleries.values()), owners, objects) if galleries else ()
        return sorted(zip(galleries, map(float, scores)), key=lambda pair: -pair[1])

    def _embed(self, descriptors: Array, grey: bool) -> Array:
        return (
            self._matcher.scorer(grey).project(descriptors) if self._matcher else descriptors[:, : self._feature_size]
        )

    def _scores(
        self, photo: Photo, galleries: Sequence[gallery.Gallery], owners: Sequence[int], objects: int
    ) -> Iterable[float]:
        """Takes each stay's gallery and object, and the number of objects. ESOM's two ways average over the views."""
        matcher, descriptors = self._matcher, [each.descriptors for each in galleries]
        views = np.split(self._embed(np.vstack(descriptors), photo.grey), np.cumsum(list(map(len, descriptors)))[:-1])
        if not matcher:
            return [(photo.embeddings @ own.T).mean(axis=1).max(initial=0) for own in views]
        if self._method == "siamese":
            return [siamese_scores(photo.embeddings, own, matcher.siamese).mean(axis=1).max() for own in views]
        stays = list(map(StayViews, owners, views, (each.pixels for each in galleries)))
        return matcher.scorer(photo.grey)(photo.embeddings, stays, objects)


def describe_photo(cutouts: Sequence[Crop], describer: Describer) -> Array:
    """Returns a descriptor for each guess at the subject in each light, the likeliest first.

    Stored views are small and often in other light, so the photo's colour histogram meets them half way.
    """
    rows = []
    for cutout, descriptor in zip(cutouts, describer.describe(cutouts)):
        crop, mask = _from_afar(*cutout)
        colours = (colour_histogram(cv2.transform(crop, np.diag(gains)), mask) for gains in LIGHTS)
        rows += [np.r_[descriptor.feature, colour, descriptor.reid] for colour in colours]
    return np.array(rows)


def _from_afar(crop: Array, mask: Array | None) -> Crop:
    if max(crop.shape[:2]) <= COARSE_SIDE:
        return crop, mask
    if mask is not None:
        coverage = fit(mask.astype(np.float32), COARSE_SIDE)
        mask = coverage >= min(0.4, coverage.max())
    return cv2.GaussianBlur(fit(crop, COARSE_SIDE), (0, 0), 0.8), mask
