"""Things that a person could pick up: scans, and shapes generated at their real sizes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from egomem_ros.lab.sim.assets import read_scan
from egomem_ros.lab.sim.chance import log_uniform, pick, weighted
from egomem_ros.lab.sim.meshes import arc, cube, cylinder, lathe, lump, pebble, sheet, tube
from egomem_ros.lab.sim.models import Model, Paint, Part, pose_of
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.pictures import recoloured

ORIGIN, QUARTER = (0.0, 0.0, 0.0), np.pi / 2


def scanned(path: Path) -> Model:
    mesh, texture = read_scan(path)
    return Model(path.stem, upright=0.7).add(mesh, (1, 1, 1), ORIGIN, Paint(texture=texture))


def altered(model: Model, p: Palette, stretch: float = 0.2) -> Model:
    """Returns the same shape in other colours and proportions."""
    other = Model(f"{model.name} (altered)", upright=model.upright)
    scale = np.diag([*np.exp(p.rng.normal(0, stretch) + p.rng.normal(0, stretch / 2, 3)), 1])
    paints = {}
    for part in model.parts:
        if part.paint not in paints:
            texture = part.paint.texture
            paints[part.paint] = p.plain() if texture is None else Paint(texture=recoloured(texture, p.rng))
        other.parts.append(Part(part.mesh, scale @ part.matrix, paints[part.paint]))
    return other


def look_alike(model: Model, p: Palette) -> Model:
    """Returns the same thing in another colour, or in another size."""
    if p.rng.random() < 0.6:
        return altered(model, p, 0.03)
    scale = pick(p.rng, [0.75, 0.85, 1.18, 1.3])
    return Model(f"{model.name} (resized)", upright=model.upright).include(model, np.diag([scale, scale, scale, 1]))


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
    model = Model(upright=0.95).add(
        lathe([(0, 0), *zip(radii, heights), (0, 0.97)]), (width, width, height), ORIGIN, paint
    )
    if p.rng.random() < 0.5:
        model.add(arc(0.7, 0.13), (height * 0.6, 0.12, 0.1), (width * 0.35, 0, height * 0.55), p.plain(), 0, QUARTER)
        model.limb((0, 0, height * 0.4), (-width * 0.65, 0, height * 0.85), 0.025, paint)
    return model


def plant(p: Palette) -> Model:
    width = p.rng.uniform(0.08, 0.16)
    model, green = (
        _vessel(p, (width, width, width), 0.7, p.finish()),
        Paint(p.rng.uniform(0.5, 1.4) * np.array([0.2, 0.42, 0.15])),
    )
    for yaw, pitch, length in p.rng.uniform((0, 0, 0.08), (7, 1.1, 0.2), (14, 3)):
        at = pose_of((0, 0, width * 0.8), yaw, pitch) @ [0, 0, length / 2, 1]
        model.add(pebble(), (0.006, length / 4, length), at[:3], green, yaw, pitch)
    return model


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
    width, length = pick(
        p.rng, [(0.21, 0.297), (0.21, 0.297), (0.22, 0.11), (0.16, 0.115), (0.148, 0.21), (0.085, 0.055)]
    )
    return Model().add(sheet(p.rng, 3), (width, length, log_uniform(p.rng, 0.001, 0.012)), (0, 0, 0.001), p.letter())


def cloth(p: Palette) -> Model:
    size = p.rng.uniform((0.15, 0.12, 0.015), (0.38, 0.3, 0.08))
    return Model().add(
        lump(p.rng, p.rng.uniform(0.3, 0.9), p.rng.uniform(0.1, 0.5)), size, (0, 0, size[2] / 2), p.cloth()
    )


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


SHAPES: dict[Callable[[Palette], Model], float] = {
    **{plush: 0.8, notebook: 0.7},
    **{mug: 3, bowl: 2, pan: 0.6, basket: 1, crate: 0.5, bottle: 3, canister: 2.5, vase: 1.2, plant: 0.6, carton: 4},
    **{book: 3, magazine: 3, letter: 2.5, cloth: 1.2, packet: 1.5, bag: 1.5, remote: 1, phone: 1.3, keyboard: 0.6},
    **{
        laptop: 0.7,
        keys: 1,
        cable: 1,
        charger: 0.7,
        tool: 1.8,
        scissors: 0.4,
        glasses: 0.5,
        headphones: 0.5,
        gadget: 3,
    },
}


def generated(p: Palette) -> Model:
    shape = weighted(p.rng, SHAPES)
    model = shape(p)
    model.name = shape.__name__
    return model


def any_thing(p: Palette, scan_share: float) -> Model:
    if p.rng.random() >= scan_share:
        return generated(p)
    model = scanned(pick(p.rng, p.assets.scans))
    return altered(model, p, 0.25) if p.rng.random() < 0.55 else model
