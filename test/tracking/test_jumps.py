"""A jump of the pose moves nothing until known objects say what it meant."""

from dataclasses import replace

import numpy as np
import pytest
from tracking.stage import Stage, blocks, turn

from egomem_ros.geometry import invert, transform
from egomem_ros.records import EventKind

WRONG = turn(40, 1.5, 0.8)


class Robot:
    """Its localiser can jump. `ids` are those that the blocks got at first."""

    def __init__(self, stage=None, tables=(3, 0), **settings):
        self.stage = stage or Stage(blocks() + blocks(3, table=3, first_kind=10), **settings)
        self._pose_epoch, self._jump, self.ids = 0, None, {}
        for table in tables:
            self.ids |= self.visit(table)

    def jump(self, world, by=None):
        self._pose_epoch += 1
        self._jump, self.stage.world = world @ invert(self.stage.world) if by is None else by, world

    def visit(self, table, **options):
        return self.stage.visit(table, alter=self._stamped, **options)

    def rebooted(self, world, things=None):
        again = Robot(self.stage.restarted(things, map_id="home"), tables=())
        again.stage.world, again.stage.updates, again.ids = world, list(self.stage.updates), self.ids
        again.stage.stamp_ns = self.stage.stamp_ns + 10**12
        return again

    def errors(self, world=None):
        """Returns how far the memory has each block from its true place."""
        states = sorted((stay.state for stay in self.stage.recollection().stays), key=lambda state: state.stamp_ns)
        positions = {state.object_id: state.position for state in states}
        true = {name: transform(np.eye(4) if world is None else world, each.centre) for each, name in self.ids.items()}
        return np.array([np.linalg.norm(positions[name] - true[name]) for name in true])

    def statuses(self):
        """Returns the last that was said of each object's status."""
        return {event.object_id: event.kind for event in self.stage.events if event.kind is not EventKind.MERGED}

    def assert_settled(self, world=None, within=0.04):
        assert self.errors(world).max() < within
        assert self.stage.said("moved", "missing") == [] and EventKind.UNVERIFIED not in self.statuses().values()

    def _stamped(self, percept):
        jump, self._jump = self._jump, None
        return replace(percept, pose_epoch=self._pose_epoch, jump=jump)


def test_a_jump_alone_moves_nothing():
    robot = Robot()
    robot.jump(WRONG)
    robot.visit(9)
    assert robot.errors().max() < 0.02 and set(robot.statuses().values()) == {EventKind.UNVERIFIED}


def test_two_objects_bear_a_jump_out():
    robot = Robot()
    robot.jump(WRONG)
    robot.visit(0, unseen=robot.stage.things[2:])
    assert robot.errors(WRONG).max() < 0.02 and robot.stage.said("moved") == []


def test_a_robot_that_was_carried_relocalises_and_leaves_all_in_place():
    robot = Robot()
    robot.jump(np.eye(4), by=turn(90, 4, -3))
    robot.visit(3)
    robot.assert_settled()


@pytest.mark.parametrize("map_id", ["", "home"])
@pytest.mark.parametrize("meanwhile", [0, 6, 9], ids=["known things", "new things", "nothing"])
def test_a_false_relocalisation_is_undone_when_the_localiser_comes_back(meanwhile, map_id):
    robot = Robot(map_id=map_id)
    robot.stage.things += blocks(2, table=6, first_kind=20)
    robot.jump(WRONG)
    robot.ids = robot.visit(meanwhile) | robot.ids
    robot.jump(np.eye(4))
    robot.visit(9)
    robot.assert_settled()


def test_a_loop_closure_takes_the_drift_out_of_each_key_frame():
    robot = Robot(Stage(blocks() + blocks(3, table=3, first_kind=10) + blocks(3, table=6, first_kind=20)), tables=())
    for table in (0, 1.5, 3, 4.5, 6):
        robot.stage.world = turn(0, 0, table / 10)
        robot.ids |= robot.visit(table, seconds=3 if table % 3 == 0 else 0.2)
    robot.jump(np.eye(4))
    robot.visit(0)
    robot.assert_settled()


@pytest.mark.parametrize("known", [6, 2], ids=["enough to tell", "too few"])
def test_a_wrong_pose_after_a_reboot_never_moves_the_named_map(known):
    robot = Robot(map_id="home").rebooted(WRONG)
    robot.stage.things = robot.stage.things[:known] + robot.stage.things[6:]
    robot.visit(0)
    assert robot.errors()[:3].max() < 0.02  # those on the other table
    robot.jump(np.eye(4))
    robot.visit(0)
    assert robot.errors().max() < 0.04 and robot.stage.said("moved") == []
    assert all(robot.statuses().get(name) is not EventKind.UNVERIFIED for name in robot.ids.values())


@pytest.mark.parametrize("lost", [False, True], ids=["resumed", "until its initial pose is set"])
def test_a_localisers_error_at_boot_moves_no_far_room_though_the_map_has_no_name(lost):
    first = Robot()
    robot = Robot(first.stage.restarted(), tables=())
    robot.stage.updates, robot.stage.stamp_ns, robot.ids = list(first.stage.updates), 2 * 10**18, first.ids
    error = turn(3, 0.1, -0.05)
    robot.stage.world = WRONG if lost else error
    robot.visit(0)
    if lost:
        robot.jump(error)
        robot.visit(0)
    assert robot.errors()[:3].max() < 0.02 and robot.stage.said("moved", "missing") == []


def test_a_named_map_follows_a_new_origin_once_the_robot_has_come_far_in_it():
    robot = Robot(map_id="home").rebooted(WRONG)
    for table in (0, 9, 18):
        robot.visit(table)
    robot.assert_settled(WRONG, within=0.08)


def test_a_claim_that_nothing_bore_out_is_not_trusted_after_the_next_boot():
    robot = Robot(map_id="home")
    robot = robot.rebooted(WRONG, robot.stage.things + blocks(1, table=6, first_kind=20))
    (stray,) = robot.visit(6).values()
    robot = robot.rebooted(np.eye(4))
    robot.visit(0)
    assert robot.stage.said("unverified") == [("unverified", stray)]


def test_a_named_map_whose_things_are_all_gone_is_still_entered():
    robot = Robot(map_id="home").rebooted(np.eye(4), things=[])
    robot.visit(0, seconds=40)
    assert len(robot.stage.said("missing")) == 6


def test_a_jump_that_two_cameras_report_begins_one_session():
    stage = Stage(blocks())
    for pose_epoch, jump in ((0, None), (1, WRONG)):
        for camera in ("head", "other"):
            stage.feed(replace(stage.percept(9, {}, 1, camera), pose_epoch=pose_epoch, jump=jump), {})
    assert stage.tracker.world.maps.current.session_id == 2
