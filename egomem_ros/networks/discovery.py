"""Finds whatever a person could pick up, without a list of classes."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.discovery_outlines import Outliner, claimed
from egomem_ros.networks.errors import ModelError
from egomem_ros.networks.runtime import AFTER_FIRST_LAYER, Network, Recipe
from egomem_ros.networks.settings import NetworkSettings
from egomem_ros.records import Instance

WEIGHTS = Path(__file__).parents[1] / "weights" / "discovery.safetensors"
PEOPLE_WEIGHTS = WEIGHTS.with_name("people.safetensors")
WIDTH, HEIGHT = 512, 384  # as trained; other shapes get the same area
AREA_WITHOUT_DEPTH = 576 * 448  # colour alone must then part things that touch, which takes more detail
MOST_COVERED = 0.4  # a mask of which better ones cover more is a repeat, or a merged pair
LEAST_PIECE = 0.15  # of a mask's largest piece
LEAST_CELLS = 4
WIDE_CONVOLUTIONS = r"/pyramid/(down(4|8|16|32)|mix|up|tokens/)"


@dataclass(frozen=True)
class Discovery:
    instances: list[Instance]  # they share no pixel, and come best first
    people: Array  # the probability of a person, a hand or an arm, on a grid of about 128x96 over the whole image


class OpenWorldDiscoverer:
    def __init__(self, settings: NetworkSettings, sharpen: bool = True) -> None:
        weights = Path(settings.discovery_weights).expanduser() if settings.discovery_weights else WEIGHTS
        if not weights.is_file():
            raise ModelError(f"discovery_weights: there is no file {weights}")
        builder, files = "egomem_ros.networks.discovery_network:DiscoveryNetwork", (str(weights), str(PEOPLE_WEIGHTS))
        shapes = (1, 3, HEIGHT, WIDTH), (1, 1, HEIGHT // 2, WIDTH // 2)
        self._network = Network(Recipe(builder, files, shapes, (2, 3), AFTER_FIRST_LAYER, WIDE_CONVOLUTIONS), settings)
        self._outliner = Outliner(settings) if sharpen else None
        self._threshold = settings.discovery_threshold

    def look(self, colour: Array, depth: Array | None = None, area: int | None = None) -> Discovery:
        """The network was trained on any lens, so it needs none. It gets `area` pixels of the image."""
        area = area or (AREA_WITHOUT_DEPTH if depth is None else WIDTH * HEIGHT)
        scores, logits, people = (output[0] for output in self._network(*_inputs(colour, depth, area)))
        instances = separate(scores, logits, colour.shape[:2], self._threshold)
        if self._outliner:
            instances = self._outliner.sharpen(colour, instances, colour.shape[1] / logits.shape[2])
        return Discovery(instances, people)

    def discover(self, colour: Array, depth: Array | None = None, area: int | None = None) -> list[Instance]:
        return self.look(colour, depth, area).instances


def colour_input(colour: Array, area: int) -> Array:
    """Returns a batch of one image of about that area, whose sides divide by 32."""
    aspect = np.clip(colour.shape[1] / colour.shape[0], 1 / 4, 4)
    width, height = (32 * round(np.sqrt(area * ratio) / 32) for ratio in (aspect, 1 / aspect))
    # Area averaging is slow, and needed only where plain sampling would skip pixels.
    method = cv2.INTER_AREA if colour.shape[1] > 1.5 * width else cv2.INTER_LINEAR
    planes = cv2.resize(colour, (width, height), interpolation=method).transpose(2, 0, 1)
    return np.ascontiguousarray(planes[None], np.float32)


def _inputs(colour: Array, depth: Array | None, area: int) -> tuple[Array, Array]:
    planes = colour_input(colour, area)
    height, width = planes.shape[2:]
    metres = np.zeros((height // 2, width // 2), np.float32)
    if depth is not None:
        metres[:] = cv2.resize(depth, metres.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        # Depth registered from a coarser sensor has a lattice of one-pixel holes.
        np.copyto(metres, cv2.morphologyEx(metres, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)), where=metres == 0)
    return planes, metres[None, None]


def separate(scores: Array, logits: Array, shape: tuple[int, ...], threshold: float) -> list[Instance]:
    """Gives each pixel of an image of `shape` to the best mask that claims it."""
    taken_cells, taken_pixels = np.zeros(logits.shape[1:], bool), np.zeros(shape, bool)
    instances = []
    for seed in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= threshold)]:
        cells = logits[seed] > 0
        area = np.count_nonzero(cells)
        if area < LEAST_CELLS or np.count_nonzero(cells & taken_cells) > MOST_COVERED * area:
            continue
        cells = _main_pieces(cells & ~taken_cells)
        taken_cells |= cells
        if instance := _enlarged(logits[seed], cells, taken_pixels, float(scores[seed])):
            instances.append(instance)
    return instances


def _main_pieces(cells: Array) -> Array:
    """An object can be seen in pieces, but a stray speck would stretch its box."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(cells.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    kept: Array = np.append(False, areas >= LEAST_PIECE * areas.max())[np.asarray(pieces)]
    return kept


def _enlarged(logits: Array, cells: Array, taken: Array, score: float) -> Instance | None:
    """Draws the mask at the image's size, in and beside `cells`, and marks its pixels as taken."""
    near = cv2.dilate(cells.view(np.uint8), np.ones((3, 3), np.uint8))
    x, y, width, height = cv2.boundingRect(near)
    scale = np.divide(taken.shape, logits.shape)[::-1]
    low, high = np.floor(scale * (x, y)).astype(int), np.ceil(scale * (x + width, y + height)).astype(int)
    window = taken[low[1] : high[1], low[0] : high[0]]
    warp = np.c_[np.diag(scale), (scale - 1) / 2 - low]
    field = np.where(near, logits, -10).astype(np.float32)
    mask = cv2.warpAffine(field, warp, window.shape[::-1], borderMode=cv2.BORDER_REPLICATE) > 0
    return claimed(mask, low, taken, score)
