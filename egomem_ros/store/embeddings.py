"""The named parts of each view's vector, and what made them. If that changes, the crops are described anew."""

import logging
import sqlite3

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.provenance import makers
from egomem_ros.networks.settings import NetworkSettings
from egomem_ros.records import Descriptor
from egomem_ros.store import gallery
from egomem_ros.store.errors import StoreError
from egomem_ros.store.schema import pack_vector

log = logging.getLogger(__name__)


def are_current(db: sqlite3.Connection, settings: NetworkSettings) -> bool:
    return dict(db.execute("SELECT name, made_by FROM embeddings").fetchall()) == makers(settings)


def make_current(db: sqlite3.Connection, settings: NetworkSettings) -> None:
    """Call it in a transaction, so that no view is left with the old embeddings."""
    if are_current(db, settings):
        return
    db.execute("DELETE FROM embeddings")
    db.executemany("INSERT INTO embeddings VALUES (?, ?, 0)", makers(settings).items())
    if stay_ids := [row[0] for row in db.execute("SELECT DISTINCT stay_id FROM views")]:
        from egomem_ros.networks.crops import open_view
        from egomem_ros.networks.descriptors import Describer

        log.warning("describing %d stored crops anew", db.execute("SELECT count(*) FROM crops").fetchone()[0])
        describer = Describer(settings)
        for stay_id in stay_ids:
            rows = db.execute("SELECT crops.* FROM crops JOIN views ON id = view_id WHERE stay_id = ?", (stay_id,))
            view_ids, jpegs, masks = zip(*rows)
            descriptors = describer.describe(list(map(open_view, jpegs, masks)))
            check_sizes(db, descriptors[0])
            vectors = (pack_vector(descriptor.vector) for descriptor in descriptors)
            db.executemany("UPDATE views SET vector = ? WHERE id = ?", zip(vectors, view_ids))
            gallery.summarise_anew(db, stay_id)


def check_sizes(db: sqlite3.Connection, descriptor: Descriptor) -> None:
    """The first descriptor sets the sizes, and one that differs from them is refused."""
    sizes, stored = {name: len(part) for name, part in vars(descriptor).items()}, _sizes(db)
    if not any(stored.values()):
        db.executemany("UPDATE embeddings SET size = ?2 WHERE name = ?1", sizes.items())
    elif stored != sizes:
        raise StoreError("perception and the memory use different descriptor models; give both the same settings")


def descriptors(db: sqlite3.Connection, vectors: Array) -> list[Descriptor]:
    """Takes stored vectors apart."""
    parts = np.split(vectors, np.cumsum(list(_sizes(db).values()))[:-1], axis=1)
    return list(map(Descriptor, *parts))


def _sizes(db: sqlite3.Connection) -> dict[str, int]:
    return dict(db.execute("SELECT name, size FROM embeddings ORDER BY rowid").fetchall())
