"""Jumps of the pose, corrected trajectories and clocks that jump."""

import functools
import itertools

import numpy as np
import pytest
from sensors import rig
from sensors.checks import assembler_for, assert_clean, both_ways, clean_positions, ms_of, replayed, streamed
from sensors.rig import ODOM, base_at, clean, rigid, tf

from egomem_ros.geometry import invert, transform
from egomem_ros.sensors.poses.corrections import chain
from egomem_ros.sensors.poses.jumps import JumpDetector

CLOSURE = rigid((0.4, -0.3, 0), z=10)


def corrected_at(frames):
    return [ms_of(frame) for frame in frames if frame.correction]


def assert_anchored(frames, world):
    """Whenever a ball was seen, the corrections since then must take it to its place in the final world."""
    expected = transform(world, clean_positions())
    for at, frame in enumerate(frames):
        later = functools.reduce(chain, (each.correction for each in frames[at + 1 :]), None)
        for ball, place in rig.ball_positions(frame).items() if frame.pose is not None else ():
            place = transform(later.at(frame.stamp_ns), place) if later else place
            assert np.linalg.norm(place - expected[ball]) < 0.03


def closing(at_ms, seconds=1.5):
    return clean(seconds).but("/tf", lambda ms: rig.localised(ms, CLOSURE @ ODOM if ms > at_ms else ODOM))


def jumped_at(frames):
    return [ms_of(frame) for last, frame in itertools.pairwise(frames) if frame.pose_epoch != last.pose_epoch]


def assert_jumps_once(frames, at_ms, world, bridged=True):
    assert jumped_at(frames) == [at_ms] and corrected_at(frames) == []
    jumps = [frame.jump for frame in frames if frame.jump is not None]
    assert len(jumps) == bridged and all(jump == pytest.approx(world, abs=0.01) for jump in jumps)
    assert_clean([frame for frame in frames if not frame.pose_epoch], least=5)
    assert_clean([frame for frame in frames if frame.pose_epoch], least=3, world=world)


def test_a_relocalisation_begins_an_epoch_and_is_never_interpolated():
    assert_jumps_once(both_ways(closing(700)), 800, CLOSURE)  # the samples around it enclose an image's stamp


def test_depth_is_not_warped_by_a_jump():
    depths = [rig.image(ms, rig.view(ms)[1], "32FC1") for ms in range(40, 1500, 100)]
    assert_jumps_once(both_ways(closing(700).but(rig.DEPTH, depths)), 800, CLOSURE)


def test_a_localiser_that_cancels_drift_in_small_steps_is_followed():
    def drifting(ms):
        error, known = (rigid((0.06 * at / 1000, 0, 0)) for at in (ms, ms // 200 * 200))
        return tf(ms, ("map", "odom", invert(known)), ("odom", "base_link", error @ base_at(ms)))

    frames = both_ways(clean(3).but("/tf", drifting))
    assert corrected_at(frames) == jumped_at(frames) == []
    assert_clean(frames, least=30)


def test_drift_that_was_cancelled_while_the_camera_was_off_is_no_jump():
    follower = JumpDetector(min_jump=0.15)
    follower.follow(0, np.eye(4), np.eye(4), awaits_path=False)
    origin, odometry = rigid((0.4, 0.3, 0)), rigid((8, 0, 0))
    assert follower.follow(20 * 10**9, origin, odometry, awaits_path=False) == pytest.approx(origin @ odometry)
    assert follower.jumps == 0


@pytest.mark.parametrize(("metres", "degrees"), [(0.2, 6), (0.1, -8), (0.3, 0)])
def test_a_localiser_that_steps_aside_and_creeps_back_is_not_followed(metres, degrees):
    def wobbling(ms):
        error = max(1 - (ms - 500) / 500, 0) * (ms > 500)
        return rig.localised(ms, rigid((metres * error, 0, 0), z=degrees * error) @ ODOM)

    frames = replayed(clean().but("/tf", wobbling).arrivals())
    assert corrected_at(frames) == jumped_at(frames) == []
    assert_clean(frames)


def test_a_small_jump_that_lasts_begins_an_epoch():
    step = rigid((0.25, 0, 0))
    take = clean(4.2).but("/tf", lambda ms: rig.localised(ms, step @ ODOM if ms > 700 else ODOM))
    assert_jumps_once(streamed(take)[0], 3800, step)


@pytest.mark.parametrize("jump", [CLOSURE, rigid(z=60)], ids=["a step", "a turn on the spot"])
def test_a_jump_in_the_pose_itself(jump):
    take = clean().but("/tf", lambda ms: tf(ms, ("map", "base_link", (jump if ms > 700 else np.eye(4)) @ base_at(ms))))
    assert_jumps_once(both_ways(take), 800, jump)


def test_odometry_that_is_rebased_while_the_localiser_makes_up_for_it_changes_nothing():
    def rebased(ms):
        origin = base_at(750) if ms > 750 else ODOM
        return tf(ms, ("map", "odom", origin), ("odom", "base_link", invert(origin) @ base_at(ms)))

    frames = both_ways(clean().but("/tf", rebased))
    assert corrected_at(frames) == jumped_at(frames) == []
    assert_clean(frames)


@pytest.mark.parametrize("restarts", [True, False])
def test_odometry_that_comes_back_at_zero_begins_an_epoch(restarts):
    origin = invert(base_at(1013)) if restarts else np.eye(4)

    def interrupted(ms):
        return (
            None if 550 < ms < 1000 else tf(ms, ("map", "base_link", (origin if ms > 550 else np.eye(4)) @ base_at(ms)))
        )

    frames = both_ways(clean().but("/tf", interrupted))
    assert jumped_at(frames) == [1100] * restarts
    assert_clean(frames[11:], least=4, world=origin)


def test_a_world_that_tf_does_not_join_to_the_last_begins_an_epoch():
    def moved(ms):
        return tf(ms, ("world", "base_link", CLOSURE @ base_at(ms)) if ms > 1550 else ("map", "base_link", base_at(ms)))

    assert_jumps_once(replayed(clean(2).but("/tf", moved).arrivals(), max_wait=0.1), 1600, CLOSURE, bridged=False)


def test_a_map_that_begins_late_takes_over_from_odometry():
    def late(ms):
        return rig.localised(ms) if ms > 2000 else tf(ms, ("odom", "base_link", invert(ODOM) @ base_at(ms)))

    frames = replayed(clean(3).but("/tf", late).arrivals())
    assert (frames[0].world_frame, frames[-1].world_frame, len(corrected_at(frames))) == ("odom", "map", 1)
    assert_anchored(frames, np.eye(4))


def drift(ms):
    return rigid((0.15 * ms / 1000, 0, 0), z=2 * ms / 1000)


def test_a_path_from_before_a_jump_does_not_take_it_back():
    frames = replayed(closing(1500, 2.5).but("/path", [path(1400, base_at)], delay=500).arrivals())
    assert_jumps_once(frames, 1600, CLOSURE)


def path(ms, pose_at, stamp_at=lambda ms: ms):
    poses = [rig.pose_message(stamp_at(at), pose_at(at)) for at in range(0, ms + 1, 50)]
    return rig.make("nav_msgs/Path", rig.header(ms, "map"), poses)


@pytest.mark.parametrize("pose_at", [base_at, rig.eye_at], ids=["of the base", "of the camera"])
@pytest.mark.parametrize(
    "jump_ms", [1750, 1900, 2150, None], ids=["after the jump", "with the jump", "before the jump", "alone"]
)
def test_a_corrected_trajectory_undoes_drift_pose_by_pose(pose_at, jump_ms):
    def drifting(ms):
        error = drift(min(ms, 1700))
        odom = invert(error) if jump_ms and ms > jump_ms else np.eye(4)
        return tf(ms, ("map", "odom", odom), ("odom", "base_link", error @ base_at(ms)))

    take = clean(3).but("/tf", drifting).but("/slam/path", [path(ms, pose_at) for ms in (1900, 2600)])
    frames = replayed(take.arrivals())
    assert_anchored(frames, np.eye(4))
    assert jumped_at(frames) == [] and 2600 not in corrected_at(frames) and 2700 not in corrected_at(frames)


@pytest.mark.parametrize(
    "message",
    [
        path(1000, base_at),
        path(1000, lambda ms: rigid((ms / 100, 0, 0)), stamp_at=lambda ms: 1000),
        path(1000, lambda ms: rigid((3, 3 - ms / 200, 0), z=ms / 5)),
        rig.make("nav_msgs/Path", rig.header(1000, "map"), []),
        path(1000, lambda ms: rigid((1, 0, 0), z=90) @ base_at(ms / 4)),
        path(1000, lambda ms: rigid((ms / 2000, 0, 0)), stamp_at=lambda ms: ms + 1000),
        path(1000, lambda ms: CLOSURE @ base_at(ms), stamp_at=lambda ms: 1000),
    ],
    ids=["unchanged", "a plan", "another robot's", "empty", "a slow robot's", "a controller's", "with one stamp"],
)
def test_other_paths_move_nothing(message):
    frames = both_ways(clean().but("/path", [message]))
    assert corrected_at(frames) == []
    assert_clean(frames)


@pytest.mark.parametrize("one_stamp", [False, True], ids=["stamped", "as RTAB-Map's"])
def test_a_large_closure_waits_for_the_path_that_has_matched_so_far(one_stamp):
    def error(ms):
        return rigid((0.25 * min(ms, 2400) / 1000, 0, 0))

    def graph(ms):
        poses = [(at, (error(at) if ms < 2400 else np.eye(4)) @ base_at(at)) for at in range(0, ms + 1, 100)]
        stamped = [rig.pose_message(ms if one_stamp else at, pose) for at, pose in poses]
        return rig.make("nav_msgs/Path", rig.header(ms, "map"), stamped)

    def drifting(ms):
        odom = invert(error(ms)) if ms > 2350 else np.eye(4)
        return tf(ms, ("map", "odom", odom), ("odom", "base_link", error(ms) @ base_at(ms)))

    frames = replayed(clean(3.5).but("/tf", drifting).but("/mapPath", list(map(graph, range(0, 3500, 100)))).arrivals())
    assert len(corrected_at(frames)) == 1 and jumped_at(frames) == []
    assert_anchored(frames, np.eye(4))


def test_the_path_that_matches_is_found_among_those_of_nav2():
    take = clean(3).but("/tf", lambda ms: tf(ms, ("map", "base_link", drift(min(ms, 1700)) @ base_at(ms))))
    ahead = [path(ms, base_at, stamp_at=lambda at, ms=ms: ms + at) for ms in range(500, 3000, 500)]
    take = take.but("/docking_trajectory", ahead).but("/optimal_trajectory", ahead)
    frames = replayed(take.but("/trajectory", [path(1900, base_at)]).arrivals())
    assert len(corrected_at(frames)) == 1
    assert_anchored(frames, np.eye(4))


def test_dropped_and_damaged_frames_pass_on_their_correction():
    take = clean(3).but("/tf", lambda ms: rig.localised(ms, CLOSURE @ ODOM))
    take = take.but("/path", [path(2000, base_at)])
    take.topics[rig.COLOUR][-2].data = take.topics[rig.COLOUR][-2].data[:9]
    assembler, first = assembler_for(take), None
    for _, topic, message in take.arrivals():
        assembler.add(topic, message)
        first = first or assembler.next_frame()
    assembler.flush()
    frame = assembler.next_frame(backlog=2)
    assert ms_of(frame) == 2900 and frame.correction.transforms[0] == pytest.approx(invert(CLOSURE), abs=0.01)
    assert assembler.status().dropped == {"overload": 27, "damaged": 1}


@pytest.mark.parametrize("pause_ms", [-100, 1000], ids=["with stragglers", "after a pause"])
def test_a_looped_bag_starts_a_new_epoch(pause_ms):
    take = clean()
    once = take.but("/tf", delay=250).arrivals()
    again = [(at + (1700 + pause_ms) * rig.MS, topic, message) for at, topic, message in once]
    arrivals = sorted(once + again, key=lambda item: item[0])
    for frames in (replayed(arrivals), streamed(take, arrivals)[0]):
        assert [(frame.epoch, ms_of(frame)) for frame in frames] == [
            (n, ms) for n in (0, 1) for ms in range(0, 1500, 100)
        ]
        assert_clean(frames, least=29)
