"""The outline network's examples: strips around the discoverer's own masks of rendered things, with the true masks."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.discovery.store import SCAN_SHARE, shard_sizes
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.chance import Rng, log_uniform
from egomem_ros.lab.sim.noise import degrade_colour, degrade_depth
from egomem_ros.lab.work import file_for, in_parallel, kept
from egomem_ros.networks.discovery import OpenWorldDiscoverer
from egomem_ros.networks.discovery_outlines import BREADTH, LENGTH, cut_mask, numbered, strip_of, strip_planes
from egomem_ros.networks.settings import NetworkSettings

CELL = 5  # pixels of a still, in a cell of the discoverer's grid
STRIP = np.dtype((np.uint8, (6, BREADTH, LENGTH)))  # the network's five planes, and the true mask


def strip_shards(assets: Assets, count: int, seed: int, folder: Path, workers: int) -> list[Path]:
    return in_parallel("rendering", partial(_shard, assets, seed, folder), shard_sizes(count), workers)


def _shard(assets: Assets, seed: int, folder: Path, shard: tuple[int, int]) -> Path:
    file = file_for(folder, "strips.npy", assets, seed, shard)
    return kept(file, lambda draft: np.save(draft, np.fromiter(_strips(assets, seed, *shard), STRIP)))


def _strips(assets: Assets, seed: int, number: int, count: int) -> Iterator[Array]:
    from egomem_ros.lab.sim.stills import stills
    from egomem_ros.lab.sim.tabletops import tabletops

    rng, discoverer = np.random.default_rng([seed, number]), OpenWorldDiscoverer(NetworkSettings(), sharpen=False)
    render = partial(stills, scan_share=SCAN_SHARE, odd=True) if number % 4 == 3 else tabletops
    for still in render(assets, int(rng.integers(2**31, 2**62)), count):
        colour = _processed(degrade_colour(still.colour, rng), rng)
        depth = degrade_depth(still.depth, colour, still.intrinsics, rng) if rng.random() < 0.7 else None
        instances = discoverer.discover(colour, depth)
        numbers = numbered(instances, colour.shape)
        for n, instance in enumerate(instances, 1):
            x0, y0, x1, y1 = instance.box
            under = np.bincount(still.instances[y0:y1, x0:x1][instance.mask], minlength=2)
            label, strip = 1 + int(under[1:].argmax()), strip_of(instance, CELL)
            if strip is not None and under[label] > 0.25 * under.sum():
                truth = cut_mask(still.instances, label, strip)
                yield np.concatenate([strip_planes(colour, numbers, n, strip), truth[None]])


def _processed(rgb: Array, rng: Rng) -> Array:
    """Does what a camera's own processing does to thin things: it smears their colour, and draws halos around them."""
    planes = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)
    luma, halo = planes[..., 0].copy(), max(rng.uniform(-0.7, 1.8), 0)
    planes = cv2.GaussianBlur(planes, (0, 0), log_uniform(rng, 0.3, 1.6))
    planes[..., 0] = cv2.addWeighted(luma, 1 + halo, cv2.GaussianBlur(luma, (0, 0), rng.uniform(0.8, 2)), -halo, 0)
    return cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB)
