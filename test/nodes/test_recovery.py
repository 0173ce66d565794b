"""Nodes are killed, stopped, paused and overloaded."""

import signal
import sys

from nodes.rig import DETECTED, assert_each_object_once, assert_same_objects, remembered
from nodes.scene import TRUTH

from egomem_ros import msg
from egomem_ros.nodes.messages.fields import read_time
from egomem_ros.nodes.transport import names


def restart(rig, stage, **arguments):
    rig.processes.stop(f"{stage}_node", number=signal.SIGKILL)
    rig.launch(nodes=stage, **DETECTED, **arguments)


def test_a_killed_memory_catches_up_and_ctrl_c_loses_nothing(rig, scene, expected):
    rig.launch(**DETECTED)
    player = rig.player(scene.records)
    rig.settle()
    rig.play(player, scene.cut(0, 2))
    rig.processes.stop("memory_node", number=signal.SIGKILL)
    rig.play(player, scene.cut(2, 12))
    rig.launch(nodes="memory", **DETECTED)
    rig.settle()
    rig.play(player, scene.cut(12))
    assert set(rig.processes.stop().values()) == {0}

    found = remembered(rig.memory)
    assert_same_objects(found, expected)
    assert [match.last_seen_ns for match in found] == [match.last_seen_ns for match in expected]


def test_a_killed_tracker_or_perception_makes_no_duplicates_and_reuses_no_id(rig, scene):
    rig.launch(**DETECTED)
    player, heard = rig.player(scene.records), rig.collect(msg.Tracks, names.TRACKS)
    rig.settle()
    for stage, start, end in [("tracker", 0, 2), ("perception", 2, 7), ("tracker", 7, 12), ("", 12, 99)]:
        rig.play(player, scene.cut(start, end))
        if stage:
            restart(rig, stage)
        rig.settle()
        rig.wait_until(lambda: scene.inputs.colour in rig.monitor["perception_node"].values, "the camera to be chosen")

    assert_each_object_once(rig.client.objects())
    pairs = {(track.object_id, track.label) for message in heard for track in message.tracks}
    assert len(pairs) == len(dict(pairs))
    soon_after = [message for message in heard if 2.0 < (read_time(message.header.stamp) - scene.start_ns) / 1e9 < 3]
    assert any(message.tracks for message in soon_after)


def test_the_tracker_starts_anew_when_the_memory_is_another_file(rig, scene, tmp_path):
    rig.launch(**DETECTED)
    player = rig.player(scene.records)
    rig.settle()
    rig.play(player, scene.cut(0, 5))
    rig.settle()
    restart(rig, "memory", memory=tmp_path / "other.db")
    rig.settle()
    rig.play(player, scene.cut(5))
    rig.settle()
    assert_each_object_once(rig.client.objects())
    assert all(rig.client.history(match.object_id)[0].kind == "appeared" for match in rig.client.objects())


def test_egomem_run_starts_by_itself_pauses_and_skips_to_the_newest_frame(rig, scene):
    flags = "--discoverer", "topic", "--detections-topic", "/detections", "--memory", rig.memory
    rig.command("run", "run", *flags, "--ros-args", "-p", "use_sim_time:=true")
    player = rig.player(scene.records)
    rig.settle()
    assert {rig.state(name) for name in rig.monitor.reports} == {"active"}

    assert rig.change("perception_node", "deactivate")
    rig.says("perception_node", "paused")
    rig.wait_until(lambda: not rig.node.count_subscribers(scene.inputs.colour), "the images to be let go")
    player.play(scene.cut(0, 5), rate=10)
    assert rig.change("perception_node", "activate")
    rig.play(player, scene.cut(16, 17), rate=1)
    player.play(scene.cut(17), rate=1000)

    def counts():
        report = rig.monitor["perception_node"]
        return report.number("frames"), report.number("dropped: overload"), report.values[scene.inputs.colour]

    rig.wait_until(lambda: f" {sum(counts()[:2]):.0f} messages" in counts()[2] and counts()[1], "drops to be counted")
    assert rig.processes.stop() == {"run": 0}
    found = remembered(rig.memory)
    assert all(match.first_seen_ns > TRUTH["moved_ns"] for match in found)
    assert "Traceback" not in rig.processes.output("run")


FAULTY_PERCEPTION = """
import itertools, sys
from egomem_ros.networks.descriptors import Describer
from egomem_ros.nodes.perception_node import PerceptionNode
from egomem_ros.nodes.process import main

calls, views = itertools.count(), Describer.views
Describer.views = lambda self, crops, *rest: 1 / 0 if crops and not next(calls) else views(self, crops, *rest)
sys.exit(main(PerceptionNode))
"""


def test_a_fault_in_discovery_costs_one_frame_and_shows_on_the_diagnostics(rig, scene):
    given = [word for name, value in DETECTED.items() for word in ("-p", f"{name}:={value}")]
    rig.processes.start(
        "perception_node",
        [sys.executable, "-c", FAULTY_PERCEPTION, "--ros-args", "-r", f"__ns:={rig.namespace}", *given],
    )
    rig.launch(nodes="tracker,memory")
    player = rig.player(scene.records)
    rig.settle()
    rig.play(player, scene.cut(0, 3))
    assert rig.says("perception_node", "ZeroDivisionError").number("faults") == 1
    rig.wait_until(rig.client.objects, "objects from the later frames")
