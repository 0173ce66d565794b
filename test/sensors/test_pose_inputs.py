"""Poses as real robots and headsets send them give the clean result, or a message."""

import numpy as np
import pytest
from sensors import rig
from sensors.checks import assembler_for, assert_clean, both_ways, ms_of, refused, replayed, standing, streamed
from sensors.rig import COLOUR, EYE, MOUNT, ODOM, OPTICAL, STATIC, base_at, clean, eye_at, rigid, tf, view

from egomem_ros.geometry import invert
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.poses.tree import PoseTree

TF_STAMPS = range(-97, 1600, 30)
LOOKS_BACK = rigid(x=180)
Y_UP = rigid(x=-90)  # takes z-up coordinates to y-up


def without_poses(frames):
    return [ms_of(frame) for frame in frames if frame.pose is None]


def test_a_body_frame_with_an_optical_frame_below_it():
    frames = both_ways(clean().filmed(view, "camera_link"))
    assert_clean(frames)
    assert frames[0].camera == EYE


@pytest.mark.parametrize(("axes", "offset"), [("body", np.eye(4)), ("opengl", OPTICAL @ LOOKS_BACK)])
def test_other_axes_are_found_by_motion_or_given(axes, offset, caplog):
    take = clean().filmed(view, "camera").mounted(("base_link", "camera", MOUNT @ offset))
    frames = both_ways(take)
    assert_clean(frames, least=10)
    assert frames[0].pose is None and f"set camera_axes:={axes}" in caplog.text
    assert_clean(both_ways(take, camera_axes=axes))


def test_an_upright_optical_frame_needs_no_motion_whatever_its_name():
    assert_clean(both_ways(clean().filmed(view, "camera").mounted(("base_link", "camera", MOUNT @ OPTICAL))))


def test_a_body_frame_that_is_called_optical_stops_the_replay():
    with pytest.raises(SensorError, match=r"does not stay still.*camera_axes:=body"):
        replayed(clean().mounted(("base_link", EYE, MOUNT)).arrivals())


def test_camera_frame_overrides_the_header():
    assert_clean(both_ways(clean().filmed(view, "wrong"), camera_frame=EYE))


def test_leading_slashes():
    take = (
        clean().filmed(view, f"/{EYE}").mounted(*((f"/{parent}", f"/{child}", pose) for parent, child, pose in STATIC))
    )
    frames = both_ways(take, world_frame="/map")
    assert_clean(frames)
    assert (frames[0].camera, frames[0].world_frame) == (EYE, "map")


@pytest.mark.parametrize("kind", ["PoseStamped", "PoseWithCovarianceStamped", "Odometry"])
def test_pose_topics_of_the_base(kind):
    poses = [rig.pose_message(ms, base_at(ms), kind=kind) for ms in TF_STAMPS]
    take = clean().without("/tf").but("/pose", poses).but("/goal_pose", [rig.pose_message(0, np.eye(4))])
    assert_clean(both_ways(take))


def test_a_pose_of_the_camera_taken_for_the_bases_is_noticed(caplog):
    take = clean(3).without("/tf").but("/pose", [rig.pose_message(ms, eye_at(ms)) for ms in range(0, 3000, 50)])
    assert_clean(both_ways(take, pose_frame=EYE))
    assert not caplog.text
    assert not standing(refused(take, "^(?!.*:=).*do not move as the pose.*pose_frame"))


def test_a_camera_on_an_arm_names_its_base():
    take = clean().but("/tf", lambda ms: tf(ms, ("arm_link", "base_link", base_at(ms))))
    with pytest.raises(SensorError, match="world_frame:=arm_link"):
        replayed(take.arrivals())
    assert_clean(both_ways(take, world_frame="arm_link"))


def test_odometry_on_a_topic_below_a_map_in_tf():
    poses = [rig.pose_message(ms, invert(ODOM) @ base_at(ms), "odom", "Odometry") for ms in TF_STAMPS]
    frames = both_ways(clean().but("/tf", lambda ms: tf(ms, ("map", "odom", ODOM))).but("/odom", poses))
    assert_clean(frames)
    assert frames[0].world_frame == "map"


def test_tf_comes_before_a_pose_topic_unless_that_is_named():
    shift = rigid((1, 0, 0))
    take = clean().but("/mocap", [rig.pose_message(ms, shift @ base_at(ms), "lab") for ms in TF_STAMPS])
    assert_clean(both_ways(take))
    assert_clean(both_ways(take, pose_topic="/mocap"), world=shift)


def test_several_pose_topics_are_listed():
    poses = [rig.pose_message(ms, base_at(ms)) for ms in TF_STAMPS]
    with pytest.raises(SensorError, match="set pose_topic to one of /head, /left_hand"):
        replayed(clean().without("/tf").but("/head", poses).but("/left_hand", poses).arrivals())


def test_a_world_that_hangs_below_the_body():
    frames = both_ways(clean().but("/tf", lambda ms: tf(ms, ("base_link", "odom", invert(base_at(ms))))))
    assert_clean(frames)
    assert frames[0].world_frame == "odom"


def test_late_tf_is_waited_for():
    assert_clean(both_ways(clean().but("/tf", delay=600)))


def test_tf_later_than_max_wait_is_named():
    take = clean(3).but("/tf", delay=1500)
    assert "max_wait" in streamed(take)[1].reasons["no pose yet"]
    assert_clean(both_ways(take, max_wait=2), least=30)


def test_a_gap_in_tf_is_not_bridged(caplog):
    frames = both_ways(clean().but("/tf", lambda ms: None if 450 < ms < 950 else rig.localised(ms)))
    assert without_poses(frames) == [500, 600, 700, 800, 900] and "odom -> base_link has a gap" in caplog.text
    assert_clean(frames, least=10)


def test_the_last_transform_is_never_stretched():
    frames = both_ways(clean().but("/tf", lambda ms: rig.localised(ms) if ms < 1050 else None))
    assert without_poses(frames) == [1100, 1200, 1300, 1400]


def test_a_slow_localiser_holds_its_correction():
    def sparse(ms):
        return rig.localised(ms) if ms == -97 else tf(ms, ("odom", "base_link", invert(ODOM) @ base_at(ms)))

    assert_clean(both_ways(clean().but("/tf", sparse)))


@pytest.mark.parametrize("lost", [0.0, np.nan])
def test_lost_tracking(lost, caplog):
    take = clean()
    for message in take.topics["/tf"]:
        if 450 < rig.ms_of(message) < 750:
            message.transforms[1].transform.rotation = rig.make("geometry_msgs/Quaternion", *[lost] * 4)
    frames = both_ways(take)
    assert without_poses(frames) == [500, 600, 700] and "tracking is lost" in caplog.text
    assert_clean(frames, least=12)


@pytest.mark.parametrize("ms", [-3_600_000, 700])
def test_tf_static_at_any_time(ms):
    assert_clean(both_ways(clean().but("/tf_static", [tf(ms, link) for link in STATIC])))


@pytest.mark.parametrize(("links", "loose"), [(STATIC[1:], "camera_link"), (STATIC[:1], EYE)])
def test_a_missing_link_is_named(links, loose):
    with pytest.raises(SensorError, match=f"no link from map to {loose}.*base_link.*/tf_static"):
        replayed(clean().mounted(*links).arrivals())


def test_an_unknown_world_frame_is_named():
    with pytest.raises(SensorError, match="no link from mpa to map"):
        replayed(clean().arrivals(), world_frame="mpa")


def test_silent_topics_are_named():
    take = clean()
    assembler = assembler_for(take)
    assert assembler.status().findings[0].text == f"nothing has arrived on {COLOUR}"
    heard = take.without(rig.COLOUR_INFO, rig.DEPTH).arrivals()
    assert not list(assembler.frames((topic, message) for _, topic, message in heard))
    texts = " ".join(finding.text for finding in assembler.status().findings)
    assert rig.COLOUR_INFO in texts and rig.DEPTH in texts and COLOUR not in texts


def test_no_pose_at_all():
    take = clean().filmed(lambda ms: view(0)).without("/tf")
    with pytest.raises(SensorError, match="fixed_camera:=true"):
        replayed(take.arrivals())
    frames = both_ways(take, fixed_camera=True)
    assert_clean(frames, world=invert(eye_at(0)))
    assert frames[0].world_frame == EYE


def test_a_camera_that_tf_fixes_in_the_map():
    take = clean().filmed(lambda ms: view(0)).without("/tf").mounted(("map", EYE, eye_at(0)))
    assert_clean(both_ways(take))


def test_a_y_up_world_with_a_camera_that_looks_along_minus_z():
    poses = [rig.pose_message(ms, Y_UP @ eye_at(ms) @ LOOKS_BACK, "arkit") for ms in TF_STAMPS]
    take = clean().without("/tf", "/tf_static").but("/pose", poses)
    frames = both_ways(take, y_up=True, camera_axes="opengl")
    assert_clean(frames)
    assert frames[0].world_frame == "arkit_z_up" and (frames[0].colour == view(0)[0]).all()
    assert PoseTree().lookup("arkit", "arkit_z_up") == pytest.approx(Y_UP)


@pytest.mark.parametrize("world", ["world_ned", "odom_frd"])
def test_a_z_down_world_turns_no_image(world):
    down = rigid(z=90, x=180)
    frames = both_ways(clean().but("/tf", lambda ms: tf(ms, (world, "base_link", down @ base_at(ms)))))
    assert_clean(frames, world=down)
    assert frames[0].world_frame == world and (frames[0].colour == view(0)[0]).all()


def test_a_world_that_is_the_first_optical_frame_turns_no_image(caplog):
    origin = invert(eye_at(0))
    frames = both_ways(clean().but("/tf", lambda ms: tf(ms, ("map", "base_link", origin @ base_at(ms)))))
    assert_clean(frames, world=origin)
    assert all((frame.colour == view(ms_of(frame))[0]).all() for frame in frames) and "y_up" in caplog.text
