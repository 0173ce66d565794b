"""Records come out of a real serialization as they went in."""

import dataclasses

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message

from egomem_ros import msg, records
from egomem_ros.geometry import Intrinsics
from egomem_ros.nodes.messages import percepts
from egomem_ros.nodes.messages import updates as codec
from egomem_ros.store.viewpoints import coarse

seeds = st.integers(0, 2**32)


def sent(message):
    return deserialize_message(serialize_message(message), type(message))


def same(a, b):
    if dataclasses.is_dataclass(a):
        return all(same(getattr(a, item.name), getattr(b, item.name)) for item in dataclasses.fields(a))
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, np.ndarray):
        return isinstance(b, np.ndarray) and a.dtype == b.dtype and np.array_equal(a, b)
    return a == b


def whole(kind, /, **values):
    """Fails when a record gains a field that these tests, and so perhaps the messages, lack."""
    assert values.keys() == {item.name for item in dataclasses.fields(kind)}
    return kind(**values)


class Maker:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def maybe(self, value):
        return value if self.rng.random() < 0.6 else None

    def some(self, make, most=5):
        return tuple(make() for _ in range(self.rng.integers(most + 1)))

    def flag(self):
        return self.rng.random() < 0.5

    def place(self):
        return self.maybe(self.rng.normal(size=3).round(4))

    def descriptor(self):
        sizes = {"feature": 16, "colour": 9, "reid": 5}
        return whole(records.Descriptor, **{name: self.rng.random(size, "f") for name, size in sizes.items()})

    def correction(self):
        stamps = 1_700_000_000_123_456_789 + np.arange(3)
        return self.maybe(whole(records.Correction, stamps_ns=stamps, transforms=self.rng.random((3, 4, 4))))

    def observation(self):
        files = {name: self.rng.bytes(self.rng.integers(40)) for name in ("crop", "mask")}
        return whole(
            records.Observation,
            tracklet=self.rng.integers(1 << 40),
            box=tuple(self.rng.random(4, "f") * 640),
            score=self.rng.random(dtype="f"),
            pixels=self.rng.integers(9999),
            position=self.place(),
            extent=self.place(),
            truncated=np.bool_(self.flag()),
            bearing=self.place(),
            discovered=self.flag(),
            held=self.flag(),
            view=self.maybe(
                whole(
                    records.View,
                    descriptor=self.descriptor(),
                    sharpness=self.rng.random(),
                    repeated=self.flag(),
                    surroundings=b"around" * self.flag(),
                    **files,
                )
            ),
            label=str(self.rng.choice(["", "mug", "Tässchen"])),
            surface=self.maybe(self.rng.random((self.rng.integers(4), 3))),
        )

    def percept(self):
        pictures = {
            "colour": self.rng.integers(0, 255, (3, 4, 3), "B"),
            "depth": self.maybe(self.rng.random((3, 4), "f")),
        }
        return whole(
            records.Percept,
            stamp_ns=1_700_000_000_123_456_789,
            camera="optical",
            stream_id=self.rng.integers(1 << 31),
            pose_epoch=3,
            disowned=self.flag(),
            jump=self.maybe(self.rng.random((4, 4))),
            image_size=(1920, 1440),
            pose=self.maybe(self.rng.random((4, 4))),
            world_frame="map",
            observations=self.some(self.observation),
            searched=self.flag(),
            thumbnail=self.maybe(whole(records.Thumbnail, intrinsics=Intrinsics(4, 3, 1.5, 2.5, 3.5, 4.5), **pictures)),
            picture=self.maybe(b"\xff\xd8"),
            epoch=2,
            described_by="a model",
            projection=self.maybe(self.rng.random((3, 3))),
            correction=self.correction(),
        )

    def sighting(self):
        place = {"position": self.place(), "extent": self.place()}
        return whole(
            records.Sighting, object_id=self.rng.integers(1, 99), stay_id=5, observation=self.observation(), **place
        )

    def event(self):
        kind = list(records.EventKind)[self.rng.integers(len(records.EventKind))]
        return whole(
            records.Event,
            kind=kind,
            stamp_ns=10**18 + 1,
            object_id=3,
            position=self.place(),
            merged_id=7,
            parted_id=8,
            stay_id=9,
        )

    def stay(self):
        return whole(
            records.StayState,
            **{name: self.rng.integers(1, 9999) for name in ("stay_id", "object_id", "session_id", "folded_into")},
            **{name: self.place() for name in ("position", "extent", "size")},
            **{name: records.Link(self.rng.integers(99), self.rng.random()) for name in ("link", "runner_up")},
            stamp_ns=10**18 + 1,
            presence=self.rng.normal(),
            carried=self.flag(),
            edition=int(self.rng.integers(9)),
            fixed=self.flag(),
            ignored=self.flag(),
            surface=self.maybe(self.rng.random((4, 6))),
            spans=self.maybe(self.rng.random((3, 2))),
        )

    def session(self):
        return whole(records.Session, session_id=4, map_number=2, map_id="home", frame_id="map")

    def remembered(self):
        return whole(
            records.RememberedStay,
            state=self.stay(),
            descriptor=self.maybe(self.descriptor()),
            views=3,
            name="mug",
        )


@given(seeds)
def test_a_percept_arrives_unchanged(seed):
    percept = Maker(seed).percept()
    assert same(percept, percepts.read_percept(sent(percepts.percept_message(percept))))


@given(seeds)
def test_an_update_arrives_with_all_that_the_memory_reads(seed):
    make = Maker(seed)
    unreported = (dataclasses.replace(make.observation(), view=None, surface=None),)
    percept = dataclasses.replace(make.percept(), observations=unreported, correction=None)
    percept = dataclasses.replace(percept, thumbnail=percept.thumbnail and coarse(percept.thumbnail))
    update = whole(
        records.TrackUpdate,
        percept=percept,
        sightings=make.some(make.sighting),
        events=make.some(make.event),
        stays=make.some(make.stay),
        revisions=make.some(lambda: whole(records.Revision, session_ids=(1, 2), correction=make.correction())),
        sessions=make.some(make.session),
    )
    arrived = codec.read_update(sent(codec.update_message(update, msg.Envelope())))
    assert same(update, arrived)


@settings(max_examples=10)
@given(seeds)
def test_a_notice_arrives_unchanged(seed):
    make = Maker(seed)
    notice = whole(
        records.Notice,
        forgotten=(3,),
        evicted=(4, 5),
        names={7: "Tässchen", 8: ""},
        stays=make.some(make.stay),
        first_stays={4: 2},
        woken=records.Recollection((make.remembered(),), {9: 3}) if seed % 2 else None,
        woken_ns=seed,
    )
    assert same(notice, codec.read_notice(sent(codec.notice_message(notice))))


@settings(max_examples=10)
@given(seeds, st.sampled_from([0, 1, codec.PAGE, 2 * codec.PAGE + 1]))
def test_a_recollection_arrives_whole_in_pages(seed, count):
    make = Maker(seed)
    stays, sessions = tuple(make.remembered() for _ in range(count)), make.some(make.session)
    known = whole(
        records.Recollection, stays=stays, first_stays={4: 2}, sessions=sessions, next_object_id=77, next_stay_id=99
    )
    pages = [sent(codec.recall_page(known, page)) for page in range(codec.recall_page(known, 0).pages)]
    assert same(known, codec.read_recollection(pages))
