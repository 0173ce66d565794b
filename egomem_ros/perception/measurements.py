"""The work on a key frame: discover, pair the masks with the local tracks, weigh the evidence, and describe.

It runs beside tracking, on copies of the tracks, and changes nothing itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from egomem_ros.geometry import cosines
from egomem_ros.networks.crops import crop_of
from egomem_ros.networks.descriptors import Describer
from egomem_ros.perception import existence
from egomem_ros.perception.local_tracks import Appearance, Description, LocalTrack, Shape, shape_of
from egomem_ros.perception.monocular import MonocularDepth
from egomem_ros.perception.odometry import PosedFrame
from egomem_ros.perception.overlaps import pair
from egomem_ros.perception.projection import LEAST_PIXELS, Projection
from egomem_ros.perception.recognition import Recogniser
from egomem_ros.perception.redetection import is_sought
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.perception.sources import Source
from egomem_ros.records import Frame, Instance

NEW_ANGLE, NEW_SCALE = np.radians(18), 1.6  # the changes of viewpoint that are worth another descriptor
HELD_VIEW_GAP = 1.0  # seconds between the views of a thing in a hand, which turns it
MOST_VIEWS = {"cpu": 12, "cuda": 128}  # on one key frame; the other objects get theirs on the next


@dataclass
class Measurement:
    """What a key frame says of one local track, old or new."""

    track: LocalTrack | None
    projection: Projection | None  # of the track as it was then
    log_odds: float
    shape: Shape | None = None  # None when it was missed
    appearance: Appearance | None = None
    description: Description | None = None
    recognised: bool = False  # by its appearance, away from its projection
    changed: bool = False  # something else stands where the track was
    displaces: tuple[LocalTrack, ...] = ()  # its parts, or the pair that it was part of


class Measurer:
    def __init__(self, settings: PerceptionSettings, source: Source | None = None) -> None:
        self.source, self.describer = source or Source(settings), Describer(settings)
        self.recogniser = Recogniser(settings)
        self._monocular = MonocularDepth(settings) if settings.depth_model else None
        self._measured_at = -np.inf

    def discover(self, posed: PosedFrame, earlier: Sequence[Frame]) -> tuple[PosedFrame, list[Instance]]:
        """Returns the frame with its depth completed, if there is a model for that, and its instances."""
        instances = self.source.discover(posed.frame)
        if self._monocular and instances:
            posed = replace(posed, frame=self._monocular.complete(posed.frame, earlier))
        return posed, instances

    def measure(
        self, posed: PosedFrame, known: Sequence[tuple[LocalTrack, Projection]], earlier: Sequence[Frame]
    ) -> list[Measurement]:
        """`known` pairs each track in view with its frozen projection."""
        weight = min(abs(posed.seconds - self._measured_at) / existence.INDEPENDENT, 1)
        self._measured_at = posed.seconds
        posed, instances = self.discover(posed, earlier)
        old = [Measurement(track, projection, projection.track.log_odds) for track, projection in known]
        measurements, rivals = self._associate(instances, old, posed)
        shapes = [
            shape_of(mask, posed, _known_range(each.projection, posed)) for mask, each in zip(instances, measurements)
        ]
        evidence = existence.mask_evidence(instances, shapes, self.source.sureness(instances))
        for measurement, shape, term in zip(measurements, shapes, evidence.tolist()):
            measurement.shape = shape
            term = weight * max(term, 0) if measurement.track else term
            measurement.log_odds = min(measurement.log_odds + term, existence.CEILING)
        missed = [each for each in old if each.shape is None]
        for each in missed:
            assert each.projection
            each.log_odds += weight * _miss_evidence(each.projection, posed)
        due = [pair for pair, others in zip(zip(measurements, instances), rivals) if _confirm(pair[0], others, posed)]
        self._describe(due, posed)
        return measurements + missed

    def _associate(
        self, instances: Sequence[Instance], old: Sequence[Measurement], posed: PosedFrame
    ) -> tuple[list[Measurement], list[list[Measurement]]]:
        """Returns each instance's measurement and its rivals: by overlap, or else by its appearance."""
        placed = [(each, each.projection) for each in old if each.projection and _is_placed(each.projection)]
        partners, rivals = pair(instances, [projection for _, projection in placed])
        paired = {n: placed[m][0] for n, m in partners.items()}
        taken = {each.track for each in paired.values()}
        free = [n for n in range(len(instances)) if n not in paired]
        sought = [
            each.projection
            for each in old
            if each.projection and each.track not in taken and not each.projection.found
            if is_sought(each.projection, posed)
        ]
        matches = self.recogniser.match([instances[n] for n in free], sought, posed)
        for match in matches:
            found = paired[free[match.index]] = next(each for each in old if each.projection is match.projection)
            found.appearance, found.recognised = match.appearance, True
        measurements = [paired.get(n) or Measurement(None, None, existence.PRIOR) for n in range(len(instances))]
        return measurements, [[placed[m][0] for m in row] for row in rivals]

    def _describe(self, due: list[tuple[Measurement, Instance]], posed: PosedFrame) -> None:
        due.sort(key=lambda each: (bool(each[0].projection and each[0].projection.track.description), -each[1].score))
        due = due[: MOST_VIEWS[self.describer.network.device]]
        views = self.describer.views([crop_of(instance, posed.frame) for _, instance in due], posed.sharpness)
        for (measurement, _), view in zip(due, views):
            assert measurement.shape is not None
            measurement.description = Description(view, measurement.shape)
            measurement.appearance = Appearance(view.descriptor.reid, view.descriptor.colour)
            if measurement.projection and not measurement.recognised:
                measurement.changed = _has_changed(measurement.projection, measurement.description)


def _is_placed(projection: Projection) -> bool:
    """Tells whether a mask that overlaps a projection can be taken for its thing."""
    shown = projection.visible.sum() >= 6 and projection.area >= LEAST_PIXELS
    return projection.found or (shown and not projection.track.held and not projection.track.gone)


def _miss_evidence(projection: Projection, posed: PosedFrame) -> float:
    track = projection.track
    if track.tracklet is not None and (not projection.found or posed.seconds - track.shape.seconds < 0.5):
        return 0  # a thing that has left was real nonetheless, and a crop shows what a whole frame is too coarse for
    return existence.miss_evidence(projection, posed) * (1 if projection.found else 3)


def _confirm(measurement: Measurement, rivals: Sequence[Measurement], posed: PosedFrame) -> bool:
    """Lets a real thing displace its rivals, and tells whether a view of it is due."""
    assert measurement.shape
    projection = measurement.projection
    # A part or a merged pair stays a candidate until it is likelier than what it contradicts.
    # What has been carried is a whole thing, whatever masks say.
    needed = max([existence.REAL, *(np.inf if _is_held(rival) else rival.log_odds for rival in rivals)])
    if measurement.log_odds < needed and not (projection and projection.track.tracklet is not None):
        return False
    measurement.displaces = tuple(
        rival.track for rival in rivals if rival.track and not _is_held(rival) and not _is_held(measurement)
    )
    return _view_is_due(projection, measurement.shape, posed)


def _is_held(measurement: Measurement) -> bool:
    return measurement.projection is not None and measurement.projection.track.held


def _known_range(projection: Projection | None, posed: PosedFrame) -> float | None:
    if projection is None:
        return None
    point = None if projection.track.shape.measured else projection.track.rays.meeting_point()
    distance = 0.0 if point is None else float(posed.pixels_of(point)[1])
    return distance if distance > 0.2 else projection.distance


def _view_is_due(projection: Projection | None, shape: Shape, posed: PosedFrame) -> bool:
    if projection is None or projection.track.description is None or not projection.found:
        return True
    track, last = projection.track, projection.track.description
    if shape.truncated:
        return track.resumed and shape.area > last.shape.area / 2
    if track.resumed or last.shape.truncated or posed.sharpness > last.view.sharpness + 0.3:
        return True
    if track.held:
        return posed.seconds - last.shape.seconds > HELD_VIEW_GAP
    then, now = (each.eye - each.centre for each in (last.shape, shape))
    ratios = float(np.linalg.norm(then) / np.linalg.norm(now)), shape.area / last.shape.area
    growth = np.abs(np.log(ratios)).max()
    return bool(cosines(then, now) < np.cos(NEW_ANGLE) or growth > np.log(NEW_SCALE))


def _has_changed(projection: Projection, description: Description) -> bool:
    """Tracking vouches for a thing that it never lost. Otherwise the new view must resemble the last."""
    last = projection.track.description
    if last is None or (projection.found and not projection.track.resumed):
        return False
    old, new = last.view.descriptor, description.view.descriptor
    return bool(old.colour @ new.colour < 0.8 or (not last.shape.truncated and old.feature @ new.feature < 0.45))
