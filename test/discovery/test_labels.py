"""The rules that turn the teacher's segments into labels, and labels into targets."""

import numpy as np
import pytest
import torch

from egomem_ros.lab.discovery.benchmark import Tally, tally
from egomem_ros.lab.discovery.losses import truth_of
from egomem_ros.lab.discovery.segments import IGNORED, PERSON, SIDE, Segments, judge, label_map
from egomem_ros.records import Instance

PORTABLE, FIXED, HUMAN, UNSURE = (0.95, 0.05, 0, 0), (0.05, 0.95, 0, 0), (0, 0.1, 0.9, 0), (0.55, 0.45, 0, 0)


def rectangle(x0, y0, x1, y1):
    mask = np.zeros((SIDE, SIDE), bool)
    mask[y0:y1, x0:x1] = True
    return mask


def segments(*rows):
    """Each row is a mask, SigLIP's odds, and DETR's class or ''."""
    classes = np.array([row[2] for row in rows], str)
    masks = np.array([row[0] for row in rows], bool).reshape(-1, SIDE, SIDE)
    odds = np.array([[row[1]] * 2 for row in rows]).reshape(-1, 2, 4)
    return Segments(masks, odds, np.zeros((len(rows), 2), int), classes, 0.99 * (classes != ""))


def labels(*rows):
    return label_map(judge(segments(*rows)), SIDE, SIDE)


def test_a_whole_takes_in_its_parts():
    whole = rectangle(50, 50, 150, 150)
    assert ((labels((whole, PORTABLE, ""), (rectangle(60, 60, 90, 90), PORTABLE, "")) == 1) == whole).all()


def test_a_group_gives_way_to_the_known_objects_in_it():
    pair = [(rectangle(x, 50, x + 50, 150), PORTABLE, "bottle") for x in (50, 100)]
    found = labels((rectangle(50, 50, 150, 150), PORTABLE, ""), *pair)
    assert {found[100, 70], found[100, 120]} == {1, 2}


def test_a_backdrop_is_background_though_it_is_named_after_the_object_on_it():
    thing = rectangle(60, 60, 200, 200)
    assert (labels((thing, PORTABLE, ""), (~thing, PORTABLE, "")) == thing).all()


@pytest.mark.parametrize(
    ("odds", "holder", "inner", "expected"),
    [(FIXED, "tv", "", 0), (HUMAN, "person", "", IGNORED), (HUMAN, "person", "cell phone", 1)],
)
def test_what_is_shown_or_worn_is_no_object_but_what_is_held_is(odds, holder, inner, expected):
    found = labels((rectangle(20, 20, 200, 200), odds, holder), (rectangle(60, 60, 100, 100), PORTABLE, inner))
    assert found[80, 80] == expected
    assert found[150, 150] == (PERSON if holder == "person" else 0)


def test_doubtful_and_unsegmented_regions_are_ignored():
    assert (labels((rectangle(50, 50, 150, 150), UNSURE, "")) == IGNORED).all()
    assert (labels() == IGNORED).all()


def test_segments_survive_their_file(tmp_path):
    before = segments((rectangle(3, 4, 50, 61), PORTABLE, "cup"))
    before.save(tmp_path / "one.npz")
    after = Segments.load(tmp_path / "one.npz")
    assert all((getattr(after, name) == value).all() for name, value in vars(before).items())


def test_a_ring_has_its_peak_on_itself_and_a_speck_is_ignored():
    picture = torch.zeros(1, 1, 96, 128, dtype=torch.long)
    picture[..., 16:80, 32:96] = 7
    picture[..., 32:64, 48:80] = PERSON
    picture[..., :4, :4] = 9
    truth = truth_of(picture)
    assert truth.boxes[0, 7].tolist() == [32, 16, 96, 80]
    assert truth.centres.max() == pytest.approx(1)
    assert (truth.owners[truth.centres > 0] == 7).all()
    assert truth.labels.unique().tolist() == [0, 7, IGNORED]


def test_the_benchmark_counts_a_merged_pair_as_wrong_and_leaves_small_things_out():
    truth = np.zeros((100, 200), np.uint16)
    truth[:30, :30], truth[:30, 30:60], truth[50:80, :30], truth[90:, :10] = 1, 2, 3, 4
    boxes = (0, 0, 60, 30), (0, 50, 30, 70), (0, 90, 10, 100), (150, 0, 155, 5)
    found = [Instance(box, np.ones((box[3] - box[1], box[2] - box[0]), bool), 1.0) for box in boxes]
    assert tally([truth], [found]) == Tally(objects=3, found=1, wrong=1)
