"""Keeps the memory within its budget: old frames go first, then weak objects, and named or ignored ones never."""

import sqlite3
from collections.abc import Collection

from egomem_ros.records import Notice
from egomem_ros.store.database import JOURNAL_BYTES

HEADROOM_BYTES = 2 * JOURNAL_BYTES  # for the log, which can overshoot by one write
SLACK = 0.98  # a little more than needed is freed, so that the search for weak objects is seldom repeated


def used_bytes(db: sqlite3.Connection) -> int:
    pages, free, size = (db.execute(f"PRAGMA {n}").fetchone()[0] for n in ("page_count", "freelist_count", "page_size"))
    return int((pages - free) * size)


def enforce(db: sqlite3.Connection, budget_bytes: float) -> tuple[bool, list[int]]:
    """Frees space until the rest fits. Returns False if named objects alone are too much, and the evicted ids."""
    limit = 0.99 * budget_bytes - HEADROOM_BYTES
    while used_bytes(db) > limit:
        if not db.execute("DELETE FROM frames WHERE tick = (SELECT min(tick) FROM frames)").rowcount:
            return _evict_weak_objects(db, limit - min((1 - SLACK) * limit, JOURNAL_BYTES / 2))
    return True, []


def erase(db: sqlite3.Connection, object_id: int, *, evicted: bool) -> None:
    """Deletes an object. Its ids are marked, so that what the tracker has yet to say of it is ignored."""
    stays = "SELECT id FROM stays WHERE object_id = ?"
    db.execute(f"UPDATE ids SET stay_id = NULL, evicted = ? WHERE stay_id IN ({stays})", (evicted, object_id))
    db.execute("DELETE FROM objects WHERE id = ?", (object_id,))


def notice_of(db: sqlite3.Connection, object_ids: Collection[int]) -> Notice:
    """Tells which of some objects were forgotten, and which evicted."""
    query = "SELECT id, evicted FROM ids WHERE stay_id IS NULL AND id IN (SELECT value FROM json_each(?))"
    rows = db.execute(query, (str(list(object_ids)),)).fetchall()
    return Notice(tuple(n for n, evicted in rows if not evicted), tuple(n for n, evicted in rows if evicted))


def _evict_weak_objects(db: sqlite3.Connection, limit: float) -> tuple[bool, list[int]]:
    """An object is weak if it was seen briefly, with little confidence, and long ago; more so if it has gone."""
    weakest = db.execute(
        """SELECT object_id FROM stays JOIN objects ON objects.id = object_id
        LEFT JOIN appearances ON appearances.id = latest, about GROUP BY object_id HAVING max(name) = ''
        AND NOT max(ignored)
        ORDER BY (0.1 + min(sum(evidence), 10)) / (1 + max(stays.id = stay_id AND presence <= 0))
        / (1 + about.tick - appearances.tick), 1"""
    ).fetchall()
    evicted = []
    for (object_id,) in weakest:
        erase(db, object_id, evicted=True)
        evicted.append(object_id)
        if used_bytes(db) <= limit:
            return True, evicted
    return False, evicted
