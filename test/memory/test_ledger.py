import numpy as np
import pytest
from memory.diary import POSE, Diary, stamp

from egomem_ros.memory.finder import Finder
from egomem_ros.queries import Code
from egomem_ros.records import Correction, Status

HERE, THERE = (1, 0, 1), (3, 2, 1)
TURN = np.array([[0, -1, 0, 0.5], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])


def history(diary, object_id):
    diary.memory.flush()
    with Finder(diary.settings) as finder:
        return finder.history(object_id)


@pytest.fixture
def moved(diary):
    """Object 1 appears, is missed at frame 30, and is found elsewhere at frame 60."""
    diary.show({1: HERE}, 10, events=[("appeared", 1, HERE)])
    diary.wait(20)
    diary.show({}, 30, events=[("missing", 1, HERE)])
    diary.show({1: THERE}, 10, events=[("found_again", 1, THERE)])
    return diary


def test_history_lists_the_moves(moved):
    told = [(event.kind.value, event.stamp_ns, tuple(event.position)) for event in history(moved, 1)]
    assert told == [("appeared", stamp(0), HERE), ("missing", stamp(30), HERE), ("found_again", stamp(60), THERE)]


@pytest.mark.parametrize(
    ("frame", "status", "place", "last"),
    [(5, "present", HERE, 5), (20, "present", HERE, 9), (40, "missing", HERE, 9), (99, "present", THERE, 69)],
)
def test_as_of_a_past_time(moved, frame, status, place, last):
    match = moved.match(1, as_of_ns=stamp(frame))
    assert (match.status.value, tuple(match.position)) == (status, place)
    assert match.last_seen_ns == match.track[-1][0] == stamp(last)


def test_time_and_place_narrow_an_answer_together(moved):
    assert moved.find(object_id=1, as_of_ns=stamp(-1)).code is Code.NOT_SEEN
    assert moved.find(near=np.array(HERE)).code is Code.NOT_SEEN
    assert moved.find(near=np.array(HERE), as_of_ns=stamp(20)).code is Code.FOUND
    assert moved.find(near=np.array(THERE), as_of_ns=stamp(20)).code is Code.NOT_SEEN


def test_before_it_was_carried_off_in_view_it_was_at_its_old_place(diary):
    diary.show({1: HERE}, 10, events=[("appeared", 1, HERE)])
    diary.show({1: THERE}, 10, events=[("moved", 1, THERE)])
    assert tuple(diary.match(1, as_of_ns=stamp(5)).position) == HERE


def test_a_merge_carries_over_name_history_views_and_id(diary):
    diary.show({1: HERE}, 10, events=[("appeared", 1, HERE)])
    diary.show({2: THERE}, 10, events=[("appeared", 2, THERE), ("missing", 1, HERE)])
    diary.memory.name(2, "keys")
    diary.send(events=[("merged", 1, None, 2)])
    match = diary.match(2)
    assert (match.object_id, match.name, match.status, tuple(match.position)) == (1, "keys", Status.PRESENT, THERE)
    assert (match.first_seen_ns, match.track[0][0]) == (stamp(0), stamp(10))
    assert [event.kind.value for event in history(diary, 2)] == ["appeared", "appeared", "missing", "merged"]
    known = diary.memory.recall()
    assert (known.aliases, known.next_id, [len(track.descriptors) for track in known.tracks]) == ({2: 1}, 3, [2])


def test_merges_chain(diary):
    diary.show({1: HERE, 2: HERE, 3: HERE}, 10)
    diary.send(events=[("merged", 2, None, 3), ("merged", 1, None, 2), ("merged", 1, None, 2)])
    assert diary.memory.recall().aliases == {2: 1, 3: 1}


def test_a_corrected_trajectory_moves_each_object_with_the_pose_that_saw_it(diary):
    diary.show({1: HERE}, 10, events=[("appeared", 1, HERE)])
    diary.show({2: HERE}, 10, events=[("appeared", 2, HERE)])
    diary.send(correction=Correction(np.array([stamp(0), stamp(12)]), np.array([np.eye(4), np.eye(4)])))
    diary.send(correction=Correction(np.array([stamp(5), stamp(14)]), np.array([np.eye(4), TURN])))
    assert tuple(diary.match(1).position) == HERE
    assert tuple(diary.match(2).position) == tuple(history(diary, 2)[0].position) == (0.5, 1, 1)
    assert np.allclose(diary.match(2).seen_from, TURN @ POSE)


def test_a_jump_into_a_new_frame_renames_the_frame(diary):
    diary.show({1: HERE}, 10, world_frame="odom")
    diary.send(correction=Correction(np.array([0]), TURN[None]))
    assert (diary.match(1).frame_id, diary.memory.recall().world_frame) == ("map", "map")


def test_a_realignment_moves_only_unverified_objects_and_a_loop_closure_only_the_others(diary):
    diary.show({1: HERE, 2: HERE}, 10)
    diary.send(events=[("unverified", 1, HERE)])
    diary.send(realignment=Correction(np.array([0]), TURN[None]))
    assert [tuple(diary.match(n).position) for n in (1, 2)] == [(0.5, 1, 1), HERE]
    diary.send(correction=Correction(np.array([0]), TURN[None]))
    assert [tuple(diary.match(n).position) for n in (1, 2)] == [(0.5, 1, 1)] * 2
    assert diary.match(1).status is Status.UNVERIFIED
    diary.send(events=[("verified", 1, THERE)])
    assert (diary.match(1).status, tuple(diary.match(1).position)) == (Status.PRESENT, THERE)


def test_the_goal_is_level_and_faces_the_object(diary):
    diary.show({1: (2, 2, 0.3)}, 10)
    goal = diary.match(1).goal
    assert np.allclose(goal[:3, 0], [0.5**0.5, 0.5**0.5, 0]) and np.allclose(goal[:3, 2:], [[0, 0], [0, 0], [1, 1.5]])


def test_a_repeated_update_is_ignored(diary):
    for _ in range(2):
        diary.frame = 0
        diary.show({1: HERE}, events=[("appeared", 1, HERE)])
    assert len(history(diary, 1)) == 1


def test_a_restart_recalls_tracks_and_never_reuses_an_id(path):
    with Diary(path, map_id="home") as diary:
        diary.show({1: HERE, 7: THERE}, 10)
        diary.memory.forget(7)
        feature = diary.views[0].descriptor.feature
    with Diary(path) as diary:
        known = diary.memory.recall()
    assert (known.next_id, known.world_frame, known.map_id) == (8, "map", "home")
    (track,) = known.tracks
    assert (track.object_id, tuple(track.position), track.last_seen_ns) == (1, HERE, stamp(9))
    assert np.allclose(track.descriptors[0].feature, feature, atol=1e-3)
