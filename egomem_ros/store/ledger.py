"""Applies what the tracker reports to the tables: sessions, revisions, stays, events, and then sightings."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from egomem_ros.geometry import Array
from egomem_ros.records import SECOND_NS, Event, EventKind, StayState, TrackUpdate
from egomem_ros.store import appearances, embeddings, gallery, hiding, history, key_frames, viewpoints
from egomem_ros.store.appearances import Entry
from egomem_ros.store.key_frames import KeyFrames
from egomem_ros.store.schema import pack_array
from egomem_ros.store.settings import MemorySettings

PRUNING_TICKS = 8192


@dataclass(frozen=True)
class Arrival:
    update: TrackUpdate
    previous_ns: int | None  # the stamp of the camera's previous frame, if the clock has run on from it
    bookmark: str = ""


class Ledger:
    """Serves one transaction. Sightings are gathered, since one write for many is far cheaper."""

    def __init__(self, db: sqlite3.Connection, settings: MemorySettings) -> None:
        self._db, self._settings, self._key_frames = db, settings, KeyFrames(db)
        self._gathered: dict[tuple[int, str], list[Entry]] = defaultdict(list)  # by stay and camera
        self._changed: set[int] = set()  # objects whose stays or last sightings are others now
        self.unheeded: set[int] = set()  # objects that the tracker still reports, though they are erased
        self.outdated: set[int] = set()  # objects that it reports as they were before a user's correction

    def record(self, arrivals: Sequence[Arrival]) -> None:
        if not arrivals:
            return
        db = self._db
        first = db.execute("SELECT tick FROM about").fetchone()[0] + 1
        for tick, arrival in enumerate(arrivals, first):
            self._apply(arrival, tick)
        self._write_sightings()
        self._update_objects((last := arrivals[-1].update.percept).camera, last.image_size)
        db.execute("UPDATE about SET tick = tick + ?", (len(arrivals),))
        if (first + len(arrivals)) // PRUNING_TICKS > first // PRUNING_TICKS:
            key_frames.prune(db)

    def amend(self, stays: Sequence[StayState], events: Sequence[Event]) -> None:
        """Writes a user's correction, in the same way as the tracker's conclusions."""
        seen = self._db.execute(
            "SELECT camera, width, height FROM objects JOIN appearances ON appearances.id = latest WHERE objects.id IN"
            " (SELECT object_id FROM stays WHERE id = ?)",
            (stays[0].stay_id,),
        ).fetchone()
        for state in stays:
            is_new = not self._owner(state.stay_id)
            self._write_stay(state, state.stamp_ns, None)
            if is_new:
                appearances.write_told(self._db, state.stay_id, seen[0], seen[1:])
        for event in events:
            self._write_event(event)
        self._update_objects(seen[0], seen[1:])

    def _apply(self, arrival: Arrival, tick: int) -> None:
        update, percept = arrival.update, arrival.update.percept
        gone = [state for state in update.stays if state.folded_into or not state.object_id]
        if update.revisions or update.sessions or gone:
            self._write_sightings()
        self._key_frames.write_sessions(update.sessions)
        for revision in update.revisions:
            self._key_frames.revise(revision)
        for state in update.stays:
            if state.object_id and not state.folded_into:
                self._write_stay(state, percept.stamp_ns, percept.pose)
        for event in update.events:
            self._write_event(event)
        for state in gone:
            self._fold(state.stay_id, state.folded_into)
        update = hiding.veiled(self._db, update, erased := hiding.erased_sightings(self._db, update))
        self.unheeded.update(int(each.object_id) for each in erased)
        viewpoints.write(self._db, percept, self._key_frames, self._settings.budget_mb)
        pictured = not self._settings.crops_only and self._store_frame(tick, update)
        for sighting in update.sightings:
            entry = Entry(sighting, percept, tick, arrival.previous_ns, pictured)
            self._gathered[sighting.stay_id, percept.camera].append(entry)

    def _owner(self, stay_id: int) -> int | None:
        row = self._db.execute("SELECT object_id FROM stays WHERE id = ?", (stay_id,)).fetchone()
        return row[0] if row else None

    def _write_stay(self, state: StayState, now_ns: int, pose: Array | None) -> None:
        db = self._db
        before = db.execute("SELECT object_id, parent_id, edition FROM stays WHERE id = ?", (state.stay_id,)).fetchone()
        if before and before["edition"] > state.edition:
            self.outdated.add(before["object_id"])
            return
        if (not before or before["object_id"] != state.object_id) and not self._admit(state, before, now_ns):
            return
        anchor = self._key_frames.at(state.session_id, state.stamp_ns, pose)
        db.execute(
            """UPDATE stays SET object_id = ?, parent_id = ?, probability = ?, runner_up_id = ?,
            runner_up_probability = ?, presence = ?, key_frame_id = ?, position = ?, surface = ?, extent = ?,
            spans = ?, size = ?, carried = ?, edition = ?, fixed = ?, ignored = ? WHERE id = ?""",
            (
                *(state.object_id, *vars(state.link).values(), *vars(state.runner_up).values(), state.presence),
                *(anchor.key_frame_id, anchor.pack_points(state.position), anchor.pack_points(state.surface)),
                *(*map(pack_array, (state.extent, state.spans, state.size)), bool(state.carried)),
                *(state.edition, bool(state.fixed), bool(state.ignored), state.stay_id),
            ),
        )

    def _admit(self, state: StayState, before: sqlite3.Row | None, now_ns: int) -> bool:
        """Makes ready for a stay that is new to its object. The tracker may not have heard yet that this was erased."""
        db, ids = self._db, {"object": state.object_id, "stay": state.stay_id, "now": now_ns}
        db.execute(
            "UPDATE about SET next_id = max(next_id, :object + 1), next_stay_id = max(next_stay_id, :stay + 1)", ids
        )
        if db.execute("SELECT 1 FROM ids WHERE id = :object AND stay_id IS NULL", ids).fetchone():
            self.unheeded.add(int(state.object_id))
            # A stay that has just been linked to an erased object goes with it, in the tracker too.
            if db.execute("SELECT 1 FROM stays WHERE id = :stay AND name = ''", ids).fetchone() and before:
                fate = "(SELECT evicted FROM ids WHERE id = :object)"
                db.execute(f"UPDATE ids SET stay_id = NULL, evicted = {fate} WHERE stay_id = :stay", ids)
                db.execute("DELETE FROM stays WHERE id = :stay", ids)
                self._changed.add(before["object_id"])
            return False
        db.execute("INSERT OR IGNORE INTO objects (id) VALUES (:object)", ids)
        db.execute("INSERT OR IGNORE INTO stays (id, object_id, first_seen_ns) VALUES (:stay, :object, :now)", ids)
        db.execute("INSERT OR IGNORE INTO ids (id, stay_id) VALUES (:object, :stay)", ids)
        self._changed.add(state.object_id)
        if before:
            self._changed.add(before["object_id"])
            # The text index sums up each object's views, and both objects have others now.
            db.execute("DELETE FROM text_embeddings WHERE object_id IN (?, ?)", (before["object_id"], state.object_id))
            if before["parent_id"] not in (0, state.link.stay_id):
                history.undo_arrival(db, state.stay_id)
        return True

    def _write_event(self, event: Event) -> None:
        stay = self._db.execute(
            f"""SELECT stays.id, object_id, key_frame_id, {key_frames.COLUMNS} FROM stays {key_frames.JOIN}
            WHERE stays.id = :stay OR object_id = :object ORDER BY stays.id = :stay DESC, stays.id DESC""",
            {"stay": event.stay_id, "object": event.object_id},
        ).fetchone()
        if stay and event.kind is not EventKind.EVICTED:
            history.write(self._db, event, stay)

    def _fold(self, stay_id: int, into: int) -> None:
        """Gives all that is stored of a stay to another, or drops it if there is none."""
        db, ids = self._db, {"stay": stay_id, "into": into}
        if not (stay := db.execute("SELECT * FROM stays WHERE id = :stay", ids).fetchone()):
            return
        if owner := self._owner(into):
            for table in ("appearances", "shown", "views", "events", "ids"):
                db.execute(f"UPDATE {table} SET stay_id = :into WHERE stay_id = :stay", ids)
            db.execute(
                """UPDATE stays SET name = coalesce(nullif(:name, ''), name),
                label = coalesce(nullif(:label, ''), label), evidence = evidence + :evidence WHERE id = :into""",
                {**dict(stay), **ids},
            )
            appearances.tidy(db, into)
            gallery.curate(db, into, self._settings)
            self._changed.add(owner)
        elif stay["name"]:  # a name is never lost, so it goes back to the stay that this one was taken for
            db.execute("UPDATE stays SET name = :name WHERE id = :parent_id", dict(stay))
        db.execute("DELETE FROM stays WHERE id = :stay", ids)
        self._changed.add(stay["object_id"])

    def _store_frame(self, tick: int, update: TrackUpdate) -> bool:
        """Stores the picture once for all its objects."""
        db, percept, sightings = self._db, update.percept, update.sightings
        if not percept.picture or not sightings:
            return False
        anchor = self._key_frames.at(self._key_frames.session_id, percept.stamp_ns, percept.pose)
        place = anchor.key_frame_id, anchor.pack_projection(percept.projection, percept.pose)
        db.execute(
            "INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?)",
            (tick, percept.camera, percept.stamp_ns, percept.picture, *place),
        )
        db.executemany(
            "INSERT INTO shown VALUES (?, ?, NULL, 1, ?, ?, ?, ?, ?)",
            [
                (tick, each.stay_id, bool(each.observation.truncated), *map(float, each.observation.box))
                for each in sightings
            ],
        )
        return True

    def _write_sightings(self) -> None:
        db = self._db
        for (stay_id, _), entries in self._gathered.items():
            if not (owner := self._owner(stay_id)):
                continue
            self._changed.add(owner)
            for stretch in appearances.split(entries):
                start_ns = appearances.write(db, stay_id, stretch, self._key_frames)
                for entry in stretch:
                    if view := entry.sighting.observation.view:
                        embeddings.check_sizes(db, view.descriptor)
                        gallery.add(
                            db, stay_id, entry.sighting.observation, entry.percept.stamp_ns, start_ns, self._settings
                        )
            evidence = sum(each.period_ns / SECOND_NS * each.sighting.observation.score for each in entries)
            label = next(filter(None, (each.sighting.observation.label for each in reversed(entries))), None)
            db.execute(
                "UPDATE stays SET evidence = evidence + ?, label = coalesce(?, label) WHERE id = ?",
                (float(evidence), label, stay_id),
            )
        self._gathered.clear()

    def _update_objects(self, camera: str, image_size: Sequence[int]) -> None:
        rows = [(object_id,) for object_id in self._changed]
        self._db.executemany(
            "DELETE FROM objects WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM stays WHERE object_id = ?1)", rows
        )
        for object_id in self._changed:
            appearances.ensure_one(self._db, object_id, camera, image_size)
        self._db.executemany(
            """UPDATE objects SET latest = (SELECT appearances.id FROM stays JOIN appearances ON stay_id = stays.id
            WHERE object_id = ?1 ORDER BY tick DESC, stay_id DESC LIMIT 1) WHERE id = ?1""",
            rows,
        )
