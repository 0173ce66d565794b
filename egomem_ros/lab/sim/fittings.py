"""What hangs on walls, and is never an object. Each has the middle of its back at the origin and faces +y."""

from collections.abc import Callable

import numpy as np

from egomem_ros.lab.sim.chance import pick
from egomem_ros.lab.sim.meshes import cube, cylinder, grid
from egomem_ros.lab.sim.models import QUARTER, Model, Paint, Vector
from egomem_ros.lab.sim.palette import Palette


def _framed(size: Vector, border: float, frame: Paint, inside: Paint) -> Model:
    model = Model().box((size[0] + border, 0.025, size[1] + border), (0, 0.012, 0), frame)
    return model.box((size[0], 0.002, size[1]), (0, 0.026, 0), inside)


def picture(p: Palette) -> Model:
    """Or a wall screen."""
    inside = pick(p.rng, [p.photo, p.photo, p.pattern, p.screen, p.swatch])()
    return _framed(p.rng.uniform(0.25, (1.0, 0.7)), p.rng.uniform(0, 0.1), p.surface(), inside)


def window(p: Palette) -> Model:
    (width, height), frame = p.rng.uniform(0.7, (1.4, 1.1)), p.pale()
    model = _framed((width, height), 0.12, frame, p.photo(glow=1.0) if p.rng.random() < 0.5 else Paint(glow=1.0))
    model.box((0.05, 0.07, height), (0, 0.02, 0), frame)
    model.box((width + 0.2, 0.14, 0.03), (0, 0.07, -height / 2 - 0.05), frame)
    if p.rng.random() < 0.3:  # a blind
        for z in np.arange(height / 2, p.rng.uniform(-0.5, 0.2) * height, -0.06):
            model.box((width, 0.04, 0.003), (0, 0.08, z), frame, 0, 0, 0.7)
    elif p.rng.random() < 0.7:  # curtains
        x, z = np.meshgrid(np.linspace(0.5, -0.5, 41), [-0.5, 0.5])
        folds, paint = grid(np.stack([x, np.sin(x * 35), z], -1), 2), p.cloth()
        for side in (-0.5, 0.5):
            model.add(folds, (0.45, 0.025, height + 0.4), (side * width, 0.17, 0), paint)
    return model


def socket(p: Palette) -> Model:
    """Or a switch; sometimes a lead hangs from it."""
    count, plate = int(p.rng.integers(1, 4)), p.pale()
    model = Model().box((0.082 * count, 0.012, 0.082), (0, 0.006, 0), plate)
    for x in (np.arange(count) - (count - 1) / 2) * 0.08:
        model.add(pick(p.rng, [cylinder(), cube()]), (0.04, 0.04, 0.008), (x, 0.012, 0), p.plain(0.0), 0, 0, QUARTER)
    if p.rng.random() < 0.3:
        model.rod((0, 0.02, 0), (p.rng.normal(0, 0.2), 0.02, -1.2), 0.007, p.plain(0.0))
    return model


def rail(p: Palette) -> Model:
    """A pipe or a rail on brackets."""
    half, paint, width = p.rng.uniform(0.25, 0.7), pick(p.rng, [p.metal, p.plain])(), p.rng.uniform(0.015, 0.05)
    model = Model().rod((-half, 0.06, 0), (half, 0.06, 0), width, paint)
    for x in np.linspace(-0.9, 0.9, p.rng.integers(2, 6)) * half:
        model.rod((x, 0, 0), (x, 0.06, 0), width, paint).rod((x, 0, 0), (x, 0.008, 0), width * 2.5, paint)
    return model


def panel(p: Palette) -> Model:
    """A vent, a thermostat or a sign."""
    return _framed(p.rng.uniform(0.08, 0.3, 2), 0.02, p.pale(), pick(p.rng, [p.keys(1, 9), p.keys(3, 9), p.dark()]))


ON_WALLS: dict[Callable[[Palette], Model], float] = {picture: 4, window: 2, socket: 2, rail: 1, panel: 1}
