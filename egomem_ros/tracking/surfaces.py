"""Compares the remembered surfaces of things with a thumbnail. A surface is rows of a point and its colour."""

from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array, Intrinsics, lengths, transform
from egomem_ros.records import Thumbnail
from egomem_ros.tracking.places import Place

POINTS = 24
UNKNOWN_ERROR = 0.06  # metres allowed for a pose that nothing in view bears out
FEATURES = (
    *("inside", "holes", "hidden", "level", "past", "beyond", "brightness"),
    *("coloured", "change", "least_change", "least_misfit", "least_past", "bareness", "stood_out", "fading"),
    *("covered", "span", "height", "distance", "pose_error"),
)
_LATTICE = np.array([(x, y, z) for x in (-0.25, -0.08, 0.08, 0.25) for y in (-0.2, 0, 0.2) for z in (0.1, 0.4)])
_RING = np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(16) * np.pi / 8])
_SHIFTS = np.stack(np.meshgrid(*[np.linspace(-1, 1, 9)] * 2), axis=-1).reshape(-1, 1, 2)
_UNSHIFTED = len(_SHIFTS) // 2
_BRIGHT = 80  # of 255
_UNLIKE = 60.0  # the distance between two colours that have nothing in common


def colour_surface(points: Array, thumbnail: Thumbnail, to_camera: Array) -> Array:
    """Returns a surface of points in the world, with the colours that the thumbnail shows there."""
    points = points[np.arange(POINTS) * len(points) // POINTS]
    pixels = _pixels(thumbnail.intrinsics, transform(to_camera, points))
    return np.hstack([points, _sample(thumbnail.colour, pixels)])


def volume_surface(place: Place) -> Array:
    """Stands in for the surface of a thing of which only the place is known."""
    return np.hstack([place.position + _LATTICE * place.extent, np.full(_LATTICE.shape, np.nan)])


def surface_features(
    surfaces: Array,
    places: Sequence[Place],
    others: Sequence[Place],
    thumbnail: Thumbnail,
    to_camera: Array,
    error: float,
) -> Array:
    """Returns FEATURES for each surface. `others` are in sight, and `error` is the pose's."""
    assert thumbnail.depth is not None
    camera, points, colours = (
        thumbnail.intrinsics,
        transform(to_camera, surfaces[..., :3]),
        surfaces[..., 3:].astype(np.float32),
    )
    pixels, z = _pixels(camera, points), points[..., 2]
    distance = np.maximum(z.mean(axis=1), 0.1)
    # The thing may be a little to one side, nearer or further, if the pose is off.
    around = pixels[:, None] + _SHIFTS * ((error + 0.01 * distance) * camera.fx / distance)[:, None, None, None]
    depths, seen = _sample(thumbnail.depth, around), _sample(thumbnail.colour, around).astype(np.float32)
    slack = (0.5 * error + 0.01 * distance**2)[:, None, None]
    beyond, holes = (depths - z[:, None]) / slack * (depths > 0), depths == 0
    ring = _ring(pixels, thumbnail)
    changes = _changes(seen, colours)
    bareness, stood_out = (_unlikeness(each, ring) for each in (seen[:, _UNSHIFTED], colours))
    here, extents = beyond[:, _UNSHIFTED], np.array([place.extent for place in places])
    columns = [
        ((pixels >= 0) & (pixels <= (camera.width - 1, camera.height - 1))).all(axis=2).mean(axis=1),
        holes[:, _UNSHIFTED].mean(axis=1),
        (here < -2).mean(axis=1),
        ((np.abs(here) <= 1) & ~holes[:, _UNSHIFTED]).mean(axis=1),
        (here > 1).mean(axis=1),
        np.clip(here, -3, 3).mean(axis=1),
        np.log(np.minimum(ring.mean(axis=(1, 2)), _BRIGHT) / _BRIGHT + 0.01),
        ~np.isnan(colours[:, 0, 0]),
        changes[:, _UNSHIFTED].mean(axis=1),
        changes.mean(axis=2).min(axis=1),
        (np.fmax(changes, np.abs(beyond) > 2) * ~holes).mean(axis=2).min(axis=1),
        (beyond > 1).mean(axis=2).min(axis=1),
        bareness,
        stood_out,
        np.log((bareness + 0.05) / (stood_out + 0.05)) / 2,
        _covered(surfaces[..., :3], others),
        np.log(np.ptp(pixels, axis=1).max(axis=1) / camera.width + 0.005) + 3,
        np.log(extents[:, 2] / slack[:, 0, 0] + 0.2),
        distance / 2,
        np.full(len(places), 10 * error),
    ]
    features: Array = np.nan_to_num(np.column_stack(columns)).astype(np.float32)
    return features


def visibility(features: Array) -> Array:
    """Returns how far a look at each place counts, from 0 to 1. It fades with the light and with the pose's error. It
    is nothing without depth, or for a flat thing whose place another covers: it may lie beneath."""
    holes, brightness, covered, height, error = (
        features[:, FEATURES.index(name)] for name in ("holes", "brightness", "covered", "height", "pose_error")
    )
    plain = (holes < 0.7) & ((covered < 0.7) | (height > 0))
    shares: Array = plain * np.exp(3 * brightness) * np.minimum(10 * UNKNOWN_ERROR / error, 1) ** 4
    return shares


def _covered(points: Array, others: Sequence[Place]) -> Array:
    """Returns the share of each surface's points that lie within the box of some other thing."""
    centres, extents = np.reshape([(place.position, place.extent) for place in others], (-1, 2, 3)).swapaxes(0, 1)
    shares: Array = (
        (np.abs(points[:, :, None] - centres) < extents / 2 + [0, 0, 0.05]).all(axis=3).any(axis=2).mean(axis=1)
    )
    return shares


def _pixels(camera: Intrinsics, points: Array) -> Array:
    return np.stack(camera.project(points), axis=-1)


def _sample(image: Array, pixels: Array) -> Array:
    """Returns the nearest pixel's value; outside the image, the border's."""
    columns, rows = (np.rint(pixels[..., axis].clip(0, image.shape[1 - axis] - 1)).astype(np.intp) for axis in (0, 1))
    values: Array = image.reshape(-1, *image.shape[2:]).take(rows * image.shape[1] + columns, axis=0)
    return values


def _ring(pixels: Array, thumbnail: Thumbnail) -> Array:
    """Returns colours from around each surface."""
    places = pixels.mean(axis=1, keepdims=True) + _RING * (0.85 * np.ptp(pixels, axis=1)[:, None] + 3)
    return _sample(thumbnail.colour, places).astype(np.float32)


def _changes(seen: Array, colours: Array) -> Array:
    """Returns how far each point's colour has changed at each shift, from 0 to 1, allowing for a change of exposure."""
    gain = (seen.sum(axis=(2, 3), keepdims=True) + 1) / (colours.sum(axis=(1, 2))[:, None, None, None] + 1)
    changes: Array = np.minimum(lengths(seen - colours[:, None] * np.clip(gain, 0.8, 1.25)) / _UNLIKE, 1)
    return changes


def _unlikeness(colours: Array, ring: Array) -> Array:
    """Returns how far colours stand out from much of what is around them, from 0 to 1."""
    third_nearest = np.partition(lengths(colours[:, :, None] - ring[:, None]), 2, axis=2)[..., 2]
    scale = _UNLIKE * np.clip(ring.mean(axis=(1, 2)) / 120, 0.3, 1)[:, None]  # differences shrink in dim light
    shares: Array = np.minimum(third_nearest / scale, 1).mean(axis=1)
    return shares
