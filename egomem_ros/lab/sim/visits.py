"""Visits to a room whose things are rearranged in between. A visit is a few stills, so a story takes seconds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.sim import things
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.chance import log_uniform, pick
from egomem_ros.lab.sim.heaps import Heap
from egomem_ros.lab.sim.models import Model, Placed, pose_of
from egomem_ros.lab.sim.noise import DEPTH_SENSORS, Exposure, auto_gain, degrade_depth, expose
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.renderer import Renderer
from egomem_ros.lab.sim.rooms import Lighting, any_lighting
from egomem_ros.lab.sim.routes import Route, Visit
from egomem_ros.lab.sim.script import SMALLEST, Script
from egomem_ros.lab.sim.stills import lens
from egomem_ros.lab.sim.walks import CAMERA, WORLD, Moment, bounding_boxes, stamp_of
from egomem_ros.records import Frame

RATE = 5.0  # frames a second
VISIT_FRAMES = 12
LARGEST = 0.3  # metres
Layout = dict[int, tuple[int, Placed]]  # by id: the station, and the thing on it


@dataclass(frozen=True)
class Habits:
    """What the people of one story do between visits. Shares are of the things in the room."""

    things: int
    moving: float
    leaving: float
    touching: float
    relighting: float  # the chance that a visit has other light
    parked: bool  # the camera looks at each station from one place, and holds still

    @classmethod
    def any(cls, rng: np.random.Generator, stations: int) -> "Habits":
        moving = pick(rng, [0.1, 0.3, 0.7, 0.9, 0.95])
        things = int(rng.integers(7, 15)) * stations
        chances = moving * rng.uniform(0.1, 0.4), rng.uniform(0, 0.4), pick(rng, [0, 0, 0, 0.35])
        return cls(things, moving, *chances, parked=rng.random() < 0.45)


class Visits:
    """Yields moments as a `Walk` does. Many things have kin: others of their kind, look-alikes, and a few twins."""

    def __init__(self, assets: Assets, seed: int, count: int = 10) -> None:
        self._rng = rng = np.random.default_rng(seed)
        palette, stations = Palette(assets, rng), pick(rng, [1, 1, 2])
        self._habits = habits = Habits.any(rng, stations)
        motion = float(not habits.parked)
        script = Script(
            12.0 * count,
            objects=habits.things,
            largest=LARGEST,
            stations=stations,
            sweep=motion,
            shake=motion,
            far_share=0.05,
        )
        self._route, self._count = Route(palette, script), count
        self._models = _cast(palette, int(habits.things * rng.uniform(1.6, 2.4)))
        self._camera, self._sensor = lens(640, 480, rng.uniform(55, 72)), pick(rng, list(DEPTH_SENSORS))

    def __iter__(self) -> Iterator[Moment]:
        rng, habits, room = self._rng, self._habits, self._route.room
        fixed = [Placed(room.shell, np.eye(4)), Placed(room.furniture, np.eye(4))]
        layout: Layout = {}
        time, usual_light = 0.0, any_lighting(rng, rng.uniform(0, 0.7))
        with Renderer([*(each.model for each in fixed), *self._models], 640, 480) as renderer:
            for visit in self._route.visits[: self._count]:
                layout, lighting, gain = self._rearranged(layout), usual_light, np.ones(3)
                if rng.random() < habits.relighting:
                    lighting = any_lighting(rng, rng.random())
                    gain = log_uniform(rng, 0.25, 1.2) * np.exp(rng.normal(0, 0.12) * np.array([1, 0, -1]))
                scene, poses = fixed + [placed for _, placed in layout.values()], self._poses(visit)
                for pose in poses:
                    yield from self._held(renderer, scene, lighting, gain, pose, time, VISIT_FRAMES // len(poses))
                    time += VISIT_FRAMES // len(poses) / RATE
                time += pick(rng, [3.0, 20.0, 100.0, 3600.0, 3600.0])

    def _poses(self, visit: Visit) -> list[Array]:
        if self._habits.parked:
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
        smear = rng.normal(0, 0 if self._habits.parked else pick(rng, [0, 2, 4]), 2)
        exposure = Exposure(smear, gain * auto_gain(still.colour) * np.exp(rng.normal(0, 0.07)), rng.uniform(0.6, 1.1))
        colour = expose(still.colour, exposure, rng)
        depth = degrade_depth(still.depth, colour, camera, rng, self._sensor)
        centres, extents = bounding_boxes(scene, len(self._models))
        for number in range(count):
            stamp_ns = stamp_of(time + number / RATE)
            frame = Frame(stamp_ns, CAMERA, colour, camera, depth, pose, WORLD, colour, (640, 480), np.asarray)
            yield Moment(frame, still.instances, centres, extents, ~np.isnan(centres[:, 0]), 0, pose)

    def _rearranged(self, layout: Layout) -> Layout:
        rng, habits = self._rng, self._habits
        outside = [n for n in rng.permutation(len(self._models)).tolist() if n + 1 not in layout]
        staying = {n: each for n, each in layout.items() if rng.random() > habits.leaving}
        arriving = [n + 1 for n in outside[: max(habits.things - len(staying) + round(rng.normal(0, 0.7)), 0)]]
        result = {n: each for n, each in staying.items() if rng.random() > habits.moving}
        heaps = [Heap(support, rng) for support in self._route.supports]
        for station, placed in result.values():
            heaps[station].occupy(placed)
        for number in [*(n for n in staying if n not in result), *arriving]:
            station, near = int(rng.integers(len(heaps))), None
            if layout and rng.random() < 0.3:  # a little way off, or where another thing has been
                station, old = (
                    layout[number] if number in layout and rng.random() < 0.5 else pick(rng, [*layout.values()])
                )
                near = old.centre + rng.normal(0, 0.03, 3)
            model, crowding = self._models[number - 1], 0.5 * (rng.random() < habits.touching)
            if result and rng.random() < 0.06:  # on top of something, which it may hide
                (station, under), crowding = pick(rng, [*result.values()]), 1.0
                near = under.centre
            # People lay a can or a carton on its side more often than it falls there.
            lying = model.upright < 1 and rng.random() < 0.1
            stance = pose_of(yaw=rng.uniform(0, 7), roll=np.pi / 2) if lying else None
            if placed_anew := heaps[station].drop(model, number, crowding, stance, near):
                result[number] = station, placed_anew
        return result


def _cast(palette: Palette, count: int) -> list[Model]:
    rng, kinship = palette.rng, palette.rng.uniform(0.2, 0.6)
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
