"""What only the whole pipeline can get right: revised maps, new origins, looped clocks and objects without depth."""

import contextlib
import functools

import numpy as np
import pytest
from sensors import rig
from sensors.rig import ODOM, rigid

from egomem_ros.geometry import transform
from egomem_ros.memory.finder import Finder
from egomem_ros.pipeline import Pipeline
from egomem_ros.records import EventKind, Status
from egomem_ros.sensors.recording import Recording
from egomem_ros.settings import load_settings

NAMES = ["red", "green", "blue"]
CLOSURE = rigid((0.4, -0.3, 0), z=10)


@functools.cache
def detected():
    def found(ms):
        return rig.detections(ms, list(map(rig.box_of, rig.ball_masks(rig.view(ms)[0]))), NAMES)

    return rig.clean(3).but("/found", list(map(found, range(0, 3000, 100))))


def remember(folder, *streams, **values):
    """Replays each stream in a run of its own, into one memory. Returns the objects by label, and the events' kinds."""
    settings = load_settings(memory=folder / "memory.db", detections_topic="/found", crop_size=56, **values)
    events = set()
    for number, arrivals in enumerate(streams):
        bag = rig.write_bag(folder / f"bag{number}", arrivals)
        with Recording(bag, settings.sensors) as recording, Pipeline(settings) as pipeline:
            events |= {event.kind for frame in recording for event in pipeline.update(frame).events}
    with contextlib.closing(Finder(settings)) as finder:
        objects = finder.objects()
    assert sorted(match.label for match in objects) == sorted(NAMES)
    return sorted(objects, key=lambda match: NAMES.index(match.label)), events


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    objects, _ = remember(tmp_path_factory.mktemp("clean"), detected().arrivals())
    positions = np.array([match.position for match in objects])
    assert np.linalg.norm(positions - rig.BALLS, axis=1).max() < rig.RADIUS
    return positions


def assert_in_place(objects, events, expected):
    assert not events & {EventKind.MOVED, EventKind.MISSING, EventKind.MERGED}
    assert all(match.status == Status.PRESENT for match in objects)
    assert np.linalg.norm([match.position for match in objects] - expected, axis=1).max() < 0.03


def test_a_loop_closure(tmp_path, clean):
    take = detected().but("/tf", lambda ms: rig.localised(ms, CLOSURE @ ODOM if ms > 1600 else ODOM))
    assert_in_place(*remember(tmp_path, take.arrivals()), transform(CLOSURE, clean))


def test_a_looped_bag_keeps_the_memory_and_what_was_seen_last(tmp_path, clean):
    once = detected().arrivals()
    again = [(at + 4 * 10**9, *rest) for at, *rest in once if at < rig.START_NS + 1590 * rig.MS]
    objects, events = remember(tmp_path, once + again)
    assert_in_place(objects, events, clean)
    assert {(match.last_seen_ns - rig.START_NS) // rig.MS for match in objects} == {1500}


def test_a_restart_with_a_new_origin_under_the_same_name(tmp_path, clean):
    origin = rigid((2, 1, 0), z=70)
    moved = detected().but("/tf", lambda ms: rig.localised(ms, origin @ ODOM))
    objects, events = remember(tmp_path, detected().arrivals(), moved.arrivals())
    assert EventKind.UNVERIFIED in events
    assert_in_place(objects, events, transform(origin, clean))


def test_map_id_says_that_the_origin_holds(tmp_path, clean):
    objects, events = remember(tmp_path, detected().arrivals(), detected().arrivals(), map_id="lab")
    assert EventKind.UNVERIFIED not in events
    assert_in_place(objects, events, clean)


def test_an_object_that_loses_its_depth_is_still_seen_and_never_missing(tmp_path, clean):
    def glass(ms, z):
        return rig.image(ms, np.where(rig.ball_masks(rig.view(ms)[0])[2] & (ms > 1000), np.nan, z), "32FC1")

    objects, events = remember(tmp_path, detected().with_depth(glass).arrivals())
    assert_in_place(objects, events, clean)
    assert objects[2].last_seen_ns == rig.START_NS + 2900 * rig.MS
