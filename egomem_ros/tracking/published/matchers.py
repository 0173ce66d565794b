"""The published matchers, LMK and Whareformer. Each sees one descriptor and one location for an observation."""

import numpy as np

from egomem_ros.geometry import Array, distances, normalised
from egomem_ros.tracking.arrays import grown, softmax
from egomem_ros.tracking.published.banks import Bank
from egomem_ros.tracking.published.choices import RESOLVERS, hungarian, shortlist
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.transformer import Transformer

UNKNOWN_GAP = 0.3  # metres; stands in for the distance when a location is absent, which the papers never meet
NO_TOKEN_THRESHOLD = 0.25  # without a New Track token, the paper starts a track below this confidence
LOOK_INERTIA = 9  # the weight of a track's look for the shortlist, against 1 for a new view


class Matcher:
    """Remembers each track's appearance and location. An absent location is NaN."""

    def __init__(self, appearance: Bank, location: Bank) -> None:
        self.appearance, self.location = appearance, location

    def match(self, descriptors: Array, locations: Array, rows: Array) -> list[int]:
        """Returns one of `rows`, of which there is at least one, or NEW for each observation."""
        raise NotImplementedError

    def learn(self, row: int, descriptor: Array, location: Array, time: float) -> None:
        self.appearance.add(row, descriptor, time)
        if not np.isnan(location[0]):
            self.place(row, location, time)

    def place(self, row: int, location: Array, time: float) -> None:
        self.location.add(row, location.astype(float), time)

    def forget(self, row: int) -> None:
        self.appearance.keep(row, False)
        self.location.keep(row, False)

    def costs(self, descriptors: Array, locations: Array, rows: Array, by_dot: bool = False) -> Array:
        """Returns the paper's equation 1, as (observations, tracks, 2)."""
        gaps = np.sqrt(self.location.nearest(locations.astype(float), rows))
        gaps[np.isnan(gaps)] = UNKNOWN_GAP
        return np.stack([self.appearance.nearest(descriptors, rows, by_dot), gaps], axis=-1)


class Lmk(Matcher):
    """Lift, Match and Keep (Plizzari et al., 2025): a set cost, Hungarian matching, and a threshold for new tracks."""

    def __init__(self, appearance: Bank, location: Bank, sharpness: float, reach: float, threshold: float) -> None:
        super().__init__(appearance, location)
        self._sharpness, self._reach, self._threshold = sharpness, reach, threshold

    def match(self, descriptors: Array, locations: Array, rows: Array) -> list[int]:
        costs = self.costs(descriptors, locations, rows)
        total = np.log1p(self._sharpness * costs[..., 0]) + costs[..., 1] / self._reach
        scores = -np.column_stack([np.full(len(total), self._threshold), total])
        return hungarian(scores, np.broadcast_to(rows, total.shape))


class Whareformer(Matcher):
    def __init__(self, appearance: Bank, location: Bank, network: Transformer, settings: TrackerSettings) -> None:
        super().__init__(appearance, location)
        self._network, self._settings = network, settings
        # One look and one place for each track are enough to draw up a shortlist.
        self._looks, self._places = np.zeros((0, 0), np.float32), np.zeros((0, 3), np.float32)

    def match(self, descriptors: Array, locations: Array, rows: Array) -> list[int]:
        costs, candidates = self._tokens(descriptors, locations, rows)
        confidences = softmax(self._network.logits(costs))
        if not self._network.has_new_track_token:
            confidences = np.column_stack([np.full(len(costs), NO_TOKEN_THRESHOLD), confidences])
        return RESOLVERS[self._settings.conflicts](confidences, candidates)

    def learn(self, row: int, descriptor: Array, location: Array, time: float) -> None:
        known = len(self.appearance.of(row)) > 0
        super().learn(row, descriptor, location, time)
        if not self._looks.size:  # the first descriptor shows how long they are
            self._looks = np.zeros((0, len(descriptor)), np.float32)
        self._looks, self._places = grown(self._looks, row + 1), grown(self._places, row + 1, np.nan)
        self._looks[row] = normalised(LOOK_INERTIA * self._looks[row] + descriptor if known else descriptor)

    def place(self, row: int, location: Array, time: float) -> None:
        super().place(row, location, time)
        self._places = grown(self._places, row + 1, np.nan)
        self._places[row] = location

    def forget(self, row: int) -> None:
        super().forget(row)
        self._places[row : row + 1] = np.nan

    def _tokens(self, descriptors: Array, locations: Array, rows: Array) -> tuple[Array, Array]:
        """Returns the costs of each observation's candidates, and their rows."""
        if not 0 < self._settings.shortlist < len(rows):
            return self.costs(descriptors, locations, rows, by_dot=True), np.tile(rows, (len(descriptors), 1))
        similarities = (self._looks[: rows.max() + 1] @ descriptors.T)[rows].T
        gaps = distances(locations.astype(np.float32), self._places[rows])
        candidates = rows[shortlist(similarities, gaps, np.array(True), self._settings.shortlist)]
        listed = np.unique(candidates)
        costs = self.costs(descriptors, locations, listed, by_dot=True)
        return costs[np.arange(len(costs))[:, None], listed.searchsorted(candidates)], candidates
