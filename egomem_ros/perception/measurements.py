"""The work on a key frame: discover, pair the masks with the local tracks, weigh the evidence, and describe.

It runs beside tracking, on copies of the tracks, and changes nothing itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from egomem_ros.geometry import cosines
from egomem_ros.networks.crops import close_view, crop_of
from egomem_ros.networks.descriptors import Describer
from egomem_ros.perception import existence
from egomem_ros.perception.contact import People
from egomem_ros.perception.discovery import Source
from egomem_ros.perception.local_tracks import Appearance, Description, LocalTrack, Shape, shape_of
from egomem_ros.perception.monocular import MonocularDepth
from egomem_ros.perception.odometry import PosedFrame
from egomem_ros.perception.overlaps import pair
from egomem_ros.perception.privacy import blurred_colour
from egomem_ros.perception.projection import LEAST_PIXELS, Projection
from egomem_ros.perception.recognition import Recogniser
from egomem_ros.perception.redetection import is_sought
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.perception.surroundings import surroundings
from egomem_ros.records import Frame, Instance, View

NEW_ANGLE, NEW_SCALE = 0.2, 1.6  # radians, and a ratio: the changes of viewpoint worth another descriptor
HELD_VIEW_GAP = 1.0  # seconds between the views of a thing in a hand, which turns it
# On one key frame, which bounds its delay. A thing is not reported before its first view, so those have more room.
MOST_VIEWS, MOST_FIRST_VIEWS = {"cpu": 12, "cuda": 128}, 48


@dataclass
class Measurement:
    """What a key frame says of one local track, old or new."""

    track: LocalTrack | None
    projection: Projection | None  # of the track as it was then
    log_odds: float
    shape: Shape | None = None  # None when it was missed
    appearance: Appearance | None = None
    description: Description | None = None
    evidence: float = 0.0  # what its mask adds; one that adds nothing makes no good view
    recognised: bool = False  # by its appearance, away from its projection
    changed: bool = False  # something else stands where the track was
    displaces: tuple[LocalTrack, ...] = ()  # its parts, or the pair that it was part of


@dataclass(frozen=True)
class KeyFrameResult:
    key: PosedFrame
    measurements: list[Measurement]
    people: People


class Measurer:
    def __init__(self, settings: PerceptionSettings, source: Source | None = None) -> None:
        self.source, self.describer = source or Source(settings), Describer(settings)
        self.recogniser, self._blurs = Recogniser(settings), settings.blur_people
        self._monocular = MonocularDepth(settings) if settings.depth_model else None
        self._crops_only, self._measured_at = settings.crops_only, -np.inf

    def measure(
        self, posed: PosedFrame, known: Sequence[tuple[LocalTrack, Projection]], earlier: Sequence[Frame]
    ) -> KeyFrameResult:
        """`known` pairs each track in view with its frozen projection."""
        posed, instances, people = self.discover(posed, earlier)
        old = [Measurement(track, projection, projection.track.log_odds) for track, projection in known]
        masked, rivals = self._associate(instances, old, posed)
        for measurement, instance in zip(masked, instances):
            measurement.shape = shape_of(instance, posed, _known_range(measurement.projection, posed))
        missed = [each for each in old if each.shape is None]
        self._weigh(instances, masked, missed, people, posed)
        due = [
            (each, instance)
            for each, instance, others in zip(masked, instances, rivals)
            if _confirm(each, others, posed)
        ]
        self._describe(due, people, posed)
        return KeyFrameResult(posed, masked + missed, people)

    def discover(self, posed: PosedFrame, earlier: Sequence[Frame]) -> tuple[PosedFrame, list[Instance], People]:
        """Returns the frame, with its depth completed if there is a model for that, and what it shows."""
        found, camera = self.source.discover(posed.frame), posed.frame.intrinsics
        if self._monocular and found.instances:
            posed = replace(posed, frame=self._monocular.complete(posed.frame, earlier))
        return posed, found.instances, People(found.people, np.array([0, 0, camera.width, camera.height]))

    def views(self, instances: Sequence[Instance], people: People, posed: PosedFrame) -> list[View]:
        """The descriptors are of the things as they were seen. The crops have any people in them blurred."""
        frame = posed.frame
        views = self.describer.views([crop_of(instance, frame) for instance in instances], posed.sharpness)
        colour = blurred_colour(instances, people.grid, frame) if views and self._blurs else frame.colour
        if colour is not frame.colour:
            crops = (crop_of(instance, replace(frame, colour=colour)) for instance in instances)
            views = [replace(view, crop=close_view(*crop)[0]) for view, crop in zip(views, crops)]
        if self._crops_only:
            return views
        return [replace(view, surroundings=jpeg) for view, jpeg in zip(views, surroundings(instances, frame, colour))]

    def _weigh(
        self,
        instances: Sequence[Instance],
        masked: Sequence[Measurement],
        missed: Sequence[Measurement],
        people: People,
        posed: PosedFrame,
    ) -> None:
        weight = min(abs(posed.seconds - self._measured_at) / existence.INDEPENDENT, 1)
        self._measured_at = posed.seconds
        shapes = [each.shape for each in masked if each.shape]
        evidence = existence.mask_evidence(instances, shapes, self.source.sureness(instances), people, posed)
        for each, term in zip(masked, evidence.tolist()):
            each.evidence = term
            each.log_odds = min(each.log_odds + (weight * max(term, 0) if each.track else term), existence.CEILING)
        for each in missed:
            assert each.projection
            each.log_odds += weight * existence.miss_evidence(each.projection, posed)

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
        matches = self.recogniser.match([instances[n] for n in free], sought, [each for _, each in placed], posed)
        for match in matches:
            found = paired[free[match.index]] = next(each for each in old if each.projection is match.projection)
            found.appearance, found.recognised = match.appearance, True
        measurements = [paired.get(n) or Measurement(None, None, existence.PRIOR) for n in range(len(instances))]
        return measurements, [[placed[m][0] for m in row] for row in rivals]

    def _describe(self, due: list[tuple[Measurement, Instance]], people: People, posed: PosedFrame) -> None:
        due.sort(key=lambda each: (_is_described(each[0]), -each[1].score))
        first_views = sum(not _is_described(measurement) for measurement, _ in due)
        due = due[: max(MOST_VIEWS[self.describer.network.device], min(first_views, MOST_FIRST_VIEWS))]
        views = self.views([instance for _, instance in due], people, posed)
        for (measurement, _), view in zip(due, views):
            assert measurement.shape is not None
            measurement.description = Description(view, measurement.shape)
            measurement.appearance = Appearance(
                view.descriptor.reid, view.descriptor.colour, measurement.shape.pixel_count
            )
            then = measurement.projection
            if then and not measurement.recognised and _has_changed(then, measurement.description):
                measurement.changed, measurement.log_odds = True, existence.PRIOR + measurement.evidence
                if measurement.log_odds < existence.REAL:  # the old thing's evidence is none for the new one
                    measurement.description = None


def _is_placed(projection: Projection) -> bool:
    """Tells whether a mask that overlaps a projection can be taken for its thing."""
    shown = projection.visible.sum() >= 6 and projection.area >= LEAST_PIXELS
    return projection.found or (shown and not projection.track.held and not projection.track.gone)


def _confirm(measurement: Measurement, rivals: Sequence[Measurement], posed: PosedFrame) -> bool:
    """Lets a real thing displace its rivals, and tells whether a view of it is due."""
    assert measurement.shape
    projection = measurement.projection
    if projection is None or projection.track.tracklet is None:
        if any(map(_is_held, rivals)):  # what is carried is one thing, however fingers cut its mask
            measurement.log_odds = existence.PRIOR
        # A part or a merged pair stays a candidate until it is likelier than what it contradicts.
        if measurement.log_odds < max([existence.REAL, *(rival.log_odds + existence.LEAD for rival in rivals)]):
            return False
    measurement.displaces = tuple(
        rival.track for rival in rivals if rival.track and not _is_held(rival) and not _is_held(measurement)
    )
    if measurement.evidence < 0 and projection and projection.track.description:
        return False
    return _view_is_due(projection, measurement.shape, posed)


def _is_described(measurement: Measurement) -> bool:
    return measurement.projection is not None and measurement.projection.track.description is not None


def _is_held(measurement: Measurement) -> bool:
    return measurement.projection is not None and measurement.projection.track.held


def _known_range(projection: Projection | None, posed: PosedFrame) -> float | None:
    if projection is None:
        return None
    point = None if projection.track.shape.measured else projection.track.rays.meeting_point()
    distance = 0.0 if point is None else float(posed.pixels_of(point)[1])
    return distance if distance > 0.2 else projection.distance


def _view_is_due(projection: Projection | None, shape: Shape, posed: PosedFrame) -> bool:
    if projection is None or projection.track.description is None:
        return True
    track, last = projection.track, projection.track.description
    if shape.truncated:
        return (track.resumed or not projection.found) and shape.area > last.shape.area / 2
    if not projection.found or track.resumed or last.shape.truncated or posed.sharpness > last.view.sharpness + 0.3:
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
