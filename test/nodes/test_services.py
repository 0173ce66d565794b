"""The three nodes as processes: one run of the scene, and then every output and service."""

import json
from operator import attrgetter
from types import SimpleNamespace

import numpy as np
import pytest
from mcp_client import call_tools
from nav_msgs.msg import OccupancyGrid
from nodes.rig import DETECTED, Rig, assert_same_objects
from nodes.scene import DEMO, TRUTH
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import CompressedImage, Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from egomem_ros import msg, srv
from egomem_ros.memory.finder import Finder
from egomem_ros.nodes.errors import NodeError
from egomem_ros.nodes.messages import fields
from egomem_ros.nodes.transport import names
from egomem_ros.queries import Area, Code, Query
from egomem_ros.records import EventKind
from egomem_ros.sensors.cameras.decoding import decode_colour
from egomem_ros.sensors.images import decode_image
from egomem_ros.settings import load_settings
from egomem_ros.views.words import change_line

FOUND, BAD_QUERY = srv.FindObject.Response.FOUND, srv.FindObject.Response.BAD_QUERY
OUTPUTS = {
    names.TRACKS: msg.Tracks,
    names.EVENTS: msg.Event,
    names.DETECTIONS_2D: Detection2DArray,
    names.DETECTIONS_3D: Detection3DArray,
    names.DEBUG_IMAGE: Image,
}


@pytest.fixture(scope="module")
def run(scene, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("run")) as rig:
        rig.launch(**DETECTED)
        player = rig.player(scene.records)
        heard = {topic: rig.collect(kind, topic) for topic, kind in OUTPUTS.items()}
        rig.settle()
        rig.play(player, scene.records)
        rig.settle()
        objects = rig.client.objects()
        shoe = next(match for match in objects if match.label == TRUTH["query"] and match.status == "present")
        yield SimpleNamespace(rig=rig, client=rig.client, heard=heard, objects=objects, shoe=shoe)
        assert set(rig.processes.stop().values()) == {0}
        assert not any("Traceback" in rig.processes.output(name) for name in rig.monitor.reports)


def find(run, **values):
    return run.client.call(srv.FindObject, names.FIND, srv.FindObject.Request(**values))


def transform(parent, child, x):
    """A frame that lies x metres along its parent's x axis, turned left by a quarter."""
    from geometry_msgs.msg import TransformStamped

    link = TransformStamped(header=fields.header(0, parent), child_frame_id=child)
    link.transform.translation.x = x
    link.transform.rotation.z = link.transform.rotation.w = 0.5**0.5
    return TFMessage(transforms=[link])


def test_live_equals_replay(run, expected):
    assert_same_objects(run.objects, expected)


def test_diagnostics_give_rates_drops_latency_and_the_tf_chain(run, scene):
    report = run.rig.monitor["perception_node"]
    assert (report.number("frames"), report.number("dropped: overload")) == (TRUTH["frames"], 0)
    assert "10.0 Hz" in report.values[scene.inputs.colour]
    assert report.values["TF chain"].startswith("map -> ")
    assert "frames latency p95 (ms)" in report.values
    assert run.rig.monitor["memory_node"].number("updates") == TRUTH["frames"]


def test_the_standard_outputs_agree_with_the_tracks(run):
    stamp_ns = TRUTH["last_sighting"]["stamp_ns"]

    def last(topic):
        return run.rig.wait_until(
            lambda: next((m for m in run.heard[topic] if fields.read_time(m.header.stamp) == stamp_ns), None), topic
        )

    track = next(track for track in last(names.TRACKS).tracks if track.object_id == run.shoe.object_id)
    flat, solid = (
        next(item for item in last(topic).detections if item.id == str(track.object_id))
        for topic in (names.DETECTIONS_2D, names.DETECTIONS_3D)
    )
    assert np.linalg.norm(fields.read_point(track.position) - TRUTH["position"]) < 0.1
    assert (solid.header.frame_id, solid.bbox.center.position) == ("map", track.position)
    assert flat.header.frame_id == run.shoe.camera
    assert flat.bbox.center.position.x == pytest.approx((track.box[0] + track.box[2]) / 2, abs=0.1)
    assert flat.results[0].hypothesis.class_id == TRUTH["query"]
    appeared = {event.object_id for event in run.heard[names.EVENTS] if event.kind == msg.Event.APPEARED}
    assert appeared >= {match.object_id for match in run.objects}
    assert decode_colour(run.heard[names.DEBUG_IMAGE][-1], 640)[0].std() > 10


def test_markers_show_each_object(run):
    heard = run.rig.collect(MarkerArray, names.MARKERS)
    markers = run.rig.wait_until(lambda: heard, "markers")[0].markers
    boxes = {marker.id: fields.read_point(marker.pose.position) for marker in markers if marker.ns == "objects"}
    assert boxes.keys() == {match.object_id for match in run.objects}
    assert np.allclose(boxes[run.shoe.object_id], run.shoe.position, atol=1e-3)


def test_a_photo_finds_its_object_raw_or_compressed(run):
    seen = run.client.find(Query(object_id=run.shoe.object_id, include_images=True)).matches[0]
    x0, y0, x1, y1 = map(round, seen.picture_box)
    assert decode_image(seen.picture)[y0:y1, x0:x1].size
    photo = (DEMO / "query.jpg").read_bytes()
    raw = run.client.find(Query(image=photo))
    compressed = find(run, compressed_image=CompressedImage(data=fields.flat("B", photo)), max_results=3)
    assert raw.code in (Code.FOUND, Code.NOT_SEEN)
    assert [match.object_id for match in raw.matches] == [match.object_id for match in compressed.matches]


def test_an_answer_is_short_enough_for_a_shell(run):
    response = find(run, object_id=run.shoe.object_id)
    assert response.code == FOUND
    assert f"{response.matches[0].sentence} Object {run.shoe.object_id} is at (1." in response.message
    assert len(response.matches[0].stamps_ns) == 1
    assert len(repr(response)) < 1800
    assert len(run.client.find(Query(object_id=run.shoe.object_id)).matches[0].track) > 5


def test_the_goal_is_level_and_faces_the_object(run):
    match = find(run, object_id=run.shoe.object_id).matches[0]
    goal = fields.read_pose(match.goal.pose)
    towards = (run.shoe.position - goal[:3, 3])[:2]
    assert match.goal.header.frame_id == "map"
    assert np.allclose(goal[:3, 2], [0, 0, 1], atol=1e-5)
    assert goal[:2, 0] @ towards / np.linalg.norm(towards) > 0.999


def test_a_match_arrives_with_its_goals_box_and_shape(run):
    query = Query(object_id=run.shoe.object_id, include_shape=True)
    with Finder(load_settings(memory=run.rig.memory)) as finder:
        (sent,), (arrived,) = finder.find(query).matches, run.client.find(query).matches
    assert (arrived.goal_source, arrived.shape.mask) == ("depth", sent.shape.mask) and "your" not in sent.sentence
    for part in ("other_goals", "box.pose", "box.size", "support_height", "shape.surface"):
        assert np.allclose(attrgetter(part)(arrived), attrgetter(part)(sent), atol=0.51 if "shape" in part else 0.01)


def test_answers_come_in_the_frame_that_the_caller_names(run):
    run.rig.node.create_publisher(TFMessage, "/tf_static", names.LATCHED).publish(transform("map", "dock", 1.0))
    by_id, (x, y, z) = Query(object_id=run.shoe.object_id), run.shoe.position
    answer = run.rig.wait_until(lambda: (a := run.client.find(by_id, "/dock")).matches and a, "the transform")
    match = answer.matches[0]
    assert (match.frame_id, "in dock" in answer.message) == ("dock", True)
    assert np.allclose(match.position, [y, 1 - x, z], atol=1e-3)
    assert np.allclose(match.goal[:2, 3], [run.shoe.goal[1, 3], 1 - run.shoe.goal[0, 3]], atol=1e-3)
    assert {item.frame_id for item in run.client.objects(target_frame="dock")} == {"dock"}
    assert np.allclose(run.client.history(match.object_id, "dock")[-1].position, match.position, atol=0.1)

    request = srv.FindObject.Request(radius=0.02)
    request.near.header.frame_id, request.near.point = "dock", fields.point(match.position)
    near = run.client.call(srv.FindObject, names.FIND, request)
    assert [item.object_id for item in near.matches] == [match.object_id]

    lost = run.client.find(by_id, "nowhere")
    assert (lost.code, "nowhere" in lost.message, lost.matches) == (Code.NO_TRANSFORM, True, ())


def test_a_moving_frame_that_is_no_longer_published_is_refused(run):
    publisher, by_id = run.rig.node.create_publisher(TFMessage, "/tf", 1), Query(object_id=run.shoe.object_id)

    def found():
        publisher.publish(transform("map", "trolley", 1.0))
        return run.client.find(by_id, "trolley").matches

    run.rig.wait_until(found, "the transform")
    run.rig.wait_until(lambda: "last published" in run.client.find(by_id, "trolley").message, "the refusal")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({}, "one of"),
        ({"compressed_image": CompressedImage(format="jpeg")}, "empty"),
        ({"compressed_image": CompressedImage(data=fields.flat("B", b"/etc/passwd"))}, "image"),
        ({"image": Image(width=4, height=4, step=12, encoding="rgb8")}, "bytes"),
        ({"image": Image(width=1, height=1, step=1, encoding="odd", data=[0])}, "odd"),
        ({"image": Image(width=90000, height=90000, step=270000, encoding="rgb8")}, "limit"),
        ({"object_id": 1, "text": "mug"}, "one of"),
        ({"text": "mug " * 1000}, "text"),
        ({"object_id": 1, "radius": float("nan")}, "radius"),
    ],
)
def test_a_bad_query_gets_its_code_and_one_line(run, values, words):
    response = find(run, **values)
    assert (response.code, len(response.message.splitlines())) == (BAD_QUERY, 1)
    assert words in response.message


@pytest.mark.parametrize("object_id", [999, 2**64 - 1])
def test_an_unknown_id_is_named(run, object_id):
    assert run.client.find(Query(object_id=object_id)).code == Code.NOT_SEEN
    for ask in (run.client.history, run.client.forget, lambda number: run.client.name(number, "x")):
        with pytest.raises(NodeError, match=f"no object {object_id}"):
            ask(object_id)


def test_a_past_time_gives_the_place_of_then(run):
    first = next(match for match in run.objects if match.position[1] < -1)
    assert run.client.find(Query(object_id=first.object_id, as_of_ns=first.first_seen_ns - 1)).code == Code.NOT_SEEN
    assert run.client.find(Query(object_id=first.object_id, as_of_ns=TRUTH["moved_ns"])).code == Code.FOUND
    assert run.client.history(first.object_id)[0].kind == EventKind.APPEARED


def test_a_named_object_is_found_by_name_and_has_a_tf_frame(run):
    chosen, name = run.objects[1], 'Oma\'s "Tasse"; DROP TABLE objects'
    heard = run.rig.collect(TFMessage, "/tf")
    run.client.name(chosen.object_id, name)
    child = f"{run.rig.namespace[1:]}/egomem/object_{chosen.object_id}"
    links = run.rig.wait_until(lambda: [t for m in heard for t in m.transforms if t.child_frame_id == child], child)
    assert np.allclose(fields.read_point(links[0].transform.translation), chosen.position, atol=1e-3)
    assert run.client.find(Query(text=name)).matches[0].object_id == chosen.object_id


def test_the_settings_in_force_are_parameters(run):
    request = GetParameters.Request(names=["discoverer", "drop_frames"])
    values = run.client.call(GetParameters, "perception_node/get_parameters", request).values
    assert (values[0].string_value, values[1].bool_value) == ("topic", False)


def test_the_commands_ask_the_services(run):
    run.rig.command("find", "find", "--json", "--id", run.shoe.object_id)
    status, output = run.rig.finish("find")
    assert status == 0
    assert np.allclose(json.loads(output)["matches"][0]["position"], run.shoe.position, atol=1e-3)


def test_changes_are_those_of_the_file_in_any_frame(run):
    with Finder(load_settings(memory=run.rig.memory)) as finder:
        expected = finder.changes(TRUTH["moved_ns"])
    assert list(map(change_line, run.client.changes(TRUTH["moved_ns"]))) == list(map(change_line, expected)) != []
    last = run.client.changes(target_frame="dock")[-1]
    (x, y, z), moved = (expected[-1].after or expected[-1].before).position, last.after or last.before
    assert moved.frame_id == "dock" and np.allclose(moved.position, [y, 1 - x, z], atol=1e-3)


def test_answers_and_histories_tell_their_map(run):
    for told in (run.shoe, run.client.history(run.shoe.object_id)[0]):
        assert (told.map_number, told.in_current_map, told.frame_id) == (1, True, "map")


def test_an_agent_asks_the_services(run):
    calls = (
        ("name_object", {"object_id": run.shoe.object_id, "name": "left shoe"}),
        ("find_object", {"text": "left shoe"}),
    )
    _, (_, found) = call_tools([], calls, ROS_NAMESPACE=run.rig.namespace)
    assert found.content[0].text.startswith("Left shoe is at counter height") and found.content[1].type == "image"


def test_a_published_costmap_decides_the_goal(run):
    by_id, grid = Query(object_id=run.shoe.object_id), OccupancyGrid(header=fields.header(0, "dock"))
    grid.info.width, grid.info.height, grid.info.resolution = 200, 200, 0.05
    grid.info.origin.position = fields.point(np.array([-5, -5, 0]))
    (x, y), cells = run.client.find(by_id, "dock").matches[0].goal[:2, 3], np.zeros((200, 200), np.int8)
    cells[int((y + 5) / 0.05), int((x + 5) / 0.05)] = 100
    publisher = run.rig.node.create_publisher(OccupancyGrid, "global_costmap/costmap", names.LATCHED)
    for data, source in ((cells, "costmap"), (cells[:5], "depth")):  # a malformed one is passed over
        grid.data = fields.flat("b", data)
        publisher.publish(grid)
        run.rig.wait_until(lambda source=source: run.client.find(by_id).matches[0].goal_source == source, source)
        gap = np.linalg.norm(run.client.find(by_id, "dock").matches[0].goal[:2, 3] - [x, y])
        assert gap > 0.2 if source == "costmap" else gap < 0.01


def test_corrections_go_through_the_services_and_are_published(run):
    client, heard = run.client, run.heard[names.EVENTS]
    one, other = sorted(each.object_id for each in client.objects() if not each.name)[:2]
    assert (client.merge(other, one), client.find(Query(object_id=other)).matches[0].object_id) == (one, one)
    client.part(one)
    client.ignore(other)
    assert [each.object_id for each in client.objects(ignored=True)] == [other]
    client.ignore(other, undo=True)

    shoe = client.picked_up(run.shoe.object_id)
    assert client.find(Query(object_id=shoe)).matches[0].in_hand
    client.put_down(shoe, (2, 0, 0.5), frame_id="dock")
    client.name_area(Area("mat", np.array([[1.8, -0.2], [2.2, 0.2]]), (0, 1), frame_id="dock"))
    (match,) = client.find(Query(area="mat")).matches
    assert (match.object_id, match.told, match.areas) == (shoe, True, ("mat",))
    assert np.allclose([match.position[:2], client.areas()[0].corners.mean(axis=0)], [1, 2])
    client.remove_area("mat")
    told = {"merged", "parted", "picked_up", "put_down"}
    run.rig.wait_until(lambda: told <= {event.kind for event in heard}, "the events")

    assert client.enrol("stranger", [(DEMO / "stranger.jpg").read_bytes()]) is None
    assert client.awaited() == ["stranger"]
    client.enrol("stranger", [])
    with pytest.raises(NodeError, match="different ids"):
        client.merge(one, one)
    assert (client.areas(), client.awaited()) == ([], [])


def test_an_ignored_object_is_on_no_topic_and_gets_no_other_id(run, scene):
    junk = next(match for match in run.client.objects() if match.position[1] < -1 and match.status == "present")
    run.client.ignore(junk.object_id)
    run.heard[names.TRACKS].clear()
    run.rig.play(run.rig.player(scene.records), scene.cut(0, 3))
    run.rig.settle()
    labels = {track.label for message in run.heard[names.TRACKS] for track in message.tracks}
    assert labels and junk.label not in labels | {match.label for match in run.client.objects()}
    run.client.ignore(junk.object_id, undo=True)


def test_a_forgotten_object_is_gone_and_its_id_is_never_used_again(run, scene):
    gone = next(match for match in run.objects if match.position[1] < -1 and match.status == "present")
    run.client.forget(gone.object_id)
    assert run.client.find(Query(object_id=gone.object_id)).code == Code.NOT_SEEN
    run.rig.play(run.rig.player(scene.records), scene.cut(0, 3))
    run.rig.settle()
    again = [match.object_id for match in run.client.objects() if match.label == gone.label]
    assert len(again) == 1
    assert again[0] > max(match.object_id for match in run.objects)
