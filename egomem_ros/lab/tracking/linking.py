"""Trains the default assigner's scorer and the presence network, inside the tracker that the product runs."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from egomem_ros.geometry import Array
from egomem_ros.lab.sim.chance import Rng, log_uniform, pick
from egomem_ros.lab.tracking.episodes import Episode, Step, altered
from egomem_ros.lab.tracking.fitting import Samples, Schedule, Weights, fit
from egomem_ros.lab.tracking.hardships import hardened
from egomem_ros.lab.tracking.network import Design
from egomem_ros.lab.tracking.projections import balanced, steadying
from egomem_ros.records import Recollection, RememberedStay, Session, StayState
from egomem_ros.tracking.assigner import World
from egomem_ros.tracking.features import FEATURES
from egomem_ros.tracking.linker import Linker
from egomem_ros.tracking.objects import Decision
from egomem_ros.tracking.presence import Presence
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.shortlists import AssociationQuery
from egomem_ros.tracking.stays import SEEN_PRESENCE, Stay
from egomem_ros.tracking.tracker import Tracker
from egomem_ros.tracking.tracklets import Tracklet, size_of

DESIGN = Design(features=len(FEATURES), width=32, heads=2, dropout=0.0, shortcut=True)
SCHEDULE = Schedule(epochs=12, rate=3e-2, weight_decay=0.005, smoothing=0.001, dagger_period=0.34, restraint=0.3)
FEATURE_SIZE, COLOUR_SIZE = 96, 32
SAME_JUNK = 0.12  # metres; furniture that was taken for an object has no identity but its place
STOOD_STILL, WENT = 0.01, 0.06  # metres; between these, a thing is neither in its place nor gone from it
TEACHER_LOGIT = 6.0


class _Truth:
    """Knows which true object each stay has shown, and where that was then."""

    def __init__(self) -> None:
        self.step: Step
        self.centres: dict[Stay, Array] = {}
        self._votes: defaultdict[Stay, Counter[int]] = defaultdict(Counter)

    def note(self, shown: Sequence[Tracklet]) -> None:
        identities = {
            each.tracklet: identity for each, identity in zip(self.step.percept.observations, self.step.identities)
        }
        for tracklet in shown:
            stay, observation = tracklet.stay, tracklet.observation
            self._votes[stay][identities[observation.tracklet]] += 100 if observation.discovered else 1
            if identity := self.identity(stay):
                self.centres[stay] = self.step.centres[identity - 1]

    def identity(self, stay: Stay) -> int | None:
        return next((each for each, _ in self._votes[stay].most_common(1)), None)

    def are_one(self, stay: Stay, earlier: Stay) -> bool:
        same = self.identity(stay) == self.identity(earlier)
        return same and bool(self.identity(stay) or (stay.views and not stay.distance_from(earlier.place) > SAME_JUNK))


class _LabellingLinker(Linker):
    """Notes each decision with its right answers. Without a network, it follows those answers."""

    def __init__(self, weights: Weights, truth: _Truth) -> None:
        super().__init__(weights, TrackerSettings())
        self._truth, self._taught = truth, "classifier.weight" not in weights
        self.decisions: list[Samples] = []
        self._asked: Counter[Stay] = Counter()

    def assign(self, world: World, shown: Sequence[Tracklet], examined: Sequence[Stay]) -> dict[Stay, Decision]:
        self._objects = world.objects
        self._truth.note(shown)
        return super().assign(world, shown, examined)

    def logits(
        self, queries: Sequence[AssociationQuery], parents: list[list[Stay]], features: Array, allowed: Array
    ) -> Array:
        right = self._right(queries, parents, features, allowed)
        # The joint solution wants each query's odds given what its rivals have taken, so that is how they are learnt.
        free = allowed & (~self._taken_by_rivals(queries, parents, right) | right[:, 1:])
        kept = np.array(list(map(self._is_worth_learning, queries))) & free.any(axis=1)
        self.decisions.append(Samples(features[kept], free[kept], right[kept]))
        if not self._taught:
            return super().logits(queries, parents, features, allowed)
        return np.where(np.insert(allowed, 0, True, axis=1), TEACHER_LOGIT * right, -np.inf)

    def _right(
        self, queries: Sequence[AssociationQuery], parents: list[list[Stay]], features: Array, allowed: Array
    ) -> Array:
        """Of several objects that are the same thing, the last seen is the one to go on with."""
        same = allowed & [
            [self._truth.are_one(query.stay, each) for each in row] for query, row in zip(queries, parents)
        ]
        latest = np.where(same, features[..., FEATURES.index("seen_since")], np.inf).argmin(axis=1)
        return np.column_stack([~same.any(axis=1), same & (np.arange(same.shape[1]) == latest[:, None])])

    def _taken_by_rivals(self, queries: Sequence[AssociationQuery], parents: list[list[Stay]], right: Array) -> Array:
        owner_of, answers = self._objects.of, right.argmax(axis=1)
        takers = {
            owner_of(row[answer - 1]): query.stay for query, row, answer in zip(queries, parents, answers) if answer
        }

        def is_taken(parent: Stay, stay: Stay) -> bool:
            return owner_of(parent) in takers and takers[owner_of(parent)].seen_with(stay)

        return np.array([[is_taken(parent, query.stay) for parent in row] for query, row in zip(queries, parents)])

    def _is_worth_learning(self, query: AssociationQuery) -> bool:
        """A doubtful link is decided again and again. Learning from every time would favour a few odd cases."""
        stay = query.stay
        self._asked[stay] += 1
        return self._asked[stay] in (1, 3, 10) and self._truth.identity(stay) is not None


class _LabellingPresence(Presence):
    """Notes each look at a place with its right answer, and follows those answers."""

    def __init__(self, truth: _Truth) -> None:
        super().__init__({})
        self._truth = truth
        self.features: list[Array] = []
        self.answers: list[bool] = []

    def logits(self, stays: Sequence[Stay], features: Array) -> Array:
        truth, logits = self._truth, np.zeros(len(stays))
        for number, stay in enumerate(stays):
            if identity := truth.identity(stay):
                way = np.linalg.norm(truth.step.centres[identity - 1] - truth.centres[stay])
                if not STOOD_STILL < way < WENT:
                    self.features.append(features[number])
                    self.answers.append(bool(way < WENT))
                    logits[number] = 0 if way < WENT else -TEACHER_LOGIT
        return logits


def fit_projections(episodes: Sequence[Episode]) -> Weights:
    def groups(part: str) -> list[Array]:
        videos = []
        for episode in episodes:
            pairs = [pair for step in episode for pair in zip(step.percept.observations, step.identities)]
            views = [
                (identity, getattr(each.view.descriptor, part))
                for each, identity in pairs
                if each.view and not each.view.repeated
            ]
            if views:
                identities, vectors = map(np.array, zip(*views))
                videos.append((identities, vectors))
        return balanced(videos)

    feature, colour = steadying(groups("feature"), FEATURE_SIZE, 0.3), steadying(groups("colour"), COLOUR_SIZE, 2.0)
    return feature.named("feature") | colour.named("colour")


def train_presence(episodes: Sequence[Episode], projections: Weights, seed: int, rounds: int = 2) -> Weights:
    """Fits the log-likelihood ratio: things that are there and things that are gone weigh the same."""
    rng, features, answers = np.random.default_rng(seed), list[Array](), list[bool]()
    for episode in [*episodes] * rounds:
        truth = _Truth()
        labeller = _LabellingPresence(truth)
        _play(
            _without_some_surfaces(hardened(episode, rng), rng),
            truth,
            _LabellingLinker(projections, truth),
            labeller,
            Recollection(),
        )
        features, answers = features + labeller.features, answers + labeller.answers
    torch.manual_seed(seed)
    inputs, targets = torch.tensor(np.array(features)), torch.tensor(answers).float()
    network = torch.nn.Sequential(torch.nn.Linear(inputs.shape[1], 48), torch.nn.ReLU(), torch.nn.Linear(48, 1))
    optimiser, steps = torch.optim.AdamW(network.parameters(), weight_decay=0.03), 6000
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=steps)
    loss = torch.nn.BCEWithLogitsLoss(pos_weight=(1 - targets).sum() / targets.sum().clamp(min=1))
    for batch in torch.randint(len(inputs), (steps, 512)):
        optimiser.zero_grad()
        loss(network(inputs[batch])[:, 0], targets[batch]).backward()
        optimiser.step()
        schedule.step()
    return {name: values.numpy() for name, values in network.state_dict().items()}


def train_linker(
    episodes: Sequence[Episode], projections: Weights, presence: Weights, schedule: Schedule, seed: int
) -> Weights:
    """Each roll-out meets other hardships."""
    rng = np.random.default_rng(seed)

    def roll_out(network: Weights | None) -> Samples:
        return Samples.joined(
            [
                each
                for episode in episodes
                for each in decisions(episode, episodes, projections | (network or {}), presence, rng)
            ]
        )

    return fit(DESIGN, schedule, roll_out, seed) | projections


def decisions(
    episode: Episode, others: Sequence[Episode], weights: Weights, presence: Mapping[str, Array], rng: Rng
) -> list[Samples]:
    """Tracks a hardened episode with the network, or by the truth, and returns every decision."""
    truth, strangers = _Truth(), [each for each in others if each is not episode]
    linker = _LabellingLinker(weights, truth)
    recollection = _crowd(strangers, rng) if strangers and rng.random() < 0.3 else Recollection()
    _play(hardened(episode, rng), truth, linker, Presence(presence), recollection)
    return linker.decisions


def _play(
    episode: Episode, truth: _Truth, linker: _LabellingLinker, presence: Presence, recollection: Recollection
) -> None:
    tracker = Tracker(
        TrackerSettings(map_id="here" if recollection.stays else ""), recollection, lambda _: linker, presence
    )
    for truth.step in episode:
        tracker.update(truth.step.percept)


def _without_some_surfaces(episode: Episode, rng: Rng) -> Episode:
    """A thing that was set down in view, or was stored by an earlier release, is known by its volume alone."""
    if rng.random() > 0.15:
        return episode
    return altered(episode, lambda each, _: replace(each, surface=None))


def _crowd(episodes: Sequence[Episode], rng: Rng) -> Recollection:
    """Returns a memory of things from other episodes, in other rooms of this map or in another map."""
    stays, session = list[RememberedStay](), Session(1, 1, pick(rng, ["here", "here", ""]), "map")
    for _ in range(round(log_uniform(rng, 2, 100))):
        room, percept = rng.uniform(20, 200, 3) * [1, 1, 0] * bool(session.map_id), None
        for _ in range(20):
            percept = pick(rng, pick(rng, episodes)).percept
            if any(each.view for each in percept.observations):
                break
        for seen in percept.observations if percept else ():
            if seen.view and seen.position is not None:
                number, presence = len(stays) + 1, SEEN_PRESENCE if rng.random() < 0.8 else -1.0
                state = StayState(
                    number, number, 1, 0, seen.position + room, seen.extent, presence, size=size_of(seen.surface)
                )
                stays.append(RememberedStay(state, seen.view.descriptor, int(rng.integers(1, 4))))
    numbers = range(1, len(stays) + 1)
    return Recollection(tuple(stays), dict(zip(numbers, numbers)), (session,), len(stays) + 1, len(stays) + 1)
