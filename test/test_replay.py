import json
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest

from egomem_ros.cli.main import main
from egomem_ros.memory.finder import Finder
from egomem_ros.networks import conversions
from egomem_ros.settings import load_settings

DEMO = Path(__file__).parents[1] / "demo"


def answer(capsys, memory, photo):
    main(["find", "--memory", str(memory), "--json", "--image", str(photo)])
    return json.loads(capsys.readouterr().out)["matches"]


def test_the_demo_replays_into_tracks_a_video_and_a_memory(tmp_path, capsys):
    memory, tracks, video = tmp_path / "memory.db", tmp_path / "tracks.jsonl", tmp_path / "video.mp4"
    video.touch(0o644)
    assert main(["replay", f"{DEMO}/bag", f"--memory={memory}", f"--tracks={tracks}", f"--video={video}"]) == 0
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}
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


@pytest.mark.parametrize("ending", ["", "-wal"])
def test_an_output_never_replaces_the_memory(tmp_path, capsys, ending):
    memory = tmp_path / "memory.db"
    assert main(["replay", f"{DEMO}/bag", f"--memory={memory}", f"--tracks={memory}{ending}"]) == 1
    assert "would destroy" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a.mcap", "a.bag", "a.db3.zstd", "metadata.yaml"])
def test_an_output_never_replaces_a_part_of_the_bag(tmp_path, capsys, name):
    assert main(["replay", str(tmp_path), f"--memory={tmp_path}/memory.db", f"--tracks={tmp_path / name}"]) == 1
    assert "would destroy" in capsys.readouterr().err


def test_a_discoverer_that_has_no_detections_is_refused(tmp_path, capsys):
    assert main(["replay", f"{DEMO}/bag", f"--memory={tmp_path}/memory.db", "--discoverer=topic"]) == 1
    assert "detections_topic" in capsys.readouterr().err


@pytest.fixture
def short_bag(tmp_path, monkeypatch):
    """The demo's first moments, in the current folder."""
    monkeypatch.chdir(tmp_path)
    (bag := Path("walk.mcap")).write_bytes((DEMO / "bag" / "bag.mcap").read_bytes()[:400_000])
    return str(bag)


def test_without_a_memory_setting_each_replay_writes_a_new_file(short_bag, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(conversions.folder().parents[1]))
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("walk.db").write_text("kept")
    assert main(["replay", short_bag]) == 0
    assert "--memory walk-2.db" in capsys.readouterr().err
    Path("robot.yaml").write_text("memory: named.db")
    assert main(["replay", short_bag, "--config", "robot.yaml"]) == 0
    assert sorted(file.name for file in tmp_path.rglob("*.db")) == ["named.db", "walk-2.db", "walk.db"]
    assert Path("walk.db").read_text() == "kept"


def test_a_video_on_a_full_disk_is_an_error(short_bag, capsys):
    Path("full.mp4").symlink_to("/dev/full")
    assert main(["replay", short_bag, "--video", "full.mp4"]) == 1
    assert "cannot write the video full.mp4: No space left on device" in capsys.readouterr().err


def test_sigterm_leaves_whole_files(tmp_path):
    memory, tracks, video = tmp_path / "memory.db", tmp_path / "tracks.jsonl", tmp_path / "video.mp4"
    words = "replay", DEMO / "bag", "--memory", memory, "--tracks", tracks, "--video", video
    with subprocess.Popen([sys.executable, "-m", "egomem_ros", *words]) as process:
        while not (tracks.exists() and tracks.stat().st_size) and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert set(tmp_path.iterdir()) == {memory, tracks, video}
    last = json.loads(tracks.read_text().splitlines()[-1])
    with Finder(load_settings(memory=str(memory))) as finder:
        assert finder.objects()[0].last_seen_ns >= last["stamp_ns"]
    assert cv2.VideoCapture(str(video)).read()[0]


def test_too_little_ram_gives_one_line(short_bag):
    command = "prlimit", "--as=200000000", sys.executable, "-m", "egomem_ros", "replay", short_bag
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("egomem: there is too little RAM")
