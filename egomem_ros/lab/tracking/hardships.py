"""Makes an episode harder, in the ways in which real recordings are harder than rendered ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from egomem_ros.geometry import Array, normalised, transform
from egomem_ros.lab.sim.chance import Rng, pick, weighted
from egomem_ros.lab.tracking.episodes import Episode, Step, altered, with_fields
from egomem_ros.records import SECOND_NS, Descriptor, Observation, Percept

VISIT_GAP_NS = 2 * SECOND_NS


def hardened(episode: Episode, rng: Rng) -> Episode:
    """Returns the episode with some hardships, chosen by chance."""
    for hardship, chance in ((_poorer_views, 0.4), (_poorer_masks, 0.5), (_overlooked, 0.5)):
        episode = hardship(episode, rng) if rng.random() < chance else episode
    of_the_pose: dict[Callable[[Episode, Rng], Episode], float] = {
        _without_poses: 0.7,
        _without_depth: 0.7,
        _restarted: 1.6,
        _wandering: 3.0,
        lambda episode, _: episode: 4.0,
    }
    return weighted(rng, of_the_pose)(episode, rng)


def _poorer_views(episode: Episode, rng: Rng) -> Episode:
    """Mixes other things into each view, as a loose mask does, and one look into all, as a strange place does."""
    views = [each.view.descriptor for step in episode for each in step.percept.observations if each.view]
    common, levels = [pick(rng, views) for _ in range(3)], rng.uniform(0, [0.35, 0.25, 0.45])
    sameness = rng.uniform(0, [0.3, 0.2, 0.3])
    mixed: dict[bytes, Descriptor] = {}  # a repeated view stays a repeat

    def mix(descriptor: Descriptor) -> Descriptor:
        others, parts = [pick(rng, views) for _ in range(2)], {}
        for (name, part), share, shared in zip(vars(descriptor).items(), levels * rng.uniform(0.3, 1), sameness):
            stray, usual = (
                normalised(np.sum([getattr(each, name) for each in some], axis=0)) for some in (others, common)
            )
            parts[name] = normalised((1 - share - shared) * part + share * stray + shared * usual).astype(np.float32)
        return Descriptor(**parts)

    def alter(observation: Observation, _: Percept) -> Observation:
        if not (view := observation.view):
            return observation
        descriptor = mixed.setdefault(view.descriptor.feature.tobytes(), mix(view.descriptor))
        return replace(observation, view=replace(view, descriptor=descriptor))

    return altered(episode, alter) if views else episode


def _poorer_masks(episode: Episode, rng: Rng) -> Episode:
    """Each tracklet sees somewhat more or less of its object than there is."""
    spread = rng.uniform(0.03, 0.22)
    errors = cache(lambda _: (np.exp(rng.normal(0, spread, 3)), rng.choice([-0.5, 0.5], 3)))

    def alter(observation: Observation, _: Percept) -> Observation:
        if observation.position is None or observation.extent is None:
            return observation
        scale, side = errors(observation.tracklet)
        position = observation.position + observation.extent * (scale - 1) * side
        surface = (
            None if observation.surface is None else position + (observation.surface - observation.position) * scale
        )
        return replace(observation, position=position, extent=observation.extent * scale, surface=surface)

    return altered(episode, alter)


def _overlooked(episode: Episode, rng: Rng) -> Episode:
    """Discovery misses some things that are in plain view."""
    share = rng.uniform(0.05, 0.3)
    is_seen, steps = cache(lambda _: rng.random() > share), []
    for step in episode:
        kept = [number for number, each in enumerate(step.percept.observations) if is_seen(each.tracklet)]
        percept = replace(step.percept, observations=tuple(step.percept.observations[number] for number in kept))
        steps.append(Step(percept, [step.identities[number] for number in kept], step.centres))
    return steps


def _without_poses(episode: Episode, _: Rng) -> Episode:
    episode = altered(episode, lambda each, _: replace(each, position=None, extent=None, surface=None, bearing=None))
    return [with_fields(step, pose=None, thumbnail=None) for step in episode]


def _without_depth(episode: Episode, rng: Rng) -> Episode:
    """Some tracklets get a rough position by triangulation, and the others only a bearing."""
    share = rng.random()
    ranges = cache(lambda _: np.exp(rng.normal(0, 0.06)) if rng.random() < share else None)

    def alter(observation: Observation, percept: Percept) -> Observation:
        if observation.position is None or percept.pose is None:
            return observation
        eye, scale = percept.pose[:3, 3], ranges(observation.tracklet)
        if scale is None:
            return replace(
                observation, position=None, extent=None, surface=None, bearing=normalised(observation.position - eye)
            )
        return replace(observation, position=eye + (observation.position - eye) * scale, surface=None)

    return [with_fields(step, thumbnail=None) for step in altered(episode, alter)]


def _restarted(episode: Episode, rng: Rng) -> Episode:
    """Perception is restarted now and then, half the time under a new origin."""
    visits = _visit_numbers(episode)
    starts = np.cumsum(rng.random(visits[-1] + 1) < 0.35)[visits]
    origins = rng.normal(size=(starts[-1] + 1, 6)) * [2, 2, 0, 0, 0, 2] * rng.integers(2, size=(starts[-1] + 1, 1))
    episode = [with_fields(step, stream_id=int(start)) for step, start in zip(episode, starts)]
    return _moved(episode, origins[starts])


def _wandering(episode: Episode, rng: Rng) -> Episode:
    """The pose is off by another amount in each visit, and drifts within it."""
    visits, error = _visit_numbers(episode), pick(rng, [0.01, 0.02, 0.04, 0.07])
    phases = np.arange(len(episode))[:, None] * rng.uniform(0.02, 0.15, 6) + rng.uniform(0, 7, 6)
    errors = rng.normal(size=(visits[-1] + 1, 6))[visits] + 0.7 * np.sin(phases)
    return _moved(episode, errors * [1, 1, 0.5, 0.1, 0.1, 0.2] * error)


def _visit_numbers(episode: Episode) -> Array:
    """A walk has no gaps, so it is cut every ten seconds."""
    stamps = np.array([step.percept.stamp_ns for step in episode])
    gaps = np.diff(stamps, prepend=stamps[0]) > VISIT_GAP_NS
    numbers: Array = gaps.cumsum() if gaps.any() else (stamps - stamps[0]) // (10 * SECOND_NS)
    return numbers


def _moved(episode: Episode, errors: Array) -> Episode:
    """Takes a translation and a rotation vector for each step, and applies them as an error of the camera's pose."""
    poses = np.tile(np.eye(4), (len(errors), 1, 1))
    poses[:, :3, 3], poses[:, :3, :3] = errors[:, :3], Rotation.from_rotvec(errors[:, 3:]).as_matrix()
    by_stamp = {step.percept.stamp_ns: pose for step, pose in zip(episode, poses)}

    def alter(observation: Observation, percept: Percept) -> Observation:
        pose = by_stamp[percept.stamp_ns]
        position, surface = (
            None if each is None else transform(pose, each) for each in (observation.position, observation.surface)
        )
        bearing = None if observation.bearing is None else pose[:3, :3] @ observation.bearing
        return replace(observation, position=position, surface=surface, bearing=bearing)

    return [
        with_fields(step, pose=None if step.percept.pose is None else pose @ step.percept.pose)
        for step, pose in zip(altered(episode, alter), poses)
    ]
