"""The choices that, with a seed, fix a walk."""

from collections.abc import Callable
from dataclasses import dataclass

from egomem_ros.lab.sim.errors import SimulatorError
from egomem_ros.lab.sim.noise import DEPTH_SENSORS
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.rooms import Room

SMALLEST = 0.04  # metres, the least length of an object


@dataclass(frozen=True)
class Script:
    seconds: float = 120.0
    rate: float = 10.0  # frames a second; the story is the same at any rate
    width: int = 640
    height: int = 480
    field_of_view: float = 63.0  # degrees along the longer side

    objects: int = 36  # in the room at the start, as far as they fit
    strangers: int = 6  # never in the room: queries for them should be refused
    scan_share: float = 0.5  # the rest is generated, as is whatever exceeds the number of scans
    twin_share: float = 0.08  # identical to another object
    look_alike_share: float = 0.12  # of another's shape, but of another colour or size
    largest: float = 0.36  # metres
    touching: float = 0.5  # how often a thing is set down against or on another

    room: Callable[[Palette], Room] | None = None  # builds a set in place of any room
    stations: int = 4  # the supports that hold objects
    dwell: tuple[float, float] = (4.5, 8.0)  # seconds at a station
    travel: float = 3.0  # seconds between two
    far_share: float = 0.15  # of visits, made from 2 to 3 m away
    eye_height: float = 1.5
    sweep: float = 1.0  # 0 stares at the middle of a station
    shake: float = 1.0  # 1 is a head

    changes_per_minute: float = 10.0  # out of sight
    carry_share: float = 0.35  # of departures, with something in the hand

    depth_sensor: str | None = None  # one of noise.DEPTH_SENSORS, or by the seed
    grain: float = 2.5  # of the colour image, in levels
    pose_error: float = 0.01  # metres of slow wander, with 0.3 degrees to the centimetre
    harshness: float | None = None  # of the light, from 0 to 1, or by the seed

    def __post_init__(self) -> None:
        for name, least in {"rate": 0, "stations": 0, "travel": 0, "largest": SMALLEST}.items():
            if not getattr(self, name) > least:
                raise SimulatorError(f"{name} must be more than {least}")
        if self.depth_sensor not in (None, *DEPTH_SENSORS):
            raise SimulatorError(f"depth_sensor must be one of {', '.join(DEPTH_SENSORS)}, not {self.depth_sensor!r}")

    @property
    def area(self) -> float:
        """The square metres that the stations need."""
        return self.objects * self.largest**2 * 0.36
