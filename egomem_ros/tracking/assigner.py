"""What the tracker asks of an assigner, and the published matchers in that form."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import Descriptor
from egomem_ros.tracking.choices import NEW
from egomem_ros.tracking.matchers import Matcher
from egomem_ros.tracking.runs import Run
from egomem_ros.tracking.tracks import Tracks


class Assigner(Protocol):
    def assign(self, runs: Sequence[Run]) -> None:
        """Gives rows to the runs of one frame, or changes them. A run that is left with NEW is not reported."""

    def ready(self, run: Run) -> bool:
        """Tells whether a run whose row has no id yet may be reported."""

    def close(self, run: Run) -> None:
        """Takes in a run that has ended."""

    def repair(self, rows: Sequence[int]) -> None:
        """Takes in that the places of these rows seem to be empty."""

    def recall(self, row: int, descriptors: Sequence[Descriptor]) -> None:
        """Takes in how a remembered object looks."""

    def relocate(self, rows: Array) -> None:
        """Takes in that the positions of these rows have been corrected."""

    def forget(self, row: int) -> None:
        """Removes the row, and all that was learnt of it."""


class PublishedAssigner:
    """Matches every view anew and learns from it at once, as the papers do. It repairs nothing."""

    def __init__(self, tracks: Tracks, matcher: Matcher, project: Callable[[Array], Array]) -> None:
        self._tracks, self._matcher, self._project = tracks, matcher, project

    def assign(self, runs: Sequence[Run]) -> None:
        tracks, free = self._tracks, self._tracks.live.copy()
        free[[run.row for run in runs if run.row != NEW and not run.observation.view]] = False
        views = [run.observation.view for run in runs if run.observation.view]
        if not views:
            return
        runs = [run for run in runs if run.observation.view]
        descriptors = self._project(np.stack([view.descriptor.feature for view in views]))
        locations = np.stack([run.measured.position for run in runs])
        rows = self._matcher.match(descriptors, locations, np.flatnonzero(free)) if free.any() else [NEW] * len(runs)
        for run, row, descriptor, location in zip(runs, rows, descriptors, locations):
            if row == NEW or row != run.row:
                run.restart(tracks.add(tracks.now) if row == NEW else row)
            run.confidence = 1.0
            tracks.settle(run)
            self._matcher.learn(run.row, descriptor, location, tracks.now)

    def ready(self, run: Run) -> bool:
        return True

    def close(self, run: Run) -> None:
        if run.row != NEW:
            self._tracks.settle(run)

    def repair(self, rows: Sequence[int]) -> None:
        pass

    def recall(self, row: int, descriptors: Sequence[Descriptor]) -> None:
        for descriptor in descriptors:
            self._matcher.learn(row, self._project(descriptor.feature), self._tracks.position[row], self._tracks.now)

    def relocate(self, rows: Array) -> None:
        for row in rows[self._tracks.weight[rows] > 0]:
            self._matcher.location.keep(row, False)
            self._matcher.place(row, self._tracks.position[row], self._tracks.now)

    def forget(self, row: int) -> None:
        self._matcher.forget(row)
        self._tracks.remove(row)
