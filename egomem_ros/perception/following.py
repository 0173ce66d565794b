"""Finds patches again in each frame: by reprojection, checked against depth and colour, or by their own motion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array, Box, cosines, invert, lengths, transform
from egomem_ros.perception.motion import Shot
from egomem_ros.perception.patches import INNER, Patch, is_whole

NEAREST = 0.1  # metres
COLOUR_TOLERANCE = 75.0  # summed over the channels
AGREEMENT = 0.5  # the share of a patch's visible points that must look as they did
# Blur smears the points' colours but spares their mean, so in a fast pass fewer will do if the mean has kept its tint.
AGREEMENT_IN_BLUR, BLURRED, SHARP = 0.28, 0.35, 0.8
TINT_COST = 1.5
RUN_GAP = 1.5  # seconds out of sight that end a run
MOTION_GAP = 0.65  # seconds for which a patch's own motion is still a guide
LEAST_PIXELS = 60
ARMS_REACH = 1.6  # metres; what moves further off is left to discovery, as small things there all look alike
FASTEST_START = 0.6  # metres a second; a thing at rest that seems to leap away is blurred, and something else fits
WIDEST_ANGLE = np.radians(50)  # from further round, the side that was seen says little about the object's outline
FINE_STEP, WIDE_STEP = 4.0, 13.0  # pixels; the first allows for errors of pose and timing, the second for a hand
SHIFT_COST = 0.002  # for each pixel: on an even surface every shift fits, and the least one is right
_CHANNELS = np.ones(3, np.float32)
_GRID = np.stack(np.meshgrid(*[np.arange(-2, 3, dtype=np.float32)] * 2), axis=-1).reshape(-1, 2)
_CROSS = _GRID[np.abs(_GRID).max(axis=1) <= 1]


@dataclass(frozen=True)
class Fix:
    """Where a patch lies in one frame."""

    patch: Patch
    pixels: Array  # of its points
    visible: Array  # which of the inner points are in the image, with nothing in front of them
    distance: float  # along the optical axis
    area: float  # visible pixels
    box: Box
    whole: bool
    found: bool  # the image there looks like it


@dataclass
class _Trial:
    """A placement of several patches, as arrays with one row each."""

    offsets: Array
    pixels: Array
    z: Array
    visible: Array
    agreement: Array
    tint: Array  # how far the mean colour is off, whatever the exposure, as a length in log RGB
    contrast: Array  # how much better the placement fits than those around it

    def adopt(self, rows: Array, other: "_Trial", chosen: Array) -> None:
        for name, values in vars(self).items():
            values[rows[chosen]] = getattr(other, name)[chosen]


def follow(patches: Sequence[Patch], shot: Shot) -> list[Fix]:
    """Returns a fix for each patch whose place is in the image, and moves those that were found."""
    patches = _near_view(patches, shot)
    if not patches:
        return []
    points = np.stack([patch.shape.points for patch in patches])
    colours = np.stack([patch.shape.colours for patch in patches])
    measured = np.array([patch.shape.measured for patch in patches]) & (shot.to_world is not None)
    unseen = shot.seconds - np.array([patch.seen_at for patch in patches])
    trial = _place(points, colours, measured, np.zeros((len(patches), 3)), shot, free=False)
    moving = np.zeros(len(patches), bool)
    # Most things stand still, so only those that fail to are looked for elsewhere.
    on_the_move = ~measured | [patch.moving for patch in patches]
    left_its_place = (trial.agreement < AGREEMENT) & (_in_image(trial.pixels, shot).mean(axis=1) > 0.9)
    rows = np.flatnonzero((on_the_move | (left_its_place & (trial.z < ARMS_REACH))) & (unseen < MOTION_GAP))
    for guess in (_drifted, _carried) if len(rows) else ():
        offsets = np.array([guess(patches[row], shot) for row in rows])
        other = _place(points[rows], colours[rows], measured[rows], offsets, shot, free=True)
        margin = np.where(measured[rows] & ~moving[rows], 0.2, 0.03)
        better = other.agreement > np.maximum(trial.agreement[rows] + margin, np.where(on_the_move[rows], 0.6, 0.75))
        better &= (other.contrast > 0.12) & (other.visible.mean(axis=1) > np.where(on_the_move[rows], 0.4, 0.8))
        leaps = lengths(other.offsets - [patches[row].offset for row in rows]) > FASTEST_START * (unseen[rows] + 0.05)
        better &= on_the_move[rows] | ~leaps
        trial.adopt(rows, other, better)
        moving[rows[better]] = True
    found = trial.agreement >= _needed_agreement(trial, unseen > RUN_GAP, shot)
    found &= moving | _seen_from_this_side(patches, shot)
    fixes = dict(_fixes(patches, trial, found, shot))
    for row, fix in fixes.items():
        _advance(fix, trial.offsets[row], bool(moving[row]), shot)
    return list(fixes.values())


def _needed_agreement(trial: _Trial, resuming: Array, shot: Shot) -> Array:
    """After a while out of sight, another thing may stand in a patch's place, and a change of tint tells of that."""
    needed = np.interp(shot.sharpness, [BLURRED, SHARP], [AGREEMENT_IN_BLUR, AGREEMENT]) + TINT_COST * trial.tint
    return np.where(resuming, needed, np.minimum(needed, AGREEMENT))


def _near_view(patches: Sequence[Patch], shot: Shot) -> list[Patch]:
    if not patches:
        return []
    camera = shot.frame.intrinsics
    local = transform(invert(shot.pose), np.array([patch.shape.centre for patch in patches]))
    columns, rows = camera.project(local)
    reach = np.array([patch.shape.extent for patch in patches]).max(axis=1) * camera.fx / np.maximum(local[:, 2], 0.1)
    beyond = np.maximum(np.maximum(-columns, columns - camera.width), np.maximum(-rows, rows - camera.height))
    near = (local[:, 2] > NEAREST) & (beyond < 0.6 * reach)
    return [patch for patch, close in zip(patches, near) if close or shot.seconds - patch.seen_at < MOTION_GAP]


def _seen_from_this_side(patches: Sequence[Patch], shot: Shot) -> Array:
    centres, eyes = np.array([(patch.shape.centre, patch.shape.eye) for patch in patches]).swapaxes(0, 1)
    return cosines(eyes - centres, shot.pose[:3, 3] - centres) > float(np.cos(WIDEST_ANGLE))


def _drifted(patch: Patch, shot: Shot) -> Array:
    return patch.offset + patch.velocity * (shot.seconds - patch.seen_at)


def _carried(patch: Patch, shot: Shot) -> Array:
    return transform(shot.pose @ invert(patch.seen_from), patch.shape.centre + patch.offset) - patch.shape.centre


def _place(points: Array, colours: Array, measured: Array, offsets: Array, shot: Shot, free: bool) -> _Trial:
    """Fits patches near `offsets`. A `free` patch may have moved far, also towards or away from the camera."""
    camera = shot.frame.intrinsics
    local = transform(invert(shot.pose), points + offsets[:, None])
    pixels = np.stack(camera.project(local), axis=-1).astype(np.float32).clip(-9999, 9999)
    z = local[:, :INNER, 2]
    contrast = np.zeros(len(points))
    if not free and len(points) > 2:  # an error of the pose shifts everything alike
        shifts = _GRID * 2 * FINE_STEP
        pixels += shifts[_costs(pixels[:, :INNER:4], colours[:, ::4], shifts, shot).mean(axis=0).argmin()]
    for shifts in [_GRID * WIDE_STEP] * free + [_GRID * FINE_STEP, _CROSS * FINE_STEP * 0.4]:
        costs = _costs(pixels[:, :INNER:2], colours[:, ::2], shifts, shot)
        pixels += shifts[costs.argmin(axis=1), None]
        contrast = np.maximum(contrast, costs.mean(axis=1) - costs.min(axis=1) - SHIFT_COST * np.abs(shifts).max())
    inner = pixels[:, :INNER]
    depths = shot.depths_at(inner)
    known = (depths > 0) & measured[:, None]
    if free:
        gaps = np.sort(np.where(known, depths - z, 0), axis=1)[:, INNER // 2]
        z = z + np.where(np.abs(gaps) < 0.25 * z[:, 0], gaps, 0)[:, None]
    tolerance = 0.025 + 0.02 * z + 0.01 * z * z
    visible = _in_image(inner, shot) & (z > NEAREST) & ~(known & (depths < z - 1.5 * tolerance))
    same, tint = _compare_colours(shot.colours_at(inner), colours, visible)
    agrees = visible & same & ~(known & (depths > z + tolerance))
    shifted = camera.unproject(inner[..., 0], inner[..., 1], z).mean(axis=1) - local[:, :INNER].mean(axis=1)
    agreement = agrees.sum(axis=1) / np.maximum(visible.sum(axis=1), 1)
    return _Trial(offsets + shifted @ shot.pose[:3, :3].T, pixels, z.mean(axis=1), visible, agreement, tint, contrast)


def _in_image(pixels: Array, shot: Shot) -> Array:
    camera, x, y = shot.frame.intrinsics, pixels[..., 0], pixels[..., 1]
    inside: Array = (x > -0.5) & (y > -0.5) & (x < camera.width - 0.5) & (y < camera.height - 0.5)
    return inside


def _costs(pixels: Array, colours: Array, shifts: Array, shot: Shot) -> Array:
    """Returns how badly each patch fits at each shift, from 0 to about 1."""
    inside = _in_image(pixels, shot).astype(np.float32)
    weights = inside / np.maximum(inside.sum(axis=1, keepdims=True), 1) / (1.5 * COLOUR_TOLERANCE)
    # Each patch is one flat row, as NumPy is slow over short last axes.
    places = pixels.reshape(len(pixels), 1, -1) + np.tile(shifts, pixels.shape[1])
    seen = shot.colours_at(places.reshape(len(pixels), -1, 2)).reshape(len(pixels), len(shifts), -1)
    differences = np.abs(seen - colours.reshape(len(pixels), 1, -1))
    errors = (differences.reshape(-1, 3) @ _CHANNELS).reshape(len(pixels), len(shifts), -1)
    misfits = (np.minimum(errors, 1.5 * COLOUR_TOLERANCE) @ weights[..., None])[..., 0]
    costs: Array = misfits + SHIFT_COST * np.linalg.norm(shifts, axis=1)
    return costs


def _compare_colours(seen: Array, expected: Array, visible: Array) -> tuple[Array, Array]:
    """Returns which points look the same, and each patch's change of tint. Both allow for a change of exposure."""
    weights = (visible / np.maximum(visible.sum(axis=1, keepdims=True), 1)).astype(np.float32)[:, None]
    now, then = ((weights @ values)[:, 0] for values in (seen, expected))
    gain = np.clip((now @ _CHANNELS + 0.1) / (then @ _CHANNELS + 0.1), 0.75, 1.33)
    change = np.log((now + 8) / (then + 8))  # the tint of black is noise
    tint = np.linalg.norm(change - change.mean(axis=1, keepdims=True), axis=1)
    return np.abs(seen - expected * gain[:, None, None]) @ _CHANNELS < COLOUR_TOLERANCE, tint


def _fixes(patches: Sequence[Patch], trial: _Trial, found: Array, shot: Shot) -> Iterator[tuple[int, Fix]]:
    """Yields the row and the fix of each patch of which enough is visible."""
    camera, counts = shot.frame.intrinsics, trial.visible.sum(axis=1)
    areas = np.array([patch.shape.area for patch in patches]) * counts / INNER
    areas *= camera.fx * camera.fy / np.maximum(trial.z, NEAREST) ** 2
    boxes = _boxes(trial, shot).tolist()
    for row in np.flatnonzero((counts >= 6) & (areas >= LEAST_PIXELS)).tolist():
        patch, box = patches[row], tuple(boxes[row])
        whole = patch.shape.whole and is_whole(box, camera.width, camera.height)
        distance, area = float(trial.z[row]), float(areas[row])
        yield row, Fix(patch, trial.pixels[row], trial.visible[row], distance, area, box, whole, bool(found[row]))


def _boxes(trial: _Trial, shot: Shot) -> Array:
    """Bounds what is in the image of each patch; of one that is much hidden, only what is visible."""
    camera, shown = shot.frame.intrinsics, _in_image(trial.pixels, shot)
    hidden = trial.visible.sum(axis=1, keepdims=True) < 0.65 * shown[:, :INNER].sum(axis=1, keepdims=True)
    shown[:, :INNER] &= trial.visible | ~hidden
    shown[:, INNER:] &= ~hidden
    edges = []
    for along, size in ((trial.pixels[..., 0], camera.width), (trial.pixels[..., 1], camera.height)):
        counted = shown | (~hidden & ((along < 0) | (along > size - 1)))  # what runs past a border reaches it
        low, high = np.where(counted, along, np.inf).min(axis=1), np.where(counted, along, -np.inf).max(axis=1) + 1
        edges.append(np.clip([low, high], 0, size))
    return np.stack(edges, axis=1).reshape(4, -1).T


def _advance(fix: Fix, offset: Array, moving: bool, shot: Shot) -> None:
    patch, elapsed = fix.patch, shot.seconds - fix.patch.seen_at
    if not fix.found:
        patch.lost_frames += bool(fix.visible.mean() > 0.6 and shot.sharpness > 0.4)
        return
    if elapsed > RUN_GAP and patch.run is not None:
        patch.resumed, patch.look_sent = True, False
    if elapsed > 0:
        patch.velocity = (offset - patch.offset) / elapsed * moving
    patch.offset, patch.moving, patch.lost_frames = offset, moving, 0
    patch.seen_at, patch.seen_from = shot.seconds, shot.pose
    if fix.whole and not patch.shape.measured and shot.to_world is not None:
        patch.rays.add(shot.pose[:3, 3], patch.shape.centre + offset)
