"""Fits the coloured points of local tracks to a frame, and says how well they agree with its colour and depth."""

from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.perception.local_tracks import INNER
from egomem_ros.perception.odometry import PosedFrame

NEAREST = 0.1  # metres
COLOUR_TOLERANCE = 75.0  # summed over the channels, in good light
DARK_TOLERANCE = 25.0  # for black, which would otherwise be taken for any shadow
FINE_STEP, WIDE_STEP = 4.0, 13.0  # pixels; the first allows for errors of pose and timing, the second for a hand
SHIFT_COST = 0.002  # for each pixel: on an even surface every shift fits, and the least one is right
LOOSE_DEPTH = 0.25  # of its range; depth lags behind colour, so that of a moving thing says little
_CHANNELS = np.ones(3, np.float32)
_GRID = np.stack(np.meshgrid(*[np.arange(-2, 3, dtype=np.float32)] * 2), axis=-1).reshape(-1, 2)
_CROSS = _GRID[np.abs(_GRID).max(axis=1) <= 1]
# Each search is a series of shifts to try, from coarse to fine.
NEAR_SEARCH = _GRID * FINE_STEP, _CROSS * FINE_STEP * 0.4
WIDE_SEARCH = _GRID * WIDE_STEP, *NEAR_SEARCH
FLOW_SEARCH = (_CROSS * FINE_STEP * 0.4,)


@dataclass
class Fit:
    """A placement of several tracks, as arrays with one row each."""

    pixels: Array
    z: Array  # of the inner points
    visible: Array  # which inner points are in the image, with nothing in front of them
    agreeing: Array  # which of those look as they did
    tint: Array  # how far the mean colour is off, whatever the exposure, as a length in log RGB

    @property
    def agreement(self) -> Array:
        shares: Array = self.agreeing.sum(axis=1) / np.maximum(self.visible.sum(axis=1), 12)
        return shares

    def adopt(self, rows: Array, other: "Fit", chosen: Array) -> None:
        for name, values in vars(self).items():
            values[rows[chosen]] = getattr(other, name)[chosen]


def common_shift(pixels: Array, colours: Array, posed: PosedFrame) -> Array:
    """An error of the pose shifts everything alike."""
    shifts = _GRID * 2 * FINE_STEP
    best: Array = shifts[_costs(pixels[:, :INNER:4], colours[:, ::4], shifts, posed).mean(axis=0).argmin()]
    return best


def fit(
    pixels: Array,
    z: Array,
    colours: Array,
    measured: Array,
    posed: PosedFrame,
    search: tuple[Array, ...],
    still: bool,
    depths: Array | None = None,
) -> Fit:
    """Fits tracks near `pixels`. Those that are not `still` may also have come nearer, or gone further.

    `depths` stand in for the frame's own at the inner points.
    """
    for shifts in search:
        pixels = pixels + shifts[_costs(pixels[:, :INNER:2], colours[:, ::2], shifts, posed).argmin(axis=1), None]
    inner = pixels[:, :INNER]
    depths = posed.depths_at(inner) if depths is None else depths
    known = (depths > 0) & measured[:, None]
    tolerance = 0.025 + 0.02 * z + 0.01 * z * z if still else LOOSE_DEPTH * z
    visible = posed.contains(inner) & (z > NEAREST) & ~(known & (depths < z - 1.5 * tolerance))
    same, tint = _compare_colours(posed.colours_at(inner), colours, visible, posed)
    agreeing = visible & same & ~(known & (depths > z + tolerance) & still)
    if not still:
        gaps = np.sort(np.where(known, depths - z, 0), axis=1)[:, INNER // 2, None]
        z = z + np.where(np.abs(gaps) < tolerance[:, :1], gaps, 0)
    return Fit(pixels, z, visible, agreeing, tint)


def contrast(pixels: Array, colours: Array, posed: PosedFrame) -> Array:
    """Returns how much better each track fits at `pixels` than half its size to any side, from 0 to about 1."""
    inner = pixels[:, :INNER:2]
    steps = np.ptp(inner, axis=1).mean(axis=1) / 2 + FINE_STEP
    around = (inner[:, None] + _CROSS[:, None] * steps[:, None, None, None]).reshape(-1, *inner.shape[1:])
    costs = _costs(around, np.repeat(colours[:, ::2], len(_CROSS), axis=0), _CROSS[4:5], posed).reshape(len(inner), -1)
    gains: Array = np.delete(costs, 4, axis=1).mean(axis=1) - costs[:, 4]
    return gains


def _costs(pixels: Array, colours: Array, shifts: Array, posed: PosedFrame) -> Array:
    """Returns how badly each track fits at each shift, from 0 to about 1."""
    inside, worst = posed.contains(pixels).astype(np.float32), 1.5 * COLOUR_TOLERANCE * posed.brightness
    weights = inside / np.maximum(inside.sum(axis=1, keepdims=True), 1) / worst
    # Each track is one flat row, as NumPy is slow over short last axes.
    places = pixels.reshape(len(pixels), 1, -1) + np.tile(shifts, pixels.shape[1])
    seen = posed.colours_at(places.reshape(len(pixels), -1, 2)).reshape(len(pixels), len(shifts), -1)
    differences = np.abs(seen - colours.reshape(len(pixels), 1, -1))
    errors = (differences.reshape(-1, 3) @ _CHANNELS).reshape(len(pixels), len(shifts), -1)
    misfits = (np.minimum(errors, worst) @ weights[..., None])[..., 0]
    costs: Array = misfits + SHIFT_COST * np.linalg.norm(shifts, axis=1)
    return costs


def _compare_colours(seen: Array, expected: Array, visible: Array, posed: PosedFrame) -> tuple[Array, Array]:
    """Returns which points look the same, and each track's change of tint. Both allow for a change of exposure."""
    weights = (visible / np.maximum(visible.sum(axis=1, keepdims=True), 1)).astype(np.float32)[:, None]
    now, then = ((weights @ values)[:, 0] for values in (seen, expected))
    gain = np.clip((now @ _CHANNELS + 0.1) / (then @ _CHANNELS + 0.1), 0.75, 1.33)
    change = np.log((now + 8) / (then + 8))  # the tint of black is noise
    tint = np.linalg.norm(change - change.mean(axis=1, keepdims=True), axis=1)
    tolerance = np.minimum(COLOUR_TOLERANCE * posed.brightness, DARK_TOLERANCE + 0.3 * (expected @ _CHANNELS))
    return np.abs(seen - expected * gain[:, None, None]) @ _CHANNELS < tolerance, tint
