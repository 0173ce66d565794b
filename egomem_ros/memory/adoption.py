"""Brings a file of an earlier release, or made under other settings, into line with today's."""

import sqlite3
from pathlib import Path

from egomem_ros.settings import Settings
from egomem_ros.store import embeddings, key_frames, migrations, old_frames
from egomem_ros.store.errors import StoreError


def adopt(db: sqlite3.Connection, path: Path, settings: Settings) -> None:
    perception = settings.perception
    wanted = perception.descriptor_model, perception.crop_size
    stored = tuple(db.execute("SELECT descriptor_model, crop_size FROM about").fetchone())
    differs = stored != wanted and db.execute("SELECT 1 FROM views").fetchone()
    if differs and not settings.memory.reembed:
        raise StoreError(
            f"{path} was made with {stored[0]} on {stored[1]}-pixel crops, not "
            f"{wanted[0]} on {wanted[1]}; use those settings, or set reembed to describe it anew"
        )
    migrations.migrate(db)
    embeddings.make_current(db, perception)
    key_frames.prune(db)
    db.execute("UPDATE about SET descriptor_model = ?, crop_size = ?", wanted)
    if settings.memory.crops_only:
        db.execute("DELETE FROM frames")
        db.execute("DELETE FROM surroundings")
    if perception.blur_people:
        old_frames.blur(db, perception)
