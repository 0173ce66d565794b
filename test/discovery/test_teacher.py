"""The teacher's three models, with few prompts."""

import cv2
import numpy as np

from egomem_ros.lab.discovery import teacher
from egomem_ros.lab.discovery.segments import SIDE
from egomem_ros.lab.discovery.vocabulary import NAMES


def test_the_teacher_cuts_out_a_shape_off_centre(monkeypatch):
    for name, value in {"GRID": 2, "EXTRA_POINTS": 1, "MOST_SEGMENTS": 2}.items():
        monkeypatch.setattr(teacher, name, value)
    photo = cv2.circle(np.full((240, 400, 3), 200, np.uint8), (300, 60), 45, (200, 30, 30), -1)
    disc = cv2.resize(photo, (SIDE, SIDE))[..., 1] < 110
    phrases = np.eye(len(NAMES), 768, dtype=np.float32)  # encoding the real ones takes a minute
    segments = teacher.Teacher(phrases, "cpu").segment(photo)
    assert max((mask & disc).sum() / (mask | disc).sum() for mask in segments.masks) > 0.9
    assert np.allclose(segments.odds.sum(-1), 1, atol=1e-4)
    assert len(segments.classes) == len(segments.scores) == len(segments.masks)
