"""`egomem probe` on bags: the command that it prints must work."""

import shlex

import pytest
from sensors import rig
from sensors.checks import assert_clean, read, restamped
from sensors.rig import clean

from egomem_ros.cli.main import main

LAUNCH = "ros2 launch egomem_ros egomem.launch.py"


def probe(take, folder, capsys, *flags):
    """Returns the exit status, the text, and the settings of each launch line."""
    status = main(["probe", str(rig.write_bag(folder / "bag", take.arrivals())), *flags])
    text = capsys.readouterr().out
    lines = [shlex.split(line.partition(LAUNCH)[2]) for line in text.splitlines() if LAUNCH in line]
    return status, text, [dict(word.split(":=") for word in line) for line in lines]


def test_a_sound_bag(tmp_path, capsys):
    late = [rig.image(ms, rig.view(ms)[1], "32FC1") for ms in range(20, 1500, 100)]
    status, text, launches = probe(clean().but(rig.DEPTH, late), tmp_path, capsys)
    assert (status, launches) == (0, [{}]) and "Problem" not in text
    assert f"map -> odom -> base_link -> camera_link -> {rig.EYE}" in text
    assert f"{rig.DEPTH} 10.0 Hz 32FC1 {rig.EYE} +20 ms" in " ".join(text.split())


def test_cures_are_tried_until_the_line_works(tmp_path, capsys):
    take = clean().mounted(("base_link", rig.EYE, rig.MOUNT))
    take = take.with_depth(lambda ms, z: rig.image(ms, z * 1000, "32FC1"))
    status, text, launches = probe(take, tmp_path, capsys, "--working-size", "320")
    assert (status, launches) == (1, [{"working_size": "320", "depth_scale": "1000", "camera_axes": "body"}])
    assert "cannot be a room" in text and "--depth-scale=1000" in text
    assert_clean(read(tmp_path / "bag", depth_scale=1000, camera_axes="body"))


def test_a_measured_delay_is_tried_and_put_in_the_line(tmp_path, capsys):
    status, text, launches = probe(restamped(clean(3), lambda ms: ms - 100), tmp_path, capsys)
    assert (status, launches) == (0, [{"image_delay": "-0.10"}]) and "Agreement: the images move as" in text


def test_no_pose(tmp_path, capsys):
    status, text, launches = probe(clean().without("/tf"), tmp_path, capsys)
    assert (status, launches) == (1, [{"fixed_camera": "true"}]) and "If the camera stands still" in text


def test_a_cure_holds_a_frames_whole_name(tmp_path, capsys):
    take = clean(0.5).but("/tf", lambda ms: rig.tf(ms, ("arm-1/base", "base_link", rig.base_at(ms))))
    assert probe(take, tmp_path, capsys)[2] == [{"world_frame": "arm-1/base"}]


def test_a_problem_that_stops_the_frames_after_the_first_is_a_failure(tmp_path, capsys):
    take = clean().but(rig.COLOUR, lambda ms: rig.image(0, rig.view(ms)[0], "rgb8"))
    status, text, launches = probe(take, tmp_path, capsys)
    assert (status, launches) == (1, []) and "stand still" in text


def test_each_camera_gets_its_line(tmp_path, capsys):
    take = clean(0.5)
    take = take.but("/rear/image", take.topics[rig.COLOUR]).but("/rear/camera_info", take.topics[rig.COLOUR_INFO])
    status, _, launches = probe(take, tmp_path, capsys)
    assert (status, launches) == (1, [{"colour_topic": rig.COLOUR}, {"colour_topic": "/rear/image"}])


@pytest.mark.parametrize(("absent", "message"), [("/tf_static", "no link from map"), (rig.COLOUR, "no colour image")])
def test_what_no_setting_cures_gets_no_line(absent, message, tmp_path, capsys):
    status, text, launches = probe(clean().without(absent), tmp_path, capsys)
    assert (status, launches) == (1, []) and message in text
