"""Photo search on snapshots of real things, each on changing backgrounds."""

import cv2
import pytest
from memory.diary import Diary
from memory.test_photo_search import first

from egomem_ros.memory.finder import Finder
from egomem_ros.networks.descriptors import Describer
from egomem_ros.retrieval.isolation import Isolator
from egomem_ros.sensors.images import read_photo

KNOWN = "duck_toy", "can", "colorful_sneaker", "grey_sloth_plushie", "berry_bowl"
UNSEEN = "teapot", "pink_sunglasses", "rc_car"


def photo(data, name, number):
    return read_photo((data / "photos" / name / f"{number:02d}.jpg").read_bytes())


@pytest.fixture(scope="module")
def finder(data, tmp_path_factory):
    """Has seen each known thing in two photos."""
    with Diary(tmp_path_factory.mktemp("home") / "memory.db") as diary:
        isolator, describer = Isolator(diary.settings.perception), Describer(diary.settings.perception)
        for object_id, name in enumerate(KNOWN, 1):
            for number in (1, 2):
                (view,) = describer.views(isolator.cut_out(photo(data, name, number))[:1], 1.0)
                diary.show({object_id: (object_id, 0, 0)}, 5, views={object_id: view})
    with Finder(diary.settings) as finder:
        yield finder


def test_real_things_are_found_on_another_background_and_others_are_not_seen(data, finder):
    assert [first(finder, photo(data, name, 3)) for name in (*KNOWN, *UNSEEN)] == [1, 2, 3, 4, 5, None, None, None]


def test_a_grey_photo_finds_its_thing(data, finder):
    greys = (cv2.cvtColor(photo(data, name, 3), cv2.COLOR_RGB2GRAY) for name in (*KNOWN, *UNSEEN))
    answers = [first(finder, cv2.imencode(".jpg", grey)[1].tobytes()) for grey in greys]
    assert answers == [1, 2, 3, 4, 5, None, None, None]
