"""Chooses the few objects that a branch of stays is weighed against."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import distances
from egomem_ros.tracking.arrays import highest
from egomem_ros.tracking.assigner import World
from egomem_ros.tracking.objects import Object
from egomem_ros.tracking.stays import VISIT_SECONDS, Stay

NEIGHBOURHOOD = 0.7  # metres around a place


@dataclass(frozen=True)
class AssociationQuery:
    """Asks which object a branch belongs to."""

    branch: list[Stay]  # first the stay whose link is being decided
    candidates: list[Object]
    likest: Stay | None  # of all earlier stays
    explored: bool  # things were seen around its place on an earlier visit, so it has been put there since

    @property
    def stay(self) -> Stay:
        return self.branch[0]


def queries_for(world: World, stays: Sequence[Stay], size: int) -> list[AssociationQuery]:
    """A stay's candidates are its own object, the nearest and the most alike. A `size` of 0 takes all."""
    objects, size, queries = world.objects, size or world.objects.count, []
    branches = [objects.branch(stay) for stay in stays]
    embeddings = np.array([np.sum([each.embedding for each in branch], axis=0) for branch in branches])
    gaps = distances(
        np.array([stay.place.position - stay.offset.shift for stay in stays], np.float32), world.stays.positions
    )
    for stay, branch, similarity, gap in zip(stays, branches, embeddings @ world.stays.embeddings.T, gaps):
        around = np.flatnonzero(gap < NEIGHBOURHOOD)
        near, alike = (
            [each for each in world.stays.at(rows) if each.stay_id < stay.stay_id]
            for rows in (around[highest(-gap[around], 2 * size)], highest(similarity, 3 * size))
        )
        own = [objects.of(stay)] if objects.link(stay).parent else []
        nearest = list(dict.fromkeys(map(objects.of, near)))[: size // 3]
        candidates = list(dict.fromkeys([*own, *nearest, *map(objects.of, alike)]))[:size]
        visited = [each for each in near if each.start < stay.start - VISIT_SECONDS]
        explored = any(world.maps.are_one(each.session_id, stay.session_id) for each in visited)
        queries.append(AssociationQuery(branch, candidates, next(iter(alike), None), explored))
    return queries
