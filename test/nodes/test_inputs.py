"""What live graphs look like. The inputs run in this process, as the perception node runs them."""

import dataclasses
from contextlib import ExitStack, suppress

import numpy as np
import pytest
from geometry_msgs.msg import TransformStamped
from nodes.scene import DEMO
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensors import rig as frames_rig
from sensors.checks import clean_positions
from tf2_msgs.msg import TFMessage

from egomem_ros.nodes.errors import UnknownFrameError
from egomem_ros.nodes.frames import Frames
from egomem_ros.nodes.messages import fields
from egomem_ros.nodes.parameters import read_settings
from egomem_ros.nodes.ros import spinning
from egomem_ros.nodes.tools.listener import LiveSource
from egomem_ros.nodes.transport import names
from egomem_ros.nodes.transport.graph import message_class
from egomem_ros.nodes.transport.inputs import LiveInputs
from egomem_ros.nodes.transport.receiver import Receiver
from egomem_ros.sensors import messages
from egomem_ros.sensors.files.serialisation import Record, typestore
from egomem_ros.sensors.recording import Recording
from egomem_ros.sensors.settings import SensorSettings

SECONDS = 1.5  # of the scene; longer than an image waits for its pose


@pytest.fixture(scope="module")
def clean():
    with Recording(DEMO / "bag") as frames:
        return {frame.stamp_ns: frame for frame, _ in zip(frames, range(20))}


class Graph:
    def __init__(self, rig):
        self.rig = rig

    def camera(self, records, quality=1000):
        """Advertises the records' topics, and publishes those of /tf_static at once. Returns a sender of the rest."""
        types = {record.topic: record.type for record in records}
        publishers = {
            topic: self.rig.node.create_publisher(
                message_class(kind), topic, names.LATCHED if "static" in topic else quality
            )
            for topic, kind in types.items()
        }
        for record in records:
            if "static" in record.topic:
                publishers[record.topic].publish(record.data)

        def send():
            for record in records:
                if "static" not in record.topic:
                    publishers[record.topic].publish(record.data)

        return send

    def node(self, rules):
        arguments = ["--ros-args", *(word for rule in rules for word in ("-r", rule))]
        node = Node("inputs", namespace=self.rig.namespace, cli_args=arguments, context=self.rig.node.context)
        self.rig.callback(node.destroy_node)
        return node

    def inputs(self, rules=(), **values):
        node = self.node(rules)
        self.live, self.said = LiveInputs(Receiver(node), read_settings(node, values).sensors, 100), []
        node.create_timer(0.1, lambda: (self.live.refresh(True), self.said.append("; ".join(self.live.warnings()))))
        self.rig.enter_context(spinning(node))

    def says(self, *phrases, send=lambda: None):
        def said():
            send()
            return self.said and all(phrase in self.said[-1] for phrase in phrases)

        self.rig.wait_until(said, f"the words {phrases}", 60)

    def frame(self, send):
        """Sends the records again and again, as a looped bag, until a whole frame comes of them."""

        def whole():
            send()
            frame = self.live.assembler and self.live.assembler.next_frame(1, timeout=0.5)
            return frame and frame.depth is not None and frame.pose is not None and frame

        return self.rig.wait_until(whole, "a frame", 60)


@pytest.fixture
def graph(rig):
    return Graph(rig)


def assert_clean(frame, clean):
    expected = clean[frame.stamp_ns]
    assert np.array_equal(frame.colour, expected.colour)
    assert np.array_equal(frame.depth, expected.depth)
    assert np.allclose(frame.pose, expected.pose)


@pytest.mark.parametrize("quality", [1000, qos_profile_sensor_data], ids=["reliable", "best effort"])
def test_it_connects_to_any_publisher_and_gets_a_tf_static_from_long_before(graph, scene, clean, quality):
    send = graph.camera(scene.cut(0, SECONDS), quality)
    graph.inputs()
    assert_clean(graph.frame(send), clean)


def test_a_camera_info_that_was_sent_once_is_enough(graph, scene, clean):
    records = scene.cut(0, SECONDS)
    for topic, record in {r.topic: r for r in reversed(records) if r.type == messages.CAMERA_INFO}.items():
        graph.rig.node.create_publisher(message_class(record.type), topic, names.LATCHED).publish(record.data)
    send = graph.camera([record for record in records if record.type != messages.CAMERA_INFO])
    graph.inputs()
    assert_clean(graph.frame(send), clean)


def test_a_missing_tf_static_is_named_and_taken_up_when_it_comes(graph, scene, clean):
    send = graph.camera(scene.cut(0, SECONDS, without=["/tf_static"]))
    graph.inputs()
    graph.says("camera_color_optical_frame", "/tf_static", send=send)
    graph.camera(scene.cut(0, 0))
    assert_clean(graph.frame(send), clean)


def test_a_silent_topic_is_named_beside_those_that_are_heard(graph, scene):
    graph.camera(scene.cut(0, SECONDS))
    send = graph.camera(scene.cut(0, SECONDS, without=[scene.inputs.colour]))
    graph.inputs()
    graph.says(
        f"nothing has arrived on {scene.inputs.colour}", f"have arrived on: {scene.inputs.colour_info}", send=send
    )


def test_an_absent_topic_is_named_beside_those_that_exist(graph, scene):
    graph.camera(scene.cut(0, SECONDS))
    graph.inputs(colour_topic="/typo")
    graph.says("/typo", scene.inputs.colour)


def test_several_cameras_are_listed_and_none_is_picked(graph, scene):
    for prefix in ("/left", "/right"):
        graph.camera(scene.cut(0, SECONDS, prefix))
    graph.inputs()
    graph.says("set colour_topic", "/left/camera", "/right/camera")
    assert graph.live.assembler is None


def test_remapping_picks_a_camera_and_a_tf_tree(graph, scene, clean):
    graph.camera(scene.cut(0, SECONDS, "/left", without=["/tf", "/tf_static"]))
    records = scene.cut(0, SECONDS, "/right")
    send = graph.camera([dataclasses.replace(r, topic=r.topic.replace("/tf", "/tree")) for r in records])
    graph.inputs([f"colour:=/right{scene.inputs.colour}", "/tf:=/tree", "/tf_static:=/tree_static"])
    assert_clean(graph.frame(send), clean)


def test_a_remapping_counts_as_its_setting(graph):
    node = graph.node(["colour:=/front", "depth:=/tof", "detections:=/found"])
    settings = read_settings(node, {"config": "realsense", "depth_topic": "/given"})
    assert (settings.sensors.colour_topic, settings.sensors.depth_topic) == ("/front", "/given")
    assert (settings.sensors.detections_topic, settings.perception.discoverer) == ("/found", "topic")


def test_the_camera_in_the_nodes_own_namespace_is_taken(graph, scene, clean):
    graph.camera(scene.cut(0, SECONDS, "/other"))
    send = graph.camera(scene.cut(0, SECONDS, graph.rig.namespace))
    graph.inputs()
    assert_clean(graph.frame(send), clean)


@pytest.mark.parametrize("colour", ["rgb/preview/image_raw", "rgb/image_raw"])
def test_depth_is_told_from_colour_by_its_encoding(graph, colour):
    take = frames_rig.clean()
    names_now = {frames_rig.COLOUR: colour, frames_rig.DEPTH: "stereo/image_raw"}
    names_now |= {frames_rig.COLOUR_INFO: colour.replace("image_raw", "camera_info")}
    for old, new in names_now.items():
        take = take.renamed(old, f"/oakd/{new}")
    assert_balls_in_place(graph, take.without(frames_rig.DEPTH_INFO))


def test_video_and_a_cloud(graph):
    take = frames_rig.clean().but(
        frames_rig.COLOUR, frames_rig.packets(range(0, 1500, 100), "libx264", "CompressedImage")
    )
    assert_balls_in_place(graph, take.with_depth(frames_rig.cloud).without(frames_rig.DEPTH_INFO))


def assert_balls_in_place(graph, take):
    kinds = {topic: sent[0].__msgtype__ for topic, sent in take.topics.items()}
    data = ((at, topic, bytes(typestore().serialize_cdr(each, kinds[topic]))) for at, topic, each in take.arrivals())
    send = graph.camera([Record(topic, kinds[topic], at, each, False) for at, topic, each in data])
    graph.inputs()
    balls = frames_rig.ball_positions(graph.frame(send))
    assert len(balls) >= 2 and all(np.linalg.norm(balls[at] - clean_positions()[at]) < 0.03 for at in balls)


def test_the_memory_node_reads_namespaced_and_plain_tf_together(graph):
    for topic, parent, child in ((f"{graph.rig.namespace}/tf_static", "site", "shed"), ("/tf_static", "shed", "shelf")):
        link = TransformStamped(header=fields.header(0, parent), child_frame_id=child)
        link.transform.translation.x = 1.0
        graph.rig.node.create_publisher(TFMessage, topic, names.LATCHED).publish(TFMessage(transforms=[link]))
    node = graph.node(())
    graph.rig.enter_context(spinning(node))
    frames = Frames(Receiver(node), SensorSettings())

    def offset():
        with suppress(UnknownFrameError):
            return frames.lookup("site", "shelf")[0, 3]

    assert graph.rig.wait_until(offset, "the transform", 60) == 2


def test_with_no_pose_it_waits_and_names_fixed_camera(graph, scene):
    send = graph.camera(scene.cut(0, SECONDS, without=["/tf", "/tf_static"]))
    graph.inputs()
    graph.says("fixed_camera", send=send)
    assert graph.live.assembler.next_frame() is None
    graph.inputs(fixed_camera=True)
    frame = graph.frame(send)
    assert frame.world_frame == frame.camera
    assert np.allclose(frame.pose, np.eye(4))


def test_depth_that_starts_late_is_taken_up(graph, scene, clean):
    send = graph.camera(scene.cut(0, SECONDS, without=[scene.inputs.depth]))
    graph.inputs()
    graph.rig.wait_until(lambda: graph.live.assembler, "a first choice")
    send_depth = graph.camera([record for record in scene.cut(0, SECONDS) if record.topic == scene.inputs.depth])
    assert_clean(graph.frame(lambda: (send_depth(), send())), clean)


def test_the_listener_gives_probe_the_topics_their_quality_and_messages(graph, scene):
    graph.camera(scene.cut(0, SECONDS), qos_profile_sensor_data)
    with ExitStack() as stack:
        listener = stack.enter_context(LiveSource())
        topics = graph.rig.wait_until(lambda: scene.inputs.colour in (found := listener.topics()) and found, "topics")
        assert topics[scene.inputs.colour] == (messages.COMPRESSED_IMAGE, "best effort")
        assert topics["/tf_static"] == (messages.TF, "reliable, transient local")
        heard = listener.listen(["/tf_static"], 60)
        assert next(heard)[1].transforms
        heard.close()
