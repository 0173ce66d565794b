"""The layout of the memory file, and how arrays are kept in its columns.

A change to the layout raises VERSION and adds a step to `migrations`. A file of each version is kept in test/memory.
"""

import numpy as np

from egomem_ros.geometry import Array

APPLICATION_ID = 0x45474F4D  # "EGOM"
VERSION = 3

# Clocks can jump back, so order comes from `tick`, which counts the frames that the memory has received.
# A position, a surface or a camera's pose is relative to the key frame that its row names. Such arrays are float64.
TABLES = """
CREATE TABLE about (
    descriptor_model TEXT NOT NULL,
    crop_size INTEGER NOT NULL,
    text_model TEXT NOT NULL DEFAULT '',
    next_id INTEGER NOT NULL DEFAULT 1,
    tick INTEGER NOT NULL DEFAULT 0,
    bookmark TEXT NOT NULL DEFAULT '',  -- the writer's own note of how far it has come
    next_stay_id INTEGER NOT NULL DEFAULT 1
);
CREATE TABLE embeddings (  -- the parts of a view's vector, in the order of their rows
    name TEXT NOT NULL,
    made_by TEXT NOT NULL,
    size INTEGER NOT NULL  -- 0 until a view has been stored
);
CREATE TABLE maps (
    id INTEGER PRIMARY KEY,
    map_id TEXT NOT NULL,  -- the user's name for it
    frame_id TEXT NOT NULL
);
CREATE TABLE sessions (  -- mapping sessions; the last is the current one
    id INTEGER PRIMARY KEY,
    map INTEGER NOT NULL
);
CREATE TABLE key_frames (
    id INTEGER PRIMARY KEY,
    session_id INTEGER NOT NULL,
    stamp_ns INTEGER NOT NULL,
    pose BLOB,  -- in the session's map; NULL once it has proved wrong
    UNIQUE (session_id, stamp_ns)
);
CREATE TABLE objects (
    id INTEGER PRIMARY KEY,
    latest INTEGER  -- the appearance that holds its last sighting
);
CREATE TABLE stays (  -- one thing at rest in one place, or one carry
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL DEFAULT '',
    label TEXT NOT NULL DEFAULT '',
    first_seen_ns INTEGER NOT NULL,
    evidence REAL NOT NULL DEFAULT 0,  -- seconds in view, weighted by the discoverer's score
    object_id INTEGER REFERENCES objects ON DELETE CASCADE,
    parent_id INTEGER NOT NULL DEFAULT 0,  -- the earlier stay that it is linked to; 0 for an object's first
    probability REAL NOT NULL DEFAULT 1,  -- of that link
    runner_up_id INTEGER NOT NULL DEFAULT 0,
    runner_up_probability REAL NOT NULL DEFAULT 0,
    presence REAL NOT NULL DEFAULT 3,  -- the log-odds that the thing is still there
    key_frame_id INTEGER,
    position BLOB,
    extent BLOB,
    surface BLOB,  -- rows of a point and its colour
    spans BLOB,  -- rows of a start and an end, on the tracker's clock
    size BLOB,
    carried INTEGER NOT NULL DEFAULT 0,
    edition INTEGER NOT NULL DEFAULT 0,  -- rises with each correction by a user
    fixed INTEGER NOT NULL DEFAULT 0,  -- its link is never revised
    ignored INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX ignored_stays ON stays (object_id) WHERE ignored;
CREATE INDEX stays_by_key_frame ON stays (key_frame_id);
CREATE INDEX stays_by_object ON stays (object_id);
CREATE INDEX stays_by_runner_up ON stays (runner_up_id) WHERE runner_up_id != 0;
CREATE INDEX named_stays ON stays (name) WHERE name != '';
CREATE TABLE ids (  -- every object id that has been given out; it resolves to the object of the stay that got it
    id INTEGER PRIMARY KEY,
    stay_id INTEGER,  -- NULL once it has been erased
    evicted INTEGER NOT NULL DEFAULT 0  -- by the budget, rather than forgotten by a user
);
CREATE INDEX ids_by_stay ON ids (stay_id);
CREATE TABLE appearances (  -- unbroken sightings of a stay by one camera; the place is that of the last one
    id INTEGER PRIMARY KEY,
    stay_id INTEGER NOT NULL REFERENCES stays ON DELETE CASCADE,
    camera TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    tick INTEGER NOT NULL,
    start_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    clear_ns INTEGER NOT NULL DEFAULT 0,  -- for how long it was large enough to be seen clearly
    stride_ns INTEGER NOT NULL DEFAULT 0,  -- the least time between its boxes, once they have been thinned
    position BLOB,
    extent BLOB,
    pose BLOB,  -- the camera's
    key_frame_id INTEGER,
    told INTEGER NOT NULL DEFAULT 0  -- a user's word, in place of sightings
);
CREATE INDEX appearances_by_stay ON appearances (stay_id, tick);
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
    jpeg BLOB NOT NULL,
    key_frame_id INTEGER,
    projection BLOB  -- 3x4, from points to the camera's own pixels
);
CREATE TABLE hidden (  -- the tracklets that follow a forgotten thing; it is blanked out of new frames
    camera TEXT NOT NULL,
    stream_id INTEGER NOT NULL,
    tracklet INTEGER NOT NULL,
    seen_ns INTEGER NOT NULL,
    PRIMARY KEY (camera, stream_id, tracklet)
);
CREATE TABLE shown (  -- every stay in a frame; the frame is kept for as long as an appearance claims it
    tick INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE,
    stay_id INTEGER NOT NULL,
    appearance_id INTEGER REFERENCES appearances ON DELETE SET NULL,
    fresh INTEGER NOT NULL,  -- 1 only inside the transaction that stores the frame, until the claim is made
    truncated INTEGER NOT NULL,
    x0 REAL NOT NULL, y0 REAL NOT NULL, x1 REAL NOT NULL, y1 REAL NOT NULL
);
CREATE INDEX shown_by_frame ON shown (tick);
CREATE INDEX shown_by_stay ON shown (stay_id);
CREATE INDEX shown_by_appearance ON shown (appearance_id);
CREATE TRIGGER unclaimed_frames AFTER UPDATE OF appearance_id ON shown BEGIN
    DELETE FROM frames WHERE tick = old.tick
        AND NOT EXISTS (SELECT 1 FROM shown WHERE tick = old.tick AND (fresh OR appearance_id IS NOT NULL));
END;
CREATE TABLE views (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    stay_id INTEGER NOT NULL REFERENCES stays ON DELETE CASCADE,
    stamp_ns INTEGER NOT NULL,
    appearance_ns INTEGER NOT NULL,  -- the start of the appearance that it came from
    pixels INTEGER NOT NULL,
    truncated INTEGER NOT NULL,
    sharpness REAL NOT NULL,
    relevance REAL NOT NULL,
    vector BLOB NOT NULL  -- float16: its embeddings, end to end
);
CREATE INDEX views_by_stay ON views (stay_id);
CREATE TABLE crops (
    view_id INTEGER PRIMARY KEY REFERENCES views ON DELETE CASCADE,
    jpeg BLOB NOT NULL,
    mask BLOB NOT NULL  -- PNG
);
CREATE TABLE surroundings (  -- of a stay's best views
    view_id INTEGER PRIMARY KEY REFERENCES views ON DELETE CASCADE,
    jpeg BLOB NOT NULL
);
CREATE TABLE summaries (  -- the mean of a stay's views; readers catch up by `revision`, which only rises
    revision INTEGER PRIMARY KEY AUTOINCREMENT,
    stay_id INTEGER NOT NULL UNIQUE REFERENCES stays ON DELETE CASCADE,
    vector BLOB NOT NULL  -- float16
);
CREATE TABLE text_views (  -- the text model's embeddings of some views
    view_id INTEGER PRIMARY KEY REFERENCES views ON DELETE CASCADE,
    vector BLOB NOT NULL  -- float16
);
CREATE TABLE text_embeddings (  -- the mean of those of an object's best views, followed by its size
    revision INTEGER PRIMARY KEY AUTOINCREMENT,
    object_id INTEGER NOT NULL UNIQUE REFERENCES objects ON DELETE CASCADE,
    summarised INTEGER NOT NULL,  -- the latest revision of its stays' summaries that this takes in
    label TEXT NOT NULL,
    vector BLOB NOT NULL  -- float16
);
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    stay_id INTEGER NOT NULL REFERENCES stays ON DELETE CASCADE,
    kind TEXT NOT NULL,
    stamp_ns INTEGER NOT NULL,
    position BLOB,
    other_id INTEGER NOT NULL,  -- the merged or the parted one
    key_frame_id INTEGER
);
CREATE INDEX events_by_stay ON events (stay_id);
CREATE TABLE enrolments (  -- the photos of things that are awaited
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    jpeg BLOB NOT NULL
);
CREATE TABLE areas (
    name TEXT NOT NULL,
    key_frame_id INTEGER,
    corners BLOB NOT NULL,  -- rows of a point, around its bottom
    height REAL  -- NULL if it has no bottom or top
);
CREATE TABLE viewpoints (  -- where the camera has been; a later one takes the place of one like it
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    camera TEXT NOT NULL,
    stamp_ns INTEGER NOT NULL,
    key_frame_id INTEGER,
    pose BLOB NOT NULL
);
CREATE TABLE depth_maps (  -- what it saw from there
    viewpoint_id INTEGER PRIMARY KEY REFERENCES viewpoints ON DELETE CASCADE,
    pinhole BLOB NOT NULL,  -- width, height, fx, fy, cx, cy
    depth BLOB NOT NULL  -- a byte for each pixel
);
"""


def pack_array(values: Array | None) -> bytes | None:
    return None if values is None else np.asarray(values, "<f8").tobytes()


def unpack_array(blob: bytes | None, *row: int) -> Array | None:
    """Returns a vector, or rows of the given length."""
    return None if blob is None else np.frombuffer(blob, "<f8").reshape(-1, *row)


def pack_vector(vector: Array) -> bytes:
    return vector.astype("<f2").tobytes()


def unpack_vectors(blobs: list[bytes]) -> Array:
    """Returns one float32 row for each of one or more blobs."""
    return np.frombuffer(b"".join(blobs), "<f2").reshape(len(blobs), -1).astype(np.float32)
