import motmetrics
import numpy as np
import pytest

from egomem_ros.lab.tracking.metrics import (
    OFFSETS,
    Result,
    dense_key_frames,
    figures,
    location_counts,
    sparse_key_frames,
)


def confused(video, seed):
    rng = np.random.default_rng(seed)
    tracks = video.identity + 20 * (video.frame > rng.integers(0, 200, 13)[video.identity])
    for _, span in video.slices():
        if rng.random() < 0.2:
            tracks[span] = rng.permutation(tracks[span])
    return tracks


@pytest.mark.parametrize("seed", range(2))
def test_idf1_equals_that_of_motmetrics(videos, seed):
    (video,) = videos.detections("test")
    tracks, accumulator = confused(video, seed), motmetrics.MOTAccumulator(auto_id=True)
    for _, span in video.slices():
        accumulator.update(video.identity[span], tracks[span], np.where(np.eye(4), 0, np.nan))
    expected = motmetrics.metrics.create().compute(accumulator, metrics=["idf1"])["idf1"].item()
    assert 0.4 < expected < 0.9
    assert figures([video], [Result(tracks)]).idf1 == pytest.approx(100 * expected)


@pytest.mark.parametrize("dense", [True, False])
def test_location_counts_follow_the_definition(videos, dense):
    (video,) = videos.detections("test")
    tracks, expected = confused(video, 0), np.zeros((2, len(OFFSETS)))

    def latest(owners, owner, frame):
        own = np.flatnonzero(owners == owner)
        return own[max((video.frame[own] <= frame).sum() - 1, 0)]

    current = [{tracks[latest(video.identity, each, frame)] for each in range(1, 13)} for frame in range(video.length)]
    for frame, each in zip(*(dense_key_frames if dense else sparse_key_frames)(video)):
        track = tracks[latest(video.identity, each, frame)]
        for column, offset in enumerate(OFFSETS):
            for target in (frame + offset, frame - offset)[: 1 + dense]:
                if 0 <= target < video.length:
                    gap = (
                        video.position[latest(video.identity, each, target)]
                        - video.position[latest(tracks, track, target)]
                    )
                    expected[:, column] += np.linalg.norm(gap) <= 0.3 and track in current[target], 1
    assert 0 < expected[0].sum() < expected[1].sum()
    assert (location_counts(video, Result(tracks), dense) == expected).all()


def test_a_perfect_tracker_scores_every_offset_that_the_video_has(videos):
    (video,) = videos.detections("test")
    perfect = figures([video], [Result(video.identity)])
    assert (perfect.sparse == 100 * (OFFSETS < 120)).all()
    assert perfect.idf1 == 100
    assert sparse_key_frames(video)[0].tolist() == [1] * 4 + [5] * 4 + [10] * 4
