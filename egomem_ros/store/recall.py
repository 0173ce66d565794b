"""Reads what a tracker needs to carry on."""

import sqlite3
from collections.abc import Collection

from egomem_ros.records import Link, Notice, Recollection, RememberedStay, StayState
from egomem_ros.store import embeddings, key_frames
from egomem_ros.store.key_frames import Anchor
from egomem_ros.store.schema import unpack_array, unpack_vectors

_STAYS = f"""SELECT stays.*, coalesce(session_id, (SELECT max(id) FROM sessions)) AS session_id, key_frames.stamp_ns,
    {key_frames.COLUMNS}, (SELECT count(*) FROM views WHERE stay_id = stays.id) AS views FROM stays {key_frames.JOIN}"""
_IDS = "SELECT ids.id, stay_id FROM ids JOIN stays ON stays.id = stay_id"
_OF_OBJECTS = "WHERE object_id IN (SELECT value FROM json_each(?))"


def recall(db: sqlite3.Connection, object_ids: Collection[int]) -> Recollection:
    ids = (str(list(object_ids)),)
    about = db.execute("SELECT * FROM about").fetchone()
    summaries = db.execute(
        f"SELECT summaries.* FROM summaries JOIN stays ON stays.id = stay_id {_OF_OBJECTS}", ids
    ).fetchall()
    vectors = embeddings.descriptors(db, unpack_vectors([row["vector"] for row in summaries])) if summaries else []
    descriptors = {row["stay_id"]: descriptor for row, descriptor in zip(summaries, vectors)}
    rows = db.execute(f"{_STAYS} {_OF_OBJECTS} ORDER BY stays.id", ids)
    return Recollection(
        tuple(RememberedStay(_state(row), descriptors.get(row["id"]), row["views"], row["name"]) for row in rows),
        dict(db.execute(f"{_IDS} {_OF_OBJECTS}", ids).fetchall()),
        key_frames.sessions(db),
        about["next_id"],
        about["next_stay_id"],
    )


def states_of(db: sqlite3.Connection, object_ids: Collection[int]) -> list[StayState]:
    """Returns the stays of some objects, by rising id."""
    return list(map(_state, db.execute(f"{_STAYS} {_OF_OBJECTS} ORDER BY stays.id", (str(list(object_ids)),))))


def corrected(db: sqlite3.Connection, object_ids: Collection[int]) -> Notice:
    """Tells the tracker how a user has left some objects."""
    first_stays = dict(db.execute(f"{_IDS} {_OF_OBJECTS}", (str(list(object_ids)),)).fetchall())
    return Notice(stays=tuple(each for each in states_of(db, object_ids) if each.edition), first_stays=first_stays)


def _state(row: sqlite3.Row) -> StayState:
    anchor = Anchor.of(row)
    return StayState(
        row["id"],
        row["object_id"],
        row["session_id"],
        row["stamp_ns"] or row["first_seen_ns"],
        anchor.points(row["position"]),
        unpack_array(row["extent"]),
        row["presence"],
        Link(row["parent_id"], row["probability"]),
        Link(row["runner_up_id"], row["runner_up_probability"]),
        anchor.points(row["surface"], 6),
        unpack_array(row["spans"], 2),
        unpack_array(row["size"]),
        carried=bool(row["carried"]),
        edition=row["edition"],
        fixed=bool(row["fixed"]),
        ignored=bool(row["ignored"]),
    )
