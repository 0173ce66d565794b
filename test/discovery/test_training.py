"""The commands and the batches, at a tiny size."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file

from egomem_ros.cli.main import main
from egomem_ros.lab.discovery.batches import Pool
from egomem_ros.lab.discovery.examples import from_photo
from egomem_ros.lab.discovery.segments import PERSON, SIDE, Segments, judge
from egomem_ros.networks.discovery import WEIGHTS


def test_training_is_repeatable_and_reuses_its_examples(folders, tmp_path):
    sizes = ["--stills", "3", "--steps", "2", "--batch", "1", "--device", "cpu", "--work", str(tmp_path / "work")]
    made = []
    for name in ("first", "second"):
        assert main(["train", "discovery", *folders, *sizes, "--out", str(tmp_path / name)]) == 0
        made.append([(file, file.stat().st_mtime_ns) for file in (tmp_path / "work").iterdir()])
    assert made[0] == made[1]
    first, second, shipped = (load_file(file) for file in (tmp_path / "first", tmp_path / "second", WEIGHTS))
    assert {name: value.shape for name, value in first.items()} == {n: v.shape for n, v in shipped.items()}
    assert all(torch.allclose(first[name], second[name], atol=1e-3) for name in first)


def test_the_benchmark_reports_recall(folders, capsys):
    assert main(["bench", "discovery", *folders, "--split", "all", "--frames", "2", "--device", "cpu"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["objects"] > 5
    assert 0.3 < figures["recall"] <= 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["train", "discovery", "--steps", "0"], "--steps must be at least 1"),
        (["train", "discovery", "--out", "absent/weights"], "a folder that exists"),
        (["train", "discovery", "--photos", "absent"], "absent"),
        (["bench", "discovery", "--frames", "0"], "--frames must be at least 1"),
    ],
)
def test_bad_options_are_refused_by_name(folders, capsys, words, cause):
    assert main([*words, *folders]) == 1
    assert cause in capsys.readouterr().err


def test_labels_stay_on_their_objects_through_framing_and_pasting(tmp_path):
    rng, mask = np.random.default_rng(0), np.zeros((SIDE, SIDE), bool)
    mask[60:150, 40:170] = True
    portable = Segments(
        np.stack([mask, ~mask]), np.eye(4)[[[0, 0], [1, 1]]], np.zeros((2, 2), int), np.array(["", ""]), np.zeros(2)
    )
    photo = cv2.resize(np.dstack([mask * np.uint8(255)] * 3), (300, 400))
    np.save(tmp_path / "shard.npy", np.stack([from_photo(photo, judge(portable), rng)]))
    torch.manual_seed(0)
    pool = Pool([tmp_path / "shard.npy"], [], "cpu", 0)
    frames = pool.frames(8)
    assert len(frames.labels.unique()) > 3
    assert frames.depth.isfinite().all()
    assert 0 < frames.depth.flatten(1).any(1).sum() < 8
    for batch in (frames, pool.queries(4)):
        objects = (batch.labels > 0) & (batch.labels < PERSON)
        assert ((batch.colour.mean(1, keepdim=True) > 0.4) == objects).float().mean() > 0.98


def test_fine_tuning_stays_near_its_start_and_records_its_arguments(folders, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    shutil.copy(Path(__file__).parents[2] / "demo" / "query.jpg", photos)
    sizes = ["--stills", "1", "--steps", "2", "--batch", "1", "--seed", "5", "--work", str(tmp_path / "work")]
    sources = [*folders, "--photos", str(photos), "--start", str(WEIGHTS)]
    assert main(["train", "discovery", *sources, *sizes, "--device", "cpu", "--out", str(tmp_path / "out")]) == 0
    tuned, start = load_file(tmp_path / "out"), load_file(WEIGHTS)
    assert 0 < max((tuned[name].float() - start[name].float()).abs().max() for name in start) < 1e-2
    (labelled,) = np.load(next((tmp_path / "work").glob("photos-*")))
    assert 0.1 < (labelled["labels"] == 1).mean() < 0.9
    assert safe_open(tmp_path / "out", "np").metadata() == {
        "command": "egomem train discovery --batch 1 --labelled 24 --seed 5 --steps 2 --stills 1"
    }
