"""Brings a memory of an earlier release, or of other models, up to date. The stored crops are the source."""

import logging
import sqlite3
from collections.abc import Iterator

from egomem_ros.networks import reid
from egomem_ros.networks.crops import Crop, open_view
from egomem_ros.networks.descriptors import Describer
from egomem_ros.settings import Settings
from egomem_ros.store import gallery, schema
from egomem_ros.store.database import Database
from egomem_ros.store.schema import pack_vector

log = logging.getLogger(__name__)


def is_current(db: sqlite3.Connection) -> bool:
    return dict(db.execute("SELECT * FROM about").fetchone()).get("fingerprinted_by") == reid.checksum()


def upgrade(db: sqlite3.Connection, settings: Settings) -> None:
    """Call it in a transaction, so that the file is upgraded whole or not at all."""
    for version in range(db.execute("PRAGMA user_version").fetchone()[0], schema.VERSION):
        for statement in schema.MIGRATIONS[version]:
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {version + 1}")
    if not is_current(db) and db.execute("SELECT 1 FROM views").fetchone():
        embedder = reid.ReidEmbedder(settings.perception)
        for object_id, view_ids, crops in _stored_crops(db):
            vectors = map(pack_vector, embedder(crops))
            db.executemany("UPDATE views SET fingerprint = ? WHERE id = ?", zip(vectors, view_ids))
            gallery.summarise_anew(db, object_id)
    db.execute("UPDATE about SET fingerprinted_by = ?", (reid.checksum(),))


def upgraded_copy(database: Database, settings: Settings) -> Database:
    copy = database.copy_in_ram()
    with copy.transaction(write=True) as db:
        upgrade(db, settings)
    return copy


def reembed(db: sqlite3.Connection, settings: Settings) -> None:
    describer = Describer(settings.perception)
    for object_id, view_ids, crops in _stored_crops(db):
        for view_id, new in zip(view_ids, describer.describe(crops)):
            vectors = pack_vector(new.feature), pack_vector(new.colour)
            db.execute("UPDATE views SET feature = ?, colour = ? WHERE id = ?", (*vectors, view_id))
        gallery.summarise_anew(db, object_id)


def _stored_crops(db: sqlite3.Connection) -> Iterator[tuple[int, list[int], list[Crop]]]:
    """Yields each object that has views, with their ids and crops."""
    log.warning("describing %d stored crops anew", db.execute("SELECT count(*) FROM crops").fetchone()[0])
    for (object_id,) in db.execute("SELECT DISTINCT object_id FROM views").fetchall():
        rows = db.execute("SELECT crops.* FROM crops JOIN views ON id = view_id WHERE object_id = ?", (object_id,))
        view_ids, jpegs, masks = zip(*rows)
        yield object_id, list(view_ids), list(map(open_view, jpegs, masks))
