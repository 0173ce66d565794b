"""Makes the examples in several processes, and keeps them in a folder, so that a second training need not."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.discovery import examples
from egomem_ros.lab.discovery.segments import Segments, judge
from egomem_ros.lab.discovery.self_labelling import own_regions
from egomem_ros.lab.discovery.vocabulary import PHRASES
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.work import file_for, file_for_photo, in_parallel, kept
from egomem_ros.sensors.images import read_photo

if TYPE_CHECKING:
    from egomem_ros.lab.discovery.teacher import Teacher

SHARD = 192  # stills in a file
PHOTO_SHARD = 32
SCAN_SHARE = 0.35  # scans are few, and generated shapes never repeat
TEACHERS_ON_GPU = 4


def shard_sizes(count: int) -> list[tuple[int, int]]:
    """Returns each shard's number, and how many stills it has."""
    return list(enumerate(min(SHARD, count - start) for start in range(0, count, SHARD)))


def rendered_shards(assets: Assets, count: int, seed: int, folder: Path, workers: int) -> list[Path]:
    return in_parallel("rendering", partial(_render, assets, seed, folder), shard_sizes(count), workers)


def segment_photos(photos: Sequence[Path], folder: Path, device: str) -> None:
    missing = [photo for photo in photos if not _segments_file(photo, folder).exists()]
    if missing:
        _phrases(folder)
        in_parallel(
            "segmenting photos", partial(_segment, folder, device), missing, TEACHERS_ON_GPU if device == "cuda" else 1
        )


def photo_shards(photos: Sequence[Path], seed: int, folder: Path, workers: int, start: Path | None) -> list[Path]:
    """The photos are labelled by the weights in `start`, or else from what `segment_photos` has kept."""
    groups = [photos[start : start + PHOTO_SHARD] for start in range(0, len(photos), PHOTO_SHARD)]
    return in_parallel("labelling photos", partial(_label, seed, folder, start), list(enumerate(groups)), workers)


def _render(assets: Assets, seed: int, folder: Path, shard: tuple[int, int]) -> Path:
    file = file_for(folder, "stills.npy", assets, seed, shard)
    return kept(file, lambda draft: np.save(draft, _rendered_examples(assets, seed, *shard)))


def _rendered_examples(assets: Assets, seed: int, number: int, count: int) -> Array:
    from egomem_ros.lab.sim.stills import close_ups, stills
    from egomem_ros.lab.sim.tabletops import tabletops

    rng = np.random.default_rng([seed, number])
    own_seed = int(rng.integers(2**31, 2**62))  # apart from any seed of the benchmark
    if number % 12 == 11:  # of twelve shards, one is of close-ups, three of table tops, and about three of heaps
        made = close_ups(assets, own_seed, count, 640, 480, SCAN_SHARE)
    elif number % 4 == 2:
        made = tabletops(assets, own_seed, count)
    else:
        made = stills(assets, own_seed, count, heaped=number % 5 in (1, 3), scan_share=SCAN_SHARE, odd=True)
    return np.stack([examples.from_still(still, rng) for still in made])


def _phrases(folder: Path) -> Array:
    from egomem_ros.lab.discovery.teacher import phrase_features

    file = file_for(folder, "phrases.npy", *PHRASES.values())
    features: Array = np.load(kept(file, lambda draft: np.save(draft, phrase_features())))
    return features


@cache
def _teacher(folder: Path, device: str) -> "Teacher":
    from egomem_ros.lab.discovery.teacher import Teacher

    return Teacher(_phrases(folder), device)


def _segments_file(photo: Path, folder: Path) -> Path:
    return file_for_photo(folder, "segments.npz", photo)


def _segment(folder: Path, device: str, photo: Path) -> Path:
    return kept(_segments_file(photo, folder), _teacher(folder, device).segment(read_photo(photo.read_bytes())).save)


def _label(seed: int, folder: Path, start: Path | None, shard: tuple[int, Sequence[Path]]) -> Path:
    number, photos = shard
    rng, files = np.random.default_rng([seed, number]), [_segments_file(photo, folder) for photo in photos]

    def example(photo: Path, segments: Path) -> Array:
        rgb = read_photo(photo.read_bytes())
        return examples.from_photo(rgb, own_regions(rgb, start) if start else judge(Segments.load(segments)), rng)

    file = file_for(folder, "photos.npy", [file.name for file in files], seed, number, start and start.read_bytes())
    return kept(file, lambda draft: np.save(draft, np.stack(list(map(example, photos, files)))))
