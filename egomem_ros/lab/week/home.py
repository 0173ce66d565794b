"""The story of the week: the rooms, where each thing is on each day, and the robot's patrols."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from egomem_ros.geometry import Array, invert, part_of
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.chance import Rng
from egomem_ros.lab.sim.models import Placed, pose_of
from egomem_ros.lab.sim.noise import Exposure, auto_gain, degrade_depth, expose
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.rearranging import LARGEST, Habits, Layout, belongings, rearranged
from egomem_ros.lab.sim.renderer import Renderer
from egomem_ros.lab.sim.rooms import Lighting, any_lighting
from egomem_ros.lab.sim.routes import Route, ease
from egomem_ros.lab.sim.script import Script
from egomem_ros.lab.sim.stills import lens
from egomem_ros.lab.sim.walks import CAMERA, SHUTTER, WORLD, Moment, bounding_boxes, smear, stamp_of
from egomem_ros.records import Frame

ROOMS, ROOM_GAP = 3, 7.0  # metres between their middles
RATE = 5.0  # frames a second
THINGS_A_STATION = 17
CORRIDOR_SECONDS = 20.0  # from one room to the next, with the camera off
HOUR, MORNING, EVENING = 3600.0, 9, 20
LAMP_GAIN = 0.55 * np.array([1.2, 1.0, 0.72])  # what the camera's exposure and white balance leave uncorrected
INTRINSICS = lens(640, 480, 69.0)


@dataclass(frozen=True)
class Leg:
    """One lap of one room."""

    room: int
    start: float  # seconds into the week
    seconds: float
    route_start: float  # the same moment on the room's route


@dataclass(frozen=True)
class Patrol:
    """What the robot does between a boot and a shutdown."""

    day: int  # from 0
    by_lamplight: bool
    legs: tuple[Leg, ...]

    @property
    def start(self) -> float:
        return self.legs[0].start

    @property
    def end(self) -> float:
        return self.legs[-1].start + self.legs[-1].seconds


class Home:
    """Each night, 8% of the things move, mostly to another room, and 2% are exchanged for others."""

    def __init__(self, assets: Assets, seed: int, things: int, days: int) -> None:
        self.assets, self.seed, rng = assets, seed, np.random.default_rng(seed)
        palette, self._stations = Palette(assets, rng), -(-things // (ROOMS * THINGS_A_STATION))
        script = Script(
            seconds=7.0 * days * self._stations,
            objects=things // ROOMS,
            largest=0.75 * LARGEST,
            stations=self._stations,
            dwell=(2.5, 3.5),
            far_share=0.0,
            eye_height=1.2,
            shake=0.15,
        )
        self._routes = [Route(palette, script) for _ in range(ROOMS)]
        self.models = belongings(palette, round(1.25 * things), kinship=0.2)
        supports = [support for route in self._routes for support in route.supports]
        habits = Habits(things, moving=0.08, leaving=0.02, touching=0.2)
        self.layouts: list[Layout] = [{}]
        for _ in range(days):
            self.layouts.append(rearranged(self.layouts[-1], self.models, supports, habits, rng))
        del self.layouts[0]
        self.patrols = [patrol for day in range(days) for patrol in self._patrols(day)]

    def centres(self, day: int) -> Array:
        """Returns where each thing is, in row `id - 1`; NaN for one that is not at home."""
        layout = [
            replace(placed, pose=_origin(self._room(n)) @ placed.pose) for n, placed in self.layouts[day].values()
        ]
        return bounding_boxes(layout, len(self.models))[0]

    def camera(self, patrol: Patrol, t: float) -> Array:
        number = max(bisect_right([leg.start for leg in patrol.legs], t) - 1, 0)
        leg = patrol.legs[number]
        pose = self._on(leg, t)
        if number + 1 < len(patrol.legs) and (beyond := t - leg.start - leg.seconds) > 0:
            # The way is straight and the turn is even, which one screw motion would not give.
            there, share = self._on(patrol.legs[number + 1], t), ease(beyond / CORRIDOR_SECONDS)
            eye = pose[:3, 3] + share * (there[:3, 3] - pose[:3, 3])
            pose = pose @ part_of(invert(pose) @ there, share)
            pose[:3, 3] = eye
        return pose

    def moments(self, patrol: Patrol) -> Iterator[Moment]:
        rng, centres = np.random.default_rng([self.seed, stamp_of(patrol.start)]), self.centres(patrol.day)
        for leg in patrol.legs:
            room, to_room = self._routes[leg.room].room, invert(_origin(leg.room))
            scene = [Placed(room.shell, np.eye(4)), Placed(room.furniture, np.eye(4))]
            scene += [placed for n, placed in self.layouts[patrol.day].values() if self._room(n) == leg.room]
            lighting, gain = _light(patrol.by_lamplight, rng)
            with Renderer([each.model for each in scene], INTRINSICS.width, INTRINSICS.height) as renderer:
                for t in np.arange(leg.start, leg.start + leg.seconds, 1 / RATE).tolist():
                    pose = self.camera(patrol, t)
                    still = renderer.draw(scene, lighting, to_room @ pose, INTRINSICS)
                    blur = smear(still, to_room @ self.camera(patrol, t + SHUTTER))
                    colour = expose(still.colour, Exposure(blur, gain * auto_gain(still.colour)), rng)
                    depth = degrade_depth(still.depth, colour, INTRINSICS, rng, "stereo")
                    size = INTRINSICS.width, INTRINSICS.height
                    frame = Frame(stamp_of(t), CAMERA, colour, INTRINSICS, depth, pose, WORLD, colour, size, np.asarray)
                    yield Moment(frame, still.instances, centres, centres * np.nan, ~np.isnan(centres[:, 0]), 0, pose)

    def _room(self, station: int) -> int:
        return station // self._stations

    def _on(self, leg: Leg, t: float) -> Array:
        route_time = leg.route_start + min(max(t - leg.start, 0), leg.seconds)
        return _origin(leg.room) @ self._routes[leg.room].camera(route_time)

    def _patrols(self, day: int) -> list[Patrol]:
        """Two rooms are patrolled in the morning, and the third in the evening. They take turns."""
        rooms = [(day + number) % ROOMS for number in range(ROOMS)]
        patrols = []
        for hour, visited in ((MORNING, rooms[:-1]), (EVENING, rooms[-1:])):
            start, legs = (24 * day + hour) * HOUR, []
            for room in visited:
                lap = self._routes[room].visits[day * self._stations :][: self._stations]
                legs.append(Leg(room, start, lap[-1].departure - lap[0].arrival, lap[0].arrival))
                start += legs[-1].seconds + CORRIDOR_SECONDS
            patrols.append(Patrol(day, hour == EVENING, tuple(legs)))
        return patrols


def _origin(room: int) -> Array:
    return pose_of((ROOM_GAP * room, 0, 0))


def _light(by_lamplight: bool, rng: Rng) -> tuple[Lighting, Array]:
    """Returns the room's light, and the camera's gain for each channel."""
    if by_lamplight:
        return any_lighting(rng, rng.uniform(0.6, 1.0)), LAMP_GAIN
    return any_lighting(rng, rng.uniform(0, 0.5)), np.ones(3)
