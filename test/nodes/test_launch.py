"""The launch files. Where `ros2 launch` is installed they are run; elsewhere, what they name must exist."""

import ast
import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from ament_index_python.packages import get_package_share_directory
from nodes.scene import DEMO, ROOT, TRUTH
from rcl_interfaces.srv import GetParameters

from egomem_ros.errors import EgomemError
from egomem_ros.nodes.launching import arguments, plan, replay_memory
from egomem_ros.nodes.tools.local import LOOPBACK_PROFILE, executable
from egomem_ros.nodes.transport import names


def test_what_the_launch_files_name_is_installed():
    share = Path(get_package_share_directory("egomem_ros"))
    for file in (ROOT / "launch").glob("*.launch.py"):
        assert ast.parse((share / "launch" / file.name).read_text())
    assert (share / "config" / "realsense.yaml").is_file()
    assert [node["executable"] for node in plan({})] == ["perception_node", "tracker_node", "memory_node"]
    assert all(os.access(executable(name), os.X_OK) for name in ["egomem", *(node["executable"] for node in plan({}))])


def test_only_given_arguments_become_parameters():
    given = {"nodes": "perception", "camera": "left", "config": "realsense", "use_sim_time": "True", "of_a_parent": "1"}
    (node,) = plan(dict.fromkeys(arguments(), "") | given)
    assert node["name"] == "perception_node_left"
    assert node["parameters"] == {"config": "realsense", "use_sim_time": True}


@pytest.mark.parametrize(
    "given", [{"nodes": "eyes"}, {"budget_mb": "lots"}, {"config": "absent.yaml"}, {"use_sim_time": "x"}]
)
def test_a_bad_argument_is_refused_before_anything_starts(given):
    with pytest.raises(EgomemError, match=next(iter(given.values()))):
        plan(given)


def test_a_misspelt_argument_is_refused_but_a_parent_may_have_its_own():
    with pytest.raises(EgomemError, match="did you mean fixed_camera"):
        plan({}, ["ros2", "launch", "egomem_ros", "egomem.launch.py", "fixed_camra:=true"])
    assert plan({}, ["ros2", "launch", "robot", "bringup.launch.py", "fixed_camra:=true"])


def test_rviz_shows_topics_that_are_published():
    displays = yaml.safe_load((ROOT / "config" / "egomem.rviz").read_text())["Visualization Manager"]["Displays"]
    assert {display["Topic"]["Value"] for display in displays if "Topic" in display} == {
        names.MARKERS,
        names.DEBUG_IMAGE,
    }


@pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command of a ROS installation")
def test_ros2_launch_replays_a_bag_and_ros2_service_call_answers(rig):
    given = f"bag:={DEMO / 'bag'}", f"memory:={rig.memory}", f"namespace:={rig.namespace}", "rate:=5", "map_id:=007"
    rig.processes.start("launch", ["ros2", "launch", "--noninteractive", "egomem_ros", "replay.launch.py", *given])
    rig.wait_until(lambda: rig.monitor["memory_node"].number("updates") == TRUTH["frames"], "the replay", 600)
    call = f"{rig.namespace}/find_object", "egomem_ros/srv/FindObject", "{object_id: 1}"
    rig.processes.start("call", [sys.executable, shutil.which("ros2"), "service", "call", *call])
    status, output = rig.finish("call")
    assert (status, "object 1 is" in output) == (0, True), output
    assert rig.processes.stop() == {"launch": 0}
    assert rig.processes.output("launch").count("finished cleanly") == 4


def test_a_replayed_bag_gets_a_memory_of_its_own_unless_one_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("robot.yaml").write_text("memory: named.db")
    given = {}, {"memory": "given.db"}, {"config": "robot.yaml"}
    chosen = [replay_memory({"bag": str(DEMO / "bag")} | each) for each in given]
    assert chosen == [str(tmp_path / "bag.db"), "given.db", "named.db"]


def test_a_node_takes_text_as_it_was_typed(rig, tmp_path):
    (file := tmp_path / "robot.yaml").write_text("/**:\n  ros__parameters:\n    map_id: 010\n")
    words = (
        "--params-file",
        file,
        "-p",
        "assigner_weights:=on",
        "-p",
        "autostart:=false",
        "-r",
        f"__ns:={rig.namespace}",
    )
    rig.processes.start("node", [executable("tracker_node"), "--ros-args", *words])
    request = GetParameters.Request(names=["map_id", "assigner_weights"])
    rig.says("tracker_node", "not configured")
    values = rig.client.call(GetParameters, "tracker_node/get_parameters", request).values
    assert [value.string_value for value in values] == ["010", "on"]


def test_the_profile_that_keeps_dds_on_this_machine_is_found():
    assert "127.0.0.1" in LOOPBACK_PROFILE.read_text()
