"""A camera on which nothing happens costs little, and misses nothing when something does."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from tabletop import BLUE, RED, looking_down, shoot

from egomem_ros.perception.perceiver import Perceiver
from egomem_ros.sensors.cameras.stillness import Stillness
from egomem_ros.settings import load_settings

NOISE = np.random.default_rng(0).normal(0, 4, (5, 240, 320, 3))


def noisy(colour, number):
    return np.uint8((colour + NOISE[number % len(NOISE)]).clip(0, 255))


def watch(*acts):
    """Returns the percepts of a parked 10 Hz camera. Each act is a number of frames, and their tiles."""
    frames, stillness, percepts = [], Stillness(), []
    for count, tiles in acts:
        frames += [shoot(0, tiles)] * count
    with closing(Perceiver(load_settings(discoverer="topic").perception)) as perceiver:
        for number, frame in enumerate(frames):
            colour, stamp_ns = noisy(frame.colour, number), frame.stamp_ns + number * 10**8
            still = stillness.update(colour, frame.pose)
            percepts.append(perceiver.update(replace(frame, colour=colour, stamp_ns=stamp_ns, still=still)))
    return percepts


@pytest.mark.parametrize("light", [1, 0.25])
def test_noise_is_no_change_and_a_thin_thing_is_one(light):
    table, stillness = shoot(0, []).colour, Stillness()
    pen = table.copy()
    pen[100:103, 100:130] -= 60
    images = [np.uint8(noisy(image, n) * light) for n, image in enumerate([table, table, table, pen, pen])]
    assert [stillness.update(image, None) for image in images] == [False, True, True, False, True]


def test_a_slow_change_adds_up():
    table, stillness = shoot(0, []).colour, Stillness()
    assert sum(not stillness.update(table + n, None) for n in range(40)) == 3


def test_a_camera_that_moves_before_a_blank_wall_is_not_still():
    wall, stillness = np.full((240, 320, 3), 128, np.uint8), Stillness()
    assert [stillness.update(wall, looking_down(x)) for x in (0, 0.001, 0.02)] == [False, True, False]


def test_a_still_image_is_reported_in_every_frame_and_seldom_searched():
    percepts = watch((600, [RED, BLUE]))
    assert {tuple(each.tracklet for each in percept.observations) for percept in percepts[5:]} <= {(0, 1), (1, 0)}
    assert sum(percept.searched for percept in percepts) <= 8
    assert 30 <= sum(percept.thumbnail is not None for percept in percepts[300:]) <= 45


def test_a_change_after_a_long_stillness_is_seen_at_once():
    percepts = watch((305, [RED]), (10, [BLUE]))
    assert [each.tracklet for each in percepts[304].observations] == [0]
    assert not percepts[305].observations
    assert percepts[309].observations[0].position == pytest.approx(BLUE.centre, abs=0.01)


def test_a_thing_that_is_taken_after_a_long_stillness_keeps_its_tracklet():
    lifts = [(1, [replace(RED, centre=(-0.1 + 0.025 * n, 0, 0.1 + 0.012 * n))]) for n in range(1, 12)]
    percepts = watch((305, [RED]), *lifts)
    assert [[each.tracklet for each in percept.observations] for percept in percepts[300:]] == [[0]] * 16
