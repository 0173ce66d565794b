"""Goals, boxes and sentences, in a room whose depth maps are cast exactly: a table stands against the wall at x = 3."""

from dataclasses import replace

import numpy as np
import pytest
from memory.diary import Diary, stamp

from egomem_ros.geometry import Intrinsics, level_pose, transform, turn, yaw_of
from egomem_ros.goals.boxes import upright_box
from egomem_ros.goals.ground import FloorPlan
from egomem_ros.lab.sim.models import camera_pose
from egomem_ros.memory import answers
from egomem_ros.memory.finder import Finder
from egomem_ros.queries import Area, Code, Query
from egomem_ros.records import SECOND_NS, Correction, Revision, Thumbnail
from egomem_ros.store import viewpoints

CAMERA = Intrinsics(160, 120, 130, 130, 79.5, 59.5)
SOLIDS = np.array([[(-9, -9, -1), (9, 9, 0)], [(3, -9, 0), (3.1, 9, 3)], [(2.3, -0.8, 0.7), (3, 0.8, 0.75)]])
MUG, SOCK = np.array([2.6, 0.0, 0.8]), np.array([1.8, 0.0, 0.05])


def thumbnail(pose):
    rows, columns = np.indices((CAMERA.height, CAMERA.width))
    rays = CAMERA.unproject(columns, rows, np.ones(rows.shape)) @ pose[:3, :3].T
    ends = (SOLIDS - pose[:3, 3]) / rays[:, :, None, None]
    enter, leave = ends.min(axis=3).max(axis=3), ends.max(axis=3).min(axis=3)
    depth = np.where((enter > 0) & (enter < leave), enter, np.inf).min(axis=2)
    return Thumbnail(CAMERA, np.zeros((*depth.shape, 3), np.uint8), np.where(depth < 9, depth, 0).astype(np.float32))


def look(diary, things, shift=(0, 0, 0)):
    """Sees the table from 3 m away. `shift` moves the world's origin."""
    for y in (0.8, 0.4, 0.0):
        pose = camera_pose(np.array([-0.4, y, 1.4]), np.array([2.0, y, 0.4]), 0.0)
        seen, pose[:3, 3] = thumbnail(pose), pose[:3, 3] + shift
        diary.show({number: tuple(place + shift) for number, place in things.items()}, 3, pose=pose, thumbnail=seen)


def found(diary, query=Query(object_id=1), **options):  # noqa: B008
    diary.memory.flush()
    with Finder(diary.settings, **options) as finder:
        return finder.find(query).matches[0]


def spots(match):
    return np.array([goal[:2, 3] for goal in (match.goal, *match.other_goals)])


@pytest.mark.parametrize("shift", [(0, 0, 0), (40, -7, -1.4), (0, 0, 6)], ids=["robot", "headset", "upstairs"])
def test_goals_are_within_reach_on_free_floor_and_face_the_thing(diary, shift):
    look(diary, {1: MUG}, shift)
    match = found(diary)
    assert match.goal_source == "depth" and len(match.other_goals) >= 2
    for goal in (match.goal, *match.other_goals):
        ahead = transform(np.linalg.inv(goal), match.position)
        assert 0.5 <= ahead[0] <= 1.2 and ahead[1:] == pytest.approx([0, 0.8], abs=0.03)
        assert goal[0, 3] - shift[0] < 2.3 - 0.2 or abs(goal[1, 3] - shift[1]) > 0.8 + 0.1
    assert match.support_height == pytest.approx(0.75, abs=0.03)
    assert match.seen_from[:3, 3] == pytest.approx(np.add([-0.4, 0, 1.4], shift))


def test_without_ground_known_to_be_free_the_goal_is_the_viewpoint_and_says_so(diary):
    diary.show({1: tuple(MUG)}, 3)
    match = found(diary)
    assert (match.goal_source, match.other_goals, match.support_height) == ("viewpoint", (), None)
    assert match.goal[:3, 3] == pytest.approx(match.seen_from[:3, 3])


def test_a_flat_thing_on_the_floor_is_not_driven_over(diary):
    look(diary, {1: MUG})
    assert np.linalg.norm(spots(found(diary))[0] - SOCK[:2]) < 0.25
    look(diary, {1: MUG, 2: SOCK})
    assert np.linalg.norm(spots(found(diary)) - SOCK[:2], axis=1).min() > 0.3


def test_a_floor_plan_decides_what_is_free_and_depth_adds_the_table_that_it_lacks(diary):
    look(diary, {1: MUG})
    cells = np.zeros((100, 120), np.int8)  # x from -1 to 4 along the rows, as the grid is turned
    cells[:, :55] = 100  # y under -0.25
    cells[:, 85:] = -1  # y over 1.25
    plan = FloorPlan(cells, 0.05, level_pose(np.array([4.0, -3.0, 0]), np.array([0, 1.0])))
    match = found(diary, floor_plan=lambda frame: plan if frame == "map" else None)
    x, y = spots(match).T
    assert match.goal_source == "costmap" and (y > -0.05).all() and (y < 1.25).all() and ((x < 2.1) | (y > 0.9)).all()


def test_the_ground_follows_a_correction_of_the_map(diary):
    look(diary, {1: MUG})
    moved = level_pose(np.array([5.0, 1, 0]), np.array([0, 1.0]))
    diary.memory.flush()
    with Finder(diary.settings) as finder:
        (before,) = finder.objects()
        diary.send(revisions=[Revision((1,), Correction.rigid(moved))])
        diary.memory.flush()
        (after,) = finder.objects()
    assert after.goal_source == "depth" and after.goal == pytest.approx(moved @ before.goal, abs=0.15)


def test_viewpoints_replace_their_like_and_keep_within_a_share_of_the_budget(path):
    with Diary(path, budget_mb=5) as diary:
        look(diary, {}), look(diary, {})
        assert diary.column("SELECT count(*) FROM depth_maps") == [3]
        seen = viewpoints.coarse(thumbnail(camera_pose(np.array([0, 0, 1.0]), MUG, 0.0)))
        for x in range(200):
            diary.send(pose=level_pose(np.array([x, 5, 1.0]), np.ones(2)), thumbnail=seen)
        assert diary.column("SELECT count(*) FROM depth_maps") == [150]


@pytest.mark.parametrize("degrees", [0, 30, 46, -70])
def test_the_box_lies_along_the_thing(degrees):
    rotation, sides = turn(np.radians(degrees)), np.array([0.3, 0.06])
    points = np.array([(x, y) for x in np.linspace(-0.14, 0.14, 8) for y in (-0.02, 0.02)]) @ rotation.T
    box = upright_box(MUG, np.r_[np.abs(rotation) @ sides, 0.1], np.c_[points, np.zeros(16)] + MUG)
    assert np.degrees(yaw_of(box.pose)) == pytest.approx(degrees, abs=2)
    assert box.size == pytest.approx([*sides, 0.1], abs=0.01) and box.pose[:3, 2:] == pytest.approx(
        np.c_[[0, 0, 1], MUG]
    )


@pytest.fixture
def laid(diary):
    """A mug with a magazine beside it, and another mug on the floor."""
    look(diary, {1: MUG + [0, 0.9, 0], 2: MUG + [0, 0.6, 0], 3: SOCK})  # noqa: RUF005
    diary.memory.flush()
    with diary.memory._database.transaction(write=True) as db:
        db.execute("UPDATE stays SET label = CASE id WHEN 2 THEN 'magazine' ELSE 'white mug' END")
    return diary


def test_a_sentence_tells_a_person_where_to_look(laid):
    def said(object_id, seconds=10):
        return found(laid, Query(object_id=object_id), clock=lambda: stamp(9) + seconds * SECOND_NS).sentence

    assert said(1) == "The white mug is at table height, next to a magazine, 3 m ahead; seen 10 seconds ago."
    assert (
        said(3, 300) == "The white mug is on the floor, 2 m ahead from where the camera last was; seen 5 minutes ago."
    )
    laid.memory.name(1, "my mug")
    laid.memory.name_area(Area("kitchen table", np.array([[2.3, -1], [3, 1]])))
    laid.send(pose=(pose := camera_pose(np.array([1.6, 0, 1.4]), MUG, 0.0)), thumbnail=thumbnail(pose))
    assert (
        said(2, 0) == "The magazine is at the kitchen table, at table height, next to your mug, "
        "1 m ahead on your left; seen just now."
    )
    laid.send(events=[("missing", 1, MUG)])
    assert said(1).startswith("Your mug is no longer where it was, at the kitchen table,") and "mug" not in said(2)
    laid.memory.picked_up(2, stamp(20))
    assert said(2, 7202) == "The magazine was picked up 2 hours ago."
    assert laid.find(object_id=3).message.startswith("The white mug is on the floor")


def test_a_question_is_narrowed_by_its_area_and_by_what_is_beside(laid):
    def ids(text):
        answer = laid.find(text=text)
        assert answer.code in (Code.FOUND, Code.NOT_SEEN)
        return [match.object_id for match in answer.matches]

    laid.memory.name(1, "mug"), laid.memory.name(3, "mug"), laid.memory.name(2, "Café guide")
    laid.memory.name_area(Area("hall", np.array([[0, -1], [2, 1]])))
    assert sorted(ids("Where did I leave my mug?")) == [1, 3]
    assert ids("the mug in the hall") == ids("what is in the hall?") == [3]
    assert ids("the mug next to the cafe guide") == ids("what is next to the cafe guide?") == [1]
    assert ids("the cafe guide in the hall") == []
    laid.memory.name(3, "cafe guide!")
    assert (ids("Cafe guide!"), ids("café guide")) == ([3], [2])
    laid.memory.name(3, "mug")
    laid.send(events=[("missing", 2, MUG)])
    assert "where Café guide is, is not known" in laid.find(text="the mug next to the cafe guide").message


def test_an_object_may_be_erased_while_its_answer_is_being_completed(laid):
    with Finder(laid.settings) as finder:
        answer = finder._find(query := Query(object_id=1))
        laid.memory.forget(1)
        assert finder._completed(answer, query).matches[0].goal_source == "depth"


def test_the_mask_and_the_surface_come_on_request(diary):
    surface = np.c_[MUG + np.eye(3) / 50, np.full((3, 3), 200)]
    diary.show({1: tuple(MUG)}, 3, changes={1: {"surface": surface}})
    diary.send(changes={1: {"surface": surface}})
    shape = found(diary, replace(Query(object_id=1), include_shape=True)).shape
    assert found(diary).shape is None
    assert (shape.crop, shape.mask) == (diary.views[0].crop, diary.views[0].mask) and shape.surface == pytest.approx(
        surface
    )


def test_of_two_things_that_fit_some_words_the_one_in_this_map_comes_first(diary):
    diary.show({1: tuple(MUG)}, 3)
    diary.begin(2, 2)
    diary.show({2: tuple(MUG)}, 3)
    diary.memory.flush()
    with diary.memory._database.transaction() as db:
        for score, first in ((0.85, 2), (0.6, 1)):
            answer = answers.answer(db, Query(text="mug", threshold=0.5, max_results=1), [(1, 0.99), (2, score)])
            assert [match.object_id for match in answer.matches] == [first]
