"""The published matchers as assigners. They match every view anew and learn from it at once, and revise nothing."""

from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from egomem_ros.geometry import Array, normalised
from egomem_ros.records import Descriptor, RememberedStay
from egomem_ros.tracking.assigner import World
from egomem_ros.tracking.association import NEW
from egomem_ros.tracking.objects import Decision
from egomem_ros.tracking.places import Place
from egomem_ros.tracking.published.banks import MovingAverage, Window
from egomem_ros.tracking.published.denstream import DenStream
from egomem_ros.tracking.published.matchers import Lmk, Matcher, Whareformer
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.stays import Stay
from egomem_ros.tracking.tracklets import Tracklet
from egomem_ros.tracking.transformer import Transformer
from egomem_ros.tracking.weights import FeatureProjection, load_weights

LMK_CONSTANTS = 0.68, 2.96, 0.66  # sharpness, reach and threshold, tuned on the training walks' raw DINOv2 features


def published_assigner(settings: TrackerSettings, weights_path: Path) -> "PublishedAssigner":
    if settings.assigner == "lmk":
        return PublishedAssigner(Lmk(MovingAverage(100), Window(1), *LMK_CONSTANTS), normalised, None)
    weights, window = load_weights(weights_path, 2), Window(1)
    matcher = Whareformer(DenStream(settings.pruning, settings.max_clusters), window, Transformer(weights), settings)
    return PublishedAssigner(matcher, FeatureProjection.stored(weights, "feature"), window)


class PublishedAssigner:
    """A matcher's track is an object, known by the row of its first stay.

    `window` is kept as long as a second has frames with views, as Whareformer's authors keep theirs.
    """

    embedding_size, hold_back = 0, 0.0

    def __init__(self, matcher: Matcher, project: Callable[[Array], Array], window: Window | None) -> None:
        self.matcher, self._project, self._window = matcher, project, window
        self._tracks: dict[int, Stay] = {}
        self._times: deque[float] = deque(maxlen=32)  # of the latest frames with views

    def embed(self, descriptor: Descriptor) -> Array:
        return np.zeros(0, np.float32)

    def assign(self, world: World, shown: Sequence[Tracklet], examined: Sequence[Stay]) -> dict[Stay, Decision]:
        views = {tracklet: view for tracklet in shown if (view := tracklet.observation.view)}
        if not views:
            return {}
        self._keep_time(world.clock.now)
        self._tracks = {row: stay for row, stay in self._tracks.items() if stay.row == row}
        held = {world.objects.of(tracklet.stay).stays[0].row for tracklet in shown if tracklet not in views}
        free = np.array(sorted(self._tracks.keys() - held), int)
        descriptors = self._project(np.stack([view.descriptor.feature for view in views.values()]))
        locations = np.stack([Place.of(tracklet.observation).position for tracklet in views])
        rows = self.matcher.match(descriptors, locations, free) if len(free) else [NEW] * len(views)
        decisions = {}
        for tracklet, row, descriptor, location in zip(views, rows, descriptors, locations):
            if row == NEW or world.objects.of(tracklet.stay).stays[0].row != row:
                stay = self._undecided_stay(world, tracklet)
                decisions[stay] = Decision(None if row == NEW else world.objects.of(self._tracks[row]).latest, 1.0)
                row = self._begin_track(stay) if row == NEW else row
            self.matcher.learn(row, descriptor, location, world.clock.now)
        return decisions

    def reconsider(self, world: World, stays: Sequence[Stay]) -> None:
        for owner in dict.fromkeys(map(world.objects.of, stays)):
            if owner.stays[0].row in self._tracks and owner.latest.place.weight:
                self.matcher.location.keep(owner.stays[0].row, False)
                self.matcher.place(owner.stays[0].row, owner.latest.place.position, world.clock.now)

    def recall(self, world: World, stay: Stay, remembered: RememberedStay) -> None:
        first = world.objects.of(stay).stays[0]
        if remembered.descriptor:
            row = first.row if first.row in self._tracks else self._begin_track(first)
            self.matcher.learn(row, self._project(remembered.descriptor.feature), stay.place.position, world.clock.now)

    def _keep_time(self, now: float) -> None:
        self._times.append(now)
        if self._window and len(self._times) > 1:
            self._window.length = max(round(1 / max(float(np.median(np.diff(self._times))), 1e-3)), 1)

    def _undecided_stay(self, world: World, tracklet: Tracklet) -> Stay:
        """Earlier sightings keep the id that they were given, so a tracklet that has had one goes on in a new stay."""
        if tracklet.stay.start < world.clock.now:
            world.tracklets.split(tracklet)
            tracklet.stay.views, tracklet.stay.watched_from = 1, None
            world.objects.admit([tracklet.stay])
        return tracklet.stay

    def _begin_track(self, stay: Stay) -> int:
        self.matcher.forget(stay.row)  # rows are used again
        self._tracks[stay.row] = stay
        return stay.row
