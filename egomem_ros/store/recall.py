"""Reads what a tracker needs to carry on."""

import sqlite3

from egomem_ros.records import Descriptor, Link, Recollection, RememberedStay, StayState
from egomem_ros.store import embeddings, key_frames
from egomem_ros.store.key_frames import Anchor
from egomem_ros.store.schema import unpack_array, unpack_vectors


def recall(db: sqlite3.Connection) -> Recollection:
    about, summaries = db.execute("SELECT * FROM about").fetchone(), db.execute("SELECT * FROM summaries").fetchall()
    vectors = embeddings.descriptors(db, unpack_vectors([row["vector"] for row in summaries])) if summaries else []
    descriptors = {row["stay_id"]: descriptor for row, descriptor in zip(summaries, vectors)}
    rows = db.execute(
        f"""SELECT stays.*, session_id, key_frames.stamp_ns, {key_frames.COLUMNS},
        (SELECT count(*) FROM views WHERE stay_id = stays.id) AS views
        FROM stays {key_frames.JOIN} ORDER BY stays.id"""
    )
    sessions = key_frames.sessions(db)
    return Recollection(
        tuple(_remembered(row, descriptors.get(row["id"]), sessions[-1].session_id) for row in rows),
        dict(db.execute("SELECT ids.id, stay_id FROM ids JOIN stays ON stays.id = stay_id").fetchall()),
        sessions,
        about["next_id"],
        about["next_stay_id"],
    )


def _remembered(row: sqlite3.Row, descriptor: Descriptor | None, last_session_id: int) -> RememberedStay:
    anchor = Anchor.of(row)
    state = StayState(
        row["id"],
        row["object_id"],
        row["session_id"] or last_session_id,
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
    )
    return RememberedStay(state, descriptor, row["views"], row["name"])
