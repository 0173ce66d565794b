import json
import pickle

import numpy as np
import pytest

from egomem_ros.geometry import normalised
from egomem_ros.lab.tracking.published_features import ANNOTATIONS, FEATURES, LOCATIONS, PublishedFeatures

FRAMES, OBJECTS = 120, 12


def write_video(folder, seed):
    """Three shelves of four objects are looked at in turn, and now and then two objects change places."""
    rng = np.random.default_rng(seed)
    looks, places = rng.normal(size=(OBJECTS, 256)), np.arange(OBJECTS)
    annotations, features, locations = [], {}, {}
    for frame in range(1, FRAMES + 1):
        if frame % 30 == 0:
            pair = rng.choice(OBJECTS, 2, replace=False)
            places[pair] = places[pair[::-1]]
        name, shown = f"frame_{frame:010d}", np.flatnonzero(places // 4 == frame // 5 % 3)
        boxes = [[100 * (place % 4), 0, 100 * (place % 4) + 60, 60] for place in places[shown].tolist()]
        objects = [{"id": int(n), "name": "cup", "bounding_box": box} for n, box in zip(shown, boxes)]
        annotations.append({"frame_name": name, "annotations": objects})
        features[name] = normalised(looks[shown] + 0.5 * rng.normal(size=(4, 256))).astype(np.float32)
        locations[name] = np.outer(places[shown], [0.5, 0, 0]) + rng.normal(0, 0.01, (4, 3))
    folder.mkdir()
    (folder / ANNOTATIONS).write_text(json.dumps({"video_annotations": annotations}))
    (folder / FEATURES).write_bytes(pickle.dumps(features, 4))
    (folder / LOCATIONS).write_bytes(pickle.dumps(locations, 5))


@pytest.fixture
def videos(tmp_path):
    """Two videos in the layout of the Whareformer authors' features."""
    for seed, name in enumerate(("P01", "P02")):
        write_video(tmp_path / name, seed)
    (tmp_path / "info.csv").write_text(f"video_id,frames,fps\nP01,{FRAMES},1\nP02,{FRAMES},1.0\n")
    return PublishedFeatures(tmp_path, tmp_path / "info.csv", "id", {"train": ["P01"], "test": ["P02"]})
