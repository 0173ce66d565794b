"""Adds to a match what it takes to go there and fetch the thing: goals, a box, its support and a sentence."""

import sqlite3
import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from egomem_ros.geometry import Array, lengths
from egomem_ros.goals.choice import FURTHEST, choose
from egomem_ros.goals.ground import FloorPlan, Ground, Look
from egomem_ros.queries import GoalSource, Match
from egomem_ros.store import catalogue, key_frames, viewpoints
from egomem_ros.store.neighbours import Company
from egomem_ros.store.viewpoints import Viewpoints
from egomem_ros.times import present_ns
from egomem_ros.views.sentences import Listener, sentence

TILE = 4.0  # metres; the things in such a square share one reading of the ground
RIM = FURTHEST + 0.8  # metres of ground that are read around it
SIGHT, STOREY = 4.0, 1.6  # metres: a camera that was further from the tile, or higher or lower, is left out
MOST_LOOKS = 200  # the nearest
KEPT_TILES = 16


class Guide:
    """Keeps the ground that it has read, for as long as nothing that it was read from changes."""

    def __init__(
        self, radius: float, floor_plan: Callable[[str], FloorPlan | None], clock: Callable[[], int] | None
    ) -> None:
        self._radius, self._floor_plan, self._clock = radius, floor_plan, clock
        self._turn = threading.Lock()
        self._tiles: dict[tuple[int, ...], tuple[bytes, FloorPlan | None, Ground]] = {}
        self._last_read: tuple[object, Company, dict[int, Viewpoints]] | None = None

    def with_goals(self, db: sqlite3.Connection, matches: list[Match]) -> list[Match]:
        maps = {match.map_number for match in matches if match.position is not None}
        company, known = self._read(db)
        known |= {number: Viewpoints.read(db, number) for number in maps - known.keys()}
        plan, grounds = self._floor_plan(key_frames.world_frame(db)) if maps else None, {}
        done = []
        for match in matches:
            if match.position is not None and (len(known[match.map_number].ids) or (plan and match.in_current_map)):
                eye = None if match.told or match.seen_from is None else match.seen_from[:3, 3]
                height = match.position[2] if eye is None else eye[2]
                tile = match.map_number, *(match.position[:2] // TILE).astype(int).tolist(), round(height)
                if tile not in grounds:
                    grounds[tile] = self._ground(db, tile, known[tile[0]], plan if match.in_current_map else None)
                match = _on_ground(match, match.position, eye, grounds[tile], company.places(match), self._radius)
            done.append(match)
        return done

    def with_sentences(self, db: sqlite3.Connection, matches: list[Match], as_of_ns: int | None) -> list[Match]:
        """A sentence about the past is worded as it would have been then, and tells of nothing else."""
        listener = self._listener(db) if as_of_ns is None else Listener(as_of_ns)
        company, _ = self._read(db)
        beside = (None if as_of_ns or match.in_hand else company.nearest_known(match) for match in matches)
        return [replace(each, sentence=sentence(each, other, listener)) for each, other in zip(matches, beside)]

    def _read(self, db: sqlite3.Connection) -> tuple[Company, dict[int, Viewpoints]]:
        """Returns what has been read since the file last changed: things, and the viewpoints of each map."""
        state, last = (db, db.execute("PRAGMA data_version").fetchone()[0], db.total_changes), self._last_read
        if last is None or last[0] != state:
            last = self._last_read = state, Company(db), {}
        return last[1:]

    def _listener(self, db: sqlite3.Connection) -> Listener:
        now_ns = self._clock() if self._clock else present_ns(catalogue.last_stamp_ns(db))
        if not (last := viewpoints.last(db)):
            return Listener(now_ns)
        pose, stamp_ns, is_alone = last
        # A camera that looks straight down faces the way in which its picture is up.
        ahead = pose[:2, 2] + np.sign(pose[2, 2]) * pose[:2, 1] * (abs(pose[2, 2]) > 0.7)
        is_there = bool(self._clock) and abs(now_ns - stamp_ns) < 1.2 * viewpoints.REFRESH_NS
        return Listener(now_ns, pose[:3, 3], ahead if is_alone else None, is_there)

    def _ground(
        self, db: sqlite3.Connection, tile: tuple[int, ...], known: Viewpoints, plan: FloorPlan | None
    ) -> Ground:
        corner, eyes = TILE * np.array(tile[1:3]), known.poses[:, :3, 3]
        gaps = lengths(np.maximum(np.abs(eyes[:, :2] - corner - TILE / 2) - TILE / 2, 0))
        near = np.flatnonzero((gaps < SIGHT) & (np.abs(eyes[:, 2] - tile[3]) < STOREY))
        near = near[np.lexsort((-near, gaps[near]))[:MOST_LOOKS]]
        source = known.ids[near].tobytes() + known.poses[near].tobytes()
        with self._turn:
            kept = self._tiles.pop(tile, None)
            if not kept or kept[0] != source or kept[1] is not plan:
                looks = [Look(known.poses[n], viewpoints.depth_map(db, known.ids[n])) for n in near]
                kept = source, plan, Ground.of(corner - RIM, TILE + 2 * RIM, looks, self._radius, plan)
            self._tiles = dict([*self._tiles.items(), (tile, kept)][-KEPT_TILES:])
        return kept[2]


def _on_ground(match: Match, position: Array, eye: Array | None, ground: Ground, others: Array, radius: float) -> Match:
    if ground.floor is not None and match.extent is not None and not match.in_hand:
        match = replace(match, support_height=max(float(position[2] - match.extent[2] / 2) - ground.floor, 0.0))
    thing = np.r_[position, np.zeros(3) if match.extent is None else match.extent]
    if not (goals := choose(ground, thing, eye, others, radius)):
        return match
    source = GoalSource.COSTMAP if ground.from_plan else GoalSource.DEPTH
    return replace(match, goal=goals[0], other_goals=tuple(goals[1:]), goal_source=source)
