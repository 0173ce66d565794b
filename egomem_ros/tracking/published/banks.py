"""What tracks remember of a stream of vectors. All tracks share flat arrays, and a track is a row number."""

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.tracking.arrays import grown


class Bank:
    """Some vectors for each track, in one pool."""

    def __init__(self) -> None:
        self.vectors = np.zeros((0, 0), np.float32)
        self.slots = np.zeros((16, 4), np.int32)  # each track's places in the pool
        self.counts = np.zeros(16, np.int32)
        self._free: list[int] = []
        self._used = 0

    def add(self, row: int, vector: Array, time: float) -> None:
        raise NotImplementedError

    def of(self, row: int) -> Array:
        """Returns the track's places in the pool."""
        self.counts, self.slots = grown(self.counts, row + 1), grown(self.slots, row + 1)
        return self.slots[row, : self.counts[row]]

    def nearest(self, queries: Array, rows: Array, by_dot: bool = False) -> Array:
        """Returns the squared distance from each query to each track's nearest vector; NaN for a track with none.

        With `by_dot`, the nearest is the one of the largest dot product, as in the Whareformer authors' code.
        """
        self.of(int(rows.max(initial=0)))
        result = np.full((len(queries), len(rows)), np.nan, np.float32)
        filled = self.counts[rows].nonzero()[0]
        if len(filled):
            rows = rows[filled]
            counts = self.counts[rows]
            vectors = self.vectors.take(self.slots[rows][np.arange(self.slots.shape[1]) < counts[:, None]], axis=0)
            starts, dots = counts.cumsum() - counts, queries @ vectors.T
            squares = np.einsum("ij,ij->i", vectors, vectors) - 2 * dots
            if by_dot:
                squares[dots < np.maximum.reduceat(dots, starts, axis=1).repeat(counts, axis=1)] = np.inf
            own = np.einsum("ij,ij->i", queries, queries)[:, None]
            result[:, filled] = np.maximum(np.minimum.reduceat(squares, starts, axis=1) + own, 0)
        return result

    def keep(self, row: int, kept: Array | bool) -> None:
        """Frees the track's vectors, but for those that `kept` marks."""
        slots = self.of(row).copy()
        kept = np.broadcast_to(kept, slots.shape)
        self._free += slots[~kept].tolist()
        self.counts[row] = kept.sum()
        self.slots[row, : self.counts[row]] = slots[kept]

    def _append(self, row: int, vector: Array) -> int:
        if not self._used:
            self.vectors = np.zeros((64, len(vector)), vector.dtype)
        count = len(self.of(row))
        slot = self._free.pop() if self._free else self._used
        self._used = max(self._used, slot + 1)
        self.vectors, self.slots = grown(self.vectors, self._used), grown(self.slots, count + 1, axis=1)
        self.vectors[slot], self.slots[row, count], self.counts[row] = vector, slot, count + 1
        return slot


class Window(Bank):
    """Each track's last `length` vectors; all of them when that is 0."""

    def __init__(self, length: int) -> None:
        super().__init__()
        self.length = length

    def add(self, row: int, vector: Array, time: float) -> None:
        if 0 < self.length < len(self.of(row)):  # the window has been shortened
            self.keep(row, np.arange(len(self.of(row)))[::-1] < self.length)
        slots = self.of(row)
        if 0 < self.length == len(slots):
            oldest = slots[0]
            slots[:-1], slots[-1] = slots[1:], oldest
            self.vectors[oldest] = vector
        else:
            self._append(row, vector)


class MovingAverage(Bank):
    """The mean of each track's last `length` vectors."""

    def __init__(self, length: int) -> None:
        super().__init__()
        self._window = Window(length)

    def add(self, row: int, vector: Array, time: float) -> None:
        self._window.add(row, vector, time)
        slot = self.of(row)[0] if len(self.of(row)) else self._append(row, vector)
        self.vectors[slot] = self._window.vectors[self._window.of(row)].mean(axis=0)

    def keep(self, row: int, kept: Array | bool) -> None:
        super().keep(row, kept)
        self._window.keep(row, kept)
