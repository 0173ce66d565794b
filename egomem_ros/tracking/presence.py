"""Tells from a thumbnail whether objects that are not in sight should have been.

A track keeps a few points of its surface, with their colours. Its place is empty when the camera sees past them,
or sees bare support there, however the pose may be off. What is hidden, dark or without depth says nothing.
"""

import math
from enum import Enum

import numpy as np

from egomem_ros.geometry import Array, Intrinsics, invert, transform
from egomem_ros.records import EventKind, Percept, Thumbnail
from egomem_ros.tracking.arrays import lengths
from egomem_ros.tracking.runs import Run
from egomem_ros.tracking.tracks import SURFACE_POINTS, Tracks

EMPTY_SECONDS = 0.9  # of thumbnails, before an object is called missing
LONGEST_THUMBNAIL = 0.35  # seconds that one thumbnail counts for, so that it takes at least three
UNFOUND_SEARCHES = 4  # after these, the assigner looks for the object among younger tracks
NEAREST, FURTHEST = 0.25, 4.0  # metres
LEAST_SPAN = 0.025  # of the image's width; a smaller object is lost in a thumbnail
DARK = 20  # of 255
POSE_ERROR = 0.03, 0.06, 0.2  # metres allowed: at least, when nothing in view shows the error, and at most
_LATTICE = np.array([(x, y, z) for x in (-0.25, 0, 0.25) for y in (-0.25, 0, 0.25) for z in (-0.1, 0.1, 0.3)])
_RING = np.array([(math.cos(turn), math.sin(turn)) for turn in np.arange(16) * math.pi / 8])


class Verdict(Enum):
    UNKNOWN = 0
    INTACT = 1
    EMPTY = 2


class Presence:
    def __init__(self, tracks: Tracks) -> None:
        self._tracks = tracks
        self._last_thumbnail: dict[str, float] = {}
        self._searched: set[str] = set()  # cameras, since their last thumbnail

    def update(self, percept: Percept, runs: list[Run]) -> list[int]:
        """Marks objects as missing. Returns the rows that now seem to have left their places."""
        tracks, thumbnail, camera = self._tracks, percept.thumbnail, percept.camera
        if percept.searched:
            self._searched.add(camera)
        if thumbnail is None or percept.pose is None:
            return []
        seconds = min(tracks.now - self._last_thumbnail.get(camera, -math.inf), LONGEST_THUMBNAIL)
        self._last_thumbnail[camera], searched = tracks.now, camera in self._searched
        self._searched.discard(camera)
        to_camera, error = invert(percept.pose), self._pose_error(runs)
        for run in runs:
            self._remember_surface(run, thumbnail, to_camera)
        left = []
        for row in self._in_view(thumbnail, to_camera):
            verdict = self._examine(row, thumbnail, to_camera, error, runs)
            if verdict is Verdict.INTACT:
                tracks.intact[row], tracks.emptiness[row] = tracks.now, tracks.missing[row]
                continue
            tracks.unfound[row] += searched
            was_empty = tracks.emptiness[row] >= 1
            tracks.emptiness[row] += (verdict is Verdict.EMPTY) * seconds / EMPTY_SECONDS
            if tracks.emptiness[row] >= 1 and not was_empty:
                tracks.missing[row] = True
                tracks.announce(EventKind.MISSING, row)
                left.append(row)
            elif searched and tracks.unfound[row] == UNFOUND_SEARCHES and tracks.ids[row]:
                left.append(row)
        return left

    def _pose_error(self, runs: list[Run]) -> float:
        """Objects in sight show how far the pose is off, by how far they seem to be from their places."""
        tracks = self._tracks
        joined = [run for run in runs if run.row >= 0 and not run.founder and run.observation.whole]
        offsets = np.array([run.measured.position - tracks.position[run.row] for run in joined]).reshape(-1, 3)
        offsets = offsets[~np.isnan(offsets[:, 0])]
        least, unknown, most = POSE_ERROR
        return min(least + math.hypot(*np.median(offsets, axis=0)), most) if len(offsets) else unknown

    def _remember_surface(self, run: Run, thumbnail: Thumbnail, to_camera: Array) -> None:
        tracks, points = self._tracks, run.surface
        if points is None or run.row < 0 or run.confidence < 0.5:
            return
        run.surface = None
        if tracks.now - run.moved > 0.5 and (run.observation.whole or math.isnan(tracks.surface[run.row, 0, 0])):
            points = points[np.arange(SURFACE_POINTS) * len(points) // SURFACE_POINTS]
            columns, rows, inside = _pixels(thumbnail.intrinsics, transform(to_camera, points))
            run.signature = points, np.where(inside[:, None], thumbnail.colour[rows, columns], np.nan)

    def _in_view(self, thumbnail: Thumbnail, to_camera: Array) -> list[int]:
        """Returns the rows out of sight whose places are well inside the image, near enough and not hidden."""
        tracks, camera = self._tracks, thumbnail.intrinsics
        centres = transform(to_camera, tracks.position[: tracks.size])
        chosen = (centres[:, 2] > NEAREST) & (centres[:, 2] < FURTHEST) & (tracks.origin[: tracks.size] == 0)
        chosen[tracks.held()] = False
        rows = np.flatnonzero(chosen & (tracks.emptiness[: tracks.size] < 1))
        (u, v), z = camera.project(centres[rows]), centres[rows, 2]
        margin, size = 0.06 * camera.width, np.nan_to_num(lengths(tracks.extent[rows]), nan=0.1)
        plain = (u > margin) & (u < camera.width - margin) & (v > margin) & (v < camera.height - margin)
        plain &= size * camera.fx / z > LEAST_SPAN * camera.width
        if thumbnail.depth is not None:
            plain[plain] = thumbnail.depth[v[plain].astype(int), u[plain].astype(int)] > (z - size / 2 - 0.1)[plain]
        return [int(row) for row in rows[plain]]

    def _examine(self, row: int, thumbnail: Thumbnail, to_camera: Array, error: float, runs: list[Run]) -> Verdict:
        tracks = self._tracks
        if thumbnail.depth is None:
            return Verdict.UNKNOWN
        covered = any(math.dist(run.measured.position, tracks.position[row]) < run.measured.radius / 2 for run in runs)
        if not math.isnan(tracks.surface[row, 0, 0]):
            return examine(
                transform(to_camera, tracks.surface[row]), tracks.surface_colours[row], thumbnail, error, covered
            )
        # Only the volume is known, as after a restart.
        points = transform(to_camera, tracks.position[row] + _LATTICE * tracks.extent[row])
        if math.isnan(points[0, 0]):
            return Verdict.UNKNOWN
        if tracks.extent[row].min() > 1.5 * error:
            return examine(points, np.full(points.shape, np.nan, np.float32), thumbnail, error, covered)
        points = transform(to_camera, tracks.position[row] + 2 * _LATTICE * (tracks.extent[row] + [error, error, 0]))
        columns, rows, inside = _pixels(thumbnail.intrinsics, points)
        plain = (
            inside
            & (thumbnail.depth[rows, columns] > points[:, 2] - error)
            & (thumbnail.colour[rows, columns].max(1) > DARK)
        )
        overlooked = tracks.unfound[row] >= UNFOUND_SEARCHES and not covered
        return (
            Verdict.EMPTY
            if overlooked and plain.all() and _looks_bare(thumbnail, columns, rows, 1)
            else Verdict.UNKNOWN
        )


def examine(points: Array, colours: Array, thumbnail: Thumbnail, error: float, covered: bool) -> Verdict:
    """Looks for a surface, given in the optical frame. A place that another object has `covered` cannot look bare."""
    assert thumbnail.depth is not None
    camera, z = thumbnail.intrinsics, points[:, 2]
    columns, rows, inside = _pixels(camera, points)
    if inside.mean() < 0.9:
        return Verdict.UNKNOWN
    distance = float(z.mean())
    slack = 0.5 * error + 0.01 * distance**2  # along the ray
    depth, seen = thumbnail.depth[rows, columns], thumbnail.colour[rows, columns]
    level = np.abs(depth - z) <= slack + 0.01
    if (level & _alike(seen, colours)).mean() >= 0.6:
        return Verdict.INTACT if not math.isnan(colours[0, 0]) else Verdict.UNKNOWN
    past, bright = depth > z + slack, seen.max(axis=-1) > DARK
    bare = level & bright & (not covered and _looks_bare(thumbnail, columns, rows))
    if (past | bare).mean() < 0.8 or bright.mean() < 0.5:
        return Verdict.UNKNOWN
    # The object may yet be a little to one side, nearer or further, if the pose is off.
    reach = math.ceil((error + 0.01 * distance) * camera.fx / distance)
    steps = np.arange(-reach, reach + 1, 1 + reach // 9)
    around = (
        np.clip(rows + steps[:, None, None], 0, camera.height - 1),
        np.clip(columns + steps[:, None], 0, camera.width - 1),
    )
    depth = thumbnail.depth[around]
    matches = (np.abs(depth - z) <= slack + 0.5 * error) & _alike(thumbnail.colour[around], colours) | (depth == 0)
    return Verdict.EMPTY if matches.mean(axis=-1).max() < 0.6 else Verdict.UNKNOWN


def _pixels(camera: Intrinsics, points: Array) -> tuple[Array, Array, Array]:
    """Returns each point's column and row, moved into the image, and whether it was there."""
    u, v = camera.project(points)
    columns, rows = np.clip(u.round(), 0, camera.width - 1), np.clip(v.round(), 0, camera.height - 1)
    return columns.astype(int), rows.astype(int), (np.abs(columns - u) < 1) & (np.abs(rows - v) < 1)


def _alike(seen: Array, colours: Array) -> Array:
    """Compares colours, allowing for a change of exposure. An unknown colour is like any."""
    seen = seen.astype(np.float32)
    gain = (seen.sum(axis=(-1, -2), keepdims=True) + 1) / (colours.sum() + 1)
    alike: Array = ~(lengths(seen - colours * np.clip(gain, 0.7, 1.4)) > 45)
    return alike


def _looks_bare(thumbnail: Thumbnail, columns: Array, rows: Array, share: float = 0.75) -> bool:
    """The pixels look like much of what is around them. Unlike their old colours, that holds in any light."""
    camera, inner = thumbnail.intrinsics, thumbnail.colour[rows, columns].astype(np.float32)
    middle = np.array([columns.mean(), rows.mean()])
    ring = (middle + _RING * (np.array([np.ptp(columns), np.ptp(rows)]) * 0.85 + 3)).astype(int)
    outer = thumbnail.colour[ring[:, 1].clip(0, camera.height - 1), ring[:, 0].clip(0, camera.width - 1)]
    alike = lengths(inner[:, None] - outer) < 30
    return bool((alike.sum(axis=1) >= 3).mean() >= share)
