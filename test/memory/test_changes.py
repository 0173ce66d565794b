"""`egomem changes`, of what a real tracker reports and of made-up histories."""

import json

import pytest
from memory.diary import stamp
from tracking.stage import Block, Stage, blocks

from egomem_ros.cli.main import main
from egomem_ros.memory.memory import Memory
from egomem_ros.settings import load_settings
from egomem_ros.store.history import MAX_EVENTS
from egomem_ros.views.words import when

HERE, THERE = (1, 0, 1), (3, 2, 1)


@pytest.fixture
def changes(path, capsys):
    def run(*words):
        assert main(["changes", "--memory", str(path), *map(str, words)]) == 0
        lines = capsys.readouterr().out.splitlines()
        return list(map(json.loads, lines)) if "--json" in words else lines

    return run


def told(diary, changes):
    diary.memory.flush()
    return [(row["id"], row["event"], row["from"], row["to"]) for row in changes("--json")]


def test_a_second_visit_tells_what_appeared_moved_and_went_missing(path, changes):
    stage = Stage(blocks(4))
    ids, since = stage.visit(), f"{stage.stamp_ns / 1e9 + 1:.1f}"
    moved, taken, new = stage.things[0], stage.things.pop(1), Block(5, 0.05, 0.2)
    start, (moved.x, moved.y) = moved.centre, (0.4, 0.27)
    stage.things.append(new)
    ids |= stage.visit(seconds=8)
    with Memory(load_settings(memory=str(path))) as memory:
        for update in stage.updates:
            memory.update(update)
    last = {row["id"]: row for row in changes("--since", since, "--json")}
    assert {n: row["event"] for n, row in last.items()} == {
        ids[moved]: "moved",
        ids[taken]: "missing",
        ids[new]: "appeared",
    }
    places = last[ids[moved]]["from"], last[ids[moved]]["to"], last[ids[taken]]["from"], last[ids[new]]["to"]
    assert list(places) == [pytest.approx(each, abs=0.02) for each in (start, moved.centre, taken.centre, new.centre)]
    assert changes("--since", "2200-01-01") == ["no changes"]


def test_a_missing_thing_that_turns_up_has_moved_only_if_it_is_elsewhere(diary, changes):
    diary.show({1: HERE}, events=[("appeared", 1, HERE)])
    for place in (HERE, THERE):
        diary.send(events=[("missing", 1, HERE)])
        diary.show({1: place}, events=[("found_again", 1, place)])
    diary.memory.name(1, "Café; <b>")
    assert [row[1] for row in told(diary, changes)] == ["appeared", "missing", "found_again", "missing", "moved"]
    assert changes("--since", f"{stamp(4)}e-9") == [
        f"{when(stamp(4))}: Café; <b> (object 1) moved from (1.00, 0.00, 1.00) to (3.00, 2.00, 1.00) in map "
        "(map 1, the current one)"
    ]


def test_an_id_that_was_merged_did_not_appear(diary, changes):
    diary.show({1: HERE}, events=[("appeared", 1, HERE)])
    diary.show({2: THERE}, events=[("appeared", 2, THERE)])
    diary.send(events=[("merged", 1, None, 2), ("moved", 2, THERE)])
    assert told(diary, changes) == [(1, "appeared", None, list(HERE)), (1, "moved", list(HERE), list(THERE))]


def test_a_carry_is_one_change(diary, changes):
    diary.show({1: HERE}, events=[("appeared", 1, HERE)])
    diary.send(events=[("picked_up", 1, HERE)])
    assert told(diary, changes)[1:] == [(1, "picked_up", list(HERE), None)]
    diary.show({1: THERE}, events=[("put_down", 1, THERE), ("moved", 1, THERE)])
    assert told(diary, changes)[1:] == [(1, "moved", list(HERE), list(THERE))]


def test_a_history_that_is_cut_short_says_so(diary, changes):
    for move in range(MAX_EVENTS + 2):
        diary.show({1: (move, 0, 1)}, events=[("moved", 1, (move, 0, 1))])
    diary.memory.flush()
    assert changes()[0].endswith("is no longer known") and "moved from an unknown position to (2.00" in changes()[1]


def test_a_bad_time_gets_one_line(diary, path, capsys):
    assert main(["changes", "--memory", str(path), "--since", "-5"]) == 1
    assert capsys.readouterr().err == "egomem: the time must lie between the years 1970 and 2262\n"
