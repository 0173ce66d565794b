"""Links are decided anew, and the tracker and a real memory agree on the result."""

import tempfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tracking.stage import Block, RememberedStage, blocks, changed, turn

from egomem_ros.memory.finder import Finder
from egomem_ros.records import Correction, EventKind, Notice
from egomem_ros.tracking.tracker import MAX_STAYS


@pytest.fixture
def stage(tmp_path):
    with RememberedStage(blocks(), tmp_path, map_id="home") as stage:
        yield stage


def look_alike_takes_an_id(stage):
    """The original leaves, and a thing that differs a little turns up. Returns both, and their id."""
    original = stage.things[4]
    name = stage.visit()[original]
    stage.things[4] = other = Block(4, -0.2, 0.0, turned=0.7)
    assert stage.visit()[other] == name
    return original, other, name


@pytest.mark.parametrize("restart", [False, True])
def test_a_wrong_link_is_parted_when_the_true_thing_returns(stage, restart):
    original, other, name = look_alike_takes_an_id(stage)
    stage.memory.name(name, "the newcomer")
    other.x = 0.2
    stage.visit()
    if restart:
        stage.restart()
    stage.things.append(original)
    ids = stage.visit()
    assert ids[original] == name != ids[other]
    assert [(each.object_id, each.parted_id) for each in stage.events if each.parted_id] == [(name, ids[other])]
    assert stage.find(text="the newcomer").position == pytest.approx(other.centre, abs=0.02)
    assert stage.find(object_id=name).position == pytest.approx(original.centre, abs=0.02)


def test_things_with_different_names_never_merge(stage):
    mine, hers = stage.things[4], Block(4, 3.0, 0.0)
    stage.memory.name(stage.visit()[mine], "my pills")
    stage.things.append(hers)
    stage.visit(3)
    stage.visit(0)
    name = stage.visit(3)[hers]
    assert name != stage.find(text="my pills").object_id
    stage.memory.name(name, "her pills")
    stage.things.remove(mine)
    for table in (0, 3, 0, 3):
        stage.visit(table)
    assert stage.said("merged") == []
    assert [stage.find(text=text).status.value for text in ("my pills", "her pills")] == ["missing", "present"]


def test_a_name_that_arrives_just_after_a_merge_undoes_it(stage):
    original, other, name = look_alike_takes_an_id(stage)
    first, last = (each.stay_id for each in stage.tracker.world.objects.with_id(name).stays)
    stage.tracker.heed(Notice(names={first: "my pills", last: "her pills"}))
    assert stage.visit()[other] != name
    assert stage.find(object_id=name).position == pytest.approx(original.centre, abs=0.02)


def test_an_eviction_is_an_event_and_the_tracker_drops_the_object(stage):
    ids = stage.visit()
    stage.tracker.heed(Notice(evicted=(2,)))
    assert sorted(stage.visit().values()) == [1, 3, 4, 5, 6, 7] and 2 in ids.values()
    assert stage.said("evicted") == [("evicted", 2)]


def test_visits_to_a_still_thing_make_one_stay_and_moves_a_bounded_number(stage):
    for visit in range(2 * MAX_STAYS):
        stage.things[0].y = 0.3 * (visit % 2) - 0.3
        stage.visit(seconds=1.4)
    stage.visit(9)
    stays = np.bincount([stay.state.object_id for stay in stage.memory.recall().stays])
    assert stays.tolist() == [0, MAX_STAYS, 1, 1, 1, 1, 1]


KINDS = "visit", "visit", "glimpse", "move", "morph", "restart", "kill", "forget", "name", "correct", "blind"
STEPS = st.tuples(st.sampled_from(KINDS), st.integers(0, 5), st.integers(0, 5))


def act(stage, names, step, a, b):
    block, table, known = stage.things[a], 3 * (b % 2), stage.ask(Finder.objects)
    if step == "move":
        block.x, block.y = table + 0.15 * b - 0.4, 0.1 * a - 0.3
    elif step == "morph":
        block.kind = b
    elif step == "restart":
        stage.stream_id, stage.world = stage.stream_id + 1, turn(30 * a, a)
    elif step == "kill":
        stage.restart()
    elif step in ("forget", "name") and known:
        match = known[(a + b) % len(known)]
        names.discard(match.name)
        if step == "name":
            names.add(name := f"thing at {stage.stamp_ns} {len(stage.events)} {a} {b} {match.object_id}")
            stage.memory.name(match.object_id, name)
        else:
            stage.memory.forget(match.object_id)
    elif step == "correct":
        stage.world, jump = turn(a, b) @ stage.world, Correction(np.zeros(1, int), turn(a, b)[None])
        stage.feed(replace(stage.percept(9, {}, 1), correction=jump), {})
    else:
        stage.visit(table, 0.2 if step == "glimpse" else 1.4, changed(position=None) if step == "blind" else changed())


@settings(max_examples=25)
@given(st.sampled_from(["egomem", "egomem", "whareformer", "lmk"]), st.lists(STEPS, min_size=8, max_size=20))
def test_after_any_story_every_id_resolves_no_name_is_lost_and_the_tracker_and_the_memory_agree(assigner, steps):
    things, names = [Block(n // 2, block.x, block.y) for n, block in enumerate(blocks())], set()
    with tempfile.TemporaryDirectory() as folder, RememberedStage(things, folder, assigner=assigner) as stage:
        for step in [("visit", 0, 0), *steps, ("visit", 0, 0)]:
            act(stage, names, *step)
        assert_ids_are_announced_once_and_never_shared(stage.updates)
        world, stored = stage.tracker.world, stage.memory.recall()
        owners = {stay.stay_id: world.objects.of(stay).object_id for stay in world.stays}
        assert {each.state.stay_id: each.state.object_id for each in stored.stays} == {
            stay_id: owner for stay_id, owner in owners.items() if owner
        }
        for object_id in range(1, stored.next_object_id):
            owner = world.objects.with_id(object_id)
            assert owners.get(stored.first_stays.get(object_id)) == (owner and owner.object_id)
        assert {match.name for match in stage.ask(Finder.objects)} - {""} == names


def assert_ids_are_announced_once_and_never_shared(updates):
    known, merged = set(), set()
    for update in updates:
        for event in update.events:
            if event.kind is EventKind.APPEARED:
                assert event.object_id > max(known, default=0)
                known.add(event.object_id)
            merged -= {event.parted_id}
            assert event.object_id in known - merged
            assert not 0 < event.merged_id <= event.object_id
            merged.add(event.merged_id)
        ids = [each.object_id for each in update.sightings]
        assert len(ids) == len(set(ids))
        assert set(ids) <= known - merged
