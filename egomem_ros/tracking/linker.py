"""The default assigner. It links each new stay at once, and revises doubtful links as evidence arrives."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from egomem_ros.geometry import Array, normalised
from egomem_ros.records import REID_SIZE, Descriptor, RememberedStay
from egomem_ros.tracking.agenda import Agenda
from egomem_ros.tracking.assigner import World
from egomem_ros.tracking.association import NEW, choose, joint_probabilities
from egomem_ros.tracking.features import FEATURES, compare, scaled_similarity
from egomem_ros.tracking.objects import Decision, Object, Objects
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.shortlists import AssociationQuery, queries_for
from egomem_ros.tracking.stays import Stay
from egomem_ros.tracking.tracklets import Tracklet
from egomem_ros.tracking.transformer import Transformer
from egomem_ros.tracking.weights import FeatureProjection

# Of DINOv2, colour and re-identification in a similarity. They are set, since renderings flatter colour.
SHARES = 0.25, 0.15, 0.6
LINK_ODDS = 1.0  # the least odds of a link against a new object
UNCHECKED_ODDS = 2.0  # the same while the old place, far off, has not been seen empty: the link can wait for that
LEAST_SIMILARITY = 0.55  # of a thing that turns up elsewhere unwatched; renderings forgive more than real things do
ELSEWHERE = 0.8  # of the feature relative_gap
OTHER_MAP_PROBABILITY = 0.9  # a thing that is carried to another place keeps its id only on strong evidence
INERTIA = 0.15  # added to the probability of what has been reported, so that ids do not flicker
RECONSIDERED = 160  # of the stays that a correction moves, the latest so many have their links decided anew


class Linker:
    def __init__(self, weights: Mapping[str, Array], settings: TrackerSettings) -> None:
        self.hold_back, self._shortlist = settings.hold_back, settings.shortlist
        self._network, self._agenda = Transformer(weights), Agenda()
        self._feature, self._colour = (
            FeatureProjection.stored(weights, "feature"),
            FeatureProjection.stored(weights, "colour"),
        )
        self.embedding_size = self._feature.matrix.shape[1] + self._colour.matrix.shape[1] + REID_SIZE

    def embed(self, descriptor: Descriptor) -> Array:
        parts = self._feature(descriptor.feature), self._colour(descriptor.colour), normalised(descriptor.reid)
        return np.concatenate([part * share**0.5 for part, share in zip(parts, SHARES)], dtype=np.float32)

    def assign(self, world: World, shown: Sequence[Tracklet], examined: Sequence[Stay]) -> dict[Stay, Decision]:
        stays = self._agenda.take_due(world, shown, examined)
        if not stays:
            return {}
        queries = queries_for(world, stays, self._shortlist)
        decisions = self._decide(world, queries)
        viewed = {tracklet.stay for tracklet in shown if tracklet.observation.view}
        for query, decision in zip(queries, decisions):
            if query.stay in viewed:
                self._agenda.follow_up(world, query, decision)
        return dict(zip(stays, decisions))

    def reconsider(self, world: World, stays: Sequence[Stay]) -> None:
        self._agenda.add(sorted(stays, key=lambda stay: -stay.end)[:RECONSIDERED])

    def recall(self, world: World, stay: Stay, remembered: RememberedStay) -> None:
        pass

    def logits(
        self, queries: Sequence[AssociationQuery], parents: list[list[Stay]], features: Array, allowed: Array
    ) -> Array:
        """Scores (queries, candidates, FEATURES), with a new object in column 0. Training learns from the rest."""
        return self._network.logits(features, allowed)

    def _decide(self, world: World, queries: Sequence[AssociationQuery]) -> list[Decision]:
        objects, candidates = world.objects, list(dict.fromkeys(each for query in queries for each in query.candidates))
        if not candidates:
            return [Decision(None, 1.0)] * len(queries)
        members = _without_branches(objects, candidates, queries)
        allowed, rivals = _allowed(objects, queries, members), _rivals(objects, queries)
        groups = list(members.values())
        comparison = compare(queries, groups, allowed, world)
        parents = [[group[number] for group, number in zip(groups, row)] for row in comparison.parents.tolist()]
        probabilities = joint_probabilities(self._odds(queries, parents, comparison.features, allowed), rivals)
        margins = _margins(probabilities, comparison.features) + INERTIA * _reported(objects, queries, candidates)
        return list(map(_decision, choose(np.where(allowed, margins, -1), rivals), probabilities, parents))

    def _odds(
        self, queries: Sequence[AssociationQuery], parents: list[list[Stay]], features: Array, allowed: Array
    ) -> Array:
        """Returns the odds of each pair against a new object. The network is shown each query's candidates alone."""
        columns = np.argsort(~allowed, axis=1, kind="stable")[:, : max(allowed.sum(axis=1).max(), 1)]
        listed = np.arange(len(columns))[:, None], columns
        leading = [[row[column] for column in own] for row, own in zip(parents, columns.tolist())]
        logits = self.logits(queries, leading, features[listed], allowed[listed])
        odds = np.zeros(allowed.shape)
        odds[listed] = np.exp(np.minimum(logits[:, 1:] - logits[:, :1], 20))
        return odds * ~_is_unlike_and_elsewhere(features)


def _without_branches(
    objects: Objects, candidates: Sequence[Object], queries: Sequence[AssociationQuery]
) -> dict[Object, list[Stay]]:
    """A branch is judged against its object without it, so that it cannot vouch for itself."""
    detached = {stay for query in queries if objects.link(query.stay).parent for stay in query.branch}
    return {candidate: [stay for stay in candidate.stays if stay not in detached] for candidate in candidates}


def _allowed(objects: Objects, queries: Sequence[AssociationQuery], members: Mapping[Object, list[Stay]]) -> Array:
    allowed, columns = np.zeros((len(queries), len(members)), bool), dict(zip(members, itertools.count()))
    for row, query in zip(allowed, queries):
        for candidate in query.candidates:
            row[columns[candidate]] = objects.may_be_one(query.branch, members[candidate])
    return allowed


def _rivals(objects: Objects, queries: Sequence[AssociationQuery]) -> Array:
    """Marks the pairs of queries that cannot both join one object in this frame."""
    rivals = np.zeros((len(queries), len(queries)), bool)
    for (a, one), (b, other) in itertools.combinations(enumerate(queries), 2):
        together = any(x.seen_with(y) and x.camera == y.camera for x in one.branch for y in other.branch)
        rivals[a, b] = rivals[b, a] = together or not objects.may_be_one(one.branch, other.branch)
    return rivals


def _is_unlike_and_elsewhere(features: Array) -> Array:
    similarity, gap, watched = (
        features[..., FEATURES.index(name)] for name in ("best_similarity", "relative_gap", "watched")
    )
    ruled_out: Array = (similarity < scaled_similarity(LEAST_SIMILARITY)) & (gap > ELSEWHERE) & (watched == 0)
    return ruled_out


def _margins(probabilities: Array, features: Array) -> Array:
    """Returns by how much each link is likelier than it must be.

    It need not be likelier than all else together: between two look-alikes, a third object is wrong for sure.
    """
    new = 1 - probabilities.sum(axis=1, keepdims=True)
    other_map, located, present = (
        features[..., FEATURES.index(name)] for name in ("other_map", "located", "present_elsewhere")
    )
    unchecked = located * present
    needed = np.where(other_map, OTHER_MAP_PROBABILITY, (LINK_ODDS + (UNCHECKED_ODDS - LINK_ODDS) * unchecked) * new)
    margins: Array = probabilities - needed
    return margins


def _reported(objects: Objects, queries: Sequence[AssociationQuery], candidates: Sequence[Object]) -> Array:
    """Returns 1 for a link that has been reported, -1 for one that goes against a report, and else 0."""
    owners = [objects.of(query.stay) for query in queries]
    return np.array([[bool(owner.object_id) * (1 if each is owner else -1) for each in candidates] for owner in owners])


def _decision(chosen: int, probabilities: Array, parents: list[Stay]) -> Decision:
    others = np.where(np.arange(len(parents)) == chosen, 0, probabilities)
    runner_up = (parents[others.argmax()], float(others.max())) if others.any() else (None, 0.0)
    if chosen == NEW:
        return Decision(None, max(1 - float(probabilities.sum()), 0.0), *runner_up)
    return Decision(parents[chosen], float(probabilities[chosen]), *runner_up)
