"""Episodes that the default assigner is trained on: what perception made of a story, with the truth."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.tracking.detections import CachedDetections
from egomem_ros.networks.crops import open_view
from egomem_ros.networks.descriptors import Describer
from egomem_ros.networks.provenance import described_by
from egomem_ros.networks.settings import NetworkSettings
from egomem_ros.records import Observation, Percept


@dataclass(frozen=True)
class Step:
    percept: Percept
    identities: list[int]  # of each observation, from 1; 0 is no object
    centres: Array  # the true one of each object; NaN while it is not in the room


Episode = list[Step]
_describer = cache(Describer)


def altered(episode: Episode, alter: Callable[[Observation, Percept], Observation]) -> Episode:
    """Returns the episode with each observation replaced."""
    observations = (tuple(alter(each, step.percept) for each in step.percept.observations) for step in episode)
    return [with_fields(step, observations=each) for step, each in zip(episode, observations)]


def with_fields(step: Step, **fields: object) -> Step:
    """Returns the step with some fields of its percept replaced."""
    return replace(step, percept=replace(step.percept, **fields))  # type: ignore[arg-type]


def episode_of(video: CachedDetections) -> Episode:
    """A video does not say where things are while they are out of view."""
    centres = np.full((video.identity.max(), 3), np.nan)
    return [Step(percept, video.identity[span].tolist(), centres) for percept, span in video.percepts()]


def save_episode(episode: Episode, path: Path) -> None:
    draft = path.with_suffix(".partial")
    draft.write_bytes(pickle.dumps(episode))
    draft.rename(path)


def load_episode(path: Path, settings: NetworkSettings) -> Episode:
    """Describes the views anew if the networks have changed. A pickle can run code, so take none from anyone else."""
    episode: Episode = pickle.loads(path.read_bytes())
    if episode[0].percept.described_by != described_by(settings):
        save_episode(episode := described_anew(episode, settings), path)
    return episode


def described_anew(episode: Episode, settings: NetworkSettings) -> Episode:
    files = list(
        {(each.view.crop, each.view.mask): None for step in episode for each in step.percept.observations if each.view}
    )
    descriptors = dict(zip(files, _describer(settings).describe([open_view(*each) for each in files])))

    def alter(each: Observation, _: Percept) -> Observation:
        return (
            replace(each, view=replace(each.view, descriptor=descriptors[each.view.crop, each.view.mask]))
            if each.view
            else each
        )

    return [with_fields(step, described_by=described_by(settings)) for step in altered(episode, alter)]
