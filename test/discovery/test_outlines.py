"""The network that redraws narrow masks."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

from egomem_ros.cli.main import main
from egomem_ros.lab.discovery.benchmark import thin_ious
from egomem_ros.networks.discovery import OpenWorldDiscoverer, separate
from egomem_ros.networks.discovery_outlines import WEIGHTS, Outliner, numbered
from egomem_ros.networks.settings import NetworkSettings
from egomem_ros.records import Instance

SETTINGS = NetworkSettings(device="cpu")


@pytest.fixture(scope="module")
def outliner():
    return Outliner(SETTINGS)


def test_thin_things_get_sharper_masks(discoverer, tables):
    coarse, sharp = (
        [iou for still in tables for iou in thin_ious(still, each.discover(still.colour))]
        for each in (OpenWorldDiscoverer(SETTINGS, sharpen=False), discoverer)
    )
    assert len(sharp) > 50 and np.mean(sharp) > np.mean(coarse) + 0.03


@pytest.mark.parametrize("end", [(110, 60), (95, 110), (30, 130)])
def test_two_rough_pieces_of_a_pen_become_one_exact_mask(outliner, end):
    start, blank = np.array([30, 50]), np.zeros((160, 160), np.uint8)

    def stroke(first, last, width):
        ends = (np.round(start + share * (end - start)).astype(int).tolist() for share in (first, last))
        return cv2.line(blank.copy(), *ends, 1, width).view(bool)

    pen, most = stroke(0, 1, 5), stroke(0, 0.75, 9)
    picture = cv2.GaussianBlur(np.where(pen[..., None], np.uint8([30, 40, 150]), np.uint8([200, 170, 130])), (3, 3), 0)
    pieces = [Instance((0, 0, 160, 160), mask, 0.9) for mask in (most, stroke(0.8, 1, 3) & ~most)]
    found = numbered(outliner.sharpen(picture, pieces, 5), pen.shape)
    assert found.max() == 1
    assert (pen & (found == 1)).sum() / (pen | (found == 1)).sum() > 0.8


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 200), st.integers(1, 200))
def test_redrawn_instances_are_disjoint_tight_and_ranked(outliner, seed, height, width):
    rng = np.random.default_rng(seed)
    logits = np.stack([cv2.resize(field, (32, 24)) for field in rng.normal(-7, 5, (8, 5, 6)).astype(np.float32)])
    picture = cv2.resize(rng.integers(0, 256, (9, 9, 3), np.uint8), (width, height))
    coarse = separate(rng.random(8), logits, (height, width), 0.2)
    found = outliner.sharpen(picture, coarse, width / 32)
    assert bool(found) == bool(coarse)
    assert np.count_nonzero(numbered(found, picture.shape)) == sum(instance.mask.sum() for instance in found)
    assert [i.score for i in found] == sorted((i.score for i in found), reverse=True)
    for instance in found:
        assert all(edge.any() for edge in (*instance.mask[[0, -1]], *instance.mask.T[[0, -1]]))


def test_training_writes_weights_of_the_shipped_form(folders, tmp_path):
    paths = [f"--{name}={tmp_path / name}" for name in ("work", "out")]
    assert main(["train", "outlines", *folders, *paths, "--stills", "2", "--steps", "2"]) == 0
    made, shipped = ({n: v.shape for n, v in load_file(file).items()} for file in (tmp_path / "out", WEIGHTS))
    assert made == shipped
