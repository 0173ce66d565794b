import json
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

from egomem_ros.cli.main import main
from egomem_ros.lab.real import table
from egomem_ros.lab.real.trial import START_NS, Tally
from egomem_ros.networks.discovery import OpenWorldDiscoverer
from egomem_ros.networks.discovery_outlines import numbered
from egomem_ros.networks.settings import NetworkSettings
from egomem_ros.records import Status
from egomem_ros.sensors.recording import Recording

DEMO = Path(__file__).parents[2] / "demo"
MUG, PEN = ({"name": name, "box": [x, 0, x + 30, 30], "clear": True} for name, x in (("mug", 0), ("pen", 100)))


def test_an_exchange_of_ids_counts_against_both_things():
    table.score_ids([{"mug": 1, "pen": 2}, {"mug": 1, "pen": None}, {"mug": 2, "pen": 1}], [], tally := Tally())
    assert tally == {"seen": [1, 1, 1, 0, 1, 1], "kept_id": [1, 0, 0], "stolen_id": [0, 0, 0, 1, 1]}


def test_only_the_last_sighting_of_the_right_thing_is_found():
    tally = Tally()
    for visit, thing in ((1, MUG), (0, MUG), (1, PEN)):
        match = SimpleNamespace(track=[(START_NS + visit * table.GAP_NS, thing["box"])], status=Status.MISSING)
        table.score_answer("photo", ["mug"], match, [[MUG, PEN], [MUG, PEN], [PEN]], tally)
    table.score_answer("photo", ["cup"], None, [[MUG]], tally)
    assert tally == {"photo_found": [1, 0, 0], "photo_misled": [0, 1, 1], "status_right": [1], "photo_refused": [1]}


def test_a_room_is_replayed_and_asked(tmp_path, capsys):
    truth = json.loads((DEMO / "truth.json").read_text())
    places = {"query.jpg": {"position": truth["position"], "radius": 0.15}, "stranger.jpg": None}
    (tmp_path / "truth.json").write_text(json.dumps({"places": places}))
    (tmp_path / "bag").symlink_to(DEMO / "bag")
    (tmp_path / "queries").symlink_to(DEMO)
    assert main(["bench", "real", "--rooms", str(tmp_path), "--text-model", "none"]) == 0
    figures = {words[1]: float(words[2]) for words in map(str.split, capsys.readouterr().out.splitlines())}
    assert figures.pop("false_events") >= 1  # the demo's shoe does move
    assert figures == {"photo_found": 1, "photo_misled": 0, "photo_refused": 1}


def test_a_folder_in_another_layout_is_named(tmp_path, capsys):
    (tmp_path / "truth.json").write_text("{}")
    assert main(["bench", "real", "--table", str(tmp_path)]) == 1
    assert "not in the layout of --table: 'scenes' is missing" in capsys.readouterr().err


def test_masks_are_held_against_outlines(tmp_path, capsys):
    with Recording(DEMO / "bag") as recording:
        frame = next(iter(recording))
    best = OpenWorldDiscoverer(NetworkSettings()).discover(frame.colour, frame.depth)[0]
    labels = numbered([best], frame.colour.shape)
    labels[:20, :20] = 2
    pictures = {
        "rgb/a.jpg": frame.colour[..., ::-1],
        "depth/a.png": np.uint16(frame.depth * 1000),
        "label/a.png": labels,
    }
    for name, picture in pictures.items():
        (tmp_path / name).parent.mkdir()
        cv2.imwrite(str(tmp_path / name), picture)
    things = [{"name": name, "label": n, "clear": True} for n, name in enumerate(("mug_red", "wall"), 1)]
    (tmp_path / "truth.json").write_text(json.dumps({"frames": {"a": {"things": things}}}))
    assert main(["bench", "real", "--masks", str(tmp_path)]) == 0
    figures = {words[1]: float(words[2]) for words in map(str.split, capsys.readouterr().out.splitlines())}
    assert figures["iou_mug"] > 0.85 and figures["iou_wall"] == 0 and 0.4 < figures["iou_all"] <= 0.5
