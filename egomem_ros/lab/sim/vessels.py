"""Generated things that hold something, at their real sizes."""

import numpy as np

from egomem_ros.lab.sim.chance import log_uniform, pick
from egomem_ros.lab.sim.meshes import arc, cylinder, lathe, pebble
from egomem_ros.lab.sim.models import ORIGIN, QUARTER, Model, Paint, pose_of
from egomem_ros.lab.sim.palette import Palette


def _vessel(p: Palette, size: tuple[float, float, float], foot: float, paint: Paint, roundness: float = 1) -> Model:
    """An open container, whose base is `foot` times as wide as its rim."""
    heights = np.linspace(0, 1, 6) ** 1.5
    radii = (foot + (1 - foot) * heights ** p.rng.uniform(0.4, 1)) / 2
    outside = [(0, 0), (radii[0], 0), *zip(radii, heights)]
    inside = [(0.5, 1), *zip(radii[::-1] - 0.025, np.maximum(heights[::-1], 0.05)), (0, 0.05)]
    model = Model(upright=0.95).add(lathe(outside, roundness), size, ORIGIN, paint)
    return model.add(lathe(inside, roundness), size, ORIGIN, paint if p.rng.random() < 0.6 else p.pale())


def mug(p: Palette) -> Model:
    width, height = p.rng.uniform(0.065, 0.1), p.rng.uniform(0.07, 0.14)
    paint = p.glass() if p.rng.random() < 0.12 else p.finish()
    model = _vessel(p, (width, width, height), p.rng.uniform(0.65, 1), paint)
    if p.rng.random() < 0.7:
        model.add(arc(0.6, 0.17), (height * 0.6, 0.07, 0.06), (width * 0.48, 0, height / 2), paint, 0, QUARTER)
    return model


def bowl(p: Palette) -> Model:
    width = p.rng.uniform(0.12, 0.28)
    return _vessel(p, (width, width, log_uniform(p.rng, 0.015, 0.1)), p.rng.uniform(0.35, 0.7), p.finish())


def pan(p: Palette) -> Model:
    width, height = p.rng.uniform(0.15, 0.27), p.rng.uniform(0.04, 0.14)
    model = _vessel(p, (width, width, height), 0.9, pick(p.rng, [p.metal, p.dark, p.plain])())
    return model.limb((width / 2, 0, height * 0.85), (width / 2 + 0.15, 0, height * 1.1), 0.025, p.dark())


def basket(p: Palette) -> Model:
    width, depth, height = p.rng.uniform((0.18, 0.15, 0.05), (0.4, 0.3, 0.28))
    paint = pick(p.rng, [p.tiles, p.plain, p.pattern, p.material])()
    model = _vessel(p, (width, depth, height), p.rng.uniform(0.75, 1), paint, pick(p.rng, [0.2, 0.4, 1]))
    return model.add(arc(0.5, 0.05), (width, 0.3, 0.25), (0, 0, height), paint) if p.rng.random() < 0.3 else model


def crate(p: Palette) -> Model:
    width, depth, height = p.rng.uniform((0.22, 0.18, 0.1), (0.42, 0.3, 0.25))
    paint, slats = p.surface(), int(p.rng.integers(1, 5))
    model = Model().box((width, depth, 0.01), (0, 0, 0.005), paint)
    for side in (-0.5, 0.5):
        model.box((0.01, depth, height), (side * width, 0, height / 2), paint)
        for z in (np.arange(slats) + 0.5) * height / slats:
            model.box((width, 0.01, height / (slats * 1.5 - 0.5)), (0, side * depth, z), paint)
    return model


def bottle(p: Palette) -> Model:
    width, height = p.rng.uniform((0.04, 0.1), (0.095, 0.31))
    shoulder, neck, roundness = p.rng.uniform(0.5, 0.85), p.rng.uniform(0.13, 0.35), pick(p.rng, [1, 1, 0.5])
    size = width, width * (1 if roundness == 1 else 0.6), height
    profile = [(0, 0), (0.45, 0), (0.5, 0.03), (0.5, shoulder), (0.42, shoulder + 0.05), (neck, shoulder + 0.12)]
    paint = p.glass() if p.rng.random() < 0.3 else p.plain()
    model = Model(upright=0.85).add(lathe([*profile, (neck, 0.98), (0, 0.98)], roundness), size, ORIGIN, paint)
    if p.rng.random() < 0.75:
        model.add(lathe([(0.51, shoulder * 0.25), (0.51, shoulder * 0.9)], roundness), size, ORIGIN, p.cover())
    return model.rod((0, 0, height * 0.93), (0, 0, height * 1.02), width * neck * 2.3, p.plain())


def canister(p: Palette) -> Model:
    width, height = log_uniform(p.rng, 0.04, 0.16), log_uniform(p.rng, 0.04, 0.24)
    model = Model(upright=0.85).add(lathe([(0.5, 0), (0.5, 1)]), (width, width, height), ORIGIN, p.finish())
    lid, thickness = pick(p.rng, [p.metal, p.plain])(), p.rng.uniform(0.003, 0.025)
    model.add(cylinder(1.0, 24), (width, width, 0.003), (0, 0, 0.001), lid)
    return model.add(cylinder(1.0, 24), (width * 1.03, width * 1.03, thickness), (0, 0, height), lid)


def vase(p: Palette) -> Model:
    """Or a kettle, a jug or a figurine."""
    width, height, paint = p.rng.uniform(0.07, 0.19), p.rng.uniform(0.1, 0.28), p.finish()
    heights = np.linspace(0, 1, 12)
    radii = 0.36 + 0.14 * np.sin(heights * p.rng.uniform(3, 9) + p.rng.uniform(-1, 1.5))
    body = lathe([(0, 0), *zip(radii, heights), (0, 0.97)])
    model = Model(upright=0.95).add(body, (width, width, height), ORIGIN, paint)
    if p.rng.random() < 0.5:
        model.add(arc(0.7, 0.13), (height * 0.6, 0.12, 0.1), (width * 0.35, 0, height * 0.55), p.plain(), 0, QUARTER)
        model.limb((0, 0, height * 0.4), (-width * 0.65, 0, height * 0.85), 0.025, paint)
    return model


def plant(p: Palette) -> Model:
    width = p.rng.uniform(0.08, 0.16)
    model = _vessel(p, (width, width, width), 0.7, p.finish())
    green = Paint(p.rng.uniform(0.5, 1.4) * np.array([0.2, 0.42, 0.15]))
    for yaw, pitch, length in p.rng.uniform((0, 0, 0.08), (7, 1.1, 0.2), (14, 3)):
        at = pose_of((0, 0, width * 0.8), yaw, pitch) @ [0, 0, length / 2, 1]
        model.add(pebble(), (0.006, length / 4, length), at[:3], green, yaw, pitch)
    return model
