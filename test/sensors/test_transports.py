"""Clouds, bundles, video and RealSense Viewer's bags give the clean result, or a message."""

import dataclasses
import struct

import numpy as np
import pytest
from rosbags import rosbag1
from rosbags.typesys import Stores, get_typestore
from sensors import rig
from sensors.checks import assert_clean, both_ways, ms_of, read, refused, replayed, streamed
from sensors.rig import CAMERA, COLOUR, COLOUR_INFO, DEPTH, DEPTH_INFO, EYE, OPTICAL, clean, make, view

from egomem_ros.geometry import Intrinsics, invert
from egomem_ros.sensors.files.serialisation import Record, typestore

POINTS, BODY = "/camera/depth_registered/points", OPTICAL[:3, :3]
STAMPS = range(0, 1000, 100)


def with_cloud(encode):
    return clean(0.5).with_depth(encode).renamed(DEPTH, POINTS).without(DEPTH_INFO)


def holed(depth):
    return np.where(np.indices(depth.shape)[0] < 20, np.nan, depth)


CLOUDS = {
    "registered": lambda ms, z: rig.cloud(ms, holed(z)),
    "thinned, as big-endian doubles": lambda ms, z: rig.cloud(ms, z, step=2, kind=">f8"),
    "in the body frame": lambda ms, z: rig.cloud(ms, z, "camera_link", BODY),
    "x ahead in a frame called optical": lambda ms, z: rig.cloud(ms, z, EYE, BODY),
}


@pytest.mark.parametrize("form", CLOUDS)
def test_organised_clouds(form):
    assert_clean(both_ways(with_cloud(CLOUDS[form])), least=5)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda cloud: dataclasses.replace(cloud, height=1), "not organised"),
        (lambda cloud: dataclasses.replace(cloud, data=cloud.data[:999]), "too short"),
        (lambda cloud: dataclasses.replace(cloud, data=np.roll(cloud.data, 16 * 128)), "not those of a camera"),
    ],
)
def test_a_cloud_that_is_no_depth_image_is_named(spoil, words):
    frames, status = streamed(with_cloud(lambda ms, z: spoil(rig.cloud(ms, z))), depth_topic=POINTS)
    assert all(frame.depth is None for frame in frames) and words in status.reasons["sound depth"]


NO_IMAGE = make("sensor_msgs/Image", rig.header(0, ""), 0, 0, "", 0, 0, np.zeros(0, np.uint8))
NO_FILE = rig.compressed(0, "", b"", "")


def bundle(ms, colour, depth):
    raw = [part if hasattr(part, "encoding") else NO_IMAGE for part in (colour, depth)]
    packed = [part if hasattr(part, "format") else NO_FILE for part in (colour, depth)]
    return make("rtabmap_msgs/RGBDImage", rig.header(ms, EYE), rig.info(ms), rig.info(ms), *raw, *packed)


def bundled(encode_depth):
    def one(ms):
        jpeg = rig.compressed(ms, "jpg", rig.file_of(view(ms)[0][..., ::-1], ".jpg"))
        depth = encode_depth(ms, view(ms)[1])
        return bundle(ms, jpeg if hasattr(depth, "format") else rig.image(ms, view(ms)[0], "rgb8"), depth)

    return clean(0.3).but(COLOUR, one).renamed(COLOUR, "/rgbd_image").without(COLOUR_INFO, DEPTH, DEPTH_INFO)


BUNDLED_DEPTHS = {
    "raw": lambda ms, z: rig.image(ms, z, "32FC1"),
    "png with no header": lambda ms, z: rig.compressed(0, "png", rig.file_of(rig.millimetres(z)), ""),
    "floats as png": lambda ms, z: rig.compressed(ms, "png", rig.file_of(z[..., None].view(np.uint8))),
    "rvl": lambda ms, z: rig.compressed(ms, "rvl", b"DEPTHRVL" + rig.rvl(rig.millimetres(z))),
    "compressedDepth": rig.compressed_depth,
}


@pytest.mark.parametrize("form", BUNDLED_DEPTHS)
def test_rgbd_images(form):
    assert_clean(both_ways(bundled(BUNDLED_DEPTHS[form])), least=3)


def test_the_right_image_of_a_stereo_pair_is_no_depth():
    frames = replayed(bundled(lambda ms, z: rig.image(ms, view(ms)[0][..., 0], "mono8")).arrivals())
    assert [frame.depth for frame in frames] == [None] * 3


def test_fields_after_those_that_are_read_are_ignored():
    message = bundle(0, rig.image(0, view(0)[0], "rgb8"), NO_IMAGE)
    data = bytes(typestore().serialize_cdr(message, message.__msgtype__)) + bytes(range(99))
    assert (Record("/rgbd", message.__msgtype__, 0, data, False).message().rgb.data == message.rgb.data).all()


def filmed(packets):
    return clean(1).but(f"{COLOUR}/ffmpeg", packets).without(COLOUR)


@pytest.mark.parametrize(
    ("encoder", "kind", "name"),
    [
        ("libx264", "FFMPEGPacket", None),
        ("libx265", "FFMPEGPacket", "hevc;yuv420p;bgr8;rgb8"),
        ("mjpeg", "FFMPEGPacket", None),
        ("libx264", "CompressedVideo", "h264"),
        ("libx265", "CompressedVideo", "h265"),
        ("libx264", "CompressedImage", "h264"),
    ],
)
def test_video(encoder, kind, name):
    frames = both_ways(filmed(rig.packets(STAMPS, encoder, kind, name)))
    assert_clean(frames, least=10)
    assert np.abs(frames[7].colour.astype(int) - view(700)[0]).mean() < 4


def test_packets_that_are_sent_out_of_their_order():
    packets = rig.packets(STAMPS, "libx264", "FFMPEGPacket", b_frames=2)
    assert list(map(rig.ms_of, packets)) != list(STAMPS)
    take, sent = filmed(packets), iter(packets)
    arrivals = [(at, topic, next(sent) if "ffmpeg" in topic else each) for at, topic, each in take.arrivals()]
    frames = replayed(arrivals)
    assert list(map(ms_of, frames)) == list(STAMPS)
    assert_clean(frames, least=10)


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_video_that_is_joined_late_begins_at_a_key_frame(encoder):
    frames = replayed(filmed(rig.packets(STAMPS, encoder, "FFMPEGPacket")[2:]).arrivals())
    assert ms_of(frames[0]) == 500
    assert_clean(frames, least=5)


def test_another_codec_is_refused_by_name():
    refused(filmed(rig.packets(STAMPS[:2], "mjpeg", "FFMPEGPacket", "prores")), "'prores' is not supported")


@pytest.mark.parametrize(("unit", "model"), [(0.001, "Brown Conrady"), (0.0001, "Inverse Brown Conrady")])
def test_a_bag_of_realsense_viewer(unit, model, tmp_path):
    colour, depth = "/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0"
    wide, offset = Intrinsics(256, 192, 130, 130, 126, 97), rig.rigid((-0.06, 0.01, 0), y=2, z=1)
    counts = np.rint(rig.render(rig.eye_at(0) @ offset, rig.rays_of(wide))[1] / unit).astype(np.uint16)
    sent = [("/device_0/sensor_0/option/Depth_Units/value", make("std_msgs/Float32", unit))]
    for stream, camera, from_depth in ((colour, CAMERA, offset), (depth, wide, np.eye(4))):
        sent.append((f"{stream}/info/camera_info", rig.info(0, camera, "", model, (1e-4, 0, 0, 0, 0))))
        sent.append((f"{stream}/tf/0", rig.tf(0, ("", "", from_depth)).transforms[0].transform))
    for ms in range(0, 300, 100):
        sent.append((f"{colour}/image/data", rig.image(ms, view(0)[0], "rgb8", "1")))
        sent.append((f"{depth}/image/data", rig.image(ms, counts, "mono16", "1")))
    with rosbag1.Writer(tmp_path / "viewer.bag") as writer:
        kinds, store = {topic: message.__msgtype__ for topic, message in sent}, get_typestore(Stores.ROS1_NOETIC)
        connections = {topic: writer.add_connection(topic, kind, typestore=store) for topic, kind in kinds.items()}
        for at, (topic, message) in enumerate(sent):
            data = bytes(typestore().cdr_to_ros1(typestore().serialize_cdr(message, kinds[topic]), kinds[topic]))
            writer.write(connections[topic], at + 1, data + struct.pack("<f", unit) * topic.endswith("data"))
    assert_clean(read(tmp_path / "viewer.bag", fixed_camera=True), least=3, world=invert(rig.eye_at(0)))
