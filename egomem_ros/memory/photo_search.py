"""Finds objects by a photo: isolate its subject, shortlist by each object's summary, then score against its views."""

import dataclasses
import logging
import sqlite3
from collections.abc import Collection, Sequence

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.memory import gallery
from egomem_ros.memory.index import SHORTLIST, Index
from egomem_ros.memory.isolation import Isolator
from egomem_ros.memory.matcher import commonness, linear, load_matcher, pair_cues, search_cues, sigmoid, unit
from egomem_ros.perception.descriptors import Crop, Describer, colour_histogram, fit, open_view
from egomem_ros.settings import Settings

COARSE_SIDE = 44
LIGHTS = (1.0, 1.0, 1.0), (0.75, 0.75, 0.75), (1.06, 1.0, 0.84), (0.94, 1.0, 1.19)  # as it is, shade, warm and cool

log = logging.getLogger(__name__)


class PhotoSearch:
    def __init__(self, settings: Settings, model: str, crop_size: int) -> None:
        self.described_by = model, crop_size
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
        self._index = Index("summaries", self._embed)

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
        """Returns ids and scores, best first."""
        self._index.refresh(db)
        ids, similarities = self._index.search(photo, among)
        context, ranked = search_cues(similarities), []
        for object_id in ids[: most + SHORTLIST].tolist():
            if views := gallery.read(db, object_id):
                ranked.append((object_id, self._score(photo, views, context)))
        return sorted(ranked, key=lambda pair: -pair[1])

    def _embed(self, descriptors: Array) -> Array:
        return self._matcher.project(descriptors) if self._matcher else descriptors[:, : self._feature_size]

    def _score(self, photo: Array, stored: gallery.Gallery, context: Array) -> float:
        """ESOM's two ways average over the views."""
        views = self._embed(stored.descriptors)
        if not self._matcher:
            return float((photo @ views.T).mean(axis=1).max(initial=0))
        if self._method == "siamese":
            return float(self._matcher.siamese_scores(photo[:, None], views).mean(axis=1).max())
        centre = self._embed(gallery.summarise(stored.descriptors, stored.relevance)[None])[0]
        likeness = pair_cues(photo, views, centre, self._matcher.project.shape_size)
        cues = np.r_[likeness, commonness(centre, self._matcher.cohort), context]
        return float(sigmoid(linear(cues, self._matcher.pair)))


def describe_photo(cutouts: Sequence[Crop], describer: Describer) -> Array:
    """Returns a descriptor for each guess at the subject in each light, the likeliest first.

    Stored views are small and often in other light, so the photo meets them half way. To save time, a second guess is
    described only coarsely.
    """
    coarse = [_from_afar(*cutout) for cutout in cutouts]
    sharp, *features = (descriptor.feature for descriptor in describer.describe([cutouts[0], *coarse]))
    features[0] = unit(features[0] + sharp)
    return np.array(
        [
            np.r_[feature, colour_histogram(relit(crop, gains), mask)]
            for feature, (crop, mask) in zip(features, coarse)
            for gains in LIGHTS
        ]
    )


def relit(rgb: Array, gains: Sequence[float] | Array) -> Array:
    return cv2.transform(rgb, np.diag(gains))


def _from_afar(crop: Array, mask: Array | None) -> Crop:
    if max(crop.shape[:2]) <= COARSE_SIDE:
        return crop, mask
    if mask is not None:
        coverage = fit(mask.astype(np.float32), COARSE_SIDE)
        mask = coverage >= min(0.4, coverage.max())
    return cv2.GaussianBlur(fit(crop, COARSE_SIDE), (0, 0), 0.8), mask
