"""A carry is a stay of its own, between the place before and the place after."""

from dataclasses import replace

import numpy as np
import pytest
from tracking.stage import Stage, blocks, changed

CARRIES = "picked_up", "put_down", "moved", "missing"


def handle(stage, block, to, put_down=True, alter=lambda percept: percept):
    """The block rests, is carried along y to a new place while it is turned over, and rests again or is hidden."""
    shown, start = stage.shown(), block.y
    stage.stamp_ns += 5 * 10**9
    for frame in range(30):
        share = np.clip((frame - 8) / 10, 0, 1)
        block.y, block.turned = start + share * (to - start), 5 * share
        if frame == 19 and not put_down:
            stage.things.remove(block)
            shown = {tracklet: each for tracklet, each in shown.items() if each is not block}
        percept = alter(stage.percept(0, shown, frame))
        held = [replace(each, held=shown[each.tracklet] is block and 6 < frame < 20) for each in percept.observations]
        ids = stage.feed(replace(percept, observations=tuple(held)), shown)
    return ids


def test_a_carried_thing_keeps_its_id_whatever_side_it_shows():
    stage = Stage(blocks(3))
    ids, block = stage.visit(), stage.things[1]
    assert handle(stage, block, 0.3) == ids
    assert stage.said(*CARRIES) == [(kind, ids[block]) for kind in ("picked_up", "put_down", "moved")]
    places = {event.kind.value: event.position[1] for event in stage.events}
    assert (places["picked_up"], places["moved"]) == pytest.approx((-0.28, 0.3), abs=0.02)


def test_a_carry_needs_neither_depth_nor_pose():
    def blind(percept):
        return replace(changed(position=None, extent=None, surface=None)(percept), pose=None, thumbnail=None)

    stage = Stage(blocks(3))
    ids, block = stage.visit(alter=blind), stage.things[1]
    assert handle(stage, block, 0.3, alter=blind) == ids
    assert stage.said(*CARRIES) == [("picked_up", ids[block]), ("put_down", ids[block])]


def test_a_hand_that_only_touches_a_thing_has_not_picked_it_up():
    stage = Stage(blocks(3))
    stage.visit()
    handle(stage, stage.things[1], stage.things[1].y)
    assert stage.said(*CARRIES) == []


def test_a_thing_that_is_put_away_is_last_seen_where_it_went_in_and_is_never_missing():
    stage = Stage(blocks(3), map_id="home")
    block = stage.things[1]
    name = stage.visit()[block]
    handle(stage, block, 0.3, put_down=False)
    stage.visit()
    again = stage.restarted(map_id="home")
    again.visit()
    assert stage.said(*CARRIES) == [("picked_up", name)] and again.said(*CARRIES) == []
    last = max(
        (each.state for each in stage.recollection().stays if each.state.object_id == name), key=lambda s: s.stay_id
    )
    assert last.carried and last.position[1] == pytest.approx(0.3, abs=0.02)
