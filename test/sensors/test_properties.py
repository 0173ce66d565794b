"""Seeded property tests of our parsers, of pairing and of the pose tree."""

import contextlib
import struct

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation, Slerp
from sensors import rig
from sensors.checks import assembler_for, jittered, ms_of, streamed

from egomem_ros.geometry import Intrinsics, invert
from egomem_ros.sensors.cameras.decoding import decode_depth
from egomem_ros.sensors.cameras.models import Camera, Canvas
from egomem_ros.sensors.cameras.rvl import decode_rvl
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.poses.tree import NoTransformError, PoseTree
from egomem_ros.sensors.sync.pairing import MAX_WAITING
from egomem_ros.sensors.sync.timeline import Timeline

shapes = st.tuples(st.integers(1, 12), st.integers(1, 12))
depths = arrays(np.uint16, shapes, elements=st.just(0) | st.integers(0, 65535))
angles = st.floats(-180, 180)
poses = st.builds(rig.rigid, st.tuples(*[st.floats(-5, 5)] * 3), x=angles, y=angles, z=angles)


@given(depths)
def test_rvl_is_lossless(values):
    assert (decode_rvl(np.frombuffer(rig.rvl(values)[8:], np.uint8), values.size) == values.ravel()).all()


@given(arrays(np.float32, shapes, elements=st.floats(0.25, 9, width=32)), st.sampled_from(["png", "rvl"]))
def test_inverse_quantisation_is_right_to_one_step(metres, codec):
    decoded = decode_depth(rig.compressed_depth(0, metres, "32FC1", codec))
    assert (np.abs(decoded - metres) <= metres**2 / 10_000 + 1e-5).all()


@settings(max_examples=300)
@given(depths, st.sampled_from(["16UC1", "32FC1"]), st.sampled_from(["png", "rvl"]), st.data())
def test_damaged_depth_gives_sane_metres_or_our_error(values, encoding, codec, data):
    body = bytearray(
        struct.pack("<iff", 0, 10100, -1009) + (rig.rvl(values) if codec == "rvl" else rig.file_of(values))
    )
    at = data.draw(st.integers(0, len(body)))
    body[at : at + data.draw(st.integers(0, 40))] = data.draw(st.binary(max_size=8))
    with contextlib.suppress(SensorError):
        metres = decode_depth(rig.compressed(0, f"{encoding}; compressedDepth {codec}", bytes(body)))
        assert metres.dtype == np.float32 and np.isfinite(metres).all() and (metres >= 0).all()


@example([1, 1, 1, 184, 184, 187, 14, 70], 648)
@given(st.lists(st.integers(1, 300), min_size=1, max_size=20), st.integers(0, 2000))
def test_a_certain_pairing_is_never_revised(gaps, ms):
    timeline, answers = Timeline(10**10, 99), []
    for stamp in np.cumsum(gaps).tolist():
        timeline.add(stamp * rig.MS, stamp)
        answers.append(timeline.nearest(ms * rig.MS, 75 * rig.MS))
    settled = [value for value, certain in answers if certain]
    assert len(set(settled)) <= 1 and all(value is None or abs(value - ms) <= 75 for value, _ in answers)


TINY = Intrinsics(8, 6, 8.0, 8.0, 3.5, 2.5)


def tiny_take(colour_stamps, depth_stamps):
    """A still camera whose depth, in millimetres, is 1000 more than its stamp."""
    topics = {
        "/tf": [rig.tf(ms, ("map", rig.EYE, rig.OPTICAL)) for ms in range(-50, max(colour_stamps) + 200, 50)],
        rig.COLOUR: [rig.image(ms, np.zeros((6, 8), np.uint8), "mono8") for ms in colour_stamps],
        rig.DEPTH: [rig.image(ms, np.full((6, 8), 1000 + ms, np.uint16), "16UC1") for ms in depth_stamps],
        rig.COLOUR_INFO: [rig.info(0, TINY)],
    }
    return rig.Take(topics, {})


def pairs(frames):
    return {ms_of(frame): None if frame.depth is None else round(frame.depth[0, 0] * 1000) - 1000 for frame in frames}


@settings(max_examples=40)
@given(st.integers(30, 200), st.integers(30, 250), st.integers(0, 100), st.integers(0, 99))
def test_each_image_gets_its_nearest_depth_however_they_arrive(colour_ms, depth_ms, offset_ms, seed):
    colours, depth_stamps = range(0, 1000, colour_ms), range(offset_ms, 1300, depth_ms)
    take = tiny_take(colours, depth_stamps)
    paired = pairs(streamed(take, jittered(take, seed, most_ms=300))[0])
    assert list(paired) == list(colours) and paired == pairs(streamed(take)[0])
    for ms, depth in paired.items():
        nearest = min(abs(ms - stamp) for stamp in depth_stamps)
        assert depth is None if nearest > 75 else abs(depth - ms) == nearest


def test_a_frame_is_released_by_the_last_message_that_it_needs():
    take = tiny_take(range(0, 1000, 100), range(0, 1000, 100)).but("/tf", delay=40)
    assembler, released = assembler_for(take), {}
    for received_ns, topic, message in take.arrivals():
        assembler.add(topic, message)
        if frame := assembler.next_frame():
            released[ms_of(frame)] = (received_ns - frame.stamp_ns) // rig.MS
    assert released == dict.fromkeys(range(0, 1000, 100), 40)


def test_queues_are_bounded():
    take = tiny_take(range(1000), [0])
    assembler = assembler_for(take, max_wait=10)
    for _, topic, message in take.arrivals():
        assembler.add(topic, message)
    assembler.flush()
    assert assembler.status().dropped == {"overload": 1000 - MAX_WAITING}


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 99), poses), min_size=1, max_size=8), st.data())
def test_lookups_agree_with_the_poses_that_built_the_tree(frames, data):
    tree, in_root = PoseTree(), [np.eye(4)]
    for child, (pick, pose) in enumerate(frames, 1):
        tree.add(rig.tf(0, (f"f{pick % child}", f"f{child}", invert(in_root[pick % child]) @ pose)), static=child % 2)
        in_root.append(pose)
    a, b = (data.draw(st.integers(0, len(frames))) for _ in range(2))
    assert tree.lookup(f"f{a}", f"f{b}", rig.START_NS) == pytest.approx(invert(in_root[a]) @ in_root[b], abs=1e-6)


@settings(max_examples=50)
@given(poses, st.floats(-170, 170), st.integers(0, 100), st.booleans())
def test_interpolation_is_slerp(a, turn, ms, backwards):
    b, tree = a @ rig.rigid((0.1, 0.2, 0), y=turn), PoseTree()
    for stamp, pose in sorted({0: a, 100: b}.items(), reverse=backwards):
        tree.add(rig.tf(stamp, ("map", "head", pose)))
    between = tree.lookup("map", "head", rig.START_NS + ms * rig.MS)
    arc = Slerp([0, 100], Rotation.from_matrix([a[:3, :3], b[:3, :3]]))
    assert between[:3, :3] == pytest.approx(arc(ms).as_matrix(), abs=1e-6)
    assert between[:3, 3] == pytest.approx(a[:3, 3] + (b - a)[:3, 3] * ms / 100)
    for outside in (-1, 101):
        with pytest.raises(NoTransformError):
            tree.lookup("map", "head", rig.START_NS + outside * rig.MS)


@given(st.lists(st.tuples(*[st.sampled_from("abcd")] * 2)))
def test_no_sequence_of_links_makes_a_cycle(links):
    tree = PoseTree()
    for parent, child in links:
        tree.add(rig.tf(0, (parent, child, np.eye(4))))
    assert all(len(tree.ancestry(frame)) <= 4 for frame in "abcd")


@given(st.integers(0, 3), st.integers(0, 150), st.integers(0, 150), st.integers(1, 40))
def test_boxes_return_from_the_cameras_own_pixels(turns, x, y, side):
    canvas, box = Canvas(Camera(rig.CAMERA), (1024, 768), turns), np.array([[x, y, x + side, y + side]])
    assert canvas.from_original(canvas.to_original(box)) == pytest.approx(box)
