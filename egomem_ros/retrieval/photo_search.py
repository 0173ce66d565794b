"""Finds objects by a photo: isolate its subject, shortlist by each object's summary, then score against its views."""

import dataclasses
import logging
import sqlite3
from collections.abc import Collection, Iterable, Sequence

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.crops import Crop, fit, open_view
from egomem_ros.networks.descriptors import Describer, colour_histogram
from egomem_ros.networks.photo_scorer import commonness, load_matcher, pair_cues, rivals
from egomem_ros.retrieval.index import SHORTLIST, Index
from egomem_ros.retrieval.isolation import Isolator
from egomem_ros.settings import Settings
from egomem_ros.store import catalogue, gallery

COARSE_SIDE = 44
LIGHTS = (1.0, 1.0, 1.0), (0.75, 0.75, 0.75), (1.06, 1.0, 0.84), (0.94, 1.0, 1.19)  # as it is, shade, warm and cool

log = logging.getLogger(__name__)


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
        self._index = Index("summaries", "stay_id", self._embed)

    @staticmethod
    def has_masks(db: sqlite3.Connection) -> bool:
        """A detector that gives only boxes leaves the background in its crops, and then a query must keep its own."""
        crops = db.execute("SELECT jpeg, mask FROM crops ORDER BY view_id DESC LIMIT 8")
        return any(not open_view(*crop)[1].all() for crop in crops)

    def describe(self, photo: Array, masked: bool) -> Array:
        """Returns embeddings of the photo's subject, of which any may match."""
        crops = [(crop, mask if masked else None) for crop, mask in self._isolator.cut_out(photo)]
        return self._embed(describe_photo(crops, self._describer))

    def rank(
        self, db: sqlite3.Connection, photo: Array, among: Collection[int] | None, most: int
    ) -> list[tuple[int, float]]:
        """Returns stays and scores, best first. `among` holds ids of objects."""
        self._index.refresh(db)
        ids, similarities = self._index.search(photo, None if among is None else catalogue.stays_of(db, among))
        galleries = {n: views for n in ids[: most + SHORTLIST].tolist() if (views := gallery.read(db, n))}
        scores = self._scores(photo, list(galleries.values()), similarities) if galleries else ()
        return sorted(zip(galleries, map(float, scores)), key=lambda pair: -pair[1])

    def _embed(self, descriptors: Array) -> Array:
        return self._matcher.project(descriptors) if self._matcher else descriptors[:, : self._feature_size]

    def _scores(self, photo: Array, galleries: Sequence[gallery.Gallery], similarities: Array) -> Iterable[float]:
        """ESOM's two ways average over the views."""
        matcher, descriptors = self._matcher, [each.descriptors for each in galleries]
        views = np.split(self._embed(np.vstack(descriptors)), np.cumsum(list(map(len, descriptors)))[:-1])
        if not matcher:
            return [(photo @ own.T).mean(axis=1).max(initial=0) for own in views]
        if self._method == "siamese":
            return [matcher.siamese_scores(photo[:, None], own).mean(axis=1).max() for own in views]
        summaries = [gallery.summarise(rows, each.relevance) for rows, each in zip(descriptors, galleries)]
        centres = self._embed(np.array(summaries))
        likeness = [
            pair_cues(photo, own, centre, each.pixels, matcher.project.shape_size)
            for own, centre, each in zip(views, centres, galleries)
        ]
        cues = np.column_stack([likeness, commonness(centres, matcher.cohort), rivals(similarities, len(views))])
        return matcher.scores(cues, len(similarities))


def describe_photo(cutouts: Sequence[Crop], describer: Describer) -> Array:
    """Returns a descriptor for each guess at the subject in each light, the likeliest first.

    Stored views are small and often in other light, so the photo's colour histogram meets them half way.
    """
    rows = []
    for cutout, descriptor in zip(cutouts, describer.describe(cutouts)):
        crop, mask = _from_afar(*cutout)
        colours = (colour_histogram(relit(crop, gains), mask) for gains in LIGHTS)
        rows += [np.r_[descriptor.feature, colour, descriptor.reid] for colour in colours]
    return np.array(rows)


def relit(rgb: Array, gains: Sequence[float] | Array) -> Array:
    return cv2.transform(rgb, np.diag(gains))


def _from_afar(crop: Array, mask: Array | None) -> Crop:
    if max(crop.shape[:2]) <= COARSE_SIDE:
        return crop, mask
    if mask is not None:
        coverage = fit(mask.astype(np.float32), COARSE_SIDE)
        mask = coverage >= min(0.4, coverage.max())
    return cv2.GaussianBlur(fit(crop, COARSE_SIDE), (0, 0), 0.8), mask
