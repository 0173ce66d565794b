"""With default settings, as a user meets it."""

import json
import subprocess
import sys

import numpy as np
import pytest
from nodes.rig import assert_same_objects, replayed
from nodes.scene import DEMO, ROOT, TRUTH
from rclpy.action import ActionServer

from egomem_ros.nodes.messages.fields import read_pose
from egomem_ros.queries import Query


def test_the_demo_says_where_the_moved_shoe_is_now():
    picture = DEMO / "out" / "answer.png"
    picture.unlink(missing_ok=True)
    done = subprocess.run([sys.executable, ROOT / "tools" / "demo.py"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    said = done.stdout.partition(" is at (")[2].partition(")")[0]
    assert np.linalg.norm(np.array(said.split(","), float) - TRUTH["position"]) < 0.15
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_kitchen_over_dds_finds_the_mug_and_equals_its_replay(rig, data, tmp_path):
    kitchen = data / "recordings" / "kitchen"
    rig.launch(drop_frames=False, use_sim_time=True)
    rig.settle()
    rig.command("play", "play", kitchen / "bag", "--rate", 10, "--clock")
    assert rig.finish("play") == (0, "")
    rig.settle()
    assert_same_objects(rig.client.objects(), replayed(kitchen / "bag", tmp_path))

    place = json.loads((kitchen / "truth.json").read_text())["places"]["flowered_mug.jpg"]
    answer = rig.client.find(Query(image=(kitchen / "queries" / "flowered_mug.jpg").read_bytes()))
    assert np.linalg.norm(answer.matches[0].position - place["position"]) < place["radius"]


def test_the_benchmark_reports_frames_and_queries(rig, tmp_path):
    (patient := tmp_path / "patient.yaml").write_text("drop_frames: false")  # so that a busy machine tracks them all
    options = "--hz", 10, "--frames", 30, "--objects", 60, "--photo", DEMO / "query.jpg", "--one-process"
    rig.command("bench", "bench", "live", DEMO / "bag", *options, "--config", patient)
    status, output = rig.finish("bench")
    assert status == 0, output
    rows = {line.split()[0]: line.split()[1:] for line in output.splitlines() if line}
    assert rows["30"][0] == "100.0%" and float(rows["30"][1]) >= 3  # tracked, and things in view
    assert rows["photo,"][:2] == ["idle", "40"]


def test_the_example_client_prints_a_goal(rig, tmp_path):
    for name in ("cv_bridge", "message_filters", "tf_transformations"):
        pytest.importorskip(name)
    replayed(DEMO / "bag", tmp_path)
    rig.launch(nodes="memory", memory=tmp_path / "replayed.db")
    rig.says("memory_node", "no tracker_node")
    example = sys.executable, ROOT / "examples" / "where_is_this.py", DEMO / "query.jpg"
    rig.processes.start("example", [*example, "--ros-args", "-r", f"__ns:={rig.namespace}"])
    status, output = rig.finish("example")
    assert (status, "go to (" in output) == (0, True), output


def test_the_fetch_example_sends_goals_to_nav2_until_one_is_reached(rig, tmp_path):
    action, asked = pytest.importorskip("nav2_msgs.action").NavigateToPose, []

    def navigate(handle):
        asked.append(handle.request.pose)
        (handle.succeed if len(asked) > 1 else handle.abort)()
        return action.Result()

    thing = replayed(DEMO / "bag", tmp_path)[0]
    rig.launch(nodes="memory", memory=tmp_path / "replayed.db")
    rig.says("memory_node", "no tracker_node")
    rig.client.name(thing.object_id, "my toy")
    rig.callback(ActionServer(rig.node, action, "navigate_to_pose", navigate).destroy)
    example = sys.executable, ROOT / "examples" / "fetch.py", "bring me my toy"
    rig.processes.start("example", [*example, "--ros-args", "-r", f"__ns:={rig.namespace}"])
    status, output = rig.finish("example")
    assert (status, "Your toy is at" in output, "arrived within reach" in output) == (0, True, True), output
    assert [goal.header.frame_id for goal in asked] == ["map"] * 2
    assert np.allclose([read_pose(goal.pose) for goal in asked], [thing.goal, thing.other_goals[0]], atol=0.02)
