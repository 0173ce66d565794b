"""Gives observations lasting identities, and says what has appeared, moved or gone."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from egomem_ros.records import SECOND_NS, Percept, Recollection, Sighting, Status, TrackUpdate
from egomem_ros.tracking.arrays import normalised
from egomem_ros.tracking.assigner import Assigner, PublishedAssigner
from egomem_ros.tracking.banks import MovingAverage, Window
from egomem_ros.tracking.choices import NEW
from egomem_ros.tracking.continuity import Continuity
from egomem_ros.tracking.cues import CUES
from egomem_ros.tracking.denstream import DenStream
from egomem_ros.tracking.linker import Linker
from egomem_ros.tracking.matchers import Lmk, Whareformer
from egomem_ros.tracking.origins import Origins
from egomem_ros.tracking.presence import Presence
from egomem_ros.tracking.runs import NOWHERE, REST_SECONDS, Place, Run
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.tracks import NO_ROW, Tracks
from egomem_ros.tracking.transformer import Transformer
from egomem_ros.tracking.weights import SHIPPED, Projection, load_weights, weights_file

LAG_SECONDS = 2.0  # a camera whose stamps lag more behind another's has a clock of its own
JUMP_SECONDS = 30.0  # taken to have passed when the clock has jumped back
LINGER_SECONDS = 3600.0  # a row without an id is dropped when unseen for this long
LOCATION_WINDOW = 10  # Whareformer's second of video, at the rate that its discovery can keep on a GPU
LMK_CONSTANTS = 0.68, 2.96, 0.66  # sharpness, reach and threshold, tuned on the training walks' raw DINOv2 features


def make_assigner(tracks: Tracks, settings: TrackerSettings) -> Assigner:
    if settings.assigner == "lmk":
        return PublishedAssigner(tracks, Lmk(MovingAverage(100), Window(1), *LMK_CONSTANTS), normalised)
    path = Path(settings.assigner_weights or weights_file(SHIPPED, settings.assigner)).expanduser()
    if settings.assigner == "egomem":
        return Linker(tracks, load_weights(path, len(CUES)), settings)
    weights, clusters = load_weights(path, 2), DenStream(settings.pruning, settings.max_clusters)
    matcher = Whareformer(clusters, Window(LOCATION_WINDOW), Transformer(weights), settings)
    return PublishedAssigner(tracks, matcher, Projection.stored(weights, "feature"))


@dataclasses.dataclass
class _Source:
    """One start of perception on one camera."""

    session: int
    epoch: int
    offset_ns: int = 0  # from its stamps to the tracker's clock, which never runs back
    heard: float = 0.0


class Tracker:
    def __init__(
        self,
        settings: TrackerSettings,
        recollection: Recollection = Recollection(),  # noqa: B008
        assigner: Callable[[Tracks, TrackerSettings], Assigner] = make_assigner,
    ) -> None:
        self._settings, self._tracks = settings, Tracks(recollection.next_id)
        self._assigner = assigner(self._tracks, settings)
        self._presence, self._origins = Presence(self._tracks), Origins(self._tracks)
        self._sources: dict[str, _Source] = {}
        self._world_frame, self._map_id = recollection.world_frame, recollection.map_id
        self._continuity = Continuity(self._tracks, self._assigner)
        self._swept = -math.inf
        self._recall(recollection)

    def update(self, percept: Percept) -> TrackUpdate:
        tracks, assigner = self._tracks, self._assigner
        self._greet(percept)
        correction = self._origins.correct(percept)
        if correction:
            assigner.relocate(np.flatnonzero(tracks.live))
        trusted = _unlocated(percept) if self._origins.outdated(percept) else percept
        runs = self._continuity.follow(trusted)
        assigner.assign(runs)
        assigner.repair(self._presence.update(trusted, runs))
        sightings = self._report(runs)
        if not correction and tracks.origin.any() and any(run.observation.view for run in runs):
            verified, correction = self._origins.realign()
            assigner.relocate(verified)
        self._sweep()
        events, tracks.events = tuple(tracks.events), []
        return TrackUpdate(percept, sightings, events, correction)

    def forget(self, object_id: int) -> None:
        """Erases an object. If it is in sight, it stays unreported until it has left."""
        tracks, row = self._tracks, self._tracks.resolve(object_id)
        if row != NO_ROW:
            self._continuity.forget(row)
            for each in (*np.flatnonzero(tracks.heir == row).tolist(), row):
                self._assigner.forget(each)

    def _recall(self, recollection: Recollection) -> None:
        tracks = self._tracks
        tracks.aliases.update(recollection.aliases)
        tracks.now = max((track.last_seen_ns / SECOND_NS for track in recollection.tracks), default=0.0)
        for track in recollection.tracks:
            if not track.descriptors:
                continue
            row = tracks.add(born=-1e9)  # at some time before all that follows
            tracks.ids[row], tracks.stamp_ns[row] = track.object_id, track.last_seen_ns
            tracks.seen[row] = track.last_seen_ns / SECOND_NS - 1e-3
            tracks.emptiness[row] = tracks.missing[row] = track.status is Status.MISSING
            tracks.unverified[row] = track.status is Status.UNVERIFIED
            if track.position is not None:
                tracks.put(row, Place(track.position, NOWHERE if track.extent is None else track.extent, 3.0))
                tracks.told[row] = track.position
            self._assigner.recall(row, track.descriptors)
        self._origins.doubt(np.flatnonzero(tracks.unverified), may_hold=True)

    def _greet(self, percept: Percept) -> None:
        """Advances the clock, and notices restarts of perception, of its clock and of its world frame."""
        tracks, source = self._tracks, self._sources.get(percept.camera)
        restarted = source is None or source.session != percept.session
        if source is None or restarted or source.epoch != percept.epoch:
            self._continuity.restart(percept.camera)
            self._sources.pop(percept.camera, None)
            source = _Source(percept.session, percept.epoch)
        time = (percept.stamp_ns + source.offset_ns) / SECOND_NS
        others = any(tracks.now - other.heard < LAG_SECONDS for other in self._sources.values())
        if time < tracks.now - (LAG_SECONDS if others else 0):
            resumed = tracks.now + (0 if others or source.heard else JUMP_SECONDS)
            source.offset_ns += round((resumed - time) * SECOND_NS)
            time = resumed
        tracks.now, tracks.now_ns = max(tracks.now, time), percept.stamp_ns
        source.heard, self._sources[percept.camera] = tracks.now, source
        if percept.thumbnail:
            tracks.has_depth = percept.thumbnail.depth is not None
        self._check_origin(percept, restarted and not others)

    def _check_origin(self, percept: Percept, restarted: bool) -> None:
        tracks, map_id, world_frame = self._tracks, self._settings.map_id, percept.world_frame
        renamed = world_frame and self._world_frame not in ("", world_frame) and not percept.correction
        if renamed or (restarted and not (map_id and map_id == self._map_id)):
            self._continuity.end(lambda key, run: True)
            other_map = bool(map_id and self._map_id and map_id != self._map_id)
            self._origins.doubt(np.flatnonzero(tracks.live & (tracks.origin == 0)), not other_map)
        self._world_frame, self._map_id = world_frame or self._world_frame, map_id

    def _report(self, runs: list[Run]) -> tuple[Sighting, ...]:
        tracks, sightings = self._tracks, []
        for run in runs:
            if run.row == NEW:
                continue
            place = tracks.estimate(run)
            if not tracks.ids[run.row] and not self._assigner.ready(run):
                continue
            resting = tracks.now - run.moved > REST_SECONDS
            tracks.publish(run.row, place, resting)
            place = place if resting or not run.measured.weight else run.measured
            position, extent = (None if math.isnan(each[0]) else each for each in (place.position, place.extent))
            observation = run.observation
            if parts := [other.observation.box for other in runs if other.part_of == run.row]:
                x0, y0, x1, y1 = zip(observation.box, *parts)
                observation = dataclasses.replace(observation, box=(min(x0), min(y0), max(x1), max(y1)))
            if not observation.view and run.unreported_view:  # it came while the run was held back
                observation = dataclasses.replace(observation, view=run.unreported_view)
            run.unreported_view = None
            sightings.append(Sighting(int(tracks.ids[run.row]), observation, position, extent))
        return tuple(sightings)

    def _sweep(self) -> None:
        tracks = self._tracks
        if tracks.now - self._swept > 60:
            self._swept = tracks.now
            stale = tracks.live & (tracks.ids == 0) & (tracks.seen < tracks.now - LINGER_SECONDS)
            stale[[row for run in tracks.runs.values() for row in (run.row, run.predecessor) if row != NEW]] = False
            stale[tracks.heir[tracks.heir >= 0]] = False
            for row in np.flatnonzero(stale & (tracks.origin == 0)).tolist():
                self._assigner.forget(row)


def _unlocated(percept: Percept) -> Percept:
    observations = tuple(dataclasses.replace(each, position=None, surface=None) for each in percept.observations)
    return dataclasses.replace(percept, observations=observations, pose=None)
