import tempfile
from itertools import groupby

import numpy as np
from hypothesis import given, settings, strategies
from memory.diary import BOX, Diary, stamp

from egomem_ros.memory.finder import Finder
from egomem_ros.store.appearances import MAX_APPEARANCES, MAX_FRAMES, MAX_STRIDES

HERE, THERE = (1, 0, 1), (3, 2, 1)


def frames_of(match):
    return [(stamp_ns - stamp(0)) // 10**8 for stamp_ns, _ in match.track]


def test_half_a_second_out_of_view_does_not_end_an_appearance_and_more_does(diary):
    diary.show({1: HERE, 2: THERE}, 10)
    diary.wait(5)
    diary.show({1: HERE}, 1)
    diary.show({1: HERE, 2: THERE}, 10)
    assert frames_of(diary.match(1)) == [*range(10), *range(15, 26)]
    assert frames_of(diary.match(2)) == list(range(16, 26))


def test_a_slow_camera_has_unbroken_appearances(diary):
    for _ in range(4):
        diary.show({1: HERE})
        diary.frame += 9
    assert frames_of(diary.match(1)) == [0, 10, 20, 30]


def test_a_glimpse_updates_time_and_place_but_not_the_last_appearance(diary):
    diary.show({1: HERE}, 10, pictured=True)
    for glimpse in ({"frames": 2}, {"frames": 20, "pixels": 100}):
        diary.wait(20)
        diary.show({1: THERE}, pictured=True, **glimpse)
        match = diary.match(1, include_images=True)
        assert frames_of(match) == list(range(10)) and match.picture == diary.pictures[9]
        assert match.last_seen_ns == stamp(diary.frame - 1) and tuple(match.position) == THERE


def test_a_frame_is_stored_once_and_goes_when_no_last_appearance_needs_it(diary):
    diary.show({1: HERE, 2: THERE}, 30, pictured=True)
    first = diary.column("SELECT jpeg FROM frames")
    assert len(first) == MAX_FRAMES
    diary.wait(20)
    diary.show({1: HERE}, 10, pictured=True)
    assert set(first) < set(diary.column("SELECT jpeg FROM frames"))
    diary.wait(20)
    diary.show({2: THERE}, 10, pictured=True)
    assert not set(first) & set(diary.column("SELECT jpeg FROM frames"))


def test_the_picture_is_the_last_that_shows_the_whole_object(diary):
    diary.show({1: HERE}, 6, pictured=True)
    diary.show({1: HERE}, 3, pictured=True, truncated=True)
    match = diary.match(1, include_images=True)
    assert match.picture == diary.pictures[5]
    assert match.picture_box == tuple(np.divide(BOX, 4))


def test_a_parked_camera_stores_little(diary):
    for _ in range(600):
        diary.show({1: HERE}, 19)
        diary.show({1: HERE}, pictured=True)
    frames = frames_of(diary.match(1))
    assert MAX_STRIDES / 2 <= len(frames) <= MAX_STRIDES + 1
    assert frames[-1] == 11_999 and np.diff([0, *frames]).max() <= 32
    assert diary.column("SELECT count(*) FROM frames") == [MAX_FRAMES]
    assert diary.column("SELECT count(*) FROM views") == [diary.settings.memory.max_views]


def test_old_appearances_are_thinned_evenly(diary):
    for _ in range(80):
        diary.show({1: HERE}, 8)
        diary.wait(12)
    starts = diary.column("SELECT start_ns FROM appearances ORDER BY 1")
    assert len(starts) == MAX_APPEARANCES and (starts[0], starts[-1]) == (stamp(0), stamp(79 * 20))
    assert np.diff(starts).max() <= (starts[-1] - starts[0]) / 5


def test_after_the_clock_jumps_back_the_latest_one_seen_is_last_seen(diary):
    diary.frame = 1000
    diary.show({1: HERE, 2: HERE}, 10)
    diary.frame = 0
    diary.show({1: THERE}, 10, epoch=1)
    match = diary.match(1)
    assert (match.last_seen_ns, tuple(match.position), frames_of(match)) == (stamp(9), THERE, list(range(10)))
    with Finder(diary.settings) as finder:
        assert [match.object_id for match in finder.objects()] == [1, 2]


def test_two_cameras_keep_their_boxes_apart(diary):
    for frame in range(10):
        for camera in ("left", "right"):
            diary.frame = frame
            diary.show({1: HERE}, camera=camera)
    match = diary.match(1)
    assert (match.camera, frames_of(match)) == ("right", list(range(10)))


def test_without_depth_or_pose_there_are_boxes_and_no_position(diary):
    diary.show({1: None}, 10, pose=None, world_frame="")
    answer = diary.find(object_id=1)
    match = answer.matches[0]
    assert (match.position, match.goal, len(match.track)) == (None, None, 10)
    assert "unknown position" in answer.message


def test_the_place_last_known_stands_while_the_pose_is_lost(diary):
    diary.show({1: HERE}, 10)
    diary.wait(10)
    diary.show({1: None}, 10, pose=None)
    assert tuple(diary.match(1).position) == HERE


def test_reading_by_time(diary):
    diary.show({1: HERE}, 10)
    diary.show({1: HERE, 2: THERE}, 10)
    diary.memory.flush()
    with Finder(diary.settings) as finder:
        assert [finder.boxes_at(stamp(n)) for n in (5, 15, 25)] == [{1: BOX}, {1: BOX, 2: BOX}, {}]


@settings(max_examples=40)
@given(
    strategies.lists(
        strategies.tuples(strategies.integers(1, 9), strategies.integers(0, 9), strategies.booleans()),
        min_size=1,
        max_size=8,
    )
)
def test_the_last_appearance_follows_its_definition_wherever_the_writes_fall(stretches):
    seen = []
    with tempfile.TemporaryDirectory() as folder, Diary(f"{folder}/memory.db") as diary:
        diary.wait(1)
        for shown, hidden, flush in stretches:
            seen += range(diary.frame, diary.frame + shown)
            diary.show({1: HERE}, shown)
            diary.wait(hidden)
            if flush:
                diary.memory.flush()
        found = frames_of(diary.match(1))
    numbers = np.cumsum(np.diff([seen[0], *seen]) > 6)
    runs = [[frame for _, frame in run] for _, run in groupby(zip(numbers, seen), lambda pair: pair[0])]
    assert found == ([run for run in runs if len(run) >= 5] or runs)[-1]
