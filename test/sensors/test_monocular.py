"""The alignment of a depth model. The model is a tiny untrained one, so its accuracy is not tested."""

import dataclasses
import functools
import itertools
import json

import cv2
import numpy as np
import pytest
from sensors import rig
from sensors.checks import streamed

from egomem_ros.perception.monocular import MonocularDepth, align, anchors_for, remember
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.sensors.recording import Recording


def as_predicted(depth, inverse):
    """Blurred, off by a scale and a shift, and by a few percent that vary over the image."""
    wobble = 1 + 0.02 * np.sin(np.arange(depth.shape[1]) / 60)
    return cv2.blur(3.7 * (depth * wobble) ** (-1 if inverse else 1) + 0.9, (5, 5)).astype(np.float32)


def error(depth, truth):
    return np.median(np.abs(depth / truth - 1))


@pytest.mark.parametrize("inverse", [True, False])
def test_real_depth_is_recovered_from_sparse_points_with_outliers(data, inverse):
    rng = np.random.default_rng(0)
    with Recording(data / "recordings/headset/bag") as recording:
        for frame in itertools.islice(recording, 0, 50, 10):
            known = frame.depth > 0
            truth = np.where(known, frame.depth, np.median(frame.depth[known]))
            anchors = frame.depth * (rng.random(known.shape) < 0.001)
            anchors[rng.random(known.shape) < 0.25] *= 1.8
            assert error(align(as_predicted(truth, inverse), anchors, inverse)[known], truth[known]) < 0.04


@pytest.mark.parametrize("measured", [(0,), ()], ids=["slow depth", "triangulated corners"])
def test_anchors_from_earlier_frames(measured):
    frames = streamed(rig.clean(0.7))[0]
    truth = frames[-1].depth
    *before, last = (
        frame if n in measured else dataclasses.replace(frame, depth=None) for n, frame in enumerate(frames)
    )
    anchors = anchors_for(last, functools.reduce(remember, before, ()))
    assert error(align(as_predicted(truth, True), anchors, inverse=True), truth) < 0.03


def test_no_depth_comes_of_too_few_anchors_or_a_bad_fit():
    truth = rig.view(0)[1]
    assert align(1 / truth, np.pad(truth[:3, :3], ((0, 189), (0, 253))), inverse=True) is None
    assert align(truth, truth, inverse=True) is None
    assert align(np.random.default_rng(0).random(truth.shape), truth**3, inverse=True) is None


@pytest.mark.parametrize("kind", ["metric", "relative"])
def test_a_hub_model_runs_and_measured_depth_is_kept(kind, tmp_path):
    import torch
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation, Dinov2Config

    torch.manual_seed(0)
    backbone = Dinov2Config(
        hidden_size=16, num_hidden_layers=4, num_attention_heads=1, image_size=56, patch_size=14,
        out_indices=[1, 2, 3, 4], reshape_hidden_states=False,
    )  # fmt: skip
    config = DepthAnythingConfig(
        backbone_config=backbone, reassemble_hidden_size=16, neck_hidden_sizes=[8] * 4, fusion_hidden_size=8,
        depth_estimation_type=kind, max_depth=4, initializer_range=0.15,
    )  # fmt: skip
    DepthAnythingForDepthEstimation(config).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"size": {"height": 56, "width": 56}}))
    model = MonocularDepth(PerceptionSettings(depth_model=str(tmp_path), runtime="torch"))

    frame = streamed(rig.clean(0.1))[0][0]
    guessed = model.complete(dataclasses.replace(frame, depth=None)).depth
    if kind == "relative":
        assert guessed is None  # nothing gives it a scale
        return
    sparse = np.zeros_like(guessed)
    sparse[::8, ::8] = 1.5 * guessed[::8, ::8] + 0.2
    completed = model.complete(dataclasses.replace(frame, depth=sparse)).depth
    assert (completed[::8, ::8] == sparse[::8, ::8]).all() and error(completed, 1.5 * guessed + 0.2) < 1e-3
