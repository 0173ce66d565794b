"""Generated things of which a home has several that look alike: packaged drinks, fruit, cutlery and stationery."""

import numpy as np

from egomem_ros.lab.sim.chance import log_uniform, pick
from egomem_ros.lab.sim.meshes import Mesh, arc, cube, cylinder, lathe, pebble
from egomem_ros.lab.sim.models import ORIGIN, QUARTER, Model, Paint, pose_of
from egomem_ros.lab.sim.palette import Palette

PEELS = (0.95, 0.8, 0.1), (0.95, 0.5, 0.08), (0.55, 0.68, 0.15), (0.72, 0.12, 0.1), (0.68, 0.6, 0.2), (0.4, 0.12, 0.2)


def can(p: Palette) -> Model:
    """A drink, a tin of food or a tube of crisps."""
    width = p.rng.uniform(0.052, 0.085)
    height, neck = width * pick(p.rng, [1.75, 1.75, log_uniform(p.rng, 0.5, 3.2)]), pick(p.rng, [0.42, 0.42, 0.5])
    size, lid = (width, width, height), p.metal() if p.rng.random() < 0.8 else p.plain()
    wall = lathe([(neck, 0.02), (0.5, 0.07), (0.5, 0.5), (0.5, 0.9), (neck, 0.98)])
    model = Model(upright=0.75).add(wall, size, ORIGIN, p.packaging())
    for z in (0.015, 0.985):
        model.add(cylinder(1.0, 24), (2.05 * neck * width, 2.05 * neck * width, 0.03 * height), (0, 0, z * height), lid)
    if neck < 0.5:
        model.add(pebble(), (width / 3, width / 4, 0.002), (width / 6, 0, height), pick(p.rng, [lid, p.dark()]))
    return model


def package(p: Palette) -> Model:
    """A box or a drink carton, with another print on each side."""
    width, depth, height = p.rng.uniform((0.05, 0.035, 0.08), (0.13, 0.09, 0.25))
    paint = p.packaging()
    assert paint.texture is not None
    faces = [Paint(texture=face.copy(), gloss=paint.gloss) for face in np.split(paint.texture, 4, axis=1)]
    top = pick(p.rng, [Paint(paint.texture[0, 0] / 255), faces[1], p.pale()])
    model = Model(upright=0.7).box((width, depth, height), (0, 0, height / 2), top)
    for side, front, flank in ((-1, faces[0], faces[1]), (1, pick(p.rng, faces[::2]), faces[3])):
        model.box((width, 0.001, height), (0, side * depth / 2, height / 2), front)
        model.box((0.001, depth, height), (side * width / 2, 0, height / 2), flank)
    if p.rng.random() < 0.35:
        model.box((width * 0.99, depth * 0.7, depth * 0.7), (0, 0, height), top, 0, 0, QUARTER / 2)
    if p.rng.random() < 0.5:
        model.rod((width / 5, 0, height), (width / 5, depth / 8, height + 0.02), 0.026, p.plain())
    return model


def fruit(p: Palette) -> Model:
    """Or a vegetable: round, tapered, or long and bent."""
    rng, width = p.rng, p.rng.uniform(0.04, 0.09)
    length = width * pick(rng, [rng.uniform(0.85, 1.1), rng.uniform(1.1, 1.7), rng.uniform(3, 5.5)])
    heights = 0.5 - np.cos(np.linspace(0, np.pi, 15)) / 2
    radii = (heights * (1 - heights)) ** rng.uniform(0.25, 0.6) * (1 - rng.random() ** 2 * 0.7 * heights)
    body = lathe(np.c_[radii / radii.max() / 2, heights - 0.5], sides=14)
    points = body.vertices * (width, width, length)
    points[:, 1] += rng.uniform(0, 0.2) * (length - width) * (2 * body.vertices[:, 2]) ** 2
    peel = p.peel(np.clip(pick(rng, PEELS) * np.exp(rng.normal(0, 0.13, 3)), 0, 1))
    model = Model(upright=0.5).add(Mesh(points, body.faces, body.uv), (1, 1, 1), ORIGIN, peel, 0, QUARTER)
    tip, stalk = np.array([[length / 2, points[-1, 1], 0], [log_uniform(rng, 0.002, 0.02), 0, 0]])
    return model.rod(tip * 0.95, tip + stalk, 0.005, Paint((0.25, 0.18, 0.08)))


def pen(p: Palette) -> Model:
    """Or a marker, with a cap and an end in its ink's colour."""
    length, width, ink = p.rng.uniform(0.12, 0.16), log_uniform(p.rng, 0.008, 0.022), p.plain(0.8)
    barrel = pick(p.rng, [ink, p.pale(), p.pale(), p.dark(), p.glass(), p.metal(), p.packaging()])
    cap, end = length * p.rng.uniform((0.1, 0.02), (0.4, 0.15))
    model = Model(upright=0.5).rod((0, 0, 0), (length, 0, 0), width, barrel)
    model.rod((-0.002, 0, 0), (cap, 0, 0), width * 1.12, ink)
    model.rod((length - end, 0, 0), (length + 0.006, 0, 0), width * p.rng.uniform(0.5, 1.05), ink)
    if p.rng.random() < 0.6:  # print along one side
        model.box((length / 3, width / 2, width / 2), (length * 0.6, width / 5, width / 5), p.cover())
    return model.box((cap, 0.003, 0.003), (cap * 0.6, width * 0.6, 0), pick(p.rng, [ink, p.metal()]))


def cutlery(p: Palette) -> Model:
    length, width = p.rng.uniform((0.08, 0.009), (0.13, 0.02))
    steel = p.metal() if p.rng.random() < 0.8 else p.plain(0.3)
    grip = steel if p.rng.random() < 0.5 else pick(p.rng, [p.dark, p.plain, p.material])()
    model = Model(upright=0.6).add(pebble(p.rng.uniform(0.3, 1)), (length, width, 0.008), (-length / 2, 0, 0), grip)
    model.add(pebble(0.5), (0.06, 0.007, 0.004), (0.01, 0, 0), steel)
    kind, head = pick(p.rng, ["fork", "spoon", "knife"]), p.rng.uniform(0.8, 1.25)
    if kind == "knife":
        return model.add(pebble(0.6), (0.11 * head, 0.018 * head, 0.003), (0.05 * head, 0.003, 0), steel)
    if kind == "spoon":
        return model.add(pebble(), (0.055 * head, 0.038 * head, 0.012), (0.05, 0, 0.003), steel)
    for y in np.linspace(-0.01, 0.01, 4) * head:
        model.rod((0.045, y, 0), (0.09, y, 0.008), 0.004, steel)
    return model.add(pebble(0.7), (0.03, 0.026 * head, 0.005), (0.043, 0, 0), steel)


def shears(p: Palette) -> Model:
    """Scissors or pliers, mostly shut."""
    steel, (blade, loop, gape) = p.metal(), p.rng.uniform((0.06, 0.03, 0), (0.12, 0.06, 0.12))
    model, grip = Model(upright=0.5), pick(p.rng, [steel, p.dark(), p.plain(0.9), p.plain(0.9)])
    inlay, looped = pick(p.rng, [grip, grip, p.plain(1.0)]), p.rng.random() < 0.75
    for side, stretch in ((-1, 1.0), (1, p.rng.uniform(1, 1.4))):
        half = Model().add(pebble(0.8), (blade + 0.04, 0.013, 0.004), (blade / 2 - 0.02, 0, 0), steel)
        at = -0.03 - loop * stretch / 2, -side * loop * 0.3, 0
        for scale, paint in ((1.0, grip), (0.8, inlay)) if looped else ():
            half.add(arc(1.0, 0.2), scale * loop * np.array([stretch, 0.9, 0.6]), at, paint, 0, 0, QUARTER)
        half.limb((-0.015, 0, 0), (-0.035 if looped else -0.11, at[1], 0), 0.011, grip)
        model.include(half, pose_of(yaw=side * gape))
    return model


def appliance(p: Palette) -> Model:
    """A mouse, a stapler or a shaver: glossy shells, mostly dark, with a trim."""
    rng, size = p.rng, p.rng.uniform((0.08, 0.025, 0.025), (0.16, 0.07, 0.05))
    shell = Paint(pick(rng, [p.dark, p.dark, p.plain])().colour, gloss=rng.uniform(0.3, 0.9))
    trim, roundness = pick(rng, [shell, p.metal(), p.metal(), p.plain(0.3)]), rng.uniform(0.35, 1)
    model = Model(upright=0.75).add(pebble(roundness), size * (1, 1, 0.5), size * (0, 0, 0.25), shell)
    if rng.random() < 0.4:  # a hinged arm
        model.add(cube(), size * (0.85, 0.6, 0.25), size * (0, 0, 0.7), trim, 0, -0.12)
        return model.add(pebble(roundness), size * (1, 0.9, 0.5), size * (0, 0, 1.05), shell, 0, -0.15)
    model.add(pebble(roundness), size, size * (0, 0, 0.45), shell)
    model.add(pebble(roundness), size * rng.uniform(0.4, 0.85, 3), size * (rng.uniform(-0.25, 0.25), 0, 0.65), trim)
    return model.add(pebble(), (0.018, 0.007, 0.015), size * (0.28, 0, 0.85), p.plain(0.2))
