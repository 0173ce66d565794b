"""A reader's copy of one vector for each stay or object, which catches up with the writer at little cost."""

import sqlite3
from collections.abc import Callable, Collection

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.store.schema import unpack_vectors

SHORTLIST = 16  # candidates that are scored in full, beyond the number of matches asked for


class Index:
    """Mirrors `summaries` or `text_embeddings`, whose ids are in `key`, with `embed` applied to its vectors."""

    def __init__(self, table: str, key: str, embed: Callable[[Array], Array]) -> None:
        self._table, self._key, self._embed = table, key, embed
        self._revision = 0
        self._rows: dict[int, int] = {}  # id -> row
        self._ids = np.zeros(0, np.int64)
        self._vectors = np.zeros((0, 0), np.float32)

    def __len__(self) -> int:
        return len(self._rows)

    def refresh(self, db: sqlite3.Connection) -> None:
        news = db.execute(f"SELECT * FROM {self._table} WHERE revision > ? ORDER BY revision", (self._revision,))
        while rows := news.fetchmany(2048):
            self._put([row[self._key] for row in rows], self._embed(unpack_vectors([row["vector"] for row in rows])))
            self._revision = rows[-1]["revision"]
        if db.execute(f"SELECT count(*) FROM {self._table}").fetchone()[0] < len(self):
            for number in self._rows.keys() - {row[0] for row in db.execute(f"SELECT {self._key} FROM {self._table}")}:
                self._remove(number)

    def search(self, queries: Array, among: Collection[int] | None) -> tuple[Array, Array]:
        """Returns ids, best first, and each one's greatest dot product with a row of `queries`."""
        ids = self._ids[: len(self)]
        if not len(ids):
            return ids, np.zeros(0)
        scores = (queries.astype(np.float32) @ self._vectors[: len(self)].T).max(axis=0)
        order = np.lexsort((ids, -scores))
        if among is not None:
            order = order[np.isin(ids[order], list(among))]
        return ids[order], scores[order]

    def _put(self, ids: list[int], vectors: Array) -> None:
        rows = [self._rows.setdefault(number, len(self._rows)) for number in ids]
        if len(self) > len(self._ids):
            capacity = len(self) * 5 // 4
            self._ids = np.resize(self._ids, capacity)
            self._vectors = np.resize(self._vectors, (capacity, vectors.shape[1]))
        self._ids[rows], self._vectors[rows] = ids, vectors

    def _remove(self, number: int) -> None:
        row, last = self._rows.pop(number), len(self._rows)
        if row != last:
            self._ids[row], self._vectors[row] = self._ids[last], self._vectors[last]
            self._rows[int(self._ids[row])] = row
