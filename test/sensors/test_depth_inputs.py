"""Depth as real drivers send it gives the clean result, or a message."""

import dataclasses

import numpy as np
import pytest
from sensors import rig
from sensors.checks import assert_clean, both_ways, clean_positions, ms_of, replayed, streamed
from sensors.rig import COLOUR, COLOUR_INFO, DEPTH, DEPTH_INFO, clean, image, millimetres

from egomem_ros.geometry import Intrinsics
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.recording import Recording
from egomem_ros.sensors.settings import SensorSettings

FORMS = {
    "16UC1": lambda ms, z: image(ms, millimetres(z), "16UC1"),
    "mono16": lambda ms, z: image(ms, millimetres(z), "mono16"),
    "32FC1": lambda ms, z: image(ms, z, "32FC1"),
    "padded": lambda ms, z: image(ms, millimetres(z), "16UC1", padding=7),
    "big-endian": lambda ms, z: image(ms, millimetres(z).astype(">u2"), "16UC1"),
    "big-endian floats": lambda ms, z: image(ms, z.astype(">f4"), "32FC1", padding=4),
    "png": rig.compressed_depth,
    "png, unnamed": lambda ms, z: rig.compressed_depth(ms, z, codec=""),
    "inverse png": lambda ms, z: rig.compressed_depth(ms, z, "32FC1"),
    "rvl": lambda ms, z: rig.compressed_depth(ms, z, codec="rvl"),
    "inverse rvl": lambda ms, z: rig.compressed_depth(ms, z, "32FC1", "rvl"),
    "under compressed": lambda ms, z: rig.compressed(ms, "16UC1; png compressed ", rig.file_of(millimetres(z))),
}


def test_the_clean_take_finds_the_near_side_of_each_ball():
    assert np.linalg.norm(clean_positions() - rig.BALLS, axis=1) == pytest.approx([0.05] * 3, abs=0.01)


@pytest.mark.parametrize("form", FORMS)
def test_encodings(form):
    assert_clean(both_ways(clean(0.5).with_depth(FORMS[form])), least=5)


@pytest.mark.parametrize("scale", [5000, 0.0002])
def test_depth_scale(scale):
    take = clean().with_depth(lambda ms, z: image(ms, millimetres(z * 5), "16UC1"))
    assert_clean(both_ways(take, depth_scale=scale))


def test_floats_in_millimetres_are_refused_until_the_scale_is_given():
    take = clean().with_depth(lambda ms, z: image(ms, z * 1000, "32FC1"))
    with pytest.raises(SensorError, match="cannot be a room; set depth_scale:=1000"):
        replayed(take.arrivals())
    assert_clean(both_ways(take, depth_scale=1000))


def test_units_that_pass_for_a_hall_are_caught_by_motion():
    take = clean(3).with_depth(lambda ms, z: image(ms, millimetres(z * 5), "16UC1"))
    with pytest.raises(SensorError, match=r"5 times nearer.*depth_scale"):
        replayed(take.arrivals())


def test_a_real_hall_is_not_refused():
    def enlarged(message):
        for item in message.transforms:
            place = item.transform.translation
            place.x, place.y, place.z = 5 * place.x, 5 * place.y, 5 * place.z
        return message

    take = clean(3).with_depth(lambda ms, z: image(ms, z * 5, "32FC1"))
    for topic in ("/tf", "/tf_static"):
        take = take.but(topic, list(map(enlarged, take.topics[topic])))
    assert len(replayed(take.arrivals())) == 30


@pytest.mark.parametrize("hole", [np.uint16(0), np.uint16(65535), *np.float32([np.nan, np.inf, -np.inf, -1])])
def test_holes_become_zero(hole):
    def punched(ms, z):
        values = millimetres(z) if hole.dtype == np.uint16 else z.copy()
        values[::3], values[rig.ball_masks(rig.view(ms)[0])[0]] = hole, hole
        return image(ms, values, "16UC1" if hole.dtype == np.uint16 else "32FC1")

    for frame in both_ways(clean(0.3).with_depth(punched)):
        glass = rig.ball_masks(frame.colour)[0]
        assert glass.any() and not frame.depth[glass].any() and not frame.depth[::3].any()
        assert np.linalg.norm(rig.ball_positions(frame)[2] - clean_positions()[2]) < 0.03


def from_another_camera(camera, offset):
    take = clean().mounted(*rig.STATIC, (rig.EYE, "tof_optical", offset))
    rays = rig.rays_of(camera)
    take = take.but(DEPTH, lambda ms: image(ms, rig.render(rig.eye_at(ms) @ offset, rays)[1], "32FC1", "tof_optical"))
    return take.but(DEPTH_INFO, lambda ms: rig.info(ms, camera, "tof_optical"))


@pytest.mark.parametrize(
    "camera",
    [rig.CAMERA, Intrinsics(256, 192, 160, 160, 120, 100), Intrinsics(160, 144, 90, 90, 80, 72)],
    ids=["same size and lens", "same size", "smaller and wider"],
)
def test_depth_from_another_camera(camera):
    assert_clean(both_ways(from_another_camera(camera, rig.rigid((0.08, 0.02, 0.01), y=3, z=2))))


def test_a_small_depth_image_beside_a_large_jpeg():
    large = rig.CAMERA.resized(1920, 1440)
    take = clean(0.3).but(COLOUR_INFO, lambda ms: rig.info(ms, large))
    take = take.with_colour(
        lambda ms, rgb: rig.compressed(ms, "jpeg", rig.file_of(rig.cv2.resize(rgb[..., ::-1], (1920, 1440)), ".jpg"))
    )
    frames = both_ways(take)
    assert_clean(frames, least=3)
    assert frames[0].colour.shape == (480, 640, 3) and frames[0].original_size == (1920, 1440)
    assert frames[0].to_original(np.array([[10, 20, 30, 40]])).tolist() == [[30, 60, 90, 120]]


def test_depth_whose_k_was_not_scaled_takes_the_colour_cameras():
    unscaled = dataclasses.replace(rig.CAMERA, width=128, height=96)
    take = clean().but(DEPTH, lambda ms: image(ms, rig.view(ms, rig.CAMERA.resized(128, 96))[1], "32FC1"))
    assert_clean(both_ways(take.but(DEPTH_INFO, lambda ms: rig.info(ms, unscaled))))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda take: take.without(DEPTH_INFO), "set depth_info_topic"),
        (lambda take: take.mounted(*rig.STATIC), f"TF does not join {rig.EYE} to tof_optical"),
    ],
)
def test_depth_that_cannot_be_placed_is_not_used(spoil, message, caplog):
    frames = replayed(spoil(from_another_camera(rig.CAMERA, rig.rigid((0.08, 0, 0)))).arrivals())
    assert all(frame.depth is None for frame in frames) and message in caplog.text


def depth_at(stamps):
    return [image(ms, rig.view(ms)[1], "32FC1") for ms in stamps]


def test_depth_60_ms_away_is_warped_by_the_pose_at_its_own_stamp():
    frames = both_ways(clean().but(DEPTH, depth_at(range(60, 1500, 200))))
    assert_clean(frames)
    for frame in frames:
        measured = frame.depth > 0
        assert np.percentile(np.abs(frame.depth - rig.view(ms_of(frame))[1])[measured], 95) < 0.03


def test_depth_at_5_hz_beside_colour_at_30():
    take = clean(1).but(COLOUR, [image(ms, rig.view(ms)[0], "rgb8") for ms in range(0, 900, 33)])
    frames = both_ways(take.but(DEPTH, depth_at(range(0, 1001, 200))))
    assert len(frames) == 28 and [ms_of(frame) for frame in frames if frame.depth is None] == [99, 297, 495, 693, 891]
    assert_clean(frames, least=23)


def test_depth_on_another_clock_is_named():
    take = clean(3)
    take = take.but(DEPTH, [image(ms + 10**6, rig.view(ms)[1], "32FC1") for ms in range(0, 3000, 100)], delay=-(10**6))
    frames, status = streamed(take)
    assert len(frames) == 30 and "max_depth_offset" in status.findings[0].text


def test_radial_range():
    lengths = np.linalg.norm(rig.rays_of(rig.CAMERA), axis=2).astype(np.float32)
    take = clean().with_depth(lambda ms, z: image(ms, z * lengths, "32FC1"))
    assert_clean(both_ways(take, radial_depth=True))


def test_a_short_depth_buffer_costs_only_that_depth():
    take = clean()
    take.topics[DEPTH][4].data = take.topics[DEPTH][4].data[:-1]
    frames, status = streamed(take)
    assert [ms_of(frame) for frame in frames if frame.depth is None] == [400] and status.lacking == {"sound depth": 1}


@pytest.mark.parametrize(
    ("encode", "message"),
    [
        (lambda ms, z: image(ms, z.astype(np.int32), "32SC1"), "'32SC1' is not supported"),
        (lambda ms, z: rig.compressed(ms, "16UC1; jpeg", rig.file_of(z.astype(np.uint8), ".jpg")), "lost its range"),
    ],
)
def test_unusable_depth_is_refused_by_name(encode, message):
    with pytest.raises(SensorError, match=message):
        replayed(clean(0.3).with_depth(encode).arrivals())


def test_frames_say_when_they_repeat_the_last():
    take = clean().without("/tf", "/tf_static").but(COLOUR, lambda ms: image(ms, rig.view(ms // 1200 * 900)[0], "rgb8"))
    frames = replayed(take.arrivals(), fixed_camera=True)
    assert [frame.still for frame in frames] == [False, *[True] * 11, False, True, True]


def test_deferred_depth_is_the_same_depth(tmp_path):
    bag, settings = rig.write_bag(tmp_path / "bag", clean().arrivals()), SensorSettings(image_rotation="90")
    with Recording(bag, settings) as at_once, Recording(bag, settings, defer_depth=True) as later:
        (_, first), *pairs = zip(at_once, later, strict=True)
    assert first.depth is not None and len(pairs) == 14
    for decoded, deferred in pairs:
        assert deferred.depth is None and np.array_equal(deferred.deferred_depth(), decoded.depth)
