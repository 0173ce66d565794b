"""What leaves perception when someone steps into the demo's room."""

from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data

from egomem_ros.perception.perceiver import Perceiver
from egomem_ros.sensors.images import decode_image
from egomem_ros.sensors.recording import Recording
from egomem_ros.settings import load_settings

ARRIVAL, SIZE = 8, (205, 240)  # a frame's number; the portrait's pixels, in the image's top left corner


@pytest.fixture(scope="module")
def frames():
    photo = cv2.imread(str(get_sample_data("grace_hopper.jpg", asfileobj=False)))
    portrait = cv2.resize(cv2.cvtColor(photo, cv2.COLOR_BGR2RGB), SIZE, interpolation=cv2.INTER_AREA)

    def visited(frame):
        colour, depth = frame.colour.copy(), frame.depth.copy()
        colour[: SIZE[1], : SIZE[0]], depth[: SIZE[1], : SIZE[0]] = portrait, 1.0
        return replace(frame, colour=colour, original=colour, depth=depth)

    with Recording(Path(__file__).parents[2] / "demo" / "bag", load_settings().sensors) as recording:
        return [visited(frame) if n >= ARRIVAL else frame for n, frame in enumerate(islice(recording, 30))]


def percepts(frames, **settings):
    with closing(Perceiver(load_settings(**settings).perception)) as perceiver:
        return [perceiver.update(frame) for frame in frames][ARRIVAL:]


def face_detail(picture):
    face = cv2.resize(picture, (160, 120), interpolation=cv2.INTER_AREA)[13:33, 17:36]
    return np.abs(cv2.Laplacian(face, cv2.CV_32F)).mean()


def test_a_face_is_blurred_in_every_picture_from_its_first_frame_on(frames):
    sent = percepts(frames)
    pictures = [decode_image(each.picture) for each in sent if each.picture]
    thumbnails = [each.thumbnail.colour for each in sent if each.thumbnail]
    assert len(pictures) >= 2 and len(thumbnails) >= 4
    assert max(map(face_detail, [*pictures, *thumbnails])) < 0.25 * face_detail(frames[-1].colour)


def test_a_face_is_blurred_in_every_frame_of_a_video(frames):
    with closing(Perceiver(load_settings().perception)) as perceiver:
        shown = [perceiver.update(frame) and perceiver.blurred(frame) for frame in frames][ARRIVAL:]
    assert max(map(face_detail, shown)) < 0.25 * face_detail(frames[-1].colour)


def test_with_crops_only_no_whole_frame_leaves(frames):
    sent = percepts(frames, crops_only=True)
    assert any(each.observations for each in sent)
    assert [each.picture for each in sent if each.picture] == []
    assert {int(np.ptp(each.thumbnail.colour)) for each in sent if each.thumbnail} == {0}
