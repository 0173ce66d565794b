"""What answers say of carries and of maps, in each of their forms."""

import json

import numpy as np
import pytest
from memory.diary import stamp

from egomem_ros.cli.main import main
from egomem_ros.records import Link, Status
from egomem_ros.views.words import when

TABLE, FRIDGE, SHELF = (1, 0, 1), (3, 2, 1), (4, 0, 2)


@pytest.fixture
def carried(diary):
    """Object 1 rests for a second, and is then carried to the fridge, where its place is seen empty."""
    diary.show({1: TABLE}, 10, events=[("appeared", 1, TABLE)])
    carry = {"object_id": 1, "link": Link(1, 0.99), "carried": True}
    diary.show({2: FRIDGE}, 20, changes={2: carry}, events=[("picked_up", 2, TABLE)])
    diary.send(changes={1: {"presence": -2.0}, 2: {"presence": -2.0}})
    return diary


@pytest.fixture
def egomem(diary, path, capsys):
    def run(*words):
        diary.memory.flush()
        assert main([*map(str, words), "--memory", str(path)]) == 0
        return capsys.readouterr().out

    return run


def report(egomem, page):
    egomem("report", page)
    return json.JSONDecoder().raw_decode("{" + page.read_text().split('id="data"')[1].partition(">{")[2])[0]["objects"]


def test_a_thing_last_seen_in_a_hand_is_said_to_be_so_and_is_not_missing(carried, egomem, tmp_path):
    match = carried.match(1)
    assert (match.status, match.in_hand, match.picked_up_ns) == (Status.PRESENT, True, stamp(10))
    sentence = carried.find(object_id=1).message
    assert f"last seen in a hand at {when(stamp(29))}, at (3.00, 2.00, 1.00)" in sentence
    assert sentence.endswith(f"picked up at {when(stamp(10))}") and sentence in egomem("find", "--id", 1)
    listed = json.loads(egomem("list", "--json"))
    assert (listed["status"], listed["in_hand"], listed["picked_up_ns"]) == ("present", True, stamp(10))
    assert "in a hand" in egomem("list") and "picked up" in egomem("history", 1)
    assert "{sentence} {exactly}".format(**report(egomem, tmp_path / "page.html")[0]) == sentence
    assert [stay.state.carried for stay in carried.memory.recall().stays] == [False, True]


def test_a_thing_that_was_put_down_tells_when_it_was_picked_up(carried):
    carried.show({3: SHELF}, 10, changes={3: {"object_id": 1, "link": Link(2, 0.99)}}, events=[("put_down", 3, SHELF)])
    now, before, midway, after = (carried.match(1, as_of_ns=at) for at in (None, stamp(5), stamp(15), stamp(30)))
    assert (now.in_hand, now.picked_up_ns, tuple(now.position)) == (False, stamp(10), SHELF)
    assert (before.in_hand, before.picked_up_ns, tuple(before.position)) == (False, None, TABLE)
    assert (midway.in_hand, midway.position) == (True, None)
    assert (after.in_hand, after.status, tuple(after.position)) == (True, Status.PRESENT, FRIDGE)


def test_every_form_of_answer_tells_its_map(diary, egomem, tmp_path):
    diary.begin(1, 1, "home")
    diary.show({1: TABLE}, 10, events=[("appeared", 1, TABLE)])
    diary.send(events=[("missing", 1, TABLE)])
    diary.begin(2, 2, "office")
    diary.show({2: TABLE}, 10, events=[("appeared", 2, TABLE)])
    assert "(the map home, which may not be the camera's)" in egomem("find", "--id", 1)
    assert "(the map office, the current one)" in egomem("find", "--id", 2)
    office, home = egomem("list").splitlines()[1:]
    assert "office (current)" in office and "home" in home and "current" not in home
    assert "office (current)" in egomem("history", 2)
    for words in (["list"], ["history", 1]):
        row = json.loads(egomem(*words, "--json").splitlines()[-1])
        assert (row["map_number"], row["map_id"], row["in_current_map"]) == (1, "home", False)
    assert [card["map"] for card in report(egomem, tmp_path / "page.html")] == [0, 1]
    assert [match.object_id for match in diary.find(near=np.array(TABLE)).matches] == [2]


def test_near_gives_the_current_map_before_one_that_may_be_the_same(diary):
    diary.show({1: TABLE}, 10)
    diary.begin(2, 2)
    diary.show({2: (1.5, 0, 1)}, 10)
    found = diary.find(near=np.array(TABLE)).matches
    assert [(match.object_id, match.in_current_map) for match in found] == [(2, True), (1, False)]
