from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from tabletop import BLUE, RED, Tile, instance, looking_down, shoot

from egomem_ros.geometry import box_ious, transform
from egomem_ros.perception.lifting import Rays
from egomem_ros.perception.perceiver import Perceiver
from egomem_ros.perception.redetection import Redetector
from egomem_ros.records import Correction
from egomem_ros.settings import load_settings


def perceive(frames, **settings):
    with closing(Perceiver(load_settings(discoverer="topic", crop_size=112, **settings).perception)) as perceiver:
        return [perceiver.update(frame).observations for frame in frames]


def runs(seen):
    return {observation.tracklet for observations in seen for observation in observations}


def overlap(observation, frame):
    return box_ious(np.array([observation.box]), np.array([found.box for found in frame.detections])).max()


def sweep(tiles, count=30):
    return [shoot(n, tiles, looking_down(0.2 * np.sin(n / 6))) for n in range(count)]


def test_still_objects_get_boxes_in_every_frame_and_few_descriptors():
    frames = sweep([RED, BLUE])
    seen = perceive(frames)
    assert len(runs(seen)) == 2
    for frame, observations in zip(frames[3:], seen[3:]):
        assert [overlap(each, frame) > 0.8 for each in observations] == [True, True]
    red = min(seen[-1], key=lambda each: each.position[0])
    assert red.position == pytest.approx(RED.centre, abs=0.01)
    assert red.extent == pytest.approx([0.12, 0.12, 0], abs=0.015)
    assert red.label == "tile"
    assert all(each.view for each in seen[3])
    assert sum(each.view is not None for observations in seen for each in observations) <= 4


def test_a_shorter_recording_gives_the_same_first_boxes():
    frames = sweep([RED, BLUE])
    whole, part = (
        [[(each.tracklet, each.box) for each in seen] for seen in perceive(cut)] for cut in (frames, frames[:17])
    )
    assert whole[:17] == part


def test_a_removed_object_is_dropped_at_once():
    seen = perceive([shoot(n, [RED, BLUE] if n < 8 else [BLUE]) for n in range(14)])
    assert [len(observations) for observations in seen[7:10]] == [2, 1, 1]


def test_a_run_outlasts_a_short_occlusion():
    cover = Tile((-0.05, 0, 0.5), (10, 200, 10), 0.1)
    seen = perceive(
        [shoot(n, [RED, cover], detect=lambda _: []) if 6 <= n < 14 else shoot(n, [RED]) for n in range(18)]
    )
    assert not seen[10]
    assert len(runs(seen)) == len(seen[14]) == 1


def test_depth_is_decoded_only_now_and_then_while_things_rest():
    cover, decoded = Tile((-0.1, 0, 0.5), (10, 200, 10), 0.045), set()
    frames = [
        shoot(n, [RED, cover], looking_down(0.002 * n), lambda _: []) if n >= 9 else shoot(n, [RED]) for n in range(24)
    ]
    deferred = [
        replace(frame, depth=None, deferred_depth=lambda frame=frame: decoded.add(frame.stamp_ns) or frame.depth)
        for frame in frames
    ]
    for exact, quick in zip(perceive(frames)[15:], perceive(deferred)[15:]):
        assert quick[0].tracklet == exact[0].tracklet == 0
        assert quick[0].pixels == pytest.approx(exact[0].pixels, rel=0.15) and quick[0].pixels < 1000
    assert len(decoded) <= 12


def test_an_object_that_returns_to_view_is_followed_without_waiting_for_discovery():
    seen = perceive([shoot(n, [RED], looking_down(1.5 if 8 <= n < 40 else 0)) for n in range(42)])
    assert seen[40][0].view is not None
    assert seen[40][0].position == pytest.approx(RED.centre, abs=0.01)


def test_a_return_is_followed_in_a_blurred_pass():
    small = replace(RED, half=0.035)
    frames = [shoot(n, [small], looking_down(turn=1.2 if 8 <= n < 40 else 0)) for n in range(41)]
    frames[40] = replace(frames[40], colour=cv2.blur(frames[40].colour, (11, 1)))
    assert overlap(perceive(frames)[40][0], frames[40]) > 0.6


def test_a_dark_thing_of_another_tint_in_its_place_is_not_taken_for_it():
    brown, green = (replace(RED, colour=colour) for colour in ((60, 30, 20), (30, 55, 25)))
    frames = [shoot(n, [brown if n < 20 else green], looking_down(1.5 if 8 <= n < 40 else 0)) for n in range(41)]
    assert not perceive(frames)[40]


def test_a_carried_object_keeps_its_run():
    places = [(-0.2 + 0.025 * max(n - 6, 0), 0, 0.1 + 0.012 * max(n - 6, 0)) for n in range(24)]
    frames = [shoot(n, [replace(RED, centre=place)]) for n, place in enumerate(places)]
    seen = perceive(frames)
    assert len(runs(seen)) == 1
    assert min(overlap(observations[0], frame) for frame, observations in zip(frames[3:], seen[3:])) > 0.5
    assert seen[-1][0].position == pytest.approx(places[-1], abs=0.04)


def test_positions_are_triangulated_without_depth():
    seen = perceive([replace(frame, depth=None) for frame in sweep([RED])])
    assert len(runs(seen)) == 1
    assert seen[-1][0].position == pytest.approx(RED.centre, abs=0.05)


def test_a_plain_video_gets_boxes_and_no_positions():
    frames = [
        replace(shoot(n, [RED], looking_down(turn=0.3 * np.sin(n / 5))), depth=None, pose=None) for n in range(25)
    ]
    seen = perceive(frames)
    assert len(runs(seen)) == 1
    assert min(overlap(observations[0], frame) for frame, observations in zip(frames[3:], seen[3:])) > 0.7
    assert seen[-1][0].position is None


def test_a_loop_closure_moves_positions_and_ends_no_run():
    jump = np.eye(4)
    jump[:3, 3] = 0.5, -0.2, 0
    frames = sweep([RED], 16)
    frames[9:] = [replace(frame, pose=jump @ frame.pose) for frame in frames[9:]]
    frames[9] = replace(frames[9], correction=Correction(np.array([frames[9].stamp_ns]), jump[None]))
    seen = perceive(frames)
    assert len(runs(seen)) == 1
    assert seen[9][0].position == pytest.approx(transform(jump, np.array(RED.centre)), abs=0.01)


EAGER = {"key_frame_timeout": 0.4}


def test_a_doubtful_mask_counts_only_when_views_agree():
    def doubtful(masks):
        return [instance(mask, 0.4) for mask in masks]

    assert not runs(
        perceive([shoot(n, [RED], detect=doubtful if n == 0 else lambda _: []) for n in range(30)], **EAGER)
    )
    assert len(runs(perceive([shoot(n, [RED], detect=doubtful) for n in range(30)], **EAGER))) == 1


def merged(masks):
    return [instance(masks[0] | masks[1])]


def split(masks):
    upper = np.arange(240)[:, None] < 120
    return [instance(masks[0] & upper), instance(masks[0] & ~upper), instance(masks[1])]


@pytest.mark.parametrize("fault", [merged, split])
def test_a_passing_fault_of_discovery_makes_no_duplicate(fault):
    frames = [shoot(n, [RED, BLUE], detect=fault) if 8 <= n < 12 else shoot(n, [RED, BLUE]) for n in range(24)]
    seen = perceive(frames, **EAGER)
    assert len(runs(seen)) == 2
    assert all(len(observations) == 2 for observations in seen[3:])


@pytest.mark.parametrize("fault", [merged, split])
def test_a_first_fault_of_discovery_is_put_right(fault):
    frames = [shoot(n, [RED, BLUE], detect=fault) if n < 4 else shoot(n, [RED, BLUE]) for n in range(24)]
    assert [overlap(each, frames[-1]) > 0.8 for each in perceive(frames, **EAGER)[-1]] == [True, True]


def test_every_frame_describes_every_observation():
    seen = perceive(sweep([RED], 3), every_frame=True)
    assert [observations[0].view is not None for observations in seen] == [True] * 3
    assert seen[0][0].position == pytest.approx(RED.centre, abs=0.01)


def test_a_crowd_is_reported_from_its_first_key_frame():
    rng = np.random.default_rng(0)
    places = [(0.12 * x, 0.12 * y, 0.1) for x in range(-3, 4) for y in range(-2, 3)]
    tiles = [Tile(place, tuple(rng.integers(0, 2, 3) * 200 + 20), 0.045) for place in places]
    assert len(perceive([shoot(n, tiles) for n in range(4)])[-1]) == len(tiles)


def test_a_doubtful_mask_in_a_known_thing_s_place_does_not_inherit_its_evidence():
    def doubtful(masks):
        return [instance(mask, 0.38) for mask in masks]

    frames = [shoot(n, [RED]) for n in range(30)]
    frames += [shoot(n, [replace(RED, colour=BLUE.colour)], detect=doubtful) for n in range(30, 42)]
    assert not any(perceive(frames)[30:])


def test_a_thing_is_held_from_when_it_is_lifted_until_it_has_rested():
    lifts = np.clip(np.arange(40) - 8, 0, 12)
    seen = perceive([shoot(n, [replace(RED, centre=(-0.2 + 0.025 * k, 0, 0.1))]) for n, k in enumerate(lifts)])
    assert [seen[n][0].held for n in (8, 14, 20, 39)] == [False, True, True, False]


def test_a_sure_mask_of_a_pen_is_enough_though_it_has_few_pixels():
    frame = shoot(0, [])
    pen = np.zeros(frame.depth.shape, bool)
    pen[100:104, 100:160] = True
    frame = replace(frame, colour=np.where(pen[..., None], np.uint8(RED.colour), frame.colour))
    frames = [replace(frame, stamp_ns=n * 10**8, detections=(instance(pen, 0.55),)) for n in range(4)]
    assert len(perceive(frames)[-1]) == 1


def test_one_leap_with_nobody_near_is_no_carry():
    seen = perceive([shoot(n, [replace(RED, centre=(-0.1 + 0.06 * (n == 10), 0, 0.1))]) for n in range(16)])
    assert seen[10] and seen[15]
    assert not any(each.held for observations in seen for each in observations)


def test_a_fast_live_camera_gets_its_observations_before_a_crop_is_searched(monkeypatch):
    searched, search = [], Redetector._search
    monkeypatch.setattr(Redetector, "_search", lambda *given: searched.append(given[-1].seconds) or search(*given))
    seen = []
    with closing(Perceiver(load_settings(discoverer="topic").perception, live=True)) as perceiver:
        for n in range(75):
            lift = 0.006 * max(n - 30, 0)
            tiles = [replace(tile, centre=(x, lift - 0.1, 0.1)) for tile, x in ((RED, -0.1), (BLUE, 0.1))]
            frame = replace(shoot(n, tiles), stamp_ns=10**18 + n * 10**9 // 30)
            before = len(searched)
            seen.append(perceiver.update(frame).observations)
            assert len(searched) == before
            perceiver.finish()
            perceiver._worker._thread.submit(int).result()  # discovery keeps up, however busy the machine
    assert len(searched) > 2
    assert len(runs(seen)) == 2
    assert [len(each) for each in seen[15:]] == [2] * 60
    assert [each.held and overlap(each, frame) > 0.7 for each in seen[-1]] == [True, True]


def test_rays_that_only_errors_of_the_pose_have_spread_give_no_position():
    rays, thing = Rays(), np.array([0, 0, 0.8])
    for x, error in zip(np.linspace(0, 0.04, 4), np.radians([1.2, 0.4, -0.4, -1.2])):
        rays.add(np.array([x, 0, 0]), thing + np.array([0.8 * error, 0, 0]))
    assert rays.meeting_point() is None
    for x in np.linspace(0.06, 0.4, 12):
        rays.add(np.array([x, 0, 0]), thing)
    assert rays.meeting_point() == pytest.approx(thing, abs=0.03)
