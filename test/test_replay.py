import json
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest

from egomem_ros.cli.main import main

DEMO = Path(__file__).parents[1] / "demo"


def answer(capsys, memory, photo):
    main(["find", "--memory", str(memory), "--json", "--image", str(photo)])
    return json.loads(capsys.readouterr().out)["matches"]


def test_the_demo_replays_into_tracks_a_video_and_a_memory(tmp_path, capsys):
    memory, tracks, video = tmp_path / "memory.db", tmp_path / "tracks.jsonl", tmp_path / "video.mp4"
    assert main(["replay", f"{DEMO}/bag", f"--memory={memory}", f"--tracks={tracks}", f"--video={video}"]) == 0
    rows = [json.loads(line) for line in tracks.read_text().splitlines()]
    assert max(Counter((row["stamp_ns"], row["id"]) for row in rows).values()) == 1
    assert len({row["stamp_ns"] for row in rows}) > 120
    assert cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT) == pytest.approx(18.5 * 30, abs=3)
    truth = json.loads((DEMO / "truth.json").read_text())
    assert answer(capsys, memory, DEMO / "query.jpg")[0]["position"] == pytest.approx(truth["position"], abs=0.05)
    assert not answer(capsys, memory, DEMO / "stranger.jpg")


@pytest.mark.parametrize(("name", "photo"), [("kitchen", "flowered_mug.jpg"), ("headset", "backpack.jpg")])
def test_a_real_recording_replays_with_no_flags(data, tmp_path, capsys, name, photo):
    scene, memory = data / "recordings" / name, tmp_path / "memory.db"
    assert main(["replay", str(scene / "bag"), "--memory", str(memory)]) == 0
    place = json.loads((scene / "truth.json").read_text())["places"][photo]
    best = answer(capsys, memory, scene / "queries" / photo)[0]
    assert np.linalg.norm(np.subtract(best["position"], place["position"])) < place["radius"]


def test_a_missing_bag_touches_no_file(tmp_path, capsys):
    tracks = tmp_path / "tracks.jsonl"
    tracks.write_text("kept")
    assert main(["replay", str(tmp_path / "absent"), f"--memory={tmp_path}/memory.db", f"--tracks={tracks}"]) == 1
    assert "absent does not exist" in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]


def test_an_output_never_replaces_the_memory(tmp_path, capsys):
    memory = tmp_path / "memory.db"
    assert main(["replay", f"{DEMO}/bag", f"--memory={memory}", f"--tracks={memory}"]) == 1
    assert "would destroy" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a.mcap", "a.bag", "a.db3.zstd", "metadata.yaml"])
def test_an_output_never_replaces_a_part_of_the_bag(tmp_path, capsys, name):
    assert main(["replay", str(tmp_path), f"--memory={tmp_path}/memory.db", f"--tracks={tmp_path / name}"]) == 1
    assert "would destroy" in capsys.readouterr().err


def test_a_discoverer_that_has_no_detections_is_refused(tmp_path, capsys):
    assert main(["replay", f"{DEMO}/bag", f"--memory={tmp_path}/memory.db", "--discoverer=topic"]) == 1
    assert "detections_topic" in capsys.readouterr().err
