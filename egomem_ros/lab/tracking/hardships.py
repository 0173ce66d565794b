"""Makes a tape harder, in the ways in which real recordings are harder than rendered ones."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from egomem_ros.geometry import Array, transform
from egomem_ros.lab.tracking.tapes import Tape
from egomem_ros.records import Percept
from egomem_ros.tracking.arrays import normalised


def hardened(tape: Tape, rng: np.random.Generator) -> Iterator[tuple[Percept, slice]]:
    """Yields the tape's percepts with some hardships, chosen by chance."""
    if rng.random() < 0.5:
        tape = _with_poorer_views(tape, rng)
    if rng.random() < 0.4:
        tape = _with_poorer_masks(tape, rng)
    chance, restart = rng.random(), tape.length
    if chance < 0.12:  # no poses
        tape = _moved(tape, np.full((len(tape.frames), 4, 4), np.nan))
        tape = dataclasses.replace(tape, extent=tape.extent * np.nan, thumbnails={})
    elif chance < 0.3:  # a restart, half the time under a new origin
        restart = int(tape.length * rng.uniform(0.3, 0.7))
        origin = _motions(rng.normal(size=(1, 6)) * [2, 2, 0, 0, 0, 2] * rng.integers(2))
        tape = _moved(tape, np.where((tape.frames >= restart)[:, None, None], origin, np.eye(4)))
    elif chance < 0.55:  # a pose that wanders
        phases = tape.frames[:, None] / tape.fps * rng.uniform(0.05, 0.6, 6) + rng.uniform(0, 7, 6)
        tape = _moved(tape, _motions(np.sin(phases) * [1, 1, 0.6, 0.2, 0.2, 0.4] * rng.uniform(0.01, 0.05)))
    for frame, (percept, span) in zip(tape.frames, tape.percepts()):
        yield dataclasses.replace(percept, session=1) if frame >= restart else percept, span


def _motions(numbers: Array) -> Array:
    """Returns a pose for each row of a translation and a rotation vector."""
    poses = np.tile(np.eye(4), (len(numbers), 1, 1))
    poses[:, :3, 3], poses[:, :3, :3] = numbers[:, :3], Rotation.from_rotvec(numbers[:, 3:]).as_matrix()
    return poses


def _moved(tape: Tape, poses: Array) -> Tape:
    """Applies a transform for each frame, as an error of the camera's pose would."""
    position, surface = tape.position.copy(), tape.surface.copy()
    for (_, span), pose in zip(tape.slices(), poses):
        position[span], views = transform(pose, position[span]), tape.view[span][tape.view[span] >= 0]
        surface[views] = surface[views] @ pose[:3, :3].T
    return dataclasses.replace(tape, position=position, surface=surface, pose=poses @ tape.pose)


def _with_poorer_views(tape: Tape, rng: np.random.Generator) -> Tape:
    """Mixes other things into each view, as glare, blur and a loose mask do. A repeated view stays a repeat."""
    _, firsts, copies = np.unique(tape.features["default"], axis=0, return_index=True, return_inverse=True)
    shares = rng.uniform(0, rng.uniform(0.2, 0.55), (len(firsts), 1)).astype(np.float32)
    others = rng.choice(firsts, (2, len(firsts)))
    feature, colour = tape.features["default"], tape.colour**2
    feature = normalised((1 - shares) * feature[firsts] + shares * normalised(feature[others].sum(axis=0)))
    colour = np.sqrt((1 - shares / 2) * colour[firsts] + shares / 2 * colour[others[0]])
    return dataclasses.replace(tape, features={"default": feature[copies.ravel()]}, colour=colour[copies.ravel()])


def _with_poorer_masks(tape: Tape, rng: np.random.Generator) -> Tape:
    """Each run sees somewhat more or less of its object than there is."""
    scales = np.exp(rng.normal(0, rng.uniform(0.1, 0.35), (tape.run.max() + 1, 3)))[tape.run]
    sides = rng.choice([-0.5, 0.5], (tape.run.max() + 1, 3))[tape.run]
    shifts = np.nan_to_num(tape.extent) * (scales - 1) * sides
    return dataclasses.replace(tape, extent=tape.extent * scales, position=tape.position + shifts)
