"""Writes sightings as appearances: their boxes, their place, and the frames that show them."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from egomem_ros.records import SECOND_NS, Percept, Sighting
from egomem_ros.store.key_frames import KeyFrames
from egomem_ros.store.schema import pack_array

CLEAR_PIXELS = 250
GAP_NS = SECOND_NS // 2  # an object that frames do not show for longer than this has ended its appearance
STALL_NS = 5 * SECOND_NS  # so has one whose camera sent nothing for this long
# Of clear sightings; a shorter appearance is a glimpse. A pass of half a second is followed for only about this long.
LASTING_NS = SECOND_NS // 4
MAX_STRIDES = 512  # an appearance keeps every box for this many tenths of a second, and about this many afterwards
MAX_FRAMES = 3
MAX_APPEARANCES = 16  # of one stay


@dataclass(frozen=True)
class Entry:
    """A sighting as the memory received it."""

    sighting: Sighting
    percept: Percept
    tick: int
    previous_ns: int | None  # the stamp of the camera's previous frame; None after a restart or a jump of the clock
    pictured: bool  # the frame is stored under `tick`

    @property
    def period_ns(self) -> int:
        return 0 if self.previous_ns is None else min(self.percept.stamp_ns - self.previous_ns, GAP_NS)

    def continues(self, end_ns: int) -> bool:
        return (
            self.previous_ns is not None
            and 0 <= self.previous_ns - end_ns <= GAP_NS
            and self.percept.stamp_ns - end_ns <= STALL_NS
        )


def split(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Cuts one camera's sightings of one stay where an appearance ends."""
    stretches = [[entries[0]]]
    for before, entry in pairwise(entries):
        if not entry.continues(before.percept.stamp_ns):
            stretches.append([])
        stretches[-1].append(entry)
    return stretches


def write(db: sqlite3.Connection, stay_id: int, stretch: Sequence[Entry], key_frames: KeyFrames) -> int:
    """Adds unbroken sightings to the appearance that they continue, or to a new one. Returns its start."""
    appearance = _continued(db, stay_id, stretch[0]) or _begin(db, stay_id, stretch[0])
    clear_ns = appearance["clear_ns"] + sum(
        entry.period_ns for entry in stretch if entry.sighting.observation.pixels >= CLEAR_PIXELS
    )
    last = stretch[-1]
    db.execute(
        "UPDATE appearances SET tick = ?, end_ns = ?, clear_ns = ? WHERE id = ?",
        (last.tick, last.percept.stamp_ns, clear_ns, appearance["id"]),
    )
    _write_place(db, appearance["id"], stretch, key_frames)
    _write_boxes(db, appearance, stretch)
    for entry in stretch:
        if entry.pictured:
            _claim_frame(db, stay_id, appearance["id"], entry)
    if appearance["clear_ns"] < LASTING_NS <= clear_ns or not appearance["tick"]:
        tidy(db, stay_id)
    return int(appearance["start_ns"])


def ensure_one(db: sqlite3.Connection, object_id: int, camera: str, image_size: Sequence[int]) -> None:
    """A stay that was only ever seen as a piece of another can be parted from it. It gets an appearance without boxes.

    Its tick is 0, so that any real appearance counts as later.
    """
    db.execute(
        """INSERT INTO appearances
        (stay_id, camera, width, height, tick, start_ns, end_ns, key_frame_id, position, extent)
        SELECT stays.id, :camera, :width, :height, 0, first_seen_ns, max(first_seen_ns, coalesce(stamp_ns, 0)),
        key_frame_id, position, extent FROM stays LEFT JOIN key_frames ON key_frames.id = key_frame_id
        WHERE object_id = :id AND NOT EXISTS (SELECT 1 FROM stays JOIN appearances ON stay_id = stays.id
        WHERE object_id = :id) ORDER BY stays.id DESC LIMIT 1""",
        {"id": object_id, "camera": camera, **dict(zip(("width", "height"), map(int, image_size)))},
    )


def write_told(db: sqlite3.Connection, stay_id: int, camera: str, image_size: Sequence[int]) -> None:
    """Gives a stay that a user has told of an appearance without boxes, which is later than all so far."""
    db.execute(
        """INSERT INTO appearances
        (stay_id, camera, width, height, tick, start_ns, end_ns, key_frame_id, position, extent, told)
        SELECT id, ?, ?, ?, tick, first_seen_ns, first_seen_ns, key_frame_id, position, extent, 1
        FROM stays, about WHERE id = ?""",
        (camera, *image_size, stay_id),
    )


def _continued(db: sqlite3.Connection, stay_id: int, entry: Entry) -> sqlite3.Row | None:
    latest: sqlite3.Row | None = db.execute(
        "SELECT * FROM appearances WHERE stay_id = ? AND camera = ? AND tick AND NOT told ORDER BY tick DESC",
        (stay_id, entry.percept.camera),
    ).fetchone()
    same_size = latest and (latest["width"], latest["height"]) == entry.percept.image_size
    return latest if latest and same_size and entry.continues(latest["end_ns"]) else None


def _begin(db: sqlite3.Connection, stay_id: int, entry: Entry) -> sqlite3.Row:
    percept = entry.percept
    added = db.execute(
        "INSERT INTO appearances (stay_id, camera, width, height, tick, start_ns, end_ns) VALUES (?, ?, ?, ?, 0, ?, ?)",
        (stay_id, percept.camera, *map(int, percept.image_size), percept.stamp_ns, percept.stamp_ns),
    )
    row: sqlite3.Row = db.execute("SELECT * FROM appearances WHERE id = ?", (added.lastrowid,)).fetchone()
    return row


def _write_place(db: sqlite3.Connection, appearance_id: int, stretch: Sequence[Entry], key_frames: KeyFrames) -> None:
    if entry := next((each for each in reversed(stretch) if each.percept.pose is not None), None):
        percept, sighting = entry.percept, entry.sighting
        anchor = key_frames.at(key_frames.session_id, percept.stamp_ns, percept.pose)
        place = anchor.pack_points(sighting.position), pack_array(sighting.extent), anchor.pack_pose(percept.pose)
        db.execute(
            "UPDATE appearances SET key_frame_id = ?, position = ?, extent = ?, pose = ? WHERE id = ?",
            (anchor.key_frame_id, *place, appearance_id),
        )


def _write_boxes(db: sqlite3.Connection, appearance: sqlite3.Row, stretch: Sequence[Entry]) -> None:
    """Keeps the last box of each stride. The stride doubles as the appearance grows, so its size is bounded."""
    identity, start_ns, stride_ns = appearance["id"], appearance["start_ns"], appearance["stride_ns"]
    boxes = [(identity, e.percept.stamp_ns, *map(float, e.sighting.observation.box)) for e in stretch]
    db.executemany("INSERT OR REPLACE INTO boxes VALUES (?, ?, ?, ?, ?, ?)", boxes)
    since_ns = appearance["end_ns"]
    while (stretch[-1].percept.stamp_ns - start_ns) > MAX_STRIDES * max(stride_ns, SECOND_NS // 10):
        stride_ns, since_ns = 2 * max(stride_ns, SECOND_NS // 10), start_ns
        db.execute("UPDATE appearances SET stride_ns = ? WHERE id = ?", (stride_ns, identity))
    if stride_ns:
        db.execute(
            """DELETE FROM boxes WHERE appearance_id = :id AND stamp_ns >= :since AND stamp_ns NOT IN (
            SELECT max(stamp_ns) FROM boxes WHERE appearance_id = :id AND stamp_ns >= :since
            GROUP BY (stamp_ns - :start) / :stride)""",
            {"id": identity, "since": since_ns, "start": start_ns, "stride": stride_ns},
        )


def _claim_frame(db: sqlite3.Connection, stay_id: int, appearance_id: int, entry: Entry) -> None:
    """Keeps a few frames spread over the appearance. One that cuts the object gives way to any that does not."""
    db.execute(
        "UPDATE shown SET appearance_id = ?, fresh = 0 WHERE tick = ? AND stay_id = ?",
        (appearance_id, entry.tick, stay_id),
    )
    claims = db.execute("SELECT tick, truncated FROM shown WHERE appearance_id = ? ORDER BY tick", (appearance_id,))
    claimed = dict(claims.fetchall())
    kept = [tick for tick, truncated in claimed.items() if not truncated] or list(claimed)
    while len(kept) > MAX_FRAMES:
        del kept[_most_crowded(kept)]
    db.executemany(
        "UPDATE shown SET appearance_id = NULL WHERE tick = ? AND appearance_id = ?",
        [(tick, appearance_id) for tick in claimed.keys() - kept],
    )


def tidy(db: sqlite3.Connection, stay_id: int) -> None:
    """Releases the frames of all but the last appearance and the newest glimpse, and thins out old appearances."""
    rows = db.execute(
        "SELECT id, tick, clear_ns FROM appearances WHERE stay_id = ? ORDER BY tick", (stay_id,)
    ).fetchall()
    if not rows:
        return
    last = max(range(len(rows)), key=lambda n: (rows[n]["clear_ns"] >= LASTING_NS, n))
    db.execute(
        "UPDATE shown SET appearance_id = NULL WHERE stay_id = ? AND appearance_id NOT IN (?, ?)",
        (stay_id, rows[last]["id"], rows[-1]["id"]),
    )
    del rows[last]
    while len(rows) >= MAX_APPEARANCES:
        dropped = rows.pop(_most_crowded([row["tick"] for row in rows]))
        db.execute("DELETE FROM appearances WHERE id = ?", (dropped["id"],))


def _most_crowded(ticks: Sequence[int]) -> int:
    """Returns the index, never the first or the last, whose loss leaves the smallest hole."""
    return min(range(1, len(ticks) - 1), key=lambda n: ticks[n + 1] - ticks[n - 1])
