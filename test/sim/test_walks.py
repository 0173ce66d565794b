import json
from collections import Counter, deque
from pathlib import Path

import numpy as np
import pytest

from egomem_ros.geometry import transform
from egomem_ros.lab.sim.bags import write_bag
from egomem_ros.lab.sim.errors import SimulatorError
from egomem_ros.lab.sim.walks import Walk
from egomem_ros.sensors.recording import Recording
from egomem_ros.sensors.settings import SensorSettings

SMALL = {"width": 160, "height": 120, "objects": 16, "stations": 3}
DEMO = Path(__file__).parents[2] / "demo"


@pytest.fixture(scope="module")
def walk(assets):
    return Walk(assets, 1, seconds=200, changes_per_minute=14, carry_share=0.6, **SMALL)


def test_a_story_has_every_kind_of_change_twins_and_strangers(walk):
    assert {change.kind for change in walk.changes} == {"moved", "swapped", "removed", "added", "carried"}
    assert max(Counter(walk.looks.values()).values()) > 1
    assert len(walk.strangers) == 6 and not {*walk.strangers} & {n for change in walk.changes for n in change.ids}


def test_changes_are_real_and_unseen(walk):
    changes = [change for change in walk.changes if change.kind != "carried"][:20]
    moments = list(walk.moments([change.time + offset for change in changes for offset in (-0.001, 0.001)]))
    for change, before, after in zip(changes, moments[::2], moments[1::2]):
        rows = np.array(change.ids) - 1
        assert not np.isin([before.instances, after.instances], change.ids).any()
        assert (before.present[rows] == (change.kind != "added")).all()
        assert (after.present[rows] == (change.kind != "removed")).all()
        assert not (np.linalg.norm(after.centres[rows] - before.centres[rows], axis=1) < 0.2).any()


def test_a_carried_thing_is_in_view(walk):
    carries = [change for change in walk.changes if change.kind == "carried"]
    for carry, moment in zip(carries, walk.moments([carry.time + 1.5 for carry in carries])):
        assert moment.held == carry.ids[0] and (moment.instances == moment.held).any()


def test_the_camera_never_jumps(walk):
    poses = np.array([walk.story.route.camera(t) for t in np.arange(0, 200, 0.1)])
    assert np.linalg.norm(np.diff(poses[:, :3, 2:], axis=0), axis=1).max() < 0.35


def test_frames_put_things_near_their_true_centres(walk):
    errors = []
    for moment in walk.moments([visit.arrival + 2 for visit in walk.story.route.visits[:4]]):
        frame = moment.frame
        for number in np.unique(moment.instances)[1:]:
            rows, columns = np.nonzero((moment.instances == number) & (frame.depth > 0))
            if len(rows) > 15:
                points = transform(frame.pose, frame.intrinsics.unproject(columns, rows, frame.depth[rows, columns]))
                beyond = np.abs(np.median(points, axis=0) - moment.centres[number - 1]) - moment.extents[number - 1] / 2
                errors.append(beyond.max())
    assert len(errors) > 5 and max(errors) < 0.06


def test_a_bag_gives_back_the_walks_frames_at_any_rate(assets, tmp_path):
    slow, fast = (Walk(assets, 2, seconds=1, rate=rate, **SMALL) for rate in (3, 6))
    write_bag(slow, tmp_path / "bag")
    with Recording(tmp_path / "bag", SensorSettings()) as recording:
        frames = list(recording)
    assert len(frames) == 3
    for read, moment in zip(frames, list(fast)[::2]):
        made = moment.frame
        assert read.stamp_ns == made.stamp_ns and np.allclose(read.pose, made.pose, atol=1e-3)
        assert np.abs(read.depth - made.depth).max() < 0.001
        assert np.abs(read.colour - made.colour.astype(int)).mean() < 6
    with pytest.raises(SimulatorError, match="exists"):
        write_bag(slow, tmp_path / "bag")


@pytest.mark.parametrize(
    ("name", "value"), [("largest", 0.03), ("travel", 0), ("rate", 0), ("stations", 0), ("depth_sensor", "kinect")]
)
def test_a_script_that_cannot_be_played_is_refused(assets, name, value):
    with pytest.raises(SimulatorError, match=f"{name} must be"):
        Walk(assets, 0, **{name: value})


def test_photos_differ_by_number_alone(walk):
    assert np.array_equal(walk.photo(1), walk.photo(1)) and not np.array_equal(walk.photo(1), walk.photo(1, 1))


def test_the_demo_is_small_and_ends_on_its_true_place():
    truth = json.loads((DEMO / "truth.json").read_text())
    assert sum(file.stat().st_size for file in (DEMO / "bag").iterdir()) < 10e6
    with Recording(DEMO / "bag", SensorSettings()) as recording:
        ((count, last),) = deque(enumerate(recording, 1), maxlen=1)
    column, row = np.reshape(truth["last_sighting"]["box"], (2, 2)).mean(0).astype(int)
    z = np.median(last.depth[row - 5 : row + 5, column - 5 : column + 5])
    assert count == truth["frames"]
    assert np.linalg.norm(transform(last.pose, last.intrinsics.unproject(column, row, z)) - truth["position"]) < 0.08
