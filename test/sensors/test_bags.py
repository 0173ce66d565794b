"""Bags in every container, whole and damaged, and the bags of real drivers."""

import shutil
import sqlite3

import numpy as np
import pytest
from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from sensors import rig
from sensors.checks import assert_clean, read
from sensors.rig import write_bag

from egomem_ros.sensors.cameras.decoding import decode_colour, decode_depth
from egomem_ros.sensors.errors import RecordingError, SensorError
from egomem_ros.sensors.files.bags import Bag
from egomem_ros.sensors.files.serialisation import typestore
from egomem_ros.sensors.messages import stamp_of
from egomem_ros.sensors.poses.locator import Locator
from egomem_ros.sensors.poses.tree import matrix_of, pose_along, sample_of
from egomem_ros.sensors.recording import Recording
from egomem_ros.sensors.settings import DEFAULTS
from egomem_ros.sensors.topics import Inputs

ARRIVALS = rig.clean().arrivals()


def write_ros1(folder, compression=None):
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
    folder.mkdir()
    writer = rosbag1.Writer(folder / "take.bag")
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        connections = {}
        for received_ns, topic, message in ARRIVALS:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic.lstrip("/"), kind, typestore=store)
            writer.write(
                connections[topic], received_ns, typestore().cdr_to_ros1(typestore().serialize_cdr(message, kind), kind)
            )
    return folder


WRITERS = {
    "mcap": lambda path: write_bag(path, ARRIVALS),
    "mcap, zstd chunks": lambda path: write_bag(path, ARRIVALS, compression="STORAGE"),
    "mcap, zstd file": lambda path: write_bag(path, ARRIVALS, compression="FILE"),
    "sqlite3": lambda path: write_bag(path, ARRIVALS, "SQLITE3"),
    "sqlite3, zstd file": lambda path: write_bag(path, ARRIVALS, "SQLITE3", "FILE"),
    "sqlite3, zstd messages": lambda path: write_bag(path, ARRIVALS, "SQLITE3", "MESSAGE"),
    "ros1": write_ros1,
    "ros1, lz4": lambda path: write_ros1(path, "LZ4"),
}


def only_file(folder):
    (folder / "metadata.yaml").unlink(missing_ok=True)
    (file,) = folder.iterdir()
    return file


@pytest.mark.parametrize("container", WRITERS)
def test_containers_whole_bare_and_cut(container, tmp_path, caplog):
    folder = WRITERS[container](tmp_path / "bag").rename(tmp_path / "my bag #1 (50%?)")
    whole = read(folder)
    assert_clean(whole)
    file = only_file(folder)
    assert len(read(file)) == 15 and not caplog.text

    cut = file.read_bytes()[: file.stat().st_size * 2 // 3]
    file.write_bytes(cut)
    frames = read(folder)
    assert 5 <= len(frames) < 15 and f"{file} is cut short" in caplog.text
    assert all((ours.colour == theirs.colour).all() for ours, theirs in zip(frames, whole))
    assert_clean(frames, least=4)
    assert file.read_bytes() == cut


def test_what_a_killed_recorder_leaves_in_the_write_ahead_log(tmp_path):
    source = only_file(write_bag(tmp_path / "source", ARRIVALS, "SQLITE3"))
    database = sqlite3.connect(source, isolation_level=None)
    rows = database.execute("SELECT * FROM messages").fetchall()
    database.executescript("DELETE FROM messages; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0")
    database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
    crashed = shutil.copytree(source.parent, tmp_path / "crashed")
    database.close()
    assert_clean(read(crashed))


def test_a_split_bag_is_read_in_order_and_its_holes_are_reported(tmp_path, caplog):
    folder = tmp_path / "split"
    folder.mkdir()
    for number, start in zip((8, 9, 10), (0, 40, 80)):
        only_file(write_bag(tmp_path / str(number), ARRIVALS[start : start + 40])).rename(folder / f"a_{number}.mcap")
    (folder / "a_11.mcap").touch()
    (folder / "metadata.yaml").write_text("rosbag2_bagfile_information: {relative_file_paths: [a_7.mcap, a_8.mcap]}")
    assert_clean(read(folder / "metadata.yaml"))
    assert "a_11.mcap is empty" in caplog.text and "a_7.mcap is missing" in caplog.text


def test_a_message_that_cannot_be_deserialized_is_skipped(tmp_path, caplog):
    file = only_file(write_bag(tmp_path / "bag", ARRIVALS, "SQLITE3"))
    with sqlite3.connect(file) as database:
        database.execute("UPDATE messages SET data = x'00010000ff' WHERE timestamp = ?", (rig.START_NS + 510 * rig.MS,))
    assert_clean(read(file), least=14)
    assert "cannot be deserialized" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent", None, "does not exist"),
        ("absent.mcap", None, "does not exist"),
        ("a.mcap", b"", "is empty"),
        ("a.db3", b"not a database", "is not an MCAP, sqlite3 or ROS 1 bag"),
        ("a.mcap", b"\x89MCAP0\r\n" + b"\xff" * 99, "holds no message"),
        ("a.db3", b"SQLite format 3\0" + b"\xff" * 999, "holds no message"),
        ("notes.txt", b"hello", "neither a bag"),
        ("a.mp4", b"\0" * 999, "neither a bag"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_recording_gets_one_line(name, content, message, tmp_path, capfd):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(RecordingError, match=message):
        Recording(tmp_path / name)
    assert capfd.readouterr().err == ""


def test_the_folder_above_a_bag_points_to_it(tmp_path):
    write_bag(tmp_path / "bag", ARRIVALS[:3])
    with pytest.raises(RecordingError, match=f"did you mean {tmp_path / 'bag'}"):
        Recording(tmp_path)


def test_an_absent_topic_is_named_beside_those_there(tmp_path):
    with pytest.raises(SensorError, match=f"colour_topic is /rgb, but .* {rig.COLOUR}"):
        read(write_bag(tmp_path / "bag", ARRIVALS), colour_topic="/rgb")


def test_spots_raw_and_compressed_images_match(data):
    def images(name):
        with Bag(data / "driver_bags" / name) as bag:
            return {topic.partition("/compressed")[0]: bag.first(topic) for topic in bag.channels}

    raw, packed, depth = (images(f"spot_{name}.bag") for name in ("raw", "compressed", "compressed_depth"))
    ((topic, quantised),) = depth.items()
    metres = decode_depth(raw.pop(topic))
    assert metres.any() and (metres == decode_depth(quantised)).all() and (metres == decode_depth(packed[topic])).all()
    assert len(raw) == 3
    for topic, image in raw.items():
        assert np.abs(decode_colour(image, 640)[0].astype(int) - decode_colour(packed[topic], 640)[0]).mean() < 6


def test_nav2s_tree_resolves_to_where_its_localiser_says(data):
    locator, waiting, misses = Locator(DEFAULTS, Inputs("", "")), [], []
    with Bag(data / "driver_bags/nav2_turtlebot.mcap") as bag:
        for record in bag.records(["/tf", "/tf_static", "/amcl_pose"]):
            if record.topic != "/amcl_pose":
                locator.tree.add(record.message(), static=record.topic == "/tf_static")
                continue
            waiting.append(record.message())
            if len(waiting) > 3:  # its correction is dated a second ahead, so look back at an earlier one
                said = waiting[-3].pose.pose
                world, route = locator.route("oakd_rgb_camera_optical_frame")
                camera = matrix_of(sample_of(said.position, said.orientation)) @ pose_along(route[2:], None)
                misses.append(np.linalg.norm((pose_along(route, stamp_of(waiting[-3])) - camera)[:3, 3]))
    assert world == "map" and len(misses) > 100 and max(misses) < 0.15


@pytest.mark.parametrize(("name", "world", "count"), [("kitchen", "map", 334), ("headset", "world", 369)])
def test_real_recordings_need_no_settings(data, name, world, count):
    with Recording(data / "recordings" / name / "bag") as recording:
        assert recording.frame_count == count
        for _, frame in zip(range(40), recording):
            assert frame.world_frame == world and frame.pose[2, 1] < -0.5 and frame.correction is None
            assert 0.5 < np.median(frame.depth[frame.depth > 0]) < 4
