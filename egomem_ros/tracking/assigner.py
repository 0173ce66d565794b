"""What the tracker asks of an assigner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from egomem_ros.geometry import Array
from egomem_ros.records import Descriptor, RememberedStay
from egomem_ros.tracking.clock import Clock
from egomem_ros.tracking.maps import Maps
from egomem_ros.tracking.objects import Decision, Objects
from egomem_ros.tracking.stays import Stay, Stays
from egomem_ros.tracking.tracklets import Tracklet, Tracklets


@dataclass(frozen=True)
class World:
    """All that the tracker knows."""

    clock: Clock
    maps: Maps
    stays: Stays
    tracklets: Tracklets
    objects: Objects


class Assigner(Protocol):
    embedding_size: int
    hold_back: float  # seconds for which a doubtful new object is not reported

    def embed(self, descriptor: Descriptor) -> Array:
        """Returns the vector of which each stay keeps the mean."""

    def assign(self, world: World, shown: Sequence[Tracklet], examined: Sequence[Stay]) -> dict[Stay, Decision]:
        """Returns the links to set, given a frame's tracklets and the stays just found gone, or still there."""

    def reconsider(self, world: World, stays: Sequence[Stay]) -> None:
        """Is told of stays whose links may no longer hold, as after a correction or a new name."""

    def recall(self, world: World, stay: Stay, remembered: RememberedStay) -> None:
        """Is told of each stay that the memory holds, at the start."""
