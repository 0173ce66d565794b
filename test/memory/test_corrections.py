"""What a user tells the memory: merges, partings, junk, moves, enrolments and areas."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from memory.diary import Diary, stamp
from memory.test_migrations import DEMO, SHOE, STRANGER, tables

from egomem_ros.cli.main import main
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.networks.descriptors import Describer
from egomem_ros.queries import Area, Code
from egomem_ros.records import Correction, Link, Revision
from egomem_ros.retrieval.isolation import Isolator
from egomem_ros.sensors.images import read_photo
from egomem_ros.store.errors import QueryError

A, B, C = (2, 0, 0.8), (2, 2, 0.8), (4, -1, 0.3)
TURN = np.array([[0, -1, 0, 1], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])


@pytest.fixture
def three(diary):
    """Three objects, seen one after the other."""
    for number, place in enumerate((A, B, C), 1):
        diary.show({number: place}, 5, events=[("appeared", number, place)])
        diary.wait(10)
    return diary


@pytest.fixture
def chain(three):
    """The three have been taken for one thing."""
    three.link(2, 1, 1, events=[("moved", 2, B)])
    three.link(3, 1, 2, events=[("moved", 3, C)])
    return three


def asked(diary, method, *args, **values):
    diary.memory.flush()
    with Finder(diary.settings) as finder:
        return getattr(finder, method)(*args, **values)


def places(diary, **values):
    return {each.object_id: tuple(each.position.round(3)) for each in asked(diary, "objects", **values)}


def kinds(diary, object_id):
    return [event.kind.value for event in asked(diary, "history", object_id)]


def test_merged_ids_give_one_object_where_it_was_last_seen(three):
    three.memory.name(1, "mug")
    assert three.memory.merge(3, 1) == three.memory.merge(1, 3) == 1
    assert places(three) == {1: C, 2: B}
    assert [(each.object_id, each.name, each.certainty) for each in (three.match(1), three.match(3))] == [
        (1, "mug", 1)
    ] * 2
    move = asked(three, "changes")[-1]
    assert move.event.kind == "moved" and np.allclose([move.before.position, move.after.position], [A, C])
    first, _, third = (each.state for each in three.memory.recall().stays)
    assert (first.fixed, third.fixed, third.link, third.object_id) == (False, True, Link(1, 1.0), 1)
    assert three.notices[-1].first_stays == {1: 1, 3: 3}


def test_parting_undoes_a_merge_and_gives_the_id_back(three):
    three.memory.merge(1, 3)
    assert three.memory.part(1) == 3
    assert places(three) == {1: A, 2: B, 3: C}
    assert (kinds(three, 1), kinds(three, 3)) == (["appeared", "parted"], ["appeared"])


def test_a_merged_id_is_parted_off_though_the_other_was_seen_last(three):
    three.show({1: A}, 5)
    three.memory.merge(1, 2)
    assert three.memory.part(2) == 2
    assert places(three) == {1: A, 2: B, 3: C}


@pytest.mark.parametrize(
    ("frame", "left", "answer"), [(None, {1: B, 3: C}, 3), (17, {1: A, 2: C}, 2), (0, {1: A, 2: C}, 1)]
)
def test_parting_cuts_at_the_place_seen_at_a_time(chain, frame, left, answer):
    assert chain.memory.part(1, None if frame is None else stamp(frame)) == answer
    assert places(chain) == left


def test_a_parted_thing_without_an_id_gets_one_that_a_running_tracker_has_not_given(diary):
    diary.show({1: A}, 5)
    diary.show({2: B}, 5, changes={2: {"object_id": 1, "link": Link(1, 0.9)}}, events=[("moved", 2, B)])
    new_id = diary.memory.part(1)
    assert new_id > 1000 and places(diary) == {1: A, new_id: B}
    assert kinds(diary, new_id) == ["appeared"]
    assert diary.memory.recall().next_object_id == new_id + 1


def test_what_the_tracker_said_before_it_heard_does_not_undo_a_correction(chain):
    chain.memory.part(1)
    chain.notices.clear()
    chain.link(3, 1, 2)
    assert places(chain) == {1: B, 3: C}
    (again,) = chain.notices[0].stays
    assert (again.stay_id, again.fixed, again.link.stay_id) == (3, True, 0)
    chain.stays[3] = again
    chain.send(changes={3: {"presence": -1.0}})
    assert chain.match(3).status == "missing"


def test_junk_is_left_out_of_everything_and_nothing_is_erased(three):
    crops = three.column("SELECT count(*) FROM crops")
    three.memory.ignore(2)
    assert (places(three), places(three, ignored=True)) == ({1: A, 3: C}, {2: B})
    assert three.find(near=np.array(B)).code == Code.NOT_SEEN
    assert {change.event.object_id for change in asked(three, "changes")} == {1, 3}
    assert three.match(2).ignored and three.column("SELECT count(*) FROM crops") == crops
    three.memory.ignore(2, undo=True)
    assert places(three) == {1: A, 2: B, 3: C}


def test_a_thing_that_a_user_carries_and_puts_down_keeps_its_pictures_and_its_past(three):
    three.memory.picked_up(1, stamp(100))
    held = three.match(1)
    assert (held.in_hand, held.told, held.position, held.picked_up_ns) == (True, True, None, stamp(100))
    assert three.find(near=np.array(A)).code == Code.NOT_SEEN
    assert asked(three, "changes")[-1].event.kind == "picked_up"

    three.memory.put_down(1, (5, 5, 1), stamp(200))
    put = three.match(1, include_images=True)
    assert (put.in_hand, put.told, put.status, put.last_seen_ns) == (False, True, "present", stamp(200))
    assert np.allclose([put.position, put.extent], [(5, 5, 1), (0.1,) * 3]) and put.picture and len(put.track) == 5
    assert kinds(three, 1) == ["appeared", "picked_up", "put_down", "moved"]
    assert np.allclose(three.match(1, as_of_ns=stamp(50)).position, A)


def test_a_sighting_replaces_the_users_word(three):
    three.memory.put_down(1, B)
    three.show({4: C}, 5, changes={4: {"object_id": 1, "link": Link(three.notices[-1].stays[-1].stay_id, 0.9)}})
    assert (three.match(1).told, places(three)[1]) == (False, C)


def test_a_told_place_and_an_area_follow_a_correction_of_the_map(three):
    three.memory.put_down(3, (2, 0.2, 0.8))
    three.memory.name_area(Area("desk", np.array([[1, -1], [3, 1]]), (0.5, 1.0)))
    three.send(revisions=[Revision((1,), Correction.rigid(TURN))])
    assert places(three)[3] == (0.8, 2, 0.8)
    assert {each.object_id: each.areas for each in asked(three, "objects")} == {1: ("desk",), 2: (), 3: ("desk",)}


def test_areas_narrow_questions_and_the_smallest_is_told_first(three):
    three.memory.name_area(Area("Kitchen", np.array([[0, -2], [5, -2], [5, 1], [3, 1], [3, 3], [0, 3]])))
    three.memory.name_area(Area("the table", np.array([[1, -2], [5, 1]]), (0.6, 1.2)))
    three.memory.name(2, "mug")
    assert three.match(1).areas == ("the table", "Kitchen")
    assert [each.object_id for each in three.find(area="kitchen").matches] == [3, 2, 1]
    assert [each.object_id for each in three.find(area="Table").matches] == [1]
    assert [three.find(text="mug", area=name).code for name in ("kitchen", "table", "attic")] == [
        Code.FOUND,
        Code.NOT_SEEN,
        Code.BAD_QUERY,
    ]
    three.begin(2, 2)
    three.show({4: A}, 5)
    assert (three.match(4).areas, len(three.match(1).areas)) == ((), 2)


@pytest.mark.parametrize(
    ("method", "args", "words"),
    [
        ("merge", (1, 1), "different"),
        ("merge", (1, 9), "no object 9"),
        ("merge", (1, 2), "remove a name"),
        ("merge", (1, 3), "ignored"),
        ("part", (1,), "one place"),
        ("part", (1, -5), "time"),
        ("ignore", (2**70,), "no object"),
        ("picked_up", (1, 5), "seen since"),
        ("put_down", (1, (0, np.nan, 0)), "finite"),
        ("put_down", (1, (0, 0)), "three"),
        ("put_down", (1, A, 2**63), "time"),
        ("enrol", ("keys", [SHOE, b"text"]), "photo 2"),
        ("enrol", ("keys", [SHOE] * 9), "at most"),
        ("enrol", (" ", [SHOE]), "empty"),
        ("enrol", ("My Mug", [SHOE]), "already"),
        ("enrol", ("keys", []), "nothing is enrolled"),
        ("name_area", (Area("a\x1b", np.eye(2)),), "plain"),
        ("name_area", (Area("a", np.zeros((3, 2))),), "enclose"),
        ("name_area", (Area("a", np.full((3, 2), np.inf)),), "finite"),
        ("name_area", (Area("a", np.eye(2), (1, 0)),), "lower"),
        ("remove_area", ("attic",), "no area"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(three, path, method, args, words):
    three.memory.name(1, "mug"), three.memory.name(2, "cup"), three.memory.ignore(3)
    before, three.notices[:] = tables(path), []
    with pytest.raises(QueryError, match=words):
        getattr(three.memory, method)(*args)
    assert tables(path) == before and not three.notices


def test_an_enrolled_thing_gets_its_name_and_an_event_when_it_turns_up(path):
    with Diary(path) as diary:
        perception = diary.settings.perception
        (view,) = Describer(perception).views(Isolator(perception).cut_out(read_photo(SHOE))[:1], 1.0)
        diary.show({1: A, 2: B}, 5)
    assert main(["enrol", "my", "shoe", "--image", str(DEMO / "query.jpg"), "--memory", str(path)]) == 0
    events = []
    diary.memory = Memory(diary.settings, on_notice=diary.notices.append, on_event=events.append)
    with diary:
        assert diary.memory.enrol("stranger", [STRANGER]) is None
        assert "has not turned up" in diary.find(text="shoe").message
        diary.show({3: C}, 15, views={3: replace(view)})
        assert [(each.kind, each.object_id, each.name) for each in events] == [("turned_up", 3, "my shoe")]
        assert diary.notices[-1].names == {3: "my shoe"}
        assert diary.find(text="shoe").matches[0].object_id == 3 and asked(diary, "awaited") == ["stranger"]
        assert diary.memory.enrol("boot", [SHOE]) is None  # a name is never replaced
        diary.memory.name(3, "")
        assert diary.memory.enrol("boot", [SHOE]) == 3
        diary.memory.enrol("stranger", [])
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT count(*) FROM enrolments").fetchone() == (0,)


def test_the_commands_correct_a_file(path, capsys):
    def say(*words):
        assert main([*map(str, words), "--memory", str(path)]) == 0
        return capsys.readouterr().out

    with Diary(path) as diary:
        diary.show({1: A, 2: B, 3: C}, 5)
    assert "object 1" in say("merge", 2, 1) and "object 2" in say("part", 1)
    say("ignore", 3), say("picked-up", 2), say("put-down", 2, 2, -0.5, 0.8), say("area", "my", "desk", "--around", 1, 2)
    listed = {
        each["id"]: (each["position"], each["areas"]) for each in map(json.loads, say("list", "--json").splitlines())
    }
    assert listed == {1: (list(A), ["my desk"]), 2: ([2, -0.5, 0.8], ["my desk"])}
    assert "my desk" in say("area") and "ignored" in say("list", "--ignored")
    assert len(json.loads(say("find", "--area", "desk", "--json"))["matches"]) == 2
    say("area", "desk", "--remove")
    assert say("area") == "no areas yet\n"
