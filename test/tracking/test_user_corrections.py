"""What a user tells the memory binds the tracker."""

from dataclasses import replace

import numpy as np
from tracking.stage import Block, Stage, blocks

from egomem_ros.records import Link, Notice, StayState


def states(stage, object_id):
    """Returns the last reported state of each of an object's stays."""
    latest = {each.stay_id: each for update in stage.updates for each in update.stays}
    return [each for each in latest.values() if each.object_id == object_id and not each.folded_into]


def moved_stage():
    stage = Stage(things := blocks())
    ids = stage.visit()
    things[0].x += 3
    stage.visit()
    assert stage.visit(3.0)[things[0]] == ids[things[0]]
    return stage, things[0], ids[things[0]]


def test_a_parted_link_is_never_made_again():
    stage, block, old_id = moved_stage()
    last = states(stage, old_id)[-1]
    notice = Notice(
        stays=(replace(last, object_id=1000, link=Link(0, 1.0), edition=1, fixed=True),),
        first_stays={1000: last.stay_id},
    )
    for _ in range(2):  # notices repeat
        stage.tracker.heed(notice)
        stage.visit()
        assert stage.visit(3.0)[block] == 1000
    assert not stage.said("merged", "parted")
    stage.things.append(new := Block(20, 3.2, 0.2))
    assert stage.visit(3.0)[new] > 1000


def test_merged_objects_stay_one_however_unlike():
    stage = Stage(things := blocks())
    first = stage.visit()[things[0]]
    things[0] = other = Block(20, 3.0, 0.0)
    stage.visit()
    second = stage.visit(3.0)[other]
    link = Link(states(stage, first)[0].stay_id, 1.0)
    stage.tracker.heed(Notice(stays=(replace(states(stage, second)[0], link=link, edition=1, fixed=True),)))
    assert [stage.visit(3.0)[other] for _ in range(2)] == [first, first]
    assert not stage.said("parted", "moved")


def test_a_thing_does_not_vanish_into_junk_that_looks_like_it():
    stage = Stage(things := blocks())
    junk = stage.visit()[things[0]]
    stage.tracker.heed(Notice(stays=(replace(states(stage, junk)[0], edition=1, ignored=True),)))
    assert stage.tracker.ignored(stage.visit()[things[0]])
    things[0].x += 3
    stage.visit()
    assert not stage.tracker.ignored(stage.visit(3.0)[things[0]])


def test_a_thing_is_known_where_the_user_has_put_it():
    stage = Stage(things := blocks())
    block, object_id = things[0], stage.visit()[things[0]]
    old = states(stage, object_id)[0]
    block.x, block.turned = block.x + 3, 0.9
    told = StayState(10**6, object_id, old.session_id, old.stamp_ns, block.centre, np.full(3, 0.1), 3.0)
    told = replace(told, link=Link(old.stay_id, 1.0), edition=1, fixed=True)
    stage.tracker.heed(Notice(stays=(replace(old, presence=-1.0, edition=1), told)))
    assert stage.visit(3.0)[block] == object_id
    assert not stage.said("missing", "moved", "found_again")
