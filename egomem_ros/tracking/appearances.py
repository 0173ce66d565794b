"""How each track looks to the default assigner: clusters of shape and of colour, their means, and a fingerprint."""

from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import REID_SIZE
from egomem_ros.tracking.arrays import grown, normalised
from egomem_ros.tracking.denstream import DenStream
from egomem_ros.tracking.runs import Look

COLOUR_RADIUS = 0.1
MAX_VIEWS = 50.0  # beyond this, old views fade from the means


class Appearances:
    def __init__(self, feature_size: int, colour_size: int, max_clusters: int) -> None:
        self.sizes = feature_size, colour_size
        # Views come seconds or hours apart, so pruning by time would erase all but the latest.
        self.features = DenStream("never", max_clusters)
        self.colours = DenStream("never", max_clusters, COLOUR_RADIUS)
        self.mean_features = np.zeros((0, feature_size), np.float32)
        self.mean_colours = np.zeros((0, colour_size), np.float32)
        self.reids = np.zeros((0, REID_SIZE), np.float32)
        self.views = np.zeros(0)

    def learn(self, row: int, look: Look, time: float) -> None:
        self.features.add(row, look.feature, time)
        self.colours.add(row, look.colour, time)
        self._average(row, (look.feature, look.colour, look.reid), look.weight)

    def absorb(self, row: int, other: int, time: float) -> None:
        """Adds what is known of `other` to `row`."""
        for bank in (self.features, self.colours):
            for centre in bank.vectors[bank.of(other)]:
                bank.add(row, centre, time)
        self._average(row, [means[other] for means in self._means], self.views[other])

    def forget(self, row: int) -> None:
        self.features.keep(row, False)
        self.colours.keep(row, False)
        if row < len(self.views):
            self.views[row] = self.mean_features[row] = self.mean_colours[row] = self.reids[row] = 0

    def typical(self, row: int, count: int) -> tuple[list[Array], list[Array]]:
        """Returns the centres of the row's heaviest clusters of each kind, the heaviest last."""
        features, colours = (
            bank.vectors[bank.of(row)[bank.weights[bank.of(row)].argsort()[-count:]]]
            for bank in (self.features, self.colours)
        )
        return list(features), list(colours)

    def reserve(self, rows: int) -> None:
        self.views = grown(self.views, rows)
        self.mean_features, self.mean_colours, self.reids = (grown(means, rows) for means in self._means)

    @property
    def _means(self) -> tuple[Array, Array, Array]:
        return self.mean_features, self.mean_colours, self.reids

    def _average(self, row: int, vectors: Sequence[Array], weight: float) -> None:
        self.reserve(row + 1)
        for means, vector in zip(self._means, vectors):
            means[row] = normalised(means[row] * self.views[row] + vector * weight)
        self.views[row] = min(self.views[row] + weight, MAX_VIEWS)
