import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from egomem_ros.geometry import Intrinsics, invert, transform
from egomem_ros.lab.sim import figures, noise, things
from egomem_ros.lab.sim.furniture import Support
from egomem_ros.lab.sim.heaps import Heap
from egomem_ros.lab.sim.models import PERSON, Model, Paint, Placed, camera_pose, pose_of
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.rooms import any_lighting
from egomem_ros.lab.sim.stills import Setup, close_ups, rendered, stills


@pytest.fixture(scope="module")
def heaps(assets):
    return list(stills(assets, 0, 12, 320, 240, heaped=True))


@given(st.tuples(*[st.floats(-7, 7)] * 3))
def test_poses_turn_as_scipys_do(angles):
    assert np.allclose(pose_of((0, 0, 0), *angles)[:3, :3], Rotation.from_euler("ZYX", angles).as_matrix())


def test_colour_depth_and_labels_agree_with_the_geometry(assets):
    rng, k = np.random.default_rng(0), Intrinsics(320, 240, 300, 280, 150, 130)
    floor = Model().box((9, 9, 0.1), (0, 0, -0.05), Paint())
    scene = [Placed(floor, np.eye(4)), Placed(things.scanned(assets.scans[0]), np.eye(4), 300)]
    scene.append(Placed(figures.arm(Palette(assets, rng)), pose_of((0.17, 0, 0.1)), PERSON))
    pose = camera_pose((0, -0.4, 0.3), (0, 0, 0), 0.2)
    (still,) = rendered([Setup(scene, any_lighting(rng, 0), pose, k)])
    rows, columns = np.indices(still.depth.shape)
    points = transform(pose, k.unproject(columns, rows, still.depth))
    brick = points[still.instances == 300]
    assert np.allclose([brick.min(0), brick.max(0)], [(-0.05, -0.03, 0), (0.05, 0.03, 0.04)], atol=0.002)
    assert still.people.any() and np.abs(points[(still.instances == 0) & ~still.people, 2]).max() < 0.001
    for z, channel in ((0.03, 0), (0.01, 2)):
        column, row = k.project(transform(invert(pose), np.array([0, -0.03, z])))
        assert still.colour[round(row), round(column)].argmax() == channel


def test_stills_depend_on_the_seed_alone(assets, heaps):
    for again, first in zip(stills(assets, 0, 2, 320, 240, heaped=True), heaps):
        assert np.array_equal(again.colour, first.colour) and np.array_equal(again.instances, first.instances)


def test_in_heaps_most_things_border_on_another(heaps):
    touching = []
    for still in heaps:
        for label in np.unique(still.instances)[1:]:
            around = cv2.dilate(np.uint8(still.instances == label), np.ones((3, 3), np.uint8)) > 0
            touching.append(len({*still.instances[around].tolist()} - {0, label}) > 0)
            assert still.names[label]
    assert len(touching) > 100 and np.mean(touching) > 0.6


def test_a_close_up_shows_one_large_subject(assets):
    for still in close_ups(assets, 0, 8, 160, 160):
        assert still.instances.max() == 1 and max(cv2.boundingRect(np.uint8(still.instances))[2:]) > 45


@pytest.mark.parametrize("shape", things.SHAPES, ids=lambda shape: shape.__name__)
def test_shapes_can_be_picked_up(shape, assets):
    model = shape(Palette(assets, np.random.default_rng(1)))
    assert 0.03 < model.size.max() < 0.6 and abs(model.points[:, 2].min()) < 0.025


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), crowding=st.sampled_from([0.0, 0.5, 1.0]))
def test_things_stay_on_their_support_and_under_the_shelf_above(assets, seed, crowding):
    p = Palette(assets, np.random.default_rng(seed))
    heap = Heap(Support(pose_of((1, 2, 0.8)), (0.4, 0.25), clearance=0.3), p.rng)
    dropped = list(filter(None, (heap.drop(things.generated(p), 1, crowding) for _ in range(8))))
    assert dropped
    for placed in dropped:
        assert placed.bounds[0, 2] > 0.78 and placed.bounds[1, 2] < 1.15
        assert (np.abs(placed.centre[:2] - (1, 2)) <= (0.4, 0.25)).all()


@pytest.mark.parametrize("sensor", noise.DEPTH_SENSORS)
def test_depth_sensors_err_a_little(sensor, heaps):
    still = heaps[0]
    depth = noise.degrade_depth(still.depth, still.colour, still.intrinsics, np.random.default_rng(0), sensor)
    known = depth > 0
    assert depth.dtype == np.float32 and known.mean() > 0.5
    assert 0.0003 < np.median(np.abs(depth / still.depth - 1)[known]) < 0.015


def test_torchs_compiler_can_be_loaded_after_the_renderer():
    pytest.importorskip("triton")
    subprocess.run([sys.executable, "-c", "import egomem_ros.lab.sim.renderer, triton"], check=True)
