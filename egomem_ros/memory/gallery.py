"""The views by which an object is recognised: which are kept, and their summary for the search index."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.memory.errors import StoreError
from egomem_ros.memory.matcher import linear, load_matcher, relevance_cues, sigmoid
from egomem_ros.memory.schema import pack_vector, unpack_vectors
from egomem_ros.memory.settings import MemorySettings
from egomem_ros.records import Observation

MAX_PAPER_VIEWS = 256  # MR2 keeps every relevant view of an appearance, which a parked camera never ends


@dataclass(frozen=True)
class Gallery:
    """The stored views of one object, oldest first; each array has a row for each."""

    ids: Array
    appearances: Array
    features: Array
    colours: Array
    relevance: Array

    @property
    def descriptors(self) -> Array:
        return np.hstack([self.features, self.colours])


def read(db: sqlite3.Connection, object_id: int) -> Gallery | None:
    rows = db.execute(
        "SELECT id, appearance_ns, feature, colour, relevance FROM views WHERE object_id = ? ORDER BY id",
        (object_id,),
    ).fetchall()
    if not rows:
        return None
    ids, appearances, features, colours, relevances = map(list, zip(*rows))
    vectors = unpack_vectors(features), unpack_vectors(colours)
    return Gallery(np.array(ids), np.array(appearances), *vectors, np.array(relevances))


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
    feature, colour = pack_vector(view.descriptor.feature), pack_vector(view.descriptor.colour)
    if db.execute("SELECT 1 FROM views WHERE object_id = ? AND feature = ?", (object_id, feature)).fetchone():
        return  # perception sends a view again when its object returns
    stored = db.execute("SELECT length(feature), length(colour) FROM views LIMIT 1").fetchone()
    if stored and tuple(stored) != (len(feature), len(colour)):
        raise StoreError("perception and the memory use different descriptor models; give both the same settings")
    quality = int(observation.pixels), bool(observation.whole), float(view.sharpness)
    added = db.execute(
        "INSERT INTO views VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            object_id,
            stamp_ns,
            appearance_ns,
            *quality,
            relevance(view.descriptor.feature, observation.pixels, observation.whole, settings),
            feature,
            colour,
        ),
    )
    db.execute("INSERT INTO crops VALUES (?, ?, ?)", (added.lastrowid, view.crop, view.mask))
    curate(db, object_id, settings)


def relevance(feature: Array, pixels: int, whole: bool, settings: MemorySettings) -> float:
    """ESOM's classifier: would a photo of the object match this view? For an unknown model, size alone decides."""
    if not (matcher := load_matcher(settings.retrieval_weights, len(feature))):
        return float(pixels / (pixels + 600) * (1.0 if whole else 0.5))
    cues = relevance_cues(np.array([pixels]), np.array([whole]), feature[None])
    return float(sigmoid(linear(cues, matcher.relevance))[0])


def summarise(descriptors: Array, weights: Array) -> Array:
    summary: Array = np.average(descriptors, 0, weights + 0.01)
    return summary


def curate(db: sqlite3.Connection, object_id: int, settings: MemorySettings) -> None:
    """Drops the views that the policy does not keep, and summarises the others."""
    if not (gallery := read(db, object_id)):
        return
    if settings.view_policy == "diverse":
        kept = diverse_views(gallery, settings.max_views)
    else:
        kept = paper_views(gallery, settings.view_policy)
    db.executemany("DELETE FROM views WHERE id = ?", [(int(view),) for view in np.delete(gallery.ids, kept)])
    summary = summarise(gallery.descriptors[kept], gallery.relevance[kept])
    db.execute("INSERT OR REPLACE INTO summaries VALUES (NULL, ?, ?)", (object_id, pack_vector(summary)))


def diverse_views(gallery: Gallery, most: int) -> Sequence[int]:
    """Drops, one by one, the view that adds least: a poor one, or one much like another."""
    kept = list(range(len(gallery.ids)))
    unlike = 2 - gallery.features @ gallery.features.T - gallery.colours @ gallery.colours.T
    np.fill_diagonal(unlike, np.inf)
    while len(kept) > most:
        novelty = np.sqrt(np.maximum(unlike[np.ix_(kept, kept)].min(axis=1), 1e-4))
        del kept[int((novelty * gallery.relevance[kept]).argmin())]
    return kept


def paper_views(gallery: Gallery, policy: str) -> Sequence[int]:
    """ESOM's MR1* to MR4: the view at discovery, relevant views of the latest appearance that has any, or both."""
    relevant = np.flatnonzero(gallery.relevance >= 0.5).tolist()
    latest = [n for n in relevant if gallery.appearances[n] == gallery.appearances[relevant[-1]]]
    ends = latest[:1] + latest[-1:]
    kept = {"mr1": [0, *ends], "mr2": [0, *latest[-MAX_PAPER_VIEWS:]], "mr3": [0], "mr4": ends or [0]}[policy]
    return sorted(set(kept))
