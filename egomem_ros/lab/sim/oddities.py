"""What a segmenter most easily gets wrong: things of many parts, open frames, and large plants, which are no things."""

from itertools import pairwise

import numpy as np

from egomem_ros.lab.sim.chance import log_uniform, pick
from egomem_ros.lab.sim.meshes import arc, cube, cylinder, lathe, pebble
from egomem_ros.lab.sim.models import Model, Paint, pose_of
from egomem_ros.lab.sim.palette import Palette


def assembly(p: Palette) -> Model:
    """A body with plates, sticks and wheels in several colours, mostly in pairs: a toy, a tool or an appliance."""
    rng, length = p.rng, log_uniform(p.rng, 0.08, 0.3)
    paints = [p.plain(1.0), *(pick(rng, [p.plain, p.dark, p.finish, p.metal])() for _ in range(rng.integers(1, 4)))]
    meshes = [cube(), cylinder(), pebble(), pebble(0.5)]
    body = length * rng.uniform((0.18, 0.7, 0.18), (0.45, 1.0, 0.45))
    model = Model("assembly", upright=0.6).add(pick(rng, meshes[2:]), body, (0, 0, 0), paints[0])
    for _ in range(rng.integers(3, 7)):
        form = pick(rng, [(0.55, 0.25, 0.04), (0.5, 0.07, 0.07), (0.25, 0.25, 0.1), (0.2, 0.2, 0.2)])
        size = length * rng.permutation(form) * rng.uniform(0.6, 1.3, 3)
        at = rng.uniform(-0.4, 0.4, 3) * body
        axis = rng.integers(3)
        at[axis] = pick(rng, [-0.38, 0.38]) * (body + size)[axis]
        mesh, paint = pick(rng, meshes), pick(rng, paints)
        for side in (1, -1)[: pick(rng, [1, 2, 2])]:
            model.add(mesh, size, at * [side, 1, 1], paint)
    return _standing(model)


def wirework(p: Palette) -> Model:
    """A rack or a hoop, sometimes with a solid piece."""
    rng, paint = p.rng, pick(p.rng, [p.metal, p.dark, p.plain, p.pale])()
    size = log_uniform(rng, 0.12, 0.4) * rng.uniform((0.9, 0.5, 0.1), (1.1, 0.9, 0.45))
    model, wire = Model("wirework", upright=0.9), rng.uniform(0.004, 0.012)
    if rng.random() < 0.35:
        for turn in (0, np.pi):
            model.add(arc(0.5, pick(rng, [0.04, 0.07])), [size[1]] * 3, (0, 0, 0), paint, turn, 0, np.pi / 2)
        model.rod(np.zeros(3), size * [0, 0.5, 0], wire, paint)
    else:
        corners = size * np.array([(-0.5, -0.5, 1), (0.5, -0.5, 1), (0.5, 0.5, 1), (-0.5, 0.5, 1)])
        for start, end in zip(corners, np.roll(corners, 1, axis=0)):
            model.rod(start, end, 1.5 * wire, paint)
        for x in np.linspace(-0.5, 0.5, rng.integers(3, 12)):
            rib = size * np.array([(x, -0.5, 1), (x, -0.42, 0), (x, 0.42, 0), (x, 0.5, 1)])
            for start, end in pairwise(rib):
                model.rod(start, end, wire, paint)
    if rng.random() < 0.6:
        piece = size * rng.uniform((0.15, 0.15, 0.4), (0.35, 0.5, 1))
        model.add(pebble(0.4), piece, (0, size[1] * 0.4, piece[2] / 2), pick(rng, [paint, paint, p.dark()]))
    return _standing(model)


def _standing(model: Model) -> Model:
    low, high = model.points.min(0), model.points.max(0)
    return Model(model.name, upright=model.upright).include(model, pose_of(-np.r_[(low + high)[:2] / 2, low[2]]))


def floor_box(p: Palette) -> Model:
    """A parcel, a moving box or a storage box: as large as small furniture, and yet a thing."""
    size = p.rng.uniform((0.28, 0.22, 0.15), (0.65, 0.45, 0.5))
    cardboard = Paint(p.rng.uniform(0.7, 1.15) * np.array([0.7, 0.53, 0.36]), p.grain().texture)
    paint = pick(p.rng, [cardboard, cardboard, cardboard, p.cover(), p.plain(), p.pale()])
    model = Model("floor_box").box(size, size * (0, 0, 0.5), paint)
    model.box(size * (1.005, pick(p.rng, [0.15, 1.01]), 0.2), size * (0, 0, 0.905), pick(p.rng, [paint, p.plain(0.2)]))
    if p.rng.random() < 0.6:  # a label
        model.box(
            size * (p.rng.uniform(0.2, 0.7), 1.005, 0.3), size * (0.1, 0, 0.5), pick(p.rng, [p.letter, p.cover])()
        )
    return model


def floor_plant(p: Palette) -> Model:
    """Its pot is anything from a tub to a tall planter, and is often all that the camera sees of it."""
    rng, (breadth, rim, foot) = p.rng, p.rng.uniform((0.28, 0.28, 0.3), (0.55, 0.9, 0.5))
    pot = lathe(
        [(0, 0), (foot, 0), (foot, 0), (0.5, 1), (0.46, 1), (0.46, 0.93), (0, 0.93)], pick(rng, [1.0, 1.0, 0.3])
    )
    model = Model().add(pot, (breadth, breadth, rim), (0, 0, 0), pick(rng, [p.dark, p.dark, p.pale, p.plain])())
    height = rim + rng.uniform(0.4, 1.4)
    model.rod(np.zeros(3), np.array([0, 0, height]), 0.03, p.dark())
    length, width = rng.uniform(0.2, 0.45), log_uniform(rng, 0.025, 0.12)
    for yaw, pitch, level, light in rng.uniform((0, 0.3, rim, 0.2), (7, 2.0, height, 1.5), (110, 4)):
        at = pose_of((0, 0, level), yaw, pitch) @ [0, 0, length * rng.uniform(0.5, 1.2), 1]
        model.add(pebble(), (0.006, width, length), at[:3], Paint(light * np.array([0.2, 0.38, 0.13])), yaw, pitch)
    return model
