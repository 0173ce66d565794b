"""Says what the tracker has concluded: ids, sightings, events, and the stays that the memory must store.

An object's status follows from its latest stay, and an event tells of each change:

                    appeared                  missing
    (held back) -------------> PRESENT -------------------> MISSING
                               |  ^  ^ <-------------------
                    unverified |  |  |      found_again
                               v  |  +-- moved, picked_up, put_down
                            UNVERIFIED
                                (verified leads back)
"""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from egomem_ros.records import Event, EventKind, Link, Sighting, Status, StayState
from egomem_ros.tracking.assigner import World
from egomem_ros.tracking.objects import SURE, Decision, Object
from egomem_ros.tracking.places import Place, known
from egomem_ros.tracking.stays import Stay
from egomem_ros.tracking.tracklets import REST_SECONDS, Tracklet

NEARBY = 1.0  # metres
_ARRIVALS = {Status.MISSING: EventKind.FOUND_AGAIN, Status.UNVERIFIED: EventKind.VERIFIED}


@dataclass(frozen=True)
class _Told:
    """What the events have said of an id."""

    status: Status
    stay: Stay  # the last at rest, if there is one
    in_hand: bool = False


class Reporter:
    def __init__(self, world: World, hold_back: float) -> None:
        self._world, self._hold_back = world, hold_back
        self._told: dict[int, _Told] = {}
        self._stored: set[Stay] = set()  # the stays that the memory knows of
        self._events: list[Event] = []
        self._gone: list[StayState] = []
        self._moving: list[Stay] = []  # a move is told once the thing is at rest

    def recall(self, owners: Sequence[Object]) -> None:
        """Takes the objects as the memory knows them, so that no event tells it again."""
        for owner in owners:
            self._stored.update(owner.stays)
            self._told[owner.object_id] = _Told(self._status(owner.latest), owner.latest, owner.latest.carried)

    def relink(self, decisions: Mapping[Stay, Decision]) -> None:
        """Sets links, and tells of the partings and the merges that follow."""
        objects, changed = self._world.objects, self._world.stays.changed
        decisions = {stay: decision for stay, decision in decisions.items() if not stay.fixed}
        before = {stay: (objects.link(stay).parent, objects.of(stay).object_id) for stay in decisions}
        ids = {objects.of(each).object_id for stay, link in decisions.items() for each in (stay, link.parent) if each}
        objects.relink(decisions)
        for stay, (parent, object_id) in before.items():
            owner, changed[stay] = objects.of(stay), None
            parted = parent is not None and objects.of(parent) is not owner
            if parted or owner.object_id != object_id:
                changed |= dict.fromkeys([*owner.stays, *objects.stays_with(parent)])
            if parent and parted and self._stored.intersection(objects.branch(stay)):
                self._tell_parting(objects.of(parent), owner, object_id)
        for merged_id in sorted(ids):
            if (survivor := objects.with_id(merged_id)) and survivor.object_id != merged_id:
                self._told.pop(merged_id, None)
                changed |= dict.fromkeys(survivor.stays)
                self._tell(EventKind.MERGED, survivor, survivor.ids[merged_id], merged_id=merged_id)

    def fold(self, stay: Stay, into: Stay) -> None:
        """Call this before the stay is removed."""
        object_id = self._world.objects.of(stay).object_id
        if (told := self._told.get(object_id)) and told.stay is stay:
            self._told[object_id] = dataclasses.replace(told, stay=into)
        if stay in self._stored:
            self._stored.add(into)
        self._leave(stay, object_id, into.stay_id)

    def erase(self, owner: Object, kind: EventKind | None) -> None:
        """Call this before the object's stays are removed. The memory has erased them already."""
        self._stored.difference_update(owner.stays)
        if self._told.pop(owner.object_id, None) and kind:
            self._tell(kind, owner, owner.latest)

    def retract(self, stay: Stay) -> None:
        """Takes back a stay that has turned out to show nothing."""
        self._leave(stay, 0, 0)

    def tell_changes(self, stays: Iterable[Stay]) -> None:
        """Tells what has changed for the objects of some stays."""
        world = self._world
        for owner in dict.fromkeys(world.objects.of(stay) for stay in stays if stay in world.stays):
            if owner.object_id:
                self._tell_change(owner)

    def report(
        self, shown: Sequence[Tracklet], stamp_ns: int
    ) -> tuple[tuple[Sighting, ...], tuple[Event, ...], tuple[StayState, ...]]:
        world = self._world
        for tracklet in shown:
            if self._is_ready(tracklet):
                self._give_id(world.objects.of(tracklet.stay))
        changed, world.stays.changed = world.stays.changed, {}
        moving, self._moving = self._moving, []
        self.tell_changes([*changed, *moving])
        states = [self._state(stay) for stay in changed if world.objects.of(stay).object_id]
        self._stored.update(stay for stay in changed if world.objects.of(stay).object_id)
        events = tuple(dataclasses.replace(event, stamp_ns=stamp_ns) for event in self._events)
        states, self._events, self._gone = sorted(states, key=lambda state: state.stay_id) + self._gone, [], []
        return self._sightings(shown), events, tuple(states)

    def _is_ready(self, tracklet: Tracklet) -> bool:
        """A new object needs a view of its own, and waits a moment unless it is surely new and wholly in view."""
        objects, stay = self._world.objects, tracklet.stay
        owner = objects.of(stay)
        if owner.object_id or not any(each.views for each in owner.stays):
            return False
        plain = objects.link(owner.stays[0]).probability >= SURE and not tracklet.observation.truncated
        return plain or stay.end - owner.stays[0].start >= self._hold_back

    def _give_id(self, owner: Object) -> None:
        self._world.objects.give_id(owner.stays[0])
        self._world.stays.changed |= dict.fromkeys(owner.stays)
        self._told[owner.object_id] = _Told(Status.PRESENT, owner.latest)
        self._tell(EventKind.APPEARED, owner, owner.stays[0])

    def _tell_parting(self, giver: Object, taker: Object, shared_id: int) -> None:
        keeper, other = (taker, giver) if shared_id in taker.ids else (giver, taker)
        if not other.object_id and any(each.views for each in other.stays):
            self._give_id(other)
        if shared_id in self._told and keeper.object_id == shared_id:  # going back to an earlier stay is no move
            self._told[shared_id] = _Told(self._told[shared_id].status, keeper.latest)
        if other.object_id:
            self._told.setdefault(other.object_id, _Told(Status.PRESENT, other.latest))
            self._tell(EventKind.PARTED, keeper, keeper.latest, parted_id=other.object_id)

    def _tell_change(self, owner: Object) -> None:
        world, stay = self._world, owner.latest
        status, told = self._status(stay), self._told.setdefault(owner.object_id, _Told(Status.PRESENT, stay))
        if status is not told.status:
            self._tell(_ARRIVALS[told.status] if status is Status.PRESENT else EventKind(status.value), owner, stay)
        if stay.carried or told.in_hand:
            self._tell_carry(owner, told, stay)
            self._told[owner.object_id] = _Told(status, told.stay if stay.carried else self._anchor(stay), stay.carried)
            return
        if status is told.status is Status.PRESENT and self._has_moved(told.stay, stay):
            if stay.end - stay.moved_at < REST_SECONDS and stay in world.tracklets.followed():
                self._moving.append(stay)
                return
            if told.stay.presence > 0 and not self._is_surely_elsewhere(told.stay, stay):
                return  # the old place has the last word
            self._tell(EventKind.MOVED, owner, stay)
        self._told[owner.object_id] = _Told(status, self._anchor(stay))

    def _tell_carry(self, owner: Object, told: _Told, stay: Stay) -> None:
        if stay.carried and not told.in_hand:
            taken_from = known(told.stay.place.position) if self._world.maps.is_current(told.stay.session_id) else None
            self._events.append(Event(EventKind.PICKED_UP, 0, owner.object_id, taken_from, stay_id=stay.stay_id))
        elif not stay.carried:
            self._tell(EventKind.PUT_DOWN, owner, stay)
            if not told.stay.carried and self._has_moved(told.stay, stay):
                self._tell(EventKind.MOVED, owner, stay)

    def _is_surely_elsewhere(self, before: Stay, after: Stay) -> bool:
        """A thing close by may be another side of the same one, or show an error of the pose."""
        evident = after.watched_from is not None or before.place.distance(after.place) > NEARBY
        return evident and self._world.objects.link(after).probability >= SURE

    def _has_moved(self, before: Stay, after: Stay) -> bool:
        far = after.distance_from(before.place) > before.place.tolerance(after.place)
        return far and after.place.weight > 0 and self._world.maps.is_current(before.session_id)

    def _tell(self, kind: EventKind, owner: Object, stay: Stay, **ids: int) -> None:
        position = None if kind is EventKind.MERGED else known(self._place(stay).position)
        self._events.append(Event(kind, 0, owner.object_id, position, stay_id=stay.stay_id, **ids))

    def _status(self, stay: Stay) -> Status:
        if stay.presence <= 0:
            return Status.MISSING
        anchor = self._anchor(stay)
        maps, session_id = self._world.maps, anchor.session_id
        elsewhere = anchor.place.weight and not (maps.is_current(session_id) or maps.is_claimed(session_id))
        return Status.UNVERIFIED if elsewhere else Status.PRESENT

    def _anchor(self, stay: Stay) -> Stay:
        """Returns the stay itself, or if it has no place, the last that has one and is not contradicted."""
        earlier = None if stay.place.weight else self._last_placed(stay)
        return earlier if earlier and stay.is_unmoved_from(earlier) else stay

    def _last_placed(self, stay: Stay) -> Stay | None:
        placed = [
            each for each in self._world.objects.of(stay).stays if each.place.weight and each.stay_id < stay.stay_id
        ]
        return max(placed, key=lambda each: each.end, default=None)

    def _place(self, stay: Stay) -> Place:
        """Returns the best estimate, which takes in the last one if the thing has not moved since."""
        earlier = self._last_placed(stay)
        if earlier is None or not stay.is_unmoved_from(earlier):
            return stay.place
        same_map = self._world.maps.are_one(earlier.session_id, stay.session_id)
        return earlier.place.then(stay.place) if same_map or not stay.place.weight else stay.place

    def _state(self, stay: Stay) -> StayState:
        link, place, anchor = self._world.objects.link(stay), self._place(stay), self._anchor(stay)
        runner_up = link.runner_up if link.runner_up and link.runner_up in self._world.stays else None
        return StayState(
            stay.stay_id,
            self._world.objects.of(stay).object_id,
            anchor.session_id,
            anchor.stamp_ns,
            known(place.position),
            known(place.extent),
            stay.presence,
            Link(link.parent.stay_id if link.parent else 0, link.probability),
            Link(runner_up.stay_id, link.runner_up_probability) if runner_up else Link(),
            stay.surface,
            np.array(stay.spans),
            known(stay.size),
            carried=stay.carried,
            edition=stay.edition,
            fixed=stay.fixed,
            ignored=stay.ignored,
        )

    def _leave(self, stay: Stay, object_id: int, folded_into: int) -> None:
        if stay in self._stored:
            self._stored.remove(stay)
            self._gone.append(StayState(stay.stay_id, object_id, 0, 0, None, None, 0, folded_into=folded_into))

    def _sightings(self, shown: Sequence[Tracklet]) -> tuple[Sighting, ...]:
        """Tracklets that show pieces of one object make one sighting, whose box holds them all."""
        pieces: dict[int, list[Tracklet]] = {}
        for tracklet in shown:
            pieces.setdefault(self._world.objects.of(tracklet.stay).object_id, []).append(tracklet)
        pieces.pop(0, None)
        return tuple(self._sighting(object_id, tracklets) for object_id, tracklets in pieces.items())

    def _sighting(self, object_id: int, pieces: list[Tracklet]) -> Sighting:
        tracklet = max(pieces, key=lambda each: each.observation.pixels)
        stay, observation = tracklet.stay, tracklet.observation
        if len(pieces) > 1 or observation.view is not tracklet.unreported_view:
            x0, y0, x1, y1 = zip(*(each.observation.box for each in pieces if not each.stay.place.apart(stay.place)))
            box = min(x0), min(y0), max(x1), max(y1)
            observation = dataclasses.replace(observation, box=box, view=tracklet.unreported_view)
        tracklet.unreported_view = None
        moving = stay.end - stay.moved_at < REST_SECONDS and observation.position is not None
        place = Place.of(observation) if moving else self._place(stay)
        return Sighting(object_id, observation, known(place.position), known(place.extent), stay.stay_id)
