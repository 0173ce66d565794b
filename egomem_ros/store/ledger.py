"""Applies what the tracker reports to the tables: corrections, then events, then sightings."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from egomem_ros.records import SECOND_NS, Correction, Event, EventKind, Status, TrackUpdate
from egomem_ros.store import appearances, gallery
from egomem_ros.store.appearances import Entry
from egomem_ros.store.catalogue import resolve
from egomem_ros.store.schema import pack_place
from egomem_ros.store.settings import MemorySettings

MAX_EVENTS = 200  # for each object
STATUS_AFTER = {
    EventKind.APPEARED: Status.PRESENT,
    EventKind.MOVED: Status.PRESENT,
    EventKind.FOUND_AGAIN: Status.PRESENT,
    EventKind.VERIFIED: Status.PRESENT,
    EventKind.MISSING: Status.MISSING,
    EventKind.UNVERIFIED: Status.UNVERIFIED,
}


@dataclass(frozen=True)
class Arrival:
    update: TrackUpdate
    previous_ns: int | None  # the stamp of the camera's previous frame, if the clock has run on from it


def record(db: sqlite3.Connection, arrivals: Sequence[Arrival], settings: MemorySettings) -> None:
    """Sightings are gathered until something happens to an object, since one write for many is far cheaper."""
    tick = db.execute("SELECT tick FROM about").fetchone()[0]
    gathered: list[Entry] = []
    for arrival in arrivals:
        tick += 1
        update, percept = arrival.update, arrival.update.percept
        if update.correction or update.events:
            _write_sightings(db, gathered, settings)
            gathered = []
        if update.correction:
            _correct(db, update.correction, percept.world_frame, unverified=percept.correction is None)
        for event in update.events:
            _write_event(db, event, update, settings)
        pictured = not settings.crops_only and _store_frame(db, tick, update)
        gathered += [Entry(sighting, percept, tick, arrival.previous_ns, pictured) for sighting in update.sightings]
    _write_sightings(db, gathered, settings)
    worlds = [arrival.update.percept.world_frame for arrival in arrivals if arrival.update.percept.pose is not None]
    db.execute(
        "UPDATE about SET tick = ?, world_frame = coalesce(?, world_frame)", (tick, worlds[-1] if worlds else None)
    )


def _store_frame(db: sqlite3.Connection, tick: int, update: TrackUpdate) -> bool:
    """Stores the picture once for all its objects, unless it shows one that was forgotten a moment ago."""
    percept = update.percept
    if not percept.picture or not update.sightings:
        return False
    shown = [(resolve(db, sighting.object_id), sighting.observation) for sighting in update.sightings]
    if not all(object_id for object_id, _ in shown):
        return False
    db.execute("INSERT INTO frames VALUES (?, ?, ?, ?)", (tick, percept.camera, percept.stamp_ns, percept.picture))
    db.executemany(
        "INSERT INTO shown VALUES (?, ?, NULL, 1, ?, ?, ?, ?, ?)",
        [(tick, object_id, bool(seen.whole), *map(float, seen.box)) for object_id, seen in shown],
    )
    return True


def _write_sightings(db: sqlite3.Connection, entries: Iterable[Entry], settings: MemorySettings) -> None:
    by_object: dict[tuple[int, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        by_object[entry.sighting.object_id, entry.percept.camera].append(entry)
    for (given_id, _), group in by_object.items():
        if not (object_id := _admit(db, given_id, group[0].percept.stamp_ns)):
            continue
        for stretch in appearances.split(group):
            start_ns = appearances.write(db, object_id, stretch)
            for entry in stretch:
                if entry.sighting.observation.view:
                    gallery.add(db, object_id, entry.sighting.observation, entry.percept.stamp_ns, start_ns, settings)
        seen = [entry.sighting.observation for entry in group]
        db.execute(
            """UPDATE objects SET evidence = evidence + :evidence, label = coalesce(:label, label),
            status = CASE WHEN :placed OR status = 'missing' THEN 'present' ELSE status END,
            latest = (SELECT id FROM appearances WHERE object_id = :id ORDER BY tick DESC LIMIT 1) WHERE id = :id""",
            {
                "id": object_id,
                "evidence": float(sum(e.period_ns / SECOND_NS * e.sighting.observation.score for e in group)),
                "label": next((observation.label for observation in reversed(seen) if observation.label), None),
                "placed": any(observation.position is not None for observation in seen),
            },
        )


def _admit(db: sqlite3.Connection, given_id: int, stamp_ns: int) -> int | None:
    """Returns the id under which an object is stored, adding it if it is new; None if it was forgotten."""
    object_id = resolve(db, given_id)
    new = "INSERT OR IGNORE INTO objects (id, first_seen_ns) VALUES (?, ?)"
    if object_id and db.execute(new, (object_id, stamp_ns)).rowcount:
        db.execute("UPDATE about SET next_id = max(next_id, ? + 1)", (object_id,))
    return object_id


def _write_event(db: sqlite3.Connection, event: Event, update: TrackUpdate, settings: MemorySettings) -> None:
    if event.kind in (EventKind.APPEARED, EventKind.MERGED):
        _admit(db, event.object_id, event.stamp_ns)
    object_id, position = resolve(db, event.object_id), pack_place(event.position)
    if not object_id or not db.execute("SELECT 1 FROM objects WHERE id = ?", (object_id,)).fetchone():
        return
    if event.kind is EventKind.MERGED:
        _merge(db, object_id, int(event.merged_id), settings)
    else:
        db.execute("UPDATE objects SET status = ? WHERE id = ?", (STATUS_AFTER[event.kind].value, object_id))
    sighted = any(sighting.object_id == event.object_id for sighting in update.sightings)
    if position and not sighted and STATUS_AFTER.get(event.kind) is Status.PRESENT:
        db.execute(
            "UPDATE appearances SET position = ?, frame_id = ? WHERE id = (SELECT latest FROM objects WHERE id = ?)",
            (position, update.percept.world_frame, object_id),
        )
    db.execute(
        "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)",
        (object_id, event.kind.value, event.stamp_ns, position, int(event.merged_id)),
    )
    db.execute(
        "DELETE FROM events WHERE id IN (SELECT id FROM events WHERE object_id = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
        (object_id, MAX_EVENTS),
    )


def _merge(db: sqlite3.Connection, survivor: int, merged: int, settings: MemorySettings) -> None:
    """The survivor takes over the other's views, appearances, history and name, and the status of the last seen."""
    if merged == survivor or resolve(db, merged) != merged:
        return
    ids = {"survivor": survivor, "merged": merged}
    db.execute("UPDATE retired SET survivor = :survivor WHERE survivor = :merged", ids)
    db.execute("INSERT INTO retired VALUES (:merged, :survivor)", ids)
    db.execute("UPDATE about SET next_id = max(next_id, :merged + 1)", ids)
    for table in ("appearances", "shown", "views", "events"):
        db.execute(f"UPDATE {table} SET object_id = :survivor WHERE object_id = :merged", ids)
    if other := db.execute("SELECT * FROM objects WHERE id = :merged", ids).fetchone():
        latest = db.execute("SELECT id, max(tick) FROM appearances WHERE object_id = :survivor", ids).fetchone()[0]
        db.execute(
            """UPDATE objects SET name = coalesce(nullif(name, ''), :name), label = coalesce(nullif(label, ''), :label),
            evidence = evidence + :evidence, status = CASE WHEN :newest = :latest THEN :status ELSE status END,
            first_seen_ns = min(first_seen_ns, :first_seen_ns), latest = :newest WHERE id = :survivor""",
            {**dict(other), **ids, "newest": latest},
        )
        db.execute("DELETE FROM objects WHERE id = :merged", ids)
        if latest:
            appearances.tidy(db, survivor)
        gallery.curate(db, survivor, settings)


def _correct(db: sqlite3.Connection, correction: Correction, world_frame: str, *, unverified: bool) -> None:
    """Moves each stored place with the pose that it was seen from.

    A loop closure revises the present world, and a re-alignment brings unverified objects into it.
    """
    db.execute(
        """UPDATE appearances SET frame_id = :frame WHERE frame_id != :frame AND :frame != ''
        AND object_id IN (SELECT id FROM objects WHERE (status = 'unverified') = :unverified)""",
        {"frame": world_frame, "unverified": unverified},
    )
    for table, stamp, column in (
        ("appearances", "end_ns", "position"),
        ("appearances", "end_ns", "pose"),
        ("events", "stamp_ns", "position"),
    ):
        rows = db.execute(
            f"""SELECT {table}.id, {stamp}, {column} FROM {table} JOIN objects ON objects.id = object_id
            WHERE {column} IS NOT NULL AND (status = 'unverified') = ?""",
            (unverified,),
        ).fetchall()
        if rows:
            ids, stamps, blobs = zip(*rows)
            moves = np.array([correction.at(stamp) for stamp in stamps])
            old = np.frombuffer(b"".join(blobs), "<f8")
            if column == "pose":
                new = moves @ old.reshape(-1, 4, 4)
            else:
                new = (moves[:, :3, :3] @ old.reshape(-1, 3, 1))[..., 0] + moves[:, :3, 3]
            db.executemany(f"UPDATE {table} SET {column} = ? WHERE id = ?", zip(map(pack_place, new), ids))
