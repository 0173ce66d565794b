import numpy as np
from tracking.stage import Stage, blocks

from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.walks import Walk
from egomem_ros.lab.tracking.hardships import hardened
from egomem_ros.lab.tracking.tapes import load_tape, save_tape, tape_of
from egomem_ros.lab.tracking.taping import tape_perception, tape_true_masks
from egomem_ros.perception.settings import PerceptionSettings


def staged():
    stage = Stage(blocks())
    shown = stage.shown()
    percepts = {frame: stage.percept(0, shown, frame) for frame in range(6)}
    return percepts, tape_of(percepts, [1, 2, 3, 4, 5, 6] * 6, 5.0, 6)


def test_a_saved_tape_gives_nearly_the_same_percepts(tmp_path):
    percepts, tape = staged()
    save_tape(tape, tmp_path / "tape.npz")
    for before, (after, _) in zip(percepts.values(), load_tape(tmp_path / "tape.npz").percepts(), strict=True):
        assert np.allclose(after.pose, before.pose, atol=1e-3)
        assert np.allclose(after.thumbnail.depth, before.thumbnail.depth[1::2, 1::2], rtol=0.01)
        for old, new in zip(before.observations, after.observations, strict=True):
            assert (new.run, new.discovered, bool(new.view)) == (old.run, old.discovered, bool(old.view))
            assert np.allclose(new.position, old.position, atol=0.002)
            if old.view:
                assert new.view.descriptor.feature @ old.view.descriptor.feature > 0.999
                assert np.allclose(new.surface, old.surface, atol=0.004)


def test_hardships_keep_the_observations_and_vary_their_positions():
    _, tape = staged()
    runs = [[percept for percept, _ in hardened(tape, np.random.default_rng(seed))] for seed in range(30)]
    assert {sum(len(percept.observations) for percept in run) for run in runs} == {36}
    assert {run[-1].observations[0].position is None for run in runs} == {True, False}
    assert {run[-1].session for run in runs} == {0, 1}


def test_a_walk_is_taped_with_true_identities(data):
    assets = Assets.load(data / "objects" / "train", data / "textures")
    walk = Walk(assets, 1, seconds=1.0, rate=5.0, objects=4, stations=2, strangers=0, far_share=0.0)
    perceived = tape_perception(walk, PerceptionSettings(runtime="torch"), depth=True)
    walk.times = walk.times[:1]
    true, centres = tape_true_masks(walk, PerceptionSettings(runtime="torch")), next(iter(walk)).centres
    for tape in (true, perceived):
        real = tape.identity > 0
        assert real.any()
        assert np.linalg.norm(tape.position[real] - centres[tape.identity[real] - 1], axis=1).max() < 0.15
    assert {name: values.shape for name, values in true.features.items()} == dict.fromkeys(
        ("default", "paper", "box"), (len(true.identity), 384)
    )
