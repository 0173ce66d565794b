"""The discoverer's masks against outlines that people drew, in the pictures of a table."""

from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from egomem_ros.geometry import Array
from egomem_ros.lab.real.trial import LayoutError, Tally, read_json
from egomem_ros.networks.discovery import OpenWorldDiscoverer
from egomem_ros.networks.discovery_outlines import numbered
from egomem_ros.settings import Settings


def score_masks(folder: Path, settings: Settings, tally: Tally) -> None:
    """Pairs each clear thing with the mask that covers most of it. Its kind is its name up to the first `_`."""
    discoverer = OpenWorldDiscoverer(settings.perception)
    for stem, frame in tqdm(read_json(folder / "truth.json")["frames"].items(), "pictures", leave=False, disable=None):
        bgr, depth, labels = (
            _read(folder / name) for name in (f"rgb/{stem}.jpg", f"depth/{stem}.png", f"label/{stem}.png")
        )
        masks = numbered(discoverer.discover(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), depth / np.float32(1000)), bgr.shape)
        for thing in (each for each in frame["things"] if each["clear"]):
            true = labels == thing["label"]
            found = masks == 1 + np.bincount(masks[true], minlength=2)[1:].argmax()
            for kind in (thing["name"].split("_")[0], "all"):
                tally.add(f"iou_{kind}", (true & found).sum() / (true | found).sum())


def _read(path: Path) -> Array:
    if (image := cv2.imread(str(path), cv2.IMREAD_UNCHANGED)) is None:
        raise LayoutError(f"{path} is missing, or is not a picture")
    return image
