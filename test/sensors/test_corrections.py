"""Loop closures, corrected trajectories and clocks that jump."""

import functools

import numpy as np
import pytest
from sensors import rig
from sensors.checks import assembler_for, assert_clean, both_ways, clean_positions, ms_of, replayed, streamed
from sensors.rig import ODOM, base_at, clean, rigid, tf

from egomem_ros.geometry import invert, transform
from egomem_ros.sensors.poses.corrections import chain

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


def test_a_jump_of_the_map_is_handed_on_and_never_interpolated():
    frames = both_ways(closing(700))  # the samples before and after it enclose an image's stamp
    assert corrected_at(frames) == [800] and frames[8].correction.transforms[0] == pytest.approx(CLOSURE)
    assert_clean(frames[:8], least=8)
    assert_anchored(frames, CLOSURE)


def test_depth_is_not_warped_by_a_jump():
    depths = [rig.image(ms, rig.view(ms)[1], "32FC1") for ms in range(40, 1500, 100)]
    assert_anchored(both_ways(closing(700).but(rig.DEPTH, depths)), CLOSURE)


def test_a_localisers_small_steps_move_nothing():
    take = clean().but("/tf", lambda ms: rig.localised(ms, rigid((0.03 * (ms // 200), 0, 0)) @ ODOM))
    assert corrected_at(both_ways(take)) == []


def test_a_jump_in_the_pose_itself_is_measured_by_the_images():
    take = clean().but(
        "/tf", lambda ms: tf(ms, ("map", "base_link", (CLOSURE if ms > 700 else np.eye(4)) @ base_at(ms)))
    )
    frames = both_ways(take)
    assert corrected_at(frames) == [800] and frames[7].pose is None
    assert_anchored(frames, CLOSURE)


def test_a_real_leap_is_no_correction():
    def leaping(ms):
        return rigid((-0.5 * (ms > 750), 0, 0)) @ base_at(ms)

    rays = rig.rays_of(rig.CAMERA)
    take = clean().filmed(lambda ms: rig.render(leaping(ms) @ rig.MOUNT @ rig.OPTICAL, rays))
    frames = both_ways(take.but("/tf", lambda ms: tf(ms, ("map", "base_link", leaping(ms)))))
    assert corrected_at(frames) == []
    assert_clean(frames)


def test_a_map_that_begins_late_takes_over_from_odometry():
    def late(ms):
        return rig.localised(ms) if ms > 2000 else tf(ms, ("odom", "base_link", invert(ODOM) @ base_at(ms)))

    frames = replayed(clean(3).but("/tf", late).arrivals())
    assert (frames[0].world_frame, frames[-1].world_frame, len(corrected_at(frames))) == ("odom", "map", 1)
    assert_anchored(frames, np.eye(4))


def drift(ms):
    return rigid((0.15 * ms / 1000, 0, 0), z=2 * ms / 1000)


def test_a_closure_without_a_path_leaves_what_was_seen_before_the_drift():
    def drifting(ms):
        error = drift(1.5 * min(ms, 2500))
        return tf(
            ms, ("map", "odom", invert(error) if ms > 2500 else np.eye(4)), ("odom", "base_link", error @ base_at(ms))
        )

    frames = both_ways(clean(3.2).but("/tf", drifting))
    jump, undoing = (frame.correction for frame in frames if frame.correction)
    for frame in frames[:25]:
        moved = chain(jump, undoing).at(frame.stamp_ns)
        for ball, place in rig.ball_positions(frame).items():
            assert np.linalg.norm(transform(moved, place) - clean_positions()[ball]) < (0.12 if ms_of(frame) else 0.03)
    assert undoing.at(frames[-1].stamp_ns) == pytest.approx(np.eye(4))


def test_a_path_from_before_a_jump_does_not_take_it_back():
    frames = replayed(closing(1500, 2.5).but("/path", [path(1400, base_at)], delay=500).arrivals())
    assert corrected_at(frames) == [1600]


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
    assert 2600 not in corrected_at(frames) and 2700 not in corrected_at(frames)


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


def test_the_path_that_matches_is_found_among_those_of_nav2():
    take = clean(3).but("/tf", lambda ms: tf(ms, ("map", "base_link", drift(min(ms, 1700)) @ base_at(ms))))
    ahead = [path(ms, base_at, stamp_at=lambda at, ms=ms: ms + at) for ms in range(500, 3000, 500)]
    take = take.but("/docking_trajectory", ahead).but("/optimal_trajectory", ahead)
    frames = replayed(take.but("/trajectory", [path(1900, base_at)]).arrivals())
    assert len(corrected_at(frames)) == 1
    assert_anchored(frames, np.eye(4))


def test_dropped_and_damaged_frames_pass_on_their_correction():
    take = closing(700)
    take.topics[rig.COLOUR][-2].data = take.topics[rig.COLOUR][-2].data[:9]
    assembler = assembler_for(take)
    for _, topic, message in take.arrivals():
        assembler.add(topic, message)
    frame = assembler.next_frame(backlog=2)
    assert ms_of(frame) == 1400 and frame.correction.transforms[0] == pytest.approx(CLOSURE)
    assert assembler.status().dropped == {"overload": 13, "damaged": 1}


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
