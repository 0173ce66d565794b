import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from egomem_ros.cli.main import main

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
