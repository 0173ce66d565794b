"""Things that a person could pick up: scans, altered scans and generated shapes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from egomem_ros.lab.sim import household, shapes, vessels
from egomem_ros.lab.sim.assets import read_scan
from egomem_ros.lab.sim.chance import pick, weighted
from egomem_ros.lab.sim.models import ORIGIN, Model, Paint, Part
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.pictures import recoloured

SHAPES: dict[Callable[[Palette], Model], float] = {  # how common each is
    shapes.plush: 0.8,
    shapes.notebook: 0.7,
    vessels.mug: 3,
    vessels.bowl: 2,
    vessels.pan: 0.6,
    vessels.basket: 1,
    vessels.crate: 0.5,
    vessels.bottle: 3,
    vessels.canister: 2.5,
    vessels.vase: 1.2,
    vessels.plant: 0.6,
    shapes.carton: 4,
    shapes.book: 3,
    shapes.magazine: 3,
    shapes.letter: 2.5,
    shapes.cloth: 1.2,
    shapes.packet: 1.5,
    shapes.bag: 1.5,
    shapes.remote: 1,
    shapes.phone: 1.3,
    shapes.keyboard: 0.6,
    shapes.laptop: 0.7,
    shapes.keys: 1,
    shapes.cable: 1,
    shapes.charger: 0.7,
    shapes.tool: 1.8,
    shapes.scissors: 0.4,
    shapes.glasses: 0.5,
    shapes.headphones: 0.5,
    shapes.gadget: 3,
}
HOUSEHOLD: dict[Callable[[Palette], Model], float] = {  # for re-identification, which needs many of one kind
    household.can: 5,
    household.package: 5,
    household.fruit: 4,
    household.pen: 3.5,
    household.cutlery: 3.5,
    household.shears: 2.5,
    household.appliance: 4,
}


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


def generated(p: Palette, kinds: dict[Callable[[Palette], Model], float] = SHAPES) -> Model:
    shape = weighted(p.rng, kinds)
    model = shape(p)
    model.name = shape.__name__
    return model


def any_thing(p: Palette, scan_share: float) -> Model:
    if p.rng.random() >= scan_share:
        return generated(p)
    model = scanned(pick(p.rng, p.assets.scans))
    return altered(model, p, 0.25) if p.rng.random() < 0.55 else model
