"""Gives moving and lost things new masks between key frames, by discovery on a crop around them."""

from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array, box_areas, box_intersections
from egomem_ros.perception.contact import People
from egomem_ros.perception.discovery import Source
from egomem_ros.perception.odometry import PosedFrame
from egomem_ros.perception.projection import GOOD_AGREEMENT, Projection
from egomem_ros.perception.recognition import Recogniser, Recognition, expected_box, last_mask_box, reach

CROPS_A_SECOND, SAVED_CROPS = 10.0, 5  # for all things together
CROP_SECONDS, CROPS_AT_ONCE = 0.045, 3  # a frame may have a crop for each such time since the last, and always one
URGENT_GAP, HELD_GAP = 0.13, 0.39  # seconds between the masks of a thing that is slipping, and of one that is not
LOST_GAP = 0.06  # seconds between the first searches for a lost thing; the gap grows as they fail
PATIENT, IMPATIENT = 0.2, 8.0  # how fast it grows, with people near and without
SECOND_LOOK_GAP, DOUBTED = 1.5, 1.0  # seconds without a mask, and log-odds, at which a resting thing gets a crop too
LEAST_SIDE, WIDEST_MARGIN = 0.25, 0.25  # of the image's longer side
THING_SIDE, INPUT_SIDES = 56, (160, 256)  # pixels that the network gets, of the thing and of the whole crop


class Redetector:
    def __init__(self, source: Source, recogniser: Recogniser) -> None:
        self._source, self._recogniser = source, recogniser
        self._credit, self._credited_at = 0.0, -np.inf

    def is_due(self, projections: Sequence[Projection], posed: PosedFrame) -> bool:
        return any(_urgency(each, posed) >= 1 for each in projections)

    def redetect(self, projections: Sequence[Projection], posed: PosedFrame) -> list[Recognition]:
        """Searches for the tracks that need it most, as far as the budget of crops allows."""
        elapsed, self._credited_at = abs(posed.seconds - self._credited_at), posed.seconds
        self._credit = min(self._credit + elapsed * CROPS_A_SECOND, SAVED_CROPS)
        crops = int(min(self._credit, max(elapsed / CROP_SECONDS, 1), CROPS_AT_ONCE))
        urgencies = {projection.track: _urgency(projection, posed) for projection in projections}
        wanted = sorted(
            (each for each in projections if urgencies[each.track]), key=lambda each: -urgencies[each.track]
        )
        recognitions: list[Recognition] = []
        while wanted and urgencies[wanted[0].track] >= 1 and crops:
            self._credit, crops = self._credit - 1, crops - 1
            window = _window(wanted[0], posed)
            within = [each is wanted[0] or _lies_in(each, window, posed) for each in wanted]
            sought = [each for each, inside in zip(wanted, within) if inside]
            wanted = [each for each, inside in zip(wanted, within) if not inside]
            known = {each.projection.track: each.masked for each in recognitions}
            recognitions += self._search(window, sought, [known.get(each.track, each) for each in projections], posed)
        return recognitions

    def _search(
        self, window: Array, sought: Sequence[Projection], others: Sequence[Projection], posed: PosedFrame
    ) -> list[Recognition]:
        for projection in sought:
            projection.track.searched_at = posed.seconds
        posed = posed.with_depth()
        instances, grid = self._source.discover_in(posed.frame, window, _input_side(window, sought, posed) ** 2)
        recognitions = self._recogniser.match(instances, sought, others, posed)
        if grid is not None:
            people, shapes = People(grid, window), {each.projection.track: each.shape for each in recognitions}
            for projection in sought:
                track = projection.track
                track.near_people = people.present
                track.touched = people.touch(shapes[track].pixels if track in shapes else projection.pixels)
        return recognitions


def is_sought(projection: Projection, posed: PosedFrame) -> bool:
    """Tells whether a track's thing may be somewhere else than its projection says."""
    track = projection.track
    if track.tracklet is None or track.seen_in is None:
        return False
    if projection.found:
        return track.moving or track.held or track.touched or track.log_odds < DOUBTED
    return track.held or bool(posed.contains(projection.pixels).mean() > 0.7 and projection.visible.mean() > 0.4)


def _urgency(projection: Projection, posed: PosedFrame) -> float:
    """Returns the time since a track's last search, as a share of what it should be; 0 if it needs none."""
    track = projection.track
    if not is_sought(projection, posed) or (not track.held and posed.sharpness < 0.4):
        return 0
    if not projection.found:
        failing = max(track.searched_at - track.seen_at, 0)
        gap = LOST_GAP + (PATIENT if track.near_people else IMPATIENT) * failing
    elif not track.moving and not track.held:
        gap = HELD_GAP if track.touched else SECOND_LOOK_GAP
    elif projection.agreement < GOOD_AGREEMENT or track.searched_at > track.shape.seconds:
        gap = URGENT_GAP if track.held else HELD_GAP
    elif track.held:
        gap = HELD_GAP
    else:
        return 0
    return min((posed.seconds - max(track.searched_at, track.shape.seconds) + 1e-3) / gap, 2) * (1 + 0.01 * track.held)


def _window(projection: Projection, posed: PosedFrame) -> Array:
    """Returns a box in the image, square if it fits, with room for the thing wherever it can be."""
    box, camera = expected_box(projection, posed), posed.frame.intrinsics
    size = np.array([camera.width, camera.height])
    side = max(
        1.2 * (box[2:] - box[:2]).max() + min(2 * reach(projection, posed), WIDEST_MARGIN * size.max()),
        LEAST_SIDE * size.max(),
    )
    sides, centre = np.minimum(side, size), (box[:2] + box[2:]) / 2
    if not projection.found:
        track = projection.track
        last = last_mask_box(track, posed).reshape(2, 2).mean(axis=0)
        first, second = (centre, last) if track.trail is None else (track.trail, centre)
        first, second = (second, first) if track.searches % 3 == 2 else (first, second)
        centre = first + np.clip((second - first) / 2, -side / 6, side / 6)
        track.searches += 1
    low = np.clip(centre - sides / 2, 0, size - sides)
    window: Array = np.concatenate([low, low + sides]).round().astype(int)
    return window


def _input_side(window: Array, sought: Sequence[Projection], posed: PosedFrame) -> int:
    boxes = np.array([expected_box(each, posed) for each in sought])
    zoom = THING_SIDE / np.sqrt(box_areas(boxes).min())
    return 32 * round(float(np.clip(zoom * np.sqrt(box_areas(window)), *INPUT_SIDES)) / 32)


def _lies_in(projection: Projection, window: Array, posed: PosedFrame) -> bool:
    box = expected_box(projection, posed)
    return bool(box_intersections(box[None], window[None])[0, 0] > 0.99 * box_areas(box))
