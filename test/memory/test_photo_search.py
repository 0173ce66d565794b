import io
import json
import sqlite3

import cv2
import numpy as np
import pytest
from memory.diary import Diary
from PIL import Image

from egomem_ros.cli.main import main
from egomem_ros.lab.retrieval.filling import fill
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.networks.descriptors import Describer
from egomem_ros.queries import Code, Query
from egomem_ros.retrieval.isolation import Isolator
from egomem_ros.sensors.images import read_photo
from egomem_ros.settings import load_settings
from egomem_ros.store.errors import StoreError

KNOWN = "duck_toy", "can", "colorful_sneaker", "grey_sloth_plushie", "berry_bowl"
UNSEEN = "teapot", "pink_sunglasses", "rc_car"


def photo(data, name, number):
    return (data / "photos" / name / f"{number:02d}.jpg").read_bytes()


@pytest.fixture(scope="module")
def models():
    perception = load_settings().perception
    return Isolator(perception), Describer(perception)


@pytest.fixture(scope="module")
def home(data, models, tmp_path_factory):
    """Has seen real things in two photos each."""
    with Diary(tmp_path_factory.mktemp("home") / "memory.db") as diary:
        for object_id, name in enumerate(KNOWN, 1):
            for number in (1, 2):
                cutout = models[0].cut_out(read_photo(photo(data, name, number)))[0]
                diary.show({object_id: (object_id, 0, 0)}, 5, views={object_id: models[1].views([cutout], 1.0)[0]})
    return diary.settings.memory.path


@pytest.fixture(scope="module")
def finder(home):
    with Finder(load_settings(memory=str(home))) as finder:
        yield finder


def first(finder, image, **narrowing):
    return next((match.object_id for match in finder.find(Query(image=image, **narrowing)).matches), None)


def test_real_things_are_found_on_another_background_and_most_others_are_not_seen(data, finder):
    assert [first(finder, photo(data, name, 3)) for name in KNOWN] == [1, 2, 3, 4, 5]
    assert [first(finder, photo(data, name, 3)) for name in UNSEEN].count(None) >= 2  # refusal is a matter of odds


def test_a_place_narrows_a_photo_query(data, finder):
    assert [first(finder, photo(data, "can", 3), near=np.array([x, 0, 0]), radius=0.5) for x in (2, 4)] == [2, None]


@pytest.mark.parametrize("form", ["turned", "small in the middle", "alpha", "webp"])
def test_a_photo_as_people_make_it_gives_the_same_answer(data, finder, form):
    image, file = Image.open(io.BytesIO(photo(data, "duck_toy", 1))), io.BytesIO()
    if form == "turned":
        (exif := Image.Exif())[0x0112] = 6
        image.rotate(90, expand=True).save(file, "JPEG", exif=exif)
    elif form == "small in the middle":
        wide = cv2.copyMakeBorder(np.asarray(image), 900, 900, 1400, 1400, cv2.BORDER_REPLICATE)
        Image.fromarray(wide).save(file, "JPEG")
    else:
        image.convert("RGBA").save(file, "PNG" if form == "alpha" else "WEBP")
    assert first(finder, file.getvalue()) == 1


def test_a_grey_photo_finds_its_thing(data, finder):
    greys = {name: read_photo(photo(data, name, 3)) for name in (*KNOWN, *UNSEEN)}
    answers = [
        first(finder, cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))[1].tobytes())
        for rgb in greys.values()
    ]
    assert sum(answer == object_id for object_id, answer in enumerate(answers[: len(KNOWN)], 1)) >= 4
    assert answers[len(KNOWN) :].count(None) >= 2


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3), (300, 300)])
def test_a_blank_photo_of_any_shape_is_not_seen(finder, shape):
    assert finder.find(Query(image=np.full((*shape, 3), 128, np.uint8))).code is Code.NOT_SEEN


@pytest.mark.parametrize("retrieval", ["cosine", "siamese"])
def test_the_papers_ways_of_matching(data, home, retrieval):
    with Finder(load_settings(memory=str(home), retrieval=retrieval)) as finder:
        assert first(finder, photo(data, "duck_toy", 3)) == 1


def test_the_command_answers_each_photo_even_after_a_bad_one(data, home, capsys):
    images = ["absent.jpg", str(data / "photos/can/03.jpg"), str(data / "photos/teapot/03.jpg")]
    assert main(["find", "--memory", str(home), "--json", "--image", *images]) == 1
    answers = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(each["query"], each["code"]) for each in answers] == list(zip(images, ["bad_query", "found", "not_seen"]))


def test_a_reader_finds_what_is_written_later_among_many(data, models, path):
    settings, duck = load_settings(memory=str(path)), photo(data, "duck_toy", 1)
    fill(settings, 300, views=1)
    with Diary(path) as diary, Finder(settings) as finder:
        assert first(finder, duck) is None
        diary.show({301: None}, views={301: models[1].views(models[0].cut_out(read_photo(duck)), 1.0)[0]})
        diary.memory.flush()
        assert first(finder, duck) == 301


def test_a_memory_of_another_descriptor_is_refused_or_described_anew(data, home, path):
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
        assert first(finder, photo(data, "can", 3)) == 2
