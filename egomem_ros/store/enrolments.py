"""Things that have a name and photos, and have not been seen yet. Their photos are deleted when they turn up."""

import sqlite3
from collections.abc import Sequence

from egomem_ros.errors import EgomemError
from egomem_ros.queries import PastEvent
from egomem_ros.records import Event, EventKind
from egomem_ros.store import catalogue, history, key_frames
from egomem_ros.store.errors import QueryError
from egomem_ros.store.key_frames import Anchor

MAX_AWAITED = 100
MAX_PHOTOS = 8  # of one thing
PHOTO_SIDE = 800


def shrunk(photos: Sequence[bytes]) -> list[bytes]:
    """Takes image files, and returns small JPEGs without their metadata."""
    from egomem_ros.sensors.images import encode_jpeg, read_photo

    if len(photos) > MAX_PHOTOS:
        raise QueryError(f"a thing takes at most {MAX_PHOTOS} photos")
    jpegs: list[bytes] = []
    try:
        jpegs.extend(encode_jpeg(read_photo(photo, PHOTO_SIDE), 92) for photo in photos)
    except EgomemError as error:
        raise QueryError(f"photo {len(jpegs) + 1}: {error}") from None
    return jpegs


def names(db: sqlite3.Connection) -> list[str]:
    return [row[0] for row in db.execute("SELECT name FROM enrolments GROUP BY name ORDER BY min(id)")]


def awaited(db: sqlite3.Connection, text: str) -> str:
    """Returns the enrolled name that a text stands for, if any."""
    return next((name for name in names(db) if catalogue.name_key(name) == catalogue.name_key(text)), "")


def withdraw(db: sqlite3.Connection, name: str) -> bool:
    return bool(db.execute("DELETE FROM enrolments WHERE name = ?", (awaited(db, name),)).rowcount)


def enrol(db: sqlite3.Connection, name: str, jpegs: Sequence[bytes]) -> None:
    """Replaces the photos of a name; none withdraws it."""
    if not withdraw(db, name) and not jpegs:
        raise QueryError(f"nothing is enrolled as {name}")
    if jpegs and (owners := catalogue.owners(db, catalogue.stays_named(db, name))):
        raise QueryError(f"object {owners[0]} is called {name} already")
    if len(names(db)) >= MAX_AWAITED:
        raise QueryError(f"{MAX_AWAITED} things are awaited already, which is the limit")
    db.executemany("INSERT INTO enrolments (name, jpeg) VALUES (?, ?)", [(name, jpeg) for jpeg in jpegs])


def turn_up(db: sqlite3.Connection, name: str, stay_id: int) -> PastEvent | None:
    """Gives an awaited name to a stay, unless its object is ignored or has a name."""
    query = f"SELECT stays.*, {key_frames.COLUMNS} FROM stays {key_frames.JOIN} WHERE stays.id = ?"
    if not (stay := db.execute(query, (stay_id,)).fetchone()):
        return None
    owner = stay["object_id"]
    if catalogue.called(db, owner)[0] or catalogue.is_ignored(db, owner) or not withdraw(db, name):
        return None
    db.execute("UPDATE stays SET name = ? WHERE id = ?", (name, stay_id))
    position = Anchor.of(stay).points(stay["position"])
    history.write(db, Event(EventKind.TURNED_UP, catalogue.last_seen_ns(db, owner), owner, position), stay)
    return history.last(db, 1)[0]
