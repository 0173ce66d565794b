"""A tracker starts with the last seen objects, and is sent the others as it needs them."""

import pytest
from tracking.stage import Block, RememberedStage, blocks

from egomem_ros.store import dormant


@pytest.fixture
def stage(tmp_path, monkeypatch):
    """Six things at table 0 are dormant after a restart at table 30."""
    monkeypatch.setattr(dormant, "AWAKE", 6)
    with RememberedStage([*blocks(), *blocks(table=30, first_kind=10)], tmp_path, map_id="home") as stage:
        stage.ids = stage.visit(0) | stage.visit(30)
        stage.restart()
        stage.visit(30)
        assert stage.tracker.world.objects.count == 6
        stage.events.clear()
        yield stage


def test_objects_are_woken_as_the_camera_comes_near(stage):
    gone = stage.things.pop(0)
    stage.visit(4)
    assert stage.visit(0) == {block: stage.ids[block] for block in stage.things[:5]}
    assert stage.said("appeared", "missing", "moved") == [("missing", stage.ids[gone])]


def test_an_object_is_woken_when_it_turns_up_elsewhere(stage):
    block = stage.things[0]
    block.x, block.y = 30.2, 0.0
    assert stage.visit(30)[block] == stage.ids[block]
    assert stage.tracker.world.objects.count < 12


def test_a_correction_wakes_its_objects(stage):
    stage.things.append(new := Block(25, 30.2, 0.0))
    old_id = stage.ids[stage.things[0]]
    stage.memory.merge(stage.visit(30)[new], old_id)
    assert stage.visit(30)[new] == old_id
    assert stage.find(object_id=old_id).position == pytest.approx(new.centre, abs=0.02)


def test_a_map_of_dormant_objects_is_recognised(tmp_path, monkeypatch):
    monkeypatch.setattr(dormant, "AWAKE", 0)
    with RememberedStage(blocks(), tmp_path) as stage:
        ids = stage.visit()
        stage.restart()
        stage.world[:3, 3] = 5, 2, 0
        assert stage.visit() == ids
        assert len({each.map_number for each in stage.memory.recall().sessions}) == 1
