"""Fills a memory with made-up objects, to measure it at any size."""

from collections.abc import Sequence

import cv2
import numpy as np

from egomem_ros.geometry import Array, normalised
from egomem_ros.memory.memory import Memory
from egomem_ros.networks.descriptors import colour_histogram
from egomem_ros.records import (
    REID_SIZE,
    SECOND_NS,
    Descriptor,
    Event,
    EventKind,
    Observation,
    Percept,
    Session,
    Sighting,
    StayState,
    TrackUpdate,
    View,
)
from egomem_ros.retrieval import text_index
from egomem_ros.sensors.images import encode_jpeg
from egomem_ros.settings import Settings
from egomem_ros.store.database import Database
from egomem_ros.store.schema import pack_vector
from egomem_ros.tracking.stays import SEEN_PRESENCE

FEATURE_SIZE = 384  # of DINOv2-small
TEXT_SIZE = 768  # of SigLIP 2 base
IN_VIEW = 50
FIRST_SESSION = Session(1, 1, "", "map")


def made_up_view(rng: np.random.Generator, base: Array | None = None) -> View:
    """Returns a view of coloured blocks with a random feature, near `base` if that is given."""
    crop = rng.integers(0, 256, (2, 2, 3), np.uint8).repeat(16, axis=0).repeat(16, axis=1)
    feature = rng.normal(size=FEATURE_SIZE) if base is None else base + rng.normal(0, 0.02, FEATURE_SIZE)
    feature = normalised(feature).astype(np.float32)
    descriptor = Descriptor(feature, colour_histogram(crop[::8, ::8], None), normalised(feature[:REID_SIZE]))
    mask = cv2.imencode(".png", np.pad(np.full((30, 30), 255, np.uint8), 1))[1].tobytes()
    return View(descriptor, encode_jpeg(crop, 85), mask, 1.0)


def one_stay_each(
    percept: Percept, sightings: Sequence[Sighting], events: Sequence[Event] = (), session: Session = FIRST_SESSION
) -> TrackUpdate:
    """Returns what a tracker would report whose objects each have one stay."""
    stays = (
        StayState(
            each.stay_id,
            each.object_id,
            session.session_id,
            percept.stamp_ns,
            each.position,
            each.extent,
            SEEN_PRESENCE,
        )
        for each in sightings
    )
    return TrackUpdate(percept, tuple(sightings), tuple(events), tuple(stays), (), (session,))


def fill(settings: Settings, count: int, *, views: int = 3, seed: int = 0, indexed: bool = True) -> None:
    """Adds `count` objects, far from the origin, after any that are there. If `indexed`, text queries need not wait."""
    rng = np.random.default_rng(seed)
    with Memory(settings) as memory:
        known = memory.recall()
        ids = range(known.next_object_id, known.next_object_id + count)
        stamp_ns, session = SECOND_NS, known.sessions[-1] if known.sessions else FIRST_SESSION
        for start in range(0, count, IN_VIEW):
            group = ids[start : start + IN_VIEW]
            places = rng.uniform([100, 100, 0], [200, 200, 2], (len(group), 3))
            firsts = [made_up_view(rng) for _ in group]
            for step in range(views):
                stamp_ns += SECOND_NS // 2
                sightings, events = [], []
                for object_id, place, first in zip(group, places, firsts):
                    view = made_up_view(rng, first.descriptor.feature) if step else first
                    size = np.full(3, 0.1)
                    seen = Observation(object_id, (100, 100, 132, 132), 0.9, 1024, place, size, False, True, view)
                    sightings.append(Sighting(object_id, seen, place, size, object_id - ids[0] + known.next_stay_id))
                    events += [] if step else [Event(EventKind.APPEARED, stamp_ns, object_id, place)]
                percept = Percept(stamp_ns, "filler", seed, (640, 480), np.eye(4), session.frame_id, ())
                memory.update(one_stay_each(percept, sightings, events, session))
    if indexed:
        database = Database(settings.memory.path)
        with database.transaction(write=True) as db:
            db.execute("UPDATE about SET text_model = ?", (text_index.maker(settings),))
            for object_id in ids:
                db.execute(
                    "INSERT INTO text_embeddings SELECT NULL, ?, max(revision), '', ? FROM summaries",
                    (object_id, pack_vector(np.append(rng.normal(0, TEXT_SIZE**-0.5, TEXT_SIZE), 0.1))),
                )
        database.close()
