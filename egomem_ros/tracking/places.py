"""Where a thing is, as a weighted estimate."""

import math
from dataclasses import dataclass, field

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import Observation

NOWHERE = np.full(3, np.nan)
ROUGH = 0.1  # the weight of a measurement whose centre is off, as when the border cuts the object
MAX_WEIGHT = 6.0  # errors in one view are alike, so many measurements are worth only a few
LEAST_MOVE, SIZE_SHARE = 0.15, 0.3  # metres, and a share of the diagonal; a smaller change may be pose error


@dataclass(frozen=True)
class Place:
    """An object's centre and extent, which are NaN while the weight is 0."""

    position: Array = field(default_factory=NOWHERE.copy)
    extent: Array = field(default_factory=NOWHERE.copy)
    weight: float = 0.0

    @classmethod
    def of(cls, observation: Observation) -> "Place":
        if observation.position is None or not math.isfinite(sum(observation.position)):
            return cls()
        extent = NOWHERE if observation.extent is None else observation.extent
        rough = observation.truncated or (observation.view is not None and observation.view.repeated)
        return cls(np.asarray(observation.position, float), extent, ROUGH if rough else 1.0)

    @property
    def diagonal(self) -> float:
        length = math.hypot(*self.extent.tolist())
        return 0.0 if math.isnan(length) else length

    def distance(self, other: "Place") -> float:
        return math.dist(self.position.tolist(), other.position.tolist())

    def tolerance(self, other: "Place") -> float:
        """Returns how far apart two estimates of a still object may lie."""
        return LEAST_MOVE + SIZE_SHARE * max(self.diagonal, other.diagonal)

    def apart(self, other: "Place") -> bool:
        """False when either is unknown."""
        return self.distance(other) > self.tolerance(other)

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


def known(vector: Array) -> Array | None:
    """Records say None where arrays say NaN."""
    return None if math.isnan(vector.flat[0]) else vector
