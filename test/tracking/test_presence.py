from dataclasses import replace

import numpy as np
import pytest
from tracking.stage import Block, Stage, blocks

HEIGHTS = pytest.mark.parametrize("height", [0.1, 0.003], ids=["solid", "flat"])


def without_a_block(height, **settings):
    stage = Stage(blocks(), **settings)
    block = stage.things[4]
    block.height = height
    name = stage.visit()[block]
    stage.things.remove(block)
    return stage, block, name


def thumbnail_with(**changes):
    def alter(percept):
        fields = {name: change(getattr(percept.thumbnail, name)) for name, change in changes.items()}
        return replace(percept, thumbnail=replace(percept.thumbnail, **fields))

    return alter


@HEIGHTS
def test_an_empty_place_makes_an_object_missing_until_it_is_found_again(height):
    stage, block, name = without_a_block(height)
    stage.visit()
    assert stage.said("missing") == [("missing", name)]
    assert np.linalg.norm(stage.events[-1].position - block.centre) < 0.01
    block.x = 3
    stage.things.append(block)
    assert stage.visit(3)[block] == name
    assert stage.said("missing", "found_again", "moved") == [("missing", name), ("found_again", name)]


@HEIGHTS
@pytest.mark.parametrize(
    "alter",
    [
        thumbnail_with(depth=lambda depth: depth * 0),
        thumbnail_with(depth=lambda depth: None),
        thumbnail_with(depth=lambda depth: depth * 0.6),
        thumbnail_with(colour=lambda colour: colour // 16),
        lambda percept: replace(percept, pose=None),
    ],
    ids=["holes", "no depth", "occluded", "dark", "no pose"],
)
def test_a_place_that_is_not_in_plain_view_says_nothing(height, alter):
    stage, _, _ = without_a_block(height)
    stage.visit(alter=alter)
    assert stage.said("missing") == []


@HEIGHTS
@pytest.mark.parametrize("gain", [1.0, 0.4])
def test_an_object_that_discovery_overlooks_is_not_missing(height, gain):
    stage, block, _ = without_a_block(height)
    stage.things.append(block)
    stage.visit(unseen=stage.things, alter=thumbnail_with(colour=lambda colour: (colour * gain).astype(np.uint8)))
    assert stage.said("missing") == []


def test_a_flat_thing_under_another_is_not_missing():
    stage, block, _ = without_a_block(0.003)
    stage.things += [block, Block(20, block.x, block.y, height=0.006, side=0.3)]
    stage.visit(unseen=[block])
    assert stage.said("missing") == []


def test_a_passing_thumbnail_is_not_enough():
    stage, _, _ = without_a_block(0.1)
    stage.visit(seconds=0.4)
    assert stage.said("missing") == []


@HEIGHTS
def test_an_object_taken_during_a_restart_is_missing(height):
    stage, _, name = without_a_block(height, map_id="home")
    again = stage.restarted(map_id="home")
    again.visit(unseen=stage.things[:2])
    assert again.said("missing") == [("missing", name)]


@HEIGHTS
def test_a_restart_changes_nothing_even_while_a_place_is_being_found_empty(height):
    stage, _, name = without_a_block(height, map_id="home")
    stage.visit(seconds=0.4)
    again = stage.restarted(map_id="home")
    for each in (stage, again):
        each.updates = []
        # The first frame only bears out that the robot is where its map says.
        each.visit(alter=lambda percept, each=each: percept if each.updates else replace(percept, thumbnail=None))
    frames = [[n for n, update in enumerate(each.updates) if update.events] for each in (stage, again)]
    assert frames[0] == frames[1] and again.said("missing") == [("missing", name)]


def test_things_that_were_moved_each_its_own_way_are_no_error_of_the_pose():
    stage, block, _ = without_a_block(0.1)
    for other, (x, y) in zip(stage.things, [(0.16, 0.0), (0.2, -0.05), (0.0, 0.2), (0.18, -0.2), (0.0, -0.17)]):
        other.x, other.y = other.x + x, other.y + y
    stage.visit()
    assert stage.last[5][1] is block and ("missing", 5) in stage.said("missing")
