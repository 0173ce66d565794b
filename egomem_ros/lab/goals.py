"""Holds the goals of a simulated walk against its true room."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from egomem_ros.geometry import Array, distances, lengths
from egomem_ros.goals.ground import CELL, LETHAL, FloorPlan
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.models import pose_of
from egomem_ros.lab.sim.rooms import Room
from egomem_ros.lab.sim.walks import Walk, bounding_boxes
from egomem_ros.memory.finder import Finder
from egomem_ros.pipeline import Pipeline
from egomem_ros.queries import GoalSource, Match
from egomem_ros.records import Status
from egomem_ros.settings import Settings

RATE = 5.0
EYE_HEIGHTS = 1.2, 1.5  # of a robot and of a person; the seeds take turns
NEAR = 0.15  # metres from a remembered object to the thing that it stands for
REACH = 0.3, 1.3  # metres on the floor plan
SLACK = 0.05  # metres of the base's radius that may be lost to errors
KNEE = 0.15  # metres above the floor


@dataclass(frozen=True)
class Verdict:
    """Of one object's goal."""

    offered: bool  # as within reach, rather than as its viewpoint
    in_reach: bool
    on_free_floor: bool
    clear_view: bool
    support_error: float  # metres; NaN if no height is given


def judge(assets: Assets, seed: int, seconds: float, settings: Settings, folder: Path) -> dict[str, list[Verdict]]:
    """Returns the verdicts without a map and with one. A memory that the folder holds already is used again."""
    walk = Walk(assets, seed, seconds=seconds, rate=RATE, eye_height=EYE_HEIGHTS[seed % 2])
    path = folder / f"seed_{seed}_{seconds:g}_s.db"
    if not path.exists():
        (unfinished := path.with_suffix(".part")).unlink(missing_ok=True)
        with Pipeline(_with_memory(settings, unfinished)) as pipeline:
            for moment in walk:
                pipeline.update(moment.frame)
        unfinished.rename(path)
    story, end = walk.story, walk.times[-1]
    things = np.hstack(bounding_boxes(story.layout(end, story.route.camera(end))[0], len(story.items)))
    things, verdicts = things[~np.isnan(things[:, 0])], {}
    for name, plan in (("depth", None), ("map", _floor_plan(story.route.room))):
        with Finder(_with_memory(settings, path), floor_plan=lambda _, plan=plan: plan) as finder:  # type: ignore[misc]
            present = [match for match in finder.objects() if match.status is Status.PRESENT]
        verdicts[name] = [each for match in present if (each := _verdict(match, walk, things, settings))]
    return verdicts


def _with_memory(settings: Settings, path: Path) -> Settings:
    return replace(settings, memory=replace(settings.memory, memory=str(path)))


def _floor_plan(room: Room) -> FloorPlan:
    """Returns the map that a laser would give, if furniture were solid."""
    origin = -room.half - 2 * CELL
    xs, ys = (np.arange(start, -start, CELL) + CELL / 2 for start in origin)
    cells = [[LETHAL * (not room.is_free(np.array([x, y, KNEE]), 0)) for x in xs] for y in ys]
    return FloorPlan(np.array(cells, np.int8), CELL, pose_of((*origin, 0)))


def _verdict(match: Match, walk: Walk, things: Array, settings: Settings) -> Verdict | None:
    """`things` has rows of a centre and an extent. An object that is none of them is left out."""
    if match.position is None or match.goal is None:
        return None
    gaps = distances(match.position[None], things[:, :3])[0]
    if gaps.min() > NEAR:
        return None
    centre, extent = np.split(things[gaps.argmin()], 2)
    room, spot, radius = walk.story.route.room, match.goal[:2, 3], settings.memory.base_radius - SLACK
    lying = things[things[:, 2] - things[:, 5] / 2 < KNEE]
    boxes = np.vstack(
        [
            room.footprints[room.heights > KNEE],
            np.c_[lying[:, :2] - lying[:, 3:5] / 2, lying[:, :2] + lying[:, 3:5] / 2],
        ]
    )
    clearances = lengths(np.maximum(np.maximum(boxes[:, :2] - spot, spot - boxes[:, 2:]), 0))
    return Verdict(
        match.goal_source is not GoalSource.VIEWPOINT,
        bool(REACH[0] <= lengths(spot - centre[:2]) <= REACH[1]),
        bool((clearances >= radius).all() and (np.abs(spot) <= room.half - radius).all()),
        room.is_clear(np.r_[spot, walk.script.eye_height], centre),
        np.nan if match.support_height is None else abs(match.support_height - centre[2] + extent[2] / 2),
    )
