from dataclasses import replace

import numpy as np
import pytest
from tracking.stage import Block, Stage, blocks, changed, turn

from egomem_ros.records import Descriptor, EventKind, Notice, View
from egomem_ros.tracking.errors import TrackerError

ASSIGNERS = "egomem", "whareformer", "lmk"


@pytest.mark.parametrize("assigner", ASSIGNERS)
def test_ids_outlive_the_time_in_view(assigner):
    stage = Stage(blocks() + blocks(3, table=3, first_kind=10), assigner=assigner)
    first, other = stage.visit(0), stage.visit(3)
    assert sorted([*first.values(), *other.values()]) == list(range(1, 10))
    assert (stage.visit(0), stage.visit(3)) == (first, other)
    assert {event.kind for event in stage.events} == {EventKind.APPEARED}
    for sighting, block in stage.last.values():
        assert np.linalg.norm(sighting.position - block.centre) < 0.01


def test_an_object_moved_out_of_sight_keeps_its_id():
    stage = Stage(blocks() + blocks(3, table=3, first_kind=10))
    block, ids = stage.things[4], stage.visit(0)
    stage.visit(3)
    block.x += 3
    assert stage.visit(3)[block] == ids[block]
    stage.visit(0)
    assert stage.said("moved", "missing") == [("moved", ids[block])]


@pytest.mark.parametrize(("marking", "keeps_id"), [(0, True), (1, False)])
def test_the_reid_embedding_tells_a_move_from_a_look_alike(marking, keeps_id):
    stage = Stage(blocks() + blocks(3, table=3, first_kind=10))
    block = stage.things[4]
    ids = stage.visit(0)
    stage.visit(3)
    block.x, block.marking = block.x + 3, marking
    assert (stage.visit(3)[block] == ids[block]) == keeps_id


def test_swapped_objects_keep_their_ids_although_their_old_views_are_repeated():
    stage = Stage(blocks())
    a, b = stage.things[0], stage.things[5]
    ids = stage.visit()
    views = [each.view for each in stage.updates[12].percept.observations]
    (a.x, a.y), (b.x, b.y) = (b.x, b.y), (a.x, a.y)
    views[0], views[5] = views[5], views[0]
    shown = stage.shown()
    stage.stamp_ns += 10**10
    percept = stage.percept(0, shown, 1)
    repeats = tuple(replace(each, view=replace(view, repeated=True)) for each, view in zip(percept.observations, views))
    assert stage.feed(replace(percept, observations=repeats), shown)[a] == ids[b]
    for frame in range(2, 14):
        now = stage.feed(stage.percept(0, shown, frame), shown)
    assert now == ids


def test_a_carried_object_moves_once():
    stage = Stage(blocks(2))
    block, shown = stage.things[0], stage.shown()
    for frame in range(30):
        block.y += 0.06 * (5 < frame < 15)
        ids = stage.feed(stage.percept(0, shown, frame), shown)
    assert stage.said("moved") == [("moved", ids[block])]
    assert np.linalg.norm(stage.events[-1].position - block.centre) < 0.02


def test_following_that_slips_moves_nothing():
    stage = Stage(blocks(1))
    shown = stage.shown()
    for frame in range(12):
        percept = stage.percept(0, shown, frame)
        slip = changed(position=np.array([0.4, 0.3, 0.0]), discovered=False, view=None)
        stage.feed(slip(percept) if frame > 6 else percept, shown)
    stage.visit(3)
    assert stage.said("moved") == []


def test_twins_seen_together_stay_two():
    stage = Stage([Block(0, -0.06, 0), Block(0, 0.06, 0)])
    ids = stage.visit()
    assert len(set(ids.values())) == 2
    assert stage.visit() == ids


def test_twins_never_seen_together_end_as_two():
    stage = Stage([*blocks(), *blocks(2, table=3, first_kind=10)])
    original, twin = stage.things[4], Block(4, 3.05, 0.2)
    name = stage.visit(0)[original]
    stage.visit(3)
    stage.things.append(twin)
    stage.visit(3)
    assert stage.visit(0)[original] == name
    other = stage.visit(3)[twin]
    assert other != name
    assert (stage.visit(0)[original], stage.visit(3)[twin]) == (name, other)


def test_a_late_merge_keeps_the_older_id_and_the_younger_still_resolves():
    stage = Stage(blocks())
    block, name = stage.things[0], stage.visit(0)[stage.things[0]]
    block.x, block.turned = 3.0, 2.0
    young = stage.visit(3)
    assert young[block] != name
    stage.visit(0)
    stage.turn_in_view(block, 3)
    assert [(each.object_id, each.merged_id) for each in stage.events if each.merged_id] == [(name, young[block])]
    stage.tracker.heed(Notice(forgotten=(young[block],)))
    assert stage.visit(3)[block] not in (name, young[block])


def test_two_pieces_of_one_object_are_one_sighting():
    stage = Stage([Block(0, 0, 0, side=0.2)])
    (name,) = stage.visit().values()
    shown = {100: stage.things[0], 101: stage.things[0]}
    for frame in range(10):
        percept = stage.percept(0, shown, frame)
        main, piece = percept.observations
        x0, y0, x1, y1 = main.box
        piece = replace(piece, box=(x1 - 25, y0, x1 + 3, y1), extent=piece.extent * [0.3, 1, 1], pixels=700)
        pieces = main, replace(piece, position=piece.position + np.array([0.06, 0, 0]))
        stage.feed(replace(percept, observations=pieces), shown)
    assert [(each.object_id, each.observation.box) for each in stage.updates[-1].sightings] == [
        (name, (x0, y0, x1 + 3, y1))
    ]


def test_pose_error_of_a_few_centimetres_changes_nothing():
    stage = Stage(blocks())
    ids = stage.visit()
    for x, y in [(0.05, 0.0), (-0.03, 0.05), (0.0, -0.06)]:
        stage.world = turn(1, x, y)
        stage.visit(unseen=stage.things[:3])
        assert stage.visit() == ids
    assert stage.said("moved", "missing", "merged") == []


@pytest.mark.parametrize("assigner", ASSIGNERS)
def test_ids_hold_without_positions(assigner):
    stage = Stage(blocks(), assigner=assigner)

    def unlocated(percept):
        return replace(changed(position=None, extent=None, surface=None)(percept), pose=None, thumbnail=None)

    ids = stage.visit(alter=unlocated)
    assert len(set(ids.values())) == 6
    assert stage.visit(alter=unlocated) == ids
    assert all(each.position is None for each in stage.updates[-1].sightings)


def test_positions_stay_while_the_pose_is_lost():
    stage = Stage(blocks())
    ids = stage.visit()
    assert stage.visit(alter=lambda each: replace(changed(position=None, surface=None)(each), pose=None)) == ids
    assert all(np.linalg.norm(seen.position - block.centre) < 0.01 for seen, block in stage.last.values())


def test_a_tracklet_waits_for_its_first_view():
    stage = Stage(blocks())
    assert stage.visit(alter=changed(view=None)) == {}


def test_a_doubtful_newcomer_is_held_back_for_half_a_second_and_its_view_is_not_lost():
    stage = Stage(blocks(1))
    stage.visit(alter=changed(truncated=True))
    assert [len(update.sightings) for update in stage.updates[:4]] == [0, 0, 0, 1]
    assert stage.updates[3].sightings[0].observation.view


@pytest.mark.parametrize("assigner", ASSIGNERS)
def test_a_forgotten_object_stays_unreported_until_it_has_left(assigner):
    stage = Stage(blocks(2), assigner=assigner)
    shown = stage.shown()
    for frame in range(12):
        ids = stage.feed(stage.percept(0, shown, frame), shown)
        if frame == 5:
            stage.tracker.heed(Notice(forgotten=(1, 77)))
    assert list(ids.values()) == [2]
    assert sorted(stage.visit().values()) == [2, 3]


def test_two_cameras_share_ids_although_their_stamps_interleave():
    stage = Stage(blocks())
    left, right = stage.shown(), dict(enumerate(reversed(stage.things)))
    for frame in range(12):
        ids = stage.feed(stage.percept(0, left, frame, "left"), left)
        late = stage.percept(0, right, frame, "right")
        others = stage.feed(replace(late, stamp_ns=late.stamp_ns - 3 * 10**8), right)
    assert ids == others
    assert len(stage.said("appeared")) == 6


def test_a_clock_that_jumps_back_keeps_the_tracks():
    stage = Stage(blocks())
    ids = stage.visit()
    stage.stamp_ns, stage.things[0].x = 0, 3
    assert stage.visit(3, alter=lambda percept: replace(percept, epoch=1)) == {stage.things[0]: 1}
    assert stage.visit(0, alter=lambda percept: replace(percept, epoch=1)).items() < ids.items()


def test_descriptors_of_another_model_are_refused():
    view = View(Descriptor(np.ones(768, np.float32), np.ones(324, np.float32)), b"", b"", 1.0)
    with pytest.raises(TrackerError, match="egomem train tracker"):
        Stage(blocks()).visit(alter=changed(view=view))


def test_an_unlike_thing_elsewhere_never_takes_the_id_of_one_that_left():
    stage = Stage(blocks())
    name = stage.visit()[stage.things[4]]
    stage.things[4] = other = Block(4, -0.2, 0.0, turned=2.0)
    assert stage.visit()[other] != name
