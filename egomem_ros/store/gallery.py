"""The views by which an object is recognised: which are kept, and their summary for the search index."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.photo_scorer import linear, load_matcher, relevance_cues, sigmoid
from egomem_ros.records import Observation
from egomem_ros.store.errors import StoreError
from egomem_ros.store.schema import pack_vector, unpack_vectors
from egomem_ros.store.settings import MemorySettings

MAX_PAPER_VIEWS = 256  # MR2 keeps every relevant view of an appearance, which a parked camera never ends


@dataclass(frozen=True)
class Gallery:
    """The stored views of one object, oldest first; each array has a row for each."""

    ids: Array
    appearances: Array
    features: Array
    colours: Array
    reids: Array
    relevance: Array
    pixels: Array

    @property
    def descriptors(self) -> Array:
        return np.hstack([self.features, self.colours, self.reids])


def read(db: sqlite3.Connection, object_id: int) -> Gallery | None:
    rows = _rows(db, object_id)
    return _gallery(rows) if rows else None


def _rows(db: sqlite3.Connection, object_id: int) -> list[Any]:
    columns = "id, appearance_ns, pixels, relevance, feature, colour, fingerprint"
    return db.execute(f"SELECT {columns} FROM views WHERE object_id = ? ORDER BY id", (object_id,)).fetchall()


def _gallery(rows: Sequence[Any]) -> Gallery:
    ids, appearances, pixels, relevances, *blobs = map(list, zip(*rows))
    features, colours, reids = map(unpack_vectors, blobs)
    return Gallery(
        np.array(ids), np.array(appearances), features, colours, reids, np.array(relevances), np.array(pixels)
    )


def add(
    db: sqlite3.Connection,
    object_id: int,
    observation: Observation,
    stamp_ns: int,
    appearance_ns: int,
    settings: MemorySettings,
) -> None:
    """Stores the view of an observation, if the policy keeps it."""
    view = observation.view
    assert view
    rows, descriptor = _rows(db, object_id), view.descriptor
    feature, colour, fingerprint = map(pack_vector, (descriptor.feature, descriptor.colour, descriptor.reid))
    if any(row["feature"] == feature for row in rows):
        return  # perception sends a view again when its object returns
    stored = db.execute("SELECT length(feature), length(colour) FROM views LIMIT 1").fetchone()
    if stored and tuple(stored) != (len(feature), len(colour)):
        raise StoreError("perception and the memory use different descriptor models; give both the same settings")
    described = (
        relevance(descriptor.feature, observation.pixels, observation.whole, settings),
        feature,
        colour,
        fingerprint,
    )
    gallery = _gallery([*rows, (0, appearance_ns, observation.pixels, *described)])
    kept = _kept_views(gallery, settings)
    if list(kept) == list(range(len(rows))):
        return  # the new view is the one that adds least, as most are once an object is well known
    quality = int(observation.pixels), bool(observation.whole), float(view.sharpness)
    added = db.execute(
        "INSERT INTO views VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (object_id, stamp_ns, appearance_ns, *quality, *described),
    )
    db.execute("INSERT INTO crops VALUES (?, ?, ?)", (added.lastrowid, view.crop, view.mask))
    gallery.ids[-1] = added.lastrowid
    _keep(db, object_id, gallery, kept)


def relevance(feature: Array, pixels: int, whole: bool, settings: MemorySettings) -> float:
    """ESOM's classifier: would a photo of the object match this view? For an unknown model, size alone decides."""
    if not (matcher := load_matcher(settings.retrieval_weights, len(feature))):
        return float(pixels / (pixels + 600) * (1.0 if whole else 0.5))
    cues = relevance_cues(np.array([pixels]), np.array([whole]), feature[None])
    return float(sigmoid(linear(cues, matcher.relevance))[0])


def summarise(descriptors: Array, weights: Array) -> Array:
    summary: Array = (weights + 0.01) @ descriptors / (weights + 0.01).sum()
    return summary


def curate(db: sqlite3.Connection, object_id: int, settings: MemorySettings) -> None:
    """Drops the views that the policy does not keep, and summarises the others."""
    if gallery := read(db, object_id):
        _keep(db, object_id, gallery, _kept_views(gallery, settings))


def summarise_anew(db: sqlite3.Connection, object_id: int) -> None:
    """Keeps every view, whatever policy they were chosen by."""
    if gallery := read(db, object_id):
        _keep(db, object_id, gallery, range(len(gallery.ids)))


def _keep(db: sqlite3.Connection, object_id: int, gallery: Gallery, kept: Sequence[int]) -> None:
    dropped = [(view,) for number, view in enumerate(gallery.ids.tolist()) if number not in kept]
    db.executemany("DELETE FROM views WHERE id = ?", dropped)
    summary = summarise(gallery.descriptors[kept], gallery.relevance[kept])
    db.execute("INSERT OR REPLACE INTO summaries VALUES (NULL, ?, ?)", (object_id, pack_vector(summary)))


def _kept_views(gallery: Gallery, settings: MemorySettings) -> Sequence[int]:
    if settings.view_policy == "diverse":
        return diverse_views(gallery, settings.max_views)
    return paper_views(gallery, settings.view_policy)


def diverse_views(gallery: Gallery, most: int) -> Sequence[int]:
    """Drops, one by one, the view that adds least: a poor one, or one much like another."""
    kept = list(range(len(gallery.ids)))
    unlike = 2 - gallery.features @ gallery.features.T - gallery.colours @ gallery.colours.T
    np.fill_diagonal(unlike, np.inf)
    while len(kept) > most:
        worth = np.sqrt(np.maximum(unlike.min(axis=1), 1e-4)) * gallery.relevance
        unlike[:, kept.pop(worth[kept].argmin())] = np.inf
    return kept


def paper_views(gallery: Gallery, policy: str) -> Sequence[int]:
    """ESOM's MR1* to MR4: the view at discovery, relevant views of the latest appearance that has any, or both."""
    relevant = np.flatnonzero(gallery.relevance >= 0.5).tolist()
    latest = [n for n in relevant if gallery.appearances[n] == gallery.appearances[relevant[-1]]]
    ends = latest[:1] + latest[-1:]
    kept = {"mr1": [0, *ends], "mr2": [0, *latest[-MAX_PAPER_VIEWS:]], "mr3": [0], "mr4": ends or [0]}[policy]
    return sorted(set(kept))
