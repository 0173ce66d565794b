"""Two hosts, as network namespaces joined only to each other: two cameras on one, tracker and memory on the other."""

import dataclasses
import os
import secrets
import subprocess

import pytest
from geometry_msgs.msg import TransformStamped
from nodes.rig import DETECTED, assert_each_object_once, remembered
from nodes.scene import TRUTH
from rclpy.serialization import deserialize_message, serialize_message
from tf2_msgs.msg import TFMessage

from egomem_ros.nodes.messages import fields
from egomem_ros.nodes.tools.local import executable

# No shared memory, which would reach across the namespaces; and a short lease, so that the hosts do lose each other.
PROFILE = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
<transport_descriptors><transport_descriptor>
  <transport_id>udp</transport_id><type>UDPv4</type><receiveBufferSize>4194304</receiveBufferSize>
</transport_descriptor></transport_descriptors>
<participant profile_name="host" is_default_profile="true"><rtps>
  <userTransports><transport_id>udp</transport_id></userTransports><useBuiltinTransports>false</useBuiltinTransports>
  <builtin><discovery_config>
    <leaseDuration><sec>5</sec></leaseDuration><leaseAnnouncement><sec>1</sec></leaseAnnouncement>
  </discovery_config></builtin>
</rtps></participant></profiles>"""


def ip(*words):
    subprocess.run(["ip", *words], check=True, capture_output=True)


@pytest.fixture
def hosts(rig, tmp_path):
    """The names of the two namespaces, and for each the words that run a command on it."""
    names = [f"egomem_{secrets.token_hex(4)}" for _ in range(2)]
    try:
        for name in names:
            ip("netns", "add", name)
            rig.callback(ip, "netns", "delete", name)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs `ip` and the right to make network namespaces")
    ip("link", "add", "wire", "netns", names[0], "type", "veth", "peer", "name", "wire", "netns", names[1])
    for number, name in enumerate(names, 1):
        ip("-n", name, "address", "add", f"192.0.2.{number}/24", "dev", "wire")
        for device in ("lo", "wire"):
            ip("-n", name, "link", "set", device, "up")
    (tmp_path / "host.xml").write_text(PROFILE)
    scope = "ROS_LOCALHOST_ONLY=0" if "ROS_LOCALHOST_ONLY" in os.environ else "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET"
    variables = scope, f"FASTRTPS_DEFAULT_PROFILES_FILE={tmp_path / 'host.xml'}"
    return {name: ["ip", "netns", "exec", name, "env", *variables] for name in names}


def two_cameras(scene, left, right):
    """Two stretches of the scene, from two cameras in the same place. The right one has a frame of its own."""
    left, right = scene.cut(*left, "/left"), scene.cut(*right, "/right")
    static = next(record for record in left if record.topic == "/tf_static")
    links = deserialize_message(static.data, TFMessage)
    links.transforms.append(
        TransformStamped(header=fields.header(0, "camera_color_optical_frame"), child_frame_id="right")
    )
    moving = sorted({*left, *right} - {static}, key=lambda record: (record.received_ns, record.topic))
    return [dataclasses.replace(static, data=serialize_message(links), received_ns=moving[0].received_ns), *moving]


def test_two_cameras_feed_a_tracker_on_another_host_across_a_broken_link(rig, scene, hosts, tmp_path):
    (_, robot), (server_name, server) = hosts.items()
    processes = rig.processes
    processes.launch(server, nodes="tracker,memory", memory=rig.memory)
    for side, frame in (("left", ""), ("right", "right")):
        topics = {"colour_topic": f"/{side}{scene.inputs.colour}", "detections_topic": f"/{side}/detections"}
        processes.launch(robot, nodes="perception", camera=side, namespace="", camera_frame=frame, **DETECTED | topics)

    def play(name, rate, left, right):
        bag = scene.write(tmp_path / name, two_cameras(scene, left, right))
        processes.start("play", [*robot, executable("egomem"), "play", bag, "--rate", rate])
        assert rig.finish("play")[0] == 0

    def seen_until(seconds):
        stamps = [match.last_seen_ns for match in remembered(rig.memory)] if rig.memory.exists() else []
        return max(stamps, default=0) >= scene.start_ns + seconds * 1e9

    for side in ("left", "right"):
        rig.wait_until(lambda side=side: "no such Image" in processes.output(f"perception_node_{side}"), "the cameras")
    play("table", 1, left=(0, 3.5), right=(0, 2))
    rig.wait_until(lambda: seen_until(2), "the first objects")
    before = {match.label: match.object_id for match in remembered(rig.memory)}
    warnings = processes.output("tracker_node").count("no perception_node")

    ip("-n", server_name, "link", "set", "wire", "down")
    play("sideboard", 3, left=(0, 0), right=(5.5, 9))
    rig.wait_until(lambda: processes.output("tracker_node").count("no perception_node") > warnings, "the loss")
    assert not seen_until(4)
    ip("-n", server_name, "link", "set", "wire", "up")
    rig.wait_until(lambda: seen_until(7), "what was seen while the link was down")
    assert set(processes.stop().values()) == {0}

    found = remembered(rig.memory)
    assert_each_object_once(found)
    assert before.items() <= {match.label: match.object_id for match in found}.items()
    assert len(found) == len(TRUTH["objects"])
    assert {match.camera for match in found} == {"camera_color_optical_frame", "right"}
