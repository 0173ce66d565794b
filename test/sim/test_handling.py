from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from egomem_ros.geometry import invert, transform
from egomem_ros.lab.sim.models import PERSON
from egomem_ros.lab.sim.renderer import Renderer
from egomem_ros.lab.sim.rooms import any_lighting
from egomem_ros.lab.sim.stories import LIFT, REACH
from egomem_ros.lab.sim.walks import Walk

STEP = 0.1


@pytest.fixture(scope="module")
def walk(assets):
    return Walk(assets, 1, seconds=50, carry_share=1, width=160, height=120, objects=16, stations=3)


@pytest.fixture(scope="module")
def carries(walk):
    """For each carry, the camera, the thing and the arm at each step from the grasp to the release."""
    carries = []
    for change in [change for change in walk.changes if change.kind == "carried"][:3]:
        carries.append([])
        for t in change.time + np.arange(0.001 - LIFT, walk.script.travel + LIFT, STEP):
            layout, held = walk.story.layout(t, camera := walk.story.route.camera(t))
            placed = {each.label: each for each in layout}
            carries[-1].append((camera, placed[held], placed[PERSON]))
    assert len(carries) == 3
    return carries


def surface(placed):
    return transform(placed.pose, placed.model.points)


def test_the_hand_touches_what_it_holds(carries):
    for _, thing, arm in (step for carry in carries for step in carry[::8]):
        assert KDTree(surface(arm)).query(surface(thing))[0].min() < 0.025


def test_the_hand_comes_open_and_closes(walk):
    change = next(change for change in walk.changes if change.kind == "carried")
    times = change.time - LIFT - np.array([REACH / 2, 0])
    coming, holding = (walk.story.layout(t, walk.story.route.camera(t))[0][-1].model for t in times)
    assert coming.points[:, 2].min() < holding.points[:, 2].min() - 0.01


def test_things_move_and_turn_at_the_speed_of_a_hand(carries):
    for carry in carries:
        seen = [replace(thing, pose=invert(camera) @ thing.pose) for camera, thing, _ in carry]
        speeds = np.linalg.norm(np.diff([thing.centre for thing in seen], axis=0), axis=1) / STEP
        turns = Rotation.from_matrix([thing.pose[:3, :3] for thing in seen])
        rates = np.degrees((turns[1:] * turns[:-1].inv()).magnitude()) / STEP
        assert np.median(speeds) > 0.15 and speeds.max() < 2.5
        assert np.median(rates) > 60 and rates.max() < 700


def test_the_hand_covers_a_changing_share_of_the_thing(walk, carries):
    light, shown = any_lighting(np.random.default_rng(0), 0), []
    with Renderer([walk.story.arm, *(carry[0][1].model for carry in carries)], 160, 120) as renderer:
        for camera, thing, arm in (step for carry in carries for step in carry[10:-10:4]):
            covered, whole = (renderer.draw(s, light, camera, walk.intrinsics) for s in ([thing, arm], [thing]))
            shown.append(np.count_nonzero(covered.instances) / np.count_nonzero(whole.instances))
    assert min(shown) < 0.4 and max(shown) > 0.7
