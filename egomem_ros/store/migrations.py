"""Takes the tables of each released version to those of the next. A step is never changed once it is released."""

import sqlite3
from collections.abc import Callable

import numpy as np

from egomem_ros.store import schema


def is_needed(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA user_version").fetchone()[0] < schema.VERSION)


def migrate(db: sqlite3.Connection) -> None:
    """Call it in a transaction, so that the file is migrated whole or not at all."""
    for version in range(db.execute("PRAGMA user_version").fetchone()[0], schema.VERSION):
        _STEPS[version](db)
        db.execute(f"PRAGMA user_version = {version + 1}")


def _run(db: sqlite3.Connection, script: str) -> None:
    """`executescript` would end the transaction."""
    for statement in script.split(";"):
        db.execute(statement)


def _from_1(db: sqlite3.Connection) -> None:
    db.execute("ALTER TABLE about ADD COLUMN fingerprinted_by INTEGER NOT NULL DEFAULT 0")
    db.execute("ALTER TABLE views ADD COLUMN fingerprint BLOB NOT NULL DEFAULT x''")


def _from_2(db: sqlite3.Connection) -> None:
    """Each object becomes one stay of the same number, so its pictures and boxes remain where they are."""
    db.create_function("joined", 3, lambda *blobs: b"".join(blobs))
    _run(db, _STAYS_FROM_OBJECTS)
    _anchor_places(db)
    _run(db, _WITHOUT_OLD_COLUMNS)
    _run(db, _CORRECTIONS_AND_GROUND)


_STAYS_FROM_OBJECTS = """
ALTER TABLE objects RENAME TO stays;
CREATE TABLE objects (id INTEGER PRIMARY KEY, latest INTEGER);
INSERT INTO objects SELECT id, latest FROM stays;
ALTER TABLE stays ADD object_id INTEGER REFERENCES objects ON DELETE CASCADE;
ALTER TABLE stays ADD parent_id INTEGER NOT NULL DEFAULT 0;
ALTER TABLE stays ADD probability REAL NOT NULL DEFAULT 1;
ALTER TABLE stays ADD runner_up_id INTEGER NOT NULL DEFAULT 0;
ALTER TABLE stays ADD runner_up_probability REAL NOT NULL DEFAULT 0;
ALTER TABLE stays ADD presence REAL NOT NULL DEFAULT 3;
ALTER TABLE stays ADD key_frame_id INTEGER;
ALTER TABLE stays ADD position BLOB;
ALTER TABLE stays ADD extent BLOB;
ALTER TABLE stays ADD surface BLOB;
ALTER TABLE stays ADD spans BLOB;
ALTER TABLE stays ADD size BLOB;
ALTER TABLE stays ADD carried INTEGER NOT NULL DEFAULT 0;
ALTER TABLE frames ADD key_frame_id INTEGER;
ALTER TABLE frames ADD projection BLOB;
CREATE TABLE hidden (camera TEXT NOT NULL, stream_id INTEGER NOT NULL, tracklet INTEGER NOT NULL,
    seen_ns INTEGER NOT NULL, PRIMARY KEY (camera, stream_id, tracklet));
UPDATE stays SET object_id = id, presence = CASE status WHEN 'missing' THEN -1 ELSE 3 END;
CREATE TABLE ids (id INTEGER PRIMARY KEY, stay_id INTEGER, evicted INTEGER NOT NULL DEFAULT 0);
INSERT INTO ids SELECT id, id, 0 FROM stays UNION ALL SELECT id, survivor, 0 FROM retired;
CREATE TABLE text_embeddings (revision INTEGER PRIMARY KEY AUTOINCREMENT,
    object_id INTEGER NOT NULL UNIQUE REFERENCES objects ON DELETE CASCADE,
    summarised INTEGER NOT NULL, label TEXT NOT NULL, vector BLOB NOT NULL);
CREATE TABLE text_views (view_id INTEGER PRIMARY KEY REFERENCES views ON DELETE CASCADE, vector BLOB NOT NULL);
CREATE TABLE surroundings (view_id INTEGER PRIMARY KEY REFERENCES views ON DELETE CASCADE, jpeg BLOB NOT NULL);
CREATE TABLE embeddings (name TEXT NOT NULL, made_by TEXT NOT NULL, size INTEGER NOT NULL);
INSERT INTO embeddings SELECT 'feature', descriptor_model || ' on ' || crop_size || '-pixel crops',
    coalesce((SELECT length(feature) / 2 FROM views), 0) FROM about;
INSERT INTO embeddings SELECT 'colour', 'Lab histograms', coalesce((SELECT length(colour) / 2 FROM views), 0);
INSERT INTO embeddings SELECT 'reid', printf('re-identification weights %08x', fingerprinted_by),
    coalesce((SELECT length(fingerprint) / 2 FROM views), 0) FROM about;
UPDATE views SET feature = joined(feature, colour, fingerprint), whole = NOT whole;
UPDATE shown SET whole = NOT whole;
ALTER TABLE about ADD next_stay_id INTEGER NOT NULL DEFAULT 1;
UPDATE about SET next_stay_id = next_id;
CREATE TABLE maps (id INTEGER PRIMARY KEY, map_id TEXT NOT NULL, frame_id TEXT NOT NULL);
CREATE TABLE sessions (id INTEGER PRIMARY KEY, map INTEGER NOT NULL);
CREATE TABLE key_frames (id INTEGER PRIMARY KEY, session_id INTEGER NOT NULL, stamp_ns INTEGER NOT NULL, pose BLOB,
    UNIQUE (session_id, stamp_ns));
ALTER TABLE appearances ADD key_frame_id INTEGER;
ALTER TABLE events ADD key_frame_id INTEGER
"""
_WITHOUT_OLD_COLUMNS = """
DROP TABLE retired; DROP TABLE meanings;
DROP INDEX named_objects; DROP INDEX appearances_by_object; DROP INDEX shown_by_object; DROP INDEX views_by_object;
DROP INDEX events_by_object;
ALTER TABLE about DROP world_frame; ALTER TABLE about DROP map_id; ALTER TABLE about DROP fingerprinted_by;
ALTER TABLE stays DROP status; ALTER TABLE stays DROP latest; ALTER TABLE appearances DROP frame_id;
ALTER TABLE views DROP colour; ALTER TABLE views DROP fingerprint; ALTER TABLE views RENAME feature TO vector;
ALTER TABLE views RENAME whole TO truncated; ALTER TABLE shown RENAME whole TO truncated;
ALTER TABLE events RENAME merged_id TO other_id; ALTER TABLE events RENAME object_id TO stay_id;
ALTER TABLE appearances RENAME object_id TO stay_id; ALTER TABLE shown RENAME object_id TO stay_id;
ALTER TABLE views RENAME object_id TO stay_id; ALTER TABLE summaries RENAME object_id TO stay_id;
CREATE INDEX stays_by_object ON stays (object_id);
CREATE INDEX stays_by_runner_up ON stays (runner_up_id) WHERE runner_up_id != 0;
CREATE INDEX named_stays ON stays (name) WHERE name != '';
CREATE INDEX ids_by_stay ON ids (stay_id);
CREATE INDEX appearances_by_stay ON appearances (stay_id, tick);
CREATE INDEX shown_by_stay ON shown (stay_id);
CREATE INDEX views_by_stay ON views (stay_id);
CREATE INDEX events_by_stay ON events (stay_id)
"""
_CORRECTIONS_AND_GROUND = """
ALTER TABLE stays ADD edition INTEGER NOT NULL DEFAULT 0;
ALTER TABLE stays ADD fixed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE stays ADD ignored INTEGER NOT NULL DEFAULT 0;
ALTER TABLE appearances ADD told INTEGER NOT NULL DEFAULT 0;
CREATE INDEX ignored_stays ON stays (object_id) WHERE ignored;
CREATE INDEX stays_by_key_frame ON stays (key_frame_id);
CREATE TABLE enrolments (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, jpeg BLOB NOT NULL);
CREATE TABLE areas (name TEXT NOT NULL, key_frame_id INTEGER, corners BLOB NOT NULL, height REAL);
CREATE TABLE viewpoints (id INTEGER PRIMARY KEY AUTOINCREMENT, camera TEXT NOT NULL, stamp_ns INTEGER NOT NULL,
    key_frame_id INTEGER, pose BLOB NOT NULL);
CREATE TABLE depth_maps (viewpoint_id INTEGER PRIMARY KEY REFERENCES viewpoints ON DELETE CASCADE,
    pinhole BLOB NOT NULL, depth BLOB NOT NULL)
"""


def _anchor_places(db: sqlite3.Connection) -> None:
    """Gives each place a key frame at the origin. What was unverified, or in another frame, gets a map of its own."""
    world_frame, map_id = db.execute("SELECT world_frame, map_id FROM about").fetchone()
    latest = "SELECT status = 'unverified', frame_id FROM stays JOIN appearances ON appearances.id = latest"
    earlier = "SELECT status = 'unverified', frame_id FROM stays JOIN appearances ON appearances.object_id = stays.id"
    current = (0, world_frame)
    maps = [*sorted({tuple(row) for row in db.execute(earlier)} - {current}), current]
    for number, each in enumerate(maps, 1):
        db.execute("INSERT INTO maps VALUES (?, ?, ?)", (number, map_id if each == current else "", each[1]))
        db.execute("INSERT INTO sessions VALUES (?, ?)", (number, number))
    origin = np.eye(4).astype("<f8").tobytes()
    for table, rows in (
        ("appearances", earlier.replace("SELECT", "SELECT appearances.id, end_ns,")),
        (
            "events",
            latest.replace("SELECT", "SELECT events.id, stamp_ns,") + " JOIN events ON events.object_id = stays.id",
        ),
    ):
        for row_id, stamp_ns, *where in db.execute(rows).fetchall():
            key = maps.index(tuple(where)) + 1, stamp_ns
            db.execute("INSERT OR IGNORE INTO key_frames VALUES (NULL, ?, ?, ?)", (*key, origin))
            found = "(SELECT id FROM key_frames WHERE session_id = ? AND stamp_ns = ?)"
            db.execute(f"UPDATE {table} SET key_frame_id = {found} WHERE id = ?", (*key, row_id))
    db.execute(
        """UPDATE stays SET (key_frame_id, position, extent) =
        (SELECT key_frame_id, position, extent FROM appearances WHERE appearances.id = stays.latest)"""
    )
    for (stay_id,) in db.execute("SELECT DISTINCT object_id FROM appearances").fetchall():
        spans = db.execute("SELECT start_ns, end_ns FROM appearances WHERE object_id = ? ORDER BY 1", (stay_id,))
        db.execute(
            "UPDATE stays SET spans = ? WHERE id = ?",
            ((np.array([*map(tuple, spans)], "<f8") / 1e9).tobytes(), stay_id),
        )


_STEPS: dict[int, Callable[[sqlite3.Connection], None]] = {1: _from_1, 2: _from_2}
