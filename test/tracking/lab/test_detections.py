import numpy as np
from tracking.stage import Stage, blocks

from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.walks import Walk
from egomem_ros.lab.tracking.detections import detections_of, load_detections, save_detections
from egomem_ros.lab.tracking.episodes import episode_of
from egomem_ros.lab.tracking.hardships import hardened
from egomem_ros.lab.tracking.true_detections import detect_true_masks
from egomem_ros.perception.settings import PerceptionSettings


def staged():
    stage = Stage(blocks())
    shown = stage.shown()
    percepts = {frame: stage.percept(0, shown, frame) for frame in range(6)}
    return percepts, detections_of(percepts, [1, 2, 3, 4, 5, 6] * 6, 5.0, 6)


def test_saved_detections_give_nearly_the_same_percepts(tmp_path):
    percepts, video = staged()
    save_detections(video, tmp_path / "video.npz")
    for before, (after, _) in zip(percepts.values(), load_detections(tmp_path / "video.npz").percepts(), strict=True):
        assert np.allclose(after.pose, before.pose, atol=1e-3)
        assert np.allclose(after.thumbnail.depth, before.thumbnail.depth[1::2, 1::2], rtol=0.01)
        for old, new in zip(before.observations, after.observations, strict=True):
            assert (new.tracklet, new.discovered, bool(new.view)) == (old.tracklet, old.discovered, bool(old.view))
            assert np.allclose(new.position, old.position, atol=0.002)
            if old.view:
                assert new.view.descriptor.feature @ old.view.descriptor.feature > 0.999
                assert np.allclose(new.surface, old.surface, atol=0.004)


def test_hardships_keep_the_identities_and_vary_their_positions():
    _, video = staged()
    lasts = [hardened(episode_of(video), np.random.default_rng(seed))[-1] for seed in range(60)]
    for step in lasts:
        assert [each.tracklet + 1 for each in step.percept.observations] == step.identities
    assert {each.position is None for step in lasts for each in step.percept.observations} == {True, False}
    assert {step.percept.stream_id for step in lasts} == {0, 1}


def test_a_walks_detections_have_true_identities(data):
    assets = Assets.load(data / "objects" / "train", data / "textures")
    walk = Walk(assets, 1, seconds=1.0, rate=5.0, objects=4, stations=2, strangers=0, far_share=0.0)
    walk.times = walk.times[:1]
    true, centres = detect_true_masks(walk, PerceptionSettings(runtime="torch")), next(iter(walk)).centres
    assert np.linalg.norm(true.position - centres[true.identity - 1], axis=1).max() < 0.15
    assert {name: values.shape for name, values in true.features.items()} == dict.fromkeys(
        ("default", "paper", "box"), (len(true.identity), 384)
    )
