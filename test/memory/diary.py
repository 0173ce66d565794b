"""Writes made-up sightings into a memory, frame by frame at 10 Hz."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from egomem_ros.lab.retrieval.filling import made_up_view
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.queries import Query
from egomem_ros.records import Event, EventKind, Link, Observation, Percept, Session, Sighting, StayState, TrackUpdate
from egomem_ros.sensors.images import encode_jpeg
from egomem_ros.settings import load_settings

START_NS, STEP_NS = 1_700_000_000 * 10**9, 10**8
BOX = (100.0, 120.0, 200.0, 240.0)
POSE = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 1.5], [0, 0, 0, 1.0]])  # looks along x
PROJECTION = np.array([[400, 0, 320], [0, 400, 240], [0, 0, 1.0]])


def stamp(frame):
    return START_NS + frame * STEP_NS


class Diary:
    def __init__(self, path, seed=0, **values):
        self.settings = load_settings(memory=str(path), **values)
        self.notices = []
        self.memory = Memory(self.settings, on_notice=self.notices.append)
        self.rng = np.random.default_rng(seed)
        self.frame = 0
        self.pictures, self.views, self.stays = [], [], {}
        self.session = Session(1, 1, self.settings.tracker.map_id, "map")
        self.sessions = [self.session]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.memory.close()

    def show(self, places, frames=1, *, pixels=2000, truncated=False, views=None, pictured=False, events=(), **fields):
        """`places` has a position, or None, for each stay in view. Events and a new view of each come first."""
        for n in range(frames):
            sightings, fields["changes"] = [], {} if n else dict(fields.get("changes", {}))
            for stay_id, place in places.items():
                position = None if place is None else np.array(place, float)
                extent = None if place is None else np.full(3, 0.1)
                view = None if n else (views or {}).get(stay_id) or made_up_view(self.rng)
                self.views += [view] if view else []
                seen = Observation(stay_id, BOX, 0.9, pixels, position, None, truncated, True, view)
                sightings.append(Sighting(stay_id, seen, position, extent, stay_id))
                where = {
                    "position": position,
                    "extent": extent,
                    "stamp_ns": stamp(self.frame),
                    "session_id": self.session.session_id,
                }
                if n in (0, frames - 1):
                    fields["changes"][stay_id] = {
                        "presence": 3.0,
                        **(where if place else {}),
                        **fields["changes"].get(stay_id, {}),
                    }
            self.send(sightings, () if n else events, self._picture() if pictured else None, **fields)

    def send(self, sightings=(), events=(), picture=None, changes=(), revisions=(), **fields):
        """An event is a kind, a stay, and perhaps a position and a merged id. `changes` has new fields for some stays.

        Each stay is an object of the same id, until it is linked to another.
        """
        now, changes = stamp(self.frame), dict(changes)
        given = {"camera": "eye", "stream_id": 1, "pose": POSE, "world_frame": "map", **fields}
        percept = Percept(now, image_size=(640, 480), picture=picture, **{"observations": (), **given})
        for kind, stay_id, *rest in events:
            if kind == "missing":
                changes[stay_id] = {"presence": -1.0}
            elif kind == "merged":
                changes |= {
                    each.stay_id: {"object_id": stay_id} for each in self.stays.values() if each.object_id == rest[1]
                }
                changes[rest[1]] = {"object_id": stay_id, "link": Link(stay_id, 0.99)}
        for stay_id, values in changes.items():
            blank = StayState(stay_id, stay_id, self.session.session_id, now, None, None, 3.0)
            self.stays[stay_id] = replace(self.stays.get(stay_id, blank), **values)
        told, stays = tuple(_event(now, *event) for event in events), tuple(self.stays[each] for each in changes)
        sessions, self.sessions = tuple(self.sessions), []
        self.memory.update(TrackUpdate(percept, tuple(sightings), told, stays, tuple(revisions), sessions))
        self.frame += 1

    def begin(self, session_id, map_number, map_id="", frame_id="map"):
        """Begins a mapping session, or puts an earlier one into another map."""
        self.sessions.append(Session(session_id, map_number, map_id, frame_id))
        self.session = max(self.sessions[-1], self.session, key=lambda session: session.session_id)

    def link(self, stay_id, object_id, parent=0, probability=0.99, events=(), **fields):
        self.send(
            changes={stay_id: {"object_id": object_id, "link": Link(parent, probability), **fields}}, events=events
        )

    def wait(self, frames):
        self.show({}, frames)

    def find(self, **query):
        self.memory.flush()
        with closing(Finder(self.settings)) as finder:
            return finder.find(Query(**query))

    def match(self, object_id, **query):
        return self.find(object_id=object_id, **query).matches[0]

    def column(self, sql):
        self.memory.flush()
        with self.memory._database.transaction() as db:
            return [row[0] for row in db.execute(sql)]

    def _picture(self):
        self.pictures.append(encode_jpeg(self.rng.integers(0, 256, (120, 160, 3), np.uint8), 85))
        return self.pictures[-1]


def _event(stamp_ns, kind, stay_id, place=None, merged_id=0):
    position = None if place is None else np.array(place, float)
    return Event(EventKind(kind), stamp_ns, stay_id, position, merged_id, stay_id=merged_id or stay_id)
