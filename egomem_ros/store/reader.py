"""Opens a memory file for reading. A reader changes no file, so an old one is brought up to date in RAM."""

import dataclasses
import threading
from pathlib import Path

from egomem_ros.networks.settings import NetworkSettings
from egomem_ros.store import embeddings, migrations
from egomem_ros.store.database import Database


class Reader:
    def __init__(self, path: Path) -> None:
        self.file = Database(path)
        self._copy: tuple[int, Database] | None = None  # with the state of the file that it was made from
        self._turn = threading.Lock()

    def tables(self) -> Database:
        """Returns a database with today's tables, from the file that is at the path now."""
        with self._turn:
            if self.file.displacement():
                self.file, old, self._copy = Database(self.file.path), self.file, None
                old.close()
        with self.file.transaction() as db:
            outdated = migrations.is_needed(db)
        return self._copied() if outdated else self.file

    def embedded(self, settings: NetworkSettings) -> tuple[Database, NetworkSettings]:
        """Returns a database with today's embeddings too, and the settings with its own descriptor model."""
        with self.tables().transaction() as db:
            settings = dataclasses.replace(
                settings, **db.execute("SELECT descriptor_model, crop_size FROM about").fetchone()
            )
            current = embeddings.are_current(db, settings)
        database = self.tables() if current else self._copied()
        if not current:
            with database.transaction(write=True) as db:
                embeddings.make_current(db, settings)
        return database, settings

    def _copied(self) -> Database:
        with self._turn:
            with self.file.transaction() as db:
                state = db.execute("PRAGMA data_version").fetchone()[0]
            if self._copy is None or self._copy[0] != state:
                copy = self.file.copy_in_ram()
                with copy.transaction(write=True) as db:
                    migrations.migrate(db)
                self._copy = state, copy
            return self._copy[1]
