"""DenStream (Cao et al., 2006) as Whareformer's appendix B adapts it: a track's looks as fading micro-clusters."""

import math

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.tracking.arrays import grown
from egomem_ros.tracking.published.banks import Bank

RADIUS = 0.25  # the paper's epsilon
PERSISTENT_WEIGHT = 10.0  # mu
DECAY = 1e-3  # lambda, a second
PRUNING_PERIOD = math.ceil(math.log(PERSISTENT_WEIGHT / (PERSISTENT_WEIGHT - 1)) / DECAY)  # tau_p, in seconds


class DenStream(Bank):
    """The bank's vectors are the clusters' centres.

    `pruning` is `paper` (when a track returns after a gap), `authors` (at intervals) or `never`. A track that has
    `limit` clusters gives up its lightest for a new one.
    """

    def __init__(self, pruning: str = "authors", limit: int = 0, radius: float = RADIUS) -> None:
        super().__init__()
        self._pruning, self._limit, self._radius = pruning, limit, radius
        self.weights = np.zeros(0)  # as of `_updated`
        self.persistent = np.zeros(0, bool)
        self._squares = np.zeros(0)  # the mean squared length of a cluster's members
        self._updated, self._created = np.zeros(0), np.zeros(0)
        self._since = np.zeros(0)  # for each track, the time from which the pruning period counts

    def add(self, row: int, vector: Array, time: float) -> None:
        self._since = grown(self._since, row + 1)
        if not len(self.of(row)):
            self._since[row] = time
        due = self._pruning != "never" and time - self._since[row] >= PRUNING_PERIOD
        if due and self._pruning == "paper":
            self._prune(row, time)
        if not self._merge(row, vector, time):
            self._spawn(row, vector, time)
        if due and self._pruning == "authors":
            self._prune(row, time)
        if due or self._pruning == "paper":
            self._since[row] = time

    def _faded(self, slots: Array, time: float) -> Array:
        weights: Array = self.weights[slots] * np.exp2(-DECAY * np.maximum(time - self._updated[slots], 0))
        return weights

    def _merge(self, row: int, vector: Array, time: float) -> bool:
        """Tries the nearest persistent cluster, and then the nearest transient one."""
        slots = self.of(row)
        if not len(slots):
            return False
        offsets = self.vectors[slots] - vector
        by_distance = slots[np.einsum("ij,ij->i", offsets, offsets).argsort(kind="stable")]
        persistent = self.persistent[by_distance]
        for slot in (*by_distance[persistent][:1], *by_distance[~persistent][:1]):
            weight = float(self._faded(slot, time)) + 1
            centre = self.vectors[slot] + (vector - self.vectors[slot]) / weight
            square = self._squares[slot] + (vector @ vector - self._squares[slot]) / weight
            if square - centre @ centre <= self._radius**2:
                self.vectors[slot], self._squares[slot] = centre, square
                self.weights[slot], self._updated[slot] = weight, time
                self.persistent[slot] |= weight >= PERSISTENT_WEIGHT
                return True
        return False

    def _spawn(self, row: int, vector: Array, time: float) -> None:
        if 0 < self._limit <= len(slots := self.of(row)):
            self.keep(row, slots != slots[self._faded(slots, time).argmin()])
        slot = self._append(row, vector)
        self.vectors = grown(self.vectors, (row + 1) * self._limit)  # all at once, so that RAM does not creep up
        self.weights, self.persistent, self._squares, self._updated, self._created = (
            grown(column, slot + 1)
            for column in (self.weights, self.persistent, self._squares, self._updated, self._created)
        )
        self.weights[slot], self.persistent[slot], self._squares[slot] = 1, False, vector @ vector
        self._updated[slot] = self._created[slot] = time

    def _prune(self, row: int, time: float) -> None:
        slots = self.of(row)
        weights = self._faded(slots, time)
        age = time - self._created[slots] + PRUNING_PERIOD
        least = (np.exp2(-DECAY * age) - 1) / (2 ** (-DECAY * PRUNING_PERIOD) - 1)  # the paper's equation 7
        kept = (weights >= np.where(self.persistent[slots], PERSISTENT_WEIGHT, least)) | (self._updated[slots] >= time)
        if not kept.any():
            kept[weights.argmax()] = True
            self.persistent[slots] = False
        self.keep(row, kept)
