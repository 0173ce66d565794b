"""Made-up memories of the examples' things, and their photos asked of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array, normalised
from egomem_ros.lab.retrieval.examples import Examples
from egomem_ros.lab.sim.chance import Rng
from egomem_ros.networks.photo_scorer import SHORTLISTED_STAYS, DescriptorProjection, StayViews, stay_features

# Sizes of memories, and how many of their things are chosen to look like the photo's: a home has another mug or can.
MEMORIES = (30, 0), (100, 0), (300, 0), (1000, 0), (30, 1), (30, 1), (30, 2), (30, 4), (100, 3), (300, 3)
WRONG_LINKS, MISSED_LINKS = 0.025, 0.1  # shares of the shortlisted stays
LEADERS = 8  # the best stays, whose objects get the wrong links; elsewhere they would do no harm


@dataclass(frozen=True)
class Search:
    """One photo against one memory."""

    size: int
    alike: bool  # look-alikes of the photo's thing were put in
    revisited: bool  # objects are chains of stays; otherwise each is one stay of one to four views
    present: bool
    features: Array  # a row for each shortlisted stay
    right: Array


def searches(
    examples: Examples, photos: Sequence[Array], asked: Array, project: DescriptorProjection, rng: Rng
) -> Iterator[Search]:
    """Asks the photo of each `asked` thing of several memories, with the thing and without."""
    count, sides, _ = examples.views.shape
    views = project(examples.views.reshape(count * sides, -1)).reshape(count, sides, -1).astype(np.float32)
    looks = normalised(views.mean(axis=1))
    for revisited in (False, True):
        stays = [
            StayViews(thing, views[thing, own], examples.pixels[thing, own])
            for thing in range(count)
            for own in _split_into_stays(sides, revisited, rng)
        ]
        things = np.array([stay.object_id for stay in stays])
        centres = normalised(np.array([stay.embeddings.sum(axis=0) for stay in stays]))
        for target in asked.tolist():
            photo = project(photos[target]).astype(np.float32)
            order = np.argsort(-(centres @ photo.T).max(axis=1))
            for alike, strangers in _memories(target, looks, rng):
                for present in (False, True):
                    held = np.zeros(count, bool)
                    held[np.r_[target, strangers[:-1]] if present else strangers] = True
                    best = order[held[things[order]]][:SHORTLISTED_STAYS]
                    shortlist = _mislinked([stays[n] for n in best], rng) if revisited else [stays[n] for n in best]
                    features = stay_features(photo, shortlist, len(strangers))
                    yield Search(len(strangers), alike, revisited, present, features, things[best] == target)


def _split_into_stays(sides: int, revisited: bool, rng: Rng) -> list[Array]:
    if not revisited:
        return [rng.permutation(sides)[: rng.integers(1, 5)]]
    seen = rng.permutation(sides)[: rng.integers(1, sides + 1)]
    return np.split(seen, 1 + np.flatnonzero(rng.random(len(seen) - 1) < 0.65))


def _memories(target: int, looks: Array, rng: Rng) -> Iterator[tuple[bool, Array]]:
    """Yields whether a memory has look-alikes, and its things, of which none is the target."""
    others = np.argsort(-looks @ looks[target])
    others = others[others != target]
    for size, look_alikes in MEMORIES:
        alike, unlike = np.split(others, [len(others) // 100 if look_alikes else 0])
        yield look_alikes > 0, np.r_[rng.permutation(alike)[:look_alikes], rng.permutation(unlike)][:size]


def _mislinked(stays: Sequence[StayViews], rng: Rng) -> list[StayViews]:
    """Gives some stays to a wrong object, and others an object of their own."""
    owners = np.array([stay.object_id for stay in stays])
    luck = rng.random(len(stays))
    owners = np.where(luck < WRONG_LINKS, rng.choice(owners[:LEADERS], len(owners)), owners)
    owners = np.where(luck > 1 - MISSED_LINKS, -1 - np.arange(len(stays)), owners)
    return [StayViews(owner, *stay[1:]) for stay, owner in zip(stays, owners.tolist())]
