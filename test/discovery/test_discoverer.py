"""The shipped network, and how its masks become instances."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egomem_ros.lab.discovery.benchmark import adjoining, tally
from egomem_ros.lab.sim.noise import degrade_colour, degrade_depth
from egomem_ros.lab.sim.stills import close_ups, stills
from egomem_ros.networks.discovery import WEIGHTS, OpenWorldDiscoverer, separate
from egomem_ros.networks.errors import ModelError
from egomem_ros.perception.settings import PerceptionSettings


@pytest.fixture(scope="module")
def heaps(assets):
    rng = np.random.default_rng(0)
    return [
        replace(s, colour=degrade_colour(s.colour, rng), depth=degrade_depth(s.depth, s.colour, s.intrinsics, rng))
        for s in stills(assets, 1, 24, heaped=True, scan_share=0)
    ]


def painted(instances, shape):
    counts = np.zeros(shape, int)
    for instance in instances:
        x0, y0, x1, y1 = instance.box
        counts[y0:y1, x0:x1] += instance.mask
    return counts


def blob(x0, y0, x1, y1):
    logits = np.full((24, 32), -8, np.float32)
    logits[y0:y1, x0:x1] = 8
    return logits


def test_the_weights_fit_in_five_megabytes():
    assert WEIGHTS.stat().st_size <= 5e6


@pytest.mark.parametrize(("with_depth", "least_recall"), [(True, 0.7), (False, 0.6)])
def test_things_in_heaps_come_apart(discoverer, heaps, with_depth, least_recall):
    labels = [still.instances for still in heaps[::4]]
    found = [discoverer.discover(still.colour, still.depth if with_depth else None) for still in heaps[::4]]
    result = tally(labels, found)
    assert sum(map(adjoining, labels)) > result.objects / 2 > 20
    assert result.recall > least_recall
    assert result.precision > 0.8


def test_people_and_arms_are_no_objects(discoverer, heaps):
    with_people = [still for still in heaps if still.people.any()]
    taken = [painted(discoverer.discover(s.colour, s.depth), s.people.shape)[s.people] for s in with_people]
    assert np.concatenate(taken).size > 20_000
    assert np.concatenate(taken).mean() < 0.1


@pytest.mark.parametrize("size", [(240, 320), (320, 180)])
def test_the_subject_of_a_photo_is_found_at_a_small_size(discoverer, assets, size):
    photos = list(close_ups(assets, 2, 8, *size, scan_share=0))
    found = [discoverer.discover(photo.colour, area=192 * 192) for photo in photos]
    assert tally([photo.instances for photo in photos], found).found >= 6


@pytest.mark.parametrize("shape", [(1, 1), (8, 900), (1080, 1920)])
def test_a_blank_image_of_any_shape_has_no_object(discoverer, shape):
    assert discoverer.discover(np.full((*shape, 3), 128, np.uint8), np.zeros(shape, np.float32)) == []


def test_torch_agrees_with_the_exported_network(discoverer, heaps):
    colour, depth = heaps[0].colour[:360], heaps[0].depth[:360]
    ours = OpenWorldDiscoverer(PerceptionSettings(device="cpu", precision="fp32")).discover(colour, depth)
    theirs = OpenWorldDiscoverer(PerceptionSettings(device="cpu", runtime="torch")).discover(colour, depth)
    assert ours
    assert [i.score for i in ours] == pytest.approx([i.score for i in theirs], abs=1e-3)
    assert (painted(ours, depth.shape) != painted(theirs, depth.shape)).mean() < 1e-3
    in_int8, exact = (painted(each, depth.shape) > 0 for each in (discoverer.discover(colour, depth), theirs))
    assert (in_int8 & exact).sum() > 0.9 * (in_int8 | exact).sum()


def test_missing_weights_are_named(tmp_path):
    with pytest.raises(ModelError, match="there is no file"):
        OpenWorldDiscoverer(PerceptionSettings(discovery_weights=str(tmp_path / "absent")))


def test_repeats_merged_pairs_specks_and_weak_masks_are_dropped():
    left, right = blob(2, 2, 10, 10), blob(10, 2, 18, 10)
    speckled = np.maximum(left, blob(30, 22, 31, 23))
    logits = np.stack([blob(2, 2, 18, 10), speckled, left, right, blob(20, 12, 28, 20)])
    found = separate(np.array([0.6, 0.9, 0.8, 0.7, 0.2]), logits, (120, 160), 0.3)
    assert [(i.box, i.score) for i in found] == [((10, 10, 50, 50), 0.9), ((50, 10, 90, 50), 0.7)]


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 300), st.integers(1, 300))
def test_instances_are_disjoint_tight_and_ranked(seed, height, width):
    rng = np.random.default_rng(seed)
    logits = np.stack([cv2.resize(field, (32, 24)) for field in rng.normal(-5, 5, (8, 5, 6)).astype(np.float32)])
    found = separate(rng.random(8), logits, (height, width), 0.2)
    assert painted(found, (height, width)).max() <= 1
    assert [i.score for i in found] == sorted((i.score for i in found), reverse=True)
    for instance in found:
        assert all(edge.any() for edge in (*instance.mask[[0, -1]], *instance.mask.T[[0, -1]]))
