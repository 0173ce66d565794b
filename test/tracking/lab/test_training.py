import json
import pickle

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from egomem_ros.cli.main import main
from egomem_ros.lab.errors import DataError
from egomem_ros.lab.tracking import benchmark, paper
from egomem_ros.lab.tracking.episodes import load_episode
from egomem_ros.lab.tracking.fitting import Schedule, learning_rate
from egomem_ros.lab.tracking.metrics import figures
from egomem_ros.lab.tracking.network import Design, TrainableNetwork
from egomem_ros.lab.tracking.projections import whitened_pca
from egomem_ros.lab.tracking.published_features import FEATURES
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.tracking.presence import Presence
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.tracker import Tracker
from egomem_ros.tracking.weights import PRESENCE_FILE, weights_file

QUICK = Schedule(epochs=8, rate=5e-3, batch=48)


@pytest.mark.parametrize("name", ["unchanged", "DAgger", "no appearance"])
def test_whareformer_learns_to_follow_swapped_objects_by_their_looks(videos, name):
    variant, test = paper.ABLATIONS[name], videos.detections("test")
    weights = paper.train_whareformer(videos.detections("train"), variant, QUICK, seed=0)
    idf1 = figures(test, [paper.run_whareformer(test[0], weights, variant)]).idf1
    assert (idf1 > 95) == (name != "no appearance")


def test_the_default_assigner_learns_without_colour_size_or_pose(videos):
    source = ["--features", str(videos.folder), "--video-info", str(videos.table), "--train", "P01"]
    assert main(["train", "tracker", "--out", str(videos.folder), "--only", "egomem", "--epochs", "12", *source]) == 0
    weights = weights_file(videos.folder, "egomem")
    assert benchmark.measure("egomem", videos, weights, weights).idf1 > 90


def test_the_command_renders_visits_and_trains_on_what_perception_makes_of_them(data, tmp_path):
    folders = (
        "--scans",
        data / "objects" / "train",
        "--textures",
        data / "textures",
        "--walks",
        tmp_path,
        "--out",
        tmp_path,
    )
    assert main(["train", "tracker", "--only", "egomem", "--episodes", "1", "--epochs", "2", *map(str, folders)]) == 0
    episode = load_episode(tmp_path / "episode_0000.pickle", PerceptionSettings())
    seen = [
        (each, step.centres[n - 1])
        for step in episode
        for each, n in zip(step.percept.observations, step.identities)
        if n
    ]
    assert (
        np.median([np.linalg.norm(each.position - centre) for each, centre in seen if each.position is not None]) < 0.05
    )
    tracker = Tracker(
        TrackerSettings(assigner_weights=str(weights_file(tmp_path, "egomem"))),
        presence=Presence(load_file(tmp_path / PRESENCE_FILE)),
    )
    assert "missing" in {event.kind for step in episode for event in tracker.update(step.percept).events}


@pytest.mark.parametrize(
    ("row", "least", "most"),
    [
        ("random", 0, 20),
        ("OSL", 5, 20),
        ("OSOM", 100, 100),
        ("ByteTrack", 5, 60),
        ("IT3DEgo", 99, 100),
        ("LMK", 95, 100),
    ],
)
def test_the_other_rows(videos, row, least, most):
    if row == "ByteTrack":
        pytest.importorskip("trackers")
    save_file(TrainableNetwork(Design()).weights(), path := videos.folder / "untrained.safetensors")
    found = benchmark.measure(row, videos, path, path)
    assert least <= found.idf1 <= most
    assert (found.dense[1:20].mean() > 80) == (row in ("IT3DEgo", "LMK"))


def test_the_commands_train_and_measure_on_the_authors_layout(videos, capfd):
    folder = videos.folder
    source = ["--features", str(folder), "--video-info", str(videos.table), "--train", "P01"]
    assert main(["train", "tracker", "--out", str(folder), "--only", "whareformer", "--epochs", "1", *source]) == 0
    weights = capfd.readouterr().out.strip()
    options = ["--whareformer", weights, "--rows", "Whareformer", "--json", "--plot", str(folder / "pcl.png")]
    assert main(["bench", "osnom", *options, *source]) == 0
    assert len(json.loads(capfd.readouterr().out)["Whareformer"]["pcl"]) == 145
    assert (folder / "pcl.png").read_bytes().startswith(b"\x89PNG")


def test_a_pickle_cannot_run_code(videos):
    class Touches:
        def __reduce__(self):
            return (videos.folder / "touched").touch, ()

    (videos.folder / "P02" / FEATURES).write_bytes(pickle.dumps({"frame_0000000001": Touches()}))
    with pytest.raises(DataError, match="only arrays are loaded"):
        videos.detections("test")
    assert not (videos.folder / "touched").exists()


def test_an_empty_folder_of_walks_is_named(tmp_path, capfd):
    assert main(["bench", "osnom", "--walks", str(tmp_path)]) == 1
    assert "give --scans and --textures" in capfd.readouterr().err


def test_the_rate_warms_up_for_five_epochs_and_then_decays():
    rates = [learning_rate(Schedule(), progress) for progress in (0, 0.05, 0.525, 1)]
    assert rates == pytest.approx([1e-6, 1e-4, 5.05e-5, 1e-6])


def test_pca_whitens():
    views = np.random.default_rng(0).normal(size=(2000, 8)) * np.arange(1, 9) + 3
    covariance = np.cov((views @ whitened_pca([views], 4).matrix).T)
    assert np.allclose(covariance / covariance[0, 0], np.eye(4), atol=0.01)
