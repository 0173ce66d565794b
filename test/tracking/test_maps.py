from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from tracking.stage import Block, Stage, blocks, turn

from egomem_ros.geometry import transform
from egomem_ros.records import Correction, EventKind
from egomem_ros.tracking.alignment import align

JUMP = turn(10, 0.4, 0.3)
CORRECTION = Correction(np.zeros(1, int), JUMP[None])


def corrections(stage):
    return [revision.correction for update in stage.updates for revision in update.revisions]


def two_tables(**settings):
    stage = Stage(blocks() + blocks(3, table=3, first_kind=10), **settings)
    return stage, stage.visit(3) | stage.visit(0)


@pytest.mark.parametrize("assigner", ["egomem", "whareformer", "lmk"])
def test_a_loop_closure_in_mid_tracklet_moves_and_duplicates_nothing(assigner):
    stage, ids = two_tables(assigner=assigner)
    shown = stage.shown()
    for frame in range(14):
        stage.world = JUMP if frame >= 7 else np.eye(4)
        stage.feed(replace(stage.percept(0, shown, frame), correction=CORRECTION if frame == 7 else None), shown)
    assert stage.visit(3) | stage.visit(0) == ids
    assert {event.kind for event in stage.events} == {EventKind.APPEARED}
    assert corrections(stage) == [CORRECTION]


def test_whareformer_shortlists_by_corrected_places():
    stage, _ = two_tables(assigner="whareformer")
    matcher = stage.tracker._assigner.matcher
    before = matcher._places[:9].copy()
    stage.feed(replace(stage.percept(9, {}, 1), correction=CORRECTION), {})
    assert matcher._places[:9] == pytest.approx(transform(JUMP, before), abs=0.03)


def test_a_corrected_path_moves_each_object_with_the_pose_that_saw_it():
    stage, ids = two_tables()
    path = Correction(
        np.array([update.percept.stamp_ns for update in stage.updates[14::15]]), np.array([JUMP, np.eye(4)])
    )
    stage.feed(replace(stage.percept(9, {}, 1), correction=path), {})
    found = stage.visit(0)
    stage.world = JUMP
    assert found | stage.visit(3) == ids
    assert stage.said("moved", "missing") == []


def test_a_jump_that_two_cameras_report_is_applied_once():
    stage, ids = two_tables()
    shown = stage.shown()
    late = stage.percept(0, shown, 0, "other")
    stage.feed(replace(stage.percept(9, {}, 1), correction=CORRECTION), {})
    stage.feed(late, shown)
    stage.world = JUMP
    stage.feed(replace(stage.percept(0, shown, 2, "other"), correction=CORRECTION), shown)
    assert stage.visit(3) | stage.visit(0) == ids
    assert stage.said("moved", "missing") == []
    assert len(corrections(stage)) == 1


@pytest.mark.parametrize("assigner", ["egomem", "whareformer", "lmk"])
def test_the_same_map_id_is_trusted_at_once_and_ids_continue(assigner):
    stage, ids = two_tables(assigner=assigner, map_id="home")
    new = blocks(1, table=6, first_kind=26)
    again = stage.restarted(stage.things + new, map_id="home", assigner=assigner)
    assert again.visit(3) | again.visit(0) | again.visit(6) == ids | {new[0]: 10}
    assert [event.kind for event in again.events] == [EventKind.APPEARED]


@pytest.mark.parametrize("assigner", ["egomem", "whareformer", "lmk"])
def test_objects_seen_in_place_verify_the_others(assigner):
    stage, ids = two_tables(assigner=assigner)
    again = stage.restarted(assigner=assigner)
    again.visit(9)
    assert sorted(again.said("unverified", "verified")) == [("unverified", name) for name in range(1, 10)]
    assert again.visit(0).items() < ids.items()
    assert sorted(again.said("verified")) == [("verified", name) for name in range(1, 10)]
    assert again.said("appeared", "moved", "missing") == []


@pytest.mark.parametrize("restart", ["tracker", "perception", "map_id"])
def test_a_new_origin_is_found_from_remembered_objects(restart):
    stage, ids = two_tables()
    if restart == "perception":
        stage.stream_id, stage.events = 1, []
    else:
        stage = stage.restarted(map_id="named only now" if restart == "map_id" else "")
    stage.world = turn(130, 2.0, -1.0)
    assert stage.visit(0).items() < ids.items()
    told = {event.object_id: event.position for event in stage.events if event.kind is EventKind.VERIFIED}
    for block, name in ids.items():
        assert np.linalg.norm(told[name] - transform(stage.world, block.centre)) < 0.04
    (correction,) = corrections(stage)
    assert np.allclose(correction.transforms[0], stage.world, atol=0.02)
    assert stage.visit(3).items() < ids.items()
    assert stage.said("appeared", "moved", "missing") == []


@pytest.mark.parametrize("names", [("", ""), ("home", "office")])
def test_another_place_takes_no_id_and_disturbs_nothing(names):
    home, ids = two_tables(map_id=names[0])
    office = home.restarted([Block(20 + n, each.y, each.x / 2) for n, each in enumerate(blocks())], map_id=names[1])
    assert set(office.visit(0).values()).isdisjoint(ids.values())
    assert office.said("verified", "moved", "missing", "merged") == []
    office.updates = home.updates + office.updates
    back = office.restarted(home.things, map_id=names[0])
    assert back.visit(0) | back.visit(3) == ids
    assert back.said("appeared", "moved", "missing") == []


def test_maps_with_different_names_never_verify_each_other():
    home, _ = two_tables(map_id="home")
    twin = home.restarted(map_id="office")
    twin.visit(0)
    assert corrections(twin) == [] and all(name > 3 for _, name in twin.said("verified"))


def test_a_disowned_session_loses_its_positions():
    stage, _ = two_tables()
    stage.feed(replace(stage.percept(9, {}, 1), pose=None, disowned=True), {})
    assert [stay.state.position for stay in stage.recollection().stays if stay.state.position is not None] == []


def test_too_few_objects_leave_the_others_unverified_and_never_missing():
    stage, ids = two_tables()
    again = stage.restarted(stage.things[:2])
    again.world = turn(40, 0.5)
    assert again.visit(0).items() < ids.items()
    assert again.said("verified", "missing") == [("verified", ids[block]) for block in again.things]


def test_alignment_ignores_moved_objects_and_needs_no_common_vertical():
    old, pose = np.random.default_rng(0).uniform(-1, 1, (8, 3)), turn(0, 1, 2)
    pose[:3, :3] = Rotation.from_rotvec([0.5, -0.3, 1.0]).as_matrix()
    new = transform(pose, old)
    new[:2] += 0.8
    assert np.allclose(align(old, new), pose)
    assert align(old, new[::-1]) is None
    assert align(old * 0.05, new * 0.05) is None


@pytest.mark.parametrize("tilt", [0, 0.1])
def test_a_turn_that_is_within_a_localisers_error_does_not_turn_the_map(tilt):
    """Fitted on one table, it would put the far rooms half a metre out of place."""
    old, error = np.random.default_rng(0).uniform(-1, 1, (8, 3)), turn(7, 0.05, 0.05)
    error[:3, :3] = error[:3, :3] @ Rotation.from_rotvec([tilt, 0, 0]).as_matrix()
    assert np.array_equal(align(old, transform(error, old)), np.eye(4))
