"""Images, depth and pose that disagree are corrected, or named and disowned. Those that agree are left alone."""

import dataclasses
import re

import numpy as np
import pytest
from sensors import rig
from sensors.checks import assembler_for, assert_clean, ms_of, refused, restamped, standing, streamed
from sensors.rig import CAMERA, DEPTH, DEPTH_INFO, EYE, OPTICAL, STATIC, base_at, clean, rigid, tf, view

from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.recording import Recording


def posed(pose_at, seconds=3):
    return clean(seconds).but("/tf", [tf(ms, ("map", "base_link", pose_at(ms))) for ms in range(-997, 7000, 30)])


def assert_left_alone(frames):
    assert all(frame.pose is not None and not (frame.pose_epoch or frame.disowned) for frame in frames)


@pytest.mark.parametrize("with_depth", [True, False])
def test_sound_inputs_are_verified(with_depth):
    frames, status = streamed(clean(3) if with_depth else clean(3).without(DEPTH, DEPTH_INFO))
    assert_left_alone(frames)
    assert status.verified and not status.reasons


def test_a_jittery_pose_is_no_fault():
    rng = np.random.default_rng(0)
    assert_left_alone(streamed(posed(lambda ms: base_at(ms) @ rigid(rng.normal(0, 0.003, 3), z=rng.normal(0, 0.2))))[0])


def test_odometry_that_drifts_while_the_camera_rests_is_no_fault():
    assert_left_alone(
        streamed(posed(lambda ms: rigid((0, ms / 20_000, 0)) @ base_at(0), 6).filmed(lambda ms: view(0)))[0]
    )


def test_a_parked_camera_past_which_something_large_moves():
    def passing(ms):
        colour = view(0)[0].copy()
        colour[:, :160] = np.roll(colour, ms // 12, axis=1)[:, :160]
        return colour, view(0)[1]

    frames, status = streamed(posed(lambda ms: base_at(0)).filmed(passing))
    assert_left_alone(frames)
    assert not status.reasons


@pytest.mark.parametrize("delay_ms", [60, 500, -200])
def test_a_delay_is_measured_and_corrected(delay_ms):
    take = restamped(posed(base_at, 4), lambda ms: ms + delay_ms)
    frames, status = streamed(take)
    assert sum(frame.disowned for frame in frames) == 1
    assert_clean(standing(frames), least=15)
    assert [ms_of(frame) for frame in frames] == list(range(delay_ms, 4000 + delay_ms, 100))
    said = float(re.search(r"image_delay:=(\S+)", status.reasons["delay"])[1])
    assert said == pytest.approx(delay_ms / 1000, abs=0.011)
    assert_left_alone(streamed(take, image_delay=said)[0])


def test_a_delay_is_measured_without_depth():
    _, status = streamed(restamped(posed(base_at).without(DEPTH, DEPTH_INFO), lambda ms: ms + 150))
    assert "0.15 s late" in status.reasons["delay"]


def test_a_delay_that_begins_later_is_followed():
    frames, status = streamed(restamped(posed(base_at, 6.5), lambda ms: ms + 150 * (ms >= 2000)))
    assert "0.15 s late" in status.reasons["delay"] and frames[-1].pose_epoch == 1
    assert_clean(standing(frames), least=3)


def test_a_camera_clock_that_is_seconds_behind_is_named():
    take = clean(4).but("/tf", lambda ms: tf(ms, ("map", "base_link", base_at(ms))))
    sent = [(0, "/tf", tf(ms, ("map", "base_link", rigid(z=ms / 20)))) for ms in range(-3000, -100, 30)]
    late = restamped(take, lambda ms: ms - 2900)
    assert not standing(refused(rig.Delivery(take.topics, sent + late.arrivals()), "different clocks"))


@pytest.mark.parametrize(
    ("turn", "words", "axes"),
    [
        (rigid(z=180), "upside down", "upside_down"),
        (rigid(z=-90), "on its side", "rolled_left"),
        (rigid(x=180), "opengl axes", "opengl"),
    ],
)
def test_the_cure_that_is_offered_for_wrong_axes_works(turn, words, axes):
    take = clean(2).mounted(STATIC[0], ("camera_link", EYE, OPTICAL @ turn))
    assert not standing(refused(take, f"{words}.*camera_axes:={axes}$"))
    frames, _ = streamed(take, camera_axes=axes)
    assert_clean(frames, least=20)
    assert (frames[0].colour == view(0)[0]).all()


def test_axes_that_were_given_are_checked_too():
    assert not standing(refused(clean(2), "camera_axes:=optical", camera_axes="opengl"))


def test_a_mirrored_image():
    take = clean(2).filmed(lambda ms: [pixels[:, ::-1] for pixels in view(ms)])
    assert not standing(refused(take, "mirrored left to right"))


@pytest.mark.parametrize(("factor", "said"), [(0.5, "2.0"), (0.77, "1.3"), (1.3, "0.7")])
def test_a_wrong_focal_length(factor, said):
    camera = dataclasses.replace(CAMERA, fx=CAMERA.fx * factor, fy=CAMERA.fy * factor)
    frames = refused(clean(3).filmed(view, camera=camera), f"focal length.*about {said}")
    assert not standing(frames)


@pytest.mark.parametrize(("factor", "words"), [(0.5, "2.0 times nearer"), (1.5, "1.5 times farther")])
def test_a_pose_at_another_scale(factor, words):
    def scaled(ms):
        pose = rig.eye_at(ms)
        pose[:3, 3] *= factor
        return tf(ms, ("map", EYE, pose))

    assert not standing(refused(clean(3).but("/tf", scaled).without("/tf_static"), f"different scales.*{words}"))


def test_a_pose_that_stands_still_while_the_image_moves():
    assert not standing(refused(posed(lambda ms: base_at(0)), "pose .* stands still while its image moves"))


def test_the_check_can_be_switched_off():
    assert_left_alone(streamed(posed(lambda ms: base_at(0)), check_agreement=False)[0])


def test_a_pose_that_freezes_later_is_withheld_and_costs_no_earlier_one():
    frames = refused(posed(lambda ms: base_at(min(ms, 2500)), 4.5), "stands still while its image moves")
    assert ms_of(standing(frames)[-1]) <= 2600  # the image must move by a few pixels before it can tell
    assert_clean(standing(frames)[:26], least=26)


def test_poses_return_in_a_new_epoch_after_a_stall():
    frames, status = streamed(posed(lambda ms: base_at(2500 if 2500 < ms < 3300 else ms), 5.5))
    assert_clean([frame for frame in standing(frames) if ms_of(frame) != 2600], least=30)
    assert frames[-1].pose is not None and frames[-1].pose_epoch == 1 and not status.findings


def test_a_node_goes_on_when_the_fault_ends():
    take = posed(lambda ms: base_at(ms) @ rig.MOUNT @ rigid(x=180 * (ms < 1550)), 5).mounted(
        ("base_link", EYE, OPTICAL)
    )
    assembler, frames, refusals = assembler_for(take), [], 0
    for _, topic, message in take.arrivals():
        assembler.add(topic, message)
        try:
            frames.extend(iter(assembler.next_frame, None))
        except SensorError:
            refusals += 1
    assert refusals and frames[-1].pose_epoch == 1
    assert_clean(standing(frames), least=3)


def test_a_recording_cut_short_gives_the_same_first_frames():
    take = restamped(posed(base_at), lambda ms: ms + 150)
    whole, (cut, _) = streamed(take)[0], streamed(take, take.arrivals()[:-60])
    assert len(cut) > 20 and any(frame.disowned for frame in cut)
    for ours, theirs in zip(cut[:-2], whole):
        assert np.array_equal(ours.pose, theirs.pose) and ours.pose_epoch == theirs.pose_epoch


@pytest.mark.parametrize("name", ["kitchen", "headset"])
def test_real_recordings_are_left_alone(data, name):
    with Recording(data / "recordings" / name / "bag") as recording:
        assert_left_alone(frame for frame, _ in zip(recording, range(80)))
