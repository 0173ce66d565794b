"""Gathers each tracklet's observations into a stay. Another begins when the thing is picked up, moved or put down."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import Descriptor, Observation, Percept, View
from egomem_ros.tracking.clock import SILENCE_SECONDS, Clock
from egomem_ros.tracking.maps import Maps
from egomem_ros.tracking.places import NOWHERE, Place
from egomem_ros.tracking.stays import Stay, Stays

TRUNCATED_WEIGHT = 0.3  # of a view that the border cuts
REST_SECONDS = 1.0  # a carried thing has been set down once it has stood still for this long
LET_GO_SECONDS = 0.4
STILL, LIFTED = 0.04, 0.08  # metres
HIDDEN_SECONDS = 5.0  # for which a hand may hide a thing, and perception still knows it
FASTEST = 2.0  # metres a second; what leaps further is something in front of the thing, or behind it


@dataclass(eq=False)
class Tracklet:
    stay: Stay
    observation: Observation  # the latest
    seen_at: float
    unreported_view: View | None = None  # it came while the stay was held back
    surface: Array | None = None  # points that wait for a thumbnail to give them colours
    forgotten: bool = False
    held_at: float = -np.inf

    @property
    def patience(self) -> float:
        """The seconds without a sighting after which it has ended."""
        return HIDDEN_SECONDS if self.observation.held else SILENCE_SECONDS


class Tracklets:
    def __init__(self, stays: Stays, maps: Maps, clock: Clock, embed: Callable[[Descriptor], Array]) -> None:
        self._stays, self._maps, self._clock, self._embed = stays, maps, clock, embed
        self._live: dict[tuple[str, int, int, int], Tracklet] = {}

    def update(self, percept: Percept) -> list[Tracklet]:
        """Returns the tracklet of each observation, unless it has had no view or is forgotten."""
        self._end_silent_ones()
        shown = []
        for observation in percept.observations:
            key = percept.camera, percept.stream_id, percept.epoch, observation.tracklet
            if key not in self._live and observation.view:
                self._live[key] = Tracklet(self._begin(self._embed(observation.view.descriptor)), observation, 0)
            if tracklet := self._live.get(key):
                tracklet.observation, tracklet.seen_at = observation, self._clock.now
                if not tracklet.forgotten:
                    self._observe(tracklet, percept)
                    shown.append(tracklet)
        return shown

    def followed(self) -> set[Stay]:
        """Returns the stays that may yet get more sightings."""
        return {tracklet.stay for tracklet in self._live.values()}

    def split(self, tracklet: Tracklet, *, for_certain: bool = False) -> None:
        """Goes on in a new stay, at the place of the latest observation. A certain link is never revised."""
        earlier = tracklet.stay
        stay = tracklet.stay = self._begin(earlier.embedding)
        stay.watched_from, stay.place, stay.stamp_ns = earlier, Place.of(tracklet.observation), earlier.stamp_ns
        stay.fixed = for_certain
        self._stays.touch(stay)
        self._stays.touch(earlier)

    def redirect(self, stay: Stay, into: Stay) -> None:
        for tracklet in self._live.values():
            if tracklet.stay is stay:
                tracklet.stay = into

    def drop(self, stay: Stay, *, for_good: bool) -> None:
        """Ends a removed stay's tracklets. Unless it is for good, each begins anew with its next view."""
        for key in [key for key, tracklet in self._live.items() if tracklet.stay is stay]:
            self._live[key].forgotten = True
            if not for_good:
                del self._live[key]

    def _begin(self, embedding: Array) -> Stay:
        return self._stays.begin(self._maps.current.session_id, self._clock.now, embedding)

    def _end_silent_ones(self) -> None:
        for key in [key for key, each in self._live.items() if self._clock.now - each.seen_at > each.patience]:
            if (stay := self._live.pop(key).stay) in self._stays:
                self._stays.touch(stay)

    def _observe(self, tracklet: Tracklet, percept: Percept) -> None:
        observation, stay = tracklet.observation, tracklet.stay
        if stay.place.weight and not self._maps.is_current(stay.session_id):
            self.split(tracklet)
            tracklet.stay.carried = stay.carried
        elif observation.held or stay.carried:
            self._carry(tracklet, Place.of(observation))
        # Following can slip onto something else, so only a new mask may change a place.
        elif observation.position is not None and (observation.discovered or observation.view or not stay.place.weight):
            self._measure(tracklet, Place.of(observation))
        stay = tracklet.stay
        stay.spans[-1][1], stay.stamp_ns, stay.session_id = (
            self._clock.now,
            percept.stamp_ns,
            self._maps.current.session_id,
        )
        stay.camera, stay.box = percept.camera, np.array(observation.box)
        if observation.bearing is not None and percept.pose is not None:
            stay.ray = percept.pose[:3, 3], observation.bearing
        if observation.view and not observation.view.repeated:
            weight = TRUNCATED_WEIGHT if observation.truncated else 1.0
            stay.add_views(self._embed(observation.view.descriptor), size_of(observation.surface), weight)
            tracklet.unreported_view, tracklet.surface = observation.view, observation.surface
            self._stays.touch(stay)

    def _carry(self, tracklet: Tracklet, measured: Place) -> None:
        """A hand that rests on a thing has not picked it up, and one that lets go for a moment has not put it down."""
        stay, now, held = tracklet.stay, self._clock.now, tracklet.observation.held
        tracklet.held_at = now if held else tracklet.held_at
        if not stay.carried:
            if stay.place.distance(measured) < LIFTED or (stay.place.weight and not measured.weight):
                return
            if stay.stamp_ns:  # it has been seen at rest
                self.split(tracklet, for_certain=True)
            tracklet.stay.carried = True
        elif now - tracklet.held_at >= LET_GO_SECONDS:
            self.split(tracklet, for_certain=True)
            return
        tracklet.stay.place = measured if measured.weight else tracklet.stay.place
        self._stays.touch(tracklet.stay)

    def _measure(self, tracklet: Tracklet, measured: Place) -> None:
        stay, now = tracklet.stay, self._clock.now
        before = stay.place
        if now - stay.moved_at < REST_SECONDS and before.distance(measured) > STILL:
            stay.place, stay.moved_at = measured, now  # a mean would lag behind
        elif before.apart(measured):
            self.split(tracklet)
            tracklet.stay.moved_at = now
            if before.distance(measured) > FASTEST * (now - stay.end + REST_SECONDS / 2):
                tracklet.stay.watched_from = None
        else:
            stay.place = before.then(measured)
        if not before.distance(stay.place) < STILL / 10 or before.weight < 1 or stay.moved_at > -np.inf:
            self._stays.touch(stay)


def size_of(surface: Array | None) -> Array:
    """Returns the spread of points along their principal axes, which does not change as a thing is turned."""
    if surface is None or len(surface) < 3:
        return NOWHERE
    spreads: Array = np.linalg.svd(surface - surface.mean(axis=0), compute_uv=False) / np.sqrt(len(surface))
    return spreads
