from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from tabletop import RED, shoot

from egomem_ros.geometry import Intrinsics
from egomem_ros.networks.crops import square_around
from egomem_ros.perception.perceiver import Perceiver
from egomem_ros.perception.surroundings import surroundings
from egomem_ros.records import Instance
from egomem_ros.sensors.cameras.models import Camera, Canvas
from egomem_ros.sensors.images import decode_image
from egomem_ros.settings import load_settings

FULL = np.clip(
    128 + 300 * cv2.GaussianBlur(np.random.default_rng(0).normal(size=(480, 720)), (0, 0), 1.5), 0, 255
).astype(np.uint8)[..., None] * np.ones(3, np.uint8)


def scaled_down(turns):
    """Returns a frame at a third of the camera's size, and the camera's image turned as the frame is."""
    canvas = Canvas(Camera(Intrinsics(240, 160, 200, 200, 119.5, 79.5)), (720, 480), turns)
    small = cv2.resize(FULL, (240, 160), interpolation=cv2.INTER_AREA)
    fields = {"colour": canvas.turn(small), "intrinsics": canvas.intrinsics, "to_original": canvas.to_original}
    frame = replace(shoot(0, [RED]), original=small, original_size=(720, 480), full_image=lambda: FULL, **fields)
    return frame, canvas.turn(FULL)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("box", [(60, 70, 100, 90), (0, 0, 40, 20)], ids=["inside", "in a corner"])
def test_they_are_upright_and_at_the_cameras_own_resolution(turns, box):
    frame, upright = scaled_down(turns)
    square = decode_image(surroundings([Instance(box, None, 1)], frame, frame.colour)[0])
    expected = square_around(upright, np.multiply(box, 3))[0]
    assert square.shape == expected.shape == (156, 156, 3)
    assert np.median(np.abs(square.astype(int) - expected)) <= 2


def test_what_is_blurred_in_the_working_image_gains_no_detail():
    frame, _ = scaled_down(0)
    blurred = frame.colour.copy()
    blurred[:, :80] = 90, 100, 110
    square = decode_image(surroundings([Instance((60, 70, 100, 90), None, 1)], frame, blurred)[0])
    assert square[:, :70].std(axis=(0, 1)).max() < 1 and square[:, 90:].std() > 40


@pytest.mark.parametrize("crops_only", [False, True])
def test_a_view_has_them_unless_only_crops_may_leave(crops_only):
    settings = load_settings(discoverer="topic", crops_only=crops_only).perception
    with closing(Perceiver(settings)) as perceiver:
        views = [each.view for n in range(5) for each in perceiver.update(shoot(n, [RED])).observations if each.view]
    assert {bool(view.surroundings) for view in views} == {not crops_only}
