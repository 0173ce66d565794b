"""Finds objects by a photo: isolate its subject, shortlist by each object's summary, then score against its views."""

import dataclasses
import logging
import sqlite3
from collections.abc import Collection

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.memory import gallery
from egomem_ros.memory.index import Index
from egomem_ros.memory.isolation import Isolator
from egomem_ros.memory.matcher import linear, load_matcher, pair_cues, search_cues, sigmoid
from egomem_ros.perception.descriptors import Describer, open_view
from egomem_ros.settings import Settings

SHORTLIST = 16  # beyond the number of matches asked for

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
        """Returns an embedding for each guess at the photo's subject."""
        crops = [(crop, mask if masked else None) for crop, mask in self._isolator.cut_out(photo)]
        return self._embed(np.array([np.r_[each.feature, each.colour] for each in self._describer.describe(crops)]))

    def rank(
        self, db: sqlite3.Connection, photo: Array, among: Collection[int] | None, most: int
    ) -> list[tuple[int, float]]:
        """Returns ids and scores, best first."""
        self._index.refresh(db)
        ids, similarities = self._index.search(photo, among)
        context, ranked = search_cues(similarities), []
        for object_id in ids[: most + SHORTLIST].tolist():
            if views := gallery.read(db, object_id):
                ranked.append((object_id, float(self._scores(photo, views, context).max())))
        return sorted(ranked, key=lambda pair: -pair[1])

    def _embed(self, descriptors: Array) -> Array:
        return self._matcher.project(descriptors) if self._matcher else descriptors[:, : self._feature_size]

    def _scores(self, photo: Array, stored: gallery.Gallery, context: Array) -> Array:
        """Returns one object's score for each guess at the subject. ESOM's two ways average over the views."""
        views = self._embed(stored.descriptors)
        if not self._matcher:
            return np.maximum((photo @ views.T).mean(axis=1), 0)
        if self._method == "siamese":
            return np.asarray(self._matcher.siamese_scores(photo[:, None], views).mean(axis=1))
        centre = self._embed(gallery.summarise(stored.descriptors, stored.relevance)[None])[0]
        cues = pair_cues(photo, views, centre, self._matcher.project.shape_size, context)
        return sigmoid(linear(cues, self._matcher.pair))
