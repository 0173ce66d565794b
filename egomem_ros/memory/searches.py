"""Holds the searches by photo and by text, whose models are loaded when they are first needed."""

import threading
from typing import TYPE_CHECKING

from egomem_ros.settings import Settings
from egomem_ros.store.database import Database
from egomem_ros.store.reader import Reader

if TYPE_CHECKING:
    from egomem_ros.retrieval.photo_search import PhotoSearch
    from egomem_ros.retrieval.text_search import TextSearch


class Searches:
    """Any thread may call any method."""

    def __init__(self, settings: Settings, reader: Reader) -> None:
        self._settings, self._reader, self._loading = settings, reader, threading.Lock()
        self._photos: tuple[object, PhotoSearch] | None = None  # with the database and the settings that it is for
        self._texts: TextSearch | None = None
        self._texts_of: Database | None = None

    def close(self) -> None:
        if self._texts:
            self._texts.close()

    def by_text(self, database: Database, background: bool = False) -> "TextSearch":
        """A failure is raised once, and the next query starts afresh."""
        from egomem_ros.retrieval.text_search import TextSearch

        copy = None if database is self._reader.file else database
        with self._loading:
            if self._texts and self._texts_of is not database:
                self._texts.close()
                self._texts = None
            texts = self._texts = self._texts or TextSearch(self._settings, copy, background)
            self._texts_of = database
            if texts.failure:
                self._texts = None
                texts.close()
                raise texts.failure
            return texts

    def by_photo(self) -> tuple["PhotoSearch", Database]:
        """Photos are described by the model that the memory was made with, whatever the settings say."""
        from egomem_ros.retrieval.photo_search import PhotoSearch

        with self._loading:
            database, networks = key = self._reader.embedded(self._settings.perception)
            if not self._photos or self._photos[0] != key:
                self._photos = key, PhotoSearch(self._settings, networks.descriptor_model, networks.crop_size)
            return self._photos[1], database
