"""Runs a take as a bag and as live topics, and holds the frames against the clean ones."""

import copy
import functools
import importlib.util
import tempfile
from pathlib import Path

import numpy as np
import pytest
from sensors import rig

from egomem_ros.geometry import transform
from egomem_ros.sensors.assembler import Assembler
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.files.serialisation import typestore
from egomem_ros.sensors.messages import PICTURES, encoding_of
from egomem_ros.sensors.recording import Recording
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.topics import Topic, choose_inputs


def read(path, **settings):
    with Recording(path, SensorSettings(**settings)) as recording:
        return list(recording)


def replayed(arrivals, **settings):
    with tempfile.TemporaryDirectory() as folder:
        return read(rig.write_bag(Path(folder, "bag"), arrivals), **settings)


def refused(take, message, **settings):
    """Returns the frames that a bag gives before it is refused."""
    frames = []
    with tempfile.TemporaryDirectory() as folder, pytest.raises(SensorError, match=message):
        bag = rig.write_bag(Path(folder, "bag"), take.arrivals())
        with Recording(bag, SensorSettings(**settings)) as recording:
            frames.extend(recording)
    return frames


def standing(frames):
    """Returns the frames whose poses were not disowned later."""
    assert all(frame.pose is None for frame in frames if frame.disowned)
    disowned = {frame.pose_epoch for frame in frames if frame.disowned}
    return [frame for frame in frames if frame.pose is not None and frame.pose_epoch not in disowned]


def as_received(message):
    """Returns what rclpy would hand to a callback, where ROS is installed."""
    package, _, name = message.__msgtype__.split("/")
    if not (importlib.util.find_spec("rclpy") and importlib.util.find_spec(package)):
        return message
    from rclpy.serialization import deserialize_message

    kind = getattr(importlib.import_module(f"{package}.msg"), name)
    return deserialize_message(bytes(typestore().serialize_cdr(message, message.__msgtype__)), kind)


def restamped(take, stamp_at):
    """The camera's messages arrive when they did, with other stamps."""
    camera = rig.COLOUR, rig.COLOUR_INFO, rig.DEPTH, rig.DEPTH_INFO
    arrivals = [(at, topic, copy.copy(message)) for at, topic, message in take.arrivals()]
    for message in (message for _, topic, message in arrivals if topic in camera):
        message.header = rig.header(stamp_at(rig.ms_of(message)), message.header.frame_id)
    return rig.Delivery(take.topics, arrivals)


def assembler_for(take, **settings):
    firsts = {name: messages[0] for name, messages in take.topics.items()}
    topics = [
        Topic(name, first.__msgtype__, encoding_of(first) if first.__msgtype__ in PICTURES else "")
        for name, first in firsts.items()
    ]
    return Assembler(SensorSettings(**settings), choose_inputs(topics, SensorSettings(**settings)))


def streamed(take, arrivals=None, **settings):
    """Returns the frames and the status of an assembler that is fed one message at a time."""
    assembler = assembler_for(take, **settings)
    wanted = ((topic, message) for _, topic, message in arrivals or take.arrivals() if topic in assembler.inputs.roles)
    return list(assembler.frames((topic, as_received(message)) for topic, message in wanted)), assembler.status()


def jittered(take, seed=0, most_ms=150):
    """Each topic is late by an amount of its own, which varies; its messages stay in order."""
    rng, latest, arrivals = np.random.default_rng(seed), {}, []
    lateness = {topic: rng.integers(most_ms) for topic in take.topics}
    for received_ns, topic, message in take.arrivals():
        latest[topic] = max(latest.get(topic, 0), received_ns + (lateness[topic] + rng.integers(most_ms)) * rig.MS)
        arrivals.append((latest[topic], topic, message))
    return sorted(arrivals, key=lambda item: item[0])


def both_ways(take, **settings):
    """Returns the frames of a bag, having checked that live topics give the very same."""
    frames = replayed(take.arrivals(), **settings)
    live, _ = streamed(take, jittered(take), **settings)
    assert [frame.stamp_ns for frame in live] == [frame.stamp_ns for frame in frames]
    for ours, theirs in zip(frames, live):
        assert ours.world_frame == theirs.world_frame
        assert all(np.array_equal(getattr(ours, part), getattr(theirs, part)) for part in ("colour", "depth", "pose"))
    return frames


def ms_of(frame):
    return (frame.stamp_ns - rig.START_NS) // rig.MS


@functools.cache
def clean_positions():
    """The middle of each ball's visible side, over the clean take."""
    seen = [rig.ball_positions(frame) for frame in streamed(rig.clean())[0]]
    return np.array([np.mean([each[ball] for each in seen if ball in each], axis=0) for ball in range(3)])


def assert_clean(frames, least=15, world=None):
    """Each of at least `least` frames must put every ball that it shows within 3 cm of the clean result."""
    expected = clean_positions() if world is None else transform(world, clean_positions())
    seen = [rig.ball_positions(frame) for frame in frames if frame.pose is not None and frame.depth is not None]
    assert sum(len(each) >= 2 for each in seen) >= least
    assert {ball for each in seen for ball in each} == {0, 1, 2}
    assert max(np.linalg.norm(place - expected[ball]) for each in seen for ball, place in each.items()) < 0.03
