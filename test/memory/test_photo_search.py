"""Photo search in the memory of the demo recording, with the photos that come with it."""

import base64
import io
import json
import sqlite3
from pathlib import Path

import cv2
import numpy as np
import pytest
from mcp_client import call_tools
from memory.diary import Diary
from PIL import Image

from egomem_ros.cli.main import main
from egomem_ros.lab.retrieval.filling import fill
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.networks.descriptors import Describer
from egomem_ros.queries import Code, Query
from egomem_ros.replay import replay
from egomem_ros.retrieval.isolation import Isolator
from egomem_ros.sensors.images import read_photo
from egomem_ros.settings import load_settings
from egomem_ros.store.errors import StoreError

DEMO = Path(__file__).parents[2] / "demo"
SHOE, STRANGER = ((DEMO / name).read_bytes() for name in ("query.jpg", "stranger.jpg"))
PLACE = np.array(json.loads((DEMO / "truth.json").read_text())["position"])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    path = tmp_path_factory.mktemp("home") / "memory.db"
    replay(DEMO / "bag", load_settings(memory=str(path)))
    return path


@pytest.fixture(scope="module")
def finder(home):
    with Finder(load_settings(memory=str(home))) as finder:
        yield finder


@pytest.fixture(scope="module")
def shoe(finder):
    return finder.find(Query(near=PLACE, radius=0.1)).matches[0].object_id


def first(finder, image, **narrowing):
    return next((match.object_id for match in finder.find(Query(image=image, **narrowing)).matches), None)


def test_a_thing_is_found_on_another_background_and_a_stranger_is_not_seen(finder, shoe):
    assert [first(finder, photo) for photo in (SHOE, STRANGER)] == [shoe, None]


def test_a_place_narrows_a_photo_query(finder, shoe):
    assert [first(finder, SHOE, near=PLACE + np.array([0, 0, z]), radius=0.5) for z in (0, 2)] == [shoe, None]


@pytest.mark.parametrize("form", ["turned", "small in the middle", "alpha", "webp", "grey"])
def test_a_photo_as_people_make_it_gives_the_same_answer(finder, shoe, form):
    image, file = Image.open(io.BytesIO(SHOE)), io.BytesIO()
    if form == "turned":
        (exif := Image.Exif())[0x0112] = 6
        image.rotate(90, expand=True).save(file, "JPEG", exif=exif)
    elif form == "small in the middle":
        wide = cv2.copyMakeBorder(np.asarray(image), 900, 900, 1400, 1400, cv2.BORDER_REPLICATE)
        Image.fromarray(wide).save(file, "JPEG")
    elif form == "grey":
        image.convert("L").save(file, "JPEG")
    else:
        image.convert("RGBA").save(file, "PNG" if form == "alpha" else "WEBP")
    assert first(finder, file.getvalue()) == shoe


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3), (300, 300)])
def test_a_blank_photo_of_any_shape_is_not_seen(finder, shape):
    assert finder.find(Query(image=np.full((*shape, 3), 128, np.uint8))).code is Code.NOT_SEEN


@pytest.mark.parametrize("retrieval", ["cosine", "siamese"])
def test_the_papers_ways_of_matching(home, shoe, retrieval):
    with Finder(load_settings(memory=str(home), retrieval=retrieval)) as finder:
        assert first(finder, SHOE, threshold=0) == shoe


def test_the_command_answers_each_photo_even_after_a_bad_one(home, capsys):
    images = ["absent.jpg", str(DEMO / "query.jpg"), str(DEMO / "stranger.jpg")]
    assert main(["find", "--memory", str(home), "--json", "--image", *images]) == 1
    answers = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(each["query"], each["code"]) for each in answers] == list(zip(images, ["bad_query", "found", "not_seen"]))


def test_a_reader_finds_what_is_written_later_among_many(path):
    settings = load_settings(memory=str(path))
    (view,) = Describer(settings.perception).views(Isolator(settings.perception).cut_out(read_photo(SHOE))[:1], 1.0)
    fill(settings, 300, views=1)
    with Diary(path) as diary, Finder(settings) as finder:
        assert first(finder, SHOE) is None
        diary.show({301: None}, views={301: view})
        diary.memory.flush()
        assert first(finder, SHOE) == 301


def test_a_memory_of_another_descriptor_is_refused_or_described_anew(home, shoe, path):
    path.write_bytes(home.read_bytes())
    with sqlite3.connect(path) as db:
        db.execute("UPDATE about SET descriptor_model = 'other/model'")
        db.execute("UPDATE embeddings SET made_by = 'other/model', size = 768 WHERE name = 'feature'")
        db.execute("UPDATE views SET vector = zeroblob(length(vector) + 2 * 384)")
    db.close()
    with pytest.raises(StoreError, match=r"made with other/model .* set reembed"):
        Memory(load_settings(memory=str(path)))
    Memory(load_settings(memory=str(path), reembed=True)).close()
    with Finder(load_settings(memory=str(path))) as finder:
        assert first(finder, SHOE) == shoe


def test_an_agent_finds_lists_and_names_and_is_told_of_its_mistakes(home, shoe, path):
    path.write_bytes(home.read_bytes())
    good = [
        ("find_object", {"photo_path": str(DEMO / "query.jpg")}),
        ("find_object", {"photo_base64": base64.b64encode(STRANGER).decode()}),
        ("name_object", {"object_id": shoe, "name": "Oma's Schuh"}),
        ("find_object", {"text": "oma's schuh"}),
        ("list_objects", {"limit": 3}),
        ("list_changes", {"limit": 2}),
        ("picked_up", {"object_id": shoe}),
        ("put_down", {"object_id": shoe, "x": 1, "y": 2, "z": 0}),
        ("part_object", {"object_id": shoe}),
        ("ignore_object", {"object_id": shoe}),
    ]
    bad = {
        "give one of": ("find_object", {"text": "mug", "object_id": 1}),
        "no file": ("find_object", {"photo_path": "absent.jpg"}),
        "not an image": ("find_object", {"photo_path": str(DEMO / "truth.json")}),
        "not base64": ("find_object", {"photo_base64": "x"}),
        "neither seconds nor": ("list_changes", {"since": "teatime"}),
        "no object 999": ("name_object", {"object_id": 999, "name": "x"}),
        "different ids": ("merge_objects", {"object_id": shoe, "other_id": shoe}),
        "plain text": ("name_object", {"object_id": shoe, "name": "\x1b[2J"}),
    }
    tools, results = call_tools(["--memory", path], [*bad.values(), *good])
    assert tools[:4] == ["find_object", "list_objects", "list_changes", "name_object"]
    assert tools[4:] == ["merge_objects", "part_object", "ignore_object", "picked_up", "put_down"]
    assert [result.is_error for result in results] == [True] * len(bad) + [False] * len(good)
    texts = [result.content[0].text for result in results]
    assert all(cause in text and "\n" not in text for cause, text in zip(bad, texts))
    by_photo, stranger, _, by_name, listed, changes, *told = texts[len(bad) :]
    assert "To reach it, stand at (" in by_photo
    assert told[1::2] == [f"object {shoe} is at (1.00, 2.00, 0.00)", f"object {shoe} is ignored"]
    assert f". Object {shoe} is at (" in by_photo and by_name.startswith("Oma's Schuh is at counter height")
    assert (stranger, len(listed.splitlines()), max(map(len, texts)) < 600) == ("not seen", 5, True)
    assert f"Oma's Schuh (object {shoe}) moved from (" in changes
    picture = read_photo(base64.b64decode(results[len(bad)].content[1].data))
    assert (np.abs(picture.astype(int) - (255, 210, 31)).max(axis=2) < 60).sum() > 100  # the box
