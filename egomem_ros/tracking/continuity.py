"""Turns observations into runs: it ends those that are over, and joins up those that perception broke off."""

import math
from collections.abc import Callable

import numpy as np

from egomem_ros.geometry import box_ious
from egomem_ros.records import Observation, Percept
from egomem_ros.tracking.assigner import Assigner
from egomem_ros.tracking.choices import NEW
from egomem_ros.tracking.runs import Run
from egomem_ros.tracking.tracks import NO_ROW, Tracks

PAUSE_SECONDS = 0.7  # a run keeps its track while it skips frames for this long
SILENCE_SECONDS = 2.0  # or while its camera sends nothing for this long
DORMANT_SECONDS = 10.0  # within which a run that has ended may still go on, without a new view
STEP, OVERLAP = 0.06, 0.6  # metres and IoU; with either, a new run that looks the same carries on one just paused
SAME_FEATURE, SAME_COLOUR = 0.6, 0.9  # cosines
Key = tuple[str, int]


class Continuity:
    def __init__(self, tracks: Tracks, assigner: Assigner) -> None:
        self._tracks, self._assigner = tracks, assigner
        self._dormant: dict[Key, tuple[Run, int]] = {}  # with the id that each had

    def follow(self, percept: Percept) -> list[Run]:
        """Returns the run of each observation, but for those of forgotten objects."""
        tracks = self._tracks
        shown = {(percept.camera, each.run): each for each in percept.observations}
        fresh = {key: each for key, each in shown.items() if key not in tracks.runs}
        paused = {key: run for key, run in tracks.runs.items() if key[0] == percept.camera and key not in shown}
        recent = {key: run for key, run in paused.items() if tracks.now - run.seen <= SILENCE_SECONDS}
        for old, new in _carried_on(recent, fresh):
            tracks.runs[new] = tracks.runs.pop(old)
            del fresh[new]
        # A new run may show a paused one's object after all, and then needs its track to be free.
        pause = 0 if any(each.view for each in fresh.values()) else PAUSE_SECONDS
        self.end(
            lambda key, run: (
                key not in shown and tracks.now - run.seen >= (pause if key[0] == percept.camera else SILENCE_SECONDS)
            )
        )
        for key, observation in fresh.items():
            tracks.runs[key] = self._start(key, observation)
        for key, observation in shown.items():
            tracks.runs[key].see(observation, percept.stamp_ns, tracks.now)
        return [tracks.runs[key] for key in shown if not tracks.runs[key].forgotten]

    def end(self, over: Callable[[Key, Run], bool]) -> None:
        tracks = self._tracks
        for key, run in list(tracks.runs.items()):
            if over(key, run):
                self._assigner.close(run)
                object_id = 0 if run.row == NEW else int(tracks.ids[run.row])
                if object_id and not tracks.missing[run.row]:
                    tracks.publish(run.row, run.estimate)
                self._dormant.pop(key, None)
                self._dormant[key] = tracks.runs.pop(key), object_id
        while self._dormant and tracks.now - next(iter(self._dormant.values()))[0].seen > DORMANT_SECONDS:
            del self._dormant[next(iter(self._dormant))]

    def restart(self, camera: str) -> None:
        """The camera's run numbers mean nothing any more."""
        self.end(lambda key, _: key[0] == camera)
        self._dormant = {key: each for key, each in self._dormant.items() if key[0] != camera}

    def forget(self, row: int) -> None:
        tracks = self._tracks
        for run in tracks.runs.values():
            run.forgotten |= row in (run.row, run.part_of)
        for run, object_id in self._dormant.values():
            run.forgotten |= tracks.resolve(object_id) == row

    def _start(self, key: Key, observation: Observation) -> Run:
        tracks = self._tracks
        run = Run(key[0], observation, tracks.now)
        if key in self._dormant:
            earlier, object_id = self._dormant.pop(key)
            run.forgotten, run.mark, run.unreported_view = earlier.forgotten, earlier.mark, earlier.unreported_view
            row = tracks.resolve(object_id)
            if row != NO_ROW and row == earlier.row and row not in tracks.held(key[0]) and not tracks.origin[row]:
                run.row, run.confidence = row, earlier.confidence
            elif not run.forgotten:
                run.looks = earlier.looks
        return run


def _carried_on(paused: dict[Key, Run], fresh: dict[Key, Observation]) -> list[tuple[Key, Key]]:
    """Pairs paused runs with new ones where there is no doubt. When every frame stands alone, all runs arise so."""
    pairs = []
    for old, run in paused.items():
        for new, observation in fresh.items():
            if not (observation.view and run.descriptor):
                continue
            descriptor, position = observation.view.descriptor, observation.position
            if descriptor.colour @ run.descriptor.colour < SAME_COLOUR:
                continue
            near = position is not None and math.dist(position, run.measured.position) < STEP
            if descriptor.feature @ run.descriptor.feature > SAME_FEATURE and (
                near or box_ious(np.array([observation.box]), np.array([run.observation.box])) > OVERLAP
            ):
                pairs.append((old, new))
    olds, news = [old for old, _ in pairs], [new for _, new in pairs]
    return [(old, new) for old, new in pairs if olds.count(old) == news.count(new) == 1]
