"""A localiser's error shifts all things alike. It moves nothing, and changes no id."""

import numpy as np
import pytest
from tracking.stage import Block, Stage, blocks, turn

from egomem_ros.tracking.registration import common_shift


def test_the_common_shift_ignores_things_that_went_their_own_way():
    rng = np.random.default_rng(0)
    shifts = np.vstack([rng.normal((0.2, -0.1, 0), 0.005, (4, 3)), rng.uniform(-0.5, 0.5, (5, 3))])
    shift, agreeing = common_shift(shifts, 0.04)
    assert shift == pytest.approx([0.2, -0.1, 0], abs=0.01) and agreeing.tolist() == [True] * 4 + [False] * 5


@pytest.mark.parametrize("error", [0.08, 0.2, 0.35])
def test_twins_in_a_row_keep_their_ids_when_the_pose_is_off_by_their_spacing(error):
    stage = Stage(blocks() + [Block(20, -0.3 + n * error, 0, side=0.05) for n in range(3)])
    ids = stage.visit()
    stage.world = turn(0, error)
    assert stage.visit() == ids and stage.said("moved", "missing") == []


def test_a_thing_that_is_gone_is_missed_though_the_pose_is_off():
    stage = Stage(blocks())
    name = stage.visit()[stage.things[-1]]
    stage.things.pop()
    stage.world = turn(0, 0.08, -0.06)
    stage.visit(seconds=4, unseen=stage.things[:1])
    assert stage.said("moved", "missing") == [("missing", name)]
