"""Finds local tracks again in each frame: by reprojection if they rest, and by optical flow if they do not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from egomem_ros.geometry import Array, Box, cosines, lengths
from egomem_ros.perception import fitting
from egomem_ros.perception.fitting import NEAREST, Fit
from egomem_ros.perception.flow import flow, stepping_stones
from egomem_ros.perception.local_tracks import INNER, SEARCH_SECONDS, TRACKLET_GAP, LocalTrack, Shape, is_truncated
from egomem_ros.perception.odometry import PosedFrame

AGREEMENT, GOOD_AGREEMENT = 0.5, 0.75  # the share of a track's visible points that look as they did: enough, and good
# Blur smears the points' colours but spares their mean, so in a fast pass fewer will do if the mean has kept its tint.
AGREEMENT_IN_BLUR, BLURRED, SHARP = 0.28, 0.35, 0.8
TINT_COST = 1.5
LEAST_CONTRAST = 0.1  # a fit that is no better than those around it lies on a wall, a table or a sleeve
FLOW_SECONDS = 1.0  # for which the points of a lost track go on with the flow
FRESH_MASK = 0.3  # seconds for which a mask vouches for a held thing whose colours change as it turns
DEPTH_LIFE = 0.35  # seconds for which a frame's depth serves those that have none
LEAST_PIXELS = 60
WIDEST_ANGLE = np.radians(50)  # from further round, the side that was seen says little about the object's outline


@dataclass(frozen=True)
class Projection:
    """Where a local track lies in one frame."""

    track: LocalTrack
    pixels: Array  # of its points
    visible: Array  # which of the inner points are in the image, with nothing in front of them
    agreeing: Array  # which of those look as they did
    distance: float  # along the optical axis
    area: float  # visible pixels
    box: Box
    truncated: bool
    found: bool  # the image there looks like it
    offset: Array  # of the object from its shape
    flowed: Array | None = None  # where flow has taken its points, if it was asked

    @property
    def agreement(self) -> float:
        return float(self.agreeing.sum() / max(self.visible.sum(), 1))

    def frozen(self) -> "Projection":
        """Returns the projection of a copy of the track, which later frames will not change."""
        return replace(self, track=replace(self.track, rays=replace(self.track.rays)))


def project(tracks: Sequence[LocalTrack], history: Sequence[PosedFrame]) -> list[Projection]:
    """Returns the projections into the last frame of the tracks whose places it shows, or that were just seen."""
    posed = history[-1]
    tracks = _near_view(tracks, posed)
    if not tracks:
        return []
    unseen = posed.seconds - np.array([track.seen_at for track in tracks])
    colours = np.minimum(np.stack([track.shape.colours for track in tracks]) * posed.light, 255)
    measured = np.array([track.shape.measured for track in tracks]) & (posed.to_world is not None)
    # Without depth and pose, or on the move, a thing is looked for where it last was, and not where its mask was.
    loose = ~measured | [track.moving for track in tracks]
    points = np.stack([track.shape.points + track.offset * each for track, each in zip(tracks, loose)])
    expected, z = posed.pixels_of(points)
    shift = fitting.common_shift(expected, colours, posed) if len(tracks) > 2 else np.zeros(2, np.float32)
    depths = _earlier_depths(tracks, z[:, :INNER], history) if posed.frame.depth is None else None
    fit = fitting.fit(expected + shift, z[:, :INNER], colours, measured, posed, fitting.NEAR_SEARCH, True, depths)
    found = (fit.agreement >= _needed_agreement(fit, unseen > TRACKLET_GAP, posed)) & _seen_from_this_side(
        tracks, posed
    )
    found &= np.array([not track.gone and not track.held for track in tracks])
    if (resuming := np.flatnonzero(found & (unseen > TRACKLET_GAP))).size:
        plain = fit.visible[resuming].sum(axis=1) > 0.5 * posed.contains(fit.pixels[resuming, :INNER]).sum(axis=1)
        found[resuming] = plain & (
            fitting.contrast(fit.pixels[resuming], colours[resuming], posed) > LEAST_CONTRAST / 2
        )
    # Most things stand still, so only those that fail to are looked for elsewhere.
    doubtful = (fit.agreement < np.where(loose, GOOD_AGREEMENT, AGREEMENT)) | [track.held for track in tracks]
    rows = np.flatnonzero(doubtful & (unseen < FLOW_SECONDS) & (z.min(axis=1) > NEAREST))
    flowed: dict[int, Array] = {}
    if len(rows):
        chosen = [tracks[row] for row in rows]
        flowed = dict(zip(rows.tolist(), pixels := _flowed(chosen, points[rows], history)))
        moved = _fit_moved(chosen, pixels, expected[rows], fit.z[rows], colours[rows], measured[rows], posed)
        margin = np.where(loose[rows], 0.03, 0.2)
        fresh = [track.held and posed.seconds - track.shape.seconds < FRESH_MASK for track in chosen]
        least = np.where(fresh, AGREEMENT_IN_BLUR, AGREEMENT)
        better = moved.agreement >= np.maximum(fit.agreement[rows] * found[rows] + margin, least)
        better &= (fitting.contrast(moved.pixels, colours[rows], posed) > LEAST_CONTRAST) & (
            moved.visible.mean(axis=1) > np.where(loose[rows], 0.2, 0.7)
        )
        better &= np.array([not track.gone for track in chosen])
        fit.adopt(rows, moved, better)
        found[rows[better]] = True
    return _projections(tracks, fit, found, flowed, posed)


def projection_of(track: LocalTrack, shape: Shape, box: Box, posed: PosedFrame) -> Projection:
    """Returns the projection of a track into the frame that has just given it this shape."""
    everywhere, distance = np.ones(INNER, bool), float(posed.pixels_of(shape.points[:INNER])[1].mean())
    return Projection(
        track,
        shape.pixels,
        everywhere,
        everywhere,
        distance,
        shape.pixel_count,
        box,
        shape.truncated,
        True,
        np.zeros(3),
    )


def _near_view(tracks: Sequence[LocalTrack], posed: PosedFrame) -> list[LocalTrack]:
    if not tracks:
        return []
    camera = posed.frame.intrinsics
    pixels, z = posed.pixels_of(np.array([track.shape.centre for track in tracks]))
    reach = np.array([track.shape.extent for track in tracks]).max(axis=1) * camera.fx / np.maximum(z, NEAREST)
    beyond = np.maximum(-pixels, pixels - (camera.width, camera.height)).max(axis=1)
    near = (z > NEAREST) & (beyond < 0.6 * reach)
    return [
        track
        for track, close in zip(tracks, near)
        if close or posed.seconds - track.seen_at < (SEARCH_SECONDS if track.held else 0.35)
    ]


def _earlier_depths(tracks: Sequence[LocalTrack], z: Array, history: Sequence[PosedFrame]) -> Array | None:
    """Returns depths for points at `z`, from how far before or behind them a recent frame saw a surface."""
    earlier = next((each for each in reversed(history) if each.frame.depth is not None), None)
    if earlier is None or history[-1].seconds - earlier.seconds > DEPTH_LIFE:
        return None
    pixels, then = earlier.pixels_of(np.stack([track.shape.points[:INNER] + track.offset for track in tracks]))
    depths = earlier.depths_at(pixels)
    return np.where(
        (depths > 0) & earlier.contains(pixels) & (then > NEAREST), np.maximum(z + depths - then, NEAREST), 0
    )


def _needed_agreement(fit: Fit, resuming: Array, posed: PosedFrame) -> Array:
    """After a while out of sight, another thing may stand in a track's place, and a change of tint tells of that."""
    needed = np.interp(posed.sharpness, [BLURRED, SHARP], [AGREEMENT_IN_BLUR, AGREEMENT]) + TINT_COST * fit.tint
    return np.where(resuming, needed, np.minimum(needed, AGREEMENT))


def _seen_from_this_side(tracks: Sequence[LocalTrack], posed: PosedFrame) -> Array:
    centres, eyes = np.array([(track.shape.centre, track.shape.eye) for track in tracks]).swapaxes(0, 1)
    return cosines(eyes - centres, posed.pose[:3, 3] - centres) > float(np.cos(WIDEST_ANGLE))


def _flowed(tracks: Sequence[LocalTrack], points: Array, history: Sequence[PosedFrame]) -> Array:
    """Brings each track's pixels to the last frame. Those of a new track have the discovery delay to make up."""
    pixels, trusted = np.stack([track.pixels for track in tracks]), np.stack([track.agreeing for track in tracks])
    times, held = np.array([track.flowed_at for track in tracks]), np.array([[track.held] for track in tracks])
    velocities, centres = np.stack([track.velocity for track in tracks]), points[:, :INNER].mean(axis=1)
    for since in np.unique(times):
        rows, stones = np.flatnonzero(times == since), stepping_stones(history, since)
        for before, after in pairwise(stones):
            standing = (after.pixels_of(centres[rows])[0] - before.pixels_of(centres[rows])[0]).clip(-200, 200)
            guesses = np.where(held[rows], velocities[rows] * (after.seconds - before.seconds), standing)
            pixels[rows] = flow(pixels[rows], trusted[rows], guesses, before, after)
    return pixels


def _fit_moved(
    tracks: Sequence[LocalTrack],
    flowed: Array,
    expected: Array,
    z: Array,
    colours: Array,
    measured: Array,
    posed: PosedFrame,
) -> Fit:
    """Flow fails on a thing that is plain, small or fast, so its colours are also searched for where it was heading."""
    growth = (_spread(flowed) / _spread(expected)).clip(0.7, 1.4)
    z = z / np.where(measured, 1, growth)[:, None]
    fit = fitting.fit(flowed, z, colours, measured, posed, fitting.FLOW_SEARCH, still=False)
    rows = np.flatnonzero(fit.agreement < AGREEMENT)
    if len(rows):
        ahead = np.stack(
            [
                track.pixels + track.velocity * (posed.seconds - track.flowed_at) if track.held else place
                for track, place in zip(tracks, expected)
            ]
        ).astype(np.float32)
        other = fitting.fit(ahead[rows], z[rows], colours[rows], measured[rows], posed, fitting.WIDE_SEARCH, False)
        fit.adopt(rows, other, other.agreement > GOOD_AGREEMENT)
    return fit


def _spread(pixels: Array) -> Array:
    spreads: Array = lengths(pixels - pixels.mean(axis=1, keepdims=True)).mean(axis=1) + 1e-3
    return spreads


def _projections(
    tracks: Sequence[LocalTrack], fit: Fit, found: Array, flowed: dict[int, Array], posed: PosedFrame
) -> list[Projection]:
    camera, counts = posed.frame.intrinsics, fit.visible.sum(axis=1)
    distances = np.maximum(fit.z.mean(axis=1), NEAREST)
    areas = np.array([track.shape.area for track in tracks]) * counts / INNER * camera.fx * camera.fy / distances**2
    found = found & (counts >= 6) & (areas >= LEAST_PIXELS)
    centres = posed.points_at(fit.pixels[:, :INNER], fit.z).mean(axis=1)
    return [
        Projection(
            track=track,
            pixels=fit.pixels[row],
            visible=fit.visible[row],
            agreeing=fit.agreeing[row],
            distance=float(distances[row]),
            area=float(areas[row]),
            box=tuple(box),
            truncated=track.shape.truncated or is_truncated(box, camera.width, camera.height),
            found=bool(found[row]),
            offset=centres[row] - track.shape.points[:INNER].mean(axis=0),
            flowed=flowed.get(row),
        )
        for row, (track, box) in enumerate(zip(tracks, _boxes(fit, posed).tolist()))
    ]


def _boxes(fit: Fit, posed: PosedFrame) -> Array:
    """Bounds what is in the image of each track; of one that is much hidden, only what is visible."""
    camera, shown = posed.frame.intrinsics, posed.contains(fit.pixels)
    hidden = fit.visible.sum(axis=1, keepdims=True) < 0.65 * shown[:, :INNER].sum(axis=1, keepdims=True)
    shown[:, :INNER] &= fit.visible | ~hidden
    shown[:, INNER:] &= ~hidden
    edges = []
    for along, size in ((fit.pixels[..., 0], camera.width), (fit.pixels[..., 1], camera.height)):
        counted = shown | (~hidden & ((along < 0) | (along > size - 1)))  # what runs past a border reaches it
        low, high = np.where(counted, along, np.inf).min(axis=1), np.where(counted, along, -np.inf).max(axis=1) + 1
        edges.append(np.clip([low, high], 0, size))
    return np.stack(edges, axis=1).reshape(4, -1).T
