"""Chooses where a robot's base should stand to reach a thing."""

import numpy as np

from egomem_ros.geometry import Array, lengths, level_pose, normalised, turn
from egomem_ros.goals.ground import FLAT, LAYER, Ground

NEAREST, BEST, FURTHEST = 0.5, 0.7, 1.2  # metres from the thing, on the floor plan
LEAST_KNOWN = 0.6  # of the base's footprint
ROOMY = 0.2  # metres between the base and an obstacle, beyond which more is no better
WIDEST_TURN = np.radians(100)  # from the side that it was seen from; further round may be behind a wall
APART = 0.4  # metres between two goals
MOST_GOALS = 4
BEAM, GRAZING = 0.15, 0.5  # a line of sight that passes within so many metres of a surface costs so much
EYE_HEIGHT = 1.2  # of a robot whose camera's height is unknown
_RADII, _ANGLES = (
    each.ravel() for each in np.meshgrid(np.linspace(NEAREST + 0.01, FURTHEST - 0.01, 10), np.arange(60))
)
_DIRECTIONS = turn(_ANGLES * np.pi / 30)[:, :, 0]
_SHARES = np.linspace(0, 1, 24)[:, None]


def choose(ground: Ground, thing: Array, eye: Array | None, others: Array, radius: float) -> list[Array]:
    """Returns level poses that face a thing, the best first. `eye` is where the camera was when it last saw it.

    `thing`, and each row of `others`, is a centre and an extent. Those on the floor can be too flat for a depth map.
    """
    position, floor = thing[:3], ground.floor or 0.0
    spots = position[:2] + _RADII[:, None] * _DIRECTIONS
    known, clearance = ground.known[ground.cells(spots)], ground.clearance[ground.cells(spots)]
    lying = others[(np.abs(others[:, 2] - floor) < 2 * FLAT) & (lengths(others[:, :2] - position[:2]) < 2 * FURTHEST)]
    gaps = lengths(np.maximum(np.abs(spots[:, None] - lying[:, :2]) - lying[:, 3:5] / 2, 0))
    room = np.minimum(clearance, gaps.min(axis=1, initial=np.inf)) - radius
    side = np.zeros(2) if eye is None else normalised((eye - position)[:2])
    turned = np.arccos(np.clip(_DIRECTIONS @ side, -1, 1))
    costs = np.abs(_RADII - BEST) + 0.3 * turned + (1 - known) + 3 * (ROOMY - np.minimum(room, ROOMY))
    possible = (known >= LEAST_KNOWN) & (room > 0) & (turned < WIDEST_TURN)
    spots, costs = spots[possible], costs[possible]
    blocked = _blocked_sights(
        ground, np.c_[spots, np.full(len(spots), floor + EYE_HEIGHT if eye is None else eye[2])], thing
    )
    order = np.argsort(costs + GRAZING * blocked.any(axis=0), kind="stable")
    spots, goals = spots[order[~blocked[0, order]]], list[Array]()
    while len(spots) and len(goals) < MOST_GOALS:
        goals.append(level_pose(np.r_[spots[0], floor], position[:2] - spots[0]))
        spots = spots[lengths(spots - spots[0]) > APART]
    return goals


def _blocked_sights(ground: Ground, eyes: Array, thing: Array) -> Array:
    """Tells for each eye whether its line of sight is blocked, and in further rows, whether lines close to it are.

    The last of the way is left out: there lie the thing itself and what it stands on.
    """
    rays = thing[:3] - eyes
    free_way = rays * np.maximum(1 - (2 * LAYER + lengths(thing[3:]) / 2) / lengths(rays), 0)[:, None]
    across = BEAM * normalised(rays[:, [1, 0, 2]] * [-1, 1, 0])[:, None]
    line = eyes[:, None] + _SHARES * free_way[:, None]
    lowered = line - np.array([0, 0, 2 * BEAM]) * (1 - _SHARES)
    return np.asarray(ground.is_solid(np.array([line, line + across, line - across, lowered])).any(axis=2))
