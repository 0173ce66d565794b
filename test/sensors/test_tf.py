"""TF and clocks as robots have them give the clean result, or a message that names the cause."""

import numpy as np
import pytest
from sensors import rig
from sensors.checks import assert_clean, both_ways, ms_of, refused, replayed, restamped, standing, streamed
from sensors.rig import COLOUR, ODOM, STATIC, base_at, clean, rigid, tf

from egomem_ros.geometry import invert
from egomem_ros.sensors.poses.tree import PoseTree


def odometry(ms):
    return tf(ms, ("odom", "base_link", invert(ODOM) @ base_at(ms)))


def with_tf(take, *streams):
    """Adds publishers to /tf. Each stream holds pairs of the moment of sending and the message."""
    sent = [(rig.START_NS + ms * rig.MS, "/tf", message) for stream in streams for ms, message in stream]
    return rig.Delivery(take.topics, take.arrivals() + sent)


@pytest.mark.parametrize(("period_ms", "lead_ms"), [(30, 0), (100, 1000), (400, 0)])
def test_a_second_localiser_is_named(period_ms, lead_ms):
    rival = [(ms, tf(ms + lead_ms, ("map", "odom", np.eye(4)))) for ms in range(1005, 3000, period_ms)]
    frames = refused(with_tf(clean(3), rival), "map -> odom has two publishers")
    assert frames[-1].disowned
    assert all(ms_of(frame) <= 1000 + period_ms for frame in standing(frames))


def test_a_second_odometry_is_named():
    rival = [(ms, tf(ms, ("odom", "base_link", base_at(ms)))) for ms in range(0, 1500, 50)]
    assert not standing(refused(with_tf(clean(), rival), "odom -> base_link has two publishers"))


def test_two_parents_are_named():
    rival = [(ms, tf(ms, ("map", "base_link", base_at(ms)))) for ms in range(1, 1500, 100)]
    assert not standing(refused(with_tf(clean().but("/tf", odometry), rival), "two parents in TF, map and odom"))


def test_a_link_is_believed_again_once_the_second_publisher_stops():
    tree = PoseTree()
    for ms in range(0, 4000, 50):
        tree.add(tf(ms, ("map", "odom", np.eye(4) if ms < 1000 and ms % 100 else ODOM)))
        if ms == 900:
            assert tree.links["odom"].publishers.conflict()
    assert tree.lookup("map", "odom") == pytest.approx(ODOM)


def test_two_publishers_of_a_link_that_is_not_used_do_no_harm():
    rival = [(ms, tf(ms, ("base_link", "lid", rigid((ms % 100 / 50, 0, 0))))) for ms in range(0, 1500, 50)]
    assert_clean(replayed(with_tf(clean(), rival).arrivals()))


def test_a_localiser_that_repeats_each_estimate_may_swing_between_two():
    tree = PoseTree()
    for ms in range(0, 10_000, 100):
        tree.add(tf(ms, ("map", "odom", rigid((0.15 * (ms // 300 % 2), 0, 0)))))
        assert not tree.links["odom"].publishers.contested


def test_a_noisy_localiser_is_one_publisher():
    tree, rng = PoseTree(), np.random.default_rng(0)
    for ms in range(0, 100_000, 200):
        tree.add(tf(ms, ("map", "odom", rigid((*rng.normal(0, 0.1, 2), 0), z=rng.normal(0, 3)))))
        assert not tree.links["odom"].publishers.conflict()


@pytest.mark.parametrize(
    ("link", "words"), [(("map", "odom"), "map -> odom has two publishers"), (("dock", "base_link"), "two parents")]
)
def test_a_moving_link_overrules_a_static_one(link, words, caplog):
    take = clean().but("/tf_static", [tf(-200, *STATIC), tf(-200, (*link, np.eye(4))), tf(700, (*link, np.eye(4)))])
    assert_clean(replayed(take.arrivals()))
    assert words in caplog.text


@pytest.mark.parametrize("lead_ms", [200, 1000, 3000])
def test_a_localiser_that_dates_its_corrections_ahead_after_some_dated_zero(lead_ms):
    zero_ms = -rig.START_NS // rig.MS + 200
    early = [(ms, tf(zero_ms, ("map", "odom", np.eye(4)))) for ms in range(-100, 150, 50)]
    later = [(ms, tf(ms + lead_ms, ("map", "odom", ODOM))) for ms in range(150, 1500, 500)]
    frames = replayed(with_tf(clean().but("/tf", odometry), early, later).arrivals())
    assert_clean(frames)
    assert not any(frame.correction or frame.pose_epoch for frame in frames)


def test_image_stamps_that_stand_still_are_named():
    assert len(refused(restamped(clean(), lambda ms: 0), f"the stamps on {COLOUR} stand still")) == 1


def test_tf_stamps_that_stand_still_are_named():
    frozen = [(ms, tf(0, ("map", "base_link", base_at(ms)))) for ms in range(0, 1500, 30)]
    take = with_tf(clean().without("/tf"), frozen)
    assert not standing(refused(take, "the stamps of map -> base_link stand still"))


@pytest.mark.parametrize("offset_ms", [-rig.START_NS // rig.MS + 47_000, -37_000, 37_000])
def test_different_clocks_are_named(offset_ms):
    assert not refused(restamped(clean(), lambda ms: ms + offset_ms), "different clocks")


@pytest.mark.parametrize(
    ("step_ms", "until_ms"), [(1000, 1900), (400, 1500), (60_000, 1500), (-1000, 1900), (2000, 9999), (-700, 9999)]
)
def test_a_step_of_the_cameras_clock_is_taken_back(step_ms, until_ms):
    frames, status = streamed(restamped(clean(3), lambda ms: ms + step_ms * (1000 <= ms < until_ms)))
    assert [(frame.epoch, ms_of(frame)) for frame in frames] == [(0, ms) for ms in range(0, 3000, 100)]
    assert_clean(frames, least=28)
    assert f"stepped by {step_ms / 1000:+.2f} s" in status.reasons["clock"]


def test_one_stray_stamp_costs_one_image():
    frames, status = streamed(restamped(clean(), lambda ms: ms + 5000 * (ms == 700)))
    assert_clean(frames, least=14)
    assert status.dropped == {"stray stamp": 1}


def test_an_outage_after_which_tf_catches_up_is_no_step_of_the_clock():
    take = clean(3)
    lost = take.but(COLOUR, [image for image in take.topics[COLOUR] if not 1000 <= rig.ms_of(image) < 2000])
    late = [(2150 if 1000 < rig.ms_of(each) < 2110 else rig.ms_of(each) + 40, each) for each in take.topics["/tf"]]
    frames = replayed(with_tf(lost.without("/tf"), late).arrivals())
    assert [ms_of(frame) for frame in frames] == [*range(0, 1000, 100), *range(2000, 3000, 100)]
    assert_clean(frames, least=20)


@pytest.mark.parametrize("plain", ["/tf_static", "/tf"])
def test_a_tree_that_is_split_between_namespaces(plain):
    take = clean().renamed("/tf", "/robot1/tf").but("/robot1/tf_static", [tf(0, STATIC[0])]).without("/tf_static")
    stamps = [0] if plain == "/tf_static" else range(-100, 1600, 100)
    assert_clean(both_ways(take.but(plain, [tf(ms, STATIC[1]) for ms in stamps])))


def test_several_foreign_trees_are_listed():
    take = clean().renamed("/tf", "/robot1/tf").but("/robot2/tf", [tf(0, ("map", "base_link", np.eye(4)))])
    refused(take, "set tf_namespace to one of /robot1, /robot2")
    assert_clean(replayed(take.arrivals(), tf_namespace="robot1"))


def test_another_robots_tree_can_be_left_out():
    take = clean().but("/robot2/tf", [tf(ms, ("odom", "base_link", rigid((3, 0, 0)))) for ms in range(0, 1500, 50)])
    refused(take, "two publishers.*/tf and /robot2/tf are both read; see tf_namespace")
    assert_clean(replayed(take.arrivals(), tf_namespace="/"))
