"""Finds objects by a photo."""

import dataclasses
import sqlite3
from collections.abc import Collection

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.memory import gallery
from egomem_ros.memory.index import Index
from egomem_ros.perception.descriptors import Describer, fit
from egomem_ros.records import Descriptor
from egomem_ros.settings import Settings


class PhotoSearch:
    def __init__(self, settings: Settings, model: str, crop_size: int) -> None:
        self.described_by = model, crop_size
        self._describer = Describer(
            dataclasses.replace(settings.perception, descriptor_model=model, crop_size=crop_size)
        )
        self._index = Index("summaries", lambda vectors: vectors)

    def describe(self, photo: Array) -> list[Descriptor]:
        photo = fit(photo, 112)
        mask = np.zeros(photo.shape[:2], np.uint8)
        if min(mask.shape) > 8:
            cv2.setRNGSeed(0)
            cv2.grabCut(photo, mask, (2, 2, mask.shape[1] - 4, mask.shape[0] - 4), None, None, 2, cv2.GC_INIT_WITH_RECT)
        x, y, w, h = cv2.boundingRect(mask & 1)
        crop = (photo[y : y + h, x : x + w], (mask & 1)[y : y + h, x : x + w] > 0) if w * h > 100 else (photo, None)
        return self._describer.describe([crop])

    def rank(
        self, db: sqlite3.Connection, looks: list[Descriptor], among: Collection[int] | None, most: int
    ) -> list[tuple[int, float]]:
        self._index.refresh(db)
        ids, _ = self._index.search(np.hstack([looks[0].feature, looks[0].colour])[None], among)
        ranked = []
        for object_id in ids[:32].tolist():
            if views := gallery.read(db, object_id):
                both = (views.features @ looks[0].feature + views.colours @ looks[0].colour).max() / 2
                ranked.append((object_id, float(1 / (1 + np.exp(-20 * (both - 0.7))))))
        return sorted(ranked, key=lambda pair: -pair[1])
