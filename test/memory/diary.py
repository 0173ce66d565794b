"""Writes made-up sightings into a memory, frame by frame at 10 Hz."""

from contextlib import closing

import numpy as np

from egomem_ros.lab.retrieval.filling import made_up_view
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.queries import Query
from egomem_ros.records import Event, EventKind, Observation, Percept, Sighting, TrackUpdate
from egomem_ros.sensors.images import encode_jpeg
from egomem_ros.settings import load_settings

START_NS, STEP_NS = 1_700_000_000 * 10**9, 10**8
BOX = (100.0, 120.0, 200.0, 240.0)
POSE = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 1.5], [0, 0, 0, 1.0]])  # looks along x


def stamp(frame):
    return START_NS + frame * STEP_NS


class Diary:
    def __init__(self, path, seed=0, **values):
        self.settings = load_settings(memory=str(path), **values)
        self.memory = Memory(self.settings)
        self.rng = np.random.default_rng(seed)
        self.frame = 0
        self.pictures, self.views = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.memory.close()

    def show(self, places, frames=1, *, pixels=2000, whole=True, views=None, pictured=False, events=(), **fields):
        """`places` has a position, or None, for each id in view. Events and a new view of each come first."""
        for n in range(frames):
            sightings = []
            for object_id, place in places.items():
                position = None if place is None else np.array(place, float)
                view = None if n else (views or {}).get(object_id) or made_up_view(self.rng)
                self.views += [view] if view else []
                seen = Observation(object_id, BOX, 0.9, pixels, position, None, whole, True, view)
                sightings.append(Sighting(object_id, seen, position, None if place is None else np.full(3, 0.1)))
            self.send(sightings, () if n else events, self._picture() if pictured else None, **fields)

    def send(self, sightings=(), events=(), picture=None, realignment=None, **fields):
        """An event is a kind, an id, and perhaps a position and a merged id."""
        now = stamp(self.frame)
        given = {"camera": "eye", "session": 1, "pose": POSE, "world_frame": "map", **fields}
        percept = Percept(now, image_size=(640, 480), observations=(), picture=picture, **given)
        told = tuple(_event(now, *event) for event in events)
        self.memory.update(TrackUpdate(percept, tuple(sightings), told, realignment or percept.correction))
        self.frame += 1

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


def _event(stamp_ns, kind, object_id, place=None, merged_id=0):
    return Event(EventKind(kind), stamp_ns, object_id, None if place is None else np.array(place, float), merged_id)
