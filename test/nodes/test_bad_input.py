"""Each gets one line that names the cause. A command exits with an error; a node stays up."""

import pytest
from nodes.rig import DETECTED
from nodes.scene import DEMO

from egomem_ros.cli.main import main
from egomem_ros.nodes.client import Client
from egomem_ros.nodes.errors import NodeError
from egomem_ros.nodes.tools.local import executable

NOT_A_MEMORY = b"my shopping list\n" * 100


def assert_one_line(output, *phrases):
    assert len(output.strip().splitlines()) == 1, output
    assert all(phrase in output for phrase in phrases), output


def without_hub(folder):
    return "env", "HF_HUB_OFFLINE=1", f"HF_HOME={folder}", f"HF_HUB_CACHE={folder}", f"XDG_CACHE_HOME={folder}"


@pytest.mark.parametrize(("name", "words"), [("absent", "does not exist"), ("junk.mcap", "junk.mcap")])
def test_play_refuses_a_missing_or_unreadable_bag(tmp_path, capsys, name, words):
    (tmp_path / "junk.mcap").write_bytes(NOT_A_MEMORY)
    assert main(["play", str(tmp_path / name)]) == 1
    assert_one_line(capsys.readouterr().err, words)


def test_play_expands_the_tilde_that_a_launch_argument_keeps(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert main(["play", "~/absent"]) == 1
    assert_one_line(capsys.readouterr().err, str(tmp_path / "absent"))


def test_play_refuses_a_rate_of_zero(capsys):
    assert main(["play", str(DEMO / "bag"), "--rate", "0"]) == 1
    assert_one_line(capsys.readouterr().err, "--rate")


def test_a_client_with_no_memory_node_says_what_to_do(rig):
    with Client(rig.namespace, patience=0.1) as client, pytest.raises(NodeError, match="list_objects; start the nodes"):
        client.objects()


@pytest.mark.parametrize(
    ("parameter", "words"), [("budget_bm:=5", "did you mean budget_mb"), ("budget_mb:=1", "must be from 5")]
)
def test_a_node_refuses_an_unknown_or_out_of_range_parameter(rig, parameter, words):
    rig.processes.start("node", [executable("memory_node"), "--ros-args", "-p", parameter])
    status, output = rig.finish("node")
    assert status == 1
    assert_one_line(output, words)


def test_a_file_that_is_not_a_memory_is_left_alone_and_the_node_recovers(rig):
    rig.memory.write_bytes(NOT_A_MEMORY)
    rig.launch(nodes="memory")
    rig.says("memory_node", str(rig.memory))
    with pytest.raises(NodeError, match=rig.memory.name):
        rig.client.objects()
    assert rig.memory.read_bytes() == NOT_A_MEMORY
    assert_one_line(rig.processes.output("memory_node"), str(rig.memory))

    rig.memory.unlink()
    rig.says("memory_node", "no tracker_node")
    assert rig.client.objects() == []
    with Client("/elsewhere", patience=1) as client:

        def hint():
            with pytest.raises(NodeError) as refusal:
                client.objects()
            return f"set ROS_NAMESPACE to {rig.namespace}" in str(refusal.value)

        rig.wait_until(hint, "the hint at the namespace")


def test_a_node_that_does_not_start_by_itself_follows_the_lifecycle(rig):
    rig.launch(nodes="memory", autostart=False)
    assert (rig.state("memory_node"), rig.memory.exists()) == ("unconfigured", False)
    for transition in ("configure", "activate", "deactivate", "cleanup", "configure", "activate"):
        assert rig.change("memory_node", transition)
    assert rig.client.objects() == []
    assert rig.change("memory_node", "shutdown")
    assert rig.processes.stop() == {"memory_node": 0}


def test_an_unreachable_hub_is_named_and_perception_stays_up(rig, tmp_path):
    rig.processes.launch(without_hub(tmp_path), namespace=rig.namespace, nodes="perception", **DETECTED)
    rig.says("perception_node", "model hub")
    assert_one_line(rig.processes.output("perception_node"), "model hub")
    assert rig.processes.stop() == {"perception_node": 0}


def test_egomem_run_exits_when_it_cannot_start(rig):
    rig.memory.write_bytes(NOT_A_MEMORY)
    rig.command("run", "run", "--memory", rig.memory, "--ros-args", "-r", f"__ns:={rig.namespace}")
    status, output = rig.finish("run")
    assert (status, rig.memory.read_bytes()) == (1, NOT_A_MEMORY)
    assert_one_line(output, str(rig.memory))
