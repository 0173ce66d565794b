"""The shipped map of people, the blurring, and the commands that train and measure it."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.cbook import get_sample_data
from safetensors.numpy import load_file

from egomem_ros.cli.main import main
from egomem_ros.lab.discovery.segments import PERSON
from egomem_ros.lab.people.scenes import Composer
from egomem_ros.networks.discovery import PEOPLE_WEIGHTS, OpenWorldDiscoverer
from egomem_ros.networks.people import PeopleFinder
from egomem_ros.networks.settings import NetworkSettings
from egomem_ros.perception.people import blur_people, blurred_mask, people_mask

FACE = np.array([170, 130, 360, 330])  # in the portrait


@pytest.fixture(scope="module")
def portrait():
    """A real photo that matplotlib ships, of 512x600 pixels."""
    return cv2.cvtColor(cv2.imread(str(get_sample_data("grace_hopper.jpg", asfileobj=False))), cv2.COLOR_BGR2RGB)


def detail(picture):
    return np.abs(cv2.Laplacian(picture, cv2.CV_32F)).mean()


@pytest.mark.parametrize("scale", [0.8, 0.3, 0.12])
def test_a_real_face_is_blurred_near_and_far(discoverer, portrait, tables, scale):
    picture = next(still for still in tables if not still.people.any()).colour.copy()
    small = cv2.resize(portrait, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    picture[: len(small), : small.shape[1]] = small
    blurred = blur_people(picture, discoverer.look(picture).people)
    x0, y0, x1, y1 = (FACE * scale).astype(int)
    assert detail(blurred[y0:y1, x0:x1]) < 0.15 * detail(picture[y0:y1, x0:x1])
    assert (blurred == picture)[:, small.shape[1] + 40 :].mean() > 0.99


def test_hands_are_marked_and_what_they_hold_is_not(discoverer, tables):
    marked = np.array([people_mask(discoverer.look(still.colour).people, (480, 640)) for still in tables])
    people, things = np.array([(still.people, still.instances > 0) for still in tables]).swapaxes(0, 1)
    touched = np.array([np.isin(s.instances, s.instances[np.roll(s.people, 2, 1)]) for s in tables]) & things
    assert people.sum() > 100_000 and touched.sum() > 10_000
    assert (marked & people).sum() / (marked | people).sum() > 0.8
    assert marked[touched].mean() < 0.1


def test_the_finder_alone_gives_the_discoverers_map(discoverer, portrait):
    exact = NetworkSettings(device="cpu", runtime="torch", precision="fp32")
    assert np.allclose(PeopleFinder(exact).find(portrait), OpenWorldDiscoverer(exact).look(portrait).people, atol=1e-3)
    # By default each may be rounded to int8, in its own way.
    alone = PeopleFinder(NetworkSettings(device="cpu")).find(portrait)
    assert np.mean((alone > 0.5) == (discoverer.look(portrait).people > 0.5)) > 0.99


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 200), st.integers(1, 200))
def test_blurring_covers_people_and_spares_the_rest(seed, height, width):
    rng = np.random.default_rng(seed)
    people = cv2.resize(rng.random((4, 5), np.float32) ** 6, (128, 96))
    picture, keep = rng.integers(0, 256, (height, width, 3), np.uint8), rng.random((height, width)) < 0.5
    original, blurred = picture.copy(), blurred_mask(people, picture.shape, keep)
    result, marked = blur_people(picture, people, keep), people_mask(people, picture.shape)
    assert blurred[marked].all() and not blurred[keep & ~marked].any()
    assert np.array_equal(result[~blurred], original[~blurred]) and np.array_equal(picture, original)


def test_the_blur_holds_nothing_of_the_detail():
    stripes = np.uint8(np.indices((480, 640)) // 4 % 2 * 255)
    one, other = (blur_people(np.dstack([each] * 3), np.ones((96, 128), np.float32)) for each in stripes)
    assert np.abs(one.astype(int) - other).max() < 8


def test_labels_stay_on_their_people_in_composed_scenes():
    labels, rng = np.zeros((300, 400), np.uint8), np.random.default_rng(0)
    labels[50:250, 100:300] = PERSON
    white, black = np.dstack([labels] * 3), np.zeros((300, 400, 3), np.uint8)
    composer = Composer([(white, labels), (black, 0 * labels)], [(black, labels // PERSON)], rng)
    colour, marks = map(np.array, zip(*(composer.scene() for _ in range(20))))
    bright, people = colour.mean(3) > 50, marks == PERSON
    assert (bright & people).sum() / (bright | people).sum() > 0.9


def test_the_benchmark_reads_cocos_format(portrait, tmp_path, capsys):
    cv2.imwrite(str(tmp_path / "a.jpg"), portrait[..., ::-1])
    outline = [0, 599, 20, 440, 170, 350, 130, 40, 260, 10, 390, 60, 360, 340, 500, 420, 511, 599]
    person = {"image_id": 7, "category_id": 1, "iscrowd": 0, "area": 170_000, "segmentation": [outline]}
    person["keypoints"] = [265, 230, 2, 300, 190, 2, 225, 190, 2] + [0] * 42
    file = tmp_path / "people.json"
    file.write_text(json.dumps({"images": [{"id": 7, "file_name": "a.jpg"}], "annotations": [person]}))
    words = ["bench", "people", "--photos", str(tmp_path), "--device", "cpu", "--keypoints", str(file), "--instances"]
    assert main([*words, str(file)]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["large_faces_blurred"] == {"share": 1, "of": 1} and figures["iou"]["share"] > 0.8
    assert main([*words, str(tmp_path / "a.jpg")]) == 1
    assert "not an annotation file" in capsys.readouterr().err


def test_training_labels_a_photo_and_writes_weights_of_the_shipped_form(folders, portrait, tmp_path):
    (tmp_path / "photos").mkdir()
    cv2.imwrite(str(tmp_path / "photos" / "portrait.jpg"), portrait[..., ::-1])
    paths = [f"--{name}={tmp_path / name}" for name in ("photos", "work", "out")]
    assert main(["train", "people", *folders, *paths, "--stills", "1", "--scenes", "4", "--steps", "2"]) == 0
    (labels,) = (cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in (tmp_path / "work").glob("people-*"))
    assert labels[190, 265] == PERSON and labels[100, 480] == 0
    made, shipped = ({n: v.shape for n, v in load_file(file).items()} for file in (tmp_path / "out", PEOPLE_WEIGHTS))
    assert made == shipped
