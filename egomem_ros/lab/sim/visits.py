"""Visits to a room whose things are rearranged in between. A visit is a few stills, so a story takes seconds."""

from collections.abc import Iterator

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.chance import log_uniform, pick
from egomem_ros.lab.sim.models import Placed
from egomem_ros.lab.sim.noise import DEPTH_SENSORS, Exposure, auto_gain, degrade_depth, expose
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.rearranging import LARGEST, Habits, Layout, belongings, rearranged
from egomem_ros.lab.sim.renderer import Renderer
from egomem_ros.lab.sim.rooms import Lighting, any_lighting
from egomem_ros.lab.sim.routes import Route, Visit
from egomem_ros.lab.sim.script import Script
from egomem_ros.lab.sim.stills import lens
from egomem_ros.lab.sim.walks import CAMERA, WORLD, Moment, bounding_boxes, stamp_of
from egomem_ros.records import Frame

RATE = 5.0  # frames a second
VISIT_FRAMES = 12


class Visits:
    """Yields moments as a `Walk` does. Many things have kin: others of their kind, look-alikes, and a few twins.

    At a table, much is moved before each of ten visits. A `home` has five stations, and little moves between its laps.
    """

    def __init__(self, assets: Assets, seed: int, home: bool = False) -> None:
        self._rng = rng = np.random.default_rng(seed)
        palette, stations = Palette(assets, rng), 5 if home else pick(rng, [1, 1, 2])
        self._count, self._period = (3 * stations, stations) if home else (10, 1)  # visits, and those to a change
        moving = pick(rng, [0.05, 0.1, 0.2] if home else [0.1, 0.3, 0.7, 0.9, 0.95])
        things, leaving = int(rng.integers(9, 18) if home else rng.integers(7, 15)), moving * rng.uniform(0.1, 0.4)
        self._habits = habits = Habits(things * stations, moving, leaving, touching=rng.uniform(0, 0.4))
        self._relighting = 0.5 if home else pick(rng, [0, 0, 0.35])  # the chance that a visit has other light
        self._parked = rng.random() < 0.45 and not home  # the camera looks at each station from one place
        script = Script(
            12.0 * self._count,
            objects=habits.things,
            largest=LARGEST * (0.75 if home else 1),
            stations=stations,
            sweep=float(not self._parked),
            shake=float(not self._parked),
            far_share=0.15 if home else 0.05,
            eye_height=rng.uniform(1.15, 1.5) if home else 1.5,
        )
        self._route, spares = Route(palette, script), rng.uniform(0.2, 0.4) if home else rng.uniform(0.6, 1.4)
        self._models = belongings(palette, int(habits.things * (1 + spares)), rng.uniform(0.2, 0.4 if home else 0.6))
        self._camera, self._sensor = lens(640, 480, rng.uniform(55, 72)), pick(rng, list(DEPTH_SENSORS))

    def __iter__(self) -> Iterator[Moment]:
        rng, habits, room = self._rng, self._habits, self._route.room
        fixed = [Placed(room.shell, np.eye(4)), Placed(room.furniture, np.eye(4))]
        layout: Layout = {}
        time, usual_light = 0.0, any_lighting(rng, rng.uniform(0, 0.7))
        with Renderer([*(each.model for each in fixed), *self._models], 640, 480) as renderer:
            for number, visit in enumerate(self._route.visits[: self._count]):
                if number % self._period == 0:
                    layout = rearranged(layout, self._models, self._route.supports, habits, rng)
                lighting, gain = usual_light, np.ones(3)
                if rng.random() < self._relighting:
                    lighting = any_lighting(rng, rng.random())
                    gain = log_uniform(rng, 0.25, 1.2) * np.exp(rng.normal(0.05, 0.18) * np.array([1, 0, -1]))
                scene, poses = fixed + [placed for _, placed in layout.values()], self._poses(visit)
                for pose in poses:
                    yield from self._held(renderer, scene, lighting, gain, pose, time, VISIT_FRAMES // len(poses))
                    time += VISIT_FRAMES // len(poses) / RATE
                time += pick(rng, [3.0, 20.0, 100.0, 3600.0, 3600.0])

    def _poses(self, visit: Visit) -> list[Array]:
        if self._parked:
            first = next(each for each in self._route.visits if each.station == visit.station)
            return [self._route.camera(first.arrival)]
        return [self._route.camera(visit.arrival + delay) for delay in (0.0, self._rng.uniform(0.6, 2.5))]

    def _held(
        self,
        renderer: Renderer,
        scene: list[Placed],
        light: Lighting,
        gain: Array,
        pose: Array,
        time: float,
        count: int,
    ) -> Iterator[Moment]:
        """Yields one still as `count` frames."""
        rng, camera = self._rng, self._camera
        still = renderer.draw(scene, light, pose, camera)
        smear = rng.normal(0, 0 if self._parked else pick(rng, [0, 2, 4]), 2)
        exposure = Exposure(smear, gain * auto_gain(still.colour) * np.exp(rng.normal(0, 0.07)), rng.uniform(0.6, 1.1))
        colour = expose(still.colour, exposure, rng)
        depth = degrade_depth(still.depth, colour, camera, rng, self._sensor)
        centres, extents = bounding_boxes(scene, len(self._models))
        for number in range(count):
            stamp_ns = stamp_of(time + number / RATE)
            frame = Frame(stamp_ns, CAMERA, colour, camera, depth, pose, WORLD, colour, (640, 480), np.asarray)
            yield Moment(frame, still.instances, centres, extents, ~np.isnan(centres[:, 0]), 0, pose)
