"""Objects. Each stay has a link to the earlier stay that it matches, and the stays that links connect are one object.

A link can be decided anew at any time. The stays that hang from it, its branch, go with it. Ids and names are given to
stays, so they go with the thing that they were given to.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from egomem_ros.geometry import box_intersections
from egomem_ros.tracking.maps import Maps
from egomem_ros.tracking.stays import Stay

SURE = 0.97  # the probability from which a link is no longer in doubt
TOUCHING_SHARE = 0.6  # of the larger diagonal; pieces of one thing lie no further apart


@dataclass(frozen=True)
class Decision:
    """A stay's link. Without a parent the stay shows a new object."""

    parent: Stay | None = None
    probability: float = 0.0
    runner_up: Stay | None = None
    runner_up_probability: float = 0.0


@dataclass(eq=False)
class Object:
    stays: list[Stay]  # in the order of their starts
    ids: dict[int, Stay] = field(default_factory=dict)  # every id that resolves to it, and the stay that got it
    names: dict[Stay, str] = field(default_factory=dict)

    @property
    def object_id(self) -> int:
        """The oldest of its ids; 0 until it is reported."""
        return min(self.ids, default=0)

    @property
    def latest(self) -> Stay:
        return max(reversed(self.stays), key=lambda stay: stay.end)


class Objects:
    def __init__(self, maps: Maps, next_id: int) -> None:
        self._maps, self._next_id = maps, next_id
        self._links: dict[Stay, Decision] = {}
        self._owners: dict[Stay, Object] = {}
        self._by_id: dict[int, Stay] = {}
        self.count = 0

    def of(self, stay: Stay) -> Object:
        return self._owners[stay]

    def with_id(self, object_id: int) -> Object | None:
        return self._owners[self._by_id[object_id]] if object_id in self._by_id else None

    def link(self, stay: Stay) -> Decision:
        return self._links[stay]

    def stays_with(self, stay: Stay | None) -> Sequence[Stay]:
        """Returns the stays of a stay's object; none if the stay is gone."""
        return self._owners[stay].stays if stay is not None and stay in self._owners else ()

    def branch(self, stay: Stay) -> list[Stay]:
        """Returns a stay, and all that hang from it."""
        stays = [stay]
        for other in self.of(stay).stays:
            if self._links[other].parent in stays:
                stays.append(other)
        return stays

    def path(self, a: Stay, b: Stay) -> list[Stay]:
        """Returns the stays whose links lead from one stay of an object to another."""
        return [each for each in self.of(a).stays if (a in self.branch(each)) != (b in self.branch(each))]

    def admit(self, stays: Iterable[Stay]) -> None:
        """Makes each new stay an object of its own, or a part of the one that was watched going there."""
        for stay in stays:
            if stay not in self._owners:
                self._owners[stay], self._links[stay], self.count = Object([stay]), Decision(), self.count + 1
                if stay.watched_from in self._owners:
                    self.decide(stay, Decision(stay.watched_from, SURE))

    def give_id(self, stay: Stay, object_id: int = 0) -> None:
        """Gives the next id, or one that the memory has recalled or given."""
        object_id = object_id or self._next_id
        self._next_id = max(self._next_id, object_id + 1)
        if earlier := self._by_id.get(object_id):
            del self.of(earlier).ids[object_id]
        self._by_id[object_id] = self.of(stay).ids[object_id] = stay

    def name(self, stay: Stay, name: str) -> None:
        names = self.of(stay).names
        names.pop(stay, None)
        names.update({stay: name.casefold()} if name else {})

    def relink(self, decisions: Mapping[Stay, Decision]) -> None:
        """Sets several links. Each was decided on the objects as they were, so one that others forbid is not made."""
        leaving = [stay for stay, decision in decisions.items() if decision.parent not in self.of(stay).stays]
        for stay in leaving:
            self.decide(stay, Decision())
        for stay, decision in decisions.items():
            parent = decision.parent
            if parent and stay in leaving and not self.may_be_one(self.branch(stay), self.of(parent).stays):
                decision = Decision(None, 1 - decision.probability, parent, decision.probability)
            self.decide(stay, decision)

    def decide(self, stay: Stay, decision: Decision) -> None:
        """Sets a stay's link, and moves its branch to the parent's object, or to one of its own."""
        giver, branch, parent = self.of(stay), self.branch(stay), decision.parent
        was_root, self._links[stay] = self._links[stay].parent is None, decision
        taker = self.of(parent) if parent else giver if was_root else Object([])
        if taker is giver:
            return
        self.count += (not taker.stays) - was_root
        giver.stays = [each for each in giver.stays if each not in branch]
        taker.stays = sorted(taker.stays + branch, key=lambda each: each.stay_id)
        self._owners.update(dict.fromkeys(branch, taker))
        taker.ids |= {number: giver.ids.pop(number) for number, each in list(giver.ids.items()) if each in branch}
        taker.names |= {each: giver.names.pop(each) for each in branch if each in giver.names}

    def remove(self, stay: Stay) -> None:
        """Takes a stay out of its object. Its parent, if it has one, takes over its links, ids and name."""
        owner, parent = self._owners.pop(stay), self._links.pop(stay).parent
        owner.stays.remove(stay)
        self.count -= not owner.stays
        for other in owner.stays:
            if self._links[other].parent is stay:
                self._links[other] = replace(self._links[other], parent=parent)
        for number in [number for number, each in owner.ids.items() if each is stay]:
            del owner.ids[number], self._by_id[number]
            if parent:
                self.give_id(parent, number)
        if (name := owner.names.pop(stay, "")) and parent:
            owner.names[parent] = name

    def may_be_one(self, these: Sequence[Stay], those: Sequence[Stay]) -> bool:
        """Things with different names are different things, and so are things that were in two places at once."""
        ours, theirs = self._names(these), self._names(those)
        if ours and theirs and ours != theirs:
            return False
        if is_ignored(these) != is_ignored(those) and all(a.place.apart(b.place) for a in these for b in those):
            return False  # or a real thing could vanish into junk that looks like it
        pairs = [(a, b) for a in these for b in those if a.start <= b.end and b.start <= a.end]
        return all(self._touch(a, b) if a.seen_with(b) else not self._are_far_apart(a, b) for a, b in pairs)

    def _names(self, stays: Sequence[Stay]) -> set[str]:
        return {name for stay, name in self.of(stays[0]).names.items() if stay in stays}

    def _in_one_map(self, a: Stay, b: Stay) -> bool:
        return bool(a.place.weight and b.place.weight) and self._maps.are_one(a.session_id, b.session_id)

    def _are_far_apart(self, a: Stay, b: Stay) -> bool:
        """Further than an error of the pose would make one thing seem, between two sightings of it at rest."""
        return self._in_one_map(a, b) and a.place.distance(b.place) > 2 * a.place.tolerance(b.place)

    def _touch(self, a: Stay, b: Stay) -> bool:
        """Tells whether two stays that were seen at once can be pieces of one thing, or two cameras' views of it."""
        if a.watched_from is b or b.watched_from is a:
            return True
        if not self._in_one_map(a, b):
            return a.camera != b.camera or bool(box_intersections(a.box[None], b.box[None]).any())
        if a.camera != b.camera:
            return not a.place.apart(b.place)
        return a.place.distance(b.place) < TOUCHING_SHARE * max(a.place.diagonal, b.place.diagonal)


def is_ignored(stays: Sequence[Stay]) -> bool:
    return any(stay.ignored for stay in stays)
