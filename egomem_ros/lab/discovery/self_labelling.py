"""Labels photos with the weights that a fine-tuning starts from, so that it keeps what they know of real things."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.discovery.segments import SIDE, Regions
from egomem_ros.lab.discovery.vocabulary import Kind
from egomem_ros.networks.discovery import OpenWorldDiscoverer
from egomem_ros.networks.discovery_outlines import numbered
from egomem_ros.networks.settings import NetworkSettings

# Masks below SURE are ignored. Those below DOUBTFUL are furniture that resembles a thing, and are taught as background.
LEAST, DOUBTFUL, SURE = 0.04, 0.2, 0.62


@cache
def discoverer_of(weights: Path) -> OpenWorldDiscoverer:
    return OpenWorldDiscoverer(NetworkSettings(LEAST, str(weights), precision="fp32"), sharpen=False)


def own_regions(rgb: Array, weights: Path) -> Regions:
    found = discoverer_of(weights).look(rgb)
    numbers = cv2.resize(numbered(found.instances, rgb.shape), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
    masks = [np.ones((SIDE, SIDE), bool), *(numbers == n + 1 for n in range(len(found.instances)))]
    levels = np.digitize([0, *(each.score for each in found.instances)], (DOUBTFUL, SURE))
    return Regions(np.stack(masks), np.array([Kind.FIXED, Kind.UNCLEAR, Kind.PORTABLE])[levels])
