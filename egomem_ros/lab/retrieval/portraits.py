"""Simulated things, each pictured from several sides: as a passing camera's views, and as a user's photos."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.sim import things
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.chance import Rng, log_uniform, pick, ripple
from egomem_ros.lab.sim.noise import Exposure, expose
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.stills import close_up, rendered
from egomem_ros.perception.descriptors import fit

SIDE = 256
BATCH = 24  # things for each compiled model


@dataclass(frozen=True)
class Portrait:
    thing: int
    name: str  # of the scan or the generated shape
    colour: Array
    mask: Array


def portraits(assets: Assets, seed: int, count: int, sides: int) -> Iterator[Portrait]:
    """Pictures every scan once, and then altered scans and generated shapes, up to `count` things."""
    for start in range(0, count, BATCH):
        p = Palette(assets, np.random.default_rng([seed, start]))
        models = [
            things.scanned(assets.scans[n])
            if n < len(assets.scans)
            else things.altered(things.scanned(pick(p.rng, assets.scans)), p, 0.25)
            if p.rng.random() < 0.3
            else things.generated(p)
            for n in range(start, min(start + BATCH, count))
        ]
        shots = [close_up(model, p, SIDE, SIDE, p.rng.random() ** 3) for model in models for _ in range(sides)]
        for n, still in enumerate(rendered(shots)):
            if (mask := still.instances == 1).sum() >= 200:
                yield Portrait(start + n // sides, models[n // sides].name, still.colour, mask)


def as_view(portrait: Portrait, rng: Rng) -> tuple[Array, Array, bool]:
    """Returns a small, blurred crop with a rough mask, as perception cuts them, and whether it is whole."""
    side = log_uniform(rng, 24, 130)
    colour, mask = _framed(portrait, 0.15, side * 1.3)
    smear = rng.normal(0, pick(rng, [0, 1, 2, 3]), 2)
    shade = np.exp(np.random.default_rng(portrait.thing).normal(-0.15, 0.25))  # of its place, in all its views
    colour = _exposed(cv2.convertScaleAbs(colour, alpha=shade), smear, rng)
    soft = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1.2)
    rough = soft + 0.15 * ripple(rng, soft.shape, 6) * (soft > 0.02) > rng.uniform(0.25, 0.6)
    whole = rng.random() > 0.2
    if not whole:
        rows, columns = np.indices(mask.shape)
        angle = rng.uniform(0, 2 * np.pi)
        along = rows * np.sin(angle) + columns * np.cos(angle)
        rough &= along <= np.quantile(along[mask], rng.uniform(0.3, 0.85))
    rough = rough if rough.sum() > mask.sum() / 4 else mask
    x, y, width, height = cv2.boundingRect(rough.astype(np.uint8))
    box = np.s_[y : y + height, x : x + width]
    return colour[box], rough[box], whole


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
