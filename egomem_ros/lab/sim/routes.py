"""Where the camera goes: it walks from station to station, and looks along each."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array, transform
from egomem_ros.lab.sim.chance import Rng
from egomem_ros.lab.sim.errors import SimulatorError
from egomem_ros.lab.sim.furniture import Support
from egomem_ros.lab.sim.models import camera_pose
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.rooms import Room, any_room
from egomem_ros.lab.sim.script import Script

FAR_RANGE = 2.0, 3.0
STATION_GAP = 1.3


@dataclass(frozen=True)
class Visit:
    station: int
    arrival: float
    departure: float
    eye: Array


def ease(share: float) -> float:
    share = min(max(share, 0.0), 1.0)
    return share * share * (3 - 2 * share)


def _stand(room: Room, support: Support, script: Script, far: bool, rng: Rng) -> Array | None:
    """Returns a place for the eye, with floor to stand on and a clear view, or None."""
    middle = support.pose[:3, 3]
    # A camera that hardly sweeps must stand back to see the whole support.
    nearest = support.half[1] + 0.35 + 0.6 * (1 - script.sweep) * support.half[0]
    for _ in range(20):
        angle, distance = rng.normal(0, 0.3), rng.uniform(*FAR_RANGE) if far else nearest + rng.uniform(0, 0.35)
        foot = transform(support.pose, distance * np.array([np.sin(angle), np.cos(angle), 0])) * [1, 1, 0]
        eye: Array = foot + np.array([0, 0, script.eye_height * rng.uniform(0.95, 1.05)])
        if room.is_free(foot + np.array([0, 0, 0.15]), 0.1) and room.is_clear(eye, middle):
            return eye
    return None


def _stations(room: Room, script: Script, rng: Rng) -> list[tuple[Support, Array]]:
    """Returns supports that can be looked at, well apart, each with a place to look from."""
    chosen: list[tuple[Support, Array]] = []

    def appeal(support: Support) -> float:
        return min(support.area, 0.45) * rng.uniform(0.2, 1) * (1.3 if support.kind == "desk" else 1)

    for support in sorted(room.supports, key=appeal, reverse=True):
        drop = script.eye_height - support.pose[2, 3]
        apart = all(np.linalg.norm((support.pose - other.pose)[:2, 3]) > STATION_GAP for other, _ in chosen)
        wanted = len(chosen) < script.stations and apart and support.area > 0.2
        below_eye = 0.2 < drop < (0.65 if support.kind == "shelf" else 2)
        if wanted and below_eye and (eye := _stand(room, support, script, False, rng)) is not None:
            chosen.append((support, eye))
    return chosen


class Route:
    """A room that suits the script, its stations, and the camera's true pose at any time."""

    def __init__(self, p: Palette, script: Script) -> None:
        self.script = script
        for _ in range(500):
            self.room = script.room(p) if script.room else any_room(p, script.eye_height > 1 and p.rng.random() < 0.5)
            stations = _stations(self.room, script, p.rng)
            if len(stations) == script.stations and sum(support.area for support, _ in stations) > script.area:
                break
        else:
            raise SimulatorError(f"no room has {script.stations} stations that hold {script.objects} objects")
        self.supports = [support for support, _ in stations]
        self._phases, self._pace = p.rng.uniform(0, 2 * np.pi, 7), p.rng.uniform(0.8, 1.25)
        self.visits = self._plan([eye for _, eye in stations], p.rng)
        self._departures = [visit.departure for visit in self.visits]

    def _plan(self, eyes: list[Array], rng: Rng) -> list[Visit]:
        """Visits the stations in laps, each in a new order."""
        script, t = self.script, 0.0
        visits: list[Visit] = []
        lap: list[int] = []
        while t < script.seconds + script.travel:
            if not lap:
                lap = rng.permutation(script.stations).tolist()
                lap = lap[::-1] if visits and lap[-1] == visits[-1].station else lap
            station = lap.pop()
            eye = _stand(self.room, self.supports[station], script, rng.random() < script.far_share, rng)
            visits.append(Visit(station, t, t + rng.uniform(*script.dwell), eyes[station] if eye is None else eye))
            t = visits[-1].departure + script.travel
        return visits

    def _gaze(self, visit: Visit, t: float) -> tuple[Array, Array]:
        """Returns the eye and the ray from it to the point looked at."""
        support = self.supports[visit.station]
        swing = np.sin(self._pace * t + self._phases[6])
        along = support.pose[:3, 0] * support.half[0] * 0.65 * self.script.sweep * swing
        eye = visit.eye + 0.3 * along
        return eye, support.pose[:3, 3] + along + [0, 0, 0.05] - eye

    def _heading(self, visit: Visit, t: float) -> Array:
        """Returns x, y, z, yaw and pitch. The yaw does not wrap as the gaze sweeps."""
        eye, ray = self._gaze(visit, t)
        facing, turned = complex(*(self.supports[visit.station].pose[:2, 3] - visit.eye[:2])), complex(*ray[:2])
        return np.array([*eye, np.angle(facing) + np.angle(turned / facing), np.arctan2(ray[2], abs(turned))])

    def camera(self, t: float) -> Array:
        number = min(bisect_right(self._departures, t), len(self.visits) - 1)
        last, visit = self.visits[max(number - 1, 0)], self.visits[number]
        before, after = self._heading(last, t), self._heading(visit, t)
        turn = self._heading(visit, visit.arrival)[3] - self._heading(last, visit.arrival)[3]
        before[3] += 2 * np.pi * round(turn / (2 * np.pi))
        head = before + (after - before) * ease(1 + (t - visit.arrival) / self.script.travel)
        shake = np.sin(t * np.array([2.1, 2.7, 9.0, 3.3, 4.1, 1.7]) + self._phases[:6])
        shake *= self.script.shake * np.array([0.015, 0.015, 0.008, 0.03, 0.025, 0.06])
        eye, (yaw, pitch) = head[:3] + shake[:3], head[3:] + shake[3:5]
        return camera_pose(eye, eye + np.array([np.cos(yaw), np.sin(yaw), np.tan(pitch)]), shake[5])
