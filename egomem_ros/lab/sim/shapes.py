"""Generated prints, soft things, devices and tools, at their real sizes."""

import numpy as np

from egomem_ros.lab.sim.chance import log_uniform, pick
from egomem_ros.lab.sim.meshes import arc, cube, cylinder, lump, pebble, sheet, tube
from egomem_ros.lab.sim.models import ORIGIN, QUARTER, Model, Paint, pose_of
from egomem_ros.lab.sim.palette import Palette


def carton(p: Palette) -> Model:
    size = [log_uniform(p.rng, *span) for span in ((0.05, 0.32), (0.04, 0.24), (0.02, 0.16))]
    cardboard = Paint(p.rng.uniform(0.7, 1.1) * np.array([0.7, 0.53, 0.36]), p.grain().texture)
    model = Model(upright=0.5).box(size, (0, 0, size[2] / 2), cardboard if p.rng.random() < 0.2 else p.cover())
    if p.rng.random() < 0.3:  # a lid, or a strip of tape
        model.box((size[0] * 1.02, size[1] * pick(p.rng, [0.25, 1.02]), size[2] / 4), (0, 0, size[2] * 0.89), p.plain())
    return model


def book(p: Palette) -> Model:
    width, thickness = p.rng.uniform(0.11, 0.22), log_uniform(p.rng, 0.008, 0.05)
    length, paint = width * p.rng.uniform(1.25, 1.55), p.cover() if p.rng.random() < 0.8 else p.grain(0.7)
    model = Model().box((width - 0.004, length - 0.006, thickness - 0.002), (0, 0, thickness / 2), p.pale())
    model.box((0.003, length, thickness), (-width / 2, 0, thickness / 2), paint)
    return model.box((width, length, 0.002), (0, 0, 0.001), paint).box((width, length, 0.002), (0, 0, thickness), paint)


def magazine(p: Palette) -> Model:
    width, thickness = p.rng.uniform(0.13, 0.23), p.rng.uniform(0.002, 0.008)
    return Model().box((width, width * p.rng.uniform(1.2, 1.45), thickness), (0, 0, thickness / 2), p.cover())


def letter(p: Palette) -> Model:
    formats = [(0.21, 0.297), (0.21, 0.297), (0.22, 0.11), (0.16, 0.115), (0.148, 0.21), (0.085, 0.055)]
    width, length = pick(p.rng, formats)
    return Model().add(sheet(p.rng, 3), (width, length, log_uniform(p.rng, 0.001, 0.012)), (0, 0, 0.001), p.letter())


def cloth(p: Palette) -> Model:
    size = p.rng.uniform((0.15, 0.12, 0.015), (0.38, 0.3, 0.08))
    mesh = lump(p.rng, p.rng.uniform(0.3, 0.9), p.rng.uniform(0.1, 0.5))
    return Model().add(mesh, size, (0, 0, size[2] / 2), p.cloth())


def plush(p: Palette) -> Model:
    size, fur = p.rng.uniform(0.06, 0.17), p.grain(0.5)
    model, patch = Model(upright=0.6), pick(p.rng, [fur, p.cloth()])
    model.add(pebble(), (size, size * 0.85, size * 1.15), (0, 0, size * 0.55), patch)
    model.add(pebble(), (size * 0.85,) * 3, (0, size * 0.1, size * 1.35), fur)
    for side in size * np.array([(1, 1, 1), (-1, 1, 1)]):
        model.add(pebble(), size * np.array([0.3, 0.15, 0.4]), side * (0.33, 0.05, 1.7), fur)
        model.add(pebble(), (size * 0.1,) * 3, side * (0.15, 0.47, 1.45), Paint((0.05, 0.05, 0.05)))
        model.limb(side * (0.2, 0.1, 0.2), side * (0.45, 0.7, 0.17), size * 0.35, fur)
        model.limb(side * (0.35, 0, 0.9), side * (0.7, 0.3, p.rng.uniform(0.5, 1)), size * 0.28, fur)
    return model


def notebook(p: Palette) -> Model:
    """Lies open."""
    width, page = p.rng.uniform(0.11, 0.2), pick(p.rng, [p.letter, p.cover])
    model = Model().box((2.05 * width, 1.45 * width, 0.003), (0, 0, 0.002), p.plain())
    for side in (-1, 1):
        model.box((width, 1.4 * width, 0.006), (side * width / 2, 0, 0.008), page(), 0, -side * 0.04)
    return model


def packet(p: Palette) -> Model:
    size = p.rng.uniform((0.06, 0.05, 0.02), (0.2, 0.14, 0.08))
    return Model(upright=0.7).add(lump(p.rng, 0.5, 0.22), size, (0, 0, size[2] / 2), p.cover())


def bag(p: Palette) -> Model:
    """A handbag or a backpack."""
    width, depth, height = size = p.rng.uniform((0.2, 0.1, 0.16), (0.38, 0.22, 0.46))
    paint = p.dark() if p.rng.random() < 0.3 else p.cloth()
    trim = pick(p.rng, [paint, p.dark(), p.plain()])
    model = Model(upright=0.6).add(lump(p.rng, p.rng.uniform(0.35, 0.8), 0.15), size, (0, 0, height / 2), paint)
    model.add(pebble(0.5), size * [0.7, 0.5, 0.5], (0, depth * 0.4, height * 0.35), pick(p.rng, [paint, trim]))
    for side in (-1, 1):
        model.add(arc(0.6, 0.08), (width / 2, 0.2, 0.2), (0, side * depth / 5, height * 0.88), trim, 0, 0, -side * 0.3)
    return model


def _slab(size: tuple[float, float, float], body: Paint, face: Paint) -> Model:
    model = Model().add(cylinder(0.2, 24), size, (0, 0, size[2] / 2), body)
    return model.box((size[0] * 0.88, size[1] * 0.88, 0.001), (0, 0, size[2]), face)


def remote(p: Palette) -> Model:
    return _slab((p.rng.uniform(0.04, 0.07), p.rng.uniform(0.12, 0.22), 0.018), p.plain(0.1), p.keys(3, 9))


def phone(p: Palette) -> Model:
    """Or a tablet."""
    width = pick(p.rng, [0.068, 0.072, 0.078, 0.17])
    return _slab((width, min(width * 2.05, 0.25), 0.009), p.plain(0.3), p.screen())


def keyboard(p: Palette) -> Model:
    return _slab((p.rng.uniform(0.29, 0.45), p.rng.uniform(0.12, 0.16), 0.018), p.plain(0.05), p.keys(16, 5))


def laptop(p: Palette) -> Model:
    width, body = p.rng.uniform(0.28, 0.36), p.plain(0.1)
    depth = width * 0.68
    model = Model().box((width, depth, 0.014), (0, 0, 0.007), body)
    model.box((width * 0.9, depth * 0.5, 0.001), (0, depth * 0.15, 0.0145), p.keys(16, 5))
    lid = Model().box((width, depth, 0.006), (0, -depth / 2, 0.003), body)
    lid.box((width * 0.93, depth * 0.88, 0.001), (0, -depth / 2, 0), p.screen())
    return model.include(lid, pose_of((0, depth / 2, 0.016), roll=-pick(p.rng, [0, 1.7, 2.0])))


def keys(p: Palette) -> Model:
    model = Model().add(arc(1.0, 0.08), (0.028,) * 3, (0, 0, 0.003), p.metal(), 0, 0, QUARTER)
    for n, yaw in enumerate(p.rng.normal(0, 0.9, p.rng.integers(2, 6))):
        metal = p.metal()
        head = (0.05, 0.03, 0.01) if n == 0 else (0.025, 0.024, 0.003)
        key = Model().add(cylinder(0.7), head, (0.01 + head[0] / 2, 0, 0), p.plain() if n == 0 else metal)
        model.include(key.box((0.04, 0.008, 0.002), (0.05, 0, 0), metal), pose_of((0, 0, 0.004 + 0.002 * n), yaw))
    return model


def cable(p: Palette) -> Model:
    """A loose coil, half the time with its charger."""
    angles = np.linspace(0, p.rng.uniform(8, 24), 70)
    radii = p.rng.uniform(0.03, 0.08) * (1 + 0.25 * np.sin(angles * p.rng.uniform(0.3, 1.6)))
    path = np.c_[radii * np.cos(angles) * p.rng.uniform(1, 1.8), radii * np.sin(angles), 0.004 + angles * 0.0005]
    paint = p.plain(0.15)
    model = Model().add(tube(path, p.rng.uniform(0.002, 0.004), 5), (1, 1, 1), ORIGIN, paint)
    model.limb(path[-1], path[-1] + (0.02, 0.005, 0), 0.011, paint)
    if p.rng.random() < 0.5:
        model.add(pebble(0.25), (p.rng.uniform(0.04, 0.1), 0.045, 0.028), path[0] + (0.02, 0, 0.01), paint)
    return model


def charger(p: Palette) -> Model:
    size = p.rng.uniform((0.035, 0.03, 0.02), (0.08, 0.055, 0.035))
    model, metal = Model(upright=0.7).add(pebble(0.25), size, (0, 0, size[2] / 2), p.plain(0.1)), p.metal()
    for y in (-0.009, 0.009):
        model.rod((0, y, size[2] / 2), (size[0] / 2 + 0.018, y, size[2] / 2), 0.004, metal)
    return model


def tool(p: Palette) -> Model:
    """A pen, screwdriver, hammer, spoon or knife."""
    length, width, metal = p.rng.uniform(0.13, 0.3), log_uniform(p.rng, 0.009, 0.032), p.metal()
    z = width / 2
    model = Model().limb((-length / 2, 0, z), (length * p.rng.uniform(-0.1, 0.4), 0, z), width, p.plain(0.7))
    model.rod((-length / 4, 0, z), (length / 2, 0, z), width / 3, metal)
    heads = [(pebble(), (0.06, 0.04, 0.008)), (cube(), (0.025, 0.09, 0.022)), (pebble(0.6), (length / 2, 0.025, 0.003))]
    if p.rng.random() < 0.6:
        mesh, size = pick(p.rng, heads)
        model.add(mesh, size, (length / 2 - size[0] / 3, 0, z), metal)
    return model


def scissors(p: Palette) -> Model:
    model, grip, metal = Model(), p.plain(), p.metal()
    for side in (-1, 1):
        half = Model().add(pebble(0.7), (0.14, 0.013, 0.004), (0.03, 0, 0), metal)
        half.add(arc(1.0, 0.22), (0.05, 0.04, 0.03), (-0.06, side * -0.008, 0), grip, 0, 0, QUARTER)
        model.include(half, pose_of((0, 0, 0.005), side * p.rng.uniform(0.1, 0.35)))
    return model


def glasses(p: Palette) -> Model:
    model, frame, lens = Model(), p.plain(0.25), pick(p.rng, [p.dark, p.glass])()
    for side in (-1, 1):
        model.add(arc(1.0, 0.12), (0.06, 0.05, 0.042), (side * 0.033, 0, 0.022), frame)
        model.add(pebble(), (0.056, 0.003, 0.04), (side * 0.033, 0, 0.022), lens)
        model.rod((side * 0.065, 0, 0.035), (side * p.rng.uniform(-0.03, 0.065), 0.11, 0.004), 0.006, frame)
    return model


def headphones(p: Palette) -> Model:
    paint = p.plain(0.25)
    model = Model().add(arc(0.6, 0.08), (0.16, 0.3, 0.19), (0, 0, 0.035), paint, 0, 0, QUARTER)
    for side in (-1, 1):
        model.add(pebble(0.7), (0.04, 0.09, 0.075), (side * 0.06, 0.04, 0.037), paint, side * 0.3)
    return model


def gadget(p: Palette) -> Model:
    """A few joined lumps in one or two colours: a mouse, a wallet, a game controller, a fruit or a toy."""
    size = log_uniform(p.rng, 0.05, 0.2) * p.rng.uniform((0.8, 0.5, 0.2), (1.1, 0.9, 0.8))
    paints, roundness = [p.finish(), p.plain()], pick(p.rng, [0.25, 0.5, 0.7, 1.0])
    model = Model(upright=0.7).add(pebble(roundness), size, (0, 0, size[2] / 2), paints[0])
    for _ in range(p.rng.integers(4)):
        at, bump = p.rng.uniform((0.1, -0.45, 0.3), (0.45, 0.45, 0.95)) * size, size * p.rng.uniform(0.15, 0.7, 3)
        paint = pick(p.rng, paints)
        model.add(pebble(roundness), bump, at, paint).add(pebble(roundness), bump, at * [-1, 1, 1], paint)
    return model
