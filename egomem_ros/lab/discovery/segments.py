"""The teacher's segments of a photo, and the rules that make labels of them."""

from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.discovery.vocabulary import Kind, detected_kind

SIDE = 256  # of SAM's masks, which cover the whole photo
MOST_INSTANCES, PERSON, IGNORED = 120, 254, 255  # a label is 0 for background, an instance's number, or one of these


@dataclass(frozen=True)
class Segments:
    masks: Array  # (N, SIDE, SIDE) bool
    odds: Array  # (N, 2, kinds) from SigLIP, for the segment alone and in its surroundings
    phrases: Array  # (N, 2) its best phrases, by number
    classes: Array  # (N,) DETR's class, or ""
    scores: Array  # (N,) DETR's score, or 0

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **{**asdict(self), "masks": np.packbits(self.masks, axis=-1)})

    @classmethod
    def load(cls, path: Path) -> "Segments":
        with np.load(path) as stored:
            return cls(**{**stored, "masks": np.unpackbits(stored["masks"], axis=-1).view(bool)})


def judge(segments: Segments) -> Array:
    """Returns each segment's kind, or -1 for one that adds nothing: a part of a whole, or a group of wholes."""
    flat = segments.masks[:, ::2, ::2].reshape(-1, SIDE * SIDE // 4).astype(np.float32)
    areas = flat.mean(1)
    within = (flat @ flat.T > 0.8 * flat.sum(1)[:, None]) & (areas[:, None] < areas)  # [part, whole]
    odds = segments.odds.mean(1)
    portable = odds[:, Kind.PORTABLE]
    detected = np.array([detected_kind(name) if name else -1 for name in segments.classes], int)
    sure = segments.scores > 0.85

    kinds = np.full(len(areas), int(Kind.UNCLEAR))
    kinds[portable + odds[:, Kind.UNCLEAR] < 0.4] = Kind.FIXED
    kinds[odds[:, Kind.PERSON] > 0.5] = Kind.PERSON
    kinds[(portable > 0.7) & (areas < 0.5)] = Kind.PORTABLE
    kinds[(detected == Kind.PORTABLE) & (kinds != Kind.PORTABLE)] = Kind.UNCLEAR
    kinds[sure] = detected[sure]
    kinds[(detected == Kind.PORTABLE) & (portable > 0.45)] = Kind.PORTABLE
    known = (kinds == Kind.PORTABLE) & (detected == Kind.PORTABLE)

    # What people wear, and what screens show, looks portable when it is cut out.
    kinds[within[:, sure & (detected == Kind.PERSON)].any(1) & ~known & (portable < 0.95)] = Kind.PERSON
    kinds[within[:, sure & (segments.classes == "tv")].any(1)] = Kind.FIXED
    groups = (within & known[:, None]).any(0) & ~known & np.isin(kinds, (Kind.PORTABLE, Kind.UNCLEAR))
    kinds[groups] = Kind.UNCLEAR
    contents = known & (areas < 0.4 * (within * areas).max(1, initial=0))
    kinds[within[:, kinds == Kind.PORTABLE].any(1) & ~(contents & sure)] = -1
    return kinds


def label_map(segments: Segments, width: int, height: int) -> Array:
    """Paints the judged segments. What none covers is ignored, but for the thin seams between them."""
    kinds, areas = judge(segments), segments.masks.sum((1, 2))
    labels = np.full((height, width), IGNORED, np.uint8)
    count = 0
    for number in np.lexsort((-areas, kinds == Kind.PORTABLE)):
        if kinds[number] < 0:
            continue
        mask = cv2.resize(segments.masks[number] * np.uint8(255), (width, height)) > 127
        if kinds[number] == Kind.PORTABLE:
            labels[mask] = count = count + 1
        else:
            labels[mask] = {Kind.FIXED: 0, Kind.PERSON: PERSON, Kind.UNCLEAR: IGNORED}[kinds[number]]
    ignored = (labels == IGNORED).view(np.uint8)
    labels[ignored > cv2.morphologyEx(ignored, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))] = 0
    return labels
