"""The layout of the memory file, and how arrays are kept in its columns.

A change to the layout raises VERSION and adds a migration. A file of each version is kept in test/memory.
"""

import numpy as np

from egomem_ros.geometry import Array

APPLICATION_ID = 0x45474F4D  # "EGOM"
VERSION = 2
MIGRATIONS = {  # from each earlier version to the next
    1: (
        "ALTER TABLE about ADD COLUMN fingerprinted_by INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE views ADD COLUMN fingerprint BLOB NOT NULL DEFAULT x''",
    ),
}

# Clocks can jump back, so order comes from `tick`, which counts the frames that the memory has received.
TABLES = """
CREATE TABLE about (
    descriptor_model TEXT NOT NULL,
    crop_size INTEGER NOT NULL,
    text_model TEXT NOT NULL DEFAULT '',
    world_frame TEXT NOT NULL DEFAULT '',
    map_id TEXT NOT NULL DEFAULT '',
    next_id INTEGER NOT NULL DEFAULT 1,
    tick INTEGER NOT NULL DEFAULT 0,
    bookmark TEXT NOT NULL DEFAULT '',  -- the writer's own note of how far it has come
    fingerprinted_by INTEGER NOT NULL DEFAULT 0  -- the checksum of the network's weights
);
CREATE TABLE objects (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL DEFAULT '',
    label TEXT NOT NULL DEFAULT '',
    status TEXT NOT NULL DEFAULT 'present',
    first_seen_ns INTEGER NOT NULL,
    evidence REAL NOT NULL DEFAULT 0,  -- seconds in view, weighted by the discoverer's score
    latest INTEGER  -- the appearance that holds its last sighting
);
CREATE INDEX named_objects ON objects (name) WHERE name != '';
CREATE TABLE retired (  -- ids that were merged into `survivor`, or forgotten if that is NULL
    id INTEGER PRIMARY KEY,
    survivor INTEGER
);
CREATE INDEX retired_by_survivor ON retired (survivor);
CREATE TABLE appearances (  -- unbroken sightings of an object by one camera; the place is that of the last one
    id INTEGER PRIMARY KEY,
    object_id INTEGER NOT NULL REFERENCES objects ON DELETE CASCADE,
    camera TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    tick INTEGER NOT NULL,
    start_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    clear_ns INTEGER NOT NULL DEFAULT 0,  -- for how long it was large enough to be seen clearly
    stride_ns INTEGER NOT NULL DEFAULT 0,  -- the least time between its boxes, once they have been thinned
    frame_id TEXT NOT NULL,
    position BLOB,  -- 3 float64
    extent BLOB,  -- 3 float64
    pose BLOB  -- the camera's, 4x4 float64
);
CREATE INDEX appearances_by_object ON appearances (object_id, tick);
CREATE TABLE boxes (
    appearance_id INTEGER NOT NULL REFERENCES appearances ON DELETE CASCADE,
    stamp_ns INTEGER NOT NULL,
    x0 REAL NOT NULL, y0 REAL NOT NULL, x1 REAL NOT NULL, y1 REAL NOT NULL,
    PRIMARY KEY (appearance_id, stamp_ns)
) WITHOUT ROWID;
CREATE TABLE frames (
    tick INTEGER PRIMARY KEY,
    camera TEXT NOT NULL,
    stamp_ns INTEGER NOT NULL,
    jpeg BLOB NOT NULL
);
CREATE TABLE shown (  -- every object in a frame; the frame is kept for as long as an appearance claims it
    tick INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE,
    object_id INTEGER NOT NULL,
    appearance_id INTEGER REFERENCES appearances ON DELETE SET NULL,
    fresh INTEGER NOT NULL,  -- 1 only inside the transaction that stores the frame, until the claim is made
    whole INTEGER NOT NULL,
    x0 REAL NOT NULL, y0 REAL NOT NULL, x1 REAL NOT NULL, y1 REAL NOT NULL
);
CREATE INDEX shown_by_frame ON shown (tick);
CREATE INDEX shown_by_object ON shown (object_id);
CREATE INDEX shown_by_appearance ON shown (appearance_id);
CREATE TRIGGER unclaimed_frames AFTER UPDATE OF appearance_id ON shown BEGIN
    DELETE FROM frames WHERE tick = old.tick
        AND NOT EXISTS (SELECT 1 FROM shown WHERE tick = old.tick AND (fresh OR appearance_id IS NOT NULL));
END;
CREATE TABLE views (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    object_id INTEGER NOT NULL REFERENCES objects ON DELETE CASCADE,
    stamp_ns INTEGER NOT NULL,
    appearance_ns INTEGER NOT NULL,  -- the start of the appearance that it came from
    pixels INTEGER NOT NULL,
    whole INTEGER NOT NULL,
    sharpness REAL NOT NULL,
    relevance REAL NOT NULL,
    feature BLOB NOT NULL,  -- float16
    colour BLOB NOT NULL,  -- float16
    fingerprint BLOB NOT NULL DEFAULT x''  -- float16
);
CREATE INDEX views_by_object ON views (object_id);
CREATE TABLE crops (
    view_id INTEGER PRIMARY KEY REFERENCES views ON DELETE CASCADE,
    jpeg BLOB NOT NULL,
    mask BLOB NOT NULL  -- PNG
);
CREATE TABLE summaries (  -- the mean of an object's views; readers catch up by `revision`, which only rises
    revision INTEGER PRIMARY KEY AUTOINCREMENT,
    object_id INTEGER NOT NULL UNIQUE REFERENCES objects ON DELETE CASCADE,
    vector BLOB NOT NULL  -- float16: feature, colour, fingerprint
);
CREATE TABLE meanings (  -- the text model's embedding of an object's best view
    revision INTEGER PRIMARY KEY AUTOINCREMENT,
    object_id INTEGER NOT NULL UNIQUE REFERENCES objects ON DELETE CASCADE,
    view_id INTEGER NOT NULL,
    vector BLOB NOT NULL  -- float16
);
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    object_id INTEGER NOT NULL REFERENCES objects ON DELETE CASCADE,
    kind TEXT NOT NULL,
    stamp_ns INTEGER NOT NULL,
    position BLOB,  -- 3 float64
    merged_id INTEGER NOT NULL
);
CREATE INDEX events_by_object ON events (object_id);
"""


def pack_place(values: Array | None) -> bytes | None:
    return None if values is None else np.asarray(values, "<f8").tobytes()


def unpack_place(blob: bytes | None) -> Array | None:
    """Returns a position, an extent or a 4x4 pose."""
    if blob is None:
        return None
    values = np.frombuffer(blob, "<f8")
    return values.reshape(4, 4) if len(values) == 16 else values


def pack_vector(vector: Array) -> bytes:
    return vector.astype("<f2").tobytes()


def unpack_vectors(blobs: list[bytes]) -> Array:
    """Returns one float32 row for each of one or more blobs."""
    return np.frombuffer(b"".join(blobs), "<f2").reshape(len(blobs), -1).astype(np.float32)
