import numpy as np
import pytest
from memory.diary import POSE, Diary, stamp

from egomem_ros.memory.finder import Finder
from egomem_ros.queries import Code
from egomem_ros.records import Correction, Link, Revision, Status
from egomem_ros.store.history import MAX_EVENTS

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
    diary.wait(10)
    diary.show({2: THERE}, 10, events=[("appeared", 2, THERE), ("missing", 1, HERE)])
    diary.memory.name(2, "keys")
    diary.send(events=[("merged", 1, None, 2)])
    match = diary.match(2)
    assert (match.object_id, match.name, match.status, tuple(match.position)) == (1, "keys", Status.PRESENT, THERE)
    assert (match.first_seen_ns, match.track[0][0]) == (stamp(0), stamp(20))
    assert [event.kind.value for event in history(diary, 2)] == ["appeared", "appeared", "missing", "merged"]
    known = diary.memory.recall()
    assert (known.first_stays, known.next_object_id) == ({1: 1, 2: 2}, 3)
    assert [(stay.state.object_id, stay.views, stay.name) for stay in known.stays] == [(1, 1, ""), (1, 1, "keys")]


def test_merges_chain(diary):
    diary.show({1: HERE, 2: HERE, 3: HERE}, 10)
    for survivor, merged in ((2, 3), (1, 2), (1, 2)):
        diary.send(events=[("merged", survivor, None, merged)])
    assert [diary.match(each).object_id for each in (1, 2, 3)] == [1, 1, 1]


def test_a_parting_gives_back_id_name_and_views_and_takes_back_the_move(diary):
    diary.show({1: HERE}, 10, events=[("appeared", 1, HERE)])
    diary.wait(10)
    diary.show({2: THERE}, 10, events=[("appeared", 2, THERE)])
    diary.send(events=[("merged", 1, None, 2), ("moved", 2, THERE)])
    diary.memory.name(1, "her pills")  # of the thing that was last seen under that id
    diary.link(2, 2)
    assert [(each.object_id, each.name, tuple(each.position)) for each in map(diary.match, (1, 2))] == [
        (1, "", HERE),
        (2, "her pills", THERE),
    ]
    assert [[event.kind.value for event in history(diary, each)] for each in (1, 2)] == [["appeared"]] * 2
    assert [stay.views for stay in diary.memory.recall().stays] == [1, 1]


def test_a_fold_keeps_all_the_evidence_and_a_retraction_none(diary):
    diary.show({1: HERE}, 10)
    for stay_id in (2, 3):
        diary.wait(10)
        diary.show({stay_id: HERE}, 10, changes={stay_id: {"object_id": 1, "link": Link(1, 0.99)}})
    diary.memory.name(1, "keys")
    diary.send(changes={2: {"folded_into": 1}, 3: {"object_id": 0}})
    (stay,) = diary.memory.recall().stays
    assert (stay.views, stay.name, diary.match(1).last_seen_ns) == (2, "keys", stamp(29))


def test_a_doubtful_link_gives_both_candidates(diary):
    diary.show({1: HERE}, 10)
    diary.show({2: THERE}, 10)
    diary.link(2, 1, parent=1, probability=0.6)
    answer = diary.find(object_id=1)
    candidates = [(tuple(each.position), each.certainty) for each in answer.matches + answer.alternatives]
    assert candidates == [(THERE, 0.6), (HERE, 0.4)] and "not sure" in answer.message
    diary.link(2, 2, probability=0.7, runner_up=Link(1, 0.3))
    answer = diary.find(object_id=1)
    assert [(each.object_id, each.certainty) for each in answer.matches + answer.alternatives] == [(1, 0.7), (2, 0.3)]
    diary.link(2, 1, parent=1, runner_up=Link())
    assert diary.find(object_id=1).alternatives == ()


def test_an_appearance_runs_on_through_a_carry(diary):
    diary.show({1: HERE}, 10)
    diary.show({2: THERE}, 10, changes={2: {"object_id": 1, "link": Link(1, 0.99)}})
    assert [stamp_ns for stamp_ns, _ in diary.match(1).track] == list(map(stamp, range(20)))


def test_restarts_push_no_move_out_of_the_history(moved):
    for _ in range(MAX_EVENTS):
        moved.send(events=[("unverified", 1, THERE), ("verified", 1, THERE)])
    assert [event.kind.value for event in history(moved, 1)][:4] == ["appeared", "missing", "found_again", "unverified"]
    assert moved.match(1, as_of_ns=stamp(40)).status is Status.MISSING


def test_what_is_no_longer_known_is_said_to_be_so(diary):
    for move in range(MAX_EVENTS + 30):
        diary.show({1: (move, 0, 1)}, 3, events=[("moved", 1, (move, 0, 1))])
        diary.wait(7)
    events = history(diary, 1)
    assert [event.kind.value for event in events] == ["history_lost"] + ["moved"] * MAX_EVENTS
    for move in range(MAX_EVENTS + 30):
        answer = diary.find(object_id=1, as_of_ns=stamp(10 * move + 5))
        if move >= 30 or answer.matches:
            assert answer.matches[0].position == pytest.approx((move, 0, 1))
        else:
            assert answer.message == "where object 1 was then is no longer known"


def test_a_corrected_trajectory_moves_each_object_with_the_pose_that_saw_it(diary):
    diary.show({1: HERE}, 10, events=[("appeared", 1, HERE)])
    diary.show({2: HERE}, 10, events=[("appeared", 2, HERE)])
    diary.send(revisions=[Revision((1,), Correction(np.array([stamp(0), stamp(12)]), np.array([np.eye(4)] * 2)))])
    before = diary.column(
        "SELECT position FROM stays UNION ALL SELECT position FROM events UNION ALL SELECT pose FROM appearances"
    )
    diary.send(revisions=[Revision((1,), Correction(np.array([stamp(5), stamp(14)]), np.array([np.eye(4), TURN])))])
    assert before == diary.column(
        "SELECT position FROM stays UNION ALL SELECT position FROM events UNION ALL SELECT pose FROM appearances"
    )
    assert tuple(diary.match(1).position) == HERE
    assert tuple(diary.match(2).position) == tuple(history(diary, 2)[0].position) == (0.5, 1, 1)
    assert np.allclose(diary.match(2).seen_from, TURN @ POSE)


def test_a_jump_into_a_new_frame_renames_the_frame(diary):
    diary.begin(1, 1, frame_id="odom")
    diary.show({1: HERE}, 10, world_frame="odom")
    assert diary.match(1).frame_id == "odom"
    diary.begin(1, 1)
    diary.send(revisions=[Revision((1,), Correction(np.array([0]), TURN[None]))])
    assert (diary.match(1).frame_id, diary.memory.recall().sessions[-1].frame_id) == ("map", "map")


def test_a_revision_moves_only_its_sessions_and_with_them_missing_things_history_and_goals(diary):
    diary.show({1: HERE, 3: HERE}, 10, events=[("appeared", 1, HERE)])
    diary.send(events=[("missing", 3, HERE)])
    diary.begin(2, 2, "office")
    diary.show({2: HERE}, 10)
    assert [(each.status.value, each.map_id, each.in_current_map) for each in map(diary.match, (1, 2))] == [
        ("unverified", "", False),
        ("present", "office", True),
    ]
    diary.begin(1, 2, "office")
    diary.send(revisions=[Revision((1,), Correction(np.array([0]), TURN[None]))])
    assert [tuple(diary.match(n).position) for n in (1, 2, 3)] == [(0.5, 1, 1), HERE, (0.5, 1, 1)]
    assert (diary.match(1).status, tuple(history(diary, 1)[0].position)) == (Status.PRESENT, (0.5, 1, 1))
    assert np.allclose(diary.match(3).goal[:3, 3], (TURN @ POSE)[:3, 3])


def test_withdrawn_positions_are_unknown(diary):
    diary.show({1: HERE}, 10, events=[("appeared", 1, HERE)])
    diary.send(revisions=[Revision((1,), None)])
    match = diary.match(1)
    assert (match.position, match.goal, history(diary, 1)[0].position, len(match.track)) == (None, None, None, 10)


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
    assert (known.next_object_id, known.sessions[-1].frame_id, known.sessions[-1].map_id) == (8, "map", "home")
    (stay,) = known.stays
    assert (stay.state.object_id, tuple(stay.state.position)) == (1, HERE)
    assert np.allclose(stay.descriptor.feature, feature, atol=1e-3)
