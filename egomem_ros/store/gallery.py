"""The views by which a thing is recognised: which are kept, and their summary for the search index."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.photo_scorer import linear, load_matcher, relevance_features, sigmoid
from egomem_ros.records import Observation
from egomem_ros.store import surroundings
from egomem_ros.store.schema import pack_vector, unpack_vectors
from egomem_ros.store.settings import MemorySettings

MAX_PAPER_VIEWS = 256  # MR2 keeps every relevant view of an appearance, which a parked camera never ends


@dataclass(frozen=True)
class Gallery:
    """Stored views, oldest first; each array has a row for each."""

    ids: Array
    appearances: Array
    pixels: Array
    relevance: Array
    descriptors: Array  # the embeddings, end to end


def read(db: sqlite3.Connection, stay_id: int) -> Gallery | None:
    rows = _rows(db, stay_id)
    return _gallery(rows) if rows else None


def _rows(db: sqlite3.Connection, stay_id: int, whole_object: bool = False) -> list[Any]:
    kin = "SELECT kin.id FROM stays JOIN stays AS kin USING (object_id) WHERE stays.id = ?" if whole_object else "?"
    columns = "id, appearance_ns, pixels, relevance, vector, stay_id"
    return db.execute(f"SELECT {columns} FROM views WHERE stay_id IN ({kin}) ORDER BY id", (stay_id,)).fetchall()


def _gallery(rows: Sequence[Any]) -> Gallery:
    *columns, vectors, _ = zip(*rows)
    ids, appearances, pixels, relevances = map(np.array, columns)
    return Gallery(ids, appearances, pixels, relevances, unpack_vectors(list(vectors)))


def add(
    db: sqlite3.Connection,
    stay_id: int,
    observation: Observation,
    stamp_ns: int,
    appearance_ns: int,
    settings: MemorySettings,
) -> None:
    """Stores the view of an observation, if the policy keeps it."""
    view = observation.view
    assert view
    rows, vector = _rivals(db, stay_id, settings), pack_vector(view.descriptor.vector)
    if any(row["vector"] == vector for row in rows):
        return  # perception sends a view again to a tracker that has restarted
    pixels, truncated = int(observation.pixels), bool(observation.truncated)
    worth = relevance(view.descriptor.feature, pixels, not truncated, settings)
    kept = _kept_views(_gallery([*rows, (0, appearance_ns, pixels, worth, vector, stay_id)]), settings)
    if list(kept) == list(range(len(rows))):
        return  # the new view is the one that adds least, as most are once a thing is well known
    if len(rows) in kept:
        values = stay_id, stamp_ns, appearance_ns, pixels, truncated, float(view.sharpness), worth, vector
        added = db.execute("INSERT INTO views VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", values)
        db.execute("INSERT INTO crops VALUES (?, ?, ?)", (added.lastrowid, view.crop, view.mask))
        if view.surroundings and not settings.crops_only:
            surroundings.add(db, stay_id, added.lastrowid or 0, view.surroundings)
    _keep(db, stay_id, rows, kept)


def relevance(feature: Array, pixels: int, whole: bool, settings: MemorySettings) -> float:
    """ESOM's classifier: would a photo of the object match this view? For an unknown model, size alone decides."""
    if not (matcher := load_matcher(settings.retrieval_weights, len(feature))):
        return float(pixels / (pixels + 600) * (1.0 if whole else 0.5))
    cues = relevance_features(np.array([pixels]), np.array([whole]), feature[None])
    return float(sigmoid(linear(cues, matcher.relevance))[0])


def summarise(descriptors: Array, weights: Array) -> Array:
    summary: Array = (weights + 0.01) @ descriptors / (weights + 0.01).sum()
    return summary


def curate(db: sqlite3.Connection, stay_id: int, settings: MemorySettings) -> None:
    """Drops the views that the policy does not keep, and summarises the others."""
    if rows := _rivals(db, stay_id, settings):
        _keep(db, stay_id, rows, _kept_views(_gallery(rows), settings))


def summarise_anew(db: sqlite3.Connection, stay_id: int) -> None:
    db.execute("DELETE FROM summaries WHERE stay_id = ?", (stay_id,))
    if gallery := read(db, stay_id):
        summary = summarise(gallery.descriptors, gallery.relevance)
        db.execute("INSERT INTO summaries VALUES (NULL, ?, ?)", (stay_id, pack_vector(summary)))


def _rivals(db: sqlite3.Connection, stay_id: int, settings: MemorySettings) -> list[Any]:
    """Ours chooses among a stay's views, so that a wrong link spoils no gallery. ESOM chooses among an object's."""
    return _rows(db, stay_id, whole_object=settings.view_policy != "diverse")


def _keep(db: sqlite3.Connection, stay_id: int, rows: Sequence[Any], kept: Sequence[int]) -> None:
    dropped = [row for number, row in enumerate(rows) if number not in kept]
    db.executemany("DELETE FROM views WHERE id = ?", [(row["id"],) for row in dropped])
    for each in {stay_id, *(row["stay_id"] for row in dropped)}:
        summarise_anew(db, each)


def _kept_views(gallery: Gallery, settings: MemorySettings) -> Sequence[int]:
    if settings.view_policy == "diverse":
        return diverse_views(gallery, settings.max_views)
    return paper_views(gallery, settings.view_policy)


def diverse_views(gallery: Gallery, most: int) -> Sequence[int]:
    """Drops, one by one, the view that adds least: a poor one, or one much like another."""
    kept = list(range(len(gallery.ids)))
    products = gallery.descriptors @ gallery.descriptors.T
    unlike = (products.diagonal() + products.diagonal()[:, None]) / 2 - products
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
