"""Simulated things, each pictured from several sides: as a passing camera's views, and as a user's photos."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.sim import things
from egomem_ros.lab.sim.assets import Assets, is_held_out
from egomem_ros.lab.sim.chance import Rng, log_uniform, pick, ripple
from egomem_ros.lab.sim.models import Model
from egomem_ros.lab.sim.noise import Exposure, expose
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.stills import close_up, rendered
from egomem_ros.networks.crops import fit
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.retrieval.isolation import Isolator, cut
from egomem_ros.retrieval.photo_search import relit
from egomem_ros.sensors.images import read_photo

SIDE, LESSON_SIDE = 256, 112
BATCH = 24  # things for each compiled model
HELD_OUT_SHAPES = "packet", "keys", "cable", "charger", "headphones"
_SHAPE_NAMES = {shape.__name__ for shape in things.SHAPES}


@dataclass(frozen=True)
class Portrait:
    thing: int
    name: str  # of the scan or the generated shape
    colour: Array
    mask: Array


def portraits(assets: Assets, seed: int, count: int, sides: int, lesson: bool = False) -> Iterator[Portrait]:
    """Pictures every scan once, and then altered scans and generated shapes, up to `count` things.

    For a `lesson` of the fingerprint network the pictures are small, and held-out kinds are left out.
    """
    side = LESSON_SIDE if lesson else SIDE
    for start in range(0, count, BATCH):
        p = Palette(assets, np.random.default_rng([seed, start, lesson]))
        models = {n: _thing(n, p) for n in range(start, min(start + BATCH, count))}
        models = {n: model for n, model in models.items() if not (lesson and is_held_out_kind(model.name))}
        subjects = [(n, model) for n, model in models.items() for _ in range(sides)]
        shots = [close_up(model, p, side, side, p.rng.random() ** 3) for _, model in subjects]
        for still, (n, model) in zip(rendered(shots) if shots else (), subjects):
            if (mask := still.instances == 1).mean() >= 0.003:
                yield Portrait(n, model.name, still.colour, mask)


def real_portraits(photos: Iterable[Path]) -> Iterator[Portrait]:
    """Yields up to two things from each photo, as the discoverer outlines them."""
    isolator = Isolator(PerceptionSettings())
    for path in photos:
        picture, regions = isolator.look(read_photo(path.read_bytes()))
        clear = [each for each in regions if each.score > 0.4 and each.mask.sum() > 900 and not each.is_backdrop]
        for region in clear[:2]:
            yield Portrait(-1, "real", *_framed(Portrait(-1, "real", picture, region.mask), 0.2, LESSON_SIDE))


def is_held_out_kind(name: str) -> bool:
    kind = name.removesuffix(" (altered)")
    return kind in HELD_OUT_SHAPES if kind in _SHAPE_NAMES else is_held_out(kind)


def _thing(number: int, p: Palette) -> Model:
    scans = p.assets.scans
    if number < len(scans):
        return things.scanned(scans[number])
    return things.altered(things.scanned(pick(p.rng, scans)), p, 0.25) if p.rng.random() < 0.35 else things.generated(p)


def as_view(portrait: Portrait, rng: Rng, light: Array, largest: int = 130) -> tuple[Array, Array, bool]:
    """Returns a small, blurred crop with a rough mask, as perception cuts them, and whether it is whole."""
    side = log_uniform(rng, 22, largest)
    colour, mask = _framed(portrait, 0.15, side * 1.3)
    smear = rng.normal(0, pick(rng, [0, 1, 2, 4]), 2)
    colour = _exposed(relit(colour, light), smear, rng)
    soft = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1.2)
    rough = soft + 0.15 * ripple(rng, soft.shape, 6) * (soft > 0.02) > rng.uniform(0.12, 0.6)
    whole = rng.random() > 0.2
    if not whole:
        rows, columns = np.indices(mask.shape)
        angle = rng.uniform(0, 2 * np.pi)
        along = rows * np.sin(angle) + columns * np.cos(angle)
        rough &= along <= np.quantile(along[mask], rng.uniform(0.3, 0.85))
    rough = rough if rough.sum() > mask.sum() / 4 else mask
    return *cut(colour, rough), whole


def as_cutout(portrait: Portrait, rng: Rng, light: Array) -> tuple[Array, Array]:
    """Returns a sharp crop with a good mask, as the subject of a query is cut out."""
    colour, mask = _framed(portrait, 0.1, None)
    soft = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1.2)
    rough = soft > rng.uniform(0.3, 0.6)
    if rng.random() < 0.15:  # a picture on the thing can be taken for another thing, and left out
        rough &= ripple(rng, soft.shape, 14) < 1.1
    return cut(_exposed(relit(colour, light), np.zeros(2), rng), rough if rough.sum() > mask.sum() / 2 else mask)


def any_light(rng: Rng) -> Array:
    """Returns the gain of each channel in some place: shaded or bright, and warm or cool."""
    gains: Array = np.exp(rng.normal(-0.05, 0.12, 1) + rng.normal(0, 0.06) * np.array([0.35, 0, -1]))
    return gains


def as_photo(portrait: Portrait, rng: Rng) -> Array:
    """Returns mostly a loose, sharp photo, and sometimes a tight crop of a video frame."""
    if rng.random() < 0.25:
        colour, _ = _framed(portrait, rng.uniform(0, 0.08), log_uniform(rng, 50, 200))
        return _exposed(colour, rng.normal(0, 2, 2), rng)
    colour, _ = _framed(portrait, log_uniform(rng, 0.03, 0.5), None)
    return _exposed(colour, np.zeros(2), rng)


def _framed(portrait: Portrait, margin: float, side: float | None) -> tuple[Array, Array]:
    x, y, width, height = cv2.boundingRect(portrait.mask.astype(np.uint8))
    rim = int(max(width, height) * margin)
    box = np.s_[max(y - rim, 0) : y + height + rim, max(x - rim, 0) : x + width + rim]
    gain = (115 / max(portrait.colour[::4, ::4].mean(), 20)) ** 0.5  # the camera's automatic exposure
    colour, mask = cv2.convertScaleAbs(portrait.colour[box], alpha=gain), portrait.mask[box]
    if side is None:
        return colour, mask
    coverage = fit(mask.astype(np.float32), round(side))
    return fit(colour, round(side)), coverage >= min(0.5, coverage.max())


def _exposed(colour: Array, smear: Array, rng: Rng) -> Array:
    gain = np.exp(rng.normal(0, 0.13) + rng.normal(0, 0.03, 3))
    return expose(
        colour, Exposure(smear, gain, rng.uniform(0.5, 1), log_uniform(rng, 0.85, 1.18), rng.uniform(1, 4)), rng
    )
