"""Table tops strewn with thin, shiny and clear things, and often hands that hold one. They render faster than rooms."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from egomem_ros.geometry import Array, transform
from egomem_ros.lab.sim import figures, handling, household, oddities, shapes, things
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.chance import log_uniform, pick, weighted
from egomem_ros.lab.sim.furniture import Support
from egomem_ros.lab.sim.heaps import Heap
from egomem_ros.lab.sim.meshes import cube, lathe
from egomem_ros.lab.sim.models import ORIGIN, Model, Placed, camera_pose, pose_of
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.renderer import Still
from egomem_ros.lab.sim.rooms import any_lighting
from egomem_ros.lab.sim.stills import Setup, in_batches, lens

VIEWS = 3  # of each arrangement
HAND_SHARE = 0.4


def drinking_glass(p: Palette) -> Model:
    """A tumbler or a wine glass, which shows mostly by its rim and its foot."""
    width, height = p.rng.uniform((0.055, 0.07), (0.09, 0.17))
    clear, foot = replace(p.chrome(), opacity=p.rng.uniform(0.1, 0.4)), p.rng.uniform(0.33, 0.5)
    stem = [(0.4, 0), (0.05, 0.04), (0.05, 0.4), (0.5, 0.6)] if p.rng.random() < 0.25 else [(foot, 0)]
    size, thick = (width, width, height), replace(clear, opacity=p.rng.uniform(0.4, 0.8))
    model = Model().add(lathe([*stem, (0.5, 1), (0.47, 1), (foot * 0.9, 0.6)]), size, ORIGIN, clear)
    model.add(lathe([(0.505, 0.98), (0.505, 1), (0.47, 1)]), size, ORIGIN, thick)
    return model.add(lathe([(foot, 0), (foot, 0.05), (0, 0.05)]), size, ORIGIN, thick)


THIN: dict[Callable[[Palette], Model], float] = {  # how common each is
    household.pen: 4,
    household.cutlery: 4,
    household.shears: 3.5,
    shapes.scissors: 1,
    shapes.keys: 2,
    shapes.cable: 1.5,
    shapes.glasses: 1.5,
    shapes.tool: 1.5,
    oddities.wirework: 0.3,
    drinking_glass: 1.5,
}


def tabletops(assets: Assets, seed: int, count: int, width: int = 640, height: int = 480) -> Iterator[Still]:
    return in_batches(lambda p: _shots(p, width, height), assets, seed, count)


def _polished(model: Model, p: Palette) -> Model:
    """Mostly gives the metal parts reflections."""
    if p.rng.random() < 0.7:
        chrome = p.chrome()
        model.parts = [
            replace(part, paint=chrome) if part.paint.gloss == part.paint.opacity == 1 else part for part in model.parts
        ]
    return model


def _shots(p: Palette, width: int, height: int) -> Iterator[Setup]:
    rng = p.rng
    stock = [_polished(things.generated(p, THIN), p) for _ in range(170)]
    stock += [things.generated(p, things.HOUSEHOLD) for _ in range(30)] + [things.any_thing(p, 0.3) for _ in range(50)]
    arms = [figures.Arm(p) for _ in range(16)]
    while True:
        top = pick(rng, [p.surface, p.surface, p.material, p.material, p.pale, p.cloth, p.swatch])()
        stage = Model().add(cube(pick(rng, [1.0, 2.0]), 5), (1.4, 1.1, 0.03), (0, 0, -0.015), top)
        stage.add(cube(4.0, 4), (12, 12, 0.02), (0, 0, -0.75), p.tiles())
        heap, scene = Heap(Support(np.eye(4), (0.55, 0.42)), rng), [Placed(stage, np.eye(4))]
        for _ in range(rng.integers(14, 34)):
            if dropped := heap.drop(pick(rng, stock), len(scene), weighted(rng, {0.0: 5, 0.5: 1.5, 1.0: 1})):
                scene.append(dropped)
        for _ in range(VIEWS):
            angle, rise, distance = rng.uniform(0, 7), rng.uniform(0.5, 1.5), log_uniform(rng, 0.55, 1.6)
            eye = distance * np.array([np.cos(rise) * np.cos(angle), np.cos(rise) * np.sin(angle), np.sin(rise)])
            pose = camera_pose(eye, rng.normal(0, 0.07, 3) * [1, 1, 0], rng.normal(0, 0.15))
            hands: list[Placed] = []
            for side in (1, -1)[: rng.integers(1, 3) * (rng.random() < HAND_SHARE)]:
                thing = Placed(pick(rng, stock[-110:]), np.eye(4), len(scene) + len(hands))
                hands += _holding(pick(rng, arms), thing, side, pose, p)
            lighting, degrees = any_lighting(rng, rng.random() ** 1.5), rng.triangular(50, 62, 90)
            yield Setup(scene + hands, lighting, pose, lens(width, height, degrees))


def _holding(arm: figures.Arm, thing: Placed, side: int, camera: Array, p: Palette) -> list[Placed]:
    """Returns the thing held up to the camera, and the wearer's right (1) or left (-1) arm."""
    at = transform(camera, p.rng.uniform((0, -0.08, 0.3), (0.22, 0.15, 0.55)) * [side, 1, 1])
    held = replace(thing, pose=pose_of(at, *p.rng.normal(0, (3, 0.6, 0.6))) @ pose_of(-thing.model.centre))
    shoulder = transform(camera, p.rng.uniform((0.15, 0.2, 0), (0.5, 0.45, 0.3)) * [side, 1, 1])
    return [held, handling.grasp(arm, held, shoulder, p.rng.uniform(-2.5, 2.5))]
