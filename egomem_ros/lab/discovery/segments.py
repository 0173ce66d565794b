"""The teacher's segments of a photo, and the rules that make labels of them."""

from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.discovery.vocabulary import NAMES, Kind, detected_kind

SIDE = 256  # of SAM's masks, which cover the whole photo
MOST_INSTANCES, PERSON, IGNORED = 120, 254, 255  # a label is 0 for background, an instance's number, or one of these
SKIPPED = -1  # the kind of a segment that adds nothing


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


@dataclass(frozen=True)
class Regions:
    masks: Array  # (N, SIDE, SIDE) bool
    kinds: Array  # (N,) each a Kind, or SKIPPED


def judge(segments: Segments) -> Regions:
    flat = segments.masks[:, ::2, ::2].reshape(-1, SIDE * SIDE // 4).astype(np.float32)
    areas = flat.mean(1)
    within = (flat @ flat.T > 0.8 * flat.sum(1)[:, None]) & (areas[:, None] < areas)  # [part, whole]
    detected = np.array([detected_kind(name) if name else SKIPPED for name in segments.classes], int)
    sure = segments.scores > 0.85
    kinds = _own_kinds(segments, detected, sure, areas)
    known = (kinds == Kind.PORTABLE) & (detected == Kind.PORTABLE)

    # What people wear, and what screens show, looks portable when it is cut out.
    worn = within[:, (kinds == Kind.PERSON) & sure].any(1) & ~known
    kinds[worn] = np.where(kinds[worn] == Kind.PORTABLE, Kind.UNCLEAR, Kind.PERSON)
    kinds[within[:, (kinds == Kind.FIXED) & (segments.classes == "tv")].any(1)] = Kind.FIXED
    # A segment with a known object in it is a group. A table's or a fridge's may hide other objects too.
    groups = within[known].any(0) & ~known
    kinds[groups & (kinds == Kind.PORTABLE)] = Kind.UNCLEAR
    kinds[groups & (kinds == Kind.FIXED)] = SKIPPED
    # What lies within an object is a part of it, unless DETR is sure of it and it is much the smaller.
    contents = known & sure & (areas < 0.4 * (within * areas)[:, kinds == Kind.PORTABLE].max(1, initial=0))
    likely = (kinds == Kind.UNCLEAR) & ~groups & (segments.odds[:, :, Kind.PORTABLE].min(1) > 0.7)
    kinds[within[:, likely | (kinds == Kind.PORTABLE)].any(1) & ~contents] = SKIPPED
    return Regions(segments.masks, kinds)


def _own_kinds(segments: Segments, detected: Array, sure: Array, areas: Array) -> Array:
    """SigLIP names whatever stands out in a crop, even beside the segment, so the segment's shape must agree."""
    portable_alone = segments.odds[:, 0, Kind.PORTABLE]
    portable, _, person, unclear = segments.odds.mean(1).T
    solid, ragged, cut = np.array([_shape(mask) for mask in segments.masks]).reshape(-1, 3).T
    compact = (solid > 0.68) & (ragged < 1.4) & (cut < np.where(solid > 0.88, 0.25, 0.12))
    backdrop = (areas > 0.02) & (cut > 0.3) & (solid < 0.85) | (areas > 0.1) & (cut > 0.45)
    foliage = np.isin(np.array(NAMES)[segments.phrases], ("houseplant", "tree")).any(1)

    kinds = np.full(len(areas), int(Kind.UNCLEAR))
    kinds[(portable + unclear < 0.4) | backdrop] = Kind.FIXED
    kinds[(portable > 0.7) & (portable_alone > 0.6) & compact] = Kind.PORTABLE
    kinds[(foliage | (segments.classes == "potted plant")) & ~compact] = Kind.FIXED
    kinds[person > 0.5] = Kind.PERSON
    fixed = sure & np.isin(detected, (Kind.FIXED, Kind.PERSON))
    kinds[fixed] = np.where((portable > 0.9) & compact, Kind.UNCLEAR, detected)[fixed]
    believed = (sure | (portable > 0.6)) & (ragged < 2) & (areas < 0.75)
    kinds[detected == Kind.PORTABLE] = np.where(believed, Kind.PORTABLE, Kind.UNCLEAR)[detected == Kind.PORTABLE]
    return kinds


def _shape(mask: Array) -> tuple[float, float, float]:
    """Returns a mask's area and outline over those of its hull, and how much of the hull is the photo's border."""
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return 0, np.inf, 0
    hull = cv2.convexHull(np.vstack(outlines))
    girth = cv2.arcLength(hull, True) + 1
    outline = sum(cv2.arcLength(outline, True) for outline in outlines)
    border = mask[[1, -2]].sum() + mask[:, [1, -2]].sum()  # SAM frays the outermost pixels
    return mask.sum() / (cv2.contourArea(hull) + girth / 2), outline / girth, border / girth


def label_map(regions: Regions, width: int, height: int) -> Array:
    """Paints the regions. What none covers is ignored, but for the thin seams between them."""
    kinds, areas = regions.kinds, regions.masks.sum((1, 2))
    labels = np.full((height, width), IGNORED, np.uint8)
    count = 0
    for number in np.lexsort((-areas, kinds == Kind.PORTABLE)):
        if kinds[number] == SKIPPED:
            continue
        mask = cv2.resize(regions.masks[number] * np.uint8(255), (width, height)) > 127
        if kinds[number] == Kind.PORTABLE:
            count += 1
            labels[mask] = count
        else:
            labels[mask] = {Kind.FIXED: 0, Kind.PERSON: PERSON, Kind.UNCLEAR: IGNORED}[kinds[number]]
    ignored = (labels == IGNORED).view(np.uint8)
    labels[ignored > cv2.morphologyEx(ignored, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))] = 0
    return labels
