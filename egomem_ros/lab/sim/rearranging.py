"""The things of a home, and how people rearrange them while the camera is away."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egomem_ros.lab.sim import things
from egomem_ros.lab.sim.chance import Rng, pick, weighted
from egomem_ros.lab.sim.furniture import Support
from egomem_ros.lab.sim.heaps import Heap
from egomem_ros.lab.sim.models import Model, Placed, pose_of
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.script import SMALLEST

LARGEST = 0.3  # metres
TRIES = 4  # supports that a thing is offered before it is left out
Layout = dict[int, tuple[int, Placed]]  # by id, from 1: the number of the support, and the thing on it


@dataclass(frozen=True)
class Habits:
    """What people do between two visits. Shares are of the things that are there."""

    things: int
    moving: float
    leaving: float
    touching: float


def rearranged(
    layout: Layout, models: Sequence[Model], supports: Sequence[Support], habits: Habits, rng: Rng
) -> Layout:
    """Moves some things and takes some away. Others of `models` make up the number."""
    outside = [n for n in rng.permutation(len(models)).tolist() if n + 1 not in layout]
    staying = {n: each for n, each in layout.items() if rng.random() > habits.leaving}
    arriving = [n + 1 for n in outside[: max(habits.things - len(staying) + round(rng.normal(0, 0.7)), 0)]]
    result = {n: each for n, each in staying.items() if rng.random() > habits.moving}
    heaps, areas = [Heap(support, rng) for support in supports], dict(enumerate(each.area for each in supports))
    for station, placed in result.values():
        heaps[station].occupy(placed)
    for number in [*(n for n in staying if n not in result), *arriving]:
        model = models[number - 1]
        for _ in range(TRIES):
            station, near, crowding = weighted(rng, areas), None, 0.5 * (rng.random() < habits.touching)
            if layout and rng.random() < 0.3:  # a little way off, or where another thing has been
                own = number in layout and rng.random() < 0.5
                station, old = layout[number] if own else pick(rng, [*layout.values()])
                near = old.centre + rng.normal(0, 0.03, 3)
            if result and rng.random() < 0.06:  # on top of something, which it may hide
                (station, under), crowding = pick(rng, [*result.values()]), 1.0
                near = under.centre
            # People lay a can or a carton on its side more often than it falls there.
            lying = model.upright < 1 and rng.random() < 0.1
            stance = pose_of(yaw=rng.uniform(0, 7), roll=np.pi / 2) if lying else None
            if placed_anew := heaps[station].drop(model, number, crowding, stance, near):
                result[number] = station, placed_anew
                break
    return result


def belongings(palette: Palette, count: int, kinship: float) -> list[Model]:
    """A share of `kinship` has kin among the others: one of its kind, a look-alike, or rarely a twin."""
    rng = palette.rng
    makers = {shape.__name__: shape for shape in things.SHAPES | things.HOUSEHOLD}
    scans = [palette.assets.scans[number] for number in rng.permutation(len(palette.assets.scans))]
    models: list[Model] = []
    while len(models) < count:
        kin = pick(rng, models) if models and rng.random() < kinship else None
        if kin and rng.random() < 0.12:
            model = kin if rng.random() < 0.25 else things.look_alike(kin, palette)
        elif kin and kin.name in makers:
            model = things.generated(palette, {makers[kin.name]: 1})
        elif scans and rng.random() < 0.35:
            model = things.scanned(scans.pop())
        else:
            model = things.generated(palette, pick(rng, [things.SHAPES, things.HOUSEHOLD]))
        if SMALLEST < model.size.max() < LARGEST and (model.size.max() < LARGEST * 0.7 or rng.random() < 0.4):
            models.append(model)
    return models
