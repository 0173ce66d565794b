import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from egomem_ros.cli.main import main
from egomem_ros.lab.retrieval.examples import Examples
from egomem_ros.lab.retrieval.fitting import fit
from egomem_ros.networks.photo_scorer import linear, relevance_cues, unit
from egomem_ros.records import REID_SIZE

QUERY = Path(__file__).parents[2] / "demo" / "query.jpg"


def test_ego4d_clips_are_thinned_to_the_annotations_and_queries_see_only_the_past(tmp_path, capsys):
    """The thing is shown in frames 0 to 5 and 12 to 17, and the query comes at frame 11."""
    thing = cv2.resize(cv2.imread(str(QUERY)), (120, 90))
    video = cv2.VideoWriter(str(tmp_path / "clip.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (320, 240))
    for number in np.arange(36) // 2:
        frame = np.full((240, 320, 3), 150, np.uint8)
        if not 6 <= number < 12:
            frame[70:160, 100:220] = thing
        video.write(frame)
    video.release()
    box = {"x": 400, "y": 280, "width": 480, "height": 360, "original_width": 1280, "original_height": 960}
    query = {"is_valid": True, "query_frame": 11, "visual_crop": {**box, "frame_number": 15}}
    query["response_track"] = [{**box, "frame_number": n} for n in range(6)]
    query["lt_track"] = [{**box, "frame_number": n} for n in (*range(6), *range(12, 18))]
    clip = {"clip_uid": "clip", "clip_fps": 5, "annotations": [{"query_sets": {"1": query, "2": {"is_valid": False}}}]}
    (tmp_path / "vq.json").write_text(json.dumps({"videos": [{"clips": [clip, {**clip, "clip_uid": "absent"}]}]}))
    flags = ["--annotations", str(tmp_path / "vq.json"), "--clips", str(tmp_path), "--json"]
    assert main(["bench", "vq2d", *flags]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["clips"], printed["queries"]) == (1, 1)
    oracle = printed["rows"]["both true"]
    assert (oracle["Success"], oracle["tAP25"], oracle["stAP25"]) == (100, 100, 100) and oracle["HOTA"] > 60


@pytest.mark.parametrize("text", ["", "[]", '{"videos": [{"clips": [{}]}]}'])
def test_a_file_that_is_not_annotations_gets_one_line(tmp_path, capsys, text):
    (tmp_path / "vq.json").write_text(text)
    assert main(["bench", "vq2d", "--annotations", str(tmp_path / "vq.json"), "--clips", str(tmp_path)]) == 1
    assert "not an Ego4D VQ2D annotation file" in capsys.readouterr().err


def test_fitting_learns_to_ignore_a_nuisance_and_to_distrust_small_views():
    rng, count = np.random.default_rng(0), 90
    looks, nuisance = rng.normal(size=(count, 160)), rng.normal(size=(2, 160))

    def described(things, noise):
        rows = looks[things] + 4 * rng.normal(size=(len(things), 2)) @ nuisance
        rows += noise * rng.normal(size=rows.shape)
        return np.hstack([unit(rows[:, :100]), unit(rows[:, 100:]), np.zeros((len(things), REID_SIZE))])

    things, pixels = np.arange(count).repeat(6), np.tile([100, 4000, 4000], 2 * count)
    views, photos = described(things, np.where(pixels < 1000, 4, 0.4)[:, None]), described(np.arange(count), 0.4)
    whole = np.ones(len(things))
    examples = Examples(
        100,
        np.arange(count) % 3,
        np.ones(count, bool),
        things,
        views,
        pixels,
        whole,
        dict(enumerate(photos[:, None])),
        views[:0],
    )
    matcher, figures = fit(examples, 0)
    assert np.mean(things[(photos @ views.T).argmax(axis=1)] == np.arange(count)) < 0.7
    assert figures[30]["found"] > 0.8 and 0.75 < figures[30]["refused"] < 0.95
    small, large = linear(relevance_cues(pixels, whole, views[:, :100]), matcher.relevance)[:2]
    assert small < large
