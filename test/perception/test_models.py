import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from tabletop import BLUE, RED, shoot

from egomem_ros.networks.crops import crop_of, open_view
from egomem_ros.networks.descriptors import Describer
from egomem_ros.perception.discovery import Source
from egomem_ros.sensors.recording import Recording
from egomem_ros.settings import load_settings


def test_onnx_runtime_and_torch_give_the_same_descriptors():
    frame = shoot(0, [RED, BLUE])
    crops = [crop_of(found, frame) for found in frame.detections]
    quick, plain = (
        Describer(load_settings(runtime=runtime, device="cpu", precision="fp32").perception).views(crops, 1.0)
        for runtime in ("auto", "torch")
    )
    for one, other in zip(quick, plain, strict=True):
        assert one.descriptor.feature == pytest.approx(other.descriptor.feature, abs=1e-4)
        assert one.descriptor.reid == pytest.approx(other.descriptor.reid, abs=1e-4)
    assert quick[0].descriptor.colour @ quick[1].descriptor.colour < 0.5
    assert np.array_equal(open_view(quick[0].crop, quick[0].mask)[1], crops[0][1])


def test_descriptors_in_int8_can_be_compared_with_those_in_fp32():
    with Recording(Path(__file__).parents[2] / "demo/bag") as recording:
        frame = next(iter(recording))
    crops = [crop_of(found, frame) for found in Source(load_settings().perception).discover(frame).instances]
    quick, exact = (
        np.array([each.feature for each in Describer(load_settings(precision=precision).perception).describe(crops)])
        for precision in ("auto", "fp32")
    )
    assert len(crops) > 3
    assert (quick * exact).sum(axis=1).min() > 0.97
    assert np.abs(quick @ exact.T - exact @ exact.T).mean() < 0.015


def test_the_baseline_finds_and_masks_a_real_mug(data):
    with Recording(data / "recordings/kitchen/bag") as recording:
        frame = next(iter(recording))
    found = Source(load_settings(preset="baseline", refine_masks=True).perception).discover(frame).instances
    cup = max((each for each in found if each.label == "cup"), key=lambda each: each.score)
    assert 0.4 < cup.mask.mean() < 0.97


def test_people_and_weak_boxes_from_the_topic_are_left_out():
    frame = shoot(0, [RED])
    (tile,) = frame.detections
    frame = replace(frame, detections=(replace(tile, label="person"), replace(tile, score=0.1), tile))
    assert Source(load_settings(discoverer="topic").perception).discover(frame).instances == [tile]


def test_an_unreachable_hub_is_one_line_and_leaves_no_memory(data, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        places = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-m", "egomem_ros", "replay", data / "recordings/kitchen/bag", "--memory", tmp_path / "m"],
            env=os.environ | places | {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}"},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "cannot get the model facebook/dinov2-small" in line
    assert not (tmp_path / "m").exists()
