"""Looks objects up: by id, by time, by place and by name."""

import sqlite3
from collections.abc import Collection

import numpy as np

from egomem_ros.geometry import Array, Box, lengths
from egomem_ros.queries import Area
from egomem_ros.store import key_frames
from egomem_ros.store.errors import EvictedObjectError, UnknownObjectError

END_OF_TIME = 2**63 - 1
VIEW_QUALITY = "relevance * pixels * (3 - 2 * truncated) * (0.5 + sharpness)"
# Follows `SELECT ...`, and picks an object's largest and clearest view. Format it with the object's id.
BEST_VIEW = f"""FROM views WHERE stay_id IN (SELECT id FROM stays WHERE stays.object_id = {{}})
    ORDER BY {VIEW_QUALITY} DESC, id LIMIT 1"""
IGNORED = "(SELECT object_id FROM stays WHERE ignored)"
_LATEST = "objects JOIN appearances ON appearances.id = latest"


def first_stay(db: sqlite3.Connection, given_id: int) -> int:
    """Returns the stay that an id was given to. Its object is the one that the id stands for, after any merge."""
    row = (
        db.execute("SELECT * FROM ids WHERE id = ?", (int(given_id),)).fetchone()
        if 0 < given_id < END_OF_TIME
        else None
    )
    if row and row["evicted"]:
        raise EvictedObjectError(given_id)
    if not row or not db.execute("SELECT 1 FROM stays WHERE id = ?", (row["stay_id"],)).fetchone():
        raise UnknownObjectError(given_id)
    return int(row["stay_id"])


def owners(db: sqlite3.Connection, stay_ids: Collection[int]) -> list[int]:
    """Returns the object of each stay."""
    return [db.execute("SELECT object_id FROM stays WHERE id = ?", (stay_id,)).fetchone()[0] for stay_id in stay_ids]


def known(db: sqlite3.Connection, given_id: int) -> int:
    return owners(db, [first_stay(db, given_id)])[0]


def stays_of(db: sqlite3.Connection, object_ids: Collection[int]) -> list[int]:
    """Returns the stays of some objects."""
    query = "SELECT id FROM stays WHERE object_id IN (SELECT value FROM json_each(?))"
    return [row[0] for row in db.execute(query, (str(list(object_ids)),))]


def ids_of(db: sqlite3.Connection, object_id: int) -> list[int]:
    """Returns every id that resolves to an object."""
    query = "SELECT ids.id FROM stays JOIN ids ON stay_id = stays.id WHERE object_id = ?"
    return [row[0] for row in db.execute(query, (object_id,))]


def latest_stay(db: sqlite3.Connection, object_id: int) -> int:
    """An object that has not been sighted yet has only its first."""
    query = f"""SELECT coalesce((SELECT stay_id FROM {_LATEST} WHERE objects.id = ?1),
        (SELECT min(id) FROM stays WHERE object_id = ?1))"""
    return int(db.execute(query, (object_id,)).fetchone()[0])


def count(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM objects").fetchone()[0])


def is_ignored(db: sqlite3.Connection, object_id: int) -> bool:
    return bool(db.execute("SELECT 1 FROM stays WHERE object_id = ? AND ignored", (object_id,)).fetchone())


def recent_ids(db: sqlite3.Connection, ignored: bool = False) -> list[int]:
    """Returns the ids of the objects that are not ignored, or of those that are, the last seen first."""
    query = f"SELECT objects.id FROM {_LATEST} WHERE (objects.id IN {IGNORED}) = ? ORDER BY tick DESC, 1"
    return [row[0] for row in db.execute(query, (ignored,))]


def last_seen_ns(db: sqlite3.Connection, object_id: int) -> int:
    return int(db.execute(f"SELECT end_ns FROM {_LATEST} WHERE objects.id = ?", (object_id,)).fetchone()[0])


def last_stamp_ns(db: sqlite3.Connection) -> int:
    """Returns about how far the camera's clock had come in the last mapping session."""
    query = "SELECT stamp_ns FROM key_frames ORDER BY session_id DESC, stamp_ns DESC LIMIT 1"
    return int(db.execute(f"SELECT coalesce(({query}), 0)").fetchone()[0])


def first_seen_ns(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(min(start_ns), 0) FROM appearances").fetchone()[0])


def ids_seen_by(db: sqlite3.Connection, stamp_ns: int) -> list[int]:
    query = "SELECT DISTINCT object_id FROM appearances JOIN stays ON stays.id = stay_id WHERE start_ns <= ?"
    return [row[0] for row in db.execute(query, (stamp_ns,))]


def name_key(name: str) -> list[str]:
    """Case and spacing do not matter, nor does a leading "my" or "the"."""
    words = name.casefold().split()
    return words[1:] if len(words) > 1 and words[0] in ("my", "the") else words


def called(db: sqlite3.Connection, object_id: int) -> tuple[str, str]:
    """Returns an object's name and its label."""
    stays = db.execute("SELECT name, label FROM stays WHERE object_id = ? ORDER BY id DESC", (object_id,))
    name, label = (next(filter(None, texts), "") for texts in zip(*stays))
    return name, label or text_label(db, object_id)


def named_ids(db: sqlite3.Connection) -> list[int]:
    return [row[0] for row in db.execute("SELECT DISTINCT object_id FROM stays WHERE name != ''")]


def names(db: sqlite3.Connection) -> list[str]:
    return [row[0] for row in db.execute("SELECT DISTINCT name FROM stays WHERE name != ''")]


def stays_named(db: sqlite3.Connection, text: str) -> list[int]:
    rows = db.execute(
        """SELECT stays.id, name FROM stays INDEXED BY named_stays JOIN objects ON objects.id = object_id
        JOIN appearances ON appearances.id = latest WHERE name != '' ORDER BY tick DESC"""
    )
    return [stay_id for stay_id, name in rows if name_key(name) == name_key(text)]


def ids_near(db: sqlite3.Connection, point: Array, radius: float, as_of_ns: int | None) -> dict[int, float]:
    """Returns the objects within the radius with their distances, the nearest first; given a time, all that ever were.

    Those in a map that is not known to be the current one come last, and not at all if it has another name.
    """
    rows, positions = _places(
        db,
        as_of_ns,
        f"""EXISTS (SELECT 1 FROM maps AS here WHERE here.id = {key_frames.CURRENT_MAP}
        AND here.frame_id = maps.frame_id AND (here.map_id = maps.map_id OR '' IN (here.map_id, maps.map_id)))""",
    )
    gaps = lengths(positions - point)
    near = sorted(np.flatnonzero(gaps <= radius), key=lambda n: (not rows[n]["in_current_map"], gaps[n]))
    found: dict[int, float] = {}
    for owner, gap in zip(owners(db, [rows[n]["stay_id"] for n in near]), gaps[near].tolist()):
        found.setdefault(owner, gap)
    return found


def ids_in(db: sqlite3.Connection, area: Area, as_of_ns: int | None) -> list[int]:
    """Returns the objects in an area, the newest stay first; given a time, all that ever were."""
    rows, positions = _places(db, as_of_ns)
    inside = (rows[n] for n in np.flatnonzero(area.holds(positions)))
    return list(
        dict.fromkeys(owners(db, sorted((row["stay_id"] for row in inside if is_in_map_of(area, row)), reverse=True)))
    )


def is_in_map_of(area: Area, row: sqlite3.Row) -> bool:
    """`row` has the columns of a key frame."""
    return bool(row["map"] == area.map_number or (row["in_current_map"] and area.in_current_map))


def _places(db: sqlite3.Connection, as_of_ns: int | None, condition: str = "1") -> tuple[list[sqlite3.Row], Array]:
    """Returns each object's last place, or given a time all its places: rows that name a stay, and positions."""
    if as_of_ns is None:
        places = f"SELECT stay_id, stays.position, stays.key_frame_id FROM {_LATEST} JOIN stays ON stays.id = stay_id"
    else:
        places = " UNION ALL ".join(
            f"SELECT stay_id, position, key_frame_id FROM {each}" for each in ("appearances", "events")
        )
    rows = db.execute(
        f"""SELECT position, {key_frames.COLUMNS}, stay_id FROM ({places}) {key_frames.JOIN}
        WHERE position IS NOT NULL AND pose IS NOT NULL AND {condition}"""
    ).fetchall()
    return rows, key_frames.positions(rows)


def boxes_at(db: sqlite3.Connection, stamp_ns: int) -> dict[int, Box]:
    """ESOM's read by time: the box of each object in view then, from the nearest frame that is remembered."""
    rows = db.execute(
        """SELECT object_id, x0, y0, x1, y1, min(abs(stamp_ns - :at)) FROM appearances JOIN stays ON stays.id = stay_id
        JOIN boxes ON appearance_id = appearances.id WHERE :at BETWEEN start_ns AND end_ns GROUP BY object_id""",
        {"at": stamp_ns},
    )
    return {row[0]: box_of(row) for row in rows}


def best_crop(db: sqlite3.Connection, object_id: int) -> sqlite3.Row | None:
    """Returns `view_id`, `jpeg` and `mask` of the object's largest and clearest view."""
    query = f"SELECT * FROM crops WHERE view_id = (SELECT id {BEST_VIEW.format('?')})"
    row: sqlite3.Row | None = db.execute(query, (object_id,)).fetchone()
    return row


def text_label(db: sqlite3.Connection, object_id: int) -> str:
    """Returns what the text model calls an object: nothing if it is unsure, or has not looked yet."""
    row = db.execute("SELECT label FROM text_embeddings WHERE object_id = ?", (object_id,)).fetchone()
    return str(row[0]) if row else ""


def box_of(row: sqlite3.Row) -> Box:
    return row["x0"], row["y0"], row["x1"], row["y1"]
