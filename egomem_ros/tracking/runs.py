"""What the tracker knows of an object while perception follows it."""

import math
from dataclasses import dataclass, field

import numpy as np

from egomem_ros.geometry import Array, transform
from egomem_ros.records import Descriptor, Observation, View
from egomem_ros.tracking.choices import NEW

NOWHERE = np.full(3, np.nan)
CUT_WEIGHT = 0.1  # the border cuts off part of the object, so its centre and size are off
MAX_WEIGHT = 20.0  # beyond this, old measurements fade, so that a place can follow slow drift
LEAST_MOVE = 0.15  # metres; a smaller change of place may be pose error
REST_SECONDS = 1.0  # a carried object has been set down once it has stood still for this long


def same_place_radius(size: Array | float) -> Array | float:
    """Returns how far apart two estimates of a still object may lie, given the length of its diagonal."""
    radius: Array | float = LEAST_MOVE + 0.3 * np.fmax(size, 0.0)
    return radius


@dataclass(frozen=True)
class Place:
    """A weighted estimate of an object's centre and extent, which are NaN while the weight is 0."""

    position: Array = field(default_factory=NOWHERE.copy)
    extent: Array = field(default_factory=NOWHERE.copy)
    weight: float = 0.0

    @property
    def radius(self) -> float:
        return float(same_place_radius(math.hypot(*self.extent)))

    def apart(self, other: "Place") -> bool:
        """False when either is unknown."""
        gap = math.dist(self.position, other.position)
        return gap > LEAST_MOVE and gap > max(self.radius, other.radius)

    def then(self, later: "Place") -> "Place":
        """Returns the two fused, or the later one if the object has left this place."""
        if not later.weight:
            return self
        if not self.weight or self.apart(later):
            return later
        share = later.weight / (self.weight + later.weight)
        extent = self.extent + (later.extent - self.extent) * share
        if math.isnan(extent[0]):
            extent = np.fmax(self.extent, later.extent)
        weight = min(self.weight + later.weight, MAX_WEIGHT)
        return Place(self.position + (later.position - self.position) * share, extent, weight)

    def moved(self, pose: Array) -> "Place":
        return Place(transform(pose, self.position), self.extent, self.weight)


@dataclass(frozen=True)
class Look:
    """A view, projected for matching."""

    feature: Array
    colour: Array
    reid: Array
    observation: Observation | None  # None for a view that the memory recalled

    @property
    def weight(self) -> float:
        return 1.0 if self.observation is None or self.observation.whole else 0.3


@dataclass(eq=False)
class Run:
    camera: str
    observation: Observation  # the latest
    started: float  # times are on the tracker's clock
    seen: float = 0.0
    stamp_ns: int = 0
    forgotten: bool = False
    located: bool = False
    descriptor: Descriptor | None = None  # of the latest view
    row: int = NEW
    founder: bool = False  # it started its row, rather than joined it
    predecessor: int = NEW  # the row whose id a founder took
    part_of: int = NEW  # the row of an object of which the run shows a piece, while another run follows it
    confidence: float = 0.0
    discovered: bool = False  # in any frame, rather than only followed
    mark: int = 0  # a checksum of its latest view
    measured: Place = field(default_factory=Place)  # in the latest observation
    looks: list[Look] = field(default_factory=list)  # the latest few
    place: Place = field(default_factory=Place)  # what the row has not yet been told
    first_place: Place = field(default_factory=Place)  # where it was before it began to move
    moved: float = -math.inf  # when it last moved
    estimate: Place = field(default_factory=Place)  # the row's place and the run's, fused
    stale: bool = True  # `estimate` is out of date
    surface: Array | None = None  # points that wait for a thumbnail to give them colours
    signature: tuple[Array, Array] | None = None  # such points, with their colours
    unreported_view: View | None = None

    def see(self, observation: Observation, stamp_ns: int, now: float) -> None:
        self.observation, self.stamp_ns, self.seen = observation, stamp_ns, now
        if observation.view:
            self.unreported_view, self.descriptor = observation.view, observation.view.descriptor
        self.discovered |= observation.discovered
        if observation.position is None or not math.isfinite(sum(observation.position)):
            self.measured = Place()
            return
        extent = NOWHERE if observation.extent is None else observation.extent
        measured = Place(np.asarray(observation.position, float), extent, 1.0 if observation.whole else CUT_WEIGHT)
        self.measured = measured
        # Following can slip onto something else, so only a new mask may change the place.
        if observation.discovered or observation.view or not self.located:
            self._weigh(measured, now)
        if observation.surface is not None and len(observation.surface):
            self.surface = observation.surface

    def _weigh(self, measured: Place, now: float) -> None:
        known = self.place if self.place.weight or not self.located else self.estimate
        if not self.located:
            self.located = True
            self.confidence *= not self.estimate.apart(measured)  # its track was chosen without a position
        carried = now - self.moved < REST_SECONDS and math.dist(known.position, measured.position) > 0.04
        if carried or known.apart(measured):
            self.first_place = self.first_place if self.first_place.weight else known
            self.place, self.moved, self.signature = measured, now, None  # a mean would lag behind
        else:
            self.place = self.place.then(measured)
        self.stale = True

    def restart(self, row: int) -> None:
        """Drops all but the latest observation, since the earlier ones showed another object."""
        self.row, self.started, self.founder, self.predecessor = row, self.seen, False, NEW
        self.place, self.first_place, self.stale, self.looks = self.measured, Place(), True, []

    def move(self, pose: Array) -> None:
        """Re-anchors what the run has measured."""
        self.place, self.first_place = self.place.moved(pose), self.first_place.moved(pose)
        self.measured, self.estimate = self.measured.moved(pose), self.estimate.moved(pose)
        self.surface = None if self.surface is None else transform(pose, self.surface)
        self.signature = self.signature and (transform(pose, self.signature[0]), self.signature[1])
